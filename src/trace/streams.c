#include "src/trace/streams.h"

#include "src/report/search.h"

#include <sys/param.h>

int compare_owners(struct owner left, struct owner right)
{
    /* As unsigned numbers, so that -1 comes last. */
    const int order = compare_u64((uint32_t)left.cpu, (uint32_t)right.cpu);

    return order ? order : compare_u64((uint32_t)left.tid, (uint32_t)right.tid);
}

struct owner owner_of(int32_t cpu, int32_t tid)
{
    return cpu >= 0 ? (struct owner){cpu, -1} : (struct owner){-1, MAX(tid, -1)};
}

static int compare_buffers(const struct chunk *left, const struct chunk *right)
{
    const int order = compare_owners(left->owner, right->owner);

    return order ? order : compare_u64(left->buffer, right->buffer);
}

static int compare_chunks(const void *left_pointer, const void *right_pointer)
{
    const struct chunk *left = *(struct chunk *const *)left_pointer;
    const struct chunk *right = *(struct chunk *const *)right_pointer;
    const int order = compare_buffers(left, right);

    return order ? order : compare_u64((uintptr_t)left, (uintptr_t)right);
}

/* How many bytes of the chunk, from `start` on, the next one begins with. */
static uint64_t count_alike(struct input *input, const struct chunk *chunk, uint64_t start,
                            const struct chunk *next)
{
    const uint64_t most = MIN(chunk->size - start, next->size);
    uint8_t old[8 * 1024], new[sizeof old];
    uint64_t alike = 0;

    while (alike < most) {
        const size_t size = MIN(most - alike, sizeof old);

        if (!input_read(input, chunk->stored.offset + start + alike, old, size) ||
            !input_read(input, next->stored.offset + alike, new, size))
            break;
        if (memcmp(old, new, size) != 0) {
            for (size_t i = 0; old[i] == new[i]; i++)
                alike++;
            break;
        }
        alike += size;
    }
    return alike;
}

static void continue_chunk(struct recording *recording, struct chunk *chunk, uint64_t size,
                           struct chunk *next)
{
    chunk->size = size;
    chunk->repeated = MIN(chunk->repeated, size);
    chunk->continued = (uint32_t)(next - recording->chunks.items);
    next->continues = true;
}

/*
 * A snapshot can begin with the end of the one before. perf's offsets may be places in the ring,
 * which do not show how often it has wrapped, so the bytes have to bear them out.
 */
static void link_overlapping(struct recording *recording, struct chunk *chunk, struct chunk *next)
{
    uint64_t start = next->stream_offset - chunk->stream_offset;

    if (start >= chunk->size)
        start += chunk->size;
    if (start >= chunk->size)
        return;

    const uint64_t alike = count_alike(&recording->input, chunk, start, next);
    if (alike >= RECORD_ALIGNMENT && chunk->size - (start + alike) < RECORD_ALIGNMENT) {
        continue_chunk(recording, chunk, start + alike, next);
        next->repeated = alike;
        recording->repeated_bytes += alike;
    }
}

/* Only the next chunk's offset reveals how many of a chunk's last bytes are padding. */
static void link_chunks(struct recording *recording, struct chunk *chunk, struct chunk *next)
{
    const uint64_t distance = next->stream_offset - chunk->stream_offset;

    if (chunk->in_sample || next->in_sample)
        next->stream_offset = chunk->stream_offset + chunk->size;
    else if (distance <= chunk->stored.size && chunk->stored.size - distance < RECORD_ALIGNMENT &&
             (distance || !chunk->stored.size))
        continue_chunk(recording, chunk, distance, next);
    else if (recording->facts.snapshots && !(recording->decoder && recording->decoder->fragments))
        link_overlapping(recording, chunk, next);
}

/* For the last chunk of a stream that ends on a whole word. A cut one has no padding. */
static void drop_padding(struct chunk *chunk)
{
    if (chunk->size && chunk->size % RECORD_ALIGNMENT == 0)
        chunk->size -= chunk->stream_offset % RECORD_ALIGNMENT;
    chunk->repeated = MIN(chunk->repeated, chunk->size);
}

static void join_chunks(struct recording *recording)
{
    ARRAY_OF(struct chunk *) sorted = {0};

    array_each (chunk, &recording->chunks)
        *array_push(&sorted) = chunk;
    array_sort(&sorted, compare_chunks);
    for (size_t i = 0; i < sorted.count; i++) {
        struct chunk *chunk = sorted.items[i];

        if (i && compare_buffers(sorted.items[i - 1], chunk) == 0)
            link_chunks(recording, sorted.items[i - 1], chunk);
        else
            array_push(&recording->streams)->owner = chunk->owner;
        chunk->stream = (uint32_t)(recording->streams.count - 1);
        if (!chunk->in_sample)
            chunk->pid = maps_pid_of(&recording->maps, chunk->owner.tid);
        recording->aux_bytes += chunk->stored.size;
    }
    for (size_t i = sorted.count; i-- > 0;) {
        struct chunk *chunk = sorted.items[i];

        if (chunk->continued == NO_CHUNK && recording->decoder && recording->decoder->whole_words)
            drop_padding(chunk);
        chunk->run_size = chunk->size;
        if (chunk->continued != NO_CHUNK)
            chunk->run_size += sorted.items[i + 1]->run_size - sorted.items[i + 1]->repeated;
    }
    free(sorted.items);
}

static int compare_transfers(const void *left_transfer, const void *right_transfer)
{
    const struct transfer *left = left_transfer;
    const struct transfer *right = right_transfer;
    int order = compare_owners(left->owner, right->owner);

    order = order ? order : compare_u64(left->end, right->end);
    return order ? order : compare_u64(right->size, left->size);
}

/* A trailer can name both a CPU and a thread; the buffers tell which of them counts. */
static void assign_owners(struct recording *recording)
{
    const bool per_thread = recording->streams.count && recording->streams.items[0].owner.cpu < 0;

    array_each (start, &recording->starts)
        start->owner = owner_of(per_thread ? -1 : start->owner.cpu, start->owner.tid);
    array_each (transfer, &recording->transfers)
        transfer->owner = owner_of(per_thread ? -1 : transfer->cpu, transfer->owner.tid);
    array_sort(&recording->transfers, compare_transfers);
    array_each (transfer, &recording->transfers) {
        if (transfer->flags & PERF_AUX_FLAG_TRUNCATED)
            *array_push(&recording->gaps) = *transfer;
    }
}

void streams_find(struct recording *recording)
{
    join_chunks(recording);
    assign_owners(recording);
}

const struct transfer *first_transfer(const transfer_list *transfers, struct owner owner,
                                      uint64_t end)
{
    const struct transfer wanted = {.owner = owner, .end = end, .size = UINT64_MAX};
    const size_t index = array_lower_bound(transfers, &wanted, compare_transfers);

    return index < transfers->count && compare_owners(transfers->items[index].owner, owner) == 0
               ? &transfers->items[index]
               : NULL;
}

uint64_t find_gap(const struct recording *recording, const struct chunk *chunk, uint64_t from)
{
    const struct transfer *gap =
        first_transfer(&recording->gaps, chunk->owner, chunk->stream_offset + from);

    if (!gap || chunk->in_sample)
        return NO_GAP;

    const uint64_t position = gap->end - chunk->stream_offset;
    return position >= from && position <= chunk->size ? position : NO_GAP;
}

bool chunk_starts_blind(const struct recording *recording, const struct chunk *chunk)
{
    return !chunk->continues && (chunk->in_sample || recording->facts.snapshots);
}
