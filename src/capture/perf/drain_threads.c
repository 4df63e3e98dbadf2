#include "src/capture/perf/drain_threads.h"

#include "src/os/sched.h"
#include "src/os/perf_event.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    STACK_SIZE = 256 * 1024,
    SMALL_RING_SIZE = 256 * 1024,
    CHECKPOINT_MS = 10, /* more often, updating the header would cost as much as a small drain */
};

struct worker {
    struct drain_threads *pool;
    pthread_t thread;
    size_t first; /* it has this channel, and each `stride`th after it */
    uint64_t checkpoint_ms;
    bool may_move;
};

struct drain_threads {
    struct drain *drain;
    int alarm;
    int stop;
    size_t stride;
    size_t started;
    sem_t ready; /* each posts it, so that no trace begins before its thread is in place */
    struct worker workers[];
};

/*
 * Beside its CPU, a drain costs the traced code nothing. On that CPU and at a raised priority,
 * no trace is made while it runs. So it moves there for good if the ring is too small to leave time
 * for a wake-up elsewhere, or once a quarter of the room above the watermark has been used.
 */
static void keep_up(struct worker *worker, const struct channel *channel)
{
    const uint64_t asked =
        worker->pool->drain->events->plan->events.items[0].attr.fields.aux_watermark;
    const uint64_t size = channel->aux.size;
    const uint64_t watermark = asked ? asked : size / 2;

    if (worker->may_move && size && channel->cpu != NO_CPU &&
        (size <= SMALL_RING_SIZE || channel->fullest > watermark + (size - watermark) / 4)) {
        move_onto(channel->cpu);
        worker->may_move = false;
    }
}

static void serve(struct worker *worker, struct channel *channel)
{
    struct drain *drain = worker->pool->drain;
    const uint64_t max_size = drain->events->plan->options->max_size.value;
    const uint64_t now_ms = monotonic_ms();
    bool is_over = true;

    pthread_mutex_lock(&channel->lock);
    if (drain->file->writer) {
        drain_channel(drain, channel);
        keep_up(worker, channel);
        is_over = max_size && data_file_size(drain->file) >= max_size;
        if (now_ms >= worker->checkpoint_ms) {
            is_over |= !writer_checkpoint(drain->file->writer);
            worker->checkpoint_ms = now_ms + CHECKPOINT_MS;
        }
    }
    pthread_mutex_unlock(&channel->lock);
    if (is_over)
        eventfd_write(worker->pool->alarm, 1);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct drain_threads *pool = worker->pool;
    const channel_list *channels = &pool->drain->events->channels;
    struct channel *own = &channels->items[worker->first];
    const size_t count = (channels->count - worker->first + pool->stride - 1) / pool->stride;
    AUTO_FREE struct pollfd *watches = xcalloc(count + 1, sizeof *watches);

    worker->may_move = priority_raise();
    if (own->cpu != NO_CPU)
        move_near(own->cpu);
    keep_up(worker, own);
    for (size_t i = 0; i < count; i++)
        watches[i] = channel_watch(&own[i * pool->stride]);
    watches[count] = (struct pollfd){.fd = pool->stop, .events = POLLIN};
    sem_post(&pool->ready);

    while (poll(watches, count + 1, -1) < 0 || !watches[count].revents) {
        for (size_t i = 0; i < count; i++) {
            if (watches[i].revents)
                serve(worker, &own[i * pool->stride]);
            watches[i] = channel_watch_again(&own[i * pool->stride], watches[i]);
        }
    }
    return NULL;
}

struct drain_threads *drain_threads_start(struct drain *drain, int alarm, struct problems *problems)
{
    const size_t cpus = MAX(cpuset_count(&drain->events->plan->host.online), 1);
    const size_t count = MIN(drain->events->channels.count, cpus);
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
            problems, NOWHERE, NULL,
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
