#include "src/capture/perf/attach/inherit.h"

#include "src/os/perf_event.h"

enum {
    FORK_RECORD_ROOM = 128, /* with the LOST record that can go before it */
    CLONE_TICKS = 3,        /* no clone of a thread takes this much CPU time */
    PATIENCE_MS = 1000,     /* for a thread that is stuck in the kernel, or gets no CPU */
};

struct birth {
    uint64_t time;
    pid_t child;
    pid_t parent;
};

typedef ARRAY_OF(struct birth) birth_list;

struct lineage lineage_make(const channel_list *channels)
{
    return (struct lineage){.channels = channels,
                            .opened = pid_set_make(),
                            .complete = pid_set_make(),
                            .doubtful = pid_set_make()};
}

void lineage_free(struct lineage *lineage)
{
    pid_set_free(&lineage->opened);
    pid_set_free(&lineage->complete);
    pid_set_free(&lineage->doubtful);
    free(lineage->bytes_read.items);
    free(lineage->unsettled.items);
}

static void collect_birth(void *births, const struct perf_event_header *header, struct cursor body)
{
    if (header->type != PERF_RECORD_FORK)
        return;

    struct birth *birth = array_push((birth_list *)births);
    take_u64(&body); /* both pids */
    birth->child = (pid_t)take_u32(&body);
    birth->parent = (pid_t)take_u32(&body);
    birth->time = take_u64(&body);
}

static int compare_times(const void *left, const void *right)
{
    return compare_u64(((const struct birth *)left)->time, ((const struct birth *)right)->time);
}

static void note_birth(struct lineage *lineage, const struct birth *birth)
{
    if (pid_set_has(&lineage->opened, birth->child))
        lineage->has_overlap = true;
    else if (pid_set_has(&lineage->complete, birth->parent))
        pid_set_add(&lineage->complete, birth->child);
    else
        pid_set_add(&lineage->doubtful, birth->child);
}

void lineage_update(struct lineage *lineage)
{
    birth_list births = {0};

    for (size_t i = 0; i < lineage->channels->count; i++) {
        uint64_t *read = i < lineage->bytes_read.count ? &lineage->bytes_read.items[i]
                                                       : array_push(&lineage->bytes_read);
        const struct ring *ring = &lineage->channels->items[i].data;
        const struct span records = ring_peek(ring);

        span_each_record(span_after(records, *read), collect_birth, &births);
        *read = span_size(records);
        lineage->has_full_ring |= *read + FORK_RECORD_ROOM > ring->size;
    }
    array_sort(&births, compare_times);
    array_each (birth, &births)
        note_birth(lineage, birth);
    free(births.items);
}

bool lineage_needs_events(const struct lineage *lineage, pid_t tid)
{
    return !pid_set_has(&lineage->opened, tid) && !pid_set_has(&lineage->complete, tid);
}

/* What it has made up to now stays in doubt. */
static void settle(struct lineage *lineage, pid_t tid)
{
    lineage_update(lineage);
    pid_set_add(&lineage->complete, tid);
}

void lineage_note_opened(struct lineage *lineage, pid_t tid, bool is_late)
{
    const struct thread_activity activity = thread_activity(tid);

    pid_set_add(&lineage->opened, tid);
    lineage->has_overlap |=
        pid_set_has(&lineage->doubtful, tid) || (is_late && lineage->has_full_ring);
    if (activity.is_busy)
        *array_push(&lineage->unsettled) =
            (struct unsettled_thread){tid, activity.ticks, monotonic_ms()};
    else
        settle(lineage, tid);
}

bool lineage_has_settled(struct lineage *lineage)
{
    size_t kept = 0;

    array_each (thread, &lineage->unsettled) {
        const struct thread_activity activity = thread_activity(thread->tid);

        if (activity.is_busy && activity.ticks - thread->ticks < CLONE_TICKS &&
            monotonic_ms() - thread->since_ms < PATIENCE_MS)
            lineage->unsettled.items[kept++] = *thread;
        else
            settle(lineage, thread->tid);
    }
    lineage->unsettled.count = kept;
    return kept == 0;
}
