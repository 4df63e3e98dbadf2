/* Classifies x86 instructions with Zydis. */
#include "src/plan/exits/instruction.h"

#include <Zydis/Zydis.h>

/* A jump through an indexed table, or with the prefix notrack, belongs to a switch statement. */
static enum instruction_kind kind_of_jump(const ZydisDecodedInstruction *decoded,
                                          const ZydisDecodedOperand *target)
{
    if (target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return INSTRUCTION_JUMP;
    if ((decoded->attributes & ZYDIS_ATTRIB_HAS_NOTRACK) ||
        (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.index != ZYDIS_REGISTER_NONE))
        return INSTRUCTION_OTHER;
    return INSTRUCTION_INDIRECT_JUMP;
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded,
                                     const ZydisDecodedOperand *operands)
{
    if (decoded->mnemonic == ZYDIS_MNEMONIC_RET)
        return INSTRUCTION_RETURN;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
        return kind_of_jump(decoded, &operands[0]);
    if (decoded->meta.category == ZYDIS_CATEGORY_COND_BR && decoded->raw.imm[0].is_relative)
        return INSTRUCTION_CONDITIONAL_JUMP;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_ADD &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return INSTRUCTION_ADD_REGISTERS;
    return INSTRUCTION_OTHER;
}

static bool decode(const ZydisDecoder *decoder, const uint8_t *bytes, size_t size,
                   struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder, bytes, size, &decoded, operands)))
        return false;
    *instruction = (struct instruction){kind_of(&decoded, operands), decoded.length, 0};
    if (decoded.raw.imm[0].is_relative)
        instruction->displacement = decoded.length + decoded.raw.imm[0].value.s;
    return true;
}

static bool decode_64(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decode(&decoder, bytes, size, instruction);
}

static bool decode_32(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    return decode(&decoder, bytes, size, instruction);
}

instruction_decoder *instruction_decoder_x86(bool is_64_bit)
{
    return is_64_bit ? decode_64 : decode_32;
}
