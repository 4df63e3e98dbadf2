/* The sampled events beside soft_pt. Their addresses are moved back to the program's own code. */
#pragma once

#include "src/capture/output/header.h"
#include "src/capture/perf/evlist.h"

struct tracer;

struct soft_samples {
    struct evlist evlist;
    uint64_t last_base; /* of the runtime that was loaded last; most have the same base */
};

/* Does nothing if the plan has no sampled event. Call soft_samples_close() even after a failure. */
bool soft_samples_open(struct soft_samples *samples, const struct plan *plan, pid_t command,
                       struct problems *problems);
void soft_samples_close(struct soft_samples *samples);

void soft_samples_add_ids(const struct soft_samples *samples, struct header_event_ids *ids);

/* This must be called before a code cache is emptied or destroyed. */
void soft_samples_drain(struct tracer *tracer);

static inline size_t soft_samples_ring_count(const struct soft_samples *samples)
{
    return samples->evlist.mmaps.count;
}

/* `fds` has an item for each ring. The second function returns whether a ring needs a drain. */
void soft_samples_set_pollfds(const struct soft_samples *samples, struct pollfd *fds);
bool soft_samples_take_pollfds(struct soft_samples *samples, const struct pollfd *fds);
