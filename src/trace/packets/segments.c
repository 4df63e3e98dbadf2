#include "src/trace/packets/segments.h"

#include "src/trace/streams.h"

#include <sys/param.h>

enum {
    SEARCH_LIMIT = 96 * 1024, /* beyond the longest period of sync points that CPUs offer */
    SEARCH_STEP = 4 * 1024,
};

struct cutter cutter_begin(struct recording *recording, const struct decoder *decoder,
                           uint64_t piece_size)
{
    return (struct cutter){.recording = recording,
                           .decoder = decoder,
                           .piece_size = piece_size,
                           .seeks_sync = xcalloc(recording->streams.count, sizeof(bool))};
}

void cutter_end(struct cutter *cutter)
{
    free(cutter->seeks_sync);
    free(cutter->fragments.items);
}

/* Moves `at` to the next sync point in the piece's unbroken bytes, or as far as it has looked. */
static bool seek_sync(const struct cutter *cutter, const struct piece *piece, uint64_t *at)
{
    const struct chunk *chunk = piece->chunk;
    const uint64_t end = MIN(piece->unbroken_to, *at + SEARCH_LIMIT);
    uint8_t bytes[SEARCH_STEP + SYNC_SIZE_LIMIT];

    for (; *at < end; *at += SEARCH_STEP) {
        const size_t size = MIN(piece->unbroken_to - *at, sizeof bytes);

        if (!input_read(chunk_input(cutter->recording, chunk), chunk->stored.offset + *at, bytes,
                        size))
            break;

        const size_t found = cutter->decoder->find_sync(bytes, size, chunk->stream_offset + *at);
        if (found < size) {
            *at += found;
            return true;
        }
    }
    *at = end;
    return false;
}

/* Whether packets that are read from the chunk's first byte on end at `sync`. */
static bool is_met_from_start(const struct cutter *cutter, const struct chunk *chunk, uint64_t sync)
{
    const struct decoder *decoder = cutter->decoder;
    AUTO_FREE void *state = xcalloc(1, decoder->state_size);
    uint8_t bytes[SYNC_SIZE_LIMIT];
    const size_t size = MIN(chunk->size, sizeof bytes);
    size_t at = 0;

    if (sync > size / 2 ||
        !input_read(chunk_input(cutter->recording, chunk), chunk->stored.offset, bytes, size))
        return true;
    if (decoder->start)
        decoder->start(state, size);
    for (struct packet packet; at < sync; at += packet.size) {
        if (!decoder->next(state, bytes + at, size - at, chunk->stream_offset + at, &packet))
            return true;
    }
    return at == sync;
}

/*
 * perf lists a sample from its first byte, and misses a sync point that a cut packet seems to run
 * into. So that the two count alike, auxcap passes over that one too, unless it is the only one.
 */
static void agree_with_perf(const struct cutter *cutter, struct piece *piece)
{
    uint64_t later = piece->to + cutter->decoder->longest_packet;

    if (!is_met_from_start(cutter, piece->chunk, piece->to) && seek_sync(cutter, piece, &later))
        piece->to = later;
}

/* For a piece whose start is no good unless a sync point is there. False if one is. */
static bool cut_up_to_sync(struct cutter *cutter, struct piece *piece)
{
    bool *seeks_sync = &cutter->seeks_sync[piece->chunk->stream];
    const bool found = seek_sync(cutter, piece, &piece->to);

    if (found && piece->chunk->in_sample)
        agree_with_perf(cutter, piece);
    cutter->start = !found ? STARTS_MIDWAY : *seeks_sync ? STARTS_AFRESH : STARTS_AT_SYNC;
    piece->skipped = *seeks_sync;
    *seeks_sync &= !found;
    if (!found || piece->to > piece->from)
        return true;
    piece->skipped = false;
    piece->start = cutter->start;
    return false;
}

static void cut_bytes(struct cutter *cutter, struct piece *piece)
{
    const struct chunk *chunk = piece->chunk;
    const struct decoder *decoder = cutter->decoder;
    const bool has_syncs = decoder && decoder->find_sync;
    const uint64_t gap = find_gap(cutter->recording, chunk, piece->from + 1);
    bool *seeks_sync = &cutter->seeks_sync[chunk->stream];

    if (piece->opens_chunk && !chunk->continues)
        *seeks_sync =
            has_syncs && decoder->roles.sync && chunk_starts_blind(cutter->recording, chunk);
    piece->unbroken_to = MIN(gap, chunk->size);

    const bool starts_badly = *seeks_sync || (piece->opens_chunk && chunk->continues);
    if (!has_syncs || !starts_badly || !cut_up_to_sync(cutter, piece)) {
        piece->to = piece->from + MIN(piece->unbroken_to - piece->from, cutter->piece_size);
        cutter->start =
            has_syncs && seek_sync(cutter, piece, &piece->to) ? STARTS_AT_SYNC : STARTS_MIDWAY;
    }
    piece->ends_at_gap = piece->to == gap;
    piece->closes_chunk = piece->to == chunk->size;
}

static void cut_fragment(struct cutter *cutter, struct piece *piece)
{
    const struct chunk *chunk = piece->chunk;

    if (piece->opens_chunk) {
        free(cutter->fragments.items);
        cutter->fragments = fragments_of(cutter->recording, chunk);
        cutter->fragment = 0;
    }
    if (cutter->fragment < cutter->fragments.count) {
        piece->fragment = cutter->fragments.items[cutter->fragment++];
        piece->from = piece->fragment.position - chunk->stream_offset;
        piece->to = piece->from + piece->fragment.size;
        piece->ends_at_gap = find_gap(cutter->recording, chunk, piece->to) == piece->to;
    }
    piece->start = STARTS_AFRESH;
    piece->closes_chunk = cutter->fragment == cutter->fragments.count;
}

bool cutter_next(struct cutter *cutter, struct piece *piece)
{
    if (cutter->chunk == cutter->recording->chunks.count)
        return false;

    const struct chunk *chunk = &cutter->recording->chunks.items[cutter->chunk];
    if (!cutter->is_in_chunk) {
        cutter->position = chunk->repeated;
        cutter->start = chunk->continues ? STARTS_MIDWAY : STARTS_AFRESH;
    }
    *piece = (struct piece){.chunk = chunk,
                            .from = cutter->position,
                            .to = cutter->position,
                            .start = cutter->start,
                            .opens_chunk = !cutter->is_in_chunk};
    if (cutter->decoder && cutter->decoder->fragments)
        cut_fragment(cutter, piece);
    else
        cut_bytes(cutter, piece);
    cutter->position = piece->to;
    cutter->is_in_chunk = !piece->closes_chunk;
    cutter->chunk += piece->closes_chunk;
    return true;
}

void cutter_skip_chunk(struct cutter *cutter, const struct piece *last)
{
    cutter->chunk += !last->closes_chunk;
    cutter->is_in_chunk = false;
}
