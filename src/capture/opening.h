/* The steps of events_open(). */
#pragma once

#include "src/capture/events.h"

#define ALL_TASKS ((pid_t)-1)

/*
 * Opens an event for one thread on each of its CPUs. A thread that has gone is no failure. For one
 * that was made after the opening began, `has_inherited` is given, and is set if it turns out to
 * have the trace.
 */
bool open_for_task(struct event_set *set, struct planned_event *event, pid_t tid,
                   bool *has_inherited, struct problems *problems);

/* Undoes every open_for_task(). */
void close_descriptors(struct event_set *set);

/* Opens the events for each thread of the target, and for those that appear meanwhile. */
bool attach_to_target(struct event_set *set, struct problems *problems);
