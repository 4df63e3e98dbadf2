/* The traced command. Its process is forked early, so that events can be opened before exec. */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/signals.h"

#include <sys/types.h>

/* The same exit statuses as timeout(1) uses. */
enum {
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

struct child {
    const char *name;
    pid_t pid;
    int socket; /* open until the child has started */
    bool ended;
    int status;          /* the exit status, as a shell would report it */
    int signal;          /* that killed the command, or 0 */
    bool leader_crashed; /* its first thread is known to have got that signal */
};

/* Returns 0 if `name` appears to be executable, or else auxcap's exit status. */
int child_check(const char *name, struct problems *problems);

/* With `keep_stdout_clear`, the command's standard output goes to standard error. */
bool child_fork(struct child *child, char *const argv[], const struct signals *signals,
                bool keep_stdout_clear, struct problems *problems);

/* Lets the child call exec. */
void child_release(const struct child *child);

/* Waits for the child's exec. Returns false if the exec failed; the child has then ended. */
bool child_has_started(struct child *child, struct problems *problems);

/*
 * An alternative to child_release() and child_has_started() that stops the command before its first
 * instruction. Follow it with child_continue() or child_abandon().
 */
bool child_run_to_exec(struct child *child, struct problems *problems);
void child_continue(const struct child *child);
void child_abandon(struct child *child);

/* Records the child's exit, for a caller that has called waitpid() itself. */
void child_note_end(struct child *child, int wait_status);

/* Ends the child if it has not been released, and otherwise does nothing. */
void child_cancel(struct child *child);

bool child_has_ended(struct child *child);

/*
 * Waits for the child to exit. A stop signal is forwarded, and SIGTERM follows if that is ignored.
 */
void child_finish(struct child *child, struct signals *signals, struct problems *problems);
