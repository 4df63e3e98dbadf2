/* The threads that decode ahead, and the order in which the consumer gets their batches. */
#include "src/flow/merge.h"

#include "src/util/pool.h"

#include <pthread.h>
#include <sys/param.h>

enum {
    QUEUE_LENGTH = 4,
    OPEN_STREAM_LIMIT = 8, /* of threads; it is fixed, so that -j cannot change the order */
};

/* A stream that is being decoded. Its decoder always uses the same cache. */
struct queue {
    size_t index;
    unsigned cache;
    struct flow_stream stream;
    void *decoder;
    struct flow_batch batches[QUEUE_LENGTH];

    /* Under the lock. The batches from `taken` up to `filled` wait for the consumer. */
    size_t filled, taken;
    bool has_ended;
    uint64_t bytes_read;

    size_t position; /* of the consumer, in its batch */
};

struct merge {
    const struct merge_job *job;
    bool by_time;
    size_t next_stream;
    uint64_t closed_bytes;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ARRAY_OF(struct queue *) queues;
    size_t cache_users[POOL_THREAD_LIMIT];
    bool is_cache_busy[POOL_THREAD_LIMIT];
    bool is_over;
};

static bool can_fill(const struct merge *merge, const struct queue *queue)
{
    return !queue->has_ended && queue->filled - queue->taken < QUEUE_LENGTH &&
           !merge->is_cache_busy[queue->cache];
}

/* The queue that will run out first, or NULL. */
static struct queue *find_work(const struct merge *merge)
{
    struct queue *best = NULL;

    array_each (item, &merge->queues) {
        struct queue *queue = *item;

        if (can_fill(merge, queue) &&
            (!best || queue->filled - queue->taken < best->filled - best->taken))
            best = queue;
    }
    return best;
}

/* Called with the lock, which it releases meanwhile. */
static void fill(struct merge *merge, struct queue *queue)
{
    const struct merge_job *job = merge->job;
    struct flow_batch *batch = &queue->batches[queue->filled % QUEUE_LENGTH];

    merge->is_cache_busy[queue->cache] = true;
    pthread_mutex_unlock(&merge->lock);
    batch->count = 0;
    queue->stream.batch = batch;
    if (!queue->decoder) {
        if (!job->caches[queue->cache])
            job->caches[queue->cache] = job->format->create_cache(job->source);
        flow_stream_begin(&queue->stream, job->source, job->streams.items[queue->index]);
        queue->decoder = job->format->open(&queue->stream, queue->index, job->caches[queue->cache]);
    }

    const bool goes_on = job->format->decode(queue->decoder);
    pthread_mutex_lock(&merge->lock);
    merge->is_cache_busy[queue->cache] = false;
    queue->filled++;
    queue->has_ended = !goes_on;
    queue->bytes_read = queue->stream.bytes_read;
    pthread_cond_broadcast(&merge->changed);
}

static void fill_or_wait(struct merge *merge, struct queue *queue)
{
    if (queue)
        fill(merge, queue);
    else
        pthread_cond_wait(&merge->changed, &merge->lock);
}

static void *decode_ahead(void *context)
{
    struct merge *merge = context;

    pthread_mutex_lock(&merge->lock);
    while (!merge->is_over)
        fill_or_wait(merge, find_work(merge));
    pthread_mutex_unlock(&merge->lock);
    return NULL;
}

static void open_streams(struct merge *merge)
{
    const struct merge_job *job = merge->job;

    for (; merge->next_stream < job->streams.count &&
           (merge->by_time || merge->queues.count < OPEN_STREAM_LIMIT);
         merge->next_stream++) {
        if (job->is_skipped[merge->next_stream])
            continue;

        struct queue *queue = xcalloc(1, sizeof *queue);
        queue->index = merge->next_stream;
        for (unsigned i = 0; i < job->threads; i++) {
            if (merge->cache_users[i] < merge->cache_users[queue->cache])
                queue->cache = i;
        }
        merge->cache_users[queue->cache]++;
        *array_push(&merge->queues) = queue;
    }
    pthread_cond_broadcast(&merge->changed);
}

static void free_queue(const struct merge *merge, struct queue *queue)
{
    if (queue->decoder)
        merge->job->format->close(queue->decoder);
    for (size_t i = 0; i < QUEUE_LENGTH; i++)
        free(queue->batches[i].events);
    free(queue);
}

static void close_stream(struct merge *merge, size_t place)
{
    struct queue **queues = merge->queues.items;

    merge->closed_bytes += queues[place]->bytes_read;
    merge->cache_users[queues[place]->cache]--;
    free_queue(merge, queues[place]);
    memmove(&queues[place], &queues[place + 1],
            (--merge->queues.count - place) * sizeof(struct queue *));
    open_streams(merge);
}

/*
 * The batch that the consumer takes next, or NULL at the end. The consumer decodes while it waits.
 */
static const struct flow_batch *await_batch(struct merge *merge, struct queue *queue)
{
    while (queue->taken == queue->filled && !queue->has_ended)
        fill_or_wait(merge, can_fill(merge, queue) ? queue : find_work(merge));
    return queue->taken < queue->filled ? &queue->batches[queue->taken % QUEUE_LENGTH] : NULL;
}

/* A thread can move between CPUs, so the CPU whose next event is the earliest has to go first. */
static size_t find_earliest(struct merge *merge)
{
    uint64_t earliest_time = UINT64_MAX;
    size_t earliest = 0;

    for (size_t place = 0; place < merge->queues.count && earliest_time; place++) {
        struct queue *queue = merge->queues.items[place];
        const struct flow_batch *batch = await_batch(merge, queue);
        const uint64_t time = batch && batch->count ? batch->events[queue->position].time : 0;

        if (time < earliest_time) {
            earliest_time = time;
            earliest = place;
        }
    }
    return earliest;
}

/* Called with the lock. Returns whether the consumer took the whole batch. */
static bool hand_over(struct merge *merge, struct queue *queue, const struct flow_batch *batch)
{
    const struct merge_consumer *consumer = &merge->job->consumer;

    pthread_mutex_unlock(&merge->lock);
    if (batch->count)
        queue->position +=
            consumer->take(consumer->context, queue->index, batch->events + queue->position,
                           batch->count - queue->position);
    pthread_mutex_lock(&merge->lock);
    if (queue->position < batch->count)
        return false;
    queue->position = 0;
    queue->taken++;
    pthread_cond_broadcast(&merge->changed);
    return true;
}

static bool goes_on(const struct merge *merge)
{
    const struct merge_job *job = merge->job;
    const struct recording *recording = job->source->recording;
    uint64_t bytes = merge->closed_bytes;

    array_each (queue, &merge->queues)
        bytes += (*queue)->bytes_read;
    return job->consumer.wants_more(job->consumer.context) &&
           recording_goes_on(recording, bytes, recording->index.aux_bytes);
}

static bool consume(struct merge *merge)
{
    const struct merge_job *job = merge->job;
    bool stays = false;

    for (size_t place = 0; merge->queues.count;) {
        if (merge->by_time && !stays)
            place = find_earliest(merge);
        else if (!merge->by_time)
            place = job->by_thread ? 0 : (place + 1) % merge->queues.count;

        struct queue *queue = merge->queues.items[place];
        const struct flow_batch *batch = await_batch(merge, queue);
        if (!batch) {
            job->consumer.end_stream(job->consumer.context, queue->index);
            close_stream(merge, place);
            stays = false;
            continue;
        }

        const bool took_all = hand_over(merge, queue, batch);
        if (took_all && !goes_on(merge))
            return false;

        /* The thread's run on this CPU goes on, unless the next batch starts with a switch. */
        batch = took_all && job->by_thread ? await_batch(merge, queue) : NULL;
        stays = batch && (!batch->count || batch->events[0].kind != FLOW_THREAD);
    }
    return true;
}

bool merge_run(const struct merge_job *job)
{
    struct merge merge = {.job = job,
                          .by_time = job->streams.count && job->streams.items[0].cpu >= 0,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    pthread_t helpers[POOL_THREAD_LIMIT];
    size_t helper_count = 0;

    open_streams(&merge);
    pthread_mutex_lock(&merge.lock);
    while (helper_count + 1 < MIN(job->threads, merge.queues.count) &&
           pthread_create(&helpers[helper_count], NULL, decode_ahead, &merge) == 0)
        helper_count++;

    const bool is_complete = consume(&merge);
    merge.is_over = true;
    pthread_cond_broadcast(&merge.changed);
    pthread_mutex_unlock(&merge.lock);
    while (helper_count)
        pthread_join(helpers[--helper_count], NULL);
    array_each (queue, &merge.queues)
        free_queue(&merge, *queue);
    free(merge.queues.items);
    return is_complete;
}
