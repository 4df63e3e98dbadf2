/*
 * Keeps the signals that are meant for the command's process group from killing or stopping auxcap.
 * The command needs auxcap to translate its handlers.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct job_control {
    sigset_t held; /* the signals that job_control_begin() has blocked */
};

void job_control_begin(struct job_control *job_control);

/* Discards the signals that have arrived. */
void job_control_end(const struct job_control *job_control);

/* Whether auxcap has got a stop signal, such as that of Ctrl-Z, and the command has stopped. */
bool job_control_wants_stop(pid_t command);

/* Stops auxcap until the job is continued. */
void job_control_stop(void);
