/*
 * Finds the call behind each trigger that a recording stores. A trigger has the kernel's time,
 * which a trace's clock only approaches, so the call whose times are nearest is taken.
 */
#pragma once

#include "src/flow/flow.h"
#include "src/report/flow/trigger_function.h"

/* A moment in a thread, by the trace's clock and on the timeline's axis. */
struct moment {
    uint64_t time;
    uint64_t position;
};

struct trigger_mark {
    const struct stored_trigger *trigger;
    const struct flow_thread *thread; /* that made the call; NULL while there is no call */
    uint64_t from, to;                /* positions */
    uint64_t distance;                /* between the times of the call and of the trigger */
};

struct trigger_marks {
    ARRAY_OF(struct trigger_mark) list; /* by tid, then time */
    struct trigger_function function;   /* its name is NULL if no call was a trigger */
    uint64_t tolerance;
};

void trigger_marks_init(struct trigger_marks *marks, const struct flow *flow,
                        const struct call_filter *filter);
void trigger_marks_free(struct trigger_marks *marks);

/* For each call that ends, if `function` has a name. */
void trigger_marks_offer(struct trigger_marks *marks, const struct flow_thread *thread,
                         const struct flow_function *function, struct moment start,
                         struct moment end);

/* The index of the thread's first mark, if the thread has any. */
size_t trigger_marks_first(const struct trigger_marks *marks, int32_t tid);

/* Such as "slow call: parse (12.5 ms)". The caller frees the text. */
char *trigger_mark_name(const struct trigger_mark *mark);
