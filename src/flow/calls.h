/* Calls and returns, as the call stacks give them to a report or an export. */
#pragma once

#include "pmu/base/cpuset.h"
#include "src/flow/event.h"

enum call_kind {
    CALL_PLAIN,
    CALL_TAIL, /* its frame lies above its caller's frame, and both end together */
    CALL_SIGNAL,
    CALL_INTERRUPT,
    CALL_SYSCALL,
    CALL_UNSEEN, /* the function is running, but the trace does not hold its call */
};

struct call_cost {
    uint64_t instructions;
    uint64_t time;
};

struct call {
    const struct flow_function *function;
    uint64_t from, to;        /* of the branch that made the call; 0 if they are not known */
    uint64_t return_address;  /* 0 if it is not known */
    struct call_cost own;     /* so far; a PLT stub or a retpoline counts for its target */
    struct call_cost callees; /* those that have returned */
    uint32_t depth;           /* 0 for the outermost call that the sink is given */
    uint32_t data;            /* for the sink */
    uint8_t kind;             /* enum call_kind */
    bool is_recursive;        /* the sink has been given an outer call of the same function */
};

struct flow_thread {
    int32_t pid, tid;      /* -1 if they are not known */
    uint32_t index;        /* threads are numbered from 0, in the order of their first events */
    uint32_t depth;        /* how many of its calls the sink has open */
    uint32_t excess;       /* calls that were dropped from the middle of its stack, at the limit */
    uint64_t instructions; /* so far */
    bool runs_goroutines;  /* which can go on in another thread */
    uint64_t stack_switches; /* to another coroutine or goroutine, so far */
    uint64_t time;           /* of its latest event; 0 if it is not known */
    void *data;              /* for the sink */
};

/* Every function is optional. Calls nest properly, and each call is left before its thread ends. */
struct call_sink {
    void *context;

    /* `caller` is NULL at depth 0. */
    void (*enter)(void *context, struct flow_thread *thread, struct call *call,
                  const struct call *caller);
    /* `cause` is the event that ended the call. It is NULL if the trace does not hold the end. */
    void (*leave)(void *context, struct flow_thread *thread, const struct call *call,
                  const struct flow_event *cause);
    /* For FLOW_GAP and FLOW_PTWRITE. */
    void (*mark)(void *context, struct flow_thread *thread, const struct flow_event *event);
    /* For FLOW_PROGRESS; and for FLOW_STOP and FLOW_START, between which nothing is traced. */
    void (*progress)(void *context, struct flow_thread *thread, const struct flow_event *event);
    /* All events, with every taken branch. Decoding is slower if this function is set. */
    void (*events)(void *context, struct flow_thread *thread, const struct flow_event *events,
                   size_t count);
    void (*end_thread)(void *context, struct flow_thread *thread);

    /* Asked between batches. False ends the decoding, as when a pipe has been closed. */
    bool (*wants_more)(void *context);

    /* Keeps each thread's events together as far as their order allows, which is slower. */
    bool by_thread;

    /* Skips the pass that finds the calls in progress at the start, so totals can be too low. */
    bool ignores_outer_calls;
};

/* The part of the flow that a sink is given. A zeroed filter passes everything. */
struct call_filter {
    word_list tids;
    const struct cpuset *cpus;
    uint64_t from, to;    /* `to` is 0 if there is no end */
    const char *function; /* only its calls, and the calls inside them */
    uint32_t depth;       /* deeper calls count as their callers' own work; 0 for no limit */
};

static inline struct call_cost call_total(const struct call *call)
{
    return (struct call_cost){call->own.instructions + call->callees.instructions,
                              call->own.time + call->callees.time};
}

static inline void call_cost_add(struct call_cost *sum, struct call_cost cost)
{
    sum->instructions += cost.instructions;
    sum->time += cost.time;
}

/* "call", "tail_call" and so on. */
const char *call_kind_name(enum call_kind kind);
