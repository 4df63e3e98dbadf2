/* Starts the drain threads, places them near their CPUs, and runs their poll loops. */
#include "src/capture/perf/drain_threads.h"

#include "pmu/base/file.h"
#include "src/os/sched.h"
#include "src/util/clock.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    STACK_SIZE = 256 * 1024,
    SMALL_RING_SIZE = 256 * 1024,
    CHECKPOINT_MS = 10, /* more frequent header updates would cost as much as a small drain */
};

struct worker {
    struct drain_threads *pool;
    pthread_t thread;
    size_t first; /* the worker drains this mmap and every `stride`th mmap after it */
    uint64_t checkpoint_ms;
    bool may_move;
};

struct drain_threads {
    struct drain *drain;
    int alarm;
    int stop;
    size_t stride;
    size_t started;
    sem_t ready; /* posted by each worker, so that no trace starts before its worker is ready */
    struct worker workers[];
};

/*
 * A worker on a neighbouring CPU costs the traced code nothing. A worker on the traced CPU, at a
 * raised priority, stops new trace from being produced while it drains. So the worker moves to that
 * CPU permanently if the ring is too small to allow for a remote wake-up, or once a quarter of the
 * room above aux_watermark has been used.
 */
static void move_if_behind(struct worker *worker, const struct perf_mmap *map)
{
    const struct planned_event *trace = plan_trace_event(worker->pool->drain->evlist->plan);
    const uint64_t asked = trace ? trace->attr.fields.aux_watermark : 0;
    const uint64_t size = map->aux.size;
    const uint64_t watermark = asked ? asked : size / 2;

    if (worker->may_move && size && map->cpu != NO_CPU &&
        (size <= SMALL_RING_SIZE || map->peak_aux_fill > watermark + (size - watermark) / 4)) {
        sched_move_onto(map->cpu);
        worker->may_move = false;
    }
}

static void serve(struct worker *worker, struct perf_mmap *map)
{
    struct drain *drain = worker->pool->drain;
    const uint64_t max_size = drain->evlist->plan->options->max_size.value;
    const uint64_t now_ms = clock_monotonic_ms();
    bool must_stop = true;

    pthread_mutex_lock(&map->lock);
    if (drain->file->writer) {
        drain_mmap(drain, map);
        move_if_behind(worker, map);
        must_stop = max_size && data_file_size(drain->file) >= max_size;
        if (now_ms >= worker->checkpoint_ms) {
            must_stop |= !writer_checkpoint(drain->file->writer);
            worker->checkpoint_ms = now_ms + CHECKPOINT_MS;
        }
    }
    pthread_mutex_unlock(&map->lock);
    if (must_stop)
        eventfd_write(worker->pool->alarm, 1);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct drain_threads *pool = worker->pool;
    const struct plan *plan = pool->drain->evlist->plan;
    const perf_mmap_list *mmaps = &pool->drain->evlist->mmaps;
    struct perf_mmap *own = &mmaps->items[worker->first];
    const size_t count = (mmaps->count - worker->first + pool->stride - 1) / pool->stride;
    AUTO_FREE struct pollfd *pollfds = xcalloc(count + 1, sizeof *pollfds);

    worker->may_move = sched_raise_priority();
    if (own->cpu != NO_CPU)
        sched_move_near(own->cpu);
    /* A trace of all tasks would record the worker itself. */
    if (plan->family && plan->target.kind == TARGET_ALL_TASKS) {
        sched_move_off(&plan_trace_event(plan)->config.cpus);
        worker->may_move = false;
    }
    move_if_behind(worker, own);
    for (size_t i = 0; i < count; i++)
        pollfds[i] = perf_mmap_pollfd(&own[i * pool->stride]);
    pollfds[count] = (struct pollfd){.fd = pool->stop, .events = POLLIN};
    sem_post(&pool->ready);

    while (poll(pollfds, count + 1, -1) < 0 || !pollfds[count].revents) {
        for (size_t i = 0; i < count; i++) {
            if (pollfds[i].revents)
                serve(worker, &own[i * pool->stride]);
            pollfds[i] = perf_mmap_next_pollfd(&own[i * pool->stride], pollfds[i]);
        }
    }
    return NULL;
}

struct drain_threads *drain_threads_start(struct drain *drain, int alarm, struct problems *problems)
{
    const size_t cpus = MAX(cpuset_count(&drain->evlist->plan->host.online), 1);
    const size_t count = MIN(drain->evlist->mmaps.count, cpus);
    struct drain_threads *pool = xcalloc(1, sizeof *pool + count * sizeof *pool->workers);
    pthread_attr_t attributes;

    *pool = (struct drain_threads){
        .drain = drain, .alarm = alarm, .stop = eventfd(0, EFD_CLOEXEC), .stride = count};
    sem_init(&pool->ready, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (; pool->stop >= 0 && pool->started < count; pool->started++) {
        struct worker *worker = &pool->workers[pool->started];

        *worker = (struct worker){.pool = pool, .first = pool->started};
        if (pthread_create(&worker->thread, &attributes, work, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i < pool->started; i++)
        TEMP_FAILURE_RETRY(sem_wait(&pool->ready));
    if (pool->started < count)
        problem_warning(
            problems, NO_LOCATION, NULL,
            "only %zu of %zu threads could be started, so some buffers are emptied late. "
            "Raise the limit on processes (ulimit -u)",
            pool->started, count);
    return pool;
}

void drain_threads_stop(struct drain_threads *threads)
{
    if (threads->stop >= 0) {
        eventfd_write(threads->stop, 1);
        for (size_t i = 0; i < threads->started; i++)
            pthread_join(threads->workers[i].thread, NULL);
        close(threads->stop);
    }
    free(threads);
}
