#include "src/report/packets.h"

#include <sys/param.h>

/* Where the decoding of one stream stands between its chunks. */
struct progress {
    void *state;
    bool continues;    /* its next chunk carries on without a gap */
    uint64_t borrowed; /* bytes of that chunk which an earlier packet has used */
};

struct walk {
    struct recording *recording;
    const struct decoder *decoder;
    const struct packet_visitor *visitor;
    struct window window;

    const struct chunk *chunk;
    struct progress *progress;
    uint64_t position; /* in the chunk */
};

/* The first place in the chunk, from `from` on, after which a full buffer lost trace. */
static uint64_t find_gap(const struct recording *recording, const struct chunk *chunk,
                         uint64_t from)
{
    const struct trace_loss *losses = recording->losses.items;
    size_t low = 0;

    for (size_t high = recording->losses.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = compare_owners(losses[middle].owner, chunk->owner);

        if (order < 0 || (!order && losses[middle].stream_offset < chunk->stream_offset + from))
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < recording->losses.count; low++) {
        const uint64_t position = losses[low].stream_offset - chunk->stream_offset;

        if (compare_owners(losses[low].owner, chunk->owner) || position > chunk->size ||
            position < from)
            break;
        if (losses[low].flags & PERF_AUX_FLAG_TRUNCATED)
            return position;
    }
    return UINT64_MAX;
}

/* Fills `joined` from the walk's position on, across chunks, as far as the stream is unbroken. */
static size_t join(struct walk *walk, uint8_t joined[PACKET_SIZE_LIMIT])
{
    struct recording *recording = walk->recording;
    const struct chunk *chunk = walk->chunk;
    size_t size = 0;

    for (uint64_t from = walk->position;; from = 0) {
        const uint64_t gap = find_gap(recording, chunk, from + 1);
        const size_t part = MIN(MIN(gap, chunk->size) - from, PACKET_SIZE_LIMIT - size);

        if (!input_read(&recording->input, chunk->stored.offset + from, joined + size, part))
            return size;
        size += part;
        if (size == PACKET_SIZE_LIMIT || gap != UINT64_MAX || chunk->continued == NO_CHUNK)
            return size;
        chunk = &recording->chunks.items[chunk->continued];
    }
}

/* For a packet that is not all there. What stays incomplete is bad, one byte at a time. */
static void decode_straddler(struct walk *walk, uint8_t joined[PACKET_SIZE_LIMIT],
                             struct packet *packet)
{
    const size_t size = walk->position < walk->chunk->size ? join(walk, joined) : 0;

    if (!size || !walk->decoder->next(walk->progress->state, joined, size, packet))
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
        struct packet packet;

        if (walk->decoder->next(walk->progress->state, bytes + done, usable - done, &packet)) {
            packet.bytes = bytes + done;
        } else {
            joined[0] = bytes[done];
            decode_straddler(walk, joined, &packet);
            packet.bytes = joined;
        }
        packet.offset = walk->position;

        size_t length = packet.size;
        if (done + length > usable)
            walk->progress->borrowed = done + length - usable;
        else
            while (length < packet.folds_to && done + length < stored && !bytes[done + length])
                length++;
        packet.padding = (uint32_t)length - packet.size;
        done += length;
        walk->position += length;
        if (!visitor->packet(visitor->context, &packet))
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

static bool decode_chunk(struct walk *walk)
{
    const struct chunk *chunk = walk->chunk;
    struct progress *progress = walk->progress;

    if (!progress->state)
        progress->state = xcalloc(1, walk->decoder->state_size);
    if (!progress->continues)
        walk->decoder->start(progress->state);
    progress->continues = chunk->continued != NO_CHUNK;
    walk->position = MIN(progress->borrowed, chunk->size);
    progress->borrowed -= walk->position;

    for (uint64_t gap = 0; (gap = find_gap(walk->recording, chunk, gap + 1)) != UINT64_MAX;) {
        if (!decode_up_to(walk, gap))
            return false;
        walk->decoder->start(progress->state);
    }
    if (!decode_up_to(walk, chunk->size))
        return false;

    /* perf lists the padding too, but it has no place in the middle of a joined packet. */
    return progress->borrowed || decode_up_to(walk, chunk->stored.size);
}

void walk_packets(struct recording *recording, const struct packet_visitor *visitor)
{
    struct walk walk = {.recording = recording, .decoder = recording->decoder, .visitor = visitor};
    struct progress *streams = xcalloc(recording->streams.count, sizeof *streams);

    array_each (chunk, &recording->chunks) {
        walk.chunk = chunk;
        walk.progress = &streams[chunk->stream];
        if (visitor->chunk(visitor->context, chunk) && walk.decoder && !decode_chunk(&walk))
            break;
    }
    for (size_t i = 0; i < recording->streams.count; i++)
        free(streams[i].state);
    free(streams);
    window_free(&walk.window);
}
