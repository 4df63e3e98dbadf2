/* The traced command. It is forked early, for events to be opened on it, but runs when told. */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/signals.h"

#include <sys/types.h>

/* As timeout(1) has them. */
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
    int status; /* once it has ended, as a shell would give it */
};

/* Whether `name` can be run, as far as that shows without trying. 0, or the status to exit with. */
int child_check(const char *name, struct problems *problems);

/* With `keep_stdout_clear`, what it prints goes to standard error. */
bool child_fork(struct child *child, char *const argv[], const struct signals *signals,
                bool keep_stdout_clear, struct problems *problems);

/* The file that the name stands for, or NULL. The caller frees it. */
char *child_find(const char *name);

/* Lets it exec. */
void child_release(const struct child *child);

/* Waits for that exec. False if it failed, and then the child has ended. */
bool child_has_started(struct child *child, struct problems *problems);

/* In place of those two: holds it before its first instruction, until one of the next two. */
bool child_run_to_exec(struct child *child, struct problems *problems);
void child_continue(const struct child *child);
void child_abandon(struct child *child);

/* For a caller that has waited for it itself. */
void child_note_end(struct child *child, int wait_status);

/* Ends a child that has not been released. Does nothing to any other. */
void child_cancel(struct child *child);

bool child_has_ended(struct child *child);

/* Waits for the end. A stop signal, earlier or new, is passed on, and then insisted on. */
void child_finish(struct child *child, struct signals *signals, struct problems *problems);
