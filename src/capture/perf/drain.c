/*
 * Copies trace and records from the rings to the file, reports gaps, and restarts stopped traces.
 */
#include "src/capture/perf/drain_records.h"

#include "pmu/base/text.h"
#include "src/capture/perf/gaps/untraced.h"
#include "src/capture/perf/late_events.h"
#include "src/util/clock.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

/* With less room than this in the data ring, the kernel may have had to drop an AUX record. */
enum { AUX_RECORD_ROOM = 256 };

enum { IDLE_RESTART_MS = 200 };

/*
 * The `reference` of an AUXTRACE record. perf's Intel decoders take the top byte of each timestamp
 * from it, so on x86 it must be the TSC. Other decoders only need a different value in each record.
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

static void write_trace(struct drain *drain, const struct perf_mmap *map, struct span trace,
                        uint64_t offset)
{
    const struct auxtrace_record record = {
        .offset = offset,
        .reference = next_reference(drain),
        .buffer = map->number,
        .tid = map->tid,
        .cpu = map->cpu,
    };
    const uint32_t spare_size = drain->evlist->plan->family->caps.record_size;
    struct buffer padded = {0};

    /* perf never decodes the last fixed-size record, and skips records that are all zeros. */
    if (spare_size) {
        buffer_put(&padded, trace.parts[0].iov_base, trace.parts[0].iov_len);
        buffer_put(&padded, trace.parts[1].iov_base, trace.parts[1].iov_len);
        buffer_put_zeros(&padded, spare_size);
    }
    writer_append_trace(drain->file->writer, record, spare_size ? span_of(&padded) : trace);
    buffer_free(&padded);
}

static void report_gap(struct drain *drain, struct perf_mmap *map, uint64_t offset)
{
    const uint64_t words[] = {offset, 0, PERF_AUX_FLAG_TRUNCATED};

    if (offset == NOT_FULL || offset == map->reported_gap)
        return;
    drain_add_record(drain, &map->last_sample_id, PERF_RECORD_AUX, words, COUNT_OF(words));
    drain_count(drain, &drain->gaps, 1);
    if (offset == map->aux.position)
        map->reported_gap = offset;
}

/* Returns the bytes to the kernel, and notes whether the ring may have been full. */
static void release_trace(struct drain *drain, struct perf_mmap *map, uint64_t size,
                          struct ring_status *status)
{
    const uint64_t start = map->aux.position, tail = ring_tail(&map->aux);
    const uint64_t peak = ring_release(&map->aux, size);

    map->peak_aux_fill = MAX(map->peak_aux_fill, peak);
    /*
     * An event that starts on a full ring stops without a record. Most drivers leave one byte
     * unused.
     */
    if (peak >= map->aux.size - 1) {
        status->may_have_stopped = true;
        status->full_at = tail + peak;
    }
    /* The driver has overwritten the first of these bytes while they were being copied. */
    if (tail + peak > start + map->aux.size) {
        report_gap(drain, map, start);
        report_gap(drain, map, tail + peak - map->aux.size);
    }
}

static void move_trace(struct drain *drain, struct perf_mmap *map, struct ring_status *status)
{
    const struct family *family = drain->evlist->plan->family;
    const uint64_t old_position = map->aux.position;

    if (ring_skip_overwritten(&map->aux))
        report_gap(drain, map, old_position);

    const struct span trace = ring_peek(&map->aux);
    const uint64_t position = map->aux.position;
    if (!family || !span_size(trace))
        return;
    /*
     * perf counts fixed-size records from a buffer's start, so the padding at a wrap would misalign
     * it.
     */
    if (family->caps.record_size && trace.parts[1].iov_len) {
        write_trace(drain, map, (struct span){{trace.parts[0]}}, position);
        write_trace(drain, map, (struct span){{trace.parts[1]}}, position + trace.parts[0].iov_len);
    } else {
        write_trace(drain, map, trace, position);
    }
    release_trace(drain, map, span_size(trace), status);
}

static void move_trace_and_records(struct drain *drain, struct perf_mmap *map,
                                   struct ring_status *status)
{
    const struct plan *plan = drain->evlist->plan;
    struct buffer translated = {0}, kept = {0};
    /*
     * Reading data_head first and writing the records last puts a thread's trace before its EXIT
     * record, as perf requires.
     */
    const struct span records = ring_peek(&map->data);

    if (plan->context.mode == MODE_FULL)
        move_trace(drain, map, status);
    if (!span_size(records))
        return;
    drain_inspect(drain, map,
                  map->has_late_events ? late_events_translate(drain, records, &translated)
                                       : records,
                  status, &kept);
    buffer_free(&translated);
    data_file_append_sideband(drain->file, &kept);
    buffer_free(&kept);
    if (ring_release(&map->data, span_size(records)) + AUX_RECORD_ROOM > map->data.size)
        status->may_have_stopped |= map->aux.size && plan->context.mode == MODE_FULL;
}

/*
 * The kernel disables an event whose AUX ring is full, and never enables it again.
 * PERF_EVENT_IOC_ENABLE alone is not enough: Linux 6.12 ignores it while the kernel's own disabling
 * of the event is still pending.
 */
static void restart(struct drain *drain, struct perf_mmap *map, uint64_t full_at)
{
    struct ring_status meanwhile = {.full_at = NOT_FULL};

    /* A sink that has wrapped goes on by itself, and each flush of the sinks is a restart. */
    if (drain->sinks.hold_trace && drain->evlist->plan->context.mode == MODE_FULL) {
        report_gap(drain, map, full_at);
        perf_mmap_enable_trace(map);
        return;
    }
    perf_mmap_disable_trace(map);
    move_trace_and_records(drain, map, &meanwhile);
    report_gap(drain, map, full_at);
    report_gap(drain, map, meanwhile.full_at);
    /* If the trace had resumed by itself, this restart leaves a gap of its own. */
    if (drain->evlist->plan->context.mode == MODE_FULL)
        report_gap(drain, map, map->aux.position);
    perf_mmap_enable_trace(map);
}

/* Limits the rate of restarts that bring no trace, for a driver that fails at every start. */
static bool may_restart(struct perf_mmap *map)
{
    const uint64_t now = clock_monotonic_ms();
    const uint64_t position = map->aux.position;

    if (position == map->restart_position && now < map->restart_ms + IDLE_RESTART_MS)
        return false;
    map->restart_position = position;
    map->restart_ms = now;
    return true;
}

void drain_mmap(struct drain *drain, struct perf_mmap *map)
{
    const struct family *family = drain->evlist->plan->family;
    const bool was_restarted = map->restarted;
    struct ring_status status = {.full_at = NOT_FULL};

    move_trace_and_records(drain, map, &status);
    if (family && family->caps.ends_when_full) {
        report_gap(drain, map, status.full_at);
        if (map->reported_gap != NOT_FULL)
            drain->ended_full = true; /* such a trace has only one mmap */
        return;
    }
    if (!drain->enabled) {
        /* The next "enable" command restarts the trace. */
        report_gap(drain, map, status.full_at);
        return;
    }
    map->stopped |= status.may_have_stopped;
    map->restarted = map->stopped && may_restart(map);
    if (map->restarted) {
        restart(drain, map, status.full_at);
        untraced_watch(drain, map);
        map->stopped = false;
    } else if (was_restarted && !map->stopped) {
        /* A task that was forked during the restart may have inherited the disabled state. */
        perf_mmap_enable_trace(map);
    }
}

/* The kernel writes a LOST record only in front of the next record, which may never come. */
static void report_unreported_loss(struct drain *drain, const struct perf_mmap *map)
{
    const uint64_t lost = perf_mmap_lost_count(map);
    const uint64_t words[] = {map->last_sample_id.id, lost - map->reported_lost};
    struct sample_id timeless = map->last_sample_id;

    timeless.time = 0;
    if (lost > map->reported_lost) {
        drain_add_record(drain, &timeless, PERF_RECORD_LOST, words, COUNT_OF(words));
        drain_count(drain, &drain->lost_records, lost - map->reported_lost);
    }
}

void drain_mmap_final(struct drain *drain, struct perf_mmap *map)
{
    struct ring_status status = {.full_at = NOT_FULL};

    move_trace_and_records(drain, map, &status);
    report_gap(drain, map, status.full_at);
    report_unreported_loss(drain, map);
}

/*
 * perf skips an AUX record whose data is not all in the snapshot, so the oldest record is clipped.
 */
static void add_fragments(struct drain *drain, struct perf_mmap *map, uint64_t start)
{
    array_each (fragment, &map->snapshots.fragments) {
        const uint64_t words[] = {fragment->end, MIN(fragment->size, fragment->end - start),
                                  fragment->flags};

        if (fragment->end > start)
            drain_add_record(drain, &map->last_sample_id, PERF_RECORD_AUX, words, COUNT_OF(words));
    }
    map->snapshots.fragments.count = 0;
}

void drain_snapshot(struct drain *drain, struct perf_mmap *map)
{
    const struct plan *plan = drain->evlist->plan;

    /* A drain thread may have enabled the trace again while the caller waited for the lock. */
    perf_mmap_disable_trace(map);
    move_trace_and_records(drain, map, &(struct ring_status){.full_at = NOT_FULL});
    if (!map->aux.size)
        return;

    const struct snapshot snapshot =
        snapshot_take(&map->snapshots, &map->aux, plan->family, plan->snapshot_size);
    if (span_size(snapshot.bytes))
        write_trace(drain, map, snapshot.bytes, snapshot.offset);
    add_fragments(drain, map, snapshot.offset);
}

void drain_report_loss(const struct drain *drain, struct problems *problems)
{
    const bool is_seen_later = drain->file->output.path && !drain->file->finished;

    if (drain->ended_full)
        problem_warning(problems, NO_LOCATION, NULL,
                        "%s cannot be restarted, so its trace ends where the buffer was first full",
                        drain->evlist->plan->family->name);
    if (drain->gaps && !is_seen_later)
        problem_warning(problems, NO_LOCATION, NULL,
                        "a trace buffer was full %" PRIu64
                        " time%s. Raise aux_size (-m ,SIZE), or trace less",
                        drain->gaps, text_plural(drain->gaps));
    if (drain->lost_records && !is_seen_later)
        problem_warning(problems, NO_LOCATION, NULL,
                        "the kernel dropped %" PRIu64
                        " sample or sideband record%s. Raise data_size (-m SIZE)",
                        drain->lost_records, text_plural(drain->lost_records));
}
