/* Feeds a segment's bytes to the decoder, and joins packets that are split between chunks. */
#include "src/trace/packets/decode_segment.h"

#include <sys/param.h>

/*
 * Copies bytes from the cursor into `joined`, across chunks, up to the next gap. Returns the size.
 */
static size_t join(const struct segment_decoder *worker, uint8_t joined[PACKET_SIZE_LIMIT])
{
    struct recording *recording = worker->recording;
    const struct chunk *chunk = worker->segment.chunk;
    const size_t limit = worker->decoder->packets.longest_packet;
    size_t size = 0;

    for (uint64_t from = worker->cursor.position;; from = chunk->repeated) {
        const uint64_t gap = chunk_find_gap(&recording->index, chunk, from + 1);
        const size_t part = (size_t)MIN(MIN(gap, chunk->size) - from, limit - size);

        if (!chunk_read(&recording->input, chunk, from, joined + size, part))
            return size;
        size += part;
        if (size == limit || gap != NO_GAP || !chunk->is_continued)
            return size;
        chunk = &recording->index.chunks.items[chunk->next];
    }
}

/* Decodes a packet that extends beyond its chunk. If it stays incomplete, its first byte is bad. */
static void decode_split_packet(const struct segment_decoder *worker,
                                uint8_t joined[PACKET_SIZE_LIMIT], struct packet *packet)
{
    const struct chunk *chunk = worker->segment.chunk;
    const struct stream_cursor *cursor = &worker->cursor;
    const size_t size = cursor->position < chunk->size ? join(worker, joined) : 0;

    if (!size || !worker->decoder->packets.next(cursor->state, joined, size,
                                                chunk->stream_offset + cursor->position, packet))
        packet_set_bad(packet);
}

/*
 * A packet may use the first `usable` of the `stored` bytes. The rest is padding, or follows a gap.
 */
static size_t decode_packet(struct segment_decoder *worker, const uint8_t *bytes, size_t usable,
                            size_t stored)
{
    struct stream_cursor *cursor = &worker->cursor;
    const struct chunk *chunk = worker->segment.chunk;
    const uint64_t position = chunk->stream_offset + cursor->position;
    uint8_t joined[PACKET_SIZE_LIMIT];
    struct packet packet;

    if (worker->decoder->packets.next(cursor->state, bytes, usable, position, &packet)) {
        packet.bytes = bytes;
    } else {
        joined[0] = bytes[0];
        decode_split_packet(worker, joined, &packet);
        packet.bytes = joined;
    }
    packet.state = cursor->state;
    packet.offset = cursor->position;
    packet.position = position;

    size_t length = packet.size;
    if (length > usable)
        cursor->borrowed = length - usable;
    else
        while (length < packet.folds_to && length < stored && !bytes[length])
            length++;
    packet.padding = (uint32_t)length - packet.size;
    worker->stopped = !worker->sink->packet(worker->context, &packet, chunk->key.cpu);
    return length;
}

/* Decodes the packets that start in the first `starts` bytes. */
static void decode_block(struct segment_decoder *worker, const uint8_t *bytes, size_t starts,
                         size_t usable, size_t stored)
{
    struct stream_cursor *cursor = &worker->cursor;
    const uint64_t stream_offset = worker->segment.chunk->stream_offset;
    const uint64_t first = cursor->position;
    const size_t fast_starts = worker->sink->fast_path && usable > FAST_PATH_MARGIN
                                   ? MIN(starts, usable - FAST_PATH_MARGIN)
                                   : 0;
    size_t done = 0;

    while (done < starts && !worker->stopped) {
        if (done < fast_starts)
            done += worker->sink->fast_path(worker->context, cursor->state,
                                            &(struct byte_range){bytes + done, fast_starts - done,
                                                                 first + done,
                                                                 stream_offset + first + done});
        cursor->position = first + done;
        if (done < starts)
            done += decode_packet(worker, bytes + done, usable - done, stored - done);
    }
    cursor->position = first + done;
}

static const uint8_t *read_bytes(struct segment_decoder *worker, uint64_t from, size_t size)
{
    if (!worker->bytes)
        worker->bytes = xreallocarray(NULL, INPUT_WINDOW, 1);
    if (chunk_read(&worker->recording->input, worker->segment.chunk, from, worker->bytes, size))
        return worker->bytes;
    worker->stopped = true;
    return NULL;
}

static void decode_up_to(struct segment_decoder *worker, uint64_t end, uint64_t contiguous_to)
{
    while (worker->cursor.position < end && !worker->stopped) {
        const uint64_t from = worker->cursor.position;
        const size_t starts = (size_t)MIN(end - from, INPUT_WINDOW - PACKET_SIZE_LIMIT);
        const size_t size =
            (size_t)MIN(worker->segment.chunk->stored.size - from, starts + PACKET_SIZE_LIMIT);
        const uint8_t *bytes = read_bytes(worker, from, size);

        if (bytes)
            decode_block(worker, bytes, starts, (size_t)MIN(contiguous_to - from, size), size);
    }
}

/* Resets the decoder's state at offset `from` of the chunk. */
static void reset_state(struct segment_decoder *worker, uint64_t from)
{
    const struct decoder *decoder = worker->decoder;

    memset(worker->cursor.state, 0, decoder->packets.state_size);
    if (decoder->packets.start)
        decoder->packets.start(worker->cursor.state, worker->segment.chunk->run_size - from);
}

void segment_decoder_reset(struct segment_decoder *worker)
{
    reset_state(worker, worker->segment.from);
    worker->cursor.position = worker->segment.from;
    worker->cursor.borrowed = 0;
}

static void emit_heading(const struct segment_decoder *worker)
{
    const struct chunk *chunk = worker->segment.chunk;
    const bool one_heading = worker->decoder->packets.one_heading;
    char line[PACKET_TEXT_LIMIT];

    if (worker->sink->heading && !(one_heading && chunk->continues)) {
        const char *end = worker->decoder->packets.write_heading(
            line, one_heading ? chunk->run_size : chunk->stored.size);

        worker->sink->heading(worker->context, line, (size_t)(end - line));
    }
}

static void decode_bytes(struct segment_decoder *worker)
{
    const struct decoder *decoder = worker->decoder;
    const struct segment *segment = &worker->segment;
    const struct chunk *chunk = segment->chunk;
    struct stream_cursor *cursor = &worker->cursor;

    if (segment->opens_chunk) {
        emit_heading(worker);
        cursor->position = MIN(segment->from + cursor->borrowed, chunk->size);
        cursor->borrowed -= cursor->position - segment->from;
    }
    if (segment->skipped) {
        worker->segment.skipped_bytes = segment->to - segment->from;
        return;
    }
    decode_up_to(worker, segment->to, segment->contiguous_to);

    const bool ends_run = segment->ends_at_gap || (segment->closes_chunk && !chunk->is_continued);
    if (ends_run && decoder->packets.get_error && !worker->stopped)
        worker->error = decoder->packets.get_error(cursor->state);
    if (segment->ends_at_gap)
        reset_state(worker, segment->to);

    /*
     * perf also lists the AUXTRACE record's padding, unless a packet continues in the next chunk or
     * zeros are no packet in this format.
     */
    if (segment->closes_chunk && !cursor->borrowed && !decoder->packets.whole_words)
        decode_up_to(worker, chunk->stored.size, chunk->stored.size);
}

static void take_fragment_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct segment_decoder *worker = context;

    worker->stopped = worker->stopped || !worker->sink->packet(worker->context, packet, cpu);
}

static void decode_fragment(struct segment_decoder *worker)
{
    enum { FEED_SIZE = 16 * 1024 }; /* feed() cannot be interrupted, so keep each call short */
    const struct fragment_decoder *decoder = worker->decoder->fragments;
    const struct segment *segment = &worker->segment;
    const bool wants_text = worker->sink->heading;
    const struct fragment_sink sink = {
        worker, wants_text, take_fragment_packet,
        worker->recording->info.snapshots ? &worker->segment.skipped_bytes : NULL,
        &worker->segment.unclaimed};
    void *session = worker->recording->session;
    char line[PACKET_TEXT_LIMIT];

    if (!worker->reader)
        worker->reader = decoder->open_reader(session);
    if (wants_text)
        worker->sink->heading(
            worker->context, line,
            (size_t)(decoder->write_heading(session, line, &segment->fragment) - line));
    decoder->begin(worker->reader, &segment->fragment, &sink);
    for (uint64_t from = segment->from; from < segment->to && !worker->stopped; from += FEED_SIZE) {
        const size_t size = (size_t)MIN(segment->to - from, FEED_SIZE);
        const uint8_t *bytes = read_bytes(worker, from, size);

        if (bytes)
            decoder->feed(worker->reader, bytes, size);
    }
}

void decode_segment(struct segment_decoder *worker)
{
    worker->error = NULL;
    worker->stopped = false;
    worker->segment.skipped_bytes = 0;
    worker->segment.unclaimed = (struct unclaimed_trace){0};
    if (!worker->decoder->fragments)
        decode_bytes(worker);
    else if (worker->recording->session && worker->segment.fragment.size)
        decode_fragment(worker);
}

void segment_decoder_free(struct segment_decoder *worker)
{
    free(worker->bytes);
    if (worker->reader)
        worker->decoder->fragments->close_reader(worker->reader);
}
