/* Decodes blocks of x86 code with Zydis. Only lengths and branches matter, not operands. */
#include "src/flow/x86/blocks.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    BLOCK_SIZE_LIMIT = 512,
    CODE_WINDOW = BLOCK_SIZE_LIMIT + X86_INSTRUCTION_SIZE_LIMIT,
    SLAB_SIZE = 2 * 1024 * 1024, /* a huge page */
    BLOCKS_PER_SLAB = SLAB_SIZE / sizeof(struct block),
    REGION_SIZE = 128,
    FRED_RETURN_SIZE = 4,
};

/* The bytes from which a block is decoded. */
struct code {
    const uint8_t *bytes;
    size_t size;
    uint32_t version;
    uint8_t patched[CODE_WINDOW];
};

void *block_cache_create(const struct flow_source *source)
{
    struct block_cache *cache = xcalloc(1, sizeof *cache);

    cache->source = source;
    return cache;
}

void block_cache_free(void *block_cache)
{
    struct block_cache *cache = block_cache;

    array_each (slab, &cache->slabs)
        free(*slab);
    free(cache->slabs.items);
    hashmap_free(&cache->regions);
    free(cache);
}

static void read_code(struct code *code, const struct flow_stream *stream, const struct dso *dso,
                      uint64_t offset)
{
    const bool is_x86 = dso->machine == EM_X86_64 || dso->machine == EM_386;

    code->version = 0;
    code->bytes = is_x86 ? dso_code(dso, offset, &code->size) : NULL;
    code->size = code->bytes ? MIN(code->size, CODE_WINDOW) : 0;
    if (code->bytes && dso->is_kernel) {
        code->bytes = memcpy(code->patched, code->bytes, code->size);
        code->version = text_pokes_apply(&stream->source->recording->sideband.text_pokes,
                                         stream->time, offset, code->patched, code->size);
    }
}

static ZydisDecoder decoder_for(enum x86_mode mode)
{
    static const struct {
        ZydisMachineMode machine;
        ZydisStackWidth stack;
    } modes[] = {
        [X86_MODE_64] = {ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64},
        [X86_MODE_32] = {ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32},
        [X86_MODE_16] = {ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16},
    };
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, modes[mode].machine, modes[mode].stack);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return decoder;
}

/* ERETS and ERETU, with which a kernel returns on a CPU with FRED. Zydis 4.0 lacks them. */
static bool is_fred_return(const uint8_t *bytes, size_t size)
{
    return size >= FRED_RETURN_SIZE && (bytes[0] | 1) == 0xf3 &&
           memcmp(bytes + 1, "\x0f\x01\xca", FRED_RETURN_SIZE - 1) == 0;
}

static bool decode(const ZydisDecoder *decoder, const struct code *code, size_t position,
                   ZydisDecodedInstruction *instruction)
{
    if (position < code->size && is_fred_return(code->bytes + position, code->size - position)) {
        *instruction =
            (ZydisDecodedInstruction){.mnemonic = ZYDIS_MNEMONIC_IRETQ, .length = FRED_RETURN_SIZE};
        return true;
    }
    return position < code->size &&
           ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder, NULL, code->bytes + position,
                                                      code->size - position, instruction));
}

static enum block_kind kind_of_call(const ZydisDecodedInstruction *instruction)
{
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return BLOCK_FAR_CALL;
    if (!instruction->raw.imm[0].is_relative)
        return BLOCK_INDIRECT_CALL;

    /* A call to the next instruction only reads the IP. The CPU expects no return from it. */
    return instruction->raw.imm[0].value.s ? BLOCK_CALL : BLOCK_JUMP;
}

/* The classes of Intel's manual, under "Change of Flow Instruction (COFI) Tracing". */
static enum block_kind kind_of(const ZydisDecodedInstruction *instruction)
{
    const bool is_far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;

    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return kind_of_call(instruction);
    case ZYDIS_MNEMONIC_JMP:
        return instruction->raw.imm[0].is_relative ? BLOCK_JUMP : BLOCK_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? BLOCK_FAR_RETURN : BLOCK_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMCALL:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return BLOCK_FAR_CALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return BLOCK_FAR_RETURN;
    case ZYDIS_MNEMONIC_PTWRITE:
        return BLOCK_PTWRITE;
    case ZYDIS_MNEMONIC_XBEGIN: /* its target is reached by an abort, which has its own packets */
        return BLOCK_NO_BRANCH;
    default:
        return instruction->raw.imm[0].is_relative ? BLOCK_CONDITIONAL : BLOCK_NO_BRANCH;
    }
}

/* Padding behind a function belongs to that function, up to the start of the next function. */
static bool reaches_next_function(const struct block *block, const struct symbol *symbol)
{
    const uint64_t offset = block->site.offset + block->size;

    return block->size && (!symbol || offset - symbol->offset >= symbol->size) &&
           dso_function_at(block->site.function->dso, offset);
}

static void decode_block(struct block *block, const struct code *code, const struct symbol *symbol)
{
    const ZydisDecoder decoder = decoder_for(block->mode);
    ZydisDecodedInstruction instruction;

    block->kind = BLOCK_NO_BRANCH;
    while (block->kind == BLOCK_NO_BRANCH && block->size < BLOCK_SIZE_LIMIT &&
           !reaches_next_function(block, symbol) &&
           decode(&decoder, code, block->size, &instruction)) {
        block->kind = (uint8_t)kind_of(&instruction);
        block->size = (uint16_t)(block->size + instruction.length);
        block->last_size = instruction.length;
        block->displacement = (int32_t)instruction.raw.imm[0].value.s;
        block->instructions++;
    }
    block->tnt_bits = block->kind == BLOCK_CONDITIONAL;
    if (!block->instructions) {
        block->kind = BLOCK_GAP;
        block->cause = GAP_MISMATCH;
    }
}

/* The blocks of a large program need more TLB entries than a CPU has, unless the pages are huge. */
static struct block *allocate_slab(bool is_program_large)
{
    struct block *slab = aligned_alloc(SLAB_SIZE, SLAB_SIZE);

    if (!slab)
        alloc_fail();
    if (is_program_large)
        madvise(slab, SLAB_SIZE, MADV_HUGEPAGE);
    return slab;
}

static struct block *add_block(struct block_cache *cache, struct region *region, uint64_t offset)
{
    const size_t index = cache->block_count++ % BLOCKS_PER_SLAB;

    if (!index)
        *array_push(&cache->slabs) = allocate_slab(cache->block_count > 1);

    struct block *block = &cache->slabs.items[cache->slabs.count - 1][index];
    *block = (struct block){
        .site.offset = offset, .mode = (uint8_t)region->key.mode, .neighbour = region->blocks};
    return region->blocks = block;
}

/* One block stands for all the missing code of a binary, however many addresses a trace names. */
static struct block *get_missing_block(struct block_cache *cache, const struct code_place *place)
{
    const struct region_key key = {place->binary, UINT64_MAX, place->cause, X86_MODE_64};
    struct region *region = hashmap_get(&cache->regions, &key);

    if (region->blocks)
        return region->blocks;

    struct block *block = add_block(cache, region, UINT64_MAX);
    block->site.function = function_table_get(cache->source->functions, place->binary, NULL, NULL);
    block->kind = block->site.function->role == ROLE_UPROBES ? BLOCK_UPROBES : BLOCK_GAP;
    block->cause = (uint8_t)place->cause;
    return block;
}

struct block *block_cache_get(struct block_cache *cache, struct flow_stream *stream,
                              uint64_t address, enum x86_mode mode)
{
    const struct code_place place = flow_stream_find_code(stream, address);
    struct code code;

    if (!place.dso)
        return get_missing_block(cache, &place);
    read_code(&code, stream, place.dso, place.offset);
    if (!code.size)
        return get_missing_block(cache, &(struct code_place){place.binary, .cause = GAP_NO_CODE});

    const struct region_key key = {place.binary, place.offset / REGION_SIZE, code.version, mode};
    struct region *region = hashmap_get(&cache->regions, &key);
    for (struct block *block = region->blocks; block; block = block->neighbour) {
        if (block->site.offset == place.offset)
            return block;
    }

    const struct symbol *symbol = dso_function_at(place.dso, place.offset);
    struct block *block = add_block(cache, region, place.offset);
    block->site.function =
        function_table_get(cache->source->functions, place.binary, place.dso, symbol);
    block->is_patched = code.version;
    decode_block(block, &code, symbol);
    return block;
}

int block_count_instructions(const struct flow_stream *stream, const struct block *block,
                             uint64_t size)
{
    const struct flow_function *function = block->site.function;
    const ZydisDecoder decoder = decoder_for(block->mode);
    ZydisDecodedInstruction instruction;
    struct code code;
    size_t position = 0;
    int count = 0;

    read_code(&code, stream, function->dso, block->site.offset);
    for (; position < size && decode(&decoder, &code, position, &instruction); count++)
        position += instruction.length;
    return position == size ? count : -1;
}
