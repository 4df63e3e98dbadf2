#include "src/report/pool.h"

#include "pmu/base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

struct pool {
    struct pool_steps steps;
    unsigned threads;
    size_t slot_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t taken;
    uint64_t finished;
    bool is_worked[SLOT_LIMIT];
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
    pool->slot_count = pool_slot_count(threads);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    return pool;
}

/* These two are called with the lock, and let go of it meanwhile. */
static void finish_oldest(struct pool *pool)
{
    const size_t slot = pool->finished % pool->slot_count;

    pool->is_worked[slot] = false;
    pthread_mutex_unlock(&pool->lock);

    const bool goes_on = pool->steps.finish(pool->steps.context, slot);
    pthread_mutex_lock(&pool->lock);
    pool->given_up = !goes_on;
    pool->finished++;
    pthread_cond_broadcast(&pool->changed);
}

static void work_on_next(struct pool *pool)
{
    const size_t slot = pool->taken % pool->slot_count;

    pool->exhausted = !pool->steps.take(pool->steps.context, slot, pool->taken, pool->finished);
    if (pool->exhausted)
        return;
    pool->taken++;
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
        if (pool->is_worked[pool->finished % pool->slot_count])
            finish_oldest(pool);
        else if (!pool->exhausted && pool->taken - pool->finished < pool->slot_count)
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
    while (!pool->given_up && pool->finished % pool->slot_count != slot)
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
