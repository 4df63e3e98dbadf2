/* Opens one event of the plan for one task. */
#pragma once

#include "src/capture/perf/evlist.h"

#define ALL_TASKS ((pid_t)-1)

/*
 * Opens an event for one thread on each of the event's CPUs. A thread that has exited is not an
 * error. `may_have_inherited` means that the thread was created after auxcap began to attach.
 */
bool open_for_task(struct evlist *evlist, const struct planned_event *event, pid_t tid,
                   bool may_have_inherited, struct problems *problems);

/*
 * Opens a disabled event on one CPU, after the recording has begun. A failure is not reported, and
 * leaves nothing behind.
 */
bool open_late(struct evlist *evlist, const struct planned_event *event, pid_t tid, int cpu);

/* Undoes every open_for_task(). */
void open_close_all(struct evlist *evlist);
