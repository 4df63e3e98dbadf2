/* Finds what is new in an AUX ring that the kernel overwrites. The trace must be disabled. */
#pragma once

#include "pmu/family.h"
#include "src/capture/perf/ring.h"

/*
 * The fields of a PERF_RECORD_AUX in overwrite mode, for a driver whose aux_head is a byte count.
 */
struct aux_fragment {
    uint64_t end;
    uint64_t size;
    uint64_t flags;
};

/* The state of a ring between snapshots. It is zeroed for a new ring. */
struct snapshot_state {
    uint64_t head;   /* aux_head at the last snapshot */
    uint64_t end;    /* the stream offset of that head */
    uint64_t resume; /* the distance from the last sync point to that head */
    uint64_t *block_sums;
    uint64_t noted_end;                      /* of the newest fragment */
    ARRAY_OF(struct aux_fragment) fragments; /* oldest first */
};

struct snapshot {
    struct span bytes;
    uint64_t offset; /* in the stream */
};

/* The newest bytes since the last snapshot, up to `limit`. */
struct snapshot snapshot_take(struct snapshot_state *state, const struct ring *ring,
                              const struct family *family, uint64_t limit);

/* How many bytes of the ring the driver uses. */
uint64_t snapshot_ring_length(const struct ring *ring, const struct family *family);

/*
 * Makes the next snapshot start no earlier than `head`, which the ring has had since the last
 * snapshot. The trace may be running.
 */
void snapshot_skip_to(struct snapshot_state *state, const struct ring *ring,
                      const struct family *family, uint64_t head);

/* Remembers a fragment for as long as the ring can hold any of its bytes. */
void snapshot_note_fragment(struct snapshot_state *state, const struct ring *ring,
                            struct aux_fragment fragment);

void snapshot_state_free(struct snapshot_state *state);
