/*
 * The records that `perf record -z` packs. All of a file's compressed records make one zstd stream,
 * and a record inside can run on from one of them to the next.
 */
#pragma once

#include "src/perfdata/reader.h"

/* A zeroed one is ready for use. */
struct expander {
    const char *fault; /* why no more can be expanded */

    void *stream;
    struct cursor packed; /* what is left of the compressed record */
    uint8_t *bytes;
    size_t start, end; /* of those that are expanded, but not yet read */
    uint64_t offset;
    uint64_t packed_bytes, expanded_bytes, records;
};

/* Takes a COMPRESSED or COMPRESSED2 record, whose body must last until it is used up. */
void expander_feed(struct expander *expander, const struct record *record);

/* False when it needs to be fed. The record has the offset of the one that completed it. */
bool expander_next(struct expander *expander, struct record *record);

/* Sets the fault if the last record is not whole. */
void expander_close(struct expander *expander);
