/* Follows the system calls that change a process's code or a thread's name, or signal the job. */
#pragma once

#include "src/capture/soft/task.h"

/* The call has succeeded, and the task's context still has its arguments. */
enum obstacle syscalls_note(struct tracer *tracer, struct soft_task *task, uint64_t number);
