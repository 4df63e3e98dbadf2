/*
 * The events that every control-flow decoder gives. The call stacks, the reports and the exports
 * are built on these events, and know no trace format.
 */
#pragma once

#include "src/flow/functions.h"

/* For the few functions that run for each branch or each call. */
#define FLOW_INLINE static inline __attribute__((always_inline))

enum flow_kind {
    /* Taken branches, from the instruction at `from` to the instruction at `to`. */
    FLOW_LOCAL_JUMP, /* within a function; given only if all branches were asked for */
    FLOW_JUMP,       /* into another function */
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,    /* or another far call */
    FLOW_FAR_RETURN, /* from a system call or an interrupt */

    /* The instruction at `from` did not run, and execution went on at `to`. */
    FLOW_INTERRUPT,
    FLOW_ABORT, /* of a transaction */

    FLOW_START,    /* the trace starts or resumes at `to` */
    FLOW_STOP,     /* the trace pauses, and `from` is the instruction that would run next */
    FLOW_GAP,      /* the flow is unknown from here to the next FLOW_START */
    FLOW_PTWRITE,  /* the instruction at `from` wrote the value `to` */
    FLOW_PROGRESS, /* only instructions have passed */
    FLOW_HIDDEN,   /* a filter hides the events that follow; no decoder gives this kind */
    FLOW_THREAD,   /* the next events belong to thread `to` of process `from` */
};

enum flow_flag {
    FLOW_INDIRECT = 1 << 0,
    FLOW_CONDITIONAL = 1 << 1,
    FLOW_LEAVES_TRACE = 1 << 2,  /* the branch's target is not traced, as with an address filter */
    FLOW_FALLS_THROUGH = 1 << 3, /* a FLOW_JUMP without a branch: a function ran into the next */
    FLOW_SAME_GAP = 1 << 4,      /* another thread of this CPU was given the same gap */
};

enum gap_cause {
    GAP_NO_CODE,    /* `target` tells which binary is missing or is another build */
    GAP_NO_MAPPING, /* nothing is known to be mapped at `from` */
    GAP_AMBIGUOUS,  /* the trace has too little time or context to tell what was mapped */
    GAP_MISMATCH,   /* the packets do not fit the code */
    GAP_BAD_PACKET,
    GAP_OVERFLOW,   /* the CPU dropped packets */
    GAP_LOST,       /* the AUX buffer was full */
    GAP_NOT_TRACED, /* between snapshots or samples, which is no error */
    GAP_CAUSE_COUNT,
};

/* A place in a binary, whatever the address at which the binary was mapped. */
struct code_site {
    const struct flow_function *function;
    uint64_t offset; /* in the binary; for the kernel and for unmapped code, the address */
};

struct flow_event {
    uint8_t kind;          /* enum flow_kind */
    uint8_t flags;         /* enum flow_flag */
    uint8_t size;          /* of the instruction at `from` */
    uint8_t cause;         /* enum gap_cause */
    uint32_t instructions; /* that ran since the last event, with a branch's own instruction */
    uint64_t from, to;
    uint64_t time; /* in the clock of the records; 0 if it is not known */

    /* The place of `to`, or of a gap; else NULL. It stays valid until the flow is closed. */
    const struct code_site *target;
};

/* A zeroed batch is empty. */
struct flow_batch {
    struct flow_event *events;
    size_t count;
    size_t capacity;
};

/* A decoder returns once a batch has about this many events. */
enum { FLOW_BATCH_SIZE = 4096 };

void flow_batch_grow(struct flow_batch *batch, size_t room);

/* Where the next `room` events go. The caller adds to `count`. */
static inline struct flow_event *flow_batch_reserve(struct flow_batch *batch, size_t room)
{
    if (batch->capacity - batch->count < room)
        flow_batch_grow(batch, room);
    return batch->events + batch->count;
}

static inline void flow_batch_add(struct flow_batch *batch, struct flow_event event)
{
    *flow_batch_reserve(batch, 1) = event;
    batch->count++;
}

/* Whether the trace itself is missing, and not only the code. */
static inline bool gap_lacks_packets(enum gap_cause cause)
{
    return cause > GAP_MISMATCH;
}

static inline bool flow_is_taken_branch(const struct flow_event *event)
{
    return event->kind <= FLOW_FAR_RETURN && !(event->flags & FLOW_FALLS_THROUGH);
}

static inline bool code_site_is_entry(const struct code_site *site)
{
    return site->offset == site->function->entry && site->function->symbol &&
           site->function->role != ROLE_COLD_PART;
}
