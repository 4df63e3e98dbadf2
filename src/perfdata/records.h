/* The records that a recorder synthesizes, and the sample_id that ends the kernel's records. */
#pragma once

#include "src/perfdata/format.h"
#include "src/util/bytes.h"

/*
 * The task, time and CPU of a record. A field that the sample type leaves out is 0, or -1 for pid,
 * tid and cpu.
 */
struct sample_id {
    int32_t pid;
    int32_t tid;
    uint64_t time;
    uint64_t id;
    int32_t cpu;
};

size_t sample_id_size(uint64_t sample_type);
void sample_id_put(struct buffer *buffer, uint64_t sample_type, const struct sample_id *sample_id);

/* Parses the sample_id at the end of a record's body. */
struct sample_id sample_id_parse(struct cursor body, uint64_t sample_type);

/* Makes a record's CPU -1 for perf. sample_id_parse() finds the CPU in the reserved field. */
void sample_id_hide_cpu(uint8_t *record_end, uint64_t sample_type, int32_t cpu);

/* Splits the body of an ATTR record. Returns false if the body holds no complete attr. */
bool attr_record_parse(struct cursor body, struct cursor *attr, struct cursor *ids);

/* Append a record's body between these calls. record_end() pads the record and sets its size. */
size_t record_begin(struct buffer *buffer, uint32_t type, uint16_t misc);
void record_end(struct buffer *buffer, size_t start);

/* A record that has no body. */
void record_put_empty(struct buffer *buffer, enum tool_record type);
void record_put_event_name(struct buffer *buffer, uint64_t id, const char *name);
void record_put_auxtrace_info(struct buffer *buffer, uint32_t type, const uint64_t *words,
                              size_t count);

/*
 * The same bytes are an entry of the BUILD_ID section. `mode` is PERF_RECORD_MISC_USER or _KERNEL.
 */
void record_put_build_id(struct buffer *buffer, uint16_t mode, const char *path,
                         const struct build_id *id);

/* Leaves out a section that is too large for a record. */
void record_put_feature(struct buffer *buffer, enum feature feature, const struct buffer *section);

/* A string in a feature section: its padded length, then the padded text. */
void feature_put_string(struct buffer *buffer, const char *text);
/* The caller frees the result. */
char *feature_take_string(struct cursor *cursor);
