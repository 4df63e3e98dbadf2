/* The steps of events_open(). */
#pragma once

#include "src/capture/perf/evlist.h"

#define ALL_TASKS ((pid_t)-1)

/*
 * Opens an event for one thread on each of its CPUs. A thread that has gone is no failure.
 * `may_have_it` tells that the thread was made after the opening began.
 */
bool open_for_task(struct event_set *set, struct planned_event *event, pid_t tid, bool may_have_it,
                   struct problems *problems);

/* Undoes every open_for_task(). */
void close_descriptors(struct event_set *set);

/* Opens the events for each thread of the target, and for those that appear meanwhile. */
bool attach_to_target(struct event_set *set, struct problems *problems);
