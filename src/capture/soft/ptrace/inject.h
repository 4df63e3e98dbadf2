/*
 * Loads the runtime into a stopped process. Each step leaves the process in a state from which it
 * runs on correctly, should auxcap be killed.
 */
#pragma once

#include "src/capture/soft/task.h"

#include <sys/user.h>

/* A thread in a ptrace stop outside any system call. */
struct stopped_thread {
    struct soft_task *task;
    struct user_regs_struct registers; /* with which the thread would go on untraced */
    uint64_t mask;
    enum restart_code restart_code; /* these two as in struct thread_start */
    uint64_t transferred;
};

typedef ARRAY_OF(struct stopped_thread) stopped_thread_list;

/* Reads the registers and the signal mask. False if the thread has died. */
bool inject_read_thread(struct stopped_thread *thread, pid_t tid);

/*
 * Gives the threads' tasks a new address space, and detaches from the threads. After an obstacle,
 * the threads run on untraced. `predecessor` is as in struct runtime_header.
 */
enum obstacle inject_runtime(struct tracer *tracer, const stopped_thread_list *threads,
                             uint64_t predecessor);
