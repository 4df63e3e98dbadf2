/* Counts samples by event, by address and by time. */
#include "src/report/summary/samples.h"

static void add_sample(void *context, const struct sample *sample, size_t event)
{
    struct sample_stats *stats = context;
    const int32_t pid = sample->sample_id.pid >= 0 ? sample->sample_id.pid : ANY_PID;

    ++*array_at(&stats->counts, event);
    if (sample->event->sample_type & PERF_SAMPLE_IP)
        top_counts_add(&stats->addresses, &(struct key_count){sample->ip, 1, 0}, 1,
                       (uint64_t)event << 32 | (uint32_t)pid);
    if (sample->sample_id.time)
        histogram_add(&stats->times, sample->sample_id.time, (struct histogram_bin){1, 0});
}

struct sample_visitor sample_stats_visitor(struct sample_stats *stats)
{
    return (struct sample_visitor){stats, add_sample};
}

void sample_stats_free(struct sample_stats *stats)
{
    free(stats->counts.items);
    top_counts_free(&stats->addresses);
    histogram_free(&stats->times);
}
