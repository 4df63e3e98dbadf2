/* The reader's side of a ring that the kernel fills. Data and AUX rings work alike. */
#pragma once

#include "src/perfdata/writer.h"

struct ring {
    uint8_t *bytes;
    size_t size;        /* a power of two; 0 if the ring is not mapped */
    __u64 *head, *tail; /* byte counts in the control page */
    uint64_t position;  /* the stream offset of the first unread byte */
    uint64_t tail_unit; /* if not 0, the kernel's tail is rounded down to a multiple of this */
};

/*
 * A 32-bit kernel's counts wrap at 4 GiB, and its aux_head is sign-extended from 2 GiB on. Returns
 * the true value of `count`, given an earlier value that is less than 2 GiB away.
 */
uint64_t ring_widen(uint64_t count, uint64_t earlier);

/* As the kernel wrote it. */
uint64_t ring_head(const struct ring *ring);
/* The tail that the kernel sees. */
uint64_t ring_tail(const struct ring *ring);

/* Passes over unread bytes that a driver has overwritten. Returns whether there were any. */
bool ring_skip_overwritten(struct ring *ring);

/* The unread bytes. The kernel leaves them unchanged until ring_release(). */
struct span ring_peek(const struct ring *ring);

/*
 * Advances the position by `size` bytes. Returns the most bytes that the kernel can have counted in
 * the ring until then, which shows whether it may have found the ring full.
 */
uint64_t ring_release(struct ring *ring, uint64_t size);

/* A span without its first bytes. */
struct span span_after(struct span span, size_t skipped);

/* Copies bytes out of a span, across its wrap. */
void span_copy(struct span span, size_t offset, void *to, size_t size);

/* Calls `visit` for each record in a span of a data ring. `body` is valid only during the call. */
void span_each_record(struct span records,
                      void (*visit)(void *context, const struct perf_event_header *header,
                                    struct cursor body),
                      void *context);
