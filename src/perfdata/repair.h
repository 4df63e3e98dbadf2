/* Makes a complete perf.data, with an index and feature sections, from a file's intact part. */
#pragma once

#include "src/perfdata/reader.h"
#include "src/perfdata/writer.h"

enum index_change {
    INDEX_UNCHANGED,
    INDEX_ADDED,
    INDEX_REBUILT, /* the input's index did not match its AUXTRACE records */
};

/* What repair_write() has copied, and what it has changed. */
struct repair_outcome {
    uint64_t records;
    uint64_t trace_records; /* AUXTRACE */
    uint64_t trace_bytes;

    bool was_pipe;
    enum file_ending ending;
    uint64_t dropped_bytes;
    enum index_change index;
    uint64_t numbered_references;
    unsigned restored_sections; /* from FEATURE records */
    unsigned lost_sections;     /* too large to copy */
    bool stored_kill;           /* the copy says that its recorder was killed */
    bool stored_gap;            /* the copy says that records are missing */
};

struct repair {
    struct reader reader;
    written_event_list events;
    struct feature_sections sections;
    struct buffer old_index; /* the input's AUXTRACE section */
    struct buffer index;     /* the entries that the input should have had */
    bool has_trace, is_coresight;

    struct repair_outcome outcome;
};

/* Call repair_end() if this succeeds. */
bool repair_begin(struct repair *repair, struct input *input, struct problems *problems);

/*
 * For the directory of perf record --threads, before repair_write(): copies the intact records of
 * a file data.N. Returns 0 or an errno.
 */
int repair_copy_part(struct repair *repair, struct input *part, int fd);

/* Returns 0 or an errno. */
int repair_write(struct repair *repair, int fd);
void repair_end(struct repair *repair);
