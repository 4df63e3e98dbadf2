/* Keeps a thread's call stack right through tail calls, the PLT, signals, exceptions and gaps. */
#pragma once

#include "src/flow/coroutines.h"

struct call_stack_setup {
    bool has_address_filter;
    bool has_pauses; /* so the trace can resume anywhere */

    /* In the pass that collects the callers; else NULL. */
    struct caller_table *revealed;

    /* In the other pass. The table is asked for only if a stack needs it. */
    const struct caller_table *(*get_callers)(void *context);
    void *context;
};

/* It starts zeroed, but for `frames`, `setup`, `start` and `is_new_thread`. */
struct call_stack {
    struct frames frames;
    const struct call_stack_setup *setup;
    struct stack_start start;
    struct coroutines coroutines;
    uint64_t resume_address; /* where the thread was when its trace paused */
    bool is_new_thread;      /* the trace holds its first instruction, and that has yet to come */
    bool is_in_gap;
    bool has_left_filter; /* the trace shows an address filter, which the file may not mention */
};

/* For an event that may change the stack. Its cost has been charged to the top frame. */
void call_stack_follow(struct call_stack *stack, const struct flow_event *event);

/*
 * A quicker way to charge and follow a run of near branches. It returns the first event of another
 * kind, or whose time is `until` or later.
 */
const struct flow_event *call_stack_follow_calls(struct call_stack *stack,
                                                 const struct flow_event *event,
                                                 const struct flow_event *end, uint64_t until);

/* Pops all frames, and releases the stack's memory. */
void call_stack_end(struct call_stack *stack);
