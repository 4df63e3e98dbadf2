/*
 * Copies the mapped files to the build ID cache. A thread does that during the recording, because a
 * file may be gone by the end: a container exits, or a build overwrites a program.
 */
#pragma once

#include "src/capture/output/mapped_file.h"

/* One build at one path. */
struct mapped_build {
    struct mapped_file file;
    struct build_id id;

    /* The rest is private to code_cacher.c, and so are the thread and the range in `file`. */
    enum { BUILD_NOT_CACHED, BUILD_QUEUED, BUILD_CACHED } state;
    bool was_searched_for;
    struct mapped_build *next;
};

struct code_cacher;

/* The thread gets the caller's priority and signal mask. */
struct code_cacher *code_cacher_start(void);

/* Has the build copied soon, unless that is done. `file` is its latest mapping. Never waits. */
void code_cacher_add(struct code_cacher *cacher, struct mapped_build *build,
                     const struct mapped_file *file);

/*
 * Ends the thread, copies those of the builds that are not yet cached, and frees the cacher.
 * Returns 0, or the errno of the first copy that failed.
 */
int code_cacher_finish(struct code_cacher *cacher, struct mapped_build *const *builds,
                       size_t count);
