/* Keeps a flight recorder's rings and the sideband that it holds for them in step. */
#pragma once

#include "src/capture/perf/drain.h"

/* Makes the drain hold the ring's records, if the file holds sideband. */
void backlogs_begin(const struct drain *drain, struct perf_mmap *map);

/* No ring can have trace from before this time. The caller holds no mmap's lock. */
uint64_t backlogs_oldest_trace(const struct drain *drain);

/*
 * The caller of each function below must hold the mmap's lock.
 *
 * Gives up the trace whose switches have been dropped, or that is older than the task backlog's
 * `horizon`. A decoder would credit that trace to the wrong thread or the wrong code.
 */
void backlogs_cut_trace(const struct drain *drain, struct perf_mmap *map, uint64_t horizon);

/* Appends the held records of all rings, and those of the tasks. The caller holds all locks. */
void backlogs_release(const struct drain *drain);

/* Drops the ring's records that only the snapshot that was just taken needed. */
void backlogs_end_snapshot(struct perf_mmap *map);
