/* Maps the rings of write_backward events, and copies their newest records to the file. */
#include "src/capture/perf/overwrite.h"

#include "pmu/base/cpuset.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

bool overwrite_rings_connect(overwrite_ring_list *rings, struct overwrite_ring wanted)
{
    array_each (ring, rings) {
        if (ring->cpu == wanted.cpu && (ring->cpu != NO_CPU || ring->tid == wanted.tid))
            return ioctl(wanted.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
    }
    wanted.control = perf_event_mmap(wanted.fd, 0, wanted.page_size + wanted.size, true);
    if (wanted.control)
        *array_push(rings) = wanted;
    return wanted.control != NULL;
}

/* The head counts down from 0 in the kernel's unsigned long, and points at the newest record. */
static unsigned long read_head(const struct overwrite_ring *ring)
{
    return (unsigned long)__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Copies the unsaved bytes before `head`, newest first, and returns their number. */
static size_t copy_from(const struct overwrite_ring *ring, unsigned long head, uint8_t *copy)
{
    const uint8_t *bytes = (const uint8_t *)ring->control + ring->page_size;
    const size_t start = head & (ring->size - 1);
    const size_t size = MIN(ring->saved_head - head, ring->size);
    const size_t before_wrap = MIN(size, ring->size - start);

    memcpy(copy, bytes + start, before_wrap);
    memcpy(copy + before_wrap, bytes, size - before_wrap);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return size;
}

static size_t copy_while_paused(struct overwrite_ring *ring, uint8_t *copy)
{
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);

    const unsigned long head = read_head(ring);
    const size_t size = copy_from(ring, head, copy);

    /* A record that was begun before the pause may have overwritten the oldest bytes. */
    const size_t intact = ring->size - MIN(head - read_head(ring), ring->size);
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
    ring->saved_head = head;
    return MIN(size, intact);
}

/* A paused ring drops its samples, so the ring is paused only if new records can reach the copy. */
static size_t copy_unsaved(struct overwrite_ring *ring, uint8_t *copy)
{
    enum { UNFINISHED_RECORD_LIMIT = UINT16_MAX };
    const unsigned long head = read_head(ring);
    const size_t size = copy_from(ring, head, copy);

    if (size + (head - read_head(ring)) + UNFINISHED_RECORD_LIMIT > ring->size)
        return copy_while_paused(ring, copy);
    ring->saved_head = head;
    return size;
}

static void save_ring(struct overwrite_ring *ring, struct writer *writer)
{
    AUTO_FREE uint8_t *newest_first = xcalloc(1, ring->size);
    const size_t size = copy_unsaved(ring, newest_first);
    AUTO_FREE uint8_t *oldest_first = xcalloc(1, ring->size);
    struct perf_event_header header;
    size_t done = 0;

    /* The oldest record is cut off if the ring has wrapped. */
    for (; size - done >= sizeof header; done += header.size) {
        memcpy(&header, newest_first + done, sizeof header);
        if (header.size < sizeof header || header.size > size - done)
            break;
        memcpy(oldest_first + size - done - header.size, newest_first + done, header.size);
    }
    writer_append(writer, (struct span){{{oldest_first + size - done, done}}});
}

void overwrite_rings_save(const overwrite_ring_list *rings, struct writer *writer)
{
    array_each (ring, rings)
        save_ring(ring, writer);
}

void overwrite_rings_free(overwrite_ring_list *rings)
{
    array_each (ring, rings)
        munmap(ring->control, ring->page_size + ring->size);
    free(rings->items);
    *rings = (overwrite_ring_list){0};
}
