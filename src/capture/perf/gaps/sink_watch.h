/* Watches a recording for the races of sink_race.h, and stores them as a gap. */
#pragma once

#include "src/capture/perf/drain.h"

/* For each record that leaves a data ring. */
void sink_watch_inspect(struct drain *drain, struct perf_mmap *map,
                        const struct perf_event_header *header, struct cursor body);

/*
 * Call this after each drain of all mmaps. The newest records wait for the next call, unless every
 * tracer has stopped. In snapshot mode, the races wait for the next snapshot.
 */
void sink_watch_check(struct drain *drain, bool have_all_stopped);

/* Stores the races since `oldest_trace`, the time at which the snapshot's trace starts. */
void sink_watch_check_snapshot(struct drain *drain, uint64_t oldest_trace);
