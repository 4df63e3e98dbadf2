#include "src/report/summary/histogram.h"

#include "pmu/base/alloc.h"

#include <sys/param.h>

enum { BINS_PER_COLUMN = 16 };

static size_t bin_count(const struct timeline *timeline)
{
    return timeline->coarse ? COLUMN_LIMIT : COLUMN_LIMIT * BINS_PER_COLUMN;
}

static size_t bins_in_use(const struct timeline *timeline)
{
    return (size_t)((timeline->last >> timeline->shift) - (timeline->first >> timeline->shift)) + 1;
}

static struct bin *bin_at(const struct timeline *timeline, uint64_t number)
{
    return &timeline->bins[number & (bin_count(timeline) - 1)];
}

static void add_to(struct bin *bin, struct bin amount)
{
    bin->volume += amount.volume;
    bin->losses += amount.losses;
}

static void widen_bins(struct timeline *timeline)
{
    const struct timeline old = *timeline;
    const uint64_t first = old.first >> old.shift;

    timeline->bins = xcalloc(bin_count(timeline), sizeof *timeline->bins);
    timeline->shift++;
    for (size_t i = 0; i < bins_in_use(&old); i++)
        add_to(bin_at(timeline, (first + i) / 2), *bin_at(&old, first + i));
    free(old.bins);
}

static void cover(struct timeline *timeline, uint64_t time)
{
    if (!timeline->bins) {
        timeline->bins = xcalloc(bin_count(timeline), sizeof *timeline->bins);
        timeline->first = timeline->last = time;
    }

    const uint64_t first = MIN(timeline->first, time);
    const uint64_t last = MAX(timeline->last, time);
    while ((last >> timeline->shift) - (first >> timeline->shift) >= bin_count(timeline))
        widen_bins(timeline);
    timeline->first = first;
    timeline->last = last;
}

void timeline_add(struct timeline *timeline, uint64_t time, struct bin amount)
{
    cover(timeline, time);
    add_to(bin_at(timeline, time >> timeline->shift), amount);
}

void timeline_spread(struct timeline *timeline, uint64_t first, uint64_t last, struct bin amount)
{
    first = MIN(first, last);
    cover(timeline, first);
    timeline_add(timeline, last, (struct bin){0, amount.losses});

    const uint64_t start = first >> timeline->shift;
    const uint64_t count = (last >> timeline->shift) - start + 1;
    for (uint64_t i = 0, given = 0; i < count; i++) {
        const uint64_t due = amount.volume * (i + 1) / count;

        bin_at(timeline, start + i)->volume += due - given;
        given = due;
    }
}

void timeline_mark_loss(struct timeline *timeline, uint64_t time)
{
    if (timeline->bins)
        timeline_add(timeline, MIN(MAX(time, timeline->first), timeline->last), (struct bin){0, 1});
}

struct columns timeline_columns(const struct timeline *timeline)
{
    if (!timeline->bins)
        return (struct columns){0};

    /* Each column has as many bins as the next, or the chart would ripple. */
    const uint64_t first = timeline->first >> timeline->shift;
    const size_t used = bins_in_use(timeline);
    const size_t each = howmany(used, COLUMN_LIMIT);
    struct columns columns = {
        first << timeline->shift, (uint64_t)each << timeline->shift, howmany(used, each), {{0}}};

    for (size_t i = 0; i < used; i++)
        add_to(&columns.items[i / each], *bin_at(timeline, first + i));
    return columns;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->bins);
}
