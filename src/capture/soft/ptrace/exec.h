/*
 * Follows a task into its next program. auxcap is attached with ptrace only from just before the
 * exec until the new program has the runtime.
 */
#pragma once

#include "src/capture/soft/task.h"

/* For the command, which has yet to call exec. */
bool exec_seize_command(struct tracer *tracer);

/* Answers REQUEST_EXEC. */
bool exec_prepare(struct tracer *tracer, struct soft_task *task);

/*
 * Detaches from a task that is seized. If its exec has succeeded meanwhile, the task stays seized.
 */
void exec_cancel(struct soft_task *task);

/* Detaches from every task that is seized. */
void exec_release_all(const struct tracer *tracer);

/* Handles the ptrace stops and the exits that waitid() has to report, the command's included. */
void exec_reap(struct tracer *tracer);
