#include "src/perfdata/repair.h"

#include "pmu/base/number.h"
#include "src/perfdata/records.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    COMPRESSION_ZSTD = 1,
};

#define SECTION_LIMIT (64 * MIB)

/* Appends a stretch of the input to `buffer`, or nothing if the file lacks any of it. */
static void load(const struct repair *repair, struct file_section section, struct buffer *buffer)
{
    const size_t start = buffer->size;

    if (!section.size || section.size > MIN(SECTION_LIMIT, repair->reader.input->size))
        return;
    put_zeros(buffer, section.size);
    if (!input_read(repair->reader.input, section.offset, buffer->bytes + start, section.size))
        buffer->size = start;
}

/* An attr that is newer than auxcap is kept only as far as auxcap knows its fields. */
static void add_event(struct repair *repair, struct cursor attr, struct cursor ids)
{
    struct written_event *event = array_push(&repair->events);
    const size_t size = MIN(attr.left, sizeof event->attr) & ~(size_t)7;

    memcpy(&event->attr, attr.bytes, size);
    event->attr.fields.size =
        repair->events.count > 1 ? repair->events.items[0].attr.fields.size : (uint32_t)size;
    while (ids.left >= sizeof(uint64_t))
        *array_push(&event->ids) = take_u64(&ids);
}

static struct cursor cursor_of(const struct buffer *buffer)
{
    return (struct cursor){.bytes = buffer->bytes, .left = buffer->size};
}

/* The reader has checked the header's sizes. */
static void read_file_events(struct repair *repair)
{
    const struct file_section attrs = repair->header.attrs;
    const uint64_t entry_size = repair->header.attr_entry_size;
    uint64_t id_bytes_left = repair->reader.input->size;

    for (uint64_t done = 0; attrs.size - done >= entry_size; done += entry_size) {
        struct buffer attr = {0}, ids = {0};
        struct file_section id_section;

        load(repair, (struct file_section){attrs.offset + done, entry_size}, &attr);
        if (attr.size) {
            attr.size -= sizeof id_section;
            memcpy(&id_section, attr.bytes + attr.size, sizeof id_section);
            if (id_section.size <= id_bytes_left)
                load(repair, id_section, &ids);
            id_bytes_left -= ids.size;
            add_event(repair, cursor_of(&attr), cursor_of(&ids));
        }
        buffer_free(&attr);
        buffer_free(&ids);
    }
}

static void read_pipe_events(struct repair *repair)
{
    struct reader *reader = &repair->reader;

    for (struct record record; reader_next(reader, &record);) {
        struct cursor peek = record.body;

        if (record.type != RECORD_ATTR)
            continue;
        take_u32(&peek);

        const uint32_t size = take_u32(&peek);
        const struct cursor attr = take_bytes(&record.body, MAX(size, PERF_ATTR_SIZE_VER0));
        if (attr.left)
            add_event(repair, attr, record.body);
    }
    reader->position = PIPE_HEADER_SIZE;
}

/* A killed perf has set the bits of sections that it never wrote. */
static void read_file_sections(struct repair *repair)
{
    const struct file_header *header = &repair->header;
    uint64_t table = header->data.offset + header->data.size;

    for (unsigned feature = 0; header->data.size && feature < FEATURE_KNOWN_LIMIT; feature++) {
        struct file_section section;

        if (!(header->features[0] & bit(feature)))
            continue;
        if (feature != FEATURE_AUXTRACE && feature != FEATURE_DIR_FORMAT &&
            input_read(repair->reader.input, table, &section, sizeof section))
            load(repair, section, &repair->sections.bodies[feature]);
        table += sizeof section;
    }
}

bool repair_begin(struct repair *repair, struct input *input, struct problems *problems)
{
    *repair = (struct repair){0};

    bool usable = reader_open(&repair->reader, input, problems);
    if (usable && repair->reader.swapped)
        usable = fail(problems, input->name,
                      "it is in the other byte order. Repair it on a machine of that order");
    if (usable) {
        input_read(input, 0, &repair->header, PIPE_HEADER_SIZE);
        repair->is_pipe = repair->header.size == PIPE_HEADER_SIZE;
        if (repair->is_pipe) {
            read_pipe_events(repair);
        } else {
            input_read(input, 0, &repair->header, MIN(repair->header.size, sizeof repair->header));
            read_file_events(repair);
            read_file_sections(repair);
        }
    }
    if (usable && !repair->events.count)
        usable = fail(problems, input->name,
                      "it ends before its first event, so it holds nothing. Record it again");
    if (!usable)
        repair_end(repair);
    return usable;
}

/* A record can hold more trace than should be in memory at once, so it is mapped. */
static int copy_trace(struct repair *repair, struct writer *writer, const struct record *record)
{
    const uint64_t largest_page = 64 * KIB;
    const uint64_t start = record->offset & ~(largest_page - 1);
    const size_t length = record->payload.offset + record->payload.size - start;
    struct auxtrace_record header;

    if (!record->payload.size || record->body.left < sizeof header - sizeof header.header)
        return 0;

    uint8_t *bytes =
        mmap(NULL, length, PROT_READ, MAP_PRIVATE, repair->reader.input->fd, (off_t)start);
    if (bytes == MAP_FAILED)
        return errno;
    memcpy(&header, bytes + (record->offset - start), sizeof header);
    /* perf takes CoreSight records that share a reference for one. simpleperf's are all 0. */
    if (!header.reference)
        header.reference = repair->records;
    writer_append_trace(
        writer, header,
        (struct span){{{bytes + (record->payload.offset - start), record->payload.size}}});
    munmap(bytes, length);
    repair->trace_bytes += record->payload.size;
    return 0;
}

static void keep_as_section(struct repair *repair, uint64_t feature, struct cursor body)
{
    if (feature < FEATURE_KNOWN_LIMIT && feature != FEATURE_AUXTRACE &&
        !repair->sections.bodies[feature].size)
        put_bytes(&repair->sections.bodies[feature], body.bytes, body.left);
}

/* Returns whether the record has its place among the data. */
static bool sort_out(struct repair *repair, const struct record *record)
{
    enum { FEATURE_TRACING_DATA = 1 };
    struct cursor body = record->body;

    if (record->type == RECORD_FEATURE) {
        const uint64_t feature = take_u64(&body);

        keep_as_section(repair, feature, body);
        return false;
    }
    if (record->type == RECORD_TRACING_DATA) {
        load(repair, record->payload, &repair->sections.bodies[FEATURE_TRACING_DATA]);
        return false;
    }
    if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2) {
        /* Version, kind, level, ratio, and the room that a reader sets aside for one record. */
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

/* Returns 0, or the errno of a failure other than the writer's. */
static int copy_records(struct repair *repair, struct writer *writer, bool *has_trace)
{
    struct buffer records = {0};
    int error = 0;

    for (struct record record; !error && reader_next(&repair->reader, &record);) {
        const struct perf_event_header header = {record.type, record.misc,
                                                 (uint16_t)(sizeof header + record.body.left)};

        if (!sort_out(repair, &record))
            continue;
        repair->records++;
        *has_trace |= record.type == RECORD_AUXTRACE_INFO;
        if (record.type == RECORD_AUXTRACE || records.size >= MIB)
            flush(writer, &records);
        if (record.type == RECORD_AUXTRACE) {
            error = copy_trace(repair, writer, &record);
        } else {
            put_bytes(&records, &header, sizeof header);
            put_bytes(&records, record.body.bytes, record.body.left);
        }
    }
    /* Without a byte of data, the file would pass for an unfinished one. */
    put_marker(&records, RECORD_FINISHED_ROUND);
    if (repair->records)
        records.size -= sizeof(struct perf_event_header);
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
    put_event_descriptions(section, &repair->events);
}

int repair_write(struct repair *repair, int fd)
{
    const struct reader *reader = &repair->reader;
    struct writer *writer = writer_start(fd, &repair->events);
    struct buffer *hostname = &repair->sections.bodies[FEATURE_HOSTNAME];
    bool has_trace = false;
    const int error = copy_records(repair, writer, &has_trace);

    repair->was_complete = reader->ending == FILE_COMPLETE;
    repair->dropped_bytes = repair->was_complete ? 0 : reader->input->size - reader->ends_at;
    restore_event_names(repair);
    /* A reader tells the byte order of the feature bits by this one. */
    if (!hostname->size)
        put_string(hostname, "unknown");

    const int write_error =
        writer_finish(writer, &repair->sections, has_trace ? INDEX_USEFUL : INDEX_NONE);
    return error ? error : reader->input->error ? reader->input->error : write_error;
}

void repair_end(struct repair *repair)
{
    array_each (event, &repair->events)
        free(event->ids.items);
    free(repair->events.items);
    feature_sections_free(&repair->sections);
    reader_close(&repair->reader);
}
