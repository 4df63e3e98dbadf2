#include "src/report/summary/stats_time.h"

#include <sys/param.h>

struct timing timing_begin(const struct recording *recording, struct tally *tally)
{
    array_each (start, &recording->starts) {
        struct tally_row *row = tally_find_row(tally, start->owner);

        if (row && (!row->record_span.known || start->time < row->record_span.first))
            row->record_span = (struct time_span){true, start->time, start->time};
    }
    return (struct timing){.recording = recording, .tally = tally};
}

static void widen_span(struct time_span *span, uint64_t time)
{
    *span = span->known ? (struct time_span){true, MIN(span->first, time), MAX(span->last, time)}
                        : (struct time_span){true, time, time};
}

/* Trace belongs to the timestamp before it and the beats since; if there is none, to the next. */
static void pass_time(const struct timing *timing, struct tally_row *row, struct bin amount,
                      uint64_t beats)
{
    const struct trace_facts *facts = &timing->recording->facts;
    const uint64_t start = clock_time(&facts->clock, row->ticks);

    row->untimed.volume += amount.volume;
    row->untimed.losses += amount.losses;
    if (!row->span.known)
        return;
    row->ticks += beats * facts->beat_ticks;
    widen_span(&row->span, clock_time(&facts->clock, row->ticks));
    timeline_spread(&timing->tally->timeline, start, clock_time(&facts->clock, row->ticks),
                    row->untimed);
    row->untimed = (struct bin){0};
}

static void set_time(const struct timing *timing, struct tally_row *row, uint64_t ticks,
                     uint64_t beats)
{
    row->ticks = ticks;
    widen_span(&row->span, clock_time(&timing->recording->facts.clock, ticks));
    pass_time(timing, row, (struct bin){0}, beats);
}

static void add_timestamps(const struct timing *timing, struct tally_row *row,
                           const struct gleanings *gleanings, const struct piece *piece,
                           struct bin amount)
{
    const uint64_t start = piece->chunk->stream_offset + piece->from;
    const uint64_t beats = gleanings->packets[timing->recording->decoder->beat_kind];
    struct time_mark last = {.position = start};

    array_each (mark, &gleanings->marks) {
        pass_time(timing, row,
                  (struct bin){mark->position - last.position, mark->losses - last.losses},
                  mark->beats - last.beats);
        set_time(timing, row, mark->ticks, 0);
        last = *mark;
    }
    amount.volume -= MIN(last.position - start, amount.volume);
    amount.losses -= last.losses;
    pass_time(timing, row, amount, beats - last.beats);
    if (gleanings->marks.count)
        set_time(timing, row, gleanings->last_ticks, beats - gleanings->last_beats);
}

/* A chunk's trace was made at some time since the one before it was taken from the ring. */
static void add_record_times(struct timing *timing, struct tally_row *row,
                             const struct piece *piece, struct bin amount)
{
    const struct chunk *chunk = piece->chunk;
    const uint64_t first_time = timing->recording->first_time;
    const uint64_t end = MAX(chunk->time, first_time);

    if (!first_time) {
        timeline_spread(&timing->by_records, timing->bytes_done, timing->bytes_done + amount.volume,
                        amount);
        timing->bytes_done += amount.volume;
        return;
    }
    if (!row->record_span.known)
        widen_span(&row->record_span, first_time);

    const uint64_t start = chunk->in_sample ? end : MIN(row->record_span.last, end);
    const uint64_t size = MAX(chunk->size, 1);
    const uint64_t whole = (end - start) / size, rest = (end - start) % size;
    timeline_spread(&timing->by_records, start + whole * piece->from + rest * piece->from / size,
                    start + whole * piece->to + rest * piece->to / size, amount);
    if (piece->closes_chunk)
        widen_span(&row->record_span, end);
}

void timing_add(struct timing *timing, struct tally_row *row, const struct gleanings *gleanings,
                const struct piece *piece)
{
    const struct bin amount = {piece->to - piece->from,
                               losses_gleaned(gleanings) + piece->ends_at_gap};

    add_timestamps(timing, row, gleanings, piece, amount);
    if (!timing->tally->timeline.bins)
        add_record_times(timing, row, piece, amount);
}

/* The trace's own timestamps are best, then those of the records. */
void timing_end(struct timing *timing)
{
    const struct recording *recording = timing->recording;
    struct tally *tally = timing->tally;
    const bool has_timestamps = tally->timeline.bins;

    if (has_timestamps) {
        tally->unit = recording->facts.clock.multiplier ? IN_NANOSECONDS : IN_TICKS;
        timeline_free(&timing->by_records);
    } else {
        tally->unit = recording->first_time ? IN_NANOSECONDS : IN_BYTES;
        tally->timeline = timing->by_records;
    }
    array_each (row, &tally->rows) {
        if (has_timestamps)
            timeline_add(&tally->timeline, tally->timeline.last, row->untimed);
        else if (row->aux_bytes)
            row->span = row->record_span;
        if (row->span.known) {
            widen_span(&tally->total.span, row->span.first);
            widen_span(&tally->total.span, row->span.last);
        }
    }
    array_each (time, &recording->loss_times) {
        if (tally->unit == IN_NANOSECONDS)
            timeline_mark_loss(&tally->timeline, *time);
    }
}
