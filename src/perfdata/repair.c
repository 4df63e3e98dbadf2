/* Copies the intact records of a recording to a new file, and rebuilds the feature sections. */
#include "src/perfdata/repair.h"

#include "pmu/base/file.h"
#include "pmu/base/number.h"
#include "src/perfdata/records.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { COMPRESSION_ZSTD = 1, AUXTRACE_CORESIGHT = 3, DIRECTORY_VERSION = 1 };

/* An attr that is newer than auxcap is kept only as far as auxcap knows its fields. */
static void add_event(void *context, struct cursor attr, struct cursor ids)
{
    struct repair *repair = context;
    struct written_event *event = array_push(&repair->events);
    const size_t size = MIN(attr.left, sizeof event->attr) & ~(size_t)7;

    memcpy(&event->attr, attr.bytes, size);
    event->attr.fields.size =
        repair->events.count > 1 ? repair->events.items[0].attr.fields.size : (uint32_t)size;
    while (ids.left >= sizeof(uint64_t))
        *array_push(&event->ids) = cursor_take_u64(&ids);
}

/* The index is written anew, and only repair_copy_part() makes the copy a directory of parts. */
static void add_section(void *context, unsigned feature, struct file_section section)
{
    struct repair *repair = context;
    struct buffer *body =
        feature == FEATURE_AUXTRACE ? &repair->old_index : &repair->sections.bodies[feature];

    if (feature == FEATURE_DIR_FORMAT)
        return;
    reader_load_section(&repair->reader, section, body);
    if (feature != FEATURE_AUXTRACE) {
        repair->sections.is_flag[feature] = !section.size;
        repair->outcome.lost_sections += body->size != section.size;
    }
}

static void read_pipe_events(struct repair *repair)
{
    struct reader *reader = &repair->reader;
    struct cursor attr, ids;

    for (struct record record; reader_next(reader, &record);) {
        if (record.type == RECORD_ATTR && attr_record_parse(record.body, &attr, &ids))
            add_event(repair, attr, ids);
    }
    reader->position = PIPE_HEADER_SIZE;
}

bool repair_begin(struct repair *repair, struct input *input, struct problems *problems)
{
    const struct header_visitor visitor = {repair, add_event, add_section};

    *repair = (struct repair){0};

    bool usable = reader_open_visiting(&repair->reader, input, &visitor, problems);
    if (usable && repair->reader.swapped)
        usable = problem_fail(
            problems, input->name,
            "it is in the other byte order. Repair it on a machine with that byte order");
    if (usable && repair->reader.is_pipe)
        read_pipe_events(repair);
    if (usable && !repair->events.count)
        usable =
            problem_fail(problems, input->name,
                         "it ends before its first event, so it holds nothing. Record it again");
    if (!usable)
        repair_end(repair);
    return usable;
}

/* The trace is mapped, because a record can hold more trace than should be in memory at once. */
static int copy_trace(struct repair *repair, struct writer *writer, const struct record *record)
{
    const uint64_t largest_page = 64 * KIB;
    const uint64_t start = record->offset & ~(largest_page - 1);
    const size_t length = (size_t)(record->payload.offset + record->payload.size - start);
    struct auxtrace_record header;

    buffer_put_u64(&repair->index, record->offset);
    buffer_put_u64(&repair->index, sizeof header);
    if (!record->payload.size || record->body.left < sizeof header - sizeof header.header)
        return 0;
    if (length < record->payload.size) /* on a 32-bit machine */
        return EFBIG;

    uint8_t *bytes =
        mmap(NULL, length, PROT_READ, MAP_PRIVATE, repair->reader.input->fd, (off_t)start);
    if (bytes == MAP_FAILED)
        return errno;
    memcpy(&header, bytes + (record->offset - start), sizeof header);
    /* perf treats CoreSight records with equal references as duplicates. simpleperf writes 0. */
    if (repair->is_coresight && !header.reference)
        header.reference = ++repair->outcome.numbered_references;
    writer_append_trace(
        writer, header,
        (struct span){{{bytes + (record->payload.offset - start), (size_t)record->payload.size}}});
    munmap(bytes, length);
    repair->outcome.trace_records++;
    repair->outcome.trace_bytes += record->payload.size;
    return 0;
}

static void keep_as_section(struct repair *repair, uint64_t feature, struct cursor body)
{
    if (feature >= FEATURE_BITS || feature == FEATURE_AUXTRACE ||
        repair->sections.bodies[feature].size)
        return;
    buffer_put(&repair->sections.bodies[feature], body.bytes, body.left);
    /* Any other record without a body only marks the end of a pipe's features. */
    repair->sections.is_flag[feature] |= feature == FEATURE_BRANCH_STACK || feature == FEATURE_STAT;
    repair->outcome.restored_sections += body.left != 0;
}

/*
 * Moves header data to its feature section. Returns whether the record belongs in the data section.
 */
static bool route_record(struct repair *repair, const struct record *record)
{
    struct cursor body = record->body;

    if (record->type == RECORD_FEATURE) {
        const uint64_t feature = cursor_take_u64(&body);

        keep_as_section(repair, feature, body);
        return false;
    }
    if (record->type == RECORD_TRACING_DATA) {
        reader_load_section(&repair->reader, record->payload,
                            &repair->sections.bodies[FEATURE_TRACING_DATA]);
        return false;
    }
    if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2) {
        /* Version, type, level, ratio, and mmap_len, which sizes a reader's buffer. */
        static const uint32_t usual[] = {0, COMPRESSION_ZSTD, 1, 1, 16 * MIB};

        keep_as_section(repair, FEATURE_COMPRESSED,
                        (struct cursor){.bytes = (const uint8_t *)usual, .left = sizeof usual});
    }
    return record->type != RECORD_ATTR;
}

static void flush(struct writer *writer, struct buffer *records)
{
    writer_append(writer, span_of(records));
    records->size = 0;
}

/* The copy is a complete file, so only its annotations can tell what the recording lacks. */
static void put_ending(struct repair *repair, struct buffer *records)
{
    const struct reader *reader = &repair->reader;
    const word_list *ids = &repair->events.items[0].ids;
    const uint64_t id = ids->count ? ids->items[0] : 0;
    const bool only_sections_are_cut =
        reader->ending == FILE_CUT && reader->data_end < reader->input->size;
    struct repair_outcome *outcome = &repair->outcome;

    outcome->stored_kill = reader->ending == FILE_UNFINISHED &&
                           reader->metadata.annotations.end.reason == END_NOT_STORED;
    outcome->stored_gap |=
        reader->ending == FILE_DAMAGED || (reader->ending == FILE_CUT && !only_sections_are_cut);
    if (outcome->stored_kill)
        annotation_put_end(records, id,
                           &(struct recording_end){.reason = END_KILLED, .status = -1, .tid = -1});
    if (outcome->stored_gap)
        annotation_put_gap(
            records, id,
            &(struct known_gap){.kind = "cut",
                                .text = "this file was repaired from a file that was cut short or "
                                        "damaged, and lacks the records after that point",
                                .remedy = "Copy the original file again, or record again",
                                .count = 1,
                                .cpu = -1,
                                .tid = -1});
    if (reader->ending != FILE_COMPLETE && !only_sections_are_cut)
        outcome->dropped_bytes += reader->input->size - reader->ends_at;
}

/* Returns 0, or the errno of a failure other than the writer's. */
static int copy_records(struct repair *repair, struct writer *writer)
{
    struct buffer records = {0};
    int error = 0;

    for (struct record record; !error && reader_next(&repair->reader, &record);) {
        const struct perf_event_header header = {record.type, record.misc,
                                                 (uint16_t)(sizeof header + record.body.left)};

        if (!route_record(repair, &record))
            continue;
        repair->outcome.records++;
        if (record.type == RECORD_AUXTRACE_INFO) {
            struct cursor body = record.body;

            repair->has_trace = true;
            repair->is_coresight = cursor_take_u32(&body) == AUXTRACE_CORESIGHT;
        }
        if (record.type == RECORD_AUXTRACE || records.size >= MIB)
            flush(writer, &records);
        if (record.type == RECORD_AUXTRACE) {
            error = copy_trace(repair, writer, &record);
        } else {
            buffer_put(&records, &header, sizeof header);
            buffer_put(&records, record.body.bytes, record.body.left);
        }
    }
    put_ending(repair, &records);
    /* A file with an empty data section would look unfinished. */
    if (!repair->outcome.records)
        record_put_empty(&records, RECORD_FINISHED_ROUND);
    flush(writer, &records);
    buffer_free(&records);
    return error;
}

static void restore_event_names(struct repair *repair)
{
    const struct metadata *metadata = &repair->reader.metadata;
    struct buffer *section = &repair->sections.bodies[FEATURE_EVENT_DESC];

    for (size_t i = 0; i < repair->events.count; i++) {
        if (section->size || i >= metadata->events.count || !metadata->events.items[i].name)
            return;
        repair->events.items[i].name = metadata->events.items[i].name;
    }
    feature_put_event_desc(section, &repair->events);
}

/* simpleperf's entries give the size of a record with its trace, and perf refuses those. */
static enum index_change compare_index(const struct repair *repair)
{
    const struct buffer *old = &repair->old_index;
    const struct buffer *right = &repair->index;
    const size_t count_size = sizeof(uint64_t);

    if (!right->size)
        return INDEX_UNCHANGED;
    if (old->size <= count_size)
        return INDEX_ADDED;
    return old->size == count_size + right->size &&
                   memcmp(old->bytes + count_size, right->bytes, right->size) == 0
               ? INDEX_UNCHANGED
               : INDEX_REBUILT;
}

int repair_copy_part(struct repair *repair, struct input *part, int fd)
{
    struct buffer *version = &repair->sections.bodies[FEATURE_DIR_FORMAT];
    struct reader reader = reader_of_part(&repair->reader, part);
    uint64_t intact = 0;

    for (struct record record; reader_next(&reader, &record) && !reader.ending;) {
        /* A killed perf has no COMPRESSED section, which this call makes. */
        route_record(repair, &record);
        repair->outcome.records++;
        intact = reader.position;
    }
    repair->outcome.dropped_bytes += part->size - intact;
    repair->outcome.stored_gap |= intact < part->size && repair->reader.ending != FILE_UNFINISHED;
    reader_close(&reader);
    if (!version->size)
        buffer_put_u64(version, DIRECTORY_VERSION);
    lseek(part->fd, 0, SEEK_SET);
    return part->error ?: file_copy(part->fd, fd, intact);
}

int repair_write(struct repair *repair, int fd)
{
    const struct reader *reader = &repair->reader;
    struct writer *writer = writer_start(fd, &repair->events);
    struct buffer *hostname = &repair->sections.bodies[FEATURE_HOSTNAME];
    const int error = copy_records(repair, writer);

    repair->outcome.was_pipe = reader->is_pipe;
    repair->outcome.ending = reader->ending;
    repair->outcome.index = compare_index(repair);
    restore_event_names(repair);
    /* Readers use this feature's bit to find the word order of the feature bitmap. */
    if (!hostname->size)
        feature_put_string(hostname, "unknown");

    const int write_error =
        writer_finish(writer, &repair->sections, repair->has_trace ? INDEX_USEFUL : INDEX_NONE);
    return error ? error : reader->input->error ? reader->input->error : write_error;
}

void repair_end(struct repair *repair)
{
    array_each (event, &repair->events)
        free(event->ids.items);
    free(repair->events.items);
    feature_sections_free(&repair->sections);
    buffer_free(&repair->old_index);
    buffer_free(&repair->index);
    reader_close(&repair->reader);
}
