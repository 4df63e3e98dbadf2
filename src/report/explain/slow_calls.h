/* Finds the calls that fired a snapshot's triggers, and a typical call of the same function. */
#pragma once

#include "src/flow/flow.h"
#include "src/report/explain/work.h"

/* One call of the function that the triggers watch. */
struct watched_call {
    uint64_t number; /* from 1, in the order in which the calls ended; 0 if there is no call */
    uint64_t start, end;
    struct call_cost cost;
    bool is_whole;         /* the trace holds its start, and has no gap in it */
    bool is_resumed;       /* its coroutine was suspended, so only some parts of it count */
    uint64_t earlier_time; /* that its parts before the last part took */
    work_table functions;  /* without the function itself */

    /* While its thread was blocked, preempted or in code that is not traced. */
    uint64_t waited, longest_wait;
    const struct flow_function *waited_in; /* for the longest wait */
};

/* What another thread ran during a slow call. */
struct other_thread {
    int32_t tid;
    uint64_t instructions;
    work_table functions; /* their totals of instructions */
};

struct slow_call {
    const struct stored_trigger *trigger;
    struct watched_call call, typical;
    struct watched_call earlier_parts;    /* before its coroutine last resumed */
    uint64_t typical_of;                  /* the number of calls whose median `typical` is */
    ARRAY_OF(struct other_thread) others; /* the busiest first */

    bool was_searched; /* its snapshot was decoded, at least in part */
    bool is_covered;
    bool may_start_in_earlier_file; /* of --split, so a larger snapshot may not help */
    uint64_t needed_size;           /* of a snapshot that would cover the call; 0 if unknown */
};

/* The slow calls of one snapshot, the slowest first. Only their triggers are set at first. */
struct slow_call_watch *slow_call_watch_create(const struct flow *flow, struct slow_call **calls,
                                               size_t count);
struct call_sink slow_call_watch_sink(struct slow_call_watch *watch);

/* Completes the slow calls, and frees the watch. */
void slow_call_watch_finish(struct slow_call_watch *watch);
void slow_call_free(struct slow_call *slow);
