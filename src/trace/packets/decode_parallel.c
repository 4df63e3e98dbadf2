/* Decodes segments on a thread pool, and decodes a segment again if its start was guessed wrong. */
#include "src/trace/packets/decode_parallel.h"

#include "src/util/pool.h"

enum { CACHE_SPACING = 128 }; /* keeps threads from writing to the same cache line */

/* What is known about the decoder's state at the start of a segment. */
enum start_state {
    START_KNOWN,       /* the decoder is reset, or the previous segment is finished */
    START_SPECULATIVE, /* the unfinished previous segment is assumed to end at this sync point */
    START_DEFERRED,    /* decoding must wait until the previous segment is finished */
};

struct decode_slot {
    struct decode_pass *pass;
    struct segment_decoder worker;
    const struct chunk *previous; /* the chunk of the previous segment */
    enum start_state start_state;
} __attribute__((aligned(CACHE_SPACING)));

struct stream_state {
    struct stream_cursor cursor;
    uint64_t segments_before_next; /* `cursor` is up to date once this many segments are finished */
};

struct decode_pass {
    struct recording *recording;
    const struct decoder *decoder;
    const struct decode_visitor *visitor;
    struct splitter splitter;
    struct pool *pool;
    struct decode_slot *slots;
    struct stream_state *streams;
    const struct chunk *last_chunk;
    uint64_t bytes_done;
};

static struct stream_cursor *stream_cursor_of(const struct decode_slot *slot)
{
    return &slot->pass->streams[slot->worker.segment.chunk->stream].cursor;
}

static void copy_cursor(struct stream_cursor *to, const struct stream_cursor *from,
                        size_t state_size)
{
    if (!to->state)
        to->state = xcalloc(1, state_size);
    memcpy(to->state, from->state, state_size);
    to->position = from->position;
    to->borrowed = from->borrowed;
}

static void start_from_previous(struct decode_slot *slot)
{
    copy_cursor(&slot->worker.cursor, stream_cursor_of(slot),
                slot->pass->decoder->packets.state_size);
    slot->start_state = START_KNOWN;
}

static bool next_wanted_segment(struct decode_pass *pass, struct segment *segment)
{
    const struct decode_visitor *visitor = pass->visitor;

    while (splitter_next(&pass->splitter, segment)) {
        if (!visitor->wants || visitor->wants(visitor->context, segment->chunk))
            return true;
        splitter_skip_chunk(&pass->splitter, segment);
    }
    return false;
}

static bool take(void *context, size_t index, uint64_t number, uint64_t finished)
{
    struct decode_pass *pass = context;
    struct decode_slot *slot = &pass->slots[index];
    const struct segment *segment = &slot->worker.segment;

    if (!next_wanted_segment(pass, &slot->worker.segment))
        return false;

    struct stream_state *stream = &pass->streams[segment->chunk->stream];
    if (segment->start != SEGMENT_STARTS_RESET && stream->segments_before_next <= finished) {
        start_from_previous(slot);
    } else if (segment->start == SEGMENT_STARTS_MIDSTREAM) {
        slot->start_state = START_DEFERRED;
    } else {
        slot->start_state =
            segment->start == SEGMENT_STARTS_RESET ? START_KNOWN : START_SPECULATIVE;
        segment_decoder_reset(&slot->worker);
    }
    stream->segments_before_next = number + 1;
    slot->previous = pass->last_chunk;
    pass->last_chunk = segment->chunk;
    return true;
}

static void work(void *context, size_t index)
{
    struct decode_pass *pass = context;
    struct decode_slot *slot = &pass->slots[index];

    if (slot->start_state == START_DEFERRED)
        return;
    pass->visitor->begin(slot->worker.context, &slot->worker.segment, slot->previous);
    decode_segment(&slot->worker);
}

/* Whether the slot started from the right state. All earlier segments must be finished. */
static bool result_is_valid(const struct decode_slot *slot)
{
    const struct decoder *decoder = slot->pass->decoder;
    const struct segment *segment = &slot->worker.segment;
    const struct stream_cursor *previous = stream_cursor_of(slot);

    if (slot->start_state != START_SPECULATIVE)
        return slot->start_state == START_KNOWN;
    return !previous->borrowed && (segment->opens_chunk || previous->position == segment->from) &&
           (!decoder->packets.at_record_boundary ||
            decoder->packets.at_record_boundary(previous->state));
}

bool decode_slot_await_turn(struct decode_slot *slot)
{
    return pool_await_turn(slot->pass->pool, (size_t)(slot - slot->pass->slots)) &&
           result_is_valid(slot);
}

static bool finish(void *context, size_t index)
{
    struct decode_pass *pass = context;
    struct recording *recording = pass->recording;
    struct decode_slot *slot = &pass->slots[index];
    const struct segment_decoder *worker = &slot->worker;

    if (!result_is_valid(slot)) {
        start_from_previous(slot);
        work(pass, index);
    }
    copy_cursor(stream_cursor_of(slot), &worker->cursor, pass->decoder->packets.state_size);
    if (!recording->error)
        recording->error = worker->error;
    pass->bytes_done += worker->segment.to - worker->segment.from;
    return pass->visitor->finish(worker->context, &worker->segment) && !worker->stopped &&
           recording_goes_on(recording, pass->bytes_done, recording->index.aux_bytes);
}

static unsigned thread_count(const struct recording *recording,
                             const struct decode_visitor *visitor)
{
    if (visitor->needs_one_thread)
        return 1;
    if (recording->options.threads)
        return recording->options.threads;
    return recording->index.aux_bytes > 2 * visitor->segment_size ? pool_default_threads() : 1;
}

void decode_parallel(struct recording *recording, const struct decoder *decoder,
                     const struct decode_visitor *visitor)
{
    const unsigned threads = thread_count(recording, visitor);
    const size_t slot_count = pool_slot_count(threads);
    struct decode_slot slots[POOL_SLOT_LIMIT];
    struct decode_pass pass = {
        .recording = recording,
        .decoder = decoder,
        .visitor = visitor,
        .splitter = splitter_begin(recording, decoder, visitor->segment_size),
        .slots = slots,
        .streams = xcalloc(recording->index.streams.count, sizeof *pass.streams)};

    for (struct decode_slot *slot = slots; slot < slots + slot_count; slot++)
        *slot = (struct decode_slot){
            .pass = &pass,
            .worker = {
                recording, decoder, &visitor->sink,
                visitor->open(visitor->context, slot, slot_count),
                .cursor = {.state = xcalloc(1, decoder->packets.state_size + CACHE_SPACING)}}};
    pass.pool = pool_create(threads, &(struct pool_steps){&pass, take, work, finish});
    pool_run(pass.pool);
    pool_free(pass.pool);
    for (struct decode_slot *slot = slots; slot < slots + slot_count; slot++) {
        visitor->close(slot->worker.context);
        free(slot->worker.cursor.state);
        segment_decoder_free(&slot->worker);
    }
    for (size_t i = 0; i < recording->index.streams.count; i++)
        free(pass.streams[i].cursor.state);
    free(pass.streams);
    splitter_end(&pass.splitter);
}

static void *share_context(void *context, struct decode_slot *slot, size_t slot_count)
{
    (void)slot, (void)slot_count;
    return context;
}

static void keep_context(void *context)
{
    (void)context;
}

void decode_in_order(struct recording *recording, const struct decoder *decoder,
                     const struct decode_visitor *visitor)
{
    struct decode_visitor serial = *visitor;

    serial.needs_one_thread = true;
    serial.open = share_context;
    serial.close = keep_context;
    decode_parallel(recording, decoder, &serial);
}
