/*
 * The rings of --overwrite. The kernel writes samples backward into a read-only ring and overwrites
 * the oldest, so auxcap does no work until the ring is saved. Sideband stays in the ordinary rings.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/writer.h"

/* The ring of one CPU or thread, which all of its sampled events share. */
struct overwrite_ring {
    int cpu; /* NO_CPU for a thread */
    pid_t tid;
    int fd; /* borrowed */
    struct perf_event_mmap_page *control;
    size_t page_size, size;
    unsigned long saved_head; /* data_head at the last overwrite_rings_save() */
};

typedef ARRAY_OF(struct overwrite_ring) overwrite_ring_list;

/*
 * Makes the event `wanted.fd` write to the ring of its CPU or thread, and maps that ring if it is
 * new. Returns false with errno set.
 */
bool overwrite_rings_connect(overwrite_ring_list *rings, struct overwrite_ring wanted);

/* Appends the records that each ring holds and that have not been saved yet, oldest first. */
void overwrite_rings_save(const overwrite_ring_list *rings, struct writer *writer);

void overwrite_rings_free(overwrite_ring_list *rings);
