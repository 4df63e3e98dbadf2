/*
 * Scheduling that lets a thread drain a ring buffer before the buffer is full. A change that is not
 * permitted is skipped.
 */
#pragma once

#include "pmu/base/cpuset.h"

#include <stdbool.h>

/*
 * Asks for the lowest real-time priority, or else the shortest time slice. Returns whether the
 * thread got either, and so preempts a running task on wakeup.
 */
bool sched_raise_priority(void);
/* Undoes sched_raise_priority(). */
void sched_restore_priority(void);

/* Moves the thread to the other CPUs that share a cache with `cpu`, if there are any. */
void sched_move_near(int cpu);
/* Moves the thread off these CPUs, if auxcap may use any other. */
void sched_move_off(const struct cpuset *cpus);
/* Whether the affinity that auxcap started with has the CPU. */
bool sched_may_use(int cpu);
/* Moves the thread to `cpu`, if the affinity that auxcap started with allows that. */
void sched_move_onto(int cpu);
