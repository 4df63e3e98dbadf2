/* Stopping a thread interrupts its system call, so this file also makes each such call go on. */
#include "src/capture/soft/ptrace/attach.h"

#include "pmu/base/text.h"
#include "src/capture/soft/gaps.h"
#include "src/capture/soft/ptrace/inject.h"
#include "src/capture/soft/ptrace/tracee.h"
#include "src/capture/soft/runtime_image.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PAUSE_US = 2000,
    PAUSE_LIMIT = 1000,
};

#define refuse(tracer, pid, format, ...)            \
    problem_fail((tracer)->session->problems, NULL, \
                 "soft_pt cannot attach to process %d: " format, (int)(pid), ##__VA_ARGS__)

static pid_list target_processes(const struct plan *plan)
{
    pid_list processes = {0};

    array_each (id, &plan->target.ids) {
        const pid_t pid = procfs_process_of(*id);
        bool is_new = pid;

        array_each (known, &processes)
            is_new &= *known != pid;
        if (is_new)
            *array_push(&processes) = pid;
    }
    return processes;
}

static bool check_process(const struct tracer *tracer, pid_t pid)
{
    AUTO_FREE char *status = procfs_read(pid, "status");
    const char *features = status ? strstr(status, "\nx86_Thread_features:\tshstk") : NULL;

    if (pid == getpid())
        return refuse(tracer, pid, "that is auxcap itself. Name another process");
    if (tracee_status_number(pid, "Seccomp") &&
        (!tracee_status_number(getpid(), "Seccomp") ||
         tracee_status_number(pid, "Seccomp_filters") >
             tracee_status_number(getpid(), "Seccomp_filters")))
        return refuse(tracer, pid,
                      "its system-call filter might kill it for the calls that tracing adds. Run "
                      "auxcap under the same filter, as in the same container");
    return !features || refuse(tracer, pid, "it has a shadow stack. Run it without one");
}

bool attach_check_targets(const struct tracer *tracer)
{
    pid_list processes = target_processes(tracer->session->plan);
    bool is_possible = true;

    array_each (pid, &processes)
        is_possible &= check_process(tracer, *pid);
    free(processes.items);
    return is_possible;
}

/* These calls would return a short count, and auxcap cannot make them go on. */
static bool is_in_gathered_transfer(pid_t tid)
{
    AUTO_FREE char *text = procfs_read(tid, "syscall");
    const long number = text ? strtol(text, NULL, 10) : -1;

    return number == SYS_writev || number == SYS_pwritev2 || number == SYS_sendmsg ||
           number == SYS_sendmmsg || number == SYS_sendfile;
}

/* Waits for the stop that PTRACE_INTERRUPT causes. False if the thread has died. */
static bool stop_thread(struct stopped_thread *thread, pid_t tid)
{
    for (;;) {
        tracee_request(PTRACE_INTERRUPT, tid, 0, 0);

        const int status = tracee_wait(tid);
        if (!tracee_signal_of(status))
            return status && inject_read_thread(thread, tid);
        tracee_request(PTRACE_INTERRUPT, tid, 0, 0);
        tracee_request(PTRACE_CONT, tid, 0, (uint64_t)status);
    }
}

static bool is_plain_transfer(const struct user_regs_struct *call)
{
    return call->orig_rax == SYS_write || call->orig_rax == SYS_sendto ||
           (call->orig_rax == SYS_recvfrom &&
            (call->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL);
}

/* Does what the kernel would do on its way back to the program, had no signal come. */
static void restart_syscall(struct stopped_thread *thread)
{
    struct user_regs_struct *registers = &thread->registers;
    const int64_t result = (int64_t)registers->rax;

    if ((int64_t)registers->orig_rax < 0)
        return;
    if (is_plain_transfer(registers) && result > 0 && registers->rax < registers->rdx) {
        thread->transferred = registers->rax;
        thread->restart_code = RESTART_UNLESS_HANDLED;
    } else if (result == -EINTR || (result <= -RESTART_IF_ASKED && result >= -RESTART_BY_BLOCK)) {
        thread->restart_code =
            result == -EINTR ? RESTART_UNLESS_HANDLED : (enum restart_code)(-result);
        registers->rax = result == -RESTART_BY_BLOCK ? SYS_restart_syscall : registers->orig_rax;
        registers->orig_rax = UINT64_MAX;
        registers->rip -= SYSCALL_SIZE;
        ptrace(PTRACE_SETREGS, thread->task->tid, NULL, registers);
    }
}

static bool read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec remote = {.iov_len = size};

    memcpy(&remote.iov_base, &address, sizeof address);
    return process_vm_readv(tid, &(struct iovec){bytes, size}, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool is_same_runtime(pid_t tid, uint64_t base)
{
    const size_t size = (size_t)(runtime_image_end - runtime_image) - IMAGE_HEADER_SIZE;
    AUTO_FREE uint8_t *code = xcalloc(size, 1);

    return read_memory(tid, base + IMAGE_HEADER_SIZE, code, size) &&
           memcmp(code, runtime_image + IMAGE_HEADER_SIZE, size) == 0;
}

enum occupant {
    NO_OCCUPANT,
    LEAVING_OCCUPANT, /* the thread is on its way out of an earlier recording's runtime */
    OTHER_OCCUPANT,
};

/* A thread that has waited in a system call since an earlier recording is still in its runtime. */
static enum occupant take_over(struct stopped_thread *thread, uint64_t *predecessor)
{
    struct user_regs_struct *registers = &thread->registers;
    const pid_t tid = thread->task->tid;
    struct control_page control;
    struct thread_start start;
    struct thread_area area;

    if (!registers->gs_base)
        return NO_OCCUPANT;
    if (!read_memory(tid, registers->gs_base, &area, sizeof area))
        return LEAVING_OCCUPANT;
    if (area.magic != AREA_MAGIC || !read_memory(tid, area.control, &control, sizeof control) ||
        (!control.is_leaving && control.tracer & FUTEX_TID_MASK) ||
        !is_same_runtime(tid, area.control - CONTROL_AT) ||
        !read_memory(tid, area.thread, &start, sizeof start))
        return OTHER_OCCUPANT;

    const uint64_t offset =
        registers->rip - (area.control - CONTROL_AT) - runtime_image_header()->syscall;
    if (offset > SYSCALL_SIZE || !thread->restart_code)
        return LEAVING_OCCUPANT;
    *predecessor = area.control - CONTROL_AT;
    registers->rip = area.context.ip + offset;
    registers->gs_base = 0;
    if (start.transferred) {
        registers->orig_rax = offset ? registers->orig_rax : registers->rax;
        registers->rip = area.context.ip + SYSCALL_SIZE;
        registers->rax = thread->transferred += start.transferred;
        registers->rsi -= start.transferred;
        registers->rdx += start.transferred;
    }
    return NO_OCCUPANT;
}

/* Returns false if the thread cannot be traced. `thread->task` is NULL if the thread has died. */
static bool settle_thread(struct stopped_thread *thread, uint64_t *predecessor)
{
    const pid_t tid = thread->task->tid;

    for (unsigned i = 0; i < PAUSE_LIMIT; i++) {
        *thread = (struct stopped_thread){.task = thread->task};
        if (!stop_thread(thread, tid)) {
            thread->task = NULL;
            return true;
        }
        restart_syscall(thread);

        const enum occupant occupant = take_over(thread, predecessor);
        if (occupant != LEAVING_OCCUPANT || i + 1 == PAUSE_LIMIT)
            return occupant == NO_OCCUPANT;
        tracee_request(PTRACE_CONT, tid, 0, 0);
        usleep(PAUSE_US);
    }
    return false;
}

static bool add_thread(struct tracer *tracer, struct thread_id id, stopped_thread_list *threads,
                       uint64_t *predecessor)
{
    for (unsigned i = 0; is_in_gathered_transfer(id.tid); i++) {
        if (i == PAUSE_LIMIT)
            return refuse(tracer, id.pid,
                          "thread %d waits in a write that attaching would cut short. Try again "
                          "when the write has ended",
                          (int)id.tid);
        usleep(PAUSE_US);
    }
    if (tracee_request(PTRACE_SEIZE, id.tid, 0, PTRACE_O_TRACESYSGOOD) != 0) {
        const int error = errno;

        return procfs_thread_has_ended(id.tid) ||
               refuse(tracer, id.pid,
                      "ptrace is refused (%s). It needs the same user and kernel.yama.ptrace_scope "
                      "at 0, or CAP_SYS_PTRACE, and no debugger on the process",
                      strerror(error));
    }

    struct stopped_thread thread = {.task = task_add(tracer, id, NULL)};
    const bool is_free = settle_thread(&thread, predecessor);
    if (thread.task)
        *array_push(threads) = thread;
    return is_free || refuse(tracer, id.pid,
                             "it uses the GS segment, as it does while another recording traces "
                             "it. End that recording first");
}

/* A thread that has not been stopped yet can make further threads. */
static bool stop_process(struct tracer *tracer, pid_t pid, stopped_thread_list *threads,
                         uint64_t *predecessor)
{
    bool is_possible = true;

    for (size_t known = SIZE_MAX; is_possible && known != tracer->tasks.count;) {
        pid_list tids = procfs_threads(pid);

        known = tracer->tasks.count;
        array_each (tid, &tids) {
            if (is_possible && !task_find(tracer, *tid))
                is_possible =
                    add_thread(tracer, (struct thread_id){pid, *tid}, threads, predecessor);
        }
        free(tids.items);
    }
    return is_possible;
}

static bool attach_to_process(struct tracer *tracer, pid_t pid)
{
    stopped_thread_list threads = {0};
    uint64_t predecessor = 0;
    bool is_attached = stop_process(tracer, pid, &threads, &predecessor);

    if (!is_attached) {
        array_each (thread, &threads)
            tracee_request(PTRACE_DETACH, thread->task->tid, 0, 0);
    } else if (threads.count) {
        const enum obstacle obstacle = inject_runtime(tracer, &threads, predecessor);

        is_attached =
            !obstacle || refuse(tracer, pid, "%s. Only trace hardware can follow such a process",
                                gaps_obstacle_text(obstacle));
    }
    if (is_attached && threads.count) {
        pid_set_add(&tracer->session->file->processes, pid);
        array_each (thread, &threads)
            soft_output_comm(&tracer->output, task_id(thread->task), false);
        task_report_mappings(tracer, threads.items[0].task);
    }
    free(threads.items);
    return is_attached;
}

bool attach_to_targets(struct tracer *tracer)
{
    pid_list processes = target_processes(tracer->session->plan);
    bool is_attached = true;

    array_each (pid, &processes)
        is_attached = is_attached && attach_to_process(tracer, *pid);
    free(processes.items);
    return is_attached;
}
