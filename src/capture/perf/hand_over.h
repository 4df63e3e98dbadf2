/*
 * Makes a driver publish the trace that it holds. aux_head moves only at an interrupt or a stop,
 * and a trace that is CPU-wide, or whose task is never switched out, does not stop.
 */
#pragma once

#include "src/capture/perf/drain.h"

/* For every periodic flush, before the mmap is drained. The caller holds the mmap's lock. */
void hand_over_trace(const struct drain *drain, const struct perf_mmap *map);

/*
 * A sink without an interrupt delivers only when all of its tracers have stopped, and keeps the
 * newest trace. This empties such sinks before they wrap. Takes the mmaps' locks, and returns the
 * milliseconds until the next call is due.
 */
int hand_over_sinks_if_due(struct drain *drain);

/*
 * How long to keep recording after the command has exited, for a driver that would drop buffered
 * data at a stop. If the wait would be too long, this stores a gap and returns 0.
 */
uint64_t hand_over_linger_ms(const struct drain *drain, uint64_t elapsed_ms);
