/*
 * Opens events after the recording has begun: on a CPU that has come online, and as breakpoints in
 * a process that has called exec. No drain may run during the first two calls.
 */
#pragma once

#include "src/capture/perf/drain.h"

/* Opens what the CPU lacks, and reports the gap. `gap` has its times. */
void late_events_open_cpu(struct evlist *evlist, const struct drain *drain, int cpu,
                          struct known_gap gap);

/* Sets the breakpoints of --snapshot-on in a process that has mapped their file anew. */
void late_events_set_breakpoints(struct evlist *evlist, const struct drain *drain, pid_t pid);

/*
 * perf refuses a record whose event ID the file's header lacks. This copies the records, and gives
 * each the ID that its event has on a CPU that was there from the start.
 */
struct span late_events_translate(const struct drain *drain, struct span records,
                                  struct buffer *copy);
