/* Finds the instructions at which a call of a function ends, so that probes can time the call. */
#pragma once

#include "src/plan/resolve_symbol.h"
#include "src/symbols/dso.h"

enum exits_status {
    EXITS_FOUND,
    EXITS_NO_DECODER, /* for this architecture, in this build */
    EXITS_UNREADABLE, /* the function is not all instructions, so a probe could corrupt it */
};

struct function_exits {
    /*
     * The returns of the function, of its cold parts and of the functions that it tail-calls, and
     * the tail calls that cannot be followed. At each, the stack is as it was at the entry.
     */
    word_list offsets;
    bool has_unfollowed_jump; /* through a pointer or into another file */
};

/* The caller frees the offsets. */
enum exits_status exits_find(const struct dso *dso, const struct code_range *function,
                             struct function_exits *exits);

/*
 * The first instruction that runs once in each call. A Go function runs its check of the stack
 * again after the stack has grown, so that instruction follows the check.
 */
uint64_t exits_find_entry(const struct dso *dso, const struct code_range *function);
