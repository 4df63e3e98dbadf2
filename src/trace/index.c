/* Searches the AUX index, and reads the bytes of its chunks. */
#include "src/trace/index.h"

#include <sys/param.h>

void aux_index_free(struct aux_index *index)
{
    free(index->chunks.items);
    free(index->streams.items);
    free(index->starts.items);
    free(index->ranges.items);
    free(index->gaps.items);
    free(index->causes.items);
    free(index->layout.ids.items);
    free(index->layout.queues.items);
}

int stream_key_compare(struct stream_key left, struct stream_key right)
{
    /* Compare as unsigned numbers, so that -1 sorts last. */
    const int order = compare_u64((uint32_t)left.cpu, (uint32_t)right.cpu);

    return order ? order : compare_u64((uint32_t)left.tid, (uint32_t)right.tid);
}

struct stream_key stream_key_of(int32_t cpu, int32_t tid)
{
    return cpu >= 0 ? (struct stream_key){cpu, -1} : (struct stream_key){-1, MAX(tid, -1)};
}

static int compare_ranges(const void *left_range, const void *right_range)
{
    const struct aux_range *left = left_range;
    const struct aux_range *right = right_range;
    int order = stream_key_compare(left->key, right->key);

    order = order ? order : compare_u64(left->end, right->end);
    return order ? order : compare_u64(right->size, left->size);
}

void aux_ranges_sort(aux_range_list *ranges)
{
    array_sort(ranges, compare_ranges);
}

const struct aux_range *aux_ranges_find(const aux_range_list *ranges, struct stream_key key,
                                        uint64_t end)
{
    const struct aux_range wanted = {.key = key, .end = end, .size = UINT64_MAX};
    const size_t index = array_lower_bound(ranges, &wanted, compare_ranges);

    return index < ranges->count && stream_key_compare(ranges->items[index].key, key) == 0
               ? &ranges->items[index]
               : NULL;
}

uint64_t chunk_find_gap(const struct aux_index *index, const struct chunk *chunk, uint64_t from)
{
    const struct aux_range *gap =
        aux_ranges_find(&index->gaps, chunk->key, chunk->stream_offset + from);

    if (!gap || chunk->in_sample)
        return NO_GAP;

    const uint64_t position = gap->end - chunk->stream_offset;
    return position >= from && position <= chunk->size ? position : NO_GAP;
}

bool chunk_follows_overwritten(const struct aux_index *index, const struct chunk *chunk)
{
    const struct aux_range *gap = aux_ranges_find(&index->gaps, chunk->key, chunk->stream_offset);

    return gap && gap->end == chunk->stream_offset && gap->cause->effect == AUX_GAP_BEFORE;
}

bool chunk_read(struct recording_input *input, const struct chunk *chunk, uint64_t from,
                void *bytes, size_t size)
{
    return input_read(chunk->in_spool ? &input->spool : &input->file, chunk->stored.offset + from,
                      bytes, size);
}
