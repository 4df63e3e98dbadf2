#include "src/decode/stats.h"

#include <string.h>
#include <sys/param.h>

void gleanings_clear(struct gleanings *gleanings, const struct topic *topics, uint64_t mark_stride)
{
    for (size_t i = 0; topics && topics[i].key; i++) {
        if (!gleanings->topics[i].recent)
            gleanings->topics[i].recent = xcalloc(1U << RECENT_BITS, sizeof(uint32_t));
        gleanings->topics[i].count = 0;
    }
    memset(gleanings->packets, 0, sizeof gleanings->packets);
    gleanings->readings.count = gleanings->marks.count = 0;
    gleanings->overflows = gleanings->last.count = gleanings->next_mark = 0;
    gleanings->mark_stride = mark_stride;
}

void gleanings_free(struct gleanings *gleanings)
{
    for (size_t i = 0; i < TOPIC_LIMIT; i++) {
        free(gleanings->topics[i].items);
        free(gleanings->topics[i].recent);
    }
    free(gleanings->readings.items);
    free(gleanings->marks.items);
}

void hits_grow(struct hits *hits)
{
    hits->capacity = MAX(2 * hits->capacity, 256);
    hits->items = xreallocarray(hits->items, hits->capacity, sizeof *hits->items);
}

void add_time_mark(struct gleanings *gleanings, uint64_t position)
{
    *array_push(&gleanings->marks) = (struct time_mark){
        gleanings->last_ticks, position, losses_gleaned(gleanings), gleanings->last_beats};
    gleanings->next_mark = position + gleanings->mark_stride;
}

size_t last_target_count(const struct last_targets *last)
{
    return MIN(last->count, LAST_TARGET_LIMIT);
}

struct target last_target_at(const struct last_targets *last, size_t index)
{
    return last->items[(last->count - last_target_count(last) + index) % LAST_TARGET_LIMIT];
}
