/* Volume and loss over a span that is not known beforehand. Its bins widen as the span grows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { COLUMN_LIMIT = 64 };

struct bin {
    uint64_t volume;
    uint64_t losses;
};

/* A zeroed one is empty. */
struct timeline {
    bool coarse; /* it has only a bin for each column, to save memory */
    uint64_t first, last;
    unsigned shift;   /* a bin covers 2^shift */
    struct bin *bins; /* a ring; NULL while it is empty */
};

/* The timeline in columns of equal width. */
struct columns {
    uint64_t start;
    uint64_t width;
    size_t count;
    struct bin items[COLUMN_LIMIT];
};

void timeline_add(struct timeline *timeline, uint64_t time, struct bin amount);

/* Evenly from `first` to `last`, but with the losses at the end. */
void timeline_spread(struct timeline *timeline, uint64_t first, uint64_t last, struct bin amount);

/* At the nearest time that it covers already, if it covers any. */
void timeline_mark_loss(struct timeline *timeline, uint64_t time);

struct columns timeline_columns(const struct timeline *timeline);
void timeline_free(struct timeline *timeline);
