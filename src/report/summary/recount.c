/* Counts the addresses of code again, with the thread and the time of each. */
#include "src/report/summary/recount.h"

#include "src/trace/packets/decode_parallel.h"
#include "src/trace/symbolize.h"

enum {
    SEGMENT_SIZE = 256 * 1024,
    WAITING_LIMIT = 64 * 1024, /* addresses of one stream that wait for the next timestamp */
};

struct code_tag {
    struct code_key {
        uint64_t binary, base;
    } key;
    uint32_t tag; /* the index plus 1 of a mapping of that code */
};

/* The same code at the same address gets one tag, whichever process mapped it. */
struct tags {
    const struct maps *maps;
    HASHMAP_OF(struct code_tag) known;
};

static uint32_t tag_of(struct tags *tags, const struct mapping *mapping)
{
    if (!mapping)
        return 0;

    const struct code_key key = {mapping->binary->index, mapping->start - mapping->offset};
    struct code_tag *code = hashmap_get(&tags->known, &key);
    return code->tag = code->tag ?: (uint32_t)(mapping - tags->maps->mappings.items) + 1;
}

struct maps_result recount_find(const struct maps *maps, bool by_mapping, uint32_t tag,
                                uint64_t address)
{
    if (!by_mapping)
        return maps_find(maps, (int32_t)tag, ANY_TIME, address);
    return tag ? (struct maps_result){MAPS_FOUND, .mapping = &maps->mappings.items[tag - 1]}
               : (struct maps_result){.status = MAPS_UNMAPPED};
}

struct sample_recount {
    struct tags tags;
    struct top_counts *addresses;
};

static void count_sample(void *context, const struct sample *sample, size_t event)
{
    struct sample_recount *recount = context;
    const struct sample_id *id = &sample->sample_id;
    const struct time_range range = id->time ? (struct time_range){id->time, id->time} : ANY_TIME;
    const struct maps_result result =
        maps_find(recount->tags.maps, id->pid >= 0 ? id->pid : ANY_PID, range, sample->ip);

    if (sample->event->sample_type & PERF_SAMPLE_IP)
        top_counts_add(recount->addresses, &(struct key_count){sample->ip, 1, 0}, 1,
                       (uint64_t)event << 32 | tag_of(&recount->tags, result.mapping));
}

void recount_samples(struct recording *recording, struct sample_stats *samples)
{
    struct sample_recount recount = {{.maps = &recording->sideband.maps}, &samples->addresses};

    top_counts_free(&samples->addresses);
    samples->addresses = (struct top_counts){0};
    samples->by_mapping = true;
    recording_each_sample(recording, &(struct sample_visitor){&recount, count_sample});
    hashmap_free(&recount.tags.known);
}

/* A stream's addresses wait here until a timestamp tells by when they had run. */
struct waiting {
    struct segment_stats collected;
    const struct chunk *chunk; /* NULL until the stream's first segment */
    uint64_t since;            /* the time of the last timestamp, or 0 */
};

struct trace_recount {
    const struct recording *recording;
    struct summary_stats *stats;
    struct tags tags;
    size_t metric; /* the index of the metric of code */
    struct waiting *streams, *current;
};

static uint32_t find_tag(struct trace_recount *recount, const struct waiting *waiting,
                         struct time_range range, uint64_t address)
{
    return tag_of(&recount->tags, location_find_mapping(&recount->recording->sideband,
                                                        waiting->chunk, range, address));
}

static void settle(struct trace_recount *recount, struct waiting *waiting, struct time_range range)
{
    struct segment_stats *collected = &waiting->collected;
    const struct metric_counts *counts = &collected->metrics[recount->metric];

    for (const struct key_count *item = counts->items; item && item < counts->items + counts->count;
         item++)
        top_counts_add(&recount->stats->metrics[recount->metric], item, 1,
                       find_tag(recount, waiting, range, item->key));
    for (size_t i = 0; i < last_targets_count(&collected->last); i++) {
        const struct branch_target target = last_targets_at(&collected->last, i);

        stats_row_add_target(summary_stats_find_row(recount->stats, waiting->chunk->key), target,
                             find_tag(recount, waiting, range, target.address));
    }
    segment_stats_clear(collected, recount->recording->decoder->stats.metrics, 0);
}

static void settle_without_end(struct trace_recount *recount, struct waiting *waiting)
{
    settle(recount, waiting, (struct time_range){waiting->since, UINT64_MAX});
}

static bool count_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct trace_recount *recount = context;
    const struct recording *recording = recount->recording;
    struct waiting *waiting = recount->current;
    const bool had_addresses = waiting->collected.metrics[recount->metric].count;

    (void)cpu;
    recording->decoder->stats.collect(packet, &waiting->collected);
    if (!waiting->collected.marks.count || !recording->info.clock.multiplier)
        return true;

    /* An address that comes together with the timestamp, as in an SPE record, ran at that time. */
    const uint64_t time = tick_clock_time(&recording->info.clock, waiting->collected.last_ticks);
    settle(
        recount, waiting,
        (struct time_range){had_addresses && waiting->since < time ? waiting->since : time, time});
    waiting->since = time;
    return true;
}

static void begin_segment(void *context, const struct segment *segment,
                          const struct chunk *previous)
{
    struct trace_recount *recount = context;
    struct waiting *waiting = recount->current = &recount->streams[segment->chunk->stream];

    (void)previous;
    if (!waiting->chunk)
        segment_stats_clear(&waiting->collected, recount->recording->decoder->stats.metrics, 0);
    waiting->chunk = segment->chunk;
}

static bool finish_segment(void *context, const struct segment *segment)
{
    struct trace_recount *recount = context;
    struct waiting *waiting = recount->current;

    if ((segment->closes_chunk && !segment->chunk->is_continued) ||
        waiting->collected.metrics[recount->metric].count > WAITING_LIMIT ||
        !recount->recording->info.clock.multiplier)
        settle_without_end(recount, waiting);
    return true;
}

void recount_trace(struct recording *recording, struct summary_stats *stats)
{
    const struct metric *metrics = recording->decoder->stats.metrics;
    const size_t stream_count = recording->index.streams.count;
    struct trace_recount recount = {recording,
                                    stats,
                                    {.maps = &recording->sideband.maps},
                                    .streams = xcalloc(stream_count + 1, sizeof(struct waiting))};

    while (metrics[recount.metric].style != METRIC_CODE)
        recount.metric++;
    top_counts_free(&stats->metrics[recount.metric]);
    stats->metrics[recount.metric] =
        (struct top_counts){.by_weight = metrics[recount.metric].by_cycles};
    array_each (row, &stats->rows)
        row->last.count = 0;
    stats->by_mapping = true;
    decode_in_order(recording, recording->decoder,
                    &(struct decode_visitor){.context = &recount,
                                             .segment_size = SEGMENT_SIZE,
                                             .sink = {.packet = count_packet},
                                             .begin = begin_segment,
                                             .finish = finish_segment});
    for (size_t i = 0; i < stream_count; i++)
        segment_stats_free(&recount.streams[i].collected);
    free(recount.streams);
    hashmap_free(&recount.tags.known);
}
