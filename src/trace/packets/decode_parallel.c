#include "src/trace/packets/decode_parallel.h"

#include "src/util/pool.h"

enum { CACHE_SPACING = 128 }; /* keeps threads from writing to one cache line */

/* What the decoding of a piece sets out from. */
enum footing {
    ON_FACT,    /* a fresh start, or where the piece before it ended */
    ON_A_GUESS, /* that the piece before it, which is not finished, ends at its sync point */
    ON_NOTHING, /* so it has to wait for its turn */
};

struct desk {
    struct walk *walk;
    struct decoding decoding;
    const struct chunk *before; /* the chunk of the piece before */
    enum footing footing;
} __attribute__((aligned(CACHE_SPACING)));

struct stream_state {
    struct progress progress;
    uint64_t pieces_before_next; /* that have to be finished for `progress` to be up to date */
};

struct walk {
    struct recording *recording;
    const struct decoder *decoder;
    const struct walk_visitor *visitor;
    struct cutter cutter;
    struct pool *pool;
    struct desk *desks;
    struct stream_state *streams;
    const struct chunk *last_chunk;
    uint64_t bytes_done;
};

static struct progress *stream_progress(const struct desk *desk)
{
    return &desk->walk->streams[desk->decoding.piece.chunk->stream].progress;
}

static void copy_progress(struct progress *to, const struct progress *from, size_t state_size)
{
    if (!to->state)
        to->state = xcalloc(1, state_size);
    memcpy(to->state, from->state, state_size);
    to->position = from->position;
    to->borrowed = from->borrowed;
}

static void set_on_fact(struct desk *desk)
{
    copy_progress(&desk->decoding.progress, stream_progress(desk), desk->walk->decoder->state_size);
    desk->footing = ON_FACT;
}

static bool cut_wanted_piece(struct walk *walk, struct piece *piece)
{
    const struct walk_visitor *visitor = walk->visitor;

    while (cutter_next(&walk->cutter, piece)) {
        if (!visitor->wants || visitor->wants(visitor->context, piece->chunk))
            return true;
        cutter_skip_chunk(&walk->cutter, piece);
    }
    return false;
}

static bool take(void *context, size_t slot, uint64_t number, uint64_t finished)
{
    struct walk *walk = context;
    struct desk *desk = &walk->desks[slot];
    const struct piece *piece = &desk->decoding.piece;

    if (!cut_wanted_piece(walk, &desk->decoding.piece))
        return false;

    struct stream_state *stream = &walk->streams[piece->chunk->stream];
    if (piece->start != STARTS_AFRESH && stream->pieces_before_next <= finished) {
        set_on_fact(desk);
    } else if (piece->start == STARTS_MIDWAY) {
        desk->footing = ON_NOTHING;
    } else {
        desk->footing = piece->start == STARTS_AFRESH ? ON_FACT : ON_A_GUESS;
        decoding_restart(&desk->decoding);
    }
    stream->pieces_before_next = number + 1;
    desk->before = walk->last_chunk;
    walk->last_chunk = piece->chunk;
    return true;
}

static void work(void *context, size_t slot)
{
    struct walk *walk = context;
    struct desk *desk = &walk->desks[slot];

    if (desk->footing == ON_NOTHING)
        return;
    walk->visitor->begin(desk->decoding.context, &desk->decoding.piece, desk->before);
    decoding_run(&desk->decoding);
}

/* Only when it is the piece's turn. */
static bool stands(const struct desk *desk)
{
    const struct decoder *decoder = desk->walk->decoder;
    const struct piece *piece = &desk->decoding.piece;
    const struct progress *before = stream_progress(desk);

    if (desk->footing != ON_A_GUESS)
        return desk->footing == ON_FACT;
    return !before->borrowed && (piece->opens_chunk || before->position == piece->from) &&
           (!decoder->is_at_rest || decoder->is_at_rest(before->state));
}

bool desk_await_turn(struct desk *desk)
{
    return pool_await_turn(desk->walk->pool, (size_t)(desk - desk->walk->desks)) && stands(desk);
}

static bool finish(void *context, size_t slot)
{
    struct walk *walk = context;
    struct recording *recording = walk->recording;
    struct desk *desk = &walk->desks[slot];
    const struct decoding *decoding = &desk->decoding;

    if (!stands(desk)) {
        set_on_fact(desk);
        work(walk, slot);
    }
    copy_progress(stream_progress(desk), &decoding->progress, walk->decoder->state_size);
    if (!recording->fault)
        recording->fault = decoding->fault;
    walk->bytes_done += decoding->piece.to - decoding->piece.from;
    return walk->visitor->finish(decoding->context, &decoding->piece) && !decoding->ended &&
           recording_goes_on(recording, walk->bytes_done, recording->aux_bytes);
}

static unsigned thread_count(const struct recording *recording, const struct walk_visitor *visitor)
{
    if (visitor->needs_one_thread)
        return 1;
    if (recording->options.threads)
        return recording->options.threads;
    return recording->aux_bytes > 2 * visitor->piece_size ? pool_default_threads() : 1;
}

void walk_trace(struct recording *recording, const struct decoder *decoder,
                const struct walk_visitor *visitor)
{
    const unsigned threads = thread_count(recording, visitor);
    const size_t desk_count = pool_slot_count(threads);
    struct desk desks[SLOT_LIMIT];
    struct walk walk = {.recording = recording,
                        .decoder = decoder,
                        .visitor = visitor,
                        .cutter = cutter_begin(recording, decoder, visitor->piece_size),
                        .desks = desks,
                        .streams = xcalloc(recording->streams.count, sizeof *walk.streams)};

    for (struct desk *desk = desks; desk < desks + desk_count; desk++)
        *desk = (struct desk){
            .walk = &walk,
            .decoding = {recording, decoder, &visitor->sink,
                         visitor->open(visitor->context, desk, desk_count),
                         .progress = {.state = xcalloc(1, decoder->state_size + CACHE_SPACING)}}};
    walk.pool = pool_create(threads, &(struct pool_steps){&walk, take, work, finish});
    pool_run(walk.pool);
    pool_free(walk.pool);
    for (struct desk *desk = desks; desk < desks + desk_count; desk++) {
        visitor->close(desk->decoding.context);
        free(desk->decoding.progress.state);
        decoding_free(&desk->decoding);
    }
    for (size_t i = 0; i < recording->streams.count; i++)
        free(walk.streams[i].progress.state);
    free(walk.streams);
    cutter_end(&walk.cutter);
}
