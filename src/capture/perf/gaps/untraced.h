/*
 * Keeps tasks traced after a full ring. A task that is switched in on a full ring gets a pending
 * disable, which no ioctl clears. The kernel carries it out at the end of the task's next time
 * slice on that CPU, however much later that is, and writes no record.
 */
#pragma once

#include "src/capture/perf/drain.h"

/* In nanoseconds. The clocks advance while they are read, so the time itself is unknown. */
struct untraced_bounds {
    int64_t least, most;
};

/* For how long the mmap's tasks have run without their trace, for any reason. */
struct untraced_bounds untraced_time(const struct evlist *evlist, const struct perf_mmap *map);

/*
 * Watches an mmap from now on, and leaves the time until now to the gap of the full ring. The
 * caller holds the mmap's lock.
 */
void untraced_watch(const struct drain *drain, struct perf_mmap *map);

/*
 * Enables the watched traces again, and stores a gap if a task has run untraced. Takes the mmaps'
 * locks. Returns whether any mmap is watched.
 */
bool untraced_check(struct drain *drain);

/* Returns the milliseconds until the next check is due. */
int untraced_check_if_due(struct drain *drain);
