/* Runs the program's system calls. Most go to the kernel as they are, from gate_syscall. */
#include "src/capture/soft/runtime/runtime.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

enum { ENABLE_SHADOW_STACK = 0x5001, SET_SYSCALL_USER_DISPATCH = 59 };

static bool touches_window(uint64_t start, uint64_t size)
{
    const uint64_t window = ADDRESS(&runtime_header);

    return start < window ? size > window - start : start - window < WINDOW_SIZE;
}

static bool needs_window(uint64_t number, const uint64_t arguments[6])
{
    switch (number) {
    case SYS_mmap:
        return arguments[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE) &&
               touches_window(arguments[0], arguments[1]);
    case SYS_mremap:
        return touches_window(arguments[0], arguments[1]) ||
               (arguments[3] & MREMAP_FIXED && touches_window(arguments[4], arguments[2]));
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
        return touches_window(arguments[0], arguments[1]);
    default:
        return false;
    }
}

static enum obstacle find_obstacle(uint64_t number, const uint64_t arguments[6])
{
    const int first = (int)arguments[0];

    if (needs_window(number, arguments))
        return OBSTACLE_ADDRESSES;
    if (number == SYS_arch_prctl && (first == ARCH_SET_GS || first == ARCH_GET_GS))
        return OBSTACLE_GS;
    if (number == SYS_arch_prctl && first == ENABLE_SHADOW_STACK)
        return OBSTACLE_SHADOW_STACK;
    if (number == SYS_ptrace && first == PTRACE_TRACEME)
        return OBSTACLE_DEBUGGER;
    if (number == SYS_prctl && first == PR_SET_TSC && arguments[1] != PR_TSC_ENABLE)
        return OBSTACLE_NO_TSC;

    /*
     * A filter could forbid the runtime's own calls. Libraries probe for seccomp without a filter.
     */
    if ((number == SYS_prctl && first == SET_SYSCALL_USER_DISPATCH) ||
        (number == SYS_prctl && first == PR_SET_SECCOMP &&
         (arguments[1] == SECCOMP_MODE_STRICT || arguments[2])) ||
        (number == SYS_seccomp &&
         (first == SECCOMP_SET_MODE_STRICT ? !arguments[1]
                                           : first == SECCOMP_SET_MODE_FILTER && arguments[2])))
        return OBSTACLE_SYSCALL_FILTER;
    return OBSTACLE_NONE;
}

/* Whether a call that has succeeded can have changed the program's code, its name or its job. */
static bool concerns_auxcap(uint64_t number, const struct context *context)
{
    const uint64_t flags = syscall_argument(context, 3);

    switch (number) {
    case SYS_mmap:
        return syscall_argument(context, 2) & PROT_EXEC || flags & MAP_FIXED ||
               (flags & MAP_SHARED && !(flags & MAP_ANONYMOUS));
    case SYS_open:
    case SYS_openat:
        return (syscall_argument(context, number == SYS_open ? 1 : 2) & O_ACCMODE) != O_RDONLY;
    case SYS_prctl:
        return syscall_argument(context, 0) == PR_SET_NAME;
    case SYS_kill:
        return (int)syscall_argument(context, 0) <= 0;
    case SYS_rt_sigtimedwait:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_shmat:
    case SYS_openat2:
        return true;
    default:
        return false;
    }
}

void syscalls_cancel(struct thread *thread)
{
    if (thread->is_seized)
        channel_request(thread, REQUEST_EXEC_FAILED, 0, 0);
    thread->is_seized = false;
}

/* A transfer that attaching had cut short returns the sum of its two parts. */
static void join_transfer(struct thread *thread)
{
    uint64_t *registers = thread->area->context.registers;
    const uint64_t earlier = thread->start.transferred;

    if (!earlier)
        return;
    registers[REG_AX] = earlier + ((long)registers[REG_AX] < 0 ? 0 : registers[REG_AX]);
    registers[REG_SI] -= earlier;
    registers[REG_DX] += earlier;
    thread->start.transferred = 0;
}

void syscalls_end(struct thread *thread)
{
    struct context *context = &thread->area->context;

    syscalls_cancel(thread);
    join_transfer(thread);
    thread->start.restart_code = RESTART_NOT;
    context->ip += SYSCALL_SIZE;
    if ((long)context->registers[REG_AX] >= 0 && concerns_auxcap(thread->syscall, context))
        channel_request(thread, REQUEST_SYSCALL_DONE, thread->syscall, 0);
}

_Noreturn static void finish(struct thread *thread, long result)
{
    thread->area->context.registers[REG_AX] = (uint64_t)result;
    syscalls_end(thread);
    runtime_resume(thread, false);
}

static uint64_t clone_flags(uint64_t number, const uint64_t arguments[6])
{
    if (number == SYS_clone3 && memory_is_readable(arguments[0], sizeof(uint64_t)))
        return *(const uint64_t *)pointer_to(arguments[0]);
    if (number == SYS_vfork)
        return CLONE_VM | CLONE_VFORK;
    return number == SYS_clone ? (uint32_t)arguments[0] : 0;
}

static bool is_for_address_limit(uint64_t number, const uint64_t arguments[6])
{
    if (number == SYS_prlimit64)
        return (int)arguments[1] == RLIMIT_AS &&
               (!(int)arguments[0] || (int)arguments[0] == KERNEL(getpid, 0));
    return (number == SYS_getrlimit || number == SYS_setrlimit) && (int)arguments[0] == RLIMIT_AS;
}

/* Runs a call for the state that the runtime keeps in place of the kernel. */
static long emulate(struct thread *thread, uint64_t number, const uint64_t arguments[6])
{
    struct process *process = thread->process;
    long result;

    runtime_lock();
    if (process->is_restored)
        result = kernel_call(number, arguments);
    else if (number == SYS_rt_sigaction)
        result = signals_change_action(thread);
    else if (number == SYS_prlimit64)
        result = memory_change_limit(process, arguments[2], arguments[3]);
    else if (!arguments[1])
        result = -EFAULT;
    else if (number == SYS_setrlimit)
        result = memory_change_limit(process, arguments[1], 0);
    else
        result = memory_change_limit(process, 0, arguments[1]);
    runtime_unlock();
    return result;
}

static void prepare_exec(struct thread *thread)
{
    struct process *process = thread->process;
    struct address_limit limit = {0};

    runtime_lock();
    memory_change_limit(process, 0, ADDRESS(&limit));
    runtime_unlock();
    thread->is_seized = channel_request(thread, REQUEST_EXEC, limit.soft, limit.hard);
    if (thread->is_seized)
        return;
    runtime_lock();
    memory_restore_limit(process);
    runtime_unlock();
}

void syscalls_begin(struct thread *thread)
{
    struct context *context = &thread->area->context;
    const uint64_t number = (uint32_t)context->registers[REG_AX];
    uint64_t arguments[6];

    for (unsigned i = 0; i < 6; i++)
        arguments[i] = syscall_argument(context, i);

    const uint64_t flags = clone_flags(number, arguments);
    const enum obstacle obstacle =
        flags & CLONE_UNTRACED ? OBSTACLE_DEBUGGER : find_obstacle(number, arguments);
    if (obstacle)
        runtime_give_up(thread, obstacle);

    channel_log_event(thread, LOG_KERNEL, 0);
    thread->syscall = number;
    context->registers[REG_CX] = context->ip + SYSCALL_SIZE;
    context->registers[REG_11] = context->flags;
    if (number == SYS_rt_sigreturn)
        signals_return(thread);
    if (number == SYS_exit)
        tasks_exit(thread);
    if (number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork)
        finish(thread, tasks_clone(thread, flags));
    if (number == SYS_rt_sigaction || is_for_address_limit(number, arguments))
        finish(thread, emulate(thread, number, arguments));
    if (number == SYS_mlockall)
        finish(thread, memory_lock_all(thread, arguments[0]));
    if (number == SYS_execve || number == SYS_execveat)
        prepare_exec(thread);
    if (number == SYS_ptrace && (arguments[0] == PTRACE_ATTACH || arguments[0] == PTRACE_SEIZE))
        channel_request(thread, REQUEST_LEAVE_ANOTHER, arguments[1], 0);
    runtime_resume_at_gate(thread, gate_syscall);
}
