/* Stands in for x86.c in a build without Zydis. */
#include "src/plan/exits/instruction.h"

instruction_decoder *instruction_decoder_x86(bool is_64_bit)
{
    (void)is_64_bit;
    return NULL;
}
