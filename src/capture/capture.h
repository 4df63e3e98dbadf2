/* Records a plan's target, runs the command, and writes the recording. */
#pragma once

#include "src/capture/view.h"
#include "src/plan/plan.h"

struct capture_job {
    const struct plan *plan; /* it must have no errors */
    char *const *command;    /* empty if the target needs no command */
    const char *output;
    char *const *argv; /* auxcap's own command line, for the file's header */
    const struct capture_view *view;
};

struct capture_result {
    int status; /* auxcap's exit status */
    char *file; /* the recording to summarize, or NULL; the caller frees it */
    int fd; /* open on that recording, whatever has happened to its name; the caller closes it */
    string_list parts; /* the names of all finished files, in order; the caller frees them */
};

struct capture_result capture_run(const struct capture_job *job, struct problems *problems);
