/* Reads the direct call that precedes a return address, on x86 and arm64. */
#include "src/symbols/dso.h"

#include "pmu/base/number.h"

#include <endian.h>

enum { X86_CALL = 0xe8, X86_CALL_SIZE = 5, ARM64_BL = 0x25, ARM64_SIZE = 4 };

const struct symbol *dso_callee_before(const struct dso *dso, uint64_t offset)
{
    const bool is_x86 = dso->machine == EM_X86_64 || dso->machine == EM_386;
    const size_t length = is_x86 ? X86_CALL_SIZE : ARM64_SIZE;
    size_t size;
    const uint8_t *code = dso_code(dso, offset - length, &size);
    uint64_t target = dso_elf_address(dso, offset);
    uint32_t word;

    if (!code || size < length)
        return NULL;
    memcpy(&word, code + length - sizeof word, sizeof word);
    word = le32toh(word);
    if (is_x86 && code[0] == X86_CALL)
        target += (uint64_t)(int64_t)(int32_t)word;
    else if (dso->machine == EM_AARCH64 && bits(word, 31, 26) == ARM64_BL)
        target += (uint64_t)(int64_t)((int32_t)(word << 6) >> 4) - ARM64_SIZE;
    else
        return NULL;

    /* On x86 the opcode can be a byte of another instruction, but then no function starts there. */
    const struct symbol *callee =
        dso_offset_of_address(dso, target, &offset) ? dso_function_at(dso, offset) : NULL;
    return callee && callee->offset == offset && callee->kind == SYMBOL_FUNCTION ? callee : NULL;
}
