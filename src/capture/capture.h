/* Runs a command under a plan, and writes the recording. */
#pragma once

#include "src/capture/plan.h"

struct capture_job {
    struct plan *plan; /* one without errors */
    char *const *command;
    const char *output;
    char *const *argv; /* auxcap's own, for the file */

    /* Shows and clears the problems so far, when they should not wait for the command's end. */
    void (*show_problems)(struct problems *problems);
};

struct capture_result {
    int status;    /* for auxcap to exit with */
    bool has_file; /* there is a recording to look at */
};

struct capture_result capture_run(const struct capture_job *job, struct problems *problems);
