/* Matches AUX records with chunks, to find the fragments of a format such as CoreSight. */
#include "src/trace/fragments.h"

#include <sys/param.h>

static bool is_raw(const struct aux_range *range)
{
    return (range->flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK) ==
           PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
}

/*
 * For a chunk whose AUX records were lost or never written. The format is that of the stream's
 * other AUX records, if there are any.
 */
static struct fragment whole_chunk(const struct aux_index *index, const struct chunk *chunk)
{
    const struct aux_range *other = aux_ranges_find(&index->ranges, chunk->key, 1);
    const bool raw = other ? is_raw(other) : index->layout.raw_by_default;

    return (struct fragment){chunk->stream, chunk->key.cpu, chunk->stream_offset + chunk->repeated,
                             chunk->size - chunk->repeated, raw};
}

/*
 * Before a transfer, TRBE skips to an aligned offset, and no AUX record covers the skipped bytes.
 */
static bool is_only_padding(const struct aux_index *index, const struct chunk *chunk)
{
    enum { LARGEST_ALIGNMENT = 2048 };
    const struct aux_range *before =
        aux_ranges_find(&index->ranges, chunk->key, chunk->stream_offset);

    return chunk->size < LARGEST_ALIGNMENT && before && is_raw(before) &&
           before->end == chunk->stream_offset;
}

fragment_list fragments_of(const struct aux_index *index, const struct chunk *chunk)
{
    fragment_list fragments = {0};
    uint64_t done = chunk->repeated;

    for (uint64_t end = done; end < chunk->size;) {
        const struct aux_range *range =
            aux_ranges_find(&index->ranges, chunk->key, chunk->stream_offset + end + 1);

        if (!range || range->end - chunk->stream_offset > chunk->size ||
            range->end - chunk->stream_offset <= end)
            break;
        end = range->end - chunk->stream_offset;

        /* A snapshot holds only the newest part of the AUX record's range. */
        const uint64_t size = MIN(range->size, end - done);
        if (!size)
            continue;
        *array_push(&fragments) =
            (struct fragment){chunk->stream, chunk->key.cpu >= 0 ? chunk->key.cpu : range->cpu,
                              range->end - size, size, is_raw(range)};
        done = end;
    }
    if (!fragments.count && chunk->size > chunk->repeated && !is_only_padding(index, chunk))
        *array_push(&fragments) = whole_chunk(index, chunk);
    return fragments;
}

/* Records the chunk's formats in its queue, and returns the total size of the chunk's fragments. */
static uint64_t survey_chunk(struct aux_index *index, const struct chunk *chunk)
{
    struct trace_queue *queue = &index->layout.queues.items[chunk->stream];
    fragment_list fragments = fragments_of(index, chunk);
    uint64_t covered = 0;

    array_each (fragment, &fragments) {
        queue->has_raw |= fragment->raw;
        queue->has_frames |= !fragment->raw;
        covered += fragment->size;
    }
    free(fragments.items);
    if (chunk->stored.size - chunk->repeated - covered >= RECORD_ALIGNMENT)
        index->undescribed_bytes += chunk->size - chunk->repeated - covered;
    return covered;
}

uint64_t fragments_survey(struct aux_index *index)
{
    uint64_t found = 0;

    array_each (stream, &index->streams)
        array_push(&index->layout.queues)->cpu = stream->key.cpu;
    array_each (chunk, &index->chunks)
        found += survey_chunk(index, chunk);
    return found;
}
