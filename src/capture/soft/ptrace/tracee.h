/* ptrace(2), and what /proc says about a traced task. A call on a dead task does nothing. */
#pragma once

#include "src/capture/soft/output.h"

#include <signal.h>
#include <sys/ptrace.h>

/* For the requests whose arguments are numbers. */
long tracee_request(int request, pid_t tid, uint64_t address, uint64_t data);

/*
 * Waits for the task's next ptrace stop, and returns its si_status, or 0 if the task has died.
 * Neither is consumed. So the kernel still delivers the stop's signal if auxcap is killed.
 */
int tracee_wait(pid_t tid);

/* The signal that has to be passed on from a stop, or 0. */
int tracee_signal_of(int status);

/* The task's comm, or "" if the task has gone. The caller frees the result. */
char *tracee_name(pid_t tid);

/* Whether the file is set-ID or has capabilities, which exec withholds from a traced process. */
bool tracee_exec_grants_privileges(const char *path);

/*
 * Finds a new thread of the parent's process, or a child of that process, by the ID that it has in
 * its own or its parent's PID namespace. Returns zeros if there is no such task.
 */
struct thread_id tracee_find_child(struct thread_id parent, pid_t inner_id);

/* A number from /proc/TID/status, such as that of "TracerPid", or 0. */
uint64_t tracee_status_number(pid_t tid, const char *label);
