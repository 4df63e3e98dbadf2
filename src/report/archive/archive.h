/*
 * Packs a recording with the code that it needs. The archive holds DIR/perf.data and, beside it,
 * a build ID cache in perf's layout.
 */
#pragma once

#include "src/trace/binaries.h"
#include "src/util/outbuf.h"

#define ARCHIVED_RECORDING_NAME "perf.data"

/* A zeroed struct is empty. */
struct archive_contents {
    ARRAY_OF(struct packed_file {
        char *name; /* as the recording has it */
        uint64_t size;
    }) packed;
    string_list missing; /* a sentence for each file */
    uint64_t compressed_size;
};

struct archive_job {
    struct recording *recording; /* opened with its sideband */
    struct binary_places places;
    const char *directory; /* the DIR above */
    struct outbuf *out;
    struct problems *problems;
};

/* Returns false after adding a problem. A failed write is noted only in `out`. */
bool archive_write(const struct archive_job *job, struct archive_contents *contents);
void archive_contents_free(struct archive_contents *contents);
