/* Keeps a fixed number of bins, and merges pairs of bins whenever the span outgrows them. */
#include "src/report/summary/histogram.h"

#include "pmu/base/alloc.h"

#include <sys/param.h>

enum { BINS_PER_COLUMN = 16 };

static size_t bin_count(const struct histogram *histogram)
{
    return histogram->coarse ? HISTOGRAM_COLUMN_LIMIT : HISTOGRAM_COLUMN_LIMIT * BINS_PER_COLUMN;
}

static size_t bins_in_use(const struct histogram *histogram)
{
    return (size_t)((histogram->last >> histogram->shift) -
                    (histogram->first >> histogram->shift)) +
           1;
}

static struct histogram_bin *bin_at(const struct histogram *histogram, uint64_t number)
{
    return &histogram->bins[number & (bin_count(histogram) - 1)];
}

static void add_to(struct histogram_bin *bin, struct histogram_bin amount)
{
    bin->volume += amount.volume;
    bin->losses += amount.losses;
}

static void widen_bins(struct histogram *histogram)
{
    const struct histogram old = *histogram;
    const uint64_t first = old.first >> old.shift;

    histogram->bins = xcalloc(bin_count(histogram), sizeof *histogram->bins);
    histogram->shift++;
    for (size_t i = 0; i < bins_in_use(&old); i++)
        add_to(bin_at(histogram, (first + i) / 2), *bin_at(&old, first + i));
    free(old.bins);
}

static void cover(struct histogram *histogram, uint64_t time)
{
    if (!histogram->bins) {
        histogram->bins = xcalloc(bin_count(histogram), sizeof *histogram->bins);
        histogram->first = histogram->last = time;
    }

    const uint64_t first = MIN(histogram->first, time);
    const uint64_t last = MAX(histogram->last, time);
    while ((last >> histogram->shift) - (first >> histogram->shift) >= bin_count(histogram))
        widen_bins(histogram);
    histogram->first = first;
    histogram->last = last;
}

void histogram_add(struct histogram *histogram, uint64_t time, struct histogram_bin amount)
{
    cover(histogram, time);
    add_to(bin_at(histogram, time >> histogram->shift), amount);
}

void histogram_spread(struct histogram *histogram, uint64_t first, uint64_t last,
                      struct histogram_bin amount)
{
    first = MIN(first, last);
    cover(histogram, first);
    histogram_add(histogram, last, (struct histogram_bin){0, amount.losses});

    const uint64_t start = first >> histogram->shift;
    const uint64_t count = (last >> histogram->shift) - start + 1;
    for (uint64_t i = 0, given = 0; i < count; i++) {
        const uint64_t due = amount.volume * (i + 1) / count;

        bin_at(histogram, start + i)->volume += due - given;
        given = due;
    }
}

void histogram_mark_loss(struct histogram *histogram, uint64_t time)
{
    if (histogram->bins)
        histogram_add(histogram, MIN(MAX(time, histogram->first), histogram->last),
                      (struct histogram_bin){0, 1});
}

struct histogram_columns histogram_to_columns(const struct histogram *histogram)
{
    if (!histogram->bins)
        return (struct histogram_columns){0};

    /* All columns get the same number of bins. Otherwise a steady volume would look uneven. */
    const uint64_t first = histogram->first >> histogram->shift;
    const size_t used = bins_in_use(histogram);
    const size_t each = howmany(used, HISTOGRAM_COLUMN_LIMIT);
    struct histogram_columns columns = {
        first << histogram->shift, (uint64_t)each << histogram->shift, howmany(used, each), {{0}}};

    for (size_t i = 0; i < used; i++)
        add_to(&columns.items[i / each], *bin_at(histogram, first + i));
    return columns;
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->bins);
}
