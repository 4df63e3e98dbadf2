#include "src/capture/perf/drain_records.h"

#include "src/os/perf_event.h"

#include <sys/param.h>
#include <time.h>

/* With less room than this in the data ring, the kernel may have had to drop an AUX record. */
enum { AUX_RECORD_ROOM = 256 };

enum { BARREN_RESTART_MS = 200 };

/*
 * The Intel decoders take the top byte of each timestamp from this, so on x86 it has to be the TSC.
 * The others only need it to differ from record to record.
 */
static uint64_t next_reference(struct drain *drain)
{
#if defined(__x86_64__) || defined(__i386__)
    const uint64_t now = __builtin_ia32_rdtsc();
#else
    const uint64_t now = (uint64_t)time(NULL) << 24;
#endif
    pthread_mutex_lock(&drain->lock);

    const uint64_t reference = drain->last_reference = MAX(now, drain->last_reference + 1);
    pthread_mutex_unlock(&drain->lock);
    return reference;
}

static void write_trace(struct drain *drain, const struct channel *channel, struct span trace,
                        uint64_t offset)
{
    const struct auxtrace_record record = {
        .offset = offset,
        .reference = next_reference(drain),
        .buffer = channel->number,
        .tid = channel->tid,
        .cpu = channel->cpu,
    };

    writer_append_trace(drain->file->writer, record, trace);
}

static void move_trace(struct drain *drain, struct channel *channel, struct signs *signs)
{
    const struct family *family = drain->events->plan->family;
    const struct span trace = ring_peek(&channel->aux);
    const uint64_t position = ring_position(&channel->aux);

    if (!family || !span_size(trace))
        return;
    /* perf counts off records from each piece's start, and the padding at a wrap misleads it. */
    if (family->record_size && trace.parts[1].iov_len) {
        write_trace(drain, channel, (struct span){{trace.parts[0]}}, position);
        write_trace(drain, channel, (struct span){{trace.parts[1]}},
                    position + trace.parts[0].iov_len);
    } else {
        write_trace(drain, channel, trace, position);
    }

    /* An event that starts on a full ring stops in silence. Most drivers leave one byte unused. */
    const uint64_t size = channel->aux.size;
    const uint64_t peak = ring_release(&channel->aux, span_size(trace));
    channel->fullest = MAX(channel->fullest, peak);
    if (peak >= size - 1) {
        signs->may_have_stopped = true;
        signs->full_at = position + (peak == size ? size : size - 1);
    }
}

static void move_both(struct drain *drain, struct channel *channel, struct signs *signs)
{
    const struct plan *plan = drain->events->plan;
    const bool holds_back =
        plan->context.mode == MODE_SNAPSHOT && plan->family->snapshots->head_counts;
    struct buffer kept = {0};
    /* Looking first and writing last puts a thread's trace before its EXIT, as perf needs it. */
    const struct span records = ring_peek(&channel->data);

    if (plan->context.mode == MODE_FULL)
        move_trace(drain, channel, signs);
    if (!span_size(records))
        return;
    drain_inspect(drain, channel, records, signs, holds_back ? &kept : NULL);
    writer_append(drain->file->writer, holds_back ? span_of(&kept) : records);
    buffer_free(&kept);
    if (ring_release(&channel->data, span_size(records)) + AUX_RECORD_ROOM > channel->data.size)
        signs->may_have_stopped |= channel->aux.size && plan->context.mode == MODE_FULL;
}

static void report_gap(struct drain *drain, struct channel *channel, uint64_t offset)
{
    const uint64_t words[] = {offset, 0, PERF_AUX_FLAG_TRUNCATED};

    if (offset == NOT_FULL || offset == channel->reported_gap)
        return;
    drain_add_record(drain, &channel->last_trailer, PERF_RECORD_AUX, words, COUNT_OF(words));
    drain_count(drain, &drain->gaps, 1);
    if (offset == ring_position(&channel->aux))
        channel->reported_gap = offset;
}

/*
 * The kernel stops an event whose ring is full and never starts it again. ENABLE alone is not
 * enough: Linux 6.12 ignores it while the event's own disabling is still pending.
 */
static void restart(struct drain *drain, struct channel *channel, uint64_t full_at)
{
    struct signs meanwhile = {.full_at = NOT_FULL};

    channel_disable_trace(channel);
    move_both(drain, channel, &meanwhile);
    report_gap(drain, channel, full_at);
    report_gap(drain, channel, meanwhile.full_at);
    /* If the trace had got going by itself, it is this restart that leaves a gap. */
    if (drain->events->plan->context.mode == MODE_FULL)
        report_gap(drain, channel, ring_position(&channel->aux));
    channel_enable_trace(channel);
}

/* A driver that fails at every start would otherwise keep auxcap restarting it without pause. */
static bool may_restart(struct channel *channel)
{
    const uint64_t now = monotonic_ms();
    const uint64_t position = ring_position(&channel->aux);

    if (position == channel->restart_position && now < channel->restart_ms + BARREN_RESTART_MS)
        return false;
    channel->restart_position = position;
    channel->restart_ms = now;
    return true;
}

void drain_channel(struct drain *drain, struct channel *channel)
{
    const struct family *family = drain->events->plan->family;
    const bool was_restarted = channel->restarted;
    struct signs signs = {.full_at = NOT_FULL};

    move_both(drain, channel, &signs);
    if (family && family->ends_when_full) {
        report_gap(drain, channel, signs.full_at);
        if (channel->reported_gap != NOT_FULL)
            drain->ended_full = true; /* such a trace has only one channel */
        return;
    }
    if (!drain->enabled) {
        /* Enabling will restart it. */
        report_gap(drain, channel, signs.full_at);
        return;
    }
    channel->stopped |= signs.may_have_stopped;
    channel->restarted = channel->stopped && may_restart(channel);
    if (channel->restarted) {
        restart(drain, channel, signs.full_at);
        channel->stopped = false;
    } else if (was_restarted && !channel->stopped) {
        /* A task that was forked just then may have inherited the disabled state. */
        channel_enable_trace(channel);
    }
}

/* The kernel writes a LOST record only in front of the next record, which may never come. */
static void report_unreported_loss(struct drain *drain, const struct channel *channel)
{
    const uint64_t lost = channel_lost(channel);
    const uint64_t words[] = {channel->last_trailer.id, lost - channel->reported_lost};
    struct trailer timeless = channel->last_trailer;

    timeless.time = 0;
    if (lost > channel->reported_lost) {
        drain_add_record(drain, &timeless, PERF_RECORD_LOST, words, COUNT_OF(words));
        drain_count(drain, &drain->lost_records, lost - channel->reported_lost);
    }
}

void drain_channel_finally(struct drain *drain, struct channel *channel)
{
    struct signs signs = {.full_at = NOT_FULL};

    move_both(drain, channel, &signs);
    report_gap(drain, channel, signs.full_at);
    report_unreported_loss(drain, channel);
}

/* perf passes over a fragment that is not all in a snapshot, so the oldest is cut to fit. */
static void add_fragments(struct drain *drain, struct channel *channel, uint64_t start)
{
    array_each (fragment, &channel->snapshots.fragments) {
        const uint64_t words[] = {fragment->end, MIN(fragment->size, fragment->end - start),
                                  fragment->flags};

        if (fragment->end > start)
            drain_add_record(drain, &channel->last_trailer, PERF_RECORD_AUX, words,
                             COUNT_OF(words));
    }
    channel->snapshots.fragments.count = 0;
}

void drain_snapshot(struct drain *drain, struct channel *channel)
{
    const struct plan *plan = drain->events->plan;

    /* A drain may have enabled it once more while the lock was being waited for. */
    channel_disable_trace(channel);
    move_both(drain, channel, &(struct signs){.full_at = NOT_FULL});
    if (!channel->aux.size)
        return;

    const struct snapshot snapshot =
        snapshot_take(&channel->snapshots, &channel->aux, plan->family, plan->snapshot_size);
    if (span_size(snapshot.bytes))
        write_trace(drain, channel, snapshot.bytes, snapshot.offset);
    add_fragments(drain, channel, snapshot.offset);
}
