/*
 * The stacks that a thread has left for another stack, as with swapcontext(). The trace shows only
 * the address at which a stack resumes, so the callers are taken from the stacks that were left
 * there.
 */
#pragma once

#include "src/flow/callers.h"
#include "src/flow/frames.h"

/* A zeroed struct is empty, and tells no callers. */
struct coroutines {
    ARRAY_OF(caller_list) stacks; /* each distinct stack once, from the place where it resumes */
    bool is_complete;             /* the trace has shown every stack that the thread has left */
};

/* The top frame must be the function that switches stacks. */
void coroutines_suspend(struct coroutines *coroutines, const struct frames *frames);

/*
 * Takes the stacks that resume at the event's target and start with `revealed`, and returns the
 * callers that they have in common, or `revealed` if that is longer. The result borrows its items.
 */
caller_list coroutines_find_callers(const struct coroutines *coroutines,
                                    const struct flow_event *event, caller_list revealed);

/* The struct is zeroed afterwards. */
void coroutines_forget(struct coroutines *coroutines, struct frame_context *context);
