/*
 * The FORK, EXIT, COMM and MMAP2 records of a flight recorder. Recent records are all kept. Of the
 * records before the horizon, only those that describe a task that was then alive are kept. Any
 * thread may call these functions.
 */
#pragma once

#include "src/capture/backlog/live_tasks.h"

#include <pthread.h>

/* Beyond this many bytes of recent records, the horizon moves past the older half. */
#define TASK_BACKLOG_LIMIT (2 * MIB)

struct task_backlog {
    pthread_mutex_t lock;
    struct live_tasks live; /* at the horizon */
    held_record_list recent;
    uint64_t recent_size;
    uint64_t sequence;
    uint64_t horizon;
};

void task_backlog_init(struct task_backlog *backlog, uint64_t sample_type, bool follows_children);
void task_backlog_free(struct task_backlog *backlog);

/* Returns false for a record of another type. Records may come in any order. */
bool task_backlog_add(struct task_backlog *backlog, const struct perf_event_header *header,
                      struct cursor body);

/*
 * No trace from before `time` is left, and no older record is still to come. Returns the horizon,
 * which the limit may have moved further. Trace from before the horizon may lack its maps.
 */
uint64_t task_backlog_advance(struct task_backlog *backlog, uint64_t time);

/* Appends the records that the file does not have yet. */
void task_backlog_store(struct task_backlog *backlog, bool is_new_file, struct buffer *records);
