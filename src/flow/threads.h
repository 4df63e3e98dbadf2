/* Gives each thread's events to its call stack and to the sink, as far as the filter lets them. */
#pragma once

#include "src/flow/call_stack.h"
#include "src/flow/gaps.h"
#include "src/flow/merge.h"

struct thread_key {
    int32_t pid, tid;
    uint64_t stream; /* its index plus 1; or 0 for a thread that can move between streams */
};

struct thread_entry {
    struct thread_key key;
    struct followed_thread *state;
};

struct thread_table {
    const struct recording *recording;
    stream_key_list streams;
    struct call_stack_setup setup;
    struct frame_context frames;
    struct gap_counts *gaps; /* may be NULL */

    HASHMAP_OF(struct thread_entry) threads;
    struct followed_thread **running; /* by stream */
    uint64_t selected_threads; /* that have ended, and passed the filter by their ID and CPU */
    uint64_t shown_threads;    /* those of which the sink has had some work */
};

/* The fields down to `gaps` must be set. The result is for merge_run(). */
struct merge_consumer thread_table_begin(struct thread_table *table);

/* Ends the threads that remain, and frees the table's memory. */
void thread_table_end(struct thread_table *table);

bool call_filter_has_thread(const struct call_filter *filter, int32_t tid);
