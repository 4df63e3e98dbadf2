/*
 * The call stack and the last branches of the thread that a signal killed, rebuilt from the trace.
 */
#pragma once

#include "src/report/explain/place.h"

enum { CRASH_FRAME_LIMIT = 256, CRASH_BRANCH_LIMIT = 16 };

struct crash_branch {
    struct place from, to;
    const char *kind; /* "call", "return" or "jump" */
};

/* Where the thread's trace ends. Only with ENDS_AT_SIGNAL is the stack certain to be the last. */
enum crash_ending {
    ENDS_AT_SIGNAL,
    ENDS_IN_GAP,
    ENDS_OUTSIDE_TRACE, /* its last branch led to code that is not traced */
    ENDS_MAYBE_PAUSED,  /* the trace may have been paused or disabled there */
    ENDS_WHILE_RUNNING, /* the trace does not show the thread stop */
};

/* A zeroed struct is empty. */
struct crash {
    bool has_thread;
    bool is_guess; /* the recording does not name the thread, so this is the likeliest */
    int32_t tid;
    uint64_t time;
    bool left_the_code; /* the last branch led to an address where nothing is mapped */
    enum crash_ending ending;
    bool lacks_callers;           /* the trace does not hold the call of the outermost frame */
    ARRAY_OF(struct place) stack; /* the innermost frame comes first */
    size_t omitted_frames;        /* the outermost, past CRASH_FRAME_LIMIT */
    ARRAY_OF(struct crash_branch) branches; /* the newest comes last */
};

/* It starts zeroed, but for `recording`. */
struct crash_watch {
    const struct recording *recording;
    ARRAY_OF(struct watched_thread) threads; /* by flow_thread.index */
};

struct call_sink crash_watch_sink(struct crash_watch *watch);

/* Frees the watch. `tid` is the thread that got the signal, or -1. */
struct crash crash_watch_finish(struct crash_watch *watch, const struct flow *flow, int32_t tid);
void crash_free(struct crash *crash);
