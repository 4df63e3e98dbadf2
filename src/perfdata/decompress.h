/*
 * Reads the records that `perf record -z` compresses. All of a file's COMPRESSED records form one
 * zstd stream, and an inner record can span two of them.
 */
#pragma once

#include "src/perfdata/reader.h"

/* A zeroed struct is ready for use. */
struct decompressor {
    const char *fault; /* why decompression stopped, or NULL */

    void *stream;
    struct cursor compressed; /* what is left of the compressed record */
    uint8_t *bytes;
    size_t start, end; /* of the decompressed bytes that are still unread */
    uint64_t offset;
    uint64_t compressed_bytes, decompressed_bytes, records;
};

/* Takes a COMPRESSED or COMPRESSED2 record, whose body must stay valid until the next feed. */
void decompressor_feed(struct decompressor *decompressor, const struct record *record);

/*
 * Returns false when more input is needed. The record gets the file offset of the COMPRESSED record
 * that completed it.
 */
bool decompressor_next(struct decompressor *decompressor, struct record *record);

/* Frees the decompressor, and sets its error if the last record is incomplete. */
void decompressor_close(struct decompressor *decompressor);
