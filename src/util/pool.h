/* Threads that work on a sequence of jobs side by side, and finish them one at a time, in order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    THREAD_LIMIT = 8,
    SPARE_SLOTS = 4, /* so that a thread can go on while an earlier job is still being worked on */
    SLOT_LIMIT = THREAD_LIMIT + SPARE_SLOTS,
};

/* A job has a slot from take() to finish(). */
struct pool_steps {
    void *context;

    /* Never runs twice at once. Job `number` is next, and `finished` are over. False at the end. */
    bool (*take)(void *context, size_t slot, uint64_t number, uint64_t finished);
    void (*work)(void *context, size_t slot);

    /* False gives up the jobs that remain. */
    bool (*finish)(void *context, size_t slot);
};

struct pool;

size_t pool_slot_count(unsigned threads);

/* The caller's thread is one of `threads`, and does all the work if no other can be started. */
struct pool *pool_create(unsigned threads, const struct pool_steps *steps);
void pool_run(struct pool *pool);
void pool_free(struct pool *pool);

/* For work(): waits until all earlier jobs are finished. False if they were given up. */
bool pool_await_turn(struct pool *pool, size_t slot);

/* As many as the process has CPUs, up to THREAD_LIMIT. */
unsigned pool_default_threads(void);
