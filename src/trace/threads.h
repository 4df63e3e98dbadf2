/*
 * The process and the name of each thread over time, from the COMM, FORK and ITRACE_START records.
 */
#pragma once

#include "src/perfdata/reader.h"

enum { THREAD_NAME_SIZE = 16, THREADS_RECORD_LIMIT = 1024 * 1024 };

/* What was true of a tid from `time` until its next state. */
struct thread_state {
    uint64_t time;
    int32_t tid;
    int32_t pid;
    char name[THREAD_NAME_SIZE]; /* untrusted text; empty if it is not known */
    uint64_t
        fork_time; /* tells apart the threads that reuse a tid; 0 without a timed FORK record */

    /* It was created during the recording, in its parent's process, and so with an empty stack. */
    bool is_new_thread;

    /* For threads.c. */
    enum { THREAD_SEEN, THREAD_NAMED, THREAD_FORKED } cause : 8;
    int32_t parent_tid;
    uint32_t order;
};

/* A zeroed struct is empty. */
struct threads {
    ARRAY_OF(struct thread_state) states; /* by tid, then time */
    size_t tid_count;
    uint64_t dropped_records; /* those past THREADS_RECORD_LIMIT */
};

/* Ignores other records. `time` is 0 if the record has none. */
void threads_add_record(struct threads *threads, const struct record *record, uint64_t time);

/* Call this after the last record, and before any search. */
void threads_finish(struct threads *threads);
void threads_free(struct threads *threads);

/* NULL if no record names the tid. A thread's first state also counts for all earlier times. */
const struct thread_state *threads_find(const struct threads *threads, int32_t tid, uint64_t time);

/* A thread that no record names is taken to lead its process. ANY_PID for a negative tid. */
int32_t threads_pid_of(const struct threads *threads, int32_t tid, uint64_t time);
