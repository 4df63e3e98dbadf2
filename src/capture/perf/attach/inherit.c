/* Works out from FORK records and /proc which threads have inherited the events. */
#include "src/capture/perf/attach/inherit.h"

#include "src/perfdata/kernel_records.h"
#include "src/util/clock.h"

enum {
    FORK_RECORD_ROOM = 128,  /* includes the LOST record that can precede a FORK record */
    CLONE_TICKS = 3,         /* no clone of a thread takes this much CPU time */
    CLONE_TIMEOUT_MS = 1000, /* for a thread that is stuck in the kernel, or gets no CPU */
};

typedef ARRAY_OF(struct task_record) fork_list;

struct inheritance inherit_make(const perf_mmap_list *mmaps)
{
    return (struct inheritance){.mmaps = mmaps,
                                .opened = pid_set_make(),
                                .complete = pid_set_make(),
                                .partly_inherited = pid_set_make()};
}

void inherit_free(struct inheritance *inheritance)
{
    pid_set_free(&inheritance->opened);
    pid_set_free(&inheritance->complete);
    pid_set_free(&inheritance->partly_inherited);
    free(inheritance->bytes_read.items);
    free(inheritance->busy.items);
}

static void collect_fork(void *forks, const struct perf_event_header *header, struct cursor body)
{
    struct task_record record;

    if (header->type == PERF_RECORD_FORK && task_record_parse(body, &record))
        *array_push((fork_list *)forks) = record;
}

static int compare_times(const void *left, const void *right)
{
    return compare_u64(((const struct task_record *)left)->time,
                       ((const struct task_record *)right)->time);
}

static void note_fork(struct inheritance *inheritance, const struct task_record *record)
{
    if (pid_set_has(&inheritance->opened, record->tid))
        inheritance->has_overlap = true;
    else if (pid_set_has(&inheritance->complete, record->parent_tid))
        pid_set_add(&inheritance->complete, record->tid);
    else
        pid_set_add(&inheritance->partly_inherited, record->tid);
}

void inherit_update(struct inheritance *inheritance)
{
    fork_list forks = {0};

    for (size_t i = 0; i < inheritance->mmaps->count; i++) {
        uint64_t *read = array_at(&inheritance->bytes_read, i);
        const struct ring *ring = &inheritance->mmaps->items[i].data;
        const struct span records = ring_peek(ring);

        span_each_record(span_after(records, (size_t)*read), collect_fork, &forks);
        *read = span_size(records);
        inheritance->has_full_ring |= *read + FORK_RECORD_ROOM > ring->size;
    }
    array_sort(&forks, compare_times);
    array_each (record, &forks)
        note_fork(inheritance, record);
    free(forks.items);
}

bool inherit_needs_events(const struct inheritance *inheritance, pid_t tid)
{
    return !pid_set_has(&inheritance->opened, tid) && !pid_set_has(&inheritance->complete, tid);
}

/* The children that the thread has created so far still count as partly inherited. */
static void mark_complete(struct inheritance *inheritance, pid_t tid)
{
    inherit_update(inheritance);
    pid_set_add(&inheritance->complete, tid);
}

void inherit_note_opened(struct inheritance *inheritance, pid_t tid, bool is_late)
{
    const struct thread_activity activity = procfs_thread_activity(tid);

    pid_set_add(&inheritance->opened, tid);
    inheritance->has_overlap |=
        pid_set_has(&inheritance->partly_inherited, tid) || (is_late && inheritance->has_full_ring);
    if (activity.is_busy)
        *array_push(&inheritance->busy) =
            (struct busy_thread){tid, activity.ticks, clock_monotonic_ms()};
    else
        mark_complete(inheritance, tid);
}

bool inherit_clones_have_finished(struct inheritance *inheritance)
{
    size_t kept = 0;

    array_each (thread, &inheritance->busy) {
        const struct thread_activity activity = procfs_thread_activity(thread->tid);

        if (activity.is_busy && activity.ticks - thread->ticks < CLONE_TICKS &&
            clock_monotonic_ms() - thread->since_ms < CLONE_TIMEOUT_MS)
            inheritance->busy.items[kept++] = *thread;
        else
            mark_complete(inheritance, thread->tid);
    }
    inheritance->busy.count = kept;
    return kept == 0;
}
