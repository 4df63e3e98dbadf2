/* A histogram of volume and losses over time. The bins widen as the time span grows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HISTOGRAM_COLUMN_LIMIT = 64 };

struct histogram_bin {
    uint64_t volume;
    uint64_t losses;
};

/* A zeroed struct is empty. */
struct histogram {
    bool coarse; /* keep only one bin for each column, to save memory */
    uint64_t first, last;
    unsigned shift;             /* a bin covers 2^shift units of time */
    struct histogram_bin *bins; /* a ring buffer; NULL while the histogram is empty */
};

/* The histogram, reduced to columns of equal width for display. */
struct histogram_columns {
    uint64_t start;
    uint64_t width;
    size_t count;
    struct histogram_bin items[HISTOGRAM_COLUMN_LIMIT];
};

void histogram_add(struct histogram *histogram, uint64_t time, struct histogram_bin amount);

/* Spreads the volume evenly from `first` to `last`, and adds the losses at `last`. */
void histogram_spread(struct histogram *histogram, uint64_t first, uint64_t last,
                      struct histogram_bin amount);

/* Adds a loss at the nearest time that the histogram covers. An empty histogram stays empty. */
void histogram_mark_loss(struct histogram *histogram, uint64_t time);

struct histogram_columns histogram_to_columns(const struct histogram *histogram);
void histogram_free(struct histogram *histogram);
