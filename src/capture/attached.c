/* Watches attached tasks through pidfds and /proc. Only a parent can wait for a task. */
#include "src/capture/attached.h"

#include "pmu/base/file.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* struct pidfd_info of Linux 6.15, which older headers lack. */
struct pidfd_exit_info {
    uint64_t mask;
    uint64_t cgroup_id;
    uint32_t ids[11];
    int32_t wait_status;
};

#define GET_PIDFD_INFO _IOWR(0xff, 11, struct pidfd_exit_info)
enum { INFO_HAS_EXIT = 1 << 3, STATUS_UNKNOWN = -1 };

void attached_open(struct attached *attached, const struct plan_target *target)
{
    *attached = (struct attached){.are_threads = target->kind == TARGET_THREADS};
    array_each (id, &target->ids)
        *array_push(&attached->running) = (struct attached_task){
            *id, attached->are_threads ? -1 : (int)syscall(SYS_pidfd_open, *id, 0)};
}

static void close_task(const struct attached_task *task)
{
    if (task->pidfd >= 0)
        close(task->pidfd);
}

void attached_close(struct attached *attached)
{
    array_each (task, &attached->running)
        close_task(task);
    free(attached->running.items);
}

static int status_after_reaping(int pidfd)
{
    struct pidfd_exit_info info = {.mask = INFO_HAS_EXIT};

    return file_ioctl(pidfd, GET_PIDFD_INFO, &info) == 0 && info.mask & INFO_HAS_EXIT
               ? info.wait_status
               : STATUS_UNKNOWN;
}

static struct recording_end find_end(const struct attached_task *task)
{
    const struct process_exit zombie = procfs_exit(task->id);
    const int status = zombie.wait_status ?: status_after_reaping(task->pidfd);

    if (status != STATUS_UNKNOWN && WIFSIGNALED(status))
        return (struct recording_end){.reason = END_SIGNAL,
                                      .status = -1,
                                      .signal = WTERMSIG(status),
                                      .tid = zombie.leader_crashed ? task->id : -1};
    return (struct recording_end){.reason = END_EXIT,
                                  .status = status == STATUS_UNKNOWN ? -1 : WEXITSTATUS(status),
                                  .tid = -1};
}

static bool has_ended(const struct attached *attached, const struct attached_task *task)
{
    if (task->pidfd >= 0)
        return poll(&(struct pollfd){.fd = task->pidfd, .events = POLLIN}, 1, 0) > 0;
    return attached->are_threads ? procfs_thread_has_ended(task->id)
                                 : procfs_process_has_ended(task->id);
}

pid_t attached_take_ended(struct attached *attached, struct recording_end *end)
{
    array_each (task, &attached->running) {
        const pid_t id = task->id;

        if (has_ended(attached, task)) {
            *end = find_end(task);
            close_task(task);
            *task = attached->running.items[--attached->running.count];
            return id;
        }
    }
    return 0;
}
