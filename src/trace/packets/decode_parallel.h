/*
 * The second pass over a recording. Threads decode segments in parallel, each in a worker slot. The
 * results are taken from the slots in file order, so the output does not depend on the number of
 * threads.
 */
#pragma once

#include "src/trace/packets/decode_segment.h"

struct decode_slot;

/* open() creates a context for each slot, which the sink, begin(), finish() and close() receive. */
struct decode_visitor {
    void *context;
    uint64_t segment_size;
    bool needs_one_thread;
    struct packet_sink sink;

    /* Optional. Returning false skips the chunk. Skip either all chunks of a stream or none. */
    bool (*wants)(void *context, const struct chunk *chunk);

    /* If `slot_count` is 1, each segment is finished before the next segment begins. */
    void *(*open)(void *context, struct decode_slot *slot, size_t slot_count);
    void (*close)(void *work);

    /*
     * Must discard the slot's earlier results, since a segment can be decoded twice. `previous` is
     * the chunk of the previous segment, or NULL.
     */
    void (*begin)(void *work, const struct segment *segment, const struct chunk *previous);

    /* Called by one thread at a time, in file order. Returning false ends the pass. */
    bool (*finish)(void *work, const struct segment *segment);
};

void decode_parallel(struct recording *recording, const struct decoder *decoder,
                     const struct decode_visitor *visitor);

/* On one thread, and without open() and close(): the other functions get the visitor's context. */
void decode_in_order(struct recording *recording, const struct decoder *decoder,
                     const struct decode_visitor *visitor);

/*
 * For a sink whose buffer is full: waits until all earlier segments are finished. Returns true if
 * the sink may flush its output, and false if the segment will be decoded again or abandoned.
 */
bool decode_slot_await_turn(struct decode_slot *slot);
