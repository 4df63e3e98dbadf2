#include "src/capture/perf/snapshot.h"

#include "pmu/base/number.h"

#include <string.h>
#include <sys/param.h>

enum { BLOCKS = 256 };

/* The `size` bytes before `head`, in a ring of which `length` bytes are used. */
static struct span span_before(const struct ring *ring, uint64_t length, uint64_t head,
                               uint64_t size)
{
    const uint64_t wrapped = size > head ? size - head : 0;

    return (struct span){{{ring->bytes + length - wrapped, wrapped},
                          {ring->bytes + head - (size - wrapped), size - wrapped}}};
}

/* It is 0 for zeros, which is how a ring starts. */
static uint64_t block_sum(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0;

    for (uint64_t word; size; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum = scramble(sum ^ word ^ sum >> 32);
    }
    return sum;
}

/*
 * A head that is only a position does not show whether the trace has gone all the way round. It has
 * if anything has changed beyond the `advance` that the head does show.
 */
static bool has_lapped(struct snapshot_memory *memory, const struct ring *ring, uint64_t length,
                       uint64_t advance)
{
    const uint64_t size = ring->size / BLOCKS;
    bool has_witness = false, changed = false;

    if (!memory->block_sums)
        memory->block_sums = xcalloc(BLOCKS, sizeof *memory->block_sums);
    for (uint64_t block = 0; block < BLOCKS; block++) {
        const uint64_t sum = block_sum(ring->bytes + block * size, size);
        const uint64_t distance = (block * size + length - memory->head) % length;

        if (distance >= advance && distance + size <= length) {
            has_witness = true;
            changed |= sum != memory->block_sums[block];
        }
        memory->block_sums[block] = sum;
    }
    /* With no whole block left to tell, only a fresh ring's zeros can. */
    for (uint64_t at = advance; !has_witness && at < length; at++)
        changed |= memory->end || ring->bytes[at];
    return changed;
}

/* How many bytes before its end the last sync point of a span starts; 0 if there is none. */
static uint64_t last_sync_point(struct span span, const char *mark)
{
    const size_t size = span_size(span), length = strlen(mark);
    char found[32];

    for (size_t back = length; back <= size; back++) {
        span_copy(span, size - back, found, length);
        if (memcmp(found, mark, length) == 0)
            return back;
    }
    return 0;
}

static struct snapshot take_by_position(struct snapshot_memory *memory, const struct ring *ring,
                                        const struct family *family, uint64_t limit)
{
    const struct snapshot_rule *rule = family->snapshots;
    const uint64_t unit = MAX(family->record_size, 1);
    const uint64_t length = ring->size - ring->size % unit;
    const uint64_t head = ring_head(ring) % length;
    const uint64_t advance = (head + length - memory->head) % length;
    const bool lapped = has_lapped(memory, ring, length, advance);
    /* Going back to the last sync point makes the new bytes readable from their start. */
    uint64_t size = advance ? MIN(advance + memory->resume, length) : 0;

    if (lapped)
        size = rule->starts_at_halves ? length - (length - head) % (length / 2) : length;
    memory->head = head;
    memory->end += advance + (lapped ? length : 0);
    size = MIN(MIN(size, memory->end), limit - limit % unit);

    const struct snapshot snapshot = {span_before(ring, length, head, size), memory->end - size};
    if (size && rule->sync_mark)
        memory->resume = last_sync_point(snapshot.bytes, rule->sync_mark);
    return snapshot;
}

struct snapshot snapshot_take(struct snapshot_memory *memory, const struct ring *ring,
                              const struct family *family, uint64_t limit)
{
    enum { FRAME_SIZE = 16 };

    if (!family->snapshots->head_counts)
        return take_by_position(memory, ring, family, limit);

    const uint64_t head = ring_head(ring);
    const uint64_t size = MIN(head - memory->end, MIN(ring->size, limit - limit % FRAME_SIZE));

    memory->end = head;
    return (struct snapshot){span_before(ring, ring->size, head % ring->size, size), head - size};
}

void snapshot_note_fragment(struct snapshot_memory *memory, const struct ring *ring,
                            struct marked_fragment fragment)
{
    size_t kept = 0;

    /* Tidying only when the oldest is two rings old keeps the cost for each fragment small. */
    if (memory->fragments.count && fragment.end - memory->fragments.items[0].end > 2 * ring->size) {
        array_each (old, &memory->fragments) {
            if (fragment.end - old->end < ring->size)
                memory->fragments.items[kept++] = *old;
        }
        memory->fragments.count = kept;
    }
    *array_push(&memory->fragments) = fragment;
}

void snapshot_memory_free(struct snapshot_memory *memory)
{
    free(memory->block_sums);
    free(memory->fragments.items);
}
