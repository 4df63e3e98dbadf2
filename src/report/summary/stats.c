/* Runs a summary's decode pass, and adds each segment's statistics to the totals. */
#include "src/report/summary/stats.h"

#include "src/report/summary/stats_time.h"
#include "src/trace/packets/decode_parallel.h"

#include <sys/param.h>

enum {
    SEGMENT_SIZE = 256 * 1024,
    MARKS_WANTED = 4096, /* the number of timestamps that gives a smooth histogram */
};

/* The totals over all worker threads. */
struct stats_pass {
    struct recording *recording;
    struct summary_stats *stats;
    struct timing timing;
    uint64_t last_targets_ticks;
};

/* The packet counts of a CPU that wrote into another CPU's buffer, or into a thread's buffer. */
struct source_cpu {
    int32_t cpu;
    uint64_t packets[PACKET_KIND_LIMIT];
};

struct slot_stats {
    struct stats_pass *pass;
    const struct decoder *decoder;
    int32_t cpu;       /* the CPU of the buffer */
    uint64_t cut_from; /* a packet that starts at this offset or later can run into a gap */
    uint64_t cut_bytes;
    struct segment_stats collected;
    ARRAY_OF(struct source_cpu) sources;
};

/* A row starts with its key, so this function compares both rows and keys. */
static int compare_keys_in_rows(const void *left, const void *right)
{
    return stream_key_compare(*(const struct stream_key *)left, *(const struct stream_key *)right);
}

struct stats_row *summary_stats_find_row(const struct summary_stats *stats, struct stream_key key)
{
    return array_find(&stats->rows, &key, compare_keys_in_rows);
}

/*
 * Finds or adds a row. With a shared sink, a CPU can produce packets that its own buffer never
 * sees.
 */
static struct stats_row *insert_row(struct summary_stats *stats, struct stream_key key)
{
    const size_t index = array_lower_bound(&stats->rows, &key, compare_keys_in_rows);

    if (!summary_stats_find_row(stats, key)) {
        array_push(&stats->rows)->key = key;

        struct stats_row *row = &stats->rows.items[index];
        memmove(row + 1, row, (stats->rows.count - 1 - index) * sizeof *row);
        *row = (struct stats_row){.key = key};
    }
    return &stats->rows.items[index];
}

static void count_flags(struct stats_row *row, uint64_t flags)
{
    row->truncated += (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    row->partial += (flags & PERF_AUX_FLAG_PARTIAL) != 0;
    row->collisions += (flags & PERF_AUX_FLAG_COLLISION) != 0;
}

static void make_rows(struct summary_stats *stats, const struct recording *recording)
{
    ARRAY_OF(struct stream_key) keys = {0};

    array_each (stream, &recording->index.streams)
        *array_push(&keys) = stream->key;
    array_each (range, &recording->index.ranges) {
        if (range->flags & AUX_LOSS_FLAGS)
            *array_push(&keys) = range->key;
    }
    array_sort(&keys, compare_keys_in_rows);
    array_each (key, &keys)
        insert_row(stats, *key);
    free(keys.items);
}

/* Counts what the records report, without decoding the trace. */
static void count_records(struct summary_stats *stats, const struct recording *recording)
{
    stats->total.aux_bytes = recording->index.aux_bytes;
    array_each (chunk, &recording->index.chunks)
        summary_stats_find_row(stats, chunk->key)->aux_bytes += chunk->stored.size;
    array_each (range, &recording->index.ranges) {
        if (range->flags & AUX_LOSS_FLAGS) {
            count_flags(summary_stats_find_row(stats, range->key), range->flags);
            count_flags(&stats->total, range->flags);
        }
    }
    stats->total.gaps = recording->index.gaps.count;
    array_each (gap, &recording->index.gaps)
        summary_stats_find_row(stats, gap->key)->gaps++;
}

static void *open_slot(void *pass, struct decode_slot *slot, size_t slot_count)
{
    struct slot_stats *slot_stats = xcalloc(1, sizeof *slot_stats);

    (void)slot, (void)slot_count;
    slot_stats->pass = pass;
    slot_stats->decoder = slot_stats->pass->recording->decoder;
    return slot_stats;
}

static void close_slot(void *work)
{
    struct slot_stats *slot_stats = work;

    segment_stats_free(&slot_stats->collected);
    free(slot_stats->sources.items);
    free(slot_stats);
}

static void begin_segment(void *work, const struct segment *segment, const struct chunk *previous)
{
    struct slot_stats *slot_stats = work;
    const uint64_t gap =
        chunk_find_gap(&slot_stats->pass->recording->index, segment->chunk, segment->from + 1);

    (void)previous;
    slot_stats->cpu = segment->chunk->key.cpu;
    slot_stats->cut_from = gap - MIN(gap, slot_stats->decoder->packets.longest_packet);
    slot_stats->cut_bytes = 0;
    slot_stats->sources.count = 0;
    segment_stats_clear(&slot_stats->collected, slot_stats->decoder->stats.metrics,
                        slot_stats->pass->recording->index.aux_bytes / MARKS_WANTED);
}

static size_t count_fast(void *work, void *state, const struct byte_range *range)
{
    struct slot_stats *slot_stats = work;

    return slot_stats->decoder->stats.scan(state, range, &slot_stats->collected);
}

static struct source_cpu *find_source_cpu(struct slot_stats *slot_stats, int32_t cpu)
{
    array_each (source, &slot_stats->sources) {
        if (source->cpu == cpu)
            return source;
    }
    array_push(&slot_stats->sources)->cpu = cpu;
    return &slot_stats->sources.items[slot_stats->sources.count - 1];
}

static bool count_packet(void *work, const struct packet *packet, int32_t cpu)
{
    struct slot_stats *slot_stats = work;
    uint64_t *packets = cpu >= 0 && cpu != slot_stats->cpu
                            ? find_source_cpu(slot_stats, cpu)->packets
                            : slot_stats->collected.packets;

    packets[packet->kind] += packet->kind == PACKET_BAD ? MAX(packet->size, 1) : 1;
    if (packet->kind == PACKET_BAD && !slot_stats->decoder->fragments &&
        packet->offset >= slot_stats->cut_from)
        slot_stats->cut_bytes += packet->size;
    if (slot_stats->decoder->stats.collect)
        slot_stats->decoder->stats.collect(packet, &slot_stats->collected);
    return true;
}

static void add_packets(struct stats_row *row, const uint64_t packets[PACKET_KIND_LIMIT])
{
    for (size_t kind = 0; kind < PACKET_KIND_LIMIT; kind++) {
        if (!packets[kind] || kind == PACKET_PAD)
            continue;
        *array_at(&row->packets, kind) += packets[kind];
    }
}

static void add_source_cpus(struct summary_stats *stats, const struct slot_stats *slot_stats,
                            struct stream_key buffer)
{
    array_each (source, &slot_stats->sources) {
        add_packets(insert_row(stats, stream_key_of(source->cpu, -1)), source->packets);
        add_packets(&stats->total, source->packets);
        if (buffer.cpu < 0)
            add_packets(summary_stats_find_row(stats, buffer), source->packets);
    }
}

static void add_metrics(struct summary_stats *stats, const struct slot_stats *slot_stats,
                        const struct chunk *chunk)
{
    const struct metric *metrics = slot_stats->decoder->stats.metrics;

    for (size_t i = 0; metrics && metrics[i].key; i++) {
        const struct metric_counts *counts = &slot_stats->collected.metrics[i];
        const uint64_t tag = metrics[i].style == METRIC_CODE ? (uint32_t)chunk->pid : 0;

        for (size_t item = 0; metrics[i].qualify && item < counts->count; item++)
            counts->items[item].key = metrics[i].qualify(
                counts->items[item].key, &slot_stats->pass->recording->info, chunk->key.cpu);
        stats->metrics[i].by_weight = metrics[i].by_cycles;
        top_counts_add(&stats->metrics[i], counts->items, counts->count, tag);
    }
    array_each (reading, &slot_stats->collected.readings)
        counters_add(array_at(&stats->counters, chunk->stream), reading);
}

static void add_last_targets(struct stats_pass *pass, struct stats_row *row,
                             const struct last_targets *last, const struct chunk *chunk)
{
    if (!last->count)
        return;
    for (size_t i = 0; i < last_targets_count(last); i++)
        stats_row_add_target(row, last_targets_at(last, i), (uint32_t)chunk->pid);
    if (row->ticks >= pass->last_targets_ticks) {
        pass->last_targets_ticks = row->ticks;
        pass->stats->last_key = row->key;
    }
}

static bool finish_segment(void *work, const struct segment *segment)
{
    const struct slot_stats *slot_stats = work;
    const struct segment_stats *collected = &slot_stats->collected;
    struct stats_pass *pass = slot_stats->pass;
    struct summary_stats *stats = pass->stats;

    add_source_cpus(stats, slot_stats, segment->chunk->key);

    struct stats_row *row = summary_stats_find_row(stats, segment->chunk->key);
    row->skipped_bytes += segment->skipped_bytes;
    stats->total.skipped_bytes += segment->skipped_bytes;
    stats->cut_bytes += slot_stats->cut_bytes;
    stats->padding_bytes += collected->padding_bytes;
    stats->unclaimed.bytes += segment->unclaimed.bytes;
    stats->unclaimed.first_id = stats->unclaimed.first_id ?: segment->unclaimed.first_id;
    add_packets(row, collected->packets);
    add_packets(&stats->total, collected->packets);
    add_metrics(stats, slot_stats, segment->chunk);
    timing_add(&pass->timing, row, collected, segment);
    add_last_targets(pass, row, &collected->last, segment->chunk);
    return true;
}

struct summary_stats summary_stats_collect(struct recording *recording, bool decode)
{
    const struct decoder *decoder = recording->decoder;
    struct summary_stats stats = {.decoded = decode && decoder &&
                                             (!decoder->fragments || recording->session)};
    struct stats_pass pass = {.recording = recording, .stats = &stats};

    make_rows(&stats, recording);
    count_records(&stats, recording);
    pass.timing = timing_begin(recording, &stats);
    if (decoder && stats.decoded)
        decode_parallel(recording, decoder,
                        &(struct decode_visitor){
                            .context = &pass,
                            .segment_size = SEGMENT_SIZE,
                            .sink = {NULL, decoder->stats.scan ? count_fast : NULL, count_packet},
                            .open = open_slot,
                            .close = close_slot,
                            .begin = begin_segment,
                            .finish = finish_segment});
    timing_end(&pass.timing);
    array_each (counters, &stats.counters)
        counters_sort(counters);
    return stats;
}

void summary_stats_free(struct summary_stats *stats)
{
    array_each (counters, &stats->counters)
        counters_free(counters);
    array_each (row, &stats->rows)
        free(row->packets.items);
    for (size_t i = 0; i < METRIC_LIMIT; i++)
        top_counts_free(&stats->metrics[i]);
    histogram_free(&stats->histogram);
    free(stats->total.packets.items);
    free(stats->counters.items);
    free(stats->snapshots.items);
    free(stats->chunk_spans);
    free(stats->rows.items);
}

void stats_row_add_target(struct stats_row *row, struct branch_target target, uint32_t tag)
{
    row->last_tags[row->last.count % LAST_TARGET_LIMIT] = tag;
    last_targets_add(&row->last, target.address, target.kind);
}

uint32_t stats_row_target_tag(const struct stats_row *row, size_t index)
{
    return row
        ->last_tags[(row->last.count - last_targets_count(&row->last) + index) % LAST_TARGET_LIMIT];
}

uint64_t stats_row_packets(const struct stats_row *row, size_t kind)
{
    return kind < row->packets.count ? row->packets.items[kind] : 0;
}

uint64_t stats_row_packet_count(const struct stats_row *row)
{
    uint64_t count = 0;

    array_each (packets, &row->packets)
        count += *packets;
    return count;
}

struct kind_set kind_set_of_role(const struct recording *recording, const char *role)
{
    const char *const *names = recording_kind_names(recording);
    struct kind_set kinds = {0};

    for (size_t kind = 0; names[kind]; kind++)
        kinds.has[kind] = packet_has_role(role, names[kind]);
    return kinds;
}

uint64_t stats_row_packets_in(const struct stats_row *row, const struct kind_set *kinds)
{
    uint64_t count = 0;

    for (size_t kind = 0; kind < row->packets.count; kind++)
        count += kinds->has[kind] ? row->packets.items[kind] : 0;
    return count;
}

uint64_t summary_stats_count(const struct recording *recording, const struct summary_stats *stats,
                             const char *role)
{
    const struct kind_set kinds = kind_set_of_role(recording, role);

    return stats_row_packets_in(&stats->total, &kinds);
}
