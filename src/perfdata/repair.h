/* Makes a complete perf.data, with an index and feature sections, out of what a file has intact. */
#pragma once

#include "src/perfdata/reader.h"
#include "src/perfdata/writer.h"

struct repair {
    struct reader reader;
    bool is_pipe;
    struct file_header header; /* of the file form */
    written_event_list events;
    struct feature_sections sections;

    /* What repair_write() has found. */
    bool was_complete;
    uint64_t records;
    uint64_t trace_bytes;
    uint64_t dropped_bytes;
};

/* Call repair_end() if this succeeds. */
bool repair_begin(struct repair *repair, struct input *input, struct problems *problems);
/* Returns 0 or an errno. */
int repair_write(struct repair *repair, int fd);
void repair_end(struct repair *repair);
