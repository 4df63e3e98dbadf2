/* The threads, processes and address spaces that soft_pt follows, from their start to their end. */
#pragma once

#include "src/capture/soft/address_space.h"
#include "src/capture/soft/log_reader.h"
#include "src/capture/soft/pt_encoder.h"
#include "src/capture/soft/tracer.h"

struct soft_task {
    pid_t tid;
    pid_t pid;
    struct address_space *space; /* NULL while the task is between two programs */
    struct thread_area *area;
    uint32_t slot;
    struct address_space *child_space; /* prepared for the fork that the task is about to make */
    range_list mappings;               /* the rest of the answers to REQUEST_NEXT_MAPPING */

    bool is_seized; /* with ptrace, for an exec */
    bool has_limit;
    struct address_limit limit; /* the program's RLIMIT_AS, which the next program inherits */

    bool is_selected; /* false for the threads that -t leaves out, which run translated all the same
                       */
    struct log_reader log;
    struct pt_encoder encoder;
    struct trace_stream stream;
    uint64_t importance; /* when it last hit a probe, or UINT64_MAX once it has crashed */
};

static inline struct thread_id task_id(const struct soft_task *task)
{
    return (struct thread_id){task->pid, task->tid};
}

struct soft_task *task_find(const struct tracer *tracer, pid_t tid);

/* A new task takes after its parent, which may be NULL. */
struct soft_task *task_add(struct tracer *tracer, struct thread_id id,
                           const struct soft_task *parent);

/* Ends the task's trace, and frees the task. */
void task_remove(struct tracer *tracer, struct soft_task *task);

/* Returns false if auxcap cannot map the slot's area. */
bool task_join(struct soft_task *task, struct address_space *space, uint32_t slot);

/* Reads the rest of the task's log, and frees its slot. Does nothing without an address space. */
void task_part(struct tracer *tracer, struct soft_task *task);

/* Writes the task's packets to the file or, in snapshot mode, drops the oldest packets. */
void task_flush_trace(struct tracer *tracer, struct soft_task *task);

/* Writes MMAP2 records for the address space's unreported mappings. */
void task_report_mappings(struct tracer *tracer, const struct soft_task *task);

/* Removes the address space and its tasks. Any threads that are alive run on untraced. */
void tasks_close_space(struct tracer *tracer, struct address_space *space);
void tasks_drain_space(struct tracer *tracer, const struct address_space *space);

/* Removes the tasks and the address space of the process, except for `survivor`. */
void tasks_end_program(struct tracer *tracer, pid_t pid, struct soft_task *survivor);
void tasks_end_process(struct tracer *tracer, pid_t pid);
