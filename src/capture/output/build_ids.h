/* The build IDs of the code that ran, by which a decoder knows that it has the right files. */
#pragma once

#include "pmu/base/problems.h"
#include "src/os/procfs.h"
#include "src/util/bytes.h"

#include <pthread.h>

/* A zeroed one is empty. Several threads may add to it at once. */
struct mapped_files {
    pthread_mutex_t lock;
    void *tree; /* for tsearch(3) */
    bool has_vdso;
};

/* Notes the file that an MMAP2 record names. */
void mapped_files_add(struct mapped_files *files, struct cursor mmap2_body);
void mapped_files_free(struct mapped_files *files);

struct build_id_job {
    bool with_kernel;
    bool with_kallsyms; /* its addresses show, and so are worth keeping */
    bool to_cache;
};

/*
 * Makes the BUILD_ID section, and puts the code in perf's cache. A file that has been replaced
 * since it was mapped is left out.
 */
void put_build_ids(struct buffer *section, const struct mapped_files *files,
                   struct build_id_job job, struct problems *problems);
