/* What the drain learns from the kernel's records, and those that it adds to them. */
#pragma once

#include "src/capture/perf/drain.h"

#define NOT_FULL UINT64_MAX

/* What a pass found out about a trace's health. */
struct signs {
    bool may_have_stopped;
    uint64_t full_at; /* the stream offset at which the AUX ring was full, or NOT_FULL */
};

/*
 * With `kept`, AUX records are held back until a snapshot has their trace, and the buffer gets all
 * the other records.
 */
void drain_inspect(struct drain *drain, struct channel *channel, struct span records,
                   struct signs *signs, struct buffer *kept);

/* Appends a record of the kernel's kind, which the kernel had no room or no occasion to write. */
void drain_add_record(struct drain *drain, const struct trailer *trailer, uint32_t type,
                      const uint64_t *words, size_t word_count);

/* Adds to one of the drain's totals. */
void drain_count(struct drain *drain, uint64_t *total, uint64_t more);
