/* Records a plan's target, runs the command, and writes the recording. */
#pragma once

#include "src/plan/plan.h"

struct capture_status {
    uint64_t elapsed_ms;
    uint64_t bytes;
    uint64_t snapshots;
    uint64_t gaps; /* in the trace, for a full ring */
    uint64_t lost_records;
    bool disabled;
};

/* How a capture is shown while it runs. */
struct capture_view {
    /* Shows and clears the problems so far, when they should not wait for the end. */
    void (*show_problems)(struct problems *problems);
    /* Called a few times a second, and at the end with NULL. */
    void (*show_status)(const struct capture_status *status, const struct record_options *options);
    /* A file of --split is complete. */
    void (*show_file)(const char *name, unsigned number, const struct record_options *options);
};

struct capture_job {
    struct plan *plan;    /* one without errors */
    char *const *command; /* may be empty, unless it is the target */
    const char *output;
    char *const *argv; /* auxcap's own, for the file */
    const struct capture_view *view;
};

struct capture_result {
    int status; /* for auxcap to exit with */
    char *file; /* a recording to look at, for the caller to free; may be NULL */
};

struct capture_result capture_run(const struct capture_job *job, struct problems *problems);
