/* Chooses the boundaries of segments, and searches for the sync points between them. */
#include "src/trace/packets/segments.h"

#include <sys/param.h>

enum {
    SEARCH_LIMIT = 96 * 1024, /* more than the longest sync period that CPUs offer */
    SEARCH_STEP = 4 * 1024,
};

struct splitter splitter_begin(struct recording *recording, const struct decoder *decoder,
                               uint64_t segment_size)
{
    return (struct splitter){.recording = recording,
                             .decoder = decoder,
                             .segment_size = segment_size,
                             .seeks_sync = xcalloc(recording->index.streams.count, sizeof(bool))};
}

void splitter_end(struct splitter *splitter)
{
    free(splitter->seeks_sync);
    free(splitter->fragments.items);
}

/*
 * Moves `at` to the next sync point before a gap. Returns false, with `at` at the end of the
 * search, if there is no sync point nearby.
 */
static bool seek_sync(const struct splitter *splitter, const struct segment *segment, uint64_t *at)
{
    const struct chunk *chunk = segment->chunk;
    const uint64_t end = (size_t)MIN(segment->contiguous_to, *at + SEARCH_LIMIT);
    uint8_t bytes[SEARCH_STEP + SYNC_SIZE_LIMIT];

    for (; *at < end; *at += SEARCH_STEP) {
        const size_t size = (size_t)MIN(segment->contiguous_to - *at, sizeof bytes);

        if (!chunk_read(&splitter->recording->input, chunk, *at, bytes, size))
            break;

        const size_t found =
            splitter->decoder->packets.find_sync(bytes, size, chunk->stream_offset + *at);
        if (found < size) {
            *at += found;
            return true;
        }
    }
    *at = end;
    return false;
}

/*
 * For a segment that does not start at a known packet boundary: ends the segment at the next sync
 * point. Returns false if the segment starts at a sync point after all.
 */
static bool end_at_sync(struct splitter *splitter, struct segment *segment)
{
    bool *seeks_sync = &splitter->seeks_sync[segment->chunk->stream];
    const bool found = seek_sync(splitter, segment, &segment->to);

    splitter->start = !found        ? SEGMENT_STARTS_MIDSTREAM
                      : *seeks_sync ? SEGMENT_STARTS_RESET
                                    : SEGMENT_STARTS_AT_SYNC;
    segment->skipped = *seeks_sync;
    *seeks_sync &= !found;
    if (!found || segment->to > segment->from)
        return true;
    segment->skipped = false;
    segment->start = splitter->start;
    return false;
}

/* A snapshot or a sample starts wherever the overwritten AUX buffer had wrapped. */
static bool starts_unsynced(const struct recording *recording, const struct chunk *chunk)
{
    return !chunk->continues && (chunk->in_sample || recording->info.snapshots);
}

static void split_bytes(struct splitter *splitter, struct segment *segment)
{
    const struct chunk *chunk = segment->chunk;
    const struct decoder *decoder = splitter->decoder;
    const bool has_syncs = decoder && decoder->packets.find_sync;
    const uint64_t gap = chunk_find_gap(&splitter->recording->index, chunk, segment->from + 1);
    bool *seeks_sync = &splitter->seeks_sync[chunk->stream];

    if (segment->opens_chunk && !chunk->continues)
        *seeks_sync =
            has_syncs && decoder->stats.roles.sync && starts_unsynced(splitter->recording, chunk);
    segment->contiguous_to = MIN(gap, chunk->size);

    const bool needs_sync = *seeks_sync || (segment->opens_chunk && chunk->continues);
    if (!has_syncs || !needs_sync || !end_at_sync(splitter, segment)) {
        segment->to =
            segment->from + MIN(segment->contiguous_to - segment->from, splitter->segment_size);
        splitter->start = has_syncs && seek_sync(splitter, segment, &segment->to)
                              ? SEGMENT_STARTS_AT_SYNC
                              : SEGMENT_STARTS_MIDSTREAM;
    }
    segment->ends_at_gap = segment->to == gap;
    segment->closes_chunk = segment->to == chunk->size;
}

static void split_fragment(struct splitter *splitter, struct segment *segment)
{
    const struct chunk *chunk = segment->chunk;

    if (segment->opens_chunk) {
        free(splitter->fragments.items);
        splitter->fragments = fragments_of(&splitter->recording->index, chunk);
        splitter->fragment = 0;
    }
    if (splitter->fragment < splitter->fragments.count) {
        segment->fragment = splitter->fragments.items[splitter->fragment++];
        segment->from = segment->fragment.position - chunk->stream_offset;
        segment->to = segment->from + segment->fragment.size;
        segment->ends_at_gap =
            chunk_find_gap(&splitter->recording->index, chunk, segment->to) == segment->to;
    }
    segment->start = SEGMENT_STARTS_RESET;
    segment->closes_chunk = splitter->fragment == splitter->fragments.count;
}

bool splitter_next(struct splitter *splitter, struct segment *segment)
{
    if (splitter->chunk == splitter->recording->index.chunks.count)
        return false;

    const struct chunk *chunk = &splitter->recording->index.chunks.items[splitter->chunk];
    if (!splitter->is_in_chunk) {
        splitter->position = chunk->repeated;
        splitter->start = chunk->continues ? SEGMENT_STARTS_MIDSTREAM : SEGMENT_STARTS_RESET;
    }
    *segment = (struct segment){.chunk = chunk,
                                .from = splitter->position,
                                .to = splitter->position,
                                .start = splitter->start,
                                .opens_chunk = !splitter->is_in_chunk};
    if (splitter->decoder && splitter->decoder->fragments)
        split_fragment(splitter, segment);
    else
        split_bytes(splitter, segment);
    splitter->position = segment->to;
    splitter->is_in_chunk = !segment->closes_chunk;
    splitter->chunk += segment->closes_chunk;
    return true;
}

void splitter_skip_chunk(struct splitter *splitter, const struct segment *last)
{
    splitter->chunk += !last->closes_chunk;
    splitter->is_in_chunk = false;
}
