/* The state that the parts of soft_pt share. */
#pragma once

#include "src/capture/soft/pt_encoder.h"
#include "src/capture/soft/source.h"
#include "src/capture/soft/address_space.h"
#include "src/capture/soft/ptrace/tracee.h"

enum task_mode {
    TASK_UNBORN,          /* stopped, until its parent reports it */
    TASK_NATIVE,          /* at its own addresses: around a system call, or in a gap */
    TASK_CACHED,          /* running translated code */
    TASK_STEPPING,        /* on its way into a signal handler */
    TASK_AWAITING_ROOM,   /* stopped, until the full cache can be emptied */
    TASK_AWAITING_OTHERS, /* stopped, until those that are being let go have gone */
};

struct system_call {
    uint64_t number;
    uint64_t arguments[6];
};

/* Where a thread's trace goes in the file. */
struct trace_stream {
    pid_t tid;
    bool has_number;
    uint32_t number;
    uint64_t written; /* with what a flight recorder has dropped */
};

struct ended_thread {
    struct trace_stream stream;
    struct buffer packets;
};

/* A thread. */
struct task {
    pid_t tid;
    pid_t pid;
    enum task_mode mode;
    registers registers; /* the program's own, while it is stopped and they are needed */
    struct space *space; /* NULL before its first exec has ended */
    struct thread_area *area;
    uint32_t unread_entry; /* of its log */

    struct encoder encoder;
    struct trace_stream stream;

    struct system_call call;
    bool in_call;
    bool has_execed; /* in the call that it is in */
    bool is_claimed; /* the file knows of it */
    bool sandboxed;  /* it may refuse, or die of, the calls that set up a space */
    bool in_gap;
    bool killed;  /* while it was stopped; only the report of its death is still to come */
    bool leaving; /* it is to be let go at its next stop */
};

struct session {
    const struct soft_job *job;
    ARRAY_OF(struct task *) tasks;
    uint64_t psb_period;
    uint64_t last_time;
    uint64_t may_spin_ns; /* from when the main loop may wait for a stop without sleeping */
    uint32_t buffers_used;
    struct buffer records;               /* sideband that is not in the file yet */
    ARRAY_OF(struct ended_thread) ended; /* whose trace awaits a snapshot */
    bool stopping;

    /* The last signal that reached the command itself. */
    int command_signal;
    uint64_t command_signal_ms;
};

/* task.c: a task's way into the cache and out of it. */

struct task *task_find(const struct session *session, pid_t tid);
struct task *task_add(struct session *session, pid_t tid, pid_t pid);

/* Ends its trace, and frees it. */
void task_remove(struct session *session, struct task *task);

/* Gives it a place in `space`, and takes the one that it had. With NULL, it has none. */
bool task_move(struct task *task, struct space *space);

/* Encodes what its log has gained. It may be running. */
void task_drain(struct session *session, struct task *task);

/*
 * Loads a stopped task's registers as the program knows them. `trapped` tells that the cache's own
 * trap stopped it. Returns whether an indirect branch had led there.
 */
bool task_recover(struct session *session, struct task *task, bool trapped);

/* Sets it going from its `registers`: in the cache if it can be. This may free it. */
void task_continue(struct session *session, struct task *task, bool by_table);

/* Lets it go on as it was. */
void task_resume(const struct task *task, int signal_number);

/* Lets it go for good, from its `registers`, and frees it. */
void task_detach(struct session *session, struct task *task, int signal_number);

/* Has every task of the process leave, and says why unless `reason` is NULL. */
void release_process(struct session *session, struct task *member, const char *reason);

/* Keeps a stopped task, whose `registers` are loaded, until the leaving tasks have gone. */
void task_await_others(struct task *task);

/* calls.c, stops.c: what happens at each kind of stop. Each sets the task going or parks it. */

void on_call_entry(struct session *session, struct task *task);
void on_call_exit(struct session *session, struct task *task);
void on_wait_status(struct session *session, pid_t tid, int status);

/* Of the call that the task is in; 0 unless that makes a new task. */
uint64_t clone_flags(const struct task *task);

/* Gives a space of its own to a task that has been exec'd or forked, or else has it leave. */
void adopt_space(struct session *session, struct task *task, const struct space *parent);

/* output.c: the file. */

/* Rises with every call, so that all records and timestamps have one order. */
uint64_t session_time(struct session *session);

/* Writes them and empties the buffer. */
void output_packets(struct session *session, struct trace_stream *stream, struct buffer *packets);
/* The same for a task, unless its packets are kept for a snapshot. */
void output_trace(struct session *session, struct task *task);
void output_name(struct session *session, const struct task *task, bool by_exec);
void output_new_mappings(struct session *session, const struct task *task);
void output_fork(struct session *session, const struct task *child, const struct task *parent);
void output_exit(struct session *session, pid_t pid, pid_t tid);
void output_gap(struct session *session, struct task *task);

/* Everything that is pending. False once the file cannot be written. */
bool output_round(struct session *session);

/* history.c: for snapshots. */

static inline bool keeps_history(const struct session *session)
{
    return session->job->events->plan->context.mode == MODE_SNAPSHOT;
}

void history_trim(const struct session *session, struct task *task);
/* Takes over its packets. */
void history_keep_ended(struct session *session, struct task *task);
void history_write(struct session *session);
void history_free(struct session *session);
