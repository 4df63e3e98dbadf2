/* Seizes a task for an exec, and loads the runtime into the program that the task then runs. */
#include "src/capture/soft/ptrace/exec.h"

#include "pmu/base/text.h"
#include "src/capture/soft/gaps.h"
#include "src/capture/soft/ptrace/inject.h"
#include "src/capture/soft/ptrace/tracee.h"
#include "src/os/find_command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXEC_STOP = SIGTRAP | PTRACE_EVENT_EXEC << 8,
    STOP_POLL_US = 50,
};

static bool seize(struct soft_task *task)
{
    task->is_seized =
        tracee_request(PTRACE_SEIZE, task->tid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC) == 0;
    return task->is_seized;
}

bool exec_seize_command(struct tracer *tracer)
{
    const struct child *child = tracer->session->child;
    struct problems *problems = tracer->session->problems;
    AUTO_FREE char *path = find_command(child->name);

    if (path && tracee_exec_grants_privileges(path)) {
        problem_warning(problems, NO_LOCATION, NULL,
                        "%s would lose its privileges under a tracer, so it runs untraced", path);
        return true;
    }
    return seize(task_add(tracer, (struct thread_id){child->pid, child->pid}, NULL)) ||
           problem_fail(problems, NULL,
                        "soft_pt cannot use ptrace on the command (%s). It needs "
                        "kernel.yama.ptrace_scope at 1 or less, no container policy against "
                        "ptrace, and no debugger that follows auxcap's children",
                        strerror(errno));
}

static bool execs_with_privileges(const struct soft_task *task)
{
    const struct context *call = &task->area->context;
    const bool is_at = call->registers[REG_AX] == SYS_execveat;
    const int directory = is_at ? (int)syscall_argument(call, 0) : AT_FDCWD;
    char name[PATH_MAX] = "";

    if (pread(task->space->map.memory_fd, name, sizeof name - 1,
              (off_t)syscall_argument(call, is_at)) <= 0)
        return false;

    AUTO_FREE char *base = *name == '/'            ? xstrdup("root")
                           : directory == AT_FDCWD ? xstrdup("cwd")
                                                   : xasprintf("fd/%d", directory);
    AUTO_FREE char *path =
        xasprintf("/proc/%d/%s%s%s", (int)task->tid, base, *name ? "/" : "", name);
    return tracee_exec_grants_privileges(path);
}

bool exec_prepare(struct tracer *tracer, struct soft_task *task)
{
    task->limit = (struct address_limit){task->area->arguments[0], task->area->arguments[1]};
    task->has_limit = true;
    if (execs_with_privileges(task))
        gaps_add_obstacle(tracer, task->tid, "the rest of", OBSTACLE_PRIVILEGES);
    else if (!seize(task))
        gaps_add_obstacle(tracer, task->tid, "the rest of", OBSTACLE_NO_ACCESS);
    return task->is_seized;
}

void exec_cancel(struct soft_task *task)
{
    if (!task->is_seized || tracee_request(PTRACE_INTERRUPT, task->tid, 0, 0) != 0)
        return;

    /* A wait for another thread would not end if an exec gave the thread the main thread's ID. */
    for (siginfo_t info = {0};
         task->tid != task->pid &&
         waitid(P_PID, (id_t)task->tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
         !info.si_pid;)
        usleep(STOP_POLL_US);

    const int status = tracee_wait(task->tid);
    if (status && status != EXEC_STOP)
        task->is_seized =
            tracee_request(PTRACE_DETACH, task->tid, 0, (uint64_t)tracee_signal_of(status)) != 0;
}

/* The program that runs on untraced gets the limit that it would have inherited. */
static void restore_limit(const struct soft_task *task)
{
    if (task->has_limit)
        prlimit(task->pid, RLIMIT_AS, &(struct rlimit){task->limit.soft, task->limit.hard}, NULL);
}

/* If the exec has changed the thread's ID, ptrace refuses the new ID until then. */
static void consume_exec_stop(pid_t pid)
{
    waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
}

void exec_release_all(const struct tracer *tracer)
{
    array_each (slot, &tracer->tasks) {
        struct soft_task *task = *slot;

        exec_cancel(task);
        if (task->is_seized && tracee_wait(task->pid)) {
            consume_exec_stop(task->pid);
            restore_limit(task);
            tracee_request(PTRACE_DETACH, task->pid, 0, 0);
        }
        task->is_seized = false;
    }
}

/* A thread that calls exec replaces the main thread, and takes over its thread ID. */
static void on_exec(struct tracer *tracer, pid_t pid)
{
    unsigned long former_tid = 0;

    consume_exec_stop(pid);
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);

    const struct soft_task *caller = task_find(tracer, (pid_t)former_tid);
    struct stopped_thread thread = {
        .task = task_find(tracer, pid) ?: task_add(tracer, (struct thread_id){pid, pid}, caller)};
    struct soft_task *task = thread.task;

    task->has_limit = caller && caller->has_limit;
    task->limit = caller ? caller->limit : task->limit;
    tasks_end_program(tracer, pid, task);
    task->encoder.on = false; /* the main thread may have been killed in mid-run */
    soft_output_comm(&tracer->output, task_id(task), true);

    /* The registers are the new program's only at the end of the system call. */
    for (int status = EXEC_STOP; status && status != (SIGTRAP | 0x80); status = tracee_wait(pid))
        tracee_request(PTRACE_SYSCALL, pid, 0, 0);
    if (!inject_read_thread(&thread, pid))
        return;

    const enum obstacle obstacle = inject_runtime(tracer, &(stopped_thread_list){&thread, 1}, 0);
    if (!obstacle) {
        task_report_mappings(tracer, task);
        return;
    }
    restore_limit(task);
    if (obstacle == OBSTACLE_32_BIT || !procfs_thread_has_ended(pid))
        gaps_add_obstacle(tracer, task->tid, "all of", obstacle);
    task_remove(tracer, task);
}

/*
 * The kernel kills without a handler if the stack has no room for one. The thread that has
 * overflowed its stack is then known only if no other thread was running.
 */
static void note_stack_overflow(struct tracer *tracer, pid_t pid)
{
    struct soft_task *running = NULL;
    size_t count = 0;

    array_each (task, &tracer->tasks) {
        if ((*task)->pid == pid && (*task)->importance == UINT64_MAX)
            return;
        if ((*task)->pid == pid && (*task)->area && (*task)->area->whereabouts == THREAD_IN_CACHE) {
            running = *task;
            count++;
        }
    }
    if (count != 1)
        return;
    log_reader_drain(tracer, running);
    running->importance = UINT64_MAX;
    session_note_signal(tracer->session, (struct delivered_signal){.number = SIGSEGV,
                                                                   .tid = running->tid,
                                                                   .time = running->encoder.time});
}

static void on_end(struct tracer *tracer, pid_t tid)
{
    struct child *child = tracer->session->child;
    struct soft_task *task = task_find(tracer, tid);

    if (tid != child->pid)
        waitpid(tid, NULL, __WALL);
    else if (child_has_ended(child) && child->signal == SIGSEGV)
        note_stack_overflow(tracer, tid);
    if (task && task->tid != task->pid)
        task_remove(tracer, task);
    else
        tasks_end_process(tracer, tid);
}

void exec_reap(struct tracer *tracer)
{
    for (;;) {
        siginfo_t info = {0};

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !info.si_pid)
            return;
        if (info.si_code != CLD_TRAPPED)
            on_end(tracer, info.si_pid);
        else if (info.si_status == EXEC_STOP)
            on_exec(tracer, info.si_pid);
        else if (info.si_status >> 8 == PTRACE_EVENT_STOP && (info.si_status & 0xff) != SIGTRAP)
            tracee_request(PTRACE_LISTEN, info.si_pid, 0, 0); /* job control */
        else
            tracee_request(PTRACE_CONT, info.si_pid, 0, (uint64_t)tracee_signal_of(info.si_status));
    }
}
