/* Classifies A64 instructions by their encodings. */
#include "src/plan/exits/instruction.h"

#include "pmu/base/alloc.h"

#include <endian.h>
#include <string.h>

static const struct encoding {
    uint32_t mask, value;
    enum instruction_kind kind;
    unsigned offset_shift, offset_bits; /* of a direct jump's signed count of instructions */
} encodings[] = {
    {0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN, 0, 0},            /* RET */
    {0xfffffbff, 0xd65f0bff, INSTRUCTION_RETURN, 0, 0},            /* RETAA, RETAB */
    {0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 26},             /* B */
    {0xff000000, 0x54000000, INSTRUCTION_CONDITIONAL_JUMP, 5, 19}, /* B.cond, BC.cond */
    {0x7e000000, 0x34000000, INSTRUCTION_CONDITIONAL_JUMP, 5, 19}, /* CBZ, CBNZ */
    {0x7e000000, 0x36000000, INSTRUCTION_CONDITIONAL_JUMP, 5, 14}, /* TBZ, TBNZ */
    {0xfffffc1f, 0xd61f0000, INSTRUCTION_INDIRECT_JUMP, 0, 0},     /* BR */
    {0xfefff800, 0xd61f0800, INSTRUCTION_INDIRECT_JUMP, 0, 0},     /* BRAA, BRAB, BRAAZ, BRABZ */
    {0xff000000, 0x8b000000, INSTRUCTION_ADD_REGISTERS, 0, 0},     /* ADD, shifted or extended */
};

static int64_t displacement_of(uint32_t word, const struct encoding *encoding)
{
    const int64_t range = INT64_C(1) << encoding->offset_bits;
    const int64_t count = (word >> encoding->offset_shift) & (range - 1);

    return (count * 2 >= range ? count - range : count) * (int64_t)sizeof word;
}

bool instruction_decode_arm64(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    uint32_t word;

    if (size < sizeof word)
        return false;
    memcpy(&word, bytes, sizeof word);
    word = le32toh(word);
    *instruction = (struct instruction){INSTRUCTION_OTHER, sizeof word, 0};
    for (const struct encoding *known = encodings; known < encodings + COUNT_OF(encodings);
         known++) {
        if ((word & known->mask) == known->value)
            *instruction =
                (struct instruction){known->kind, sizeof word, displacement_of(word, known)};
    }
    return true;
}
