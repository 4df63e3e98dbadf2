/* The callbacks through which the command line shows a recording while it runs. */
#pragma once

#include "config/options.h"

struct capture_status {
    uint64_t elapsed_ms;
    uint64_t bytes;
    uint64_t snapshots;
    uint64_t gaps; /* how often an AUX ring was full */
    uint64_t lost_records;
    bool disabled;
};

struct capture_view {
    /* Shows and clears the problems that have been collected so far. */
    void (*show_problems)(struct problems *problems);
    /* Called a few times a second, and at the end with NULL. */
    void (*show_status)(const struct capture_status *status, const struct record_options *options);
    /* Called when a file of --split is complete. */
    void (*show_file)(const char *name, unsigned number, const struct record_options *options);
};
