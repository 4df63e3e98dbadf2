/*
 * Cuts a recording's trace into pieces that can be worked on apart: between chunks, at gaps, at
 * sync points and between fragments. The cuts depend on the file alone.
 */
#pragma once

#include "src/trace/fragments.h"

enum piece_start {
    STARTS_AFRESH,
    STARTS_AT_SYNC, /* so it should not matter what came before */
    STARTS_MIDWAY,
};

/* The packets that start from `from` up to `to` in a chunk. */
struct piece {
    const struct chunk *chunk;
    uint64_t from, to;
    uint64_t unbroken_to; /* the next gap, or the end of the chunk */
    enum piece_start start;
    bool opens_chunk;
    bool closes_chunk;
    bool ends_at_gap;
    bool skipped;             /* it lies before the first sync point of a snapshot or sample */
    struct fragment fragment; /* for such a format; it can be empty */
    uint64_t skipped_bytes;   /* known once it has been decoded */
};

struct cutter {
    struct recording *recording;
    const struct decoder *decoder;
    uint64_t piece_size;
    bool *seeks_sync; /* by stream */

    size_t chunk;
    bool is_in_chunk;
    uint64_t position;
    enum piece_start start;
    fragment_list fragments;
    size_t fragment;
};

/* A piece runs on from `piece_size` to a sync point, if one is near. `decoder` may be NULL. */
struct cutter cutter_begin(struct recording *recording, const struct decoder *decoder,
                           uint64_t piece_size);

/* In file order, and at least one for each chunk. */
bool cutter_next(struct cutter *cutter, struct piece *piece);

/* Leaves out the rest of the chunk that the last piece was from. */
void cutter_skip_chunk(struct cutter *cutter, const struct piece *last);
void cutter_end(struct cutter *cutter);
