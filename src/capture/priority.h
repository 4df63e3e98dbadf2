/* Gets the calling thread to a ring before it is full. Whatever is not permitted is left. */
#pragma once

enum priority {
    PRIORITY_AS_CHOSEN, /* by the user, as with chrt */
    PRIORITY_SHORT_SLICE,
    PRIORITY_REAL_TIME, /* the lowest */
};

/* Returns what the thread has got. */
enum priority priority_raise(void);
/* Back to what the thread had before. */
void priority_restore(void);

/* Onto the other CPUs that share a cache with this one, if there are any. */
void move_near(int cpu);
/* Onto that CPU itself, if auxcap was started with it among its own. */
void move_onto(int cpu);
