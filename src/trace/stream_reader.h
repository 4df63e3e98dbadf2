/* Reads one stream of trace from start to end, and tells where it is broken. */
#pragma once

#include "src/trace/recording.h"

enum stream_break {
    STREAM_CONTINUES,
    STREAM_LOST,    /* the buffer was full, or the file lacks a part */
    STREAM_RESTARTS /* with another snapshot or sample, which can start anywhere */
};

enum { STREAM_READER_MARGIN = 16 }; /* bytes that may be read past the end of the data */

struct stream_reader {
    struct recording *recording;
    const struct chunk *chunk; /* that the bytes are from */
    uint64_t position;         /* in the chunk */
    uint64_t gap_from;         /* the gaps before this position have been reported */

    uint8_t *bytes;
    size_t size;
    enum stream_break break_before;
};

/* `stream` is an index in the AUX index's streams. */
void stream_reader_begin(struct stream_reader *reader, struct recording *recording, size_t stream);
void stream_reader_end(struct stream_reader *reader);

/*
 * Replaces the bytes with the next bytes, which may be none. Unless the stream is broken here, they
 * start with the last `unused` bytes, at most PACKET_SIZE_LIMIT. False at the end of the stream.
 */
bool stream_reader_next(struct stream_reader *reader, size_t unused);
