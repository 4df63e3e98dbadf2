/*
 * A child that is forked between two calls of perf_event_open() can inherit the trace without the
 * sideband, and its code would then be unknown. Such a child gets both events of its own: the
 * kernel refuses a second trace, and sideband that comes twice does no harm.
 */
#include "src/capture/perf/attach/children.h"

#include "src/capture/perf/open.h"

#include <sys/ioctl.h>

static int compare_pids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static bool is_new_descendant(const struct plan_target *target, const pid_list *earlier, pid_t pid)
{
    while (pid && !array_find(earlier, &pid, compare_pids)) {
        pid = procfs_parent_of(pid);
        array_each (id, &target->ids) {
            if (*id == pid)
                return true;
        }
    }
    return false;
}

static void complete_thread(struct evlist *evlist, pid_t tid)
{
    array_each (event, &evlist->plan->events) {
        if (event->cpu_wide || (event->role != ROLE_TRACE && event->role != ROLE_SIDEBAND))
            continue;
        cpuset_each (cpu, &event->config.cpus) {
            if (open_late(evlist, event, tid, cpu) && event->role == ROLE_SIDEBAND)
                ioctl(evlist->descriptors.items[evlist->descriptors.count - 1].fd,
                      PERF_EVENT_IOC_ENABLE, 0);
        }
    }
}

void children_adopt(struct evlist *evlist, const struct inheritance *inheritance,
                    const pid_list *earlier)
{
    pid_list processes = procfs_processes();

    array_each (pid, &processes) {
        if (!is_new_descendant(&evlist->plan->target, earlier, *pid))
            continue;

        pid_list threads = procfs_threads(*pid);
        array_each (tid, &threads) {
            if (inherit_needs_events(inheritance, *tid))
                complete_thread(evlist, *tid);
        }
        *array_push(&evlist->children) = *pid;
        free(threads.items);
    }
    free(processes.items);
}
