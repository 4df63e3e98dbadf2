/* The kernel's side of a data or AUX ring, in ordinary memory. */
#pragma once

#include "src/capture/perf/ring.h"

#include <string.h>

enum { FAKE_RING_SIZE = 4096 };

struct fake_ring {
    uint8_t bytes[FAKE_RING_SIZE];
    __u64 head, tail;
};

static inline struct ring fake_ring_map(struct fake_ring *ring)
{
    return (struct ring){
        .bytes = ring->bytes, .size = FAKE_RING_SIZE, .head = &ring->head, .tail = &ring->tail};
}

static inline void fake_ring_write(struct fake_ring *ring, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        memcpy(&ring->bytes[ring->head++ % FAKE_RING_SIZE], (const uint8_t *)bytes + i, 1);
}

static inline void fake_ring_write_record(struct fake_ring *ring, uint32_t type,
                                          const uint64_t *words, size_t size)
{
    const struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + size)};

    fake_ring_write(ring, &header, sizeof header);
    fake_ring_write(ring, words, size);
}

/* Writes a record whose body is the given 64-bit words. */
#define FAKE_RECORD(ring, type, ...) \
    fake_ring_write_record(ring, type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
