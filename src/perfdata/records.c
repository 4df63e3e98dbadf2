#include "src/perfdata/records.h"

#include "pmu/base/number.h"

#include <assert.h>
#include <string.h>

size_t trailer_size(uint64_t sample_type)
{
    const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

    return sizeof(uint64_t) * (size_t)__builtin_popcountll(sample_type & fields);
}

void put_trailer(struct buffer *buffer, uint64_t sample_type, const struct trailer *trailer)
{
    if (sample_type & PERF_SAMPLE_TID) {
        put_u32(buffer, (uint32_t)trailer->pid);
        put_u32(buffer, (uint32_t)trailer->tid);
    }
    if (sample_type & PERF_SAMPLE_TIME)
        put_u64(buffer, trailer->time);
    if (sample_type & PERF_SAMPLE_ID)
        put_u64(buffer, trailer->id);
    if (sample_type & PERF_SAMPLE_STREAM_ID)
        put_u64(buffer, trailer->id);
    if (sample_type & PERF_SAMPLE_CPU) {
        put_u32(buffer, (uint32_t)trailer->cpu);
        put_u32(buffer, 0);
    }
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        put_u64(buffer, trailer->id);
}

struct trailer trailer_of(struct cursor body, uint64_t sample_type)
{
    struct trailer trailer = {.pid = -1, .tid = -1, .cpu = -1};

    if (body.left < trailer_size(sample_type))
        return trailer;
    take_bytes(&body, body.left - trailer_size(sample_type));
    if (sample_type & PERF_SAMPLE_TID) {
        trailer.pid = (int32_t)take_u32(&body);
        trailer.tid = (int32_t)take_u32(&body);
    }
    if (sample_type & PERF_SAMPLE_TIME)
        trailer.time = take_u64(&body);
    if (sample_type & PERF_SAMPLE_ID)
        trailer.id = take_u64(&body);
    if (sample_type & PERF_SAMPLE_STREAM_ID)
        take_u64(&body);
    if (sample_type & PERF_SAMPLE_CPU) {
        trailer.cpu = (int32_t)take_u32(&body);
        take_u32(&body);
    }
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        trailer.id = take_u64(&body);
    return trailer;
}

size_t record_begin(struct buffer *buffer, uint32_t type, uint16_t misc)
{
    const struct perf_event_header header = {.type = type, .misc = misc};

    put_bytes(buffer, &header, sizeof header);
    return buffer->size - sizeof header;
}

void record_end(struct buffer *buffer, size_t start)
{
    const size_t padded = round_up(buffer->size - start, RECORD_ALIGNMENT);
    const uint16_t size = (uint16_t)padded;

    assert(padded <= RECORD_SIZE_LIMIT);
    put_zeros(buffer, start + padded - buffer->size);
    memcpy(buffer->bytes + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void put_marker(struct buffer *buffer, enum tool_record type)
{
    record_end(buffer, record_begin(buffer, type, 0));
}

void put_event_name(struct buffer *buffer, uint64_t id, const char *name)
{
    enum { NAME_LIMIT = 4096 };
    const size_t start = record_begin(buffer, RECORD_EVENT_UPDATE, 0);

    put_u64(buffer, EVENT_UPDATE_NAME);
    put_u64(buffer, id);
    put_bytes(buffer, name, strnlen(name, NAME_LIMIT));
    put_zeros(buffer, 1);
    record_end(buffer, start);
}

void put_auxtrace_info(struct buffer *buffer, uint32_t type, const uint64_t *words, size_t count)
{
    const size_t start = record_begin(buffer, RECORD_AUXTRACE_INFO, 0);

    put_u32(buffer, type);
    put_u32(buffer, 0);
    put_bytes(buffer, words, count * sizeof *words);
    record_end(buffer, start);
}

void put_feature_record(struct buffer *buffer, enum feature feature, const struct buffer *section)
{
    if (section->size > RECORD_SIZE_LIMIT - 3 * sizeof(uint64_t))
        return;

    const size_t start = record_begin(buffer, RECORD_FEATURE, 0);
    put_u64(buffer, feature);
    put_bytes(buffer, section->bytes, section->size);
    record_end(buffer, start);
}
