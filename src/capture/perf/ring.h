/* The reader's side of a ring that the kernel fills. Data and AUX rings work alike. */
#pragma once

#include "src/perfdata/writer.h"

struct ring {
    uint8_t *bytes;
    uint64_t size;      /* a power of two; 0 for a ring that is not there */
    __u64 *head, *tail; /* in the control page. They count bytes, and never wrap */
};

uint64_t ring_head(const struct ring *ring);

/* What has not been read. It stays as it is until ring_release(). */
struct span ring_peek(const struct ring *ring);
/* Where in the stream that starts. */
uint64_t ring_position(const struct ring *ring);

/*
 * Hands `size` bytes back to the kernel. Returns the most that the ring can have held until then,
 * which tells whether the kernel may have found it full.
 */
uint64_t ring_release(const struct ring *ring, uint64_t size);

/* A span without its first bytes. */
struct span span_after(struct span span, size_t skipped);

/* Copies bytes out of a span, across its wrap. */
void span_copy(struct span span, size_t offset, void *to, size_t size);

/* Calls `visit` for each record of a data ring's span. A body lasts as long as the call. */
void span_each_record(struct span records,
                      void (*visit)(void *context, const struct perf_event_header *header,
                                    struct cursor body),
                      void *context);
