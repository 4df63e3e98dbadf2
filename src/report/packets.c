#include "src/report/packets.h"

#include "src/report/fragments.h"

#include <sys/param.h>

/* Where the decoding of one stream stands between its chunks. */
struct progress {
    void *state;
    uint64_t borrowed; /* bytes of its next chunk which an earlier packet has used */
};

struct walk {
    struct recording *recording;
    const struct decoder *decoder;
    const struct packet_visitor *visitor;
    struct window window;

    const struct chunk *chunk;
    struct progress *progress;
    uint64_t position; /* in the chunk */
    bool ended;        /* by the visitor, in the middle of a fragment */
};

/* The first place in the chunk, from `from` on, after which a full buffer lost trace. */
static uint64_t find_gap(const struct recording *recording, const struct chunk *chunk,
                         uint64_t from)
{
    for (size_t i = first_transfer(recording, chunk->owner, chunk->stream_offset + from);
         i < recording->transfers.count; i++) {
        const struct transfer *transfer = &recording->transfers.items[i];
        const uint64_t position = transfer->end - chunk->stream_offset;

        if (compare_owners(transfer->owner, chunk->owner) || position > chunk->size ||
            position < from)
            break;
        if (transfer->flags & PERF_AUX_FLAG_TRUNCATED)
            return position;
    }
    return UINT64_MAX;
}

/* Fills `joined` from the walk's position on, across chunks, as far as the stream is unbroken. */
static size_t join(struct walk *walk, uint8_t joined[PACKET_SIZE_LIMIT])
{
    struct recording *recording = walk->recording;
    const struct chunk *chunk = walk->chunk;
    const size_t limit = walk->decoder->longest_packet;
    size_t size = 0;

    for (uint64_t from = walk->position;; from = 0) {
        const uint64_t gap = find_gap(recording, chunk, from + 1);
        const size_t part = MIN(MIN(gap, chunk->size) - from, limit - size);

        if (!input_read(&recording->input, chunk->stored.offset + from, joined + size, part))
            return size;
        size += part;
        if (size == limit || gap != UINT64_MAX || chunk->continued == NO_CHUNK)
            return size;
        chunk = &recording->chunks.items[chunk->continued];
    }
}

/* For a packet that is not all there. What stays incomplete is bad, one byte at a time. */
static void decode_straddler(struct walk *walk, uint8_t joined[PACKET_SIZE_LIMIT],
                             struct packet *packet)
{
    const size_t size = walk->position < walk->chunk->size ? join(walk, joined) : 0;

    if (!size || !walk->decoder->next(walk->progress->state, joined, size,
                                      walk->chunk->stream_offset + walk->position, packet))
        set_bad_packet(packet);
}

/*
 * Decodes the packets that start in the first `starts` of `stored` bytes. They may use the first
 * `usable`; the rest is padding or lies beyond a gap.
 */
static bool decode_block(struct walk *walk, const uint8_t *bytes, size_t starts, size_t usable,
                         size_t stored)
{
    const struct packet_visitor *visitor = walk->visitor;

    for (size_t done = 0; done < starts;) {
        uint8_t joined[PACKET_SIZE_LIMIT];
        const uint64_t position = walk->chunk->stream_offset + walk->position;
        struct packet packet;

        if (walk->decoder->next(walk->progress->state, bytes + done, usable - done, position,
                                &packet)) {
            packet.bytes = bytes + done;
        } else {
            joined[0] = bytes[done];
            decode_straddler(walk, joined, &packet);
            packet.bytes = joined;
        }
        packet.state = walk->progress->state;
        packet.offset = walk->position;
        packet.position = position;

        size_t length = packet.size;
        if (done + length > usable)
            walk->progress->borrowed = done + length - usable;
        else
            while (length < packet.folds_to && done + length < stored && !bytes[done + length])
                length++;
        packet.padding = (uint32_t)length - packet.size;
        done += length;
        walk->position += length;
        if (!visitor->packet(visitor->context, &packet, walk->chunk->owner.cpu))
            return false;
    }
    return true;
}

static bool decode_up_to(struct walk *walk, uint64_t end)
{
    const struct file_section stored = walk->chunk->stored;

    while (walk->position < end) {
        const size_t size = MIN(stored.size - walk->position, INPUT_WINDOW);
        const size_t usable = MIN(end - walk->position, size);
        const size_t starts = MIN(usable, INPUT_WINDOW - PACKET_SIZE_LIMIT);
        const uint8_t *bytes = input_view(&walk->recording->input, &walk->window,
                                          stored.offset + walk->position, size, size);

        if (!bytes || !decode_block(walk, bytes, starts, usable, size))
            return false;
    }
    return true;
}

static void note_fault(struct walk *walk, const void *state)
{
    if (state && walk->decoder->get_fault && !walk->recording->fault)
        walk->recording->fault = walk->decoder->get_fault(state);
}

/* Starts the decoder afresh, `from` bytes into the chunk. */
static void restart(struct walk *walk, uint64_t from)
{
    struct progress *progress = walk->progress;

    note_fault(walk, progress->state);
    if (!progress->state)
        progress->state = xcalloc(1, walk->decoder->state_size);
    if (walk->decoder->start)
        walk->decoder->start(progress->state, walk->chunk->run_size - from);
}

static void give_heading(const struct walk *walk)
{
    const struct chunk *chunk = walk->chunk;
    const bool one_heading = walk->decoder->one_heading;
    char line[PACKET_TEXT_LIMIT];

    if (walk->visitor->heading && !(one_heading && chunk->continues)) {
        const char *end =
            walk->decoder->write_heading(line, one_heading ? chunk->run_size : chunk->stored.size);

        walk->visitor->heading(walk->visitor->context, line, (size_t)(end - line));
    }
}

static bool decode_chunk(struct walk *walk)
{
    const struct chunk *chunk = walk->chunk;
    struct progress *progress = walk->progress;

    give_heading(walk);
    if (!chunk->continues)
        restart(walk, 0);
    walk->position = MIN(progress->borrowed, chunk->size);
    progress->borrowed -= walk->position;

    for (uint64_t gap = 0; (gap = find_gap(walk->recording, chunk, gap + 1)) != UINT64_MAX;) {
        if (!decode_up_to(walk, gap))
            return false;
        restart(walk, gap);
    }
    if (!decode_up_to(walk, chunk->size))
        return false;

    /* perf lists the padding too, but it has no place in a joined packet or in a format without
     * any. */
    return progress->borrowed || walk->decoder->whole_words ||
           decode_up_to(walk, chunk->stored.size);
}

static void take_fragment_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct walk *walk = context;

    walk->ended = walk->ended || !walk->visitor->packet(walk->visitor->context, packet, cpu);
}

static void decode_fragment(struct walk *walk, const struct fragment *fragment)
{
    enum { PIECE_SIZE = 16 * 1024 }; /* the decoder cannot be stopped within one */
    const struct fragment_decoder *decoder = walk->decoder->fragments;
    const struct packet_visitor *visitor = walk->visitor;
    const uint64_t start =
        walk->chunk->stored.offset + (fragment->position - walk->chunk->stream_offset);
    void *session = walk->recording->session;
    char line[PACKET_TEXT_LIMIT];

    if (visitor->heading)
        visitor->heading(visitor->context, line,
                         (size_t)(decoder->write_heading(session, line, fragment) - line));
    decoder->begin(session, fragment,
                   &(struct fragment_sink){walk, visitor->heading != NULL, take_fragment_packet});
    for (uint64_t done = 0; done < fragment->size && !walk->ended; done += PIECE_SIZE) {
        const size_t size = MIN(fragment->size - done, PIECE_SIZE);
        const uint8_t *bytes =
            input_view(&walk->recording->input, &walk->window, start + done, size, size);

        if (bytes)
            decoder->feed(session, bytes, size);
        walk->ended |= !bytes;
    }
}

static bool decode_fragments(struct walk *walk)
{
    fragment_list fragments = fragments_of(walk->recording, walk->chunk);

    array_each (fragment, &fragments) {
        if (walk->recording->session && !walk->ended)
            decode_fragment(walk, fragment);
    }
    free(fragments.items);
    return !walk->ended;
}

void walk_packets(struct recording *recording, const struct decoder *decoder,
                  const struct packet_visitor *visitor)
{
    struct walk walk = {.recording = recording, .decoder = decoder, .visitor = visitor};
    struct progress *streams = xcalloc(recording->streams.count, sizeof *streams);

    array_each (chunk, &recording->chunks) {
        walk.chunk = chunk;
        walk.progress = &streams[chunk->stream];
        if (visitor->chunk(visitor->context, chunk) && decoder &&
            !(decoder->fragments ? decode_fragments(&walk) : decode_chunk(&walk)))
            break;
    }
    for (size_t i = 0; decoder && i < recording->streams.count; i++) {
        note_fault(&walk, streams[i].state);
        free(streams[i].state);
    }
    free(streams);
    window_free(&walk.window);
}
