/*
 * Splits a recording's trace into segments that can be decoded separately. A segment ends at the
 * end of a chunk, a gap, a sync point or the end of a fragment. The boundaries depend only on the
 * file.
 */
#pragma once

#include "src/trace/fragments.h"
#include "src/trace/recording.h"

enum segment_start {
    SEGMENT_STARTS_RESET,
    SEGMENT_STARTS_AT_SYNC, /* the earlier trace should not affect the decoder's state */
    SEGMENT_STARTS_MIDSTREAM,
};

/* The packets that start between the offsets `from` and `to` of a chunk. */
struct segment {
    const struct chunk *chunk;
    uint64_t from, to;
    uint64_t contiguous_to; /* the offset of the next gap, or the end of the chunk */
    enum segment_start start;
    bool opens_chunk;
    bool closes_chunk;
    bool ends_at_gap;
    bool skipped; /* the segment precedes the first sync point of a snapshot or sample */
    struct fragment fragment; /* only for a format with fragments; the size can be 0 */

    /* Set by decode_segment(). */
    uint64_t skipped_bytes;
    struct unclaimed_trace unclaimed;
};

struct splitter {
    struct recording *recording;
    const struct decoder *decoder;
    uint64_t segment_size;
    bool *seeks_sync; /* indexed by stream: no sync point has been found yet */

    size_t chunk;
    bool is_in_chunk;
    uint64_t position;
    enum segment_start start;
    fragment_list fragments;
    size_t fragment;
};

/* A segment extends beyond `segment_size` to a nearby sync point. `decoder` may be NULL. */
struct splitter splitter_begin(struct recording *recording, const struct decoder *decoder,
                               uint64_t segment_size);

/* Yields the segments in file order, at least one for each chunk. Returns false at the end. */
bool splitter_next(struct splitter *splitter, struct segment *segment);

/* Skips the rest of the chunk that the segment `last` belongs to. */
void splitter_skip_chunk(struct splitter *splitter, const struct segment *last);
void splitter_end(struct splitter *splitter);
