/* Runs jobs on worker threads, and finishes the jobs in their original order. */
#include "src/util/pool.h"

#include "pmu/base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

struct pool {
    struct pool_steps steps;
    unsigned threads;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t taken;
    uint64_t finished;
    size_t slot_of[POOL_SLOT_LIMIT];    /* by a job's number, as a ring */
    bool work_is_done[POOL_SLOT_LIMIT]; /* by slot */
    size_t free_slots[POOL_SLOT_LIMIT]; /* a stack, to reuse cache-warm slots */
    size_t free_count;
    bool exhausted;
    bool cancelled;
};

size_t pool_slot_count(unsigned threads)
{
    return threads > 1 ? MIN(threads, POOL_THREAD_LIMIT) + POOL_SPARE_SLOTS : 1;
}

struct pool *pool_create(unsigned threads, const struct pool_steps *steps)
{
    struct pool *pool = xcalloc(1, sizeof *pool);

    pool->steps = *steps;
    pool->threads = MIN(threads, POOL_THREAD_LIMIT);
    for (; pool->free_count < pool_slot_count(threads); pool->free_count++)
        pool->free_slots[pool->free_count] = pool->free_count;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    return pool;
}

/* The result is meaningless if no job is in progress. */
static size_t oldest_slot(const struct pool *pool)
{
    return pool->slot_of[pool->finished % POOL_SLOT_LIMIT];
}

/* The next two functions are called with the lock held, and release the lock during the job. */
static void finish_oldest(struct pool *pool)
{
    const size_t slot = oldest_slot(pool);

    pool->work_is_done[slot] = false;
    pthread_mutex_unlock(&pool->lock);

    const bool continues = pool->steps.finish(pool->steps.context, slot);
    pthread_mutex_lock(&pool->lock);
    pool->cancelled = !continues;
    pool->finished++;
    pool->free_slots[pool->free_count++] = slot;
    pthread_cond_broadcast(&pool->changed);
}

static void work_on_next(struct pool *pool)
{
    const size_t slot = pool->free_slots[pool->free_count - 1];

    pool->exhausted = !pool->steps.take(pool->steps.context, slot, pool->taken, pool->finished);
    if (pool->exhausted)
        return;
    pool->free_count--;
    pool->slot_of[pool->taken++ % POOL_SLOT_LIMIT] = slot;
    pthread_mutex_unlock(&pool->lock);
    pool->steps.work(pool->steps.context, slot);
    pthread_mutex_lock(&pool->lock);
    pool->work_is_done[slot] = true;
}

static void *run_worker(void *context)
{
    struct pool *pool = context;

    pthread_mutex_lock(&pool->lock);
    while (!pool->cancelled && !(pool->exhausted && pool->finished == pool->taken)) {
        if (pool->finished < pool->taken && pool->work_is_done[oldest_slot(pool)])
            finish_oldest(pool);
        else if (!pool->exhausted && pool->free_count)
            work_on_next(pool);
        else
            pthread_cond_wait(&pool->changed, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void pool_run(struct pool *pool)
{
    pthread_t workers[POOL_THREAD_LIMIT];
    size_t started = 0;

    while (started + 1 < pool->threads &&
           pthread_create(&workers[started], NULL, run_worker, pool) == 0)
        started++;
    run_worker(pool);
    while (started)
        pthread_join(workers[--started], NULL);
}

void pool_free(struct pool *pool)
{
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

bool pool_await_turn(struct pool *pool, size_t slot)
{
    pthread_mutex_lock(&pool->lock);
    while (!pool->cancelled && oldest_slot(pool) != slot)
        pthread_cond_wait(&pool->changed, &pool->lock);

    const bool is_oldest = !pool->cancelled;
    pthread_mutex_unlock(&pool->lock);
    return is_oldest;
}

unsigned pool_default_threads(void)
{
    cpu_set_t cpus;

    /* The call fails on a machine with more CPUs than a cpu_set_t holds. */
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return POOL_THREAD_LIMIT;
    return (unsigned)MIN(CPU_COUNT(&cpus), POOL_THREAD_LIMIT);
}
