/* Finds what is new in an AUX ring that the kernel overwrites. The trace must be disabled. */
#pragma once

#include "pmu/family.h"
#include "src/capture/perf/ring.h"

/* What an AUX record says of a ring whose head counts. */
struct marked_fragment {
    uint64_t end;
    uint64_t size;
    uint64_t flags;
};

/* What has to be remembered of a ring between snapshots. A zeroed one is for a fresh ring. */
struct snapshot_memory {
    uint64_t head;   /* at the last snapshot */
    uint64_t end;    /* the same, as a place in a stream that has no wraps */
    uint64_t resume; /* how far before that the last sync point lies */
    uint64_t *block_sums;
    ARRAY_OF(struct marked_fragment) fragments; /* oldest first */
};

struct snapshot {
    struct span bytes;
    uint64_t offset; /* in the stream */
};

/* The newest bytes since the last snapshot, up to `limit`. */
struct snapshot snapshot_take(struct snapshot_memory *memory, const struct ring *ring,
                              const struct family *family, uint64_t limit);

/* Keeps a fragment for as long as the ring can hold any of it. */
void snapshot_note_fragment(struct snapshot_memory *memory, const struct ring *ring,
                            struct marked_fragment fragment);

void snapshot_memory_free(struct snapshot_memory *memory);
