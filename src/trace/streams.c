/* Links each buffer's chunks, and removes their padding and the overlap between snapshots. */
#include "src/trace/streams.h"

#include <sys/param.h>

static int compare_buffers(const struct chunk *left, const struct chunk *right)
{
    const int order = stream_key_compare(left->key, right->key);

    return order ? order : compare_u64(left->buffer, right->buffer);
}

static int compare_chunks(const void *left_pointer, const void *right_pointer)
{
    const struct chunk *left = *(struct chunk *const *)left_pointer;
    const struct chunk *right = *(struct chunk *const *)right_pointer;
    const int order = compare_buffers(left, right);

    return order ? order : compare_u64((uintptr_t)left, (uintptr_t)right);
}

/* Returns how many leading bytes of `next` equal the bytes of `chunk` from offset `start`. */
static uint64_t count_matching(struct recording_input *input, const struct chunk *chunk,
                               uint64_t start, const struct chunk *next)
{
    const uint64_t most = MIN(chunk->size - start, next->size);
    uint8_t old[8 * 1024], new[sizeof old];
    uint64_t matching = 0;

    while (matching < most) {
        const size_t size = (size_t)MIN(most - matching, sizeof old);

        if (!chunk_read(input, chunk, start + matching, old, size) ||
            !chunk_read(input, next, matching, new, size))
            break;
        if (memcmp(old, new, size) != 0) {
            for (size_t i = 0; old[i] == new[i]; i++)
                matching++;
            break;
        }
        matching += size;
    }
    return matching;
}

static void continue_chunk(struct chunk *chunk, uint64_t size, struct chunk *next)
{
    chunk->size = size;
    chunk->repeated = MIN(chunk->repeated, size);
    chunk->is_continued = true;
    next->continues = true;
}

/*
 * A snapshot can begin with the end of the previous snapshot. perf may store offsets within the AUX
 * buffer, which do not show how often the buffer has wrapped, so compare the bytes to confirm an
 * overlap.
 */
static void link_overlapping(struct aux_index *index, struct recording_input *input,
                             struct chunk *chunk, struct chunk *next)
{
    uint64_t start = next->stream_offset - chunk->stream_offset;

    if (start >= chunk->size)
        start += chunk->size;
    if (start >= chunk->size)
        return;

    const uint64_t matching = count_matching(input, chunk, start, next);
    if (matching >= RECORD_ALIGNMENT && chunk->size - (start + matching) < RECORD_ALIGNMENT) {
        continue_chunk(chunk, start + matching, next);
        next->repeated = matching;
        index->repeated_bytes += matching;
    }
}

/* The size of a chunk without the zeros that auxcap has appended for perf's sake. */
static uint64_t size_without_spare(struct recording_input *input, const struct chunk *chunk,
                                   size_t spare_size)
{
    static const uint8_t zeros[32];
    uint8_t last[sizeof zeros];
    const bool has_spare = spare_size && spare_size <= MIN(chunk->size, sizeof last) &&
                           chunk_read(input, chunk, chunk->size - spare_size, last, spare_size) &&
                           memcmp(last, zeros, spare_size) == 0;

    return chunk->size - (has_spare ? spare_size : 0);
}

/* Only the next chunk's offset reveals how many of a chunk's last bytes are padding. */
static void link_chunks(struct aux_index *index, struct recording_input *input,
                        struct stream_rules rules, struct chunk *chunk, struct chunk *next)
{
    const uint64_t distance = next->stream_offset - chunk->stream_offset;
    const bool is_at_end = distance <= chunk->stored.size &&
                           chunk->stored.size - distance < RECORD_ALIGNMENT &&
                           (distance || !chunk->stored.size);

    chunk->next = (uint32_t)(next - index->chunks.items);
    if (chunk->in_sample || next->in_sample)
        next->stream_offset = chunk->stream_offset + chunk->size;
    else if (is_at_end ||
             (rules.spare_size && distance == size_without_spare(input, chunk, rules.spare_size)))
        continue_chunk(chunk, distance, next);
    else if (rules.may_overlap)
        link_overlapping(index, input, chunk, next);
}

/* For the last chunk of a stream that ends on a multiple of 8 bytes. A cut chunk has no padding. */
static void drop_padding(struct chunk *chunk)
{
    if (chunk->size && chunk->size % RECORD_ALIGNMENT == 0)
        chunk->size -= chunk->stream_offset % RECORD_ALIGNMENT;
    chunk->repeated = MIN(chunk->repeated, chunk->size);
}

static void join_chunks(struct aux_index *index, struct recording_input *input,
                        struct stream_rules rules)
{
    ARRAY_OF(struct chunk *) sorted = {0};

    array_each (chunk, &index->chunks)
        *array_push(&sorted) = chunk;
    array_sort(&sorted, compare_chunks);
    for (size_t i = 0; i < sorted.count; i++) {
        struct chunk *chunk = sorted.items[i];

        if (i && compare_buffers(sorted.items[i - 1], chunk) == 0)
            link_chunks(index, input, rules, sorted.items[i - 1], chunk);
        else
            *array_push(&index->streams) =
                (struct stream){chunk->key, (uint32_t)(chunk - index->chunks.items)};
        chunk->stream = (uint32_t)(index->streams.count - 1);
        index->aux_bytes += chunk->stored.size;
    }
    for (size_t i = sorted.count; i-- > 0;) {
        struct chunk *chunk = sorted.items[i];

        if (!chunk->is_continued && rules.whole_words) {
            chunk->size = size_without_spare(input, chunk, rules.spare_size);
            drop_padding(chunk);
        }
        chunk->run_size = chunk->size;
        if (chunk->is_continued)
            chunk->run_size += sorted.items[i + 1]->run_size - sorted.items[i + 1]->repeated;
    }
    free(sorted.items);
}

/* A sample_id can name both a CPU and a thread. The kind of buffer decides which is the key. */
static void assign_keys(struct aux_index *index)
{
    const bool per_thread = index->streams.count && index->streams.items[0].key.cpu < 0;

    array_each (start, &index->starts)
        start->key = stream_key_of(per_thread ? -1 : start->key.cpu, start->key.tid);
    array_each (range, &index->ranges)
        range->key = stream_key_of(per_thread ? -1 : range->cpu, range->key.tid);
    aux_ranges_sort(&index->ranges);
}

/* A recorder writes a snapshot within one round, and writes each buffer once. */
static void number_snapshots(struct aux_index *index)
{
    AUTO_FREE uint32_t *last_of_stream = xcalloc(index->streams.count + 1, sizeof *last_of_stream);
    uint32_t number = 1, last_round = index->chunks.count ? index->chunks.items->snapshot : 0;

    array_each (chunk, &index->chunks) {
        number += chunk->snapshot != last_round || last_of_stream[chunk->stream] == number;
        last_round = chunk->snapshot;
        chunk->snapshot = last_of_stream[chunk->stream] = number;
    }
}

void streams_build(struct aux_index *index, struct recording_input *input,
                   struct stream_rules rules)
{
    join_chunks(index, input, rules);
    assign_keys(index);
    if (!rules.has_triggers)
        number_snapshots(index);
}
