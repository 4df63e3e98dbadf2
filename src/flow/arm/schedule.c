/* Lists and sorts the fragments. CPUs that share a sink write their trace to any of its buffers. */
#include "src/flow/arm/schedule.h"

#include "src/decode/aux_causes.h"
#include "src/decode/cs_etm/cs_etm.h"
#include "src/decode/cs_etm/frames.h"
#include "src/decode/cs_etm/opencsd.h"

#include <sys/param.h>

/* A buffer's fragments so far. */
struct buffer_state {
    uint64_t order;
    bool is_broken;
};

static const struct aux_range *range_ending_at(const aux_range_list *ranges, struct stream_key key,
                                               uint64_t end)
{
    const struct aux_range *range = aux_ranges_find(ranges, key, end);

    return range && range->end == end ? range : NULL;
}

static void add_fragment(fragment_schedule *schedule, const struct recording *recording,
                         const struct chunk *chunk, struct fragment fragment,
                         struct buffer_state *buffer)
{
    const struct aux_index *index = &recording->index;
    const struct file_event *event = recording_trace_event(recording);
    const uint64_t end = fragment.position + fragment.size;
    const struct aux_range *range = range_ending_at(&index->ranges, chunk->key, end);
    const struct aux_range *before = range_ending_at(&index->gaps, chunk->key, fragment.position);
    const struct aux_range *after = range_ending_at(&index->gaps, chunk->key, end);

    buffer->order = MAX(buffer->order, range ? range->time : chunk->time);
    *array_push(schedule) = (struct scheduled_fragment){
        .fragment = fragment,
        .chunk = chunk,
        .time = range && event && (event->sample_type & PERF_SAMPLE_TIME) ? range->time : 0,
        .order = buffer->order,
        .tid = range ? range->tid : -1,
        .follows_loss = buffer->is_broken || (before && before->cause->effect == AUX_GAP_BEFORE),
        .ends_in_loss = after && after->cause->effect != AUX_GAP_BEFORE,
        .ends_in_pause = range && (range->flags & PERF_AUX_FLAG_COLLISION),
        .continues = !range && chunk->continues};
    buffer->is_broken = false;
}

static void add_buffer(fragment_schedule *schedule, const struct recording *recording,
                       const struct stream *stream)
{
    struct buffer_state buffer = {0};

    for (uint32_t i = stream->first_chunk; i != NO_CHUNK;) {
        const struct chunk *chunk = &recording->index.chunks.items[i];
        fragment_list fragments = fragments_of(&recording->index, chunk);

        buffer.is_broken |= i != stream->first_chunk && !chunk->continues;
        array_each (fragment, &fragments)
            add_fragment(schedule, recording, chunk, *fragment, &buffer);
        free(fragments.items);
        i = chunk->next;
    }
}

static int compare_fragments(const void *left_fragment, const void *right_fragment)
{
    const struct scheduled_fragment *left = left_fragment, *right = right_fragment;

    return compare_u64(left->order, right->order)
               ?: compare_u64((uintptr_t)left->chunk, (uintptr_t)right->chunk)
               ?: compare_u64(left->fragment.position, right->fragment.position);
}

fragment_schedule fragment_schedule_of(const struct recording *recording)
{
    fragment_schedule schedule = {0};

    array_each (stream, &recording->index.streams)
        add_buffer(&schedule, recording, stream);
    array_sort(&schedule, compare_fragments);
    return schedule;
}

size_t scheduled_fragment_read(struct recording *recording,
                               const struct scheduled_fragment *scheduled, uint64_t from,
                               uint8_t *bytes)
{
    const size_t size = (size_t)MIN(scheduled->fragment.size - from, FRAGMENT_BLOCK_SIZE);
    const uint64_t start = scheduled->fragment.position - scheduled->chunk->stream_offset;

    return chunk_read(&recording->input, scheduled->chunk, start + from, bytes, size) ? size : 0;
}

static void note_first_ticks(void *ticks, const struct etm_element *element)
{
    if (element->kind == ETM_TIMESTAMP && !*(uint64_t *)ticks)
        *(uint64_t *)ticks = element->value;
}

uint64_t scheduled_fragment_first_ticks(struct recording *recording,
                                        const struct scheduled_fragment *scheduled)
{
    const struct trace_id_map *map =
        cs_etm_session_map(recording->session, scheduled->fragment.queue);
    uint8_t block[FRAGMENT_BLOCK_SIZE];
    const size_t size =
        scheduled->fragment.raw ? 0 : scheduled_fragment_read(recording, scheduled, 0, block);
    struct opencsd_follower *decoder = NULL;
    struct frame_reader frames = {0};
    struct frame_part part;
    uint64_t ticks = 0;
    uint8_t id = 0;

    while (!ticks && frame_reader_next(&frames, block, size, &part)) {
        if (!id && part.size && map->sources[part.id]) {
            id = part.id;
            decoder = opencsd_follower_create(
                map->sources[id], (struct etm_element_output){&ticks, note_first_ticks, NULL});
        }
        if (decoder && part.id == id)
            opencsd_follower_feed(decoder, part.bytes, part.size);
    }
    if (decoder)
        opencsd_follower_finish(decoder);
    opencsd_follower_destroy(decoder);
    return ticks;
}
