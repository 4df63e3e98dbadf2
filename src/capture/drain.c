#include "src/capture/drain.h"

#include "src/capture/syscall.h"

#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>

#define NOT_FULL UINT64_MAX

/* With less room than this in the data ring, the kernel may have had to drop an AUX record. */
enum { AUX_RECORD_ROOM = 256 };

enum { BARREN_RESTART_MS = 200 };

/* What a pass found out about a trace's health. */
struct signs {
    bool may_have_stopped;
    uint64_t full_at; /* the stream offset at which the AUX ring was full, or NOT_FULL */
};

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
    drain->last_reference = MAX(now, drain->last_reference + 1);
    return drain->last_reference;
}

/* All events have the same trailer. */
static uint64_t sample_type(const struct drain *drain)
{
    return drain->events->plan->events.items[0].attr.fields.sample_type;
}

static void note_aux_record(const struct drain *drain, struct channel *channel, struct cursor body,
                            struct signs *signs)
{
    const uint64_t offset = take_u64(&body);
    const uint64_t end = offset + take_u64(&body);

    if (take_u64(&body) & PERF_AUX_FLAG_TRUNCATED) {
        signs->may_have_stopped = true;
        channel->reported_gap = end;
        if (signs->full_at == end)
            signs->full_at = NOT_FULL;
    }
    channel->last_trailer = trailer_of(body, sample_type(drain));
}

static void note_hardware_id(struct drain *drain, struct cursor body)
{
    const int cpu = trailer_of(body, sample_type(drain)).cpu;
    const struct hardware_id id = {cpu, take_u64(&body)};

    array_each (known, &drain->hardware_ids) {
        if (known->cpu == id.cpu)
            return;
    }
    *array_push(&drain->hardware_ids) = id;
}

static void inspect_records(struct drain *drain, struct channel *channel, struct span records,
                            struct signs *signs)
{
    struct perf_event_header header;
    uint8_t bytes[RECORD_SIZE_LIMIT];

    for (size_t offset = 0; offset < span_size(records); offset += header.size) {
        span_copy(records, offset, &header, sizeof header);
        if (header.size < sizeof header)
            return;
        if (header.type == PERF_RECORD_SAMPLE)
            continue;

        struct cursor body = {.bytes = bytes, .left = header.size - sizeof header};
        span_copy(records, offset + sizeof header, bytes, body.left);
        if (header.type == PERF_RECORD_AUX) {
            note_aux_record(drain, channel, body, signs);
        } else if (header.type == PERF_RECORD_MMAP2) {
            mapped_files_add(drain->files, body);
        } else if (header.type == PERF_RECORD_AUX_OUTPUT_HW_ID) {
            note_hardware_id(drain, body);
        } else if (header.type == PERF_RECORD_LOST) {
            take_u64(&body); /* id */
            channel->reported_lost += take_u64(&body);
        }
    }
}

static void move_trace(struct drain *drain, struct channel *channel, struct signs *signs)
{
    const struct span trace = ring_peek(&channel->aux);
    const uint64_t position = ring_position(&channel->aux);

    if (!span_size(trace))
        return;

    const struct auxtrace_record record = {
        .offset = position,
        .reference = next_reference(drain),
        .buffer = channel->number,
        .tid = drain->events->pid,
        .cpu = channel->cpu,
    };
    writer_append_trace(drain->writer, record, trace);

    /* An event that starts on a full ring stops in silence. Most drivers leave one byte unused. */
    const uint64_t size = channel->aux.size;
    const uint64_t peak = ring_release(&channel->aux, span_size(trace));
    if (peak >= size - 1) {
        signs->may_have_stopped = true;
        signs->full_at = position + (peak == size ? size : size - 1);
    }
}

static void move_both(struct drain *drain, struct channel *channel, struct signs *signs)
{
    /* Looking first and writing last puts a thread's trace before its EXIT, as perf needs it. */
    const struct span records = ring_peek(&channel->data);

    move_trace(drain, channel, signs);
    if (!span_size(records))
        return;
    inspect_records(drain, channel, records, signs);
    writer_append(drain->writer, records);
    if (ring_release(&channel->data, span_size(records)) + AUX_RECORD_ROOM > channel->data.size)
        signs->may_have_stopped |= channel->aux.size != 0;
}

/* Appends a record of the kernel's kind, which the kernel had no room or no occasion to write. */
static void add_record(struct drain *drain, const struct trailer *trailer, uint32_t type,
                       const uint64_t *words, size_t count)
{
    struct buffer record = {0};
    const size_t start = record_begin(&record, type, 0);

    put_bytes(&record, words, count * sizeof *words);
    put_trailer(&record, sample_type(drain), trailer);
    record_end(&record, start);
    writer_append(drain->writer, span_of(&record));
    buffer_free(&record);
}

static void report_gap(struct drain *drain, struct channel *channel, uint64_t offset)
{
    const uint64_t words[] = {offset, 0, PERF_AUX_FLAG_TRUNCATED};

    if (offset == NOT_FULL || offset == channel->reported_gap)
        return;
    add_record(drain, &channel->last_trailer, PERF_RECORD_AUX, words, COUNT_OF(words));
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

    ioctl(channel->fd, PERF_EVENT_IOC_DISABLE, 0);
    move_both(drain, channel, &meanwhile);
    report_gap(drain, channel, full_at);
    report_gap(drain, channel, meanwhile.full_at);
    /* If the trace had got going by itself, it is this restart that leaves a gap. */
    report_gap(drain, channel, ring_position(&channel->aux));
    ioctl(channel->fd, PERF_EVENT_IOC_ENABLE, 0);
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

static void drain_channel(struct drain *drain, struct channel *channel)
{
    const struct family *family = drain->events->plan->family;
    const bool was_restarted = channel->restarted;
    struct signs signs = {.full_at = NOT_FULL};

    move_both(drain, channel, &signs);
    if (family && family->ends_when_full) {
        report_gap(drain, channel, signs.full_at);
        drain->ended_full |= channel->reported_gap != NOT_FULL;
        return;
    }
    channel->stopped |= signs.may_have_stopped;
    channel->restarted = channel->stopped && may_restart(channel);
    if (channel->restarted) {
        restart(drain, channel, signs.full_at);
        channel->stopped = false;
    } else if (was_restarted && !channel->stopped) {
        /* A task that was forked just then may have inherited the disabled state. */
        ioctl(channel->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

/* Tells a reader that every ring has been visited, so that it may sort what came before. */
static bool end_round(struct drain *drain, uint64_t size_before)
{
    struct buffer marker = {0};

    if (writer_size(drain->writer) != size_before) {
        put_marker(&marker, RECORD_FINISHED_ROUND);
        writer_append(drain->writer, span_of(&marker));
        buffer_free(&marker);
    }
    return writer_checkpoint(drain->writer);
}

bool drain_all(struct drain *drain)
{
    const uint64_t size_before = writer_size(drain->writer);

    array_each (channel, &drain->events->channels)
        drain_channel(drain, channel);
    return end_round(drain, size_before);
}

/* The kernel writes a LOST record only in front of the next record, which may never come. */
static void report_unreported_loss(struct drain *drain, const struct channel *channel)
{
    const uint64_t lost = events_lost(drain->events, channel);
    const uint64_t words[] = {channel->last_trailer.id, lost - channel->reported_lost};
    struct trailer timeless = channel->last_trailer;

    timeless.time = 0;
    if (lost > channel->reported_lost)
        add_record(drain, &timeless, PERF_RECORD_LOST, words, COUNT_OF(words));
}

void drain_finally(struct drain *drain)
{
    const uint64_t size_before = writer_size(drain->writer);

    array_each (channel, &drain->events->channels) {
        struct signs signs = {.full_at = NOT_FULL};

        move_both(drain, channel, &signs);
        report_gap(drain, channel, signs.full_at);
        report_unreported_loss(drain, channel);
    }
    end_round(drain, size_before);
}
