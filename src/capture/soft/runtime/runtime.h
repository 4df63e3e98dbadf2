/*
 * The runtime is the part of soft_pt that runs inside the traced process. It passes system calls
 * and signals between the kernel and the translated code, and asks auxcap for translations. The
 * runtime needs nothing from auxcap to return a thread to the program's own code.
 */
#pragma once

#include "src/capture/soft/runtime/abi.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#pragma GCC visibility push(hidden)

enum { SIGNAL_COUNT = 64 };

/* The kernel's struct sigaction. */
struct action {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    uint64_t mask;
};

/* What the kernel keeps for a process, and the runtime has replaced. */
struct process {
    struct action actions[SIGNAL_COUNT]; /* the program's, for the signals that are wrapped */
    struct address_limit limit;          /* the program's RLIMIT_AS */
    struct address_limit real_limit;
    bool is_restored;
};

/* A thread's private data, at the top of its stack in the runtime. */
struct thread {
    struct thread_start start;
    struct thread_area *area;
    struct process *process;
    uint32_t slot;
    uint32_t parent_slot;
    uint64_t clone_flags;
    int memfd; /* for a forked child; negative if the child is not traced */
    bool is_in_use;
    bool is_seized; /* auxcap is attached with ptrace, to follow an exec */

    uint32_t chunk;   /* counts the chunks of the log */
    uint64_t syscall; /* the number of the system call in progress */
    uint64_t sigreturn_ip;
    uint64_t unblocked_faults; /* signals that the program has blocked, and the kernel has not */
    stack_t signal_stack;
    struct process own_process; /* for a child that shares memory but not signal handlers */
};

_Static_assert(sizeof(struct thread) <= 4096, "struct thread must fit the top page of a stack");

/* What the kernel puts on the stack for a signal handler. */
struct signal_frame {
    uint64_t return_address;
    uint64_t flags, link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
    siginfo_t info;
};

/* gate.S and runtime.ld */

extern const struct runtime_header runtime_header;
extern const char gate_log_and_look_up[], gate_logged[], gate_resume_traced[],
    gate_resume_untraced[], gate_syscall[], gate_sigreturn[], gate_after_sigreturn[], gate_enter[],
    gate_enter_saved[], gate_enter_end[], gate_exit_unblocked[], gate_signal[],
    gate_signal_blocked[], runtime_data[];

/* Loads the context from the thread's area, and jumps to the area's `resume`. */
_Noreturn void gate_exit(void);
_Noreturn void gate_return_from_signal(const struct signal_frame *frame);
_Noreturn void gate_go_native(const struct context *context);

/*
 * Runs the context's system call. The new task calls tasks_start_child() on the stack of `child`.
 */
long gate_clone(const struct context *context, struct thread *child);

/* Gives up the thread's stack, and exits. */
_Noreturn void gate_end_thread(bool *is_in_use, uint64_t status);

static inline long kernel_call(uint64_t number, const uint64_t arguments[6])
{
    register uint64_t r10 __asm__("r10") = arguments[3];
    register uint64_t r8 __asm__("r8") = arguments[4];
    register uint64_t r9 __asm__("r9") = arguments[5];
    long result;

    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                       "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* The result is negative for an error. */
#define KERNEL(name, ...) kernel_call(SYS_##name, (const uint64_t[6]){__VA_ARGS__})
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static inline void *pointer_to(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline void *window_at(uint64_t offset)
{
    return pointer_to(ADDRESS(&runtime_header) + offset);
}

/* The counterpart of a variable or a routine in the runtime of an earlier recording. */
static inline void *in_predecessor(const void *part)
{
    return pointer_to(ADDRESS(part) - ADDRESS(&runtime_header) + runtime_header.predecessor);
}

static inline struct control_page *control_page(void)
{
    return window_at(CONTROL_AT);
}

static inline struct thread *thread_in_slot(uint32_t slot)
{
    return window_at(thread_start_offset(slot));
}

/* main.c */

_Noreturn void runtime_main(struct thread *thread);

/* These continue the program from the thread's context. */
_Noreturn void runtime_resume(struct thread *thread, bool from_traced_code);
_Noreturn void runtime_resume_at_gate(struct thread *thread, const char *gate);

/* Ends the trace of the whole address space. */
_Noreturn void runtime_give_up(struct thread *thread, enum obstacle obstacle);

/* Guards the signal actions, the slots and the sizes of the regions. */
void runtime_lock(void);
void runtime_unlock(void);

/* channel.c */

/* False once auxcap has died or has ended the trace. */
bool channel_is_open(void);

/* Waits until auxcap lets the first threads start, and returns channel_is_open(). */
bool channel_await_start(void);

/* Returns auxcap's reply, or 0 if the channel has closed. */
uint64_t channel_request(struct thread *thread, enum request_kind kind, uint64_t first,
                         uint64_t second);

/* Tells auxcap to read the thread's log, without waiting. */
void channel_notify(const struct thread *thread);

/* Logs a word from the state map, with the context's ip as the target of an indirect branch. */
void channel_log_branches(struct thread *thread, uint32_t word);
void channel_log_event(struct thread *thread, enum log_kind kind, uint64_t value);

/* Moves on to the next chunk of the log, if this chunk is full. */
void channel_make_room(struct thread *thread);

/* recover.c */

/* Whether the program's state can be recovered from a thread that is interrupted at `ip`. */
bool recover_is_possible(uint64_t ip);

/* Completes the thread's context and its log, from the registers of the interrupted thread. */
void recover_context(struct thread *thread, const struct context *interrupted);

/* The same for a thread that has entered the runtime. Returns its state map entry, or NULL. */
const struct state_map_entry *recover_on_entry(struct thread *thread, uint32_t reason);

/* signals.c */

extern uint64_t signals_wrapped; /* the signals whose handler is gate_signal */

void signals_block(uint64_t mask);
void signals_wrap_all(struct process *process);

/* Puts the program's own actions back, where the kernel has `wrapper` as the handler. */
void signals_unwrap_all(const struct process *process, const void *wrapper);

/* Replaces rt_sigaction. The caller holds the lock. */
long signals_change_action(struct thread *thread);

/* Chooses the thread's signal masks for the time until it next enters the runtime. */
void signals_prepare_exit(struct thread *thread, bool runs_program_code);
_Noreturn void signals_return(struct thread *thread);

/* Returns whether the signal has been queued again, because the thread cannot take it now. */
bool signals_postpone(struct signal_frame *frame);
_Noreturn void signals_deliver(struct thread *thread, struct signal_frame *frame, uint64_t mask);

/* syscalls.c */

/* The context's ip is at the "syscall" instruction. */
_Noreturn void syscalls_begin(struct thread *thread);

/* Moves the context past the instruction. RAX has the result. */
void syscalls_end(struct thread *thread);

/* Undoes the preparations for a call that has not run, or that the kernel will restart. */
void syscalls_cancel(struct thread *thread);

/* tasks.c */

_Noreturn void tasks_start(struct thread *thread);
_Noreturn void tasks_start_child(struct thread *thread, uint64_t new_stack);

/* Replaces fork, vfork, clone and clone3. */
long tasks_clone(struct thread *thread, uint64_t flags);
_Noreturn void tasks_exit(struct thread *thread);

/* Returns the thread to the program's own code, and makes the other threads follow. */
_Noreturn void tasks_leave(struct thread *thread);

/* memory.c */

/* Takes note of the image and the stacks that auxcap has mapped. */
void memory_begin(struct process *process);

/* Maps the memfd and closes it. memory_unshare() does nothing if the memfd is not mapped. */
bool memory_share(struct process *process, int memfd);
void memory_unshare(void);
void memory_unmap_predecessor(void);

/* A forked child has none of the shared regions. */
void memory_forget_shared(void);

/* The caller of these two holds the lock. */
bool memory_add_slot(struct process *process);
void memory_grow_cache(struct process *process);

uint32_t memory_slot_count(void);
bool memory_is_readable(uint64_t address, uint64_t size);

/* These keep the runtime's memory out of the program's limits. The caller holds the lock. */
long memory_change_limit(struct process *process, uint64_t new_address, uint64_t old_address);
void memory_restore_limit(struct process *process);

long memory_lock_all(struct thread *thread, uint64_t flags);

#pragma GCC visibility pop
