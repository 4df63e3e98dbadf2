/* A queue of builds, and the thread that copies them to the build ID cache. */
#include "src/capture/output/code_cacher.h"

#include "src/symbols/buildid_cache.h"

#include <pthread.h>
#include <unistd.h>

/*
 * The recording may be on the cache's disk, so the copies take only a small share of the free space
 * while it grows. Afterwards they still leave room for the rest of the system.
 */
enum { EARLY_SHARE = 16, FINAL_SHARE = 2 };

struct code_cacher {
    pthread_t thread;
    bool has_thread; /* without the thread, everything is copied at the end */

    pthread_mutex_t lock; /* guards what follows and each build's state; never held during I/O */
    pthread_cond_t has_work;
    struct mapped_build *queue; /* newest first: a new mapping is the likeliest to vanish */
    bool must_end;
};

/* The build is BUILD_QUEUED, so no other thread changes it. */
static bool copy_early(struct mapped_build *build, uint64_t *budget)
{
    int fd = mapped_file_open_by_id(&build->file, &build->id);

    if (fd < 0 && !build->was_searched_for) {
        fd = mapped_file_search_by_id(&build->file, &build->id);
        build->was_searched_for = true;
    }
    if (fd < 0)
        return false;

    const bool copied = buildid_cache_add_file(&build->id, build->file.path, fd, budget) == 0;
    close(fd);
    return copied;
}

static void *work(void *context)
{
    struct code_cacher *cacher = context;
    uint64_t budget = buildid_cache_free_space() / EARLY_SHARE;

    pthread_mutex_lock(&cacher->lock);
    while (cacher->queue || !cacher->must_end) {
        struct mapped_build *build = cacher->queue;

        if (!build) {
            pthread_cond_wait(&cacher->has_work, &cacher->lock);
            continue;
        }
        cacher->queue = build->next;
        pthread_mutex_unlock(&cacher->lock);

        const bool copied = copy_early(build, &budget);
        pthread_mutex_lock(&cacher->lock);
        build->state = copied ? BUILD_CACHED : BUILD_NOT_CACHED;
    }
    pthread_mutex_unlock(&cacher->lock);
    return NULL;
}

struct code_cacher *code_cacher_start(void)
{
    struct code_cacher *cacher = xcalloc(1, sizeof *cacher);

    pthread_mutex_init(&cacher->lock, NULL);
    pthread_cond_init(&cacher->has_work, NULL);
    cacher->has_thread = pthread_create(&cacher->thread, NULL, work, cacher) == 0;
    return cacher;
}

void code_cacher_add(struct code_cacher *cacher, struct mapped_build *build,
                     const struct mapped_file *file)
{
    pthread_mutex_lock(&cacher->lock);
    if (build->state == BUILD_NOT_CACHED) {
        build->file.tid = file->tid;
        build->file.range = file->range;
        build->state = BUILD_QUEUED;
        build->next = cacher->queue;
        cacher->queue = build;
        pthread_cond_signal(&cacher->has_work);
    }
    pthread_mutex_unlock(&cacher->lock);
}

static int copy_at_the_end(const struct mapped_build *build, uint64_t *budget)
{
    const int fd = mapped_file_open_by_id(&build->file, &build->id);

    if (fd < 0)
        return 0;

    const int error = buildid_cache_add_file(&build->id, build->file.path, fd, budget);
    close(fd);
    return error;
}

int code_cacher_finish(struct code_cacher *cacher, struct mapped_build *const *builds, size_t count)
{
    int first_error = 0;

    pthread_mutex_lock(&cacher->lock);
    cacher->must_end = true;
    pthread_cond_signal(&cacher->has_work);
    pthread_mutex_unlock(&cacher->lock);
    if (cacher->has_thread)
        pthread_join(cacher->thread, NULL);

    uint64_t budget = buildid_cache_free_space() / FINAL_SHARE;
    for (size_t i = 0; i < count; i++) {
        const int error =
            builds[i]->state == BUILD_CACHED ? 0 : copy_at_the_end(builds[i], &budget);

        first_error = first_error ?: error;
    }
    pthread_cond_destroy(&cacher->has_work);
    pthread_mutex_destroy(&cacher->lock);
    free(cacher);
    return first_error;
}
