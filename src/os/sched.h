/* Gets the calling thread to a ring before it is full. Whatever is not permitted is left. */
#pragma once

#include <stdbool.h>

/*
 * The lowest real-time priority, or else the shortest time slice. Returns whether it has got
 * either, and so goes ahead of a running task when it wakes.
 */
bool priority_raise(void);
/* Back to what the thread had before. */
void priority_restore(void);

/* Onto the other CPUs that share a cache with this one, if there are any. */
void move_near(int cpu);
/* Onto that CPU itself, if auxcap was started with it among its own. */
void move_onto(int cpu);
