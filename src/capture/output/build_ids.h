/*
 * Identifies each mapping by its build ID, which lets a decoder find the code that ran, and keeps
 * that code in perf's cache.
 */
#pragma once

#include "pmu/base/problems.h"
#include "src/capture/output/code_cacher.h"
#include "src/capture/output/synth_kernel.h"

#include <pthread.h>
#include <time.h>

enum caching {
    CACHING_NO_IDS, /* nothing is cached, and no build ID is stored either */
    CACHING_OFF,
    CACHING_EARLY,
    /*
     * Like CACHING_EARLY, but the files of processes that were already running are copied at the
     * end. For a whole system that is so much work that it would disturb the trace.
     */
    CACHING_NEW_EARLY,
};

/* Several threads may add mappings at once. */
struct mapped_files {
    enum caching caching;
    struct code_cacher *cacher; /* NULL unless code is being cached */
    struct timespec start;      /* in the clock of file times */
    struct build_id vdso;       /* of auxcap's own process */

    pthread_mutex_t lock;
    ARRAY_OF(struct mapped_build *) builds; /* in the order in which they were first mapped */
    void *tree;                             /* the same, for tsearch(3) */
    bool has_vdso;
};

void mapped_files_init(struct mapped_files *files, enum caching caching);
void mapped_files_free(struct mapped_files *files);

enum mapping_origin {
    MAPPING_FROM_KERNEL, /* the process may have exited since */
    MAPPING_FROM_PROC,
};

/*
 * Takes a whole MMAP2 record. If the record has no build ID and the mapped file's ID can be
 * verified, this puts the ID in the record, and otherwise the file's fingerprint.
 */
void mapped_files_add(struct mapped_files *files, uint8_t *record, enum mapping_origin origin);

/* Makes the BUILD_ID section. No thread may add a mapping meanwhile. */
void mapped_files_put_section(const struct mapped_files *files, const struct kernel_code *kernel,
                              struct buffer *section);

/* Completes the cache, with the kernel's symbols too. Nothing may be added afterwards. */
void mapped_files_finish_cache(struct mapped_files *files, const struct kernel_code *kernel,
                               struct problems *problems);
