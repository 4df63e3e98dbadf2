/* The system calls that matter: those that change code, and those that tracing would disturb. */
#include "src/capture/soft/tracer.h"

#include "pmu/base/text.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    USER_CODE_SEGMENT_64 = 0x33,
    ARCH_ENABLE_SHADOW_STACK = 0x5001,

    /* The kernel's own results for an interrupted call, which the program never sees. */
    FIRST_RESTART_CODE = 512,
    RESTART_UNLESS_HANDLED = 514,
    LAST_RESTART_CODE = 516,
};

static struct address_range range_of(uint64_t start, uint64_t size)
{
    return (struct address_range){start, start + MIN(MAX(size, 1), UINT64_MAX - start)};
}

/* The addresses whose contents or protection the call can change; empty if there are none. */
static struct address_range affected_range(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;

    switch (call->number) {
    case SYS_mmap:
        return arguments[3] & MAP_FIXED ? range_of(arguments[0], arguments[1])
                                        : (struct address_range){0};
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
    case SYS_remap_file_pages:
        return range_of(arguments[0], arguments[1]);
    default:
        return (struct address_range){0};
    }
}

static bool sets_protection(const struct system_call *call)
{
    return call->number == SYS_mmap || call->number == SYS_mprotect ||
           call->number == SYS_pkey_mprotect;
}

static bool may_change_code(const struct task *task)
{
    const struct system_call *call = &task->call;
    const bool moves_over = call->number == SYS_mremap && call->arguments[3] & MREMAP_FIXED;

    return (sets_protection(call) && call->arguments[2] & PROT_EXEC) || moves_over ||
           call->number == SYS_shmat || call->number == SYS_shmdt ||
           code_map_touches(&task->space->map, affected_range(call));
}

uint64_t clone_flags(const struct task *task)
{
    uint64_t flags = 0;

    if (task->call.number == SYS_clone3 &&
        pread(task->space->map.memory_fd, &flags, sizeof flags, (off_t)task->call.arguments[0]) < 0)
        return 0;
    if (task->call.number == SYS_vfork)
        return CLONE_VM | CLONE_VFORK;
    return task->call.number == SYS_clone ? task->call.arguments[0] : flags;
}

static bool execs_with_privileges(const struct task *task)
{
    const bool is_at = task->call.number == SYS_execveat;
    const int directory = is_at ? (int)task->call.arguments[0] : AT_FDCWD;
    char name[PATH_MAX] = "";

    if (pread(task->space->map.memory_fd, name, sizeof name - 1,
              (off_t)task->call.arguments[is_at]) <= 0)
        return false;

    AUTO_FREE char *base = *name == '/'            ? xstrdup("root")
                           : directory == AT_FDCWD ? xstrdup("cwd")
                                                   : xasprintf("fd/%d", directory);
    AUTO_FREE char *path =
        xasprintf("/proc/%d/%s%s%s", (int)task->tid, base, *name ? "/" : "", name);
    return grants_privileges(path);
}

/* Why the process cannot be followed through this call, or NULL. */
static const char *find_obstacle(const struct task *task)
{
    const struct system_call *call = &task->call;
    const uint64_t first = call->arguments[0];

    if (ranges_overlap(affected_range(call), task->space->map.ignored))
        return "it needs the addresses that auxcap's code cache has";
    if (call->number == SYS_arch_prctl && (first == ARCH_SET_GS || first == ARCH_GET_GS))
        return REASON_GS;
    if (call->number == SYS_arch_prctl && first == ARCH_ENABLE_SHADOW_STACK)
        return "it turns on a shadow stack";
    if ((call->number == SYS_ptrace && first == PTRACE_TRACEME) ||
        clone_flags(task) & CLONE_UNTRACED)
        return "it is to be traced by another program";
    if ((call->number == SYS_execve || call->number == SYS_execveat) && execs_with_privileges(task))
        return "it runs a program that would lose its privileges under a tracer";
    return NULL;
}

/* A task can have only one tracer, so one that the program wants for itself has to be let go. */
static bool release_wanted_tracee(struct session *session, const struct system_call *call)
{
    const bool attaches = call->number == SYS_ptrace && (call->arguments[0] == PTRACE_ATTACH ||
                                                         call->arguments[0] == PTRACE_SEIZE);
    struct task *wanted = attaches ? task_find(session, (pid_t)call->arguments[1]) : NULL;

    if (wanted)
        release_process(session, wanted, "it is to be traced by another program");
    return wanted;
}

void on_call_entry(struct session *session, struct task *task)
{
    const struct system_call *call = &task->call;
    const char *obstacle = task->space ? find_obstacle(task) : NULL;

    task->encoder.time = session_time(session);
    encoder_enter_kernel(&task->encoder);
    if (obstacle)
        release_process(session, task, obstacle);
    if (task->leaving || release_wanted_tracee(session, call)) {
        task_recover(session, task, false);
        task_await_others(task);
        return;
    }

    /* The end of a first thread would not be reported until all the others have gone. */
    if (call->number == SYS_exit) {
        task_recover(session, task, false);
        task_detach(session, task, 0);
        return;
    }
    if (task->space && call->number != SYS_mmap && sets_protection(call) &&
        call->arguments[2] & PROT_WRITE)
        code_map_note_patch(&task->space->map, affected_range(call));
    task_resume(task, 0);
}

/* A decoder must see the trace so far, then the new maps, then the rest, in every thread. */
static void update_code(struct session *session, const struct task *task)
{
    struct space *space = task->space;

    array_each (other, &session->tasks) {
        if ((*other)->space == space)
            task_drain(session, *other);
    }
    if (code_map_refresh(&space->map, task->tid))
        cache_forget(&space->cache);
    output_new_mappings(session, task);
    array_each (other, &session->tasks) {
        if ((*other)->space == space && (*other)->encoder.on) {
            (*other)->encoder.time = session_time(session);
            encoder_timestamp(&(*other)->encoder);
        }
    }
}

/* Through its file, or /proc/PID/mem, a process can rewrite code that is not writable. */
static bool has_opened_its_code(const struct task *task, int64_t fd)
{
    const struct system_call *call = &task->call;
    char target[64] = "";
    struct stat file;

    if (fd < 0 || (call->number != SYS_open && call->number != SYS_openat) ||
        (call->arguments[call->number == SYS_open ? 1 : 2] & O_ACCMODE) == O_RDONLY)
        return false;

    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", (int)task->tid, (int)fd);
    AUTO_FREE char *own = xasprintf("/proc/%d/", (int)task->pid);
    if (stat(link, &file) == 0 && code_map_has_stable_file(&task->space->map, &file))
        return true;
    return readlink(link, target, sizeof target - 1) > 0 && text_after(target, own) &&
           text_ends_with(target, "/mem");
}

static void note_result(struct session *session, struct task *task, int64_t result)
{
    const struct system_call *call = &task->call;
    const uint64_t option = call->number == SYS_prctl && result == 0 ? call->arguments[0] : 0;

    if (may_change_code(task))
        update_code(session, task);
    if (option == PR_SET_NAME)
        output_name(session, task, false);
    if (option == PR_SET_SECCOMP ||
        (call->number == SYS_seccomp && result >= 0 && call->arguments[0] <= 1)) {
        array_each (other, &session->tasks)
            (*other)->sandboxed |= (*other)->pid == task->pid;
    }
    if (has_opened_its_code(task, result))
        release_process(session, task, "it opens its own code for writing");
}

/*
 * Under a tracer even an ignored signal wakes a task. Most calls then start again by themselves,
 * and these are made to.
 */
static bool fails_on_any_signal(uint64_t number)
{
    return number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_epoll_pwait2 ||
           number == SYS_rt_sigtimedwait || number == SYS_semop || number == SYS_semtimedop ||
           number == SYS_io_getevents;
}

static bool will_restart(struct task *task)
{
    registers *values = &task->registers;

    if (values->rax == (uint64_t)-EINTR && fails_on_any_signal(values->orig_rax)) {
        values->rax = (uint64_t)-RESTART_UNLESS_HANDLED;
        tracee_set_registers(task->tid, values);
    }
    return values->orig_rax != UINT64_MAX && -values->rax >= FIRST_RESTART_CODE &&
           -values->rax <= LAST_RESTART_CODE;
}

void adopt_space(struct session *session, struct task *task, const struct space *parent)
{
    const char *obstacle = task->registers.cs != USER_CODE_SEGMENT_64 ? REASON_32_BIT
                           : task->sandboxed
                               ? "it starts under a system-call filter that the program has set"
                               : NULL;

    if (task->leaving)
        return;
    if (!obstacle && !task_move(task, space_create(task->tid, parent)))
        obstacle = "auxcap cannot share memory with it";
    task->killed = !tracee_get_registers(task->tid, &task->registers);
    if (obstacle && !task->killed)
        release_process(session, task, obstacle);
}

void on_call_exit(struct session *session, struct task *task)
{
    task_recover(session, task, false);
    if (task->has_execed) {
        task->has_execed = false;
        output_name(session, task, true);
        adopt_space(session, task, NULL);
        if (task->space)
            output_new_mappings(session, task);
    } else if (task->space) {
        note_result(session, task, (int64_t)task->registers.rax);
    }

    /* The kernel is about to move RIP back, or to run a handler, so it has to find the true one. */
    if ((will_restart(task) || !task->space) && !task->leaving)
        task_resume(task, 0);
    else
        task_continue(session, task, false);
}
