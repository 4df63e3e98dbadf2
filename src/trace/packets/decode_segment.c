#include "src/trace/packets/decode_segment.h"

#include "src/trace/streams.h"

#include <sys/param.h>

/* Fills `joined` from the position on, across chunks, as far as the stream is unbroken. */
static size_t join(const struct decoding *decoding, uint8_t joined[PACKET_SIZE_LIMIT])
{
    struct recording *recording = decoding->recording;
    const struct chunk *chunk = decoding->piece.chunk;
    const size_t limit = decoding->decoder->longest_packet;
    size_t size = 0;

    for (uint64_t from = decoding->progress.position;; from = chunk->repeated) {
        const uint64_t gap = find_gap(recording, chunk, from + 1);
        const size_t part = MIN(MIN(gap, chunk->size) - from, limit - size);

        if (!input_read(chunk_input(recording, chunk), chunk->stored.offset + from, joined + size,
                        part))
            return size;
        size += part;
        if (size == limit || gap != NO_GAP || chunk->continued == NO_CHUNK)
            return size;
        chunk = &recording->chunks.items[chunk->continued];
    }
}

/* For a packet that is not all there. What stays incomplete is bad, one byte at a time. */
static void decode_straddler(const struct decoding *decoding, uint8_t joined[PACKET_SIZE_LIMIT],
                             struct packet *packet)
{
    const struct chunk *chunk = decoding->piece.chunk;
    const struct progress *progress = &decoding->progress;
    const size_t size = progress->position < chunk->size ? join(decoding, joined) : 0;

    if (!size || !decoding->decoder->next(progress->state, joined, size,
                                          chunk->stream_offset + progress->position, packet))
        set_bad_packet(packet);
}

/* A packet may use the first `usable` of `stored` bytes. The rest is padding, or beyond a gap. */
static size_t decode_packet(struct decoding *decoding, const uint8_t *bytes, size_t usable,
                            size_t stored)
{
    struct progress *progress = &decoding->progress;
    const struct chunk *chunk = decoding->piece.chunk;
    const uint64_t position = chunk->stream_offset + progress->position;
    uint8_t joined[PACKET_SIZE_LIMIT];
    struct packet packet;

    if (decoding->decoder->next(progress->state, bytes, usable, position, &packet)) {
        packet.bytes = bytes;
    } else {
        joined[0] = bytes[0];
        decode_straddler(decoding, joined, &packet);
        packet.bytes = joined;
    }
    packet.state = progress->state;
    packet.offset = progress->position;
    packet.position = position;

    size_t length = packet.size;
    if (length > usable)
        progress->borrowed = length - usable;
    else
        while (length < packet.folds_to && length < stored && !bytes[length])
            length++;
    packet.padding = (uint32_t)length - packet.size;
    decoding->ended = !decoding->sink->packet(decoding->context, &packet, chunk->owner.cpu);
    return length;
}

/* Decodes the packets that start in the first `starts` bytes. */
static void decode_block(struct decoding *decoding, const uint8_t *bytes, size_t starts,
                         size_t usable, size_t stored)
{
    struct progress *progress = &decoding->progress;
    const uint64_t stream_offset = decoding->piece.chunk->stream_offset;
    const uint64_t first = progress->position;
    const size_t bulk_starts =
        decoding->sink->bulk && usable > BULK_MARGIN ? MIN(starts, usable - BULK_MARGIN) : 0;
    size_t done = 0;

    while (done < starts && !decoding->ended) {
        if (done < bulk_starts)
            done +=
                decoding->sink->bulk(decoding->context, progress->state,
                                     &(struct stretch){bytes + done, bulk_starts - done,
                                                       first + done, stream_offset + first + done});
        progress->position = first + done;
        if (done < starts)
            done += decode_packet(decoding, bytes + done, usable - done, stored - done);
    }
    progress->position = first + done;
}

static const uint8_t *view(struct decoding *decoding, uint64_t from, size_t size)
{
    const struct chunk *chunk = decoding->piece.chunk;
    const uint8_t *bytes = input_load(chunk_input(decoding->recording, chunk), &decoding->window,
                                      chunk->stored.offset + from, size);

    decoding->ended |= !bytes;
    return bytes;
}

static void decode_up_to(struct decoding *decoding, uint64_t end, uint64_t unbroken_to)
{
    while (decoding->progress.position < end && !decoding->ended) {
        const uint64_t from = decoding->progress.position;
        const size_t starts = MIN(end - from, INPUT_WINDOW - PACKET_SIZE_LIMIT);
        const size_t size =
            MIN(decoding->piece.chunk->stored.size - from, starts + PACKET_SIZE_LIMIT);
        const uint8_t *bytes = view(decoding, from, size);

        if (bytes)
            decode_block(decoding, bytes, starts, MIN(unbroken_to - from, size), size);
    }
}

/* Starts the decoder afresh, `from` bytes into the chunk. */
static void restart(struct decoding *decoding, uint64_t from)
{
    const struct decoder *decoder = decoding->decoder;

    memset(decoding->progress.state, 0, decoder->state_size);
    if (decoder->start)
        decoder->start(decoding->progress.state, decoding->piece.chunk->run_size - from);
}

void decoding_restart(struct decoding *decoding)
{
    restart(decoding, decoding->piece.from);
    decoding->progress.position = decoding->piece.from;
    decoding->progress.borrowed = 0;
}

static void give_heading(const struct decoding *decoding)
{
    const struct chunk *chunk = decoding->piece.chunk;
    const bool one_heading = decoding->decoder->one_heading;
    char line[PACKET_TEXT_LIMIT];

    if (decoding->sink->heading && !(one_heading && chunk->continues)) {
        const char *end = decoding->decoder->write_heading(line, one_heading ? chunk->run_size
                                                                             : chunk->stored.size);

        decoding->sink->heading(decoding->context, line, (size_t)(end - line));
    }
}

static void decode_bytes(struct decoding *decoding)
{
    const struct decoder *decoder = decoding->decoder;
    const struct piece *piece = &decoding->piece;
    const struct chunk *chunk = piece->chunk;
    struct progress *progress = &decoding->progress;

    if (piece->opens_chunk) {
        give_heading(decoding);
        progress->position = MIN(piece->from + progress->borrowed, chunk->size);
        progress->borrowed -= progress->position - piece->from;
    }
    if (piece->skipped) {
        decoding->piece.skipped_bytes = piece->to - piece->from;
        return;
    }
    decode_up_to(decoding, piece->to, piece->unbroken_to);

    const bool ends_run =
        piece->ends_at_gap || (piece->closes_chunk && chunk->continued == NO_CHUNK);
    if (ends_run && decoder->get_fault && !decoding->ended)
        decoding->fault = decoder->get_fault(progress->state);
    if (piece->ends_at_gap)
        restart(decoding, piece->to);

    /* perf lists the padding too, but it has no place in a joined packet or in every format. */
    if (piece->closes_chunk && !progress->borrowed && !decoder->whole_words)
        decode_up_to(decoding, chunk->stored.size, chunk->stored.size);
}

static void take_fragment_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct decoding *decoding = context;

    decoding->ended = decoding->ended || !decoding->sink->packet(decoding->context, packet, cpu);
}

static void decode_fragment(struct decoding *decoding)
{
    enum { FEED_SIZE = 16 * 1024 }; /* the decoder cannot be stopped within one */
    const struct fragment_decoder *decoder = decoding->decoder->fragments;
    const struct piece *piece = &decoding->piece;
    const bool wants_text = decoding->sink->heading;
    const struct fragment_sink sink = {
        decoding, wants_text, take_fragment_packet,
        decoding->recording->facts.snapshots ? &decoding->piece.skipped_bytes : NULL};
    void *session = decoding->recording->session;
    char line[PACKET_TEXT_LIMIT];

    if (!decoding->reader)
        decoding->reader = decoder->open_reader(session);
    if (wants_text)
        decoding->sink->heading(
            decoding->context, line,
            (size_t)(decoder->write_heading(session, line, &piece->fragment) - line));
    decoder->begin(decoding->reader, &piece->fragment, &sink);
    for (uint64_t from = piece->from; from < piece->to && !decoding->ended; from += FEED_SIZE) {
        const size_t size = MIN(piece->to - from, FEED_SIZE);
        const uint8_t *bytes = view(decoding, from, size);

        if (bytes)
            decoder->feed(decoding->reader, bytes, size);
    }
}

void decoding_run(struct decoding *decoding)
{
    decoding->fault = NULL;
    decoding->ended = false;
    decoding->piece.skipped_bytes = 0;
    if (!decoding->decoder->fragments)
        decode_bytes(decoding);
    else if (decoding->recording->session && decoding->piece.fragment.size)
        decode_fragment(decoding);
}

void decoding_free(struct decoding *decoding)
{
    window_free(&decoding->window);
    if (decoding->reader)
        decoding->decoder->fragments->close_reader(decoding->reader);
}
