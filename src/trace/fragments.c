#include "src/trace/fragments.h"

#include "src/trace/streams.h"

#include <sys/param.h>

static bool is_raw(const struct transfer *transfer)
{
    return (transfer->flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK) ==
           PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
}

/* For a chunk whose AUX records were lost, or never written: as the buffer's others, if any. */
static struct fragment whole_chunk(const struct recording *recording, const struct chunk *chunk)
{
    const struct transfer *other = first_transfer(&recording->transfers, chunk->owner, 1);
    const bool raw = other ? is_raw(other) : recording->layout.raw_by_default;

    return (struct fragment){chunk->stream, chunk->owner.cpu, chunk->stream_offset, chunk->size,
                             raw};
}

fragment_list fragments_of(const struct recording *recording, const struct chunk *chunk)
{
    fragment_list fragments = {0};
    uint64_t done = 0;

    for (uint64_t end = 0; end < chunk->size;) {
        const struct transfer *transfer =
            first_transfer(&recording->transfers, chunk->owner, chunk->stream_offset + end + 1);

        if (!transfer || transfer->end - chunk->stream_offset > chunk->size ||
            transfer->end - chunk->stream_offset <= end)
            break;
        end = transfer->end - chunk->stream_offset;

        /* A snapshot has only the newest part of what its record covers. */
        const uint64_t size = MIN(transfer->size, end - done);
        if (!size)
            continue;
        *array_push(&fragments) = (struct fragment){
            chunk->stream, chunk->owner.cpu >= 0 ? chunk->owner.cpu : transfer->cpu,
            transfer->end - size, size, is_raw(transfer)};
        done = end;
    }
    if (!fragments.count && chunk->size)
        *array_push(&fragments) = whole_chunk(recording, chunk);
    return fragments;
}

/* Notes the chunk's formats in its queue, and returns how many bytes its fragments have. */
static uint64_t survey_chunk(struct recording *recording, const struct chunk *chunk)
{
    struct queue *queue = &recording->layout.queues.items[chunk->stream];
    fragment_list fragments = fragments_of(recording, chunk);
    uint64_t covered = 0;

    array_each (fragment, &fragments) {
        queue->has_raw |= fragment->raw;
        queue->has_frames |= !fragment->raw;
        covered += fragment->size;
    }
    free(fragments.items);
    if (chunk->stored.size - covered >= RECORD_ALIGNMENT)
        recording->undescribed_bytes += chunk->size - covered;
    return covered;
}

uint64_t fragments_prepare(struct recording *recording, struct problems *problems)
{
    struct trace_layout *layout = &recording->layout;
    uint64_t found = 0;

    layout->info = &recording->facts.info;
    layout->raw_by_default = recording->decoder->fragments->is_raw_by_default(layout->info);
    array_each (stream, &recording->streams)
        array_push(&layout->queues)->cpu = stream->owner.cpu;
    array_each (chunk, &recording->chunks)
        found += survey_chunk(recording, chunk);
    recording->session =
        recording->decoder->fragments->open(layout, recording->input.name, problems);
    return found;
}
