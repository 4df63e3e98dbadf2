#include "src/capture/perf/drain_records.h"

#include <string.h>

/* All events have the same trailer. */
static uint64_t sample_type(const struct drain *drain)
{
    return drain->events->plan->events.items[0].attr.fields.sample_type;
}

void drain_add_record(struct drain *drain, const struct trailer *trailer, uint32_t type,
                      const uint64_t *words, size_t word_count)
{
    struct buffer record = {0};
    const size_t start = record_begin(&record, type, 0);

    put_bytes(&record, words, word_count * sizeof *words);
    put_trailer(&record, sample_type(drain), trailer);
    record_end(&record, start);
    writer_append(drain->file->writer, span_of(&record));
    buffer_free(&record);
}

/* One look at a channel's rings. */
struct pass {
    struct drain *drain;
    struct channel *channel;
    struct signs *signs;
    struct buffer *kept;
};

void drain_count(struct drain *drain, uint64_t *total, uint64_t more)
{
    pthread_mutex_lock(&drain->lock);
    *total += more;
    pthread_mutex_unlock(&drain->lock);
}

static void announce_stand_in(struct drain *drain, struct channel *channel, uint64_t flags)
{
    const struct family *family = drain->events->plan->family;
    const uint64_t id = family->stand_in_id && channel->cpu != NO_CPU
                            ? family->stand_in_id(channel->cpu, flags)
                            : 0;

    if (id)
        drain_add_record(drain, &channel->last_trailer, PERF_RECORD_AUX_OUTPUT_HW_ID, &id, 1);
    channel->has_id = true;
}

/* Returns whether the record is held back, until a snapshot has its trace. */
static bool note_aux_record(const struct pass *pass, struct cursor body)
{
    struct channel *channel = pass->channel;
    const uint64_t offset = take_u64(&body);
    const uint64_t size = take_u64(&body);
    const uint64_t flags = take_u64(&body);

    channel->last_trailer = trailer_of(body, sample_type(pass->drain));
    if (size && !channel->has_id)
        announce_stand_in(pass->drain, channel, flags);
    if (pass->kept && size) {
        snapshot_note_fragment(&channel->snapshots, &channel->aux,
                               (struct marked_fragment){offset, size, flags});
        return true;
    }
    if (flags & PERF_AUX_FLAG_TRUNCATED) {
        pass->signs->may_have_stopped = true;
        channel->reported_gap = offset + size;
        if (pass->signs->full_at == offset + size)
            pass->signs->full_at = NOT_FULL;
        drain_count(pass->drain, &pass->drain->gaps, 1);
    }
    return false;
}

static void note_hardware_id(const struct pass *pass, struct cursor body)
{
    struct drain *drain = pass->drain;
    const int cpu = trailer_of(body, sample_type(drain)).cpu;
    const struct hardware_id id = {cpu, take_u64(&body)};
    bool is_new = true;

    pass->channel->has_id = true;
    pthread_mutex_lock(&drain->lock);
    array_each (known, &drain->hardware_ids)
        is_new &= known->cpu != id.cpu;
    if (is_new)
        *array_push(&drain->hardware_ids) = id;
    pthread_mutex_unlock(&drain->lock);
}

static void note_loss(const struct pass *pass, struct cursor body)
{
    take_u64(&body); /* id */

    const uint64_t lost = take_u64(&body);
    pass->channel->reported_lost += lost;
    drain_count(pass->drain, &pass->drain->lost_records, lost);
}

static void inspect_record(void *context, const struct perf_event_header *header,
                           struct cursor body)
{
    const struct pass *pass = context;
    struct cursor fields = body;

    if (header->type == PERF_RECORD_AUX && note_aux_record(pass, body))
        return;
    if (header->type == PERF_RECORD_MMAP2)
        mapped_files_add(&pass->drain->file->files, body);
    else if (header->type == PERF_RECORD_FORK)
        pid_set_add(&pass->drain->file->processes, (pid_t)take_u32(&fields));
    else if (header->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
        note_hardware_id(pass, body);
    else if (header->type == PERF_RECORD_LOST)
        note_loss(pass, body);
    if (pass->kept) {
        put_bytes(pass->kept, header, sizeof *header);
        put_bytes(pass->kept, body.bytes, body.left);
    }
}

void drain_inspect(struct drain *drain, struct channel *channel, struct span records,
                   struct signs *signs, struct buffer *kept)
{
    span_each_record(records, inspect_record, &(struct pass){drain, channel, signs, kept});
}

void drain_introduce(struct drain *drain, struct channel *channel)
{
    struct trailer timeless = channel->last_trailer;
    const int32_t ids[] = {timeless.pid, timeless.tid};
    uint64_t word;

    timeless.time = 0;
    memcpy(&word, ids, sizeof word);
    if (channel->aux.size && timeless.tid >= 0)
        drain_add_record(drain, &timeless, PERF_RECORD_ITRACE_START, &word, 1);

    channel->has_id = false;
    array_each (id, &drain->hardware_ids) {
        timeless.cpu = id->cpu;
        if (channel->cpu == id->cpu || (channel->cpu == NO_CPU && !channel->number)) {
            drain_add_record(drain, &timeless, PERF_RECORD_AUX_OUTPUT_HW_ID, &id->value, 1);
            channel->has_id = true;
        }
    }
}
