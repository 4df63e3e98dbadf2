/* Counts how often each range of code ran, and how often each branch was taken, in all binaries. */
#pragma once

#include "src/flow/flow.h"
#include "src/util/hashmap.h"

enum range_flag {
    RANGE_AFTER_RETURN = 1 << 0, /* a return led to its start */
};

/* Instructions that ran one after the other, up to a taken branch. */
struct executed_range {
    const struct code_site *start;  /* NULL if only the branch's target is known */
    const struct code_site *target; /* NULL for a return from the kernel */
    uint32_t length;                /* from the start to the branch instruction */
    uint32_t flags;                 /* enum range_flag */
};

struct range_count {
    struct executed_range key;
    uint64_t count;
};

/* A zeroed struct is empty. Several code sites can stand for one place, so ranges can repeat. */
struct branch_counts {
    HASHMAP_OF(struct range_count) ranges;
};

/* Runs the flow. */
void branch_counts_collect(struct branch_counts *counts, struct flow *flow,
                           const struct call_filter *filter);
void branch_counts_free(struct branch_counts *counts);
