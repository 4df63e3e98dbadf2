/* What each result of waitpid() means for a task. */
#include "src/capture/soft/tracer.h"

#include "src/os/perf_event.h"

#include <linux/audit.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    TRAP_FLAG = 1 << 8,
};

static void on_syscall_stop(struct session *session, struct task *task)
{
    struct __ptrace_syscall_info info = {0};

    if (task->mode == TASK_CACHED) {
        task_continue(session, task, task_recover(session, task, true));
        return;
    }
    tracee_request(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof info, (uintptr_t)&info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        task->in_call = true;
        task->call.number = info.arch == AUDIT_ARCH_X86_64 ? info.entry.nr : UINT64_MAX;
        memcpy(task->call.arguments, info.entry.args, sizeof task->call.arguments);
        if (info.arch != AUDIT_ARCH_X86_64)
            release_process(session, task, REASON_32_BIT);
        on_call_entry(session, task);
    } else if (task->in_call || task->leaving) {
        task->in_call = false;
        on_call_exit(session, task);
    } else {
        task_resume(task, 0); /* the end of the trap's own call, which was skipped */
    }
}

/* The kernel has put the address of the copy in the signal's information. */
static void correct_fault_address(const struct task *task, int signal_number)
{
    siginfo_t info;

    if ((signal_number == SIGILL || signal_number == SIGFPE || signal_number == SIGTRAP) &&
        ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info) == 0 && info.si_code > 0 &&
        (uintptr_t)info.si_addr - task->space->address < CODE_SIZE) {
        memcpy(&info.si_addr, &task->registers.rip, sizeof info.si_addr);
        ptrace(PTRACE_SETSIGINFO, task->tid, NULL, &info);
    }
}

static void on_signal(struct session *session, struct task *task, int signal_number)
{
    const enum disposition disposition = tracee_disposition(task->tid, signal_number);

    if (task->pid == session->job->child->pid) {
        session->command_signal = signal_number;
        session->command_signal_ms = monotonic_ms();
    }
    if (!task->leaving && (disposition == SIGNAL_IS_HARMLESS || !task->space)) {
        task_resume(task, signal_number);
        return;
    }

    /* The handler, or the core dump, is to see the program's own state. */
    task_recover(session, task, false);
    if (task->space)
        correct_fault_address(task, signal_number);
    if (signal_number == SIGTRAP && task->registers.eflags & TRAP_FLAG)
        release_process(session, task, "it steps itself");
    if (task->leaving) {
        task_detach(session, task, signal_number);
        return;
    }
    encoder_stop_before(&task->encoder, task->registers.rip);
    tracee_set_registers(task->tid, &task->registers);

    /* A step into a handler stops at its first instruction, and raises no SIGTRAP to do so. */
    task->mode = disposition == SIGNAL_IS_CAUGHT ? TASK_STEPPING : TASK_NATIVE;
    task_resume(task, signal_number);
}

/* Waits for the child's first stop here, while its parent's space is sure to be as it was. */
static void on_new_task(struct session *session, struct task *parent, pid_t tid)
{
    const uint64_t flags = parent->space ? clone_flags(parent) : 0;
    struct task *child = task_find(session, tid);
    int status;

    if (!child && (waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status)))
        return;
    if (!child)
        child = task_add(session, tid, tid);
    child->pid = flags & CLONE_THREAD ? parent->pid : tid;
    child->is_claimed = true;
    child->sandboxed = parent->sandboxed;
    child->leaving |= parent->leaving || !parent->space;
    output_fork(session, child, parent);

    task_recover(session, child, false);
    if (!(flags & CLONE_VM))
        adopt_space(session, child, parent->space);
    else if (!child->leaving && !task_move(child, parent->space))
        release_process(session, child, "it has more threads than auxcap can follow");
    task_continue(session, child, false);
}

/* When another thread than the first calls exec, it takes the first one's place and number. */
static struct task *on_exec(struct session *session, struct task *task, pid_t pid, pid_t former_tid)
{
    struct task *caller = task_find(session, former_tid);

    if (!task || caller != task) {
        struct task *successor = task_add(session, pid, pid);

        successor->is_claimed = true;
        successor->sandboxed = caller && caller->sandboxed;
        successor->leaving |= !caller || caller->leaving;
        if (caller)
            task_remove(session, caller);
        if (task)
            task_remove(session, task);
        task = successor;
    }
    task_move(task, NULL);
    task->mode = TASK_NATIVE;
    task->in_call = task->has_execed = true;
    task->in_gap = false;
    return task;
}

/* auxcap's own interrupt, or job control. */
static void on_pause(struct session *session, struct task *task, int signal_number)
{
    if (task->leaving) {
        task_recover(session, task, false);
        task_detach(session, task, 0);
    } else if (signal_number == SIGTRAP) {
        task_resume(task, 0);
    } else {
        tracee_request(PTRACE_LISTEN, task->tid, 0, 0);
    }
}

static bool creates_task(uint64_t number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

static void on_death(struct session *session, struct task *task, pid_t tid, int status)
{
    if (tid == session->job->child->pid)
        child_note_end(session->job->child, status);
    if (!task)
        return;

    /* A parent that dies within clone never reports its child. */
    array_each (other, &session->tasks) {
        if ((*other)->mode == TASK_UNBORN && task->in_call && creates_task(task->call.number)) {
            tracee_get_registers((*other)->tid, &(*other)->registers);
            (*other)->leaving = true;
            task_await_others(*other);
        }
    }
    task_remove(session, task);
}

void on_wait_status(struct session *session, pid_t tid, int status)
{
    struct task *task = task_find(session, tid);
    const int event = status >> 16;
    unsigned long message = 0;

    if (!WIFSTOPPED(status)) {
        on_death(session, task, tid, status);
        return;
    }
    if (event && event != PTRACE_EVENT_STOP)
        ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);

    if (event == PTRACE_EVENT_EXEC) {
        task_resume(on_exec(session, task, tid, (pid_t)message), 0);
    } else if (!task) {
        task_add(session, tid, tid); /* it stays stopped until its parent reports it */
    } else if (event == PTRACE_EVENT_STOP) {
        on_pause(session, task, WSTOPSIG(status));
    } else if (event) {
        on_new_task(session, task, (pid_t)message);
        task_resume(task, 0);
    } else if (WSTOPSIG(status) == SYSCALL_STOP) {
        on_syscall_stop(session, task);
    } else if (task->mode == TASK_STEPPING && WSTOPSIG(status) == SIGTRAP) {
        task_recover(session, task, false);
        task_continue(session, task, false);
    } else {
        on_signal(session, task, WSTOPSIG(status));
    }
}
