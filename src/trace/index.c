#include "src/trace/index.h"

#include "pmu/base/file.h"
#include "src/perfdata/decompress.h"
#include "src/perfdata/sample.h"
#include "src/trace/streams.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    RECORDS_PER_REPORT = 4096,
    LOSS_TIME_LIMIT = 65536,
    MISC_FILTERED_OUT = 1 << 15, /* on LOST_SAMPLES: a BPF filter dropped them on purpose */
};

/* A record, and what its trailer says. */
struct entry {
    const struct record *record;
    struct trailer whose;
    bool is_elsewhere; /* than at its offset in the input: it was compressed, or is in a part */
};

/* Records that a tool made up have no time. */
static void take_time(struct recording *recording, uint64_t time)
{
    if (!time || time == UINT64_MAX)
        return;
    recording->first_time = recording->first_time ? MIN(recording->first_time, time) : time;
    recording->latest_time = time;
}

static void note_loss(struct recording *recording)
{
    if (recording->latest_time && recording->loss_times.count < LOSS_TIME_LIMIT)
        *array_push(&recording->loss_times) = recording->latest_time;
}

static struct chunk *new_chunk(struct recording *recording, struct file_section stored)
{
    struct chunk *chunk = array_push(&recording->chunks);

    *chunk = (struct chunk){.stored = stored,
                            .size = stored.size,
                            .time = recording->latest_time,
                            .pid = ANY_PID,
                            .continued = NO_CHUNK};
    return chunk;
}

static void add_chunk(struct recording *recording, const struct record *record)
{
    struct chunk *chunk = new_chunk(recording, record->payload);
    struct cursor body = record->body;

    take_u64(&body); /* size */
    chunk->stream_offset = take_u64(&body);
    take_u64(&body); /* reference */
    chunk->buffer = take_u32(&body);

    const int32_t tid = (int32_t)take_u32(&body);
    chunk->owner = owner_of((int32_t)take_u32(&body), tid);
}

static void add_sampled_trace(struct recording *recording, const struct entry *entry,
                              const struct sample *sample, struct problems *problems)
{
    const struct record *record = entry->record;
    struct input *spool = &recording->spool;
    uint64_t offset = record->offset + sizeof(struct perf_event_header) +
                      (uint64_t)(sample->trace.bytes - record->body.bytes);

    if (entry->is_elsewhere) {
        if (!spool->name)
            input_open_spool(spool, recording->input.name, problems);
        offset = spool->size;
        if (spool->fd < 0 || !input_append(spool, sample->trace.bytes, sample->trace.left))
            return;
    }

    struct chunk *chunk = new_chunk(recording, (struct file_section){offset, sample->trace.left});
    chunk->owner = owner_of(sample->whose.cpu, sample->whose.tid);
    chunk->buffer = UINT32_MAX;
    chunk->pid = sample->whose.pid >= 0 ? sample->whose.pid : ANY_PID;
    chunk->in_sample = true;
    chunk->in_spool = entry->is_elsewhere;
}

static void add_sample(struct recording *recording, const struct entry *entry,
                       struct problems *problems)
{
    struct metadata *metadata = &recording->reader.metadata;
    struct sample sample;

    if (!sample_read(metadata, entry->record->body, &sample))
        return;
    take_time(recording, sample.whose.time);
    if (sample.trace.left)
        add_sampled_trace(recording, entry, &sample, problems);
    if (!recording->options.with_sideband)
        return;

    const size_t event = (size_t)(sample.event - metadata->events.items);
    const int32_t pid = sample.whose.pid >= 0 ? sample.whose.pid : ANY_PID;
    while (recording->sample_counts.count <= event)
        *array_push(&recording->sample_counts) = 0;
    recording->sample_counts.items[event]++;
    if (sample.event->sample_type & PERF_SAMPLE_IP)
        ranking_add(&recording->sample_places, &(struct hit){sample.ip, 1, 0}, 1,
                    sample_tag(event, pid));
    if (sample.whose.time)
        timeline_add(&recording->sample_times, sample.whose.time, (struct bin){1, 0});
}

static bool needs_all_transfers(const struct recording *recording)
{
    return !recording->has_trace || (recording->decoder && recording->decoder->fragments);
}

static void add_transfer(struct recording *recording, const struct entry *entry)
{
    struct cursor body = entry->record->body;
    const uint64_t offset = take_u64(&body);
    const uint64_t size = take_u64(&body);
    const uint32_t flags = (uint32_t)take_u64(&body);
    const struct trailer *whose = &entry->whose;

    /* In a ring that is overwritten, the offset is where the transfer ended. */
    const uint64_t end = flags & PERF_AUX_FLAG_OVERWRITE ? offset : offset + size;
    recording->facts.snapshots |= (flags & PERF_AUX_FLAG_OVERWRITE) != 0;
    if (flags & (PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION))
        note_loss(recording);
    if (!(flags & PERF_AUX_FLAG_OVERWRITE))
        recording->announced_bytes += size;
    if ((flags & TRANSFER_TROUBLE) || needs_all_transfers(recording))
        *array_push(&recording->transfers) =
            (struct transfer){{whose->cpu, whose->tid}, whose->cpu, flags, end, size};
}

static void add_kernel_record(struct recording *recording, const struct entry *entry)
{
    const struct trailer *whose = &entry->whose;
    struct cursor body = entry->record->body;

    take_time(recording, whose->time);
    switch (entry->record->type) {
    case PERF_RECORD_AUX:
        add_transfer(recording, entry);
        break;
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        *array_push(&recording->layout.ids) = (struct announced_id){whose->cpu, take_u64(&body)};
        break;
    case PERF_RECORD_ITRACE_START:
        if (whose->time)
            *array_push(&recording->starts) =
                (struct trace_start){{whose->cpu, whose->tid}, whose->time};
        break;
    case PERF_RECORD_LOST:
        take_u64(&body); /* id */
        recording->lost_records += take_u64(&body);
        note_loss(recording);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        recording->lost_samples += entry->record->misc & MISC_FILTERED_OUT ? 0 : take_u64(&body);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
        if (recording->options.with_sideband)
            maps_add_record(&recording->maps, entry->record);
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
    recording->auxtrace_type = take_u32(&body);
    take_u32(&body);
    while (body.left >= sizeof(uint64_t))
        *array_push(&recording->facts.info) = take_u64(&body);
    recording->decoder = decoder_by_type(recording->auxtrace_type, NULL);
}

static void read_clock(struct tick_clock *clock, struct cursor body)
{
    clock->shift = take_u64(&body);
    clock->multiplier = take_u64(&body);
    clock->zero = take_u64(&body);
}

static void add_record(struct recording *recording, const struct record *record, bool is_elsewhere,
                       struct problems *problems)
{
    struct entry entry = {.record = record, .is_elsewhere = is_elsewhere};

    if (!record_type_name(record->type)) {
        recording->unknown_records++;
        return;
    }
    recording->record_counts[record->type]++;
    if (record->type == PERF_RECORD_SAMPLE) {
        add_sample(recording, &entry, problems);
    } else if (record->type < RECORD_ATTR) {
        entry.whose = metadata_trailer(&recording->reader.metadata, record->body);
        add_kernel_record(recording, &entry);
    } else if (record->type == RECORD_AUXTRACE && !is_elsewhere) {
        add_chunk(recording, record);
    } else if (record->type == RECORD_AUXTRACE_INFO) {
        read_info(recording, record->body);
    } else if (record->type == RECORD_TIME_CONV) {
        read_clock(&recording->facts.clock, record->body);
    }
}

static void add_compressed(struct recording *recording, struct expander *expander,
                           const struct record *packed, struct problems *problems)
{
    if (expander->fault)
        return;
    expander_feed(expander, packed);
    for (struct record record; expander_next(expander, &record);)
        add_record(recording, &record, true, problems);
}

static bool add_records(struct recording *recording, struct reader *reader,
                        struct problems *problems)
{
    struct expander expander = {0};
    struct record record;
    bool goes_on = true;

    for (uint64_t count = 1; goes_on && reader_next(reader, &record); count++) {
        const bool is_packed =
            record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;

        add_record(recording, &record, reader != &recording->reader, problems);
        if (is_packed)
            add_compressed(recording, &expander, &record, problems);
        if (is_packed || count % RECORDS_PER_REPORT == 0)
            goes_on = recording_goes_on(recording, record.offset, reader->input->size);
    }
    expander_close(&expander);
    if (expander.fault && goes_on) {
        recording->lacks_compressed = true;
        problem_warning(problems, IN_FILE(reader->input->name), NULL,
                        "its compressed records from byte %" PRIu64 " on are not counted: %s",
                        expander.offset, expander.fault);
    }
    return goes_on;
}

static bool add_part(struct recording *recording, const char *path, struct problems *problems)
{
    struct input input;

    if (!input_open(&input, path, problems))
        return false;

    struct reader reader = reader_of_part(&recording->reader, &input);
    const bool goes_on = add_records(recording, &reader, problems);
    if (reader.ending != FILE_COMPLETE) {
        recording->cut_parts++;
        problem_warning(problems, IN_FILE(path), NULL,
                        "this file is incomplete. It is intact up to byte %" PRIu64,
                        reader.ends_at);
    }
    reader_close(&reader);
    input_close(&input);
    return goes_on;
}

/* `perf record --threads` gives each thread a file of its own, beside the one with the header. */
static bool add_parts(struct recording *recording, struct problems *problems)
{
    for (unsigned number = 0; recording->data_path; number++) {
        AUTO_FREE char *path = xasprintf("%s.%u", recording->data_path, number);

        if (!is_regular_file(path))
            break;
        if (!add_part(recording, path, problems))
            return false;
    }
    return true;
}

bool catalogue_records(struct recording *recording, struct problems *problems)
{
    const bool goes_on =
        add_records(recording, &recording->reader, problems) && add_parts(recording, problems);

    maps_settle(&recording->maps, &recording->reader.metadata);
    return goes_on;
}
