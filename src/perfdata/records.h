/* The records that the recorder makes itself, and the trailer that ends the kernel's. */
#pragma once

#include "src/util/bytes.h"
#include "src/perfdata/format.h"

/* Whose record it is. A field that the sample type leaves out is 0, or -1 for pid, tid and cpu. */
struct trailer {
    int32_t pid;
    int32_t tid;
    uint64_t time;
    uint64_t id;
    int32_t cpu;
};

size_t trailer_size(uint64_t sample_type);
void put_trailer(struct buffer *buffer, uint64_t sample_type, const struct trailer *trailer);

/* Reads the trailer at the end of a record's body. */
struct trailer trailer_of(struct cursor body, uint64_t sample_type);

/* Put a record's body between these two. record_end() pads it and fills in its size. */
size_t record_begin(struct buffer *buffer, uint32_t type, uint16_t misc);
void record_end(struct buffer *buffer, size_t start);

/* A record that has no body. */
void put_marker(struct buffer *buffer, enum tool_record type);
void put_event_name(struct buffer *buffer, uint64_t id, const char *name);
void put_auxtrace_info(struct buffer *buffer, uint32_t type, const uint64_t *words, size_t count);

/* Leaves out a section that is too large for a record. */
void put_feature_record(struct buffer *buffer, enum feature feature, const struct buffer *section);
