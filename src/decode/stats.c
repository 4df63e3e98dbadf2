/* Manages the memory of a segment's statistics, and holds their slow paths. */
#include "src/decode/stats.h"

#include <string.h>
#include <sys/param.h>

void segment_stats_clear(struct segment_stats *stats, const struct metric *metrics,
                         uint64_t mark_stride)
{
    for (size_t i = 0; metrics && metrics[i].key; i++) {
        if (!stats->metrics[i].recent)
            stats->metrics[i].recent = xcalloc(1U << METRIC_RECENT_BITS, sizeof(uint32_t));
        stats->metrics[i].count = 0;
    }
    memset(stats->packets, 0, sizeof stats->packets);
    stats->readings.count = stats->marks.count = 0;
    stats->overflows = stats->padding_bytes = stats->last.count = stats->next_mark = 0;
    stats->mark_stride = mark_stride;
}

void segment_stats_free(struct segment_stats *stats)
{
    for (size_t i = 0; i < METRIC_LIMIT; i++) {
        free(stats->metrics[i].items);
        free(stats->metrics[i].recent);
    }
    free(stats->readings.items);
    free(stats->marks.items);
}

void metric_counts_grow(struct metric_counts *counts)
{
    counts->capacity = MAX(2 * counts->capacity, 256);
    counts->items = xreallocarray(counts->items, counts->capacity, sizeof *counts->items);
}

void segment_stats_add_mark(struct segment_stats *stats, uint64_t position)
{
    *array_push(&stats->marks) = (struct time_mark){
        stats->last_ticks, position, segment_stats_losses(stats), stats->last_mtc_count};
    stats->next_mark = position + stats->mark_stride;
}

size_t last_targets_count(const struct last_targets *last)
{
    return (size_t)MIN(last->count, LAST_TARGET_LIMIT);
}

struct branch_target last_targets_at(const struct last_targets *last, size_t index)
{
    return last->items[(last->count - last_targets_count(last) + index) % LAST_TARGET_LIMIT];
}
