/* Parses the header of a perf.data, and steps through its records. */
#include "src/perfdata/reader.h"

#include "pmu/base/number.h"

#include <byteswap.h>
#include <inttypes.h>
#include <sys/param.h>

#define SECTION_LIMIT (64 * MIB)

/* The read-ahead is small, because most of a trace file is AUX data that the reader skips. */
enum { READ_AHEAD = 16 * 1024 };

static void note_ending(struct reader *reader, enum file_ending ending, uint64_t offset)
{
    reader->ending = ending;
    reader->ends_at = offset;
}

/* The cursor is empty, with `overrun` set, if the file lacks these bytes. */
static struct cursor view(struct reader *reader, uint64_t offset, size_t size)
{
    const uint8_t *bytes = input_view(reader->input, &reader->window, offset, size, READ_AHEAD);

    return (struct cursor){bytes, bytes ? size : 0, reader->swapped, !bytes};
}

static struct file_section take_section(struct cursor *cursor)
{
    const uint64_t offset = cursor_take_u64(cursor);

    return (struct file_section){offset, cursor_take_u64(cursor)};
}

static bool is_in_file(const struct reader *reader, struct file_section section)
{
    return section.offset <= reader->input->size &&
           section.size <= reader->input->size - section.offset;
}

void reader_load_section(struct reader *reader, struct file_section section, struct buffer *buffer)
{
    const size_t start = buffer->size;

    if (!section.size || section.size > SECTION_LIMIT || !is_in_file(reader, section))
        return;
    buffer_put_zeros(buffer, (size_t)section.size);
    if (!input_read(reader->input, section.offset, buffer->bytes + start, (size_t)section.size))
        buffer->size = start;
}

/* The section as a cursor into `memory`, which the caller frees. The cursor is empty on failure. */
static struct cursor load(struct reader *reader, struct file_section section, struct buffer *memory)
{
    reader_load_section(reader, section, memory);
    return (struct cursor){memory->bytes, memory->size, reader->swapped, false};
}

static bool read_events(struct reader *reader, struct file_section attrs, uint64_t entry_size)
{
    /* Sections do not overlap in a sound file, which bounds the memory that the ids can take. */
    uint64_t id_bytes_left = reader->input->size;

    if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
        entry_size > RECORD_SIZE_LIMIT || !is_in_file(reader, attrs))
        return false;
    for (uint64_t done = 0; attrs.size - done >= entry_size; done += entry_size) {
        struct cursor entry = view(reader, attrs.offset + done, (size_t)entry_size);
        const struct cursor attr = cursor_take(&entry, entry_size - sizeof(struct file_section));
        struct file_section id_section = take_section(&entry);
        struct buffer memory = {0};

        if (id_section.size > id_bytes_left)
            id_section.size = 0;
        id_bytes_left -= id_section.size;

        const struct cursor ids = load(reader, id_section, &memory);
        metadata_add_event(&reader->metadata, attr, ids);
        if (reader->visitor && attr.left)
            reader->visitor->event(reader->visitor->context, attr, ids);
        buffer_free(&memory);
    }
    return true;
}

static void read_sections(struct reader *reader, const uint64_t present[FEATURE_BITS / 64])
{
    uint64_t table = reader->data_end;

    reader->lacks_sections = true;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!(present[feature / 64] & bit(feature % 64)))
            continue;

        struct cursor entry = view(reader, table, sizeof(struct file_section));
        const struct file_section section = take_section(&entry);

        reader->lacks_sections = false;
        table += sizeof section;
        if (entry.overrun || !is_in_file(reader, section)) {
            note_ending(reader, FILE_CUT, reader->input->size);
            continue;
        }
        /* The index is a count, then entries of two words. */
        if (feature == FEATURE_AUXTRACE)
            reader->has_bad_index = section.size % sizeof section != sizeof(uint64_t);
        if (reader->visitor)
            reader->visitor->feature(reader->visitor->context, feature, section);
        if (metadata_wants(feature)) {
            struct buffer memory = {0};

            metadata_add_feature(&reader->metadata, feature, load(reader, section, &memory));
            buffer_free(&memory);
        }
    }
}

/*
 * A 32-bit perf stores the feature bitmap in 32-bit words. Every perf sets FEATURE_HOSTNAME, so
 * that bit shows the word order.
 */
static void take_feature_bits(struct cursor header, uint64_t present[FEATURE_BITS / 64])
{
    for (size_t i = 0; i < FEATURE_BITS / 64; i++)
        present[i] = cursor_take_u64(&header);
    if (!(present[0] & bit(FEATURE_HOSTNAME)) && (present[0] & bit(32 + FEATURE_HOSTNAME))) {
        for (size_t i = 0; i < FEATURE_BITS / 64; i++)
            present[i] = present[i] << 32 | present[i] >> 32;
    }
}

static bool read_file_header(struct reader *reader, uint64_t header_size, struct problems *problems)
{
    const char *name = reader->input->name;
    struct cursor header = view(reader, 0, (size_t)MIN(header_size, sizeof(struct file_header)));
    uint64_t present[FEATURE_BITS / 64];

    cursor_take(&header, PIPE_HEADER_SIZE);

    const uint64_t entry_size = cursor_take_u64(&header);
    const struct file_section attrs = take_section(&header);
    const struct file_section data = take_section(&header);
    take_section(&header);

    take_feature_bits(header, present);
    if (header.overrun || data.offset < header_size || data.offset > reader->input->size ||
        !read_events(reader, attrs, entry_size))
        return problem_fail(problems, name,
                            "its header is damaged or cut off (the file has %" PRIu64
                            " bytes), so no record can be found. Copy or record it again",
                            reader->input->size);

    reader->position = data.offset;
    if (!data.size) {
        /* perf writes the size last, so the records of a killed perf run to the end of the file. */
        note_ending(reader, FILE_UNFINISHED, reader->input->size);
    } else if (!is_in_file(reader, data)) {
        note_ending(reader, FILE_CUT, reader->input->size);
    } else {
        reader->data_end = data.offset + data.size;
        read_sections(reader, present);
    }
    return true;
}

static bool read_header(struct reader *reader, struct problems *problems)
{
    const struct input *input = reader->input;
    struct cursor start = view(reader, 0, PIPE_HEADER_SIZE);
    const uint64_t magic = cursor_take_u64(&start);

    if (!input->size)
        return problem_fail(problems, input->name, "this file is empty. Record it again");
    if (magic != PERF_FILE_MAGIC && magic != bswap_64(PERF_FILE_MAGIC))
        return problem_fail(problems, input->name,
                            "this is not a perf.data file. If it is raw trace, give it to \"auxcap "
                            "dump\" or \"auxcap summary\" with --raw FAMILY");
    reader->swapped = start.swapped = magic != PERF_FILE_MAGIC;

    const uint64_t header_size = cursor_take_u64(&start);
    reader->position = PIPE_HEADER_SIZE;
    reader->is_pipe = header_size == PIPE_HEADER_SIZE;
    return reader->is_pipe || read_file_header(reader, header_size, problems);
}

bool reader_open_visiting(struct reader *reader, struct input *input,
                          const struct header_visitor *visitor, struct problems *problems)
{
    *reader = (struct reader){.input = input, .visitor = visitor, .data_end = input->size};

    const bool opened = read_header(reader, problems);
    reader->visitor = NULL;
    return opened;
}

bool reader_open(struct reader *reader, struct input *input, struct problems *problems)
{
    return reader_open_visiting(reader, input, NULL, problems);
}

struct reader reader_of_part(const struct reader *whole, struct input *input)
{
    return (struct reader){.input = input, .swapped = whole->swapped, .data_end = input->size};
}

/* Ends the reading at a record that is not all there. */
static void stop_at_incomplete_record(struct reader *reader, uint64_t offset)
{
    if (reader->ending == FILE_UNFINISHED)
        reader->ends_at = offset;
    else
        note_ending(reader, reader->data_end == reader->input->size ? FILE_CUT : FILE_DAMAGED,
                    offset);
    reader->position = reader->data_end;
}

static void skip_payload(struct reader *reader, struct record *record)
{
    struct cursor body = record->body;
    uint64_t size = 0;

    if (record->type == RECORD_AUXTRACE)
        size = cursor_take_u64(&body);
    else if (record->type == RECORD_TRACING_DATA)
        size = round_up(cursor_take_u32(&body), RECORD_ALIGNMENT);
    record->payload =
        (struct file_section){reader->position, MIN(size, reader->data_end - reader->position)};
    reader->position += record->payload.size;
    if (record->payload.size < size)
        stop_at_incomplete_record(reader, reader->position);
}

bool reader_next(struct reader *reader, struct record *record)
{
    const uint64_t left = reader->data_end - reader->position;

    if (!left)
        return false;

    struct cursor header = view(reader, reader->position, sizeof(struct perf_event_header));
    record->offset = reader->position;
    record->type = cursor_take_u32(&header);
    record->misc = cursor_take_u16(&header);

    const uint16_t size = cursor_take_u16(&header);
    record->body = view(reader, reader->position, size);
    cursor_take(&record->body, sizeof(struct perf_event_header));
    if (size > left || record->body.overrun) {
        stop_at_incomplete_record(reader, record->offset);
        if (!header.overrun && size < sizeof(struct perf_event_header) &&
            reader->ending != FILE_UNFINISHED)
            reader->ending = FILE_DAMAGED;
        return false;
    }
    reader->position += size;
    skip_payload(reader, record);
    metadata_add_record(&reader->metadata, record->type, record->body);

    /* auxcap starts a file with FEATURE records, and writes the sections when it finishes. */
    if (record->type == RECORD_FEATURE && reader->lacks_sections && !reader->ending)
        note_ending(reader, FILE_UNFINISHED, reader->data_end);
    return true;
}

void reader_close(struct reader *reader)
{
    metadata_free(&reader->metadata);
    window_free(&reader->window);
}
