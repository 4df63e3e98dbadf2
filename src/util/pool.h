/* A thread pool that works on jobs in parallel, and finishes them serially, in order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    POOL_THREAD_LIMIT = 8,
    POOL_SPARE_SLOTS = 4, /* let threads run ahead of a slow job */
    POOL_SLOT_LIMIT = POOL_THREAD_LIMIT + POOL_SPARE_SLOTS,
};

/* A job has a slot from take() to finish(). */
struct pool_steps {
    void *context;

    /*
     * Prepares job `number`, after `finished` jobs have been finished. Returns false if no job is
     * left. Calls never overlap.
     */
    bool (*take)(void *context, size_t slot, uint64_t number, uint64_t finished);
    void (*work)(void *context, size_t slot);

    /* Returning false cancels the remaining jobs. */
    bool (*finish)(void *context, size_t slot);
};

struct pool;

size_t pool_slot_count(unsigned threads);

/* `threads` includes the caller, which does all the work if no other thread can be started. */
struct pool *pool_create(unsigned threads, const struct pool_steps *steps);
void pool_run(struct pool *pool);
void pool_free(struct pool *pool);

/* For work(): waits until all earlier jobs are finished. Returns false after a cancellation. */
bool pool_await_turn(struct pool *pool, size_t slot);

/* The number of CPUs that the process may use, up to POOL_THREAD_LIMIT. */
unsigned pool_default_threads(void);
