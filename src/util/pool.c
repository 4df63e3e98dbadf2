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
    size_t slot_of[SLOT_LIMIT];    /* by a job's number, as a ring */
    bool is_worked[SLOT_LIMIT];    /* by slot */
    size_t free_slots[SLOT_LIMIT]; /* a stack, since the one that was used last is in the cache */
    size_t free_count;
    bool exhausted;
    bool given_up;
};

size_t pool_slot_count(unsigned threads)
{
    return threads > 1 ? MIN(threads, THREAD_LIMIT) + SPARE_SLOTS : 1;
}

struct pool *pool_create(unsigned threads, const struct pool_steps *steps)
{
    struct pool *pool = xcalloc(1, sizeof *pool);

    pool->steps = *steps;
    pool->threads = MIN(threads, THREAD_LIMIT);
    for (; pool->free_count < pool_slot_count(threads); pool->free_count++)
        pool->free_slots[pool->free_count] = pool->free_count;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    return pool;
}

/* Meaningless if no job is open. */
static size_t oldest_slot(const struct pool *pool)
{
    return pool->slot_of[pool->finished % SLOT_LIMIT];
}

/* These two are called with the lock, and let go of it meanwhile. */
static void finish_oldest(struct pool *pool)
{
    const size_t slot = oldest_slot(pool);

    pool->is_worked[slot] = false;
    pthread_mutex_unlock(&pool->lock);

    const bool goes_on = pool->steps.finish(pool->steps.context, slot);
    pthread_mutex_lock(&pool->lock);
    pool->given_up = !goes_on;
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
    pool->slot_of[pool->taken++ % SLOT_LIMIT] = slot;
    pthread_mutex_unlock(&pool->lock);
    pool->steps.work(pool->steps.context, slot);
    pthread_mutex_lock(&pool->lock);
    pool->is_worked[slot] = true;
}

static void *serve(void *context)
{
    struct pool *pool = context;

    pthread_mutex_lock(&pool->lock);
    while (!pool->given_up && !(pool->exhausted && pool->finished == pool->taken)) {
        if (pool->finished < pool->taken && pool->is_worked[oldest_slot(pool)])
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
    pthread_t helpers[THREAD_LIMIT];
    size_t started = 0;

    while (started + 1 < pool->threads && pthread_create(&helpers[started], NULL, serve, pool) == 0)
        started++;
    serve(pool);
    while (started)
        pthread_join(helpers[--started], NULL);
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
    while (!pool->given_up && oldest_slot(pool) != slot)
        pthread_cond_wait(&pool->changed, &pool->lock);

    const bool has_turn = !pool->given_up;
    pthread_mutex_unlock(&pool->lock);
    return has_turn;
}

unsigned pool_default_threads(void)
{
    cpu_set_t cpus;

    /* It fails where there are more CPUs than the set has room for. */
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return THREAD_LIMIT;
    return (unsigned)MIN(CPU_COUNT(&cpus), THREAD_LIMIT);
}
