/*
 * What OpenCSD's full decoder tells about a trace unit's CPU, in the same form for each protocol.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum etm_element_kind {
    ETM_RANGE,        /* the instructions from `address` up to `end` ran */
    ETM_UNKNOWN_PATH, /* instructions ran from `address` on, but the trace lacks their branches */
    ETM_NO_CODE,      /* the code at `address` ran, but could not be read */

    /* The handler will return to `address`, which is 0 if the protocol does not tell it. */
    ETM_INTERRUPT,
    ETM_SYSCALL,

    ETM_EXCEPTION_RETURN, /* the last branch was one */
    ETM_ABORT,            /* a transaction failed */
    ETM_TRACE_ON,         /* the trace starts, or has been off for a while */
    ETM_OVERFLOW,
    ETM_BAD_PACKET,
    ETM_CONTEXT,   /* `value` is the thread that the context ID names, or 0 */
    ETM_TIMESTAMP, /* `value` is the time, in ticks, of the elements before this one */
};

enum etm_branch {
    ETM_BRANCH_NONE, /* also for a branch that was not taken */
    ETM_BRANCH_JUMP,
    ETM_BRANCH_CALL,
    ETM_BRANCH_RETURN,
    ETM_BRANCH_EXCEPTION_RETURN,
};

enum etm_isa { ETM_ISA_A64, ETM_ISA_A32, ETM_ISA_T32 };

struct etm_element {
    enum etm_element_kind kind;
    uint64_t address, end;
    uint64_t value;
    uint32_t instructions;
    enum etm_isa isa;

    /* The last instruction of a range. */
    enum etm_branch branch;
    uint8_t last_size;
    bool is_indirect;
    bool is_conditional;
};

struct etm_element_output {
    void *context;
    void (*element)(void *context, const struct etm_element *element);

    /* Copies up to `size` bytes of code, and returns their number. */
    uint32_t (*read_code)(void *context, uint64_t address, uint8_t *bytes, uint32_t size);
};
