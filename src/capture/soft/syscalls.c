/* Keeps the code map and the code cache in step with the mappings of the process. */
#include "src/capture/soft/syscalls.h"

#include "pmu/base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct address_range pages_of(uint64_t start, uint64_t size)
{
    return (struct address_range){start, start + round_up(size, CODE_PAGE_SIZE)};
}

/* The logs are read first, because a probe hit is looked up in the mappings. */
static void remove_code(struct tracer *tracer, struct address_space *space,
                        struct address_range range)
{
    if (!code_map_touches(&space->map, range))
        return;
    tasks_drain_space(tracer, space);
    code_map_remove(&space->map, range);
    code_cache_drop_range(&space->cache, range);
}

static void note_mmap(struct tracer *tracer, struct soft_task *task, const struct context *call)
{
    const uint64_t flags = syscall_argument(call, 3);
    const struct code_mapping mapping = {
        .range = pages_of(call->registers[REG_AX], syscall_argument(call, 1)),
        .offset = flags & MAP_ANONYMOUS ? 0 : syscall_argument(call, 5),
        .protection = (uint32_t)syscall_argument(call, 2),
        .shared = flags & MAP_SHARED};

    remove_code(tracer, task->space, mapping.range);
    code_map_add(&task->space->map, mapping, task->tid,
                 flags & MAP_ANONYMOUS ? -1 : (int)syscall_argument(call, 4));
    task_report_mappings(tracer, task);
}

/* A process can rewrite read-only code through the code's file or /proc/PID/mem. */
static bool has_opened_its_code(const struct soft_task *task, int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", (int)task->tid, fd);
    AUTO_FREE char *own = xasprintf("/proc/%d/", (int)task->pid);
    char target[64] = "";
    struct stat status;

    if (lstat(link, &status) != 0 || !(status.st_mode & S_IWUSR))
        return false;
    if (stat(link, &status) == 0 && code_map_has_stable_file(&task->space->map, &status))
        return true;
    return readlink(link, target, sizeof target - 1) > 0 && startswith(target, own) &&
           endswith(target, "/mem");
}

/* Whether kill() with this negative or zero ID has reached both auxcap and the command. */
static bool is_own_group(const struct tracer *tracer, const struct soft_task *task, pid_t id)
{
    const pid_t group = getpgrp();

    return (id ? id == -group : getpgid(task->pid) == group) &&
           getpgid(tracer->session->child->pid) == group;
}

enum obstacle syscalls_note(struct tracer *tracer, struct soft_task *task, uint64_t number)
{
    struct address_space *space = task->space;
    const struct context call = task->area->context;
    const uint64_t result = call.registers[REG_AX];
    const struct address_range range =
        pages_of(syscall_argument(&call, 0), syscall_argument(&call, 1));

    switch (number) {
    case SYS_mmap:
        note_mmap(tracer, task, &call);
        break;
    case SYS_mremap:
        remove_code(tracer, space, pages_of(result, syscall_argument(&call, 2)));
        remove_code(tracer, space, range);
        break;
    case SYS_munmap:
        remove_code(tracer, space, range);
        break;
    case SYS_shmat:
        if (syscall_argument(&call, 2) & SHM_REMAP)
            remove_code(tracer, space, (struct address_range){result, UINT64_MAX});
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        if (code_map_protect(&space->map, range, (uint32_t)syscall_argument(&call, 2)))
            code_cache_drop_range(&space->cache, range);
        break;
    case SYS_kill:
        if (is_own_group(tracer, task, (pid_t)syscall_argument(&call, 0)))
            tracer_note_command_signal(tracer, syscall_argument(&call, 1));
        break;
    case SYS_rt_sigtimedwait:
        if (task->pid == tracer->session->child->pid)
            tracer_note_command_signal(tracer, result);
        break;
    case SYS_prctl:
        soft_output_comm(&tracer->output, task_id(task), false);
        break;
    default:
        return has_opened_its_code(task, (int)result) ? OBSTACLE_WRITES_CODE : OBSTACLE_NONE;
    }
    return OBSTACLE_NONE;
}
