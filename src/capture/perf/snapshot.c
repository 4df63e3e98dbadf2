/*
 * Selects the bytes of a snapshot, whether the driver's aux_head is a byte count or a ring offset.
 */
#include "src/capture/perf/snapshot.h"

#include "pmu/base/number.h"

#include <string.h>
#include <sys/param.h>

enum { BLOCKS = 256 };

/* The `size` bytes before `head`, in a ring of which `length` bytes are used. */
static struct span span_before(const struct ring *ring, uint64_t length, uint64_t head,
                               uint64_t size)
{
    const size_t wrapped = size > head ? (size_t)(size - head) : 0;

    return (struct span){{{ring->bytes + length - wrapped, wrapped},
                          {ring->bytes + head - (size - wrapped), (size_t)size - wrapped}}};
}

/* The checksum of zeros is 0, which matches a new ring. */
static uint64_t block_sum(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0;

    for (uint64_t word; size; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum = hash64(sum ^ word ^ sum >> 32);
    }
    return sum;
}

/*
 * An aux_head that is a ring offset does not show whether the trace has wrapped all the way around.
 * The trace has wrapped if any byte has changed outside the `advance` that the head shows.
 */
static bool has_lapped(struct snapshot_state *state, const struct ring *ring, uint64_t length,
                       uint64_t advance)
{
    const size_t size = ring->size / BLOCKS;
    bool has_spare_block = false, changed = false;

    if (!state->block_sums)
        state->block_sums = xcalloc(BLOCKS, sizeof *state->block_sums);
    for (uint64_t block = 0; block < BLOCKS; block++) {
        const uint64_t sum = block_sum(ring->bytes + block * size, size);
        const uint64_t distance = (block * size + length - state->head) % length;

        if (distance >= advance && distance + size <= length) {
            has_spare_block = true;
            changed |= sum != state->block_sums[block];
        }
        state->block_sums[block] = sum;
    }
    /* If no whole block lies outside the advance, only a new ring's zeros can rule out a wrap. */
    for (uint64_t at = advance; !has_spare_block && at < length; at++)
        changed |= state->end || ring->bytes[at];
    return changed;
}

/* The distance from a span's last sync point to its end; 0 if the span has no sync point. */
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

uint64_t snapshot_ring_length(const struct ring *ring, const struct family *family)
{
    return ring->size - ring->size % MAX(family->caps.record_size, 1);
}

static struct snapshot take_by_position(struct snapshot_state *state, const struct ring *ring,
                                        const struct family *family, uint64_t limit)
{
    const struct snapshot_rule *rule = family->caps.snapshots;
    const uint64_t unit = MAX(family->caps.record_size, 1);
    const uint64_t length = snapshot_ring_length(ring, family);
    const uint64_t head = ring_head(ring) % length;
    const uint64_t advance = (head + length - state->head) % length;
    const bool lapped = has_lapped(state, ring, length, advance);
    /* Going back to the last sync point makes the new bytes readable from their start. */
    uint64_t size = advance ? MIN(advance + state->resume, length) : 0;

    if (lapped)
        size = rule->starts_at_halves ? length - (length - head) % (length / 2) : length;
    state->head = head;
    state->end += advance + (lapped ? length : 0);
    size = MIN(MIN(size, state->end), limit - limit % unit);

    const struct snapshot snapshot = {span_before(ring, length, head, size), state->end - size};
    if (size && rule->sync_mark)
        state->resume = last_sync_point(snapshot.bytes, rule->sync_mark);
    return snapshot;
}

struct snapshot snapshot_take(struct snapshot_state *state, const struct ring *ring,
                              const struct family *family, uint64_t limit)
{
    enum { FRAME_SIZE = 16 };

    if (!family->caps.snapshots->head_counts)
        return take_by_position(state, ring, family, limit);

    const uint64_t head = ring_widen(ring_head(ring), MAX(state->end, state->noted_end));
    const uint64_t size = MIN(head - state->end, MIN(ring->size, limit - limit % FRAME_SIZE));

    state->end = head;
    return (struct snapshot){span_before(ring, ring->size, head % ring->size, size), head - size};
}

void snapshot_skip_to(struct snapshot_state *state, const struct ring *ring,
                      const struct family *family, uint64_t head)
{
    if (family->caps.snapshots->head_counts) {
        state->end = MAX(state->end, head);
        return;
    }

    /* The checksums are renewed, so that only a lap from now on makes the whole ring count. */
    const uint64_t length = snapshot_ring_length(ring, family);
    const uint64_t advance = (head + length - state->head) % length;
    state->end += advance + (has_lapped(state, ring, length, advance) ? length : 0);
    state->head = head;
    state->resume = 0;
}

void snapshot_note_fragment(struct snapshot_state *state, const struct ring *ring,
                            struct aux_fragment fragment)
{
    size_t kept = 0;

    /* Pruning only when the oldest fragment is two rings old keeps the cost per fragment small. */
    if (state->fragments.count && fragment.end - state->fragments.items[0].end > 2 * ring->size) {
        array_each (old, &state->fragments) {
            if (fragment.end - old->end < ring->size)
                state->fragments.items[kept++] = *old;
        }
        state->fragments.count = kept;
    }
    *array_push(&state->fragments) = fragment;
    state->noted_end = fragment.end;
}

void snapshot_state_free(struct snapshot_state *state)
{
    free(state->block_sums);
    free(state->fragments.items);
}
