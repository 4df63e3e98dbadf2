/* Builds synthesized records, and parses sample_id, ATTR records and feature strings. */
#include "src/perfdata/records.h"

#include "pmu/base/number.h"

#include <assert.h>
#include <string.h>

size_t sample_id_size(uint64_t sample_type)
{
    const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

    return sizeof(uint64_t) * (size_t)__builtin_popcountll(sample_type & fields);
}

void sample_id_put(struct buffer *buffer, uint64_t sample_type, const struct sample_id *sample_id)
{
    if (sample_type & PERF_SAMPLE_TID) {
        buffer_put_u32(buffer, (uint32_t)sample_id->pid);
        buffer_put_u32(buffer, (uint32_t)sample_id->tid);
    }
    if (sample_type & PERF_SAMPLE_TIME)
        buffer_put_u64(buffer, sample_id->time);
    if (sample_type & PERF_SAMPLE_ID)
        buffer_put_u64(buffer, sample_id->id);
    if (sample_type & PERF_SAMPLE_STREAM_ID)
        buffer_put_u64(buffer, sample_id->id);
    if (sample_type & PERF_SAMPLE_CPU) {
        buffer_put_u32(buffer, (uint32_t)sample_id->cpu);
        buffer_put_u32(buffer, 0);
    }
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        buffer_put_u64(buffer, sample_id->id);
}

struct sample_id sample_id_parse(struct cursor body, uint64_t sample_type)
{
    struct sample_id sample_id = {.pid = -1, .tid = -1, .cpu = -1};

    if (body.left < sample_id_size(sample_type))
        return sample_id;
    cursor_take(&body, body.left - sample_id_size(sample_type));
    if (sample_type & PERF_SAMPLE_TID) {
        sample_id.pid = (int32_t)cursor_take_u32(&body);
        sample_id.tid = (int32_t)cursor_take_u32(&body);
    }
    if (sample_type & PERF_SAMPLE_TIME)
        sample_id.time = cursor_take_u64(&body);
    if (sample_type & PERF_SAMPLE_ID)
        sample_id.id = cursor_take_u64(&body);
    if (sample_type & PERF_SAMPLE_STREAM_ID)
        cursor_take_u64(&body);
    if (sample_type & PERF_SAMPLE_CPU) {
        sample_id.cpu = (int32_t)cursor_take_u32(&body);

        const uint32_t hidden = cursor_take_u32(&body);
        if (sample_id.cpu == -1 && hidden <= INT32_MAX)
            sample_id.cpu += (int32_t)hidden;
    }
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        sample_id.id = cursor_take_u64(&body);
    return sample_id;
}

void sample_id_hide_cpu(uint8_t *record_end, uint64_t sample_type, int32_t cpu)
{
    const int32_t fields[] = {-1, cpu + 1};
    const size_t after = sample_type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0;

    if (sample_type & PERF_SAMPLE_CPU)
        memcpy(record_end - after - sizeof fields, fields, sizeof fields);
}

bool attr_record_parse(struct cursor body, struct cursor *attr, struct cursor *ids)
{
    struct cursor start = body;

    cursor_take_u32(&start); /* type */
    *attr = cursor_take(&body, cursor_take_u32(&start) ?: PERF_ATTR_SIZE_VER0);
    *ids = body;
    return attr->left >= PERF_ATTR_SIZE_VER0;
}

size_t record_begin(struct buffer *buffer, uint32_t type, uint16_t misc)
{
    const struct perf_event_header header = {.type = type, .misc = misc};

    buffer_put(buffer, &header, sizeof header);
    return buffer->size - sizeof header;
}

void record_end(struct buffer *buffer, size_t start)
{
    const size_t padded = (size_t)round_up(buffer->size - start, RECORD_ALIGNMENT);
    const uint16_t size = (uint16_t)padded;

    assert(padded <= RECORD_SIZE_LIMIT);
    buffer_put_zeros(buffer, start + padded - buffer->size);
    memcpy(buffer->bytes + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void record_put_empty(struct buffer *buffer, enum tool_record type)
{
    record_end(buffer, record_begin(buffer, type, 0));
}

void record_put_event_name(struct buffer *buffer, uint64_t id, const char *name)
{
    enum { NAME_LIMIT = 4096 };
    const size_t start = record_begin(buffer, RECORD_EVENT_UPDATE, 0);

    buffer_put_u64(buffer, EVENT_UPDATE_NAME);
    buffer_put_u64(buffer, id);
    buffer_put(buffer, name, strnlen(name, NAME_LIMIT));
    buffer_put_zeros(buffer, 1);
    record_end(buffer, start);
}

void record_put_auxtrace_info(struct buffer *buffer, uint32_t type, const uint64_t *words,
                              size_t count)
{
    const size_t start = record_begin(buffer, RECORD_AUXTRACE_INFO, 0);

    buffer_put_u32(buffer, type);
    buffer_put_u32(buffer, 0);
    buffer_put(buffer, words, count * sizeof *words);
    record_end(buffer, start);
}

void record_put_build_id(struct buffer *buffer, uint16_t mode, const char *path,
                         const struct build_id *id)
{
    enum { MISC_BUILD_ID_SIZE = 1 << 15, HOST_PID = -1 };
    const size_t start = record_begin(buffer, RECORD_BUILD_ID, mode | MISC_BUILD_ID_SIZE);

    buffer_put_u32(buffer, (uint32_t)HOST_PID);
    buffer_put(buffer, id, sizeof *id);
    buffer_put_zeros(buffer, (size_t)round_up(sizeof *id, RECORD_ALIGNMENT) - sizeof *id);
    buffer_put_padded_text(buffer, path, STRING_ALIGNMENT);
    record_end(buffer, start);
}

void record_put_feature(struct buffer *buffer, enum feature feature, const struct buffer *section)
{
    if (section->size > RECORD_SIZE_LIMIT - 3 * sizeof(uint64_t))
        return;

    const size_t start = record_begin(buffer, RECORD_FEATURE, 0);
    buffer_put_u64(buffer, feature);
    buffer_put(buffer, section->bytes, section->size);
    record_end(buffer, start);
}

void feature_put_string(struct buffer *buffer, const char *text)
{
    buffer_put_u32(buffer, (uint32_t)round_up(strlen(text) + 1, STRING_ALIGNMENT));
    buffer_put_padded_text(buffer, text, STRING_ALIGNMENT);
}

char *feature_take_string(struct cursor *cursor)
{
    const uint32_t size = cursor_take_u32(cursor);

    return cursor_text(cursor_take(cursor, size));
}
