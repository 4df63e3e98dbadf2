/* Adds each record of a recording to the AUX index or to the sideband. */
#include "src/trace/first_pass.h"

#include "src/perfdata/kernel_records.h"

struct first_pass {
    struct recording *recording;
    struct problems *problems;
};

static struct chunk *new_chunk(struct recording *recording, struct file_section stored)
{
    struct chunk *chunk = array_push(&recording->index.chunks);

    *chunk = (struct chunk){.stored = stored,
                            .size = stored.size,
                            .time = recording->sideband.latest_time,
                            .pid = ANY_PID,
                            .next = NO_CHUNK};
    return chunk;
}

static void add_chunk(struct recording *recording, const struct record *record)
{
    struct chunk *chunk = new_chunk(recording, record->payload);
    const struct annotations *annotations = &recording_metadata(recording)->annotations;
    struct cursor body = record->body;

    /* Without triggers, streams_build() derives the snapshot's number from the round. */
    chunk->snapshot = annotations->triggers.count
                          ? annotations->triggers.items[annotations->triggers.count - 1].snapshot
                          : (uint32_t)recording->sideband.record_counts[RECORD_FINISHED_ROUND];
    cursor_take_u64(&body); /* size */
    chunk->stream_offset = cursor_take_u64(&body);
    chunk->reference = cursor_take_u64(&body);
    chunk->buffer = cursor_take_u32(&body);

    const int32_t tid = (int32_t)cursor_take_u32(&body);
    chunk->key = stream_key_of((int32_t)cursor_take_u32(&body), tid);
}

static void add_sampled_trace(struct recording *recording, const struct record *record,
                              bool in_file, const struct sample *sample, struct problems *problems)
{
    struct input *spool = &recording->input.spool;
    uint64_t offset = record->offset + sizeof(struct perf_event_header) +
                      (uint64_t)(sample->trace.bytes - record->body.bytes);

    if (!in_file) {
        if (!spool->name)
            input_open_spool(spool, recording->input.file.name, problems);
        offset = spool->size;
        if (spool->fd < 0 || !input_append(spool, sample->trace.bytes, sample->trace.left))
            return;
    }

    struct chunk *chunk = new_chunk(recording, (struct file_section){offset, sample->trace.left});
    chunk->key = stream_key_of(sample->sample_id.cpu, sample->sample_id.tid);
    chunk->buffer = UINT32_MAX;
    chunk->pid = sample->sample_id.pid >= 0 ? sample->sample_id.pid : ANY_PID;
    chunk->tid = sample->sample_id.tid;
    chunk->in_sample = true;
    chunk->in_spool = !in_file;
}

static void add_sample(struct recording *recording, const struct record *record, bool in_file,
                       struct problems *problems)
{
    const struct sample_visitor *visitor = &recording->options.samples;
    struct metadata *metadata = &recording->input.reader.metadata;
    struct sample sample;

    if (!sample_read(metadata, record->body, &sample))
        return;
    sideband_add_time(&recording->sideband, sample.sample_id.time);
    if (sample.trace.left)
        add_sampled_trace(recording, record, in_file, &sample, problems);
    if (visitor->sample)
        visitor->sample(visitor->context, &sample, (size_t)(sample.event - metadata->events.items));
}

static bool needs_all_aux_records(const struct recording *recording)
{
    return !recording->has_trace || (recording->decoder && recording->decoder->fragments);
}

static void add_aux_record(struct recording *recording, struct cursor body,
                           const struct sample_id *sample_id)
{
    struct aux_record aux;

    aux_record_parse(body, &aux); /* the fields that a short record lacks are 0 */

    const uint32_t flags = (uint32_t)aux.flags;
    /* In overwrite mode, aux_offset is the end of the data and not the start. */
    const uint64_t end = flags & PERF_AUX_FLAG_OVERWRITE ? aux.offset : aux.offset + aux.size;
    recording->info.snapshots |= (flags & PERF_AUX_FLAG_OVERWRITE) != 0;
    if (!(flags & PERF_AUX_FLAG_OVERWRITE))
        recording->index.reported_bytes += aux.size;
    if ((flags & AUX_LOSS_FLAGS) || needs_all_aux_records(recording))
        *array_push(&recording->index.ranges) =
            (struct aux_range){{sample_id->cpu, sample_id->tid},
                               sample_id->cpu,
                               sample_id->tid,
                               flags,
                               end,
                               aux.size,
                               .time = recording->sideband.latest_time};
}

static void add_kernel_record(struct recording *recording, const struct record *record,
                              const struct sample_id *sample_id)
{
    const struct cursor body = record->body;

    sideband_add_time(&recording->sideband, sample_id->time);
    if (recording->options.with_sideband)
        sideband_add_record(&recording->sideband, record, sample_id);
    switch (record->type) {
    case PERF_RECORD_AUX:
        add_aux_record(recording, body, sample_id);
        break;
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        *array_push(&recording->index.layout.ids) =
            (struct hw_id_record){sample_id->cpu, hw_id_record_value(body)};
        break;
    case PERF_RECORD_ITRACE_START:
        if (sample_id->time)
            *array_push(&recording->index.starts) =
                (struct trace_start){{sample_id->cpu, sample_id->tid}, sample_id->time};
        break;
    case PERF_RECORD_LOST:
        recording->sideband.lost_records += lost_record_count(body);
        sideband_add_loss(&recording->sideband, recording->sideband.latest_time);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        recording->sideband.lost_samples += lost_samples_record_count(record->misc, body);
        break;
    default:
        break;
    }
}

static void read_info(struct recording *recording, struct cursor body)
{
    if (recording->has_trace)
        return;
    recording->has_trace = true;
    recording->auxtrace_type = cursor_take_u32(&body);
    cursor_take_u32(&body);
    while (body.left >= sizeof(uint64_t))
        *array_push(&recording->info.words) = cursor_take_u64(&body);
    recording->decoder = decoder_by_type(recording->auxtrace_type, NULL);
}

static void read_clock(struct tick_clock *clock, struct cursor body)
{
    clock->shift = cursor_take_u64(&body);
    clock->multiplier = cursor_take_u64(&body);
    clock->zero = cursor_take_u64(&body);
}

static void add_record(void *context, const struct record *record, bool in_file)
{
    const struct first_pass *pass = context;
    struct recording *recording = pass->recording;

    if (!record_type_name(record->type)) {
        recording->sideband.unknown_records++;
        return;
    }
    recording->sideband.record_counts[record->type]++;
    if (record->type == PERF_RECORD_SAMPLE) {
        add_sample(recording, record, in_file, pass->problems);
    } else if (record->type < RECORD_ATTR) {
        const struct sample_id sample_id =
            metadata_sample_id(&recording->input.reader.metadata, record->body);

        add_kernel_record(recording, record, &sample_id);
    } else if (record->type == RECORD_AUXTRACE && in_file) {
        add_chunk(recording, record);
    } else if (record->type == RECORD_AUXTRACE_INFO) {
        read_info(recording, record->body);
    } else if (record->type == RECORD_TIME_CONV) {
        read_clock(&recording->info.clock, record->body);
    }
}

bool first_pass_run(struct recording *recording, struct problems *problems)
{
    struct first_pass pass = {recording, problems};
    const struct record_visitor visitor = {&pass, add_record, recording->options.on_progress};

    if (!recording_input_read(&recording->input, &visitor, problems))
        return false;
    sideband_finish(&recording->sideband, recording_metadata(recording));
    array_each (chunk, &recording->index.chunks) {
        if (!chunk->in_sample)
            chunk->pid = threads_pid_of(&recording->sideband.threads, chunk->key.tid, chunk->time);
    }
    return true;
}
