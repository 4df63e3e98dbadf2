/*
 * The second pass over a recording. Threads decode its pieces side by side, each on a desk, and
 * the results are taken from the desks in file order, so their number never shows in the output.
 */
#pragma once

#include "src/trace/packets/decode_segment.h"

struct desk;

/* The sink's context, and that of begin() and finish(), is what open() made for that desk. */
struct walk_visitor {
    void *context;
    uint64_t piece_size;
    bool needs_one_thread;
    struct packet_sink sink;

    /* Optional. False skips the chunk. Skip all of a stream's chunks or none. */
    bool (*wants)(void *context, const struct chunk *chunk);

    /* `desk_count` is 1 if each piece is finished before the next is begun. */
    void *(*open)(void *context, struct desk *desk, size_t desk_count);
    void (*close)(void *work);

    /* It has to forget the last piece, which may not have been finished. `before` may be NULL. */
    void (*begin)(void *work, const struct piece *piece, const struct chunk *before);

    /* Called by one thread at a time, in file order. False ends the walk. */
    bool (*finish)(void *work, const struct piece *piece);
};

void walk_trace(struct recording *recording, const struct decoder *decoder,
                const struct walk_visitor *visitor);

/*
 * For a sink that has no more room: waits until all earlier pieces are finished. True if it may
 * then pass on what it has; false if the piece will be begun again, or not be finished at all.
 */
bool desk_await_turn(struct desk *desk);
