/* Decodes as much of an instruction as the search for a function's exits needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_RETURN,
    INSTRUCTION_JUMP,
    INSTRUCTION_CONDITIONAL_JUMP,
    INSTRUCTION_INDIRECT_JUMP,
    INSTRUCTION_ADD_REGISTERS, /* as a switch statement has before its indirect jump */
};

struct instruction {
    enum instruction_kind kind;
    uint32_t size;
    int64_t displacement; /* of a direct jump's target, from the start of the instruction */
};

/* Returns false if the bytes begin with no valid instruction. */
typedef bool instruction_decoder(const uint8_t *bytes, size_t size,
                                 struct instruction *instruction);

instruction_decoder instruction_decode_arm64;

/* NULL in a build without Zydis. */
instruction_decoder *instruction_decoder_x86(bool is_64_bit);
