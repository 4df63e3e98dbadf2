/*
 * Turns the ranges of instructions that OpenCSD gives into events. A range does not tell where its
 * last branch led, so each branch waits for the next address.
 */
#pragma once

#include "src/decode/cs_etm/element.h"
#include "src/flow/arm/sites.h"

/* It starts zeroed, but for the first three members. */
struct range_walk {
    struct flow_stream *stream;
    struct site_cache *cache;
    bool is_strobed; /* the trace unit traces only windows of time */

    const struct arm_site *site; /* in the running function; NULL while the position is unknown */
    uint64_t next;               /* the address after the last instruction that ran */
    enum etm_isa isa;
    uint8_t last_size;

    bool has_branch;
    struct flow_event branch; /* which lacks its target; an exception counts as a branch */

    /* With a return stack, the trace omits the return addresses that OpenCSD is to remember. */
    bool has_return_stack;
    const struct arm_site *missing_code; /* which has put OpenCSD's stack out of step, or NULL */
    uint32_t calls_since;                /* that have not returned */
    bool is_astray;                      /* OpenCSD may have taken a wrong return address */

    bool is_in_gap;
    enum gap_cause gap;
};

void range_walk_take(struct range_walk *walk, const struct etm_element *element);

/* The next instruction to run is at this address. */
void range_walk_arrive(struct range_walk *walk, uint64_t address);

/* Whether the position is known, and no exception has left it. */
bool range_walk_is_running(const struct range_walk *walk);

/* The trace is off until the next address. */
void range_walk_pause(struct range_walk *walk);

/* The flow is unknown until the next address. */
void range_walk_gap(struct range_walk *walk, enum gap_cause cause);
