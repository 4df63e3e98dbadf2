/* Starts threads and child processes in the code cache, and returns them to the program's code. */
#include "src/capture/soft/runtime/runtime.h"

#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/memfd.h>
#include <linux/sched.h>
#include <sys/prctl.h>

#ifndef CLONE_CLEAR_SIGHAND
#define CLONE_CLEAR_SIGHAND (UINT64_C(1) << 32)
#endif

enum {
    LEAVE_POLL_NS = 500000,
    LEAVE_POLLS = 400,
};

enum start_state { START_PENDING, START_DONE, START_FAILED };

static struct process first_process;
static uint32_t start_state; /* a futex */

/* The signals are blocked, and nothing refers to the thread's area any more. */
_Noreturn static void go_native(struct thread *thread)
{
    struct context *context = &thread->start.context;

    /* A transfer that attaching has cut short stays short. */
    if (thread->start.transferred) {
        context->registers[REG_AX] = thread->start.transferred;
        context->registers[REG_SI] -= thread->start.transferred;
        context->registers[REG_DX] += thread->start.transferred;
        context->ip += SYSCALL_SIZE;
    }
    KERNEL(arch_prctl, ARCH_SET_GS, 0);
    gate_go_native(context);
}

static void restore_process(struct process *process, const void *wrapper)
{
    if (process->is_restored)
        return;
    signals_unwrap_all(process, wrapper);
    memory_restore_limit(process);
    process->is_restored = true;
}

static bool is_any_thread_running(void)
{
    for (uint32_t slot = 0; slot < memory_slot_count(); slot++) {
        const struct thread_area *area = window_at(thread_area_offset(slot));

        if (LOAD(thread_in_slot(slot)->is_in_use) && LOAD(area->whereabouts) != THREAD_ELSEWHERE)
            return true;
    }
    return false;
}

/*
 * A handler that is no longer wrapped would see the addresses of translated code. So the threads
 * first come out of the cache, which they do at their next lookup, system call or full log.
 */
static void gather_threads(void)
{
    uint32_t *tables = window_at(TABLES_AT);

    STORE(control_page()->is_leaving, true);
    for (size_t i = 0; i < 2 * (size_t)TABLE_SLOTS && is_any_thread_running(); i += 1024)
        __builtin_memset(tables + i, 0, 1024 * sizeof *tables);
    for (unsigned i = 0; i < LEAVE_POLLS && is_any_thread_running(); i++)
        KERNEL(nanosleep, ADDRESS(&(struct timespec){.tv_nsec = LEAVE_POLL_NS}));
}

void tasks_leave(struct thread *thread)
{
    bool is_last = true;

    signals_block(UINT64_MAX);
    thread->start.context = thread->area->context;
    STORE(thread->area->whereabouts, THREAD_ELSEWHERE);
    if (!LOAD(thread->process->is_restored))
        gather_threads();

    runtime_lock();
    thread->is_in_use = false;
    for (uint32_t slot = 0; slot < memory_slot_count(); slot++) {
        struct thread_area *area = window_at(thread_area_offset(slot));

        /* A thread that is still in a system call must not run a handler on the runtime's stack. */
        area->gate_mask = UINT64_MAX;
        is_last &= !thread_in_slot(slot)->is_in_use;
    }
    restore_process(thread->process, gate_signal);
    if (is_last)
        memory_unshare();
    runtime_unlock();
    go_native(thread);
}

/* auxcap has mapped the area already, or will once the thread makes its first request. */
static void use_area(struct thread *thread)
{
    struct thread_area *area = window_at(thread_area_offset(thread->slot));

    thread->area = area;
    thread->chunk = 0;
    thread->unblocked_faults = 0;
    area->context = thread->start.context;
    area->self = ADDRESS(area);
    area->thread = ADDRESS(thread);
    area->magic = AREA_MAGIC;
    area->control = ADDRESS(control_page());
    area->chunks_read = 0;
    STORE(area->cursor, log_chunk_start(0));
    STORE(area->whereabouts, THREAD_IN_RUNTIME);
    KERNEL(arch_prctl, ARCH_SET_GS, ADDRESS(area));
}

static bool start_process(void)
{
    /*
     * If all threads have waited in system calls since an earlier recording, none has cleaned up.
     */
    if (runtime_header.predecessor) {
        struct process *earlier = in_predecessor(&first_process);

        if (!earlier->is_restored)
            memory_unmap_predecessor();
        restore_process(earlier, in_predecessor(gate_signal));
    }
    memory_begin(&first_process);
    if (!memory_share(&first_process, runtime_header.memfd) || !channel_await_start()) {
        memory_unshare();
        memory_restore_limit(&first_process);
        return false;
    }
    for (uint32_t slot = 0; slot < runtime_header.threads; slot++)
        thread_in_slot(slot)->is_in_use = true;
    signals_wrap_all(&first_process);
    return true;
}

void tasks_start(struct thread *thread)
{
    thread->slot = (uint32_t)((ADDRESS(thread) - ADDRESS(thread_in_slot(0))) / STACK_SIZE);
    thread->process = &first_process;
    if (thread->slot == 0) {
        STORE(start_state, start_process() ? START_DONE : START_FAILED);
        KERNEL(futex, ADDRESS(&start_state), FUTEX_WAKE_PRIVATE, INT32_MAX);
    }
    while (LOAD(start_state) == START_PENDING)
        KERNEL(futex, ADDRESS(&start_state), FUTEX_WAIT_PRIVATE, START_PENDING);
    if (start_state == START_FAILED)
        go_native(thread);
    use_area(thread);
    if (thread->start.restart_code)
        syscalls_begin(thread);
    runtime_resume(thread, false);
}

/* The child has a copy of the runtime's private memory, and needs shared memory of its own. */
static void start_forked_process(struct thread *thread)
{
    memory_forget_shared();
    runtime_unlock();
    for (uint32_t slot = 0; slot < memory_slot_count(); slot++)
        thread_in_slot(slot)->is_in_use = slot == thread->slot;
    if (thread->memfd < 0 || !memory_share(thread->process, thread->memfd) ||
        !channel_await_start()) {
        signals_block(UINT64_MAX);
        memory_unshare();
        restore_process(thread->process, gate_signal);
        go_native(thread);
    }

    /* Yama would refuse auxcap once the child is an orphan, and so no longer a descendant. */
    if (control_page()->tracer_pid)
        KERNEL(prctl, PR_SET_PTRACER, (uint64_t)control_page()->tracer_pid);
}

void tasks_start_child(struct thread *thread, uint64_t new_stack)
{
    struct context *context = &thread->start.context;
    const uint64_t flags = thread->clone_flags;

    context->ip += SYSCALL_SIZE;
    context->registers[REG_AX] = 0;
    if (new_stack)
        context->registers[REG_SP] = new_stack;
    if (!(flags & CLONE_VM))
        start_forked_process(thread);
    use_area(thread);
    if (flags & CLONE_CLEAR_SIGHAND && !thread->process->is_restored)
        signals_wrap_all(thread->process);
    if (flags & CLONE_VM)
        channel_request(thread, REQUEST_START, (uint64_t)KERNEL(gettid, 0), thread->parent_slot);
    runtime_resume(thread, false);
}

static long fork_process(struct thread *thread, uint64_t flags)
{
    const uint64_t own_flags = thread->clone_flags;

    /* With a shared descriptor table, neither task would know when to close the memfd. */
    const long memfd = flags & CLONE_FILES
                           ? -EINVAL
                           : KERNEL(memfd_create, ADDRESS(runtime_header.memfd_name),
                                    MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const bool is_followed = channel_request(thread, REQUEST_PREPARE_FORK, (uint64_t)memfd, 0);

    if (memfd >= 0 && !is_followed)
        KERNEL(close, (uint64_t)memfd);
    thread->memfd = is_followed ? (int)memfd : -1;
    thread->clone_flags = flags;
    thread->start.context = thread->area->context;

    runtime_lock();
    const long result = gate_clone(&thread->start.context, thread);
    runtime_unlock();

    thread->clone_flags = own_flags;
    if (is_followed) {
        KERNEL(close, (uint64_t)memfd);
        channel_request(thread, REQUEST_FORKED, (uint64_t)result, 0);
    }
    return result;
}

static struct thread *add_child(const struct thread *parent, uint64_t flags)
{
    uint32_t slot = 0;

    while (slot < memory_slot_count() && LOAD(thread_in_slot(slot)->is_in_use))
        slot++;

    /* A thread that has gone native has given up its slot, but may still be using its stack. */
    if (!channel_is_open() || (slot == memory_slot_count() && !memory_add_slot(parent->process)))
        return NULL;

    struct thread *child = thread_in_slot(slot);
    *child =
        (struct thread){.start.context = parent->area->context,
                        .process = flags & CLONE_SIGHAND ? parent->process : &child->own_process,
                        .slot = slot,
                        .parent_slot = parent->slot,
                        .clone_flags = flags,
                        .is_in_use = true,
                        .signal_stack = parent->signal_stack};
    if (!(flags & CLONE_SIGHAND))
        child->own_process = *parent->process;
    return child;
}

long tasks_clone(struct thread *thread, uint64_t flags)
{
    signals_block(signals_wrapped);
    if (!(flags & CLONE_VM))
        return fork_process(thread, flags);

    runtime_lock();
    struct thread *child = add_child(thread, flags);
    runtime_unlock();
    if (!child)
        runtime_give_up(thread, OBSTACLE_THREADS);

    const uint32_t slot = child->slot;
    if (flags & CLONE_VFORK)
        STORE(thread->area->whereabouts, THREAD_ELSEWHERE);

    const long result = gate_clone(&thread->area->context, child);
    if (result > 0 && flags & CLONE_VFORK)
        channel_request(thread, REQUEST_RELEASE, slot, 0);
    if (result < 0 || flags & CLONE_VFORK)
        STORE(child->is_in_use, false);
    return result;
}

void tasks_exit(struct thread *thread)
{
    const uint64_t status = syscall_argument(&thread->area->context, 0);

    signals_block(signals_wrapped);
    channel_request(thread, REQUEST_EXIT, 0, 0);
    STORE(thread->area->whereabouts, THREAD_ELSEWHERE);

    /* The parent of a vfork child frees the slot. */
    if (thread->clone_flags & CLONE_VFORK)
        KERNEL(exit, status);
    gate_end_thread(&thread->is_in_use, status);
}
