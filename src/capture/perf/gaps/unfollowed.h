/* Finds the tasks that the events do not follow, in the records that leave a data ring. */
#pragma once

#include "src/capture/perf/drain.h"

void unfollowed_inspect(struct drain *drain, struct perf_mmap *map,
                        const struct perf_event_header *header, struct cursor body);

/* Reports the threads that started while auxcap attached, and that may have the wrong events. */
void unfollowed_report_attach(const struct drain *drain);

/* Reports a command whose own exec removed the events. Call this after the last drain. */
void unfollowed_report_command(struct drain *drain);
