/* The main loop: takes each stop as it comes, and lets everything go at the end. */
#include "src/capture/soft/tracer.h"

#include "pmu/base/number.h"
#include "src/os/perf_event.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>

enum {
    DIRECTOR_MS = 5, /* between its turns, which cost as much as a stop does */
    SAME_SIGNAL_MS = 400,
    SIGNAL_GRACE_MS = 100, /* to see whether the command has had a signal too */
    RELEASE_PATIENCE_MS = 5000,
    SPIN_NS = 500000,
    SPIN_PAUSE_NS = 50000000,
};

bool soft_attach(const struct child *child, struct problems *problems)
{
    /* With EXITKILL, a command whose translated code has lost its tracer never runs on. */
    const uint64_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                             PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    AUTO_FREE char *path = child_find(child->name);

    if (path && grants_privileges(path)) {
        problem_warning(problems, NOWHERE, NULL,
                        "%s would lose its privileges under a tracer, so it runs untraced", path);
        return true;
    }
    if (tracee_request(PTRACE_SEIZE, child->pid, 0, options) == 0)
        return true;
    return fail(problems, NULL,
                "soft_pt cannot use ptrace on the command (%s). It needs kernel.yama.ptrace_scope "
                "at 1 or less, no "
                "container policy against ptrace, and no debugger that follows auxcap's children",
                strerror(errno));
}

/* Those that leave wait until all have stopped. One that stays waits until they are gone. */
static bool has_to_wait(const struct session *session, const struct task *waiter)
{
    array_each (task, &session->tasks) {
        if ((*task)->leaving && ((*task)->mode != TASK_AWAITING_OTHERS || !waiter->leaving))
            return true;
    }
    return false;
}

/* Returns whether it did something, which may have changed the list of tasks. */
static bool wake_one(struct session *session)
{
    array_each (slot, &session->tasks) {
        struct task *task = *slot;

        if (task->mode == TASK_AWAITING_ROOM && (task->leaving || !task->space->in_cache)) {
            task->mode = TASK_NATIVE;
            task_continue(session, task, false);
            return true;
        }
        if (task->mode == TASK_AWAITING_OTHERS &&
            (session->stopping || !has_to_wait(session, task))) {
            task->mode = TASK_NATIVE;
            if (task->leaving)
                task_detach(session, task, 0);
            else
                task_resume(task, 0);
            return true;
        }
    }
    return false;
}

/*
 * The next stop mostly comes sooner than a CPU can go to sleep and be woken, so this stays awake
 * for a moment. If that costs it a long turn behind another task, it does without for a while.
 */
static pid_t look_for_stop(struct session *session, int *status)
{
    const uint64_t start_ns = monotonic_ns();
    const uint64_t end_ns = start_ns + (start_ns >= session->may_spin_ns ? SPIN_NS : 0);
    uint64_t now_ns = start_ns;
    pid_t tid;

    while (!(tid = waitpid(-1, status, __WALL | WNOHANG)) && now_ns < end_ns) {
        sched_yield();
        now_ns = monotonic_ns();
    }
    if (now_ns > end_ns + SPIN_NS)
        session->may_spin_ns = now_ns + SPIN_PAUSE_NS;
    return tid;
}

static void take_one_stop(struct session *session, int timeout_ms)
{
    struct signals *signals = session->job->signals;
    int status;
    const pid_t tid = look_for_stop(session, &status);

    if (tid > 0)
        on_wait_status(session, tid, status);
    else if (!session->stopping)
        director_wait(session->job->director, timeout_ms);
    else
        poll(&(struct pollfd){.fd = signals->fd, .events = POLLIN}, 1, timeout_ms);
    if (tid <= 0)
        signals_collect(signals);
    while (wake_one(session))
        ;
}

/*
 * A signal that the command has had too, as with Ctrl-C, is the command's to deal with. One that
 * was meant for auxcap alone ends the recording.
 */
static bool is_asked_to_stop(struct session *session, uint64_t now_ms, uint64_t *asked_ms)
{
    struct signals *signals = session->job->signals;

    if (!signals->stop)
        return false;
    if (!*asked_ms)
        *asked_ms = now_ms;
    if (signals->from_terminal || (session->command_signal == signals->stop &&
                                   session->command_signal_ms + SAME_SIGNAL_MS >= *asked_ms)) {
        signals->stop = 0;
        *asked_ms = 0;
        return false;
    }
    return now_ms >= *asked_ms + SIGNAL_GRACE_MS;
}

static void follow(struct session *session)
{
    uint64_t next_turn_ms = 0;
    uint64_t asked_ms = 0;

    while (!session->job->child->ended) {
        take_one_stop(session, SIGNAL_GRACE_MS);

        const uint64_t now_ms = monotonic_ms();
        if (now_ms >= next_turn_ms) {
            next_turn_ms = now_ms + DIRECTOR_MS;
            if (!director_act(session->job->director))
                return;
        }
        if (is_asked_to_stop(session, now_ms, &asked_ms))
            return;
    }
}

static void release_all(struct session *session)
{
    const uint64_t deadline_ms = monotonic_ms() + RELEASE_PATIENCE_MS;

    session->stopping = true;
    array_each (task, &session->tasks)
        release_process(session, *task, NULL);
    while (session->tasks.count && monotonic_ms() < deadline_ms)
        take_one_stop(session, SIGNAL_GRACE_MS);
    while (session->tasks.count) {
        struct task *task = session->tasks.items[0];

        problem_warning(session->job->problems, NOWHERE, NULL,
                        "process %d would not stop to be let go, and is killed when auxcap ends",
                        (int)task->pid);
        task_remove(session, task);
    }
}

static bool set_enabled(void *context, bool enabled)
{
    const struct session *session = context;

    (void)enabled;
    problem_warning(
        session->job->problems, NOWHERE, NULL,
        "soft_pt cannot be disabled. To keep only parts of the trace, take snapshots (-S)");
    return false;
}

static bool flush(void *session)
{
    return output_round(session);
}

static void take_snapshot(void *context, bool with_turn)
{
    struct session *session = context;

    output_round(session);
    history_write(session);
    writer_checkpoint(session->job->file->writer);
    if (with_turn)
        data_file_turn(session->job->file);
}

void soft_record(const struct soft_job *job)
{
    const struct event_config *config = &job->events->plan->events.items[0].config;
    struct session session = {.job = job,
                              .psb_period = 2 * KIB << event_config_get(config, "psb_period")};
    AUTO_FREE char *path = child_find(job->child->name);

    if (!path || !grants_privileges(path)) {
        struct task *first = task_add(&session, job->child->pid, job->child->pid);

        first->mode = TASK_NATIVE;
        first->is_claimed = true;
    }
    director_begin(job->director, (struct source){&session, set_enabled, take_snapshot, flush});
    follow(&session);
    release_all(&session);
    output_round(&session);
    director_end(job->director);
    history_free(&session);
    buffer_free(&session.records);
    free(session.tasks.items);
}
