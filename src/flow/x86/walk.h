/*
 * Walks through x86 code as far as each packet proves that it ran, and gives the events on the way.
 * The walk never runs ahead of the packets, so it cannot pass the address of an interrupt.
 */
#pragma once

#include "src/flow/x86/blocks.h"
#include "src/flow/x86/pt_filter.h"

enum { WALK_RETURN_LIMIT = 128 }; /* the CPU's stack for return compression has 64 entries */

#define WALK_NO_TNT (UINT64_C(1) << 63)

struct walk_return {
    struct block *call;   /* NULL in the entry below the oldest call */
    struct block *resume; /* NULL if it has to be looked up */
    uint64_t bias;
};

struct walk {
    struct flow_stream *stream;
    struct block_cache *cache;
    pt_filter filter;
    struct block *block;   /* which is about to run; NULL while the position is not known */
    uint64_t bias;         /* the block's address less its offset */
    uint64_t tnt;          /* bits that wait for a deferred TIP: the oldest on top, then a 1 */
    enum x86_mode mode;    /* for the next address that a packet gives */
    enum gap_cause gap;    /* the cause, while `is_in_gap` */
    struct block *missing; /* the code that the latest gap lacked, or NULL */
    uint64_t missing_address;
    bool is_in_gap;
    bool is_gap_in_kernel; /* the thread has entered a kernel whose code is missing */
    bool has_left;         /* the trace was last paused by a branch out of an address filter */

    /* The kernel runs a copy of a probed instruction, in a slot of the [uprobes] page. */
    uint64_t interrupted_address; /* the last in user space, where a probe may be */
    int32_t interrupted_tid;
    uint64_t slot; /* the address of the running copy, or 0 */

    /* A ring of the latest calls. It belongs to the CPU, and is not the thread's call stack. */
    struct walk_return returns[WALK_RETURN_LIMIT];
    uint32_t return_top;
    int32_t return_pid; /* of the process for which the entries' `resume` holds */
};

void walk_begin(struct walk *walk, struct flow_stream *stream, struct block_cache *cache);
void walk_end(struct walk *walk);

/* The trace is at this address, whatever came before. */
void walk_start(struct walk *walk, uint64_t address);

/* The flow is unknown until the next address. */
void walk_gap(struct walk *walk, enum gap_cause cause);

/* `tnt` is laid out as walk.tnt is. */
void walk_tnt(struct walk *walk, uint64_t tnt);

/* The next indirect branch or uncompressed return goes to `target`. */
void walk_tip(struct walk *walk, uint64_t target);

/* The next branch that can leave the trace does so. `target` is NULL if no packet tells it. */
void walk_leave(struct walk *walk, const uint64_t *target);

/* These two walk up to the instruction at `from`, which does not run. */
void walk_interrupt(struct walk *walk, enum flow_kind kind, uint64_t from, uint64_t target);
void walk_stop_at(struct walk *walk, uint64_t from);

/* A packet says that the trace has come to this address. */
void walk_confirm(struct walk *walk, uint64_t address);

void walk_ptwrite(struct walk *walk, uint64_t value);
