/* Places trace in time by its timestamps, or else by the times of the surrounding records. */
#include "src/report/summary/stats_time.h"

#include <sys/param.h>

struct timing timing_begin(const struct recording *recording, struct summary_stats *stats)
{
    array_each (start, &recording->index.starts) {
        struct stats_row *row = summary_stats_find_row(stats, start->key);

        if (row && (!row->record_span.known || start->time < row->record_span.first))
            row->record_span = (struct time_span){true, start->time, start->time};
    }

    struct timing timing = {.recording = recording, .stats = stats};
    if (recording->info.snapshots) {
        stats->chunk_spans = xcalloc(recording->index.chunks.count + 1, sizeof(struct time_span));
        timing.spans_by_records =
            xcalloc(recording->index.chunks.count + 1, sizeof(struct time_span));
    }
    return timing;
}

static void widen_span(struct time_span *span, uint64_t time)
{
    *span = span->known ? (struct time_span){true, MIN(span->first, time), MAX(span->last, time)}
                        : (struct time_span){true, time, time};
}

static void reach_ticks(const struct timing *timing, struct stats_row *row, uint64_t ticks)
{
    const uint64_t time = tick_clock_time(&timing->recording->info.clock, ticks);

    row->ticks = ticks;
    row->has_ticks = true;
    widen_span(&row->span, time);
    if (timing->chunk_span)
        widen_span(timing->chunk_span, time);
}

/*
 * Spreads trace over the time from the previous timestamp to the last of `mtc_count` MTC packets.
 * Trace before the first timestamp is held back until there is a timestamp.
 */
static void advance_time(const struct timing *timing, struct stats_row *row,
                         struct histogram_bin amount, uint64_t mtc_count)
{
    const struct trace_info *info = &timing->recording->info;
    const uint64_t start = tick_clock_time(&info->clock, row->ticks);

    row->untimed.volume += amount.volume;
    row->untimed.losses += amount.losses;
    if (!row->has_ticks)
        return;
    reach_ticks(timing, row, row->ticks + mtc_count * info->mtc_ticks);
    histogram_spread(&timing->stats->histogram, start, tick_clock_time(&info->clock, row->ticks),
                     row->untimed);
    row->untimed = (struct histogram_bin){0};
}

static void set_time(const struct timing *timing, struct stats_row *row, uint64_t ticks,
                     uint64_t mtc_count)
{
    reach_ticks(timing, row, ticks);
    advance_time(timing, row, (struct histogram_bin){0}, mtc_count);
}

static void add_timestamps(const struct timing *timing, struct stats_row *row,
                           const struct segment_stats *collected, const struct segment *segment,
                           struct histogram_bin amount)
{
    const uint64_t start = segment->chunk->stream_offset + segment->from;
    const uint64_t mtc_count = collected->packets[timing->recording->decoder->stats.mtc_kind];
    struct time_mark last = {.position = start};

    array_each (mark, &collected->marks) {
        advance_time(
            timing, row,
            (struct histogram_bin){mark->position - last.position, mark->losses - last.losses},
            mark->mtc_count - last.mtc_count);
        set_time(timing, row, mark->ticks, 0);
        last = *mark;
    }
    amount.volume -= MIN(last.position - start, amount.volume);
    amount.losses -= last.losses;
    advance_time(timing, row, amount, mtc_count - last.mtc_count);
    if (collected->marks.count)
        set_time(timing, row, collected->last_ticks, mtc_count - collected->last_mtc_count);
}

/* Whether a buffer that keeps only the newest trace has overwritten what came before the chunk. */
static bool has_wrapped(const struct recording *recording, const struct chunk *chunk)
{
    return chunk->in_sample || chunk_follows_overwritten(&recording->index, chunk) ||
           (recording->info.snapshots && !chunk->continues && chunk->stream_offset);
}

/*
 * A chunk's trace was produced between the times at which the previous chunk and this chunk were
 * read from the AUX buffer.
 */
static void add_record_times(struct timing *timing, struct stats_row *row,
                             const struct segment *segment, struct histogram_bin amount)
{
    const struct chunk *chunk = segment->chunk;
    const struct aux_index *index = &timing->recording->index;
    const uint64_t first_time = timing->recording->sideband.first_time;
    const uint64_t end = MAX(chunk->time, first_time);

    if (!first_time) {
        histogram_spread(&timing->by_records, timing->bytes_done,
                         timing->bytes_done + amount.volume, amount);
        timing->bytes_done += amount.volume;
        return;
    }
    if (!row->record_span.known)
        widen_span(&row->record_span, first_time);

    const bool is_start_known = !has_wrapped(timing->recording, chunk);
    const uint64_t start = is_start_known ? MIN(row->record_span.last, end) : end;
    const uint64_t size = MAX(chunk->size, 1);
    const uint64_t whole = (end - start) / size, rest = (end - start) % size;
    histogram_spread(&timing->by_records,
                     start + whole * segment->from + rest * segment->from / size,
                     start + whole * segment->to + rest * segment->to / size, amount);
    if (!segment->closes_chunk)
        return;
    if (!is_start_known && !chunk->in_sample &&
        chunk == &index->chunks.items[index->streams.items[chunk->stream].first_chunk]) {
        /* The stream's first trace was overwritten, so no later segment ends at that gap. */
        if (chunk_follows_overwritten(index, chunk))
            histogram_add(&timing->by_records, row->record_span.first,
                          (struct histogram_bin){0, 1});
        row->record_span.known = false;
    }
    widen_span(&row->record_span, end);
    if (timing->spans_by_records && is_start_known)
        timing->spans_by_records[chunk - index->chunks.items] =
            (struct time_span){true, start, end};
}

void timing_add(struct timing *timing, struct stats_row *row, const struct segment_stats *collected,
                const struct segment *segment)
{
    const struct histogram_bin amount = {segment->to - segment->from,
                                         segment_stats_losses(collected) + segment->ends_at_gap};

    if (timing->stats->chunk_spans)
        timing->chunk_span =
            &timing->stats->chunk_spans[segment->chunk - timing->recording->index.chunks.items];
    if (segment->opens_chunk && has_wrapped(timing->recording, segment->chunk))
        row->has_ticks = false;
    add_timestamps(timing, row, collected, segment, amount);
    if (!timing->stats->histogram.bins)
        add_record_times(timing, row, segment, amount);
}

static void add_span(struct time_span *sum, struct time_span span)
{
    if (span.known) {
        widen_span(sum, span.first);
        widen_span(sum, span.last);
    }
}

static int by_start(const void *left, const void *right)
{
    return compare_u64(((const struct time_span *)left)->first,
                       ((const struct time_span *)right)->first);
}

/* The time that at least one snapshot covers. */
static uint64_t time_in_snapshots(const struct summary_stats *stats)
{
    ARRAY_OF(struct time_span) spans = {0};
    uint64_t covered = 0, reached = 0;

    array_each (snapshot, &stats->snapshots)
        *array_push(&spans) = snapshot->span;
    array_sort(&spans, by_start);
    array_each (span, &spans) {
        covered += MAX(span->last, reached) - MAX(span->first, reached);
        reached = MAX(reached, span->last);
    }
    free(spans.items);
    return covered;
}

static int compare_number(const void *snapshot, const void *number)
{
    return compare_u64(((const struct snapshot_row *)snapshot)->number, *(const uint32_t *)number);
}

static struct snapshot_row *row_of_snapshot(struct summary_stats *stats, uint32_t number)
{
    struct snapshot_row *snapshot =
        array_find(&stats->snapshots, &number, compare_number) ?: array_push(&stats->snapshots);

    snapshot->number = number;
    return snapshot;
}

/* The triggers make the rows, since a snapshot may have no new trace. */
static void list_snapshots(const struct recording *recording, struct summary_stats *stats)
{
    const struct aux_index *index = &recording->index;

    array_each (trigger, &recording_metadata(recording)->annotations.triggers)
        row_of_snapshot(stats, trigger->snapshot);
    array_each (row, &stats->rows)
        row->time_covered = 0;
    array_each (chunk, &index->chunks) {
        const struct time_span span = stats->chunk_spans[chunk - index->chunks.items];

        struct snapshot_row *snapshot = row_of_snapshot(stats, chunk->snapshot);
        snapshot->bytes += chunk->size - chunk->repeated;
        add_span(&snapshot->span, span);
        summary_stats_find_row(stats, chunk->key)->time_covered += span.last - span.first;
    }
    stats->total.time_covered = time_in_snapshots(stats);
}

/* Prefers the trace's own timestamps to the times of the records. */
void timing_end(struct timing *timing)
{
    const struct recording *recording = timing->recording;
    struct summary_stats *stats = timing->stats;
    const bool has_timestamps = stats->histogram.bins;

    if (has_timestamps) {
        stats->unit = recording->info.clock.multiplier ? TIME_IN_NANOSECONDS : TIME_IN_TICKS;
        histogram_free(&timing->by_records);
        free(timing->spans_by_records);
    } else {
        stats->unit = recording->sideband.first_time ? TIME_IN_NANOSECONDS : TIME_IN_BYTES;
        stats->histogram = timing->by_records;
        free(stats->chunk_spans);
        stats->chunk_spans = timing->spans_by_records;
    }
    array_each (row, &stats->rows) {
        if (has_timestamps)
            histogram_add(&stats->histogram, stats->histogram.last, row->untimed);
        else if (row->aux_bytes)
            row->span = row->record_span;
        add_span(&stats->total.span, row->span);
        row->time_covered = row->span.last - row->span.first;
    }
    stats->total.time_covered = stats->total.span.last - stats->total.span.first;
    if (stats->chunk_spans &&
        !(recording->index.chunks.count && recording->index.chunks.items->in_sample))
        list_snapshots(recording, stats);
    array_each (time, &recording->sideband.loss_times) {
        if (stats->unit == TIME_IN_NANOSECONDS)
            histogram_mark_loss(&stats->histogram, *time);
    }
}
