/* Builds the index of an excerpt. */
#include "src/trace/excerpt.h"

#include "src/decode/stats.h"
#include "src/trace/packets/decode_parallel.h"

#include <sys/param.h>

/* By chunk: its new bytes if it belongs to the snapshot, or leads into it without a gap; else 0. */
static uint64_t *chunk_sizes(const struct aux_index *index, uint32_t snapshot)
{
    uint64_t *sizes = xcalloc(index->chunks.count + 1, sizeof *sizes);
    AUTO_FREE bool *belongs = xcalloc(index->chunks.count + 1, sizeof *belongs);

    for (size_t i = index->chunks.count; i-- > 0;) {
        const struct chunk *chunk = &index->chunks.items[i];

        belongs[i] = snapshot == ALL_SNAPSHOTS || chunk->snapshot == snapshot ||
                     (chunk->is_continued && belongs[chunk->next]);
        sizes[i] = belongs[i] ? chunk->size - chunk->repeated : 0;
    }
    return sizes;
}

uint64_t *excerpt_stream_sizes(const struct aux_index *index, uint32_t snapshot)
{
    AUTO_FREE uint64_t *by_chunk = chunk_sizes(index, snapshot);
    uint64_t *sizes = xcalloc(index->streams.count + 1, sizeof *sizes);

    for (size_t i = 0; i < index->chunks.count; i++)
        sizes[index->chunks.items[i].stream] += by_chunk[i];
    return sizes;
}

/* A decoder cannot skip to a sync point that is no packet, so the cut must lie on that point. */
static uint64_t place_cut(struct recording *recording, const struct chunk *chunk, uint64_t offset)
{
    const struct decoder *decoder = recording->decoder;
    uint8_t bytes[4 * SYNC_SIZE_LIMIT];
    const size_t size = (size_t)MIN(chunk->size - offset, sizeof bytes);

    if (decoder->fragments)
        return MAX(offset - offset % FRAGMENT_FRAME_SIZE, chunk->repeated);
    if (decoder->stats.roles.sync || !chunk_read(&recording->input, chunk, offset, bytes, size))
        return offset;
    return offset + decoder->packets.find_sync(bytes, size, chunk->stream_offset + offset);
}

/*
 * A snapshot's new bytes can start in mid-packet, and the bytes that it repeats have a sync point.
 */
static void keep_chunk(struct aux_index *index, struct chunk chunk, uint64_t start, uint32_t *last)
{
    const uint32_t number = (uint32_t)index->chunks.count;

    if (*last == NO_CHUNK) {
        index->streams.items[chunk.stream].first_chunk = number;
        chunk.continues = false;
        chunk.repeated = start;
    } else {
        index->chunks.items[*last].next = number;
        index->chunks.items[*last].is_continued = chunk.continues;
    }
    chunk.next = NO_CHUNK;
    chunk.is_continued = false;
    index->aux_bytes += chunk.size - chunk.repeated;
    *array_push(&index->chunks) = chunk;
    *last = number;
}

/* Every stream has a chunk. */
static void add_empty_chunks(struct aux_index *index, const struct aux_index *whole,
                             uint32_t *lasts)
{
    for (size_t stream = 0; stream < whole->streams.count; stream++) {
        struct chunk empty = whole->chunks.items[whole->streams.items[stream].first_chunk];

        empty.stored.size = empty.size = empty.run_size = 0;
        if (lasts[stream] == NO_CHUNK)
            keep_chunk(index, empty, 0, &lasts[stream]);
    }
}

void excerpt_begin(struct excerpt *excerpt, struct recording *recording, uint32_t snapshot,
                   const uint64_t *budgets, const uint64_t *ends)
{
    const struct decoder *decoder = recording->decoder;
    const bool can_cut = decoder && (decoder->fragments || decoder->packets.find_sync);
    const struct aux_index *whole = &excerpt->whole;
    struct aux_index *index = &recording->index;
    AUTO_FREE uint64_t *sizes = chunk_sizes(index, snapshot);
    AUTO_FREE uint64_t *left = excerpt_stream_sizes(index, snapshot);
    AUTO_FREE uint32_t *lasts = xcalloc(index->streams.count + 1, sizeof *lasts);

    *excerpt = (struct excerpt){.is_cut = xcalloc(index->streams.count + 1, sizeof(bool)),
                                .whole = *index,
                                .had_snapshots = recording->info.snapshots};
    memset(&index->chunks, 0, sizeof index->chunks);
    memset(&index->streams, 0, sizeof index->streams);
    index->aux_bytes = 0;
    for (size_t stream = 0; stream < whole->streams.count; stream++) {
        *array_push(&index->streams) = whole->streams.items[stream];
        lasts[stream] = NO_CHUNK;
        left[stream] -= ends ? MIN(ends[stream], left[stream]) : 0;
        excerpt->available_bytes += left[stream];
        excerpt->is_cut[stream] = can_cut && left[stream] > budgets[stream];
        recording->info.snapshots |= excerpt->is_cut[stream];
    }
    array_each (chunk, &whole->chunks) {
        const size_t stream = chunk->stream;
        const uint64_t size = MIN(sizes[chunk - whole->chunks.items], left[stream]);
        struct chunk kept = *chunk;
        const uint64_t excess = can_cut ? left[stream] - MIN(left[stream], budgets[stream]) : 0;

        left[stream] -= size;
        excerpt->whole_bytes += chunk->size - chunk->repeated;
        if (chunk->repeated + size < chunk->size)
            kept.stored.size = kept.size = chunk->repeated + size;
        if (size > excess)
            keep_chunk(index, kept,
                       excess ? place_cut(recording, &kept, chunk->repeated + excess) : 0,
                       &lasts[stream]);
    }
    add_empty_chunks(index, whole, lasts);
    excerpt->bytes = MIN(index->aux_bytes, excerpt->available_bytes);
}

void excerpt_end(struct excerpt *excerpt, struct recording *recording)
{
    free(recording->index.chunks.items);
    free(recording->index.streams.items);
    free(excerpt->is_cut);
    recording->index = excerpt->whole;
    recording->info.snapshots = excerpt->had_snapshots;
}

struct late_search {
    const struct recording *recording;
    uint64_t time;
    struct segment_stats collected;
    bool *has_passed; /* by stream: a timestamp lay past the time */
    uint64_t *bytes;  /* by stream */
};

static size_t scan_packets(void *context, void *state, const struct byte_range *range)
{
    struct late_search *search = context;

    return search->recording->decoder->stats.scan(state, range, &search->collected);
}

static bool collect_packet(void *context, const struct packet *packet, int32_t cpu)
{
    struct late_search *search = context;

    (void)cpu;
    search->recording->decoder->stats.collect(packet, &search->collected);
    return true;
}

static void begin_segment(void *context, const struct segment *segment,
                          const struct chunk *previous)
{
    struct late_search *search = context;

    (void)segment, (void)previous;
    segment_stats_clear(&search->collected, search->recording->decoder->stats.metrics, UINT32_MAX);
}

static bool finish_segment(void *context, const struct segment *segment)
{
    struct late_search *search = context;
    const size_t stream = segment->chunk->stream;

    if (search->has_passed[stream])
        search->bytes[stream] += segment->to - segment->from;
    search->has_passed[stream] |= search->collected.marks.count &&
                                  tick_clock_time(&search->recording->info.clock,
                                                  search->collected.last_ticks) > search->time;
    return true;
}

uint64_t *excerpt_late_bytes(struct recording *recording, uint32_t snapshot, uint64_t time)
{
    enum { SEGMENT_SIZE = 32 * 1024, SEARCH_LIMIT = 32 * 1024 * 1024 };
    const size_t count = recording->index.streams.count + 1;

    if (!time || !recording->decoder || !recording->decoder->stats.scan ||
        !recording->info.clock.multiplier)
        return NULL;

    AUTO_FREE uint64_t *budgets = xcalloc(count, sizeof *budgets);
    struct late_search search = {recording, time, .has_passed = xcalloc(count, sizeof(bool)),
                                 .bytes = xcalloc(count, sizeof(uint64_t))};
    struct excerpt excerpt;

    for (size_t i = 0; i < count; i++)
        budgets[i] = SEARCH_LIMIT;
    excerpt_begin(&excerpt, recording, snapshot, budgets, NULL);
    decode_in_order(recording, recording->decoder,
                    &(struct decode_visitor){.context = &search,
                                             .segment_size = SEGMENT_SIZE,
                                             .sink = {NULL, scan_packets, collect_packet},
                                             .begin = begin_segment,
                                             .finish = finish_segment});
    excerpt_end(&excerpt, recording);
    segment_stats_free(&search.collected);
    free(search.has_passed);
    return search.bytes;
}
