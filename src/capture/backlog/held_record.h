/* A sideband record that is kept in memory until a snapshot needs it. */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/records.h"

struct held_record {
    struct perf_event_header *header; /* the body follows; NULL for no record */
    uint64_t time;
    uint64_t sequence; /* orders the records that have one time */
    bool is_stored;    /* the open file has the record */
};

typedef ARRAY_OF(struct held_record) held_record_list;

static inline struct cursor held_record_body(const struct held_record *record)
{
    return (struct cursor){.bytes = (const uint8_t *)(record->header + 1),
                           .left = record->header->size - sizeof *record->header};
}

/* Appends the record unless the file has it. A new file has no record. */
static inline void held_record_store(struct held_record *record, bool is_new_file,
                                     struct buffer *records)
{
    if (record->header && (is_new_file || !record->is_stored))
        buffer_put(records, record->header, record->header->size);
    record->is_stored = true;
}
