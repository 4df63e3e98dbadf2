/*
 * The records that describe the tasks that were alive at one time: each thread's FORK and last
 * COMM, and each process's last exec and its MMAP2 records since then.
 */
#pragma once

#include "src/capture/backlog/held_record.h"
#include "src/util/hashmap.h"

struct live_thread {
    int32_t key; /* the tid */
    int32_t pid;
    bool is_alive;
    struct held_record fork, name;
};

struct live_process {
    int32_t key; /* the pid */
    size_t threads;
    struct held_record exec;
    held_record_list mappings; /* oldest first */
    size_t pruned_count;       /* how many mappings the last pruning left */
};

/* To initialize the struct, zero it and set the first two members. */
struct live_tasks {
    uint64_t sample_type;
    bool follows_children; /* if false, a task that is forked never has an EXIT record */
    HASHMAP_OF(struct live_thread) threads;
    HASHMAP_OF(struct live_process) processes;
};

/* Takes a FORK, EXIT, COMM or MMAP2 record, and owns it. Records must come in time order. */
void live_tasks_apply(struct live_tasks *tasks, struct held_record record);

/* Frees the table entries of the tasks that have exited. */
void live_tasks_compact(struct live_tasks *tasks);

/* Calls held_record_store() for every record. */
void live_tasks_store(struct live_tasks *tasks, bool is_new_file, struct buffer *records);
void live_tasks_free(struct live_tasks *tasks);
