/* Reads a ring's head and advances its tail, with the memory ordering that the kernel requires. */
#include "src/capture/perf/ring.h"

#include "pmu/base/alloc.h"

#include <string.h>
#include <sys/param.h>

uint64_t ring_widen(uint64_t count, uint64_t earlier)
{
    if (count >= earlier && count <= INT64_MAX)
        return count;
    return earlier + (uint64_t)(int32_t)(count - earlier);
}

uint64_t ring_head(const struct ring *ring)
{
    /* Acquire: the bytes below the head must not be read before the head itself. */
    return __atomic_load_n(ring->head, __ATOMIC_ACQUIRE);
}

uint64_t ring_tail(const struct ring *ring)
{
    return ring->position - (ring->tail_unit ? ring->position % ring->tail_unit : 0);
}

static uint64_t unread_size(const struct ring *ring)
{
    return ring_widen(ring_head(ring), ring->position) - ring->position;
}

bool ring_skip_overwritten(struct ring *ring)
{
    const uint64_t unread = ring->size ? unread_size(ring) : 0;

    if (unread <= ring->size)
        return false;
    ring->position += unread - ring->size;
    return true;
}

struct span ring_peek(const struct ring *ring)
{
    if (!ring->size)
        return (struct span){0};

    const uint64_t unread = unread_size(ring);
    const size_t size = (size_t)MIN(unread, ring->size);
    const size_t start = (size_t)ring->position & (ring->size - 1);
    const size_t before_wrap = MIN(size, ring->size - start);

    return (struct span){{{ring->bytes + start, before_wrap}, {ring->bytes, size - before_wrap}}};
}

uint64_t ring_release(struct ring *ring, uint64_t size)
{
    const uint64_t old_tail = ring_tail(ring);

    if (!ring->size)
        return 0;
    ring->position += size;
    /*
     * Both accesses are sequentially consistent. The store must follow the reads of the ring's
     * bytes. The load must follow the store, so that it sees any head that the kernel wrote while
     * the kernel still saw the old tail.
     */
    __atomic_store_n(ring->tail, ring_tail(ring), __ATOMIC_SEQ_CST);
    return ring_widen(__atomic_load_n(ring->head, __ATOMIC_SEQ_CST), old_tail) - old_tail;
}

struct span span_after(struct span span, size_t skipped)
{
    for (struct iovec *part = span.parts; skipped && part < span.parts + 2; part++) {
        const size_t size = MIN(skipped, part->iov_len);

        *part = (struct iovec){(uint8_t *)part->iov_base + size, part->iov_len - size};
        skipped -= size;
    }
    return span;
}

void span_copy(struct span span, size_t offset, void *to, size_t size)
{
    const struct span rest = span_after(span, offset);

    for (const struct iovec *part = rest.parts; size && part < rest.parts + 2; part++) {
        const size_t taken = MIN(size, part->iov_len);

        to = mempcpy(to, part->iov_base, taken);
        size -= taken;
    }
}

void span_each_record(struct span records,
                      void (*visit)(void *context, const struct perf_event_header *header,
                                    struct cursor body),
                      void *context)
{
    const size_t wrap = records.parts[0].iov_len;
    struct perf_event_header header;

    for (size_t offset = 0; offset < span_size(records); offset += header.size) {
        span_copy(records, offset, &header, sizeof header);
        if (header.size < sizeof header)
            return;

        const size_t start = offset + sizeof header, size = header.size - sizeof header;
        const uint8_t *bytes = start < wrap ? (uint8_t *)records.parts[0].iov_base + start
                                            : (uint8_t *)records.parts[1].iov_base + (start - wrap);
        AUTO_FREE uint8_t *joined = start < wrap && start + size > wrap ? xcalloc(size, 1) : NULL;

        if (joined)
            span_copy(records, start, joined, size);
        visit(context, &header, (struct cursor){.bytes = joined ? joined : bytes, .left = size});
    }
}
