/* Inspects the kernel's records for the drain, and synthesizes the records that are missing. */
#pragma once

#include "src/capture/perf/drain.h"

#define NOT_FULL UINT64_MAX

/* What one pass over an mmap's rings has shown about its trace. */
struct ring_status {
    bool may_have_stopped;
    uint64_t full_at; /* the stream offset at which the AUX ring was full, or NOT_FULL */
};

/*
 * Copies the records to `kept`, and adds build IDs to MMAP2 records. An AUX record may be held back
 * until a snapshot has its trace.
 */
void drain_inspect(struct drain *drain, struct perf_mmap *map, struct span records,
                   struct ring_status *status, struct buffer *kept);

/* Appends a synthesized record that the kernel had no room or no reason to write. */
void drain_add_record(struct drain *drain, const struct sample_id *sample_id, uint32_t type,
                      const uint64_t *words, size_t word_count);

/* Adds to one of the drain's totals, and returns the sum. */
uint64_t drain_count(struct drain *drain, uint64_t *total, uint64_t more);
