/*
 * Attaching to threads that go on making threads. One that is made by a thread that has the events
 * inherits them, and any other has to be found by looking again.
 */
#include "src/capture/opening.h"

enum { PASS_LIMIT = 64 };

struct attaching {
    struct event_set *set;
    struct pid_set seen;
    struct pid_set forked; /* by a thread whose sideband was running, and so had all else too */
    struct problems *problems;
};

static void note_fork(void *forked, const struct perf_event_header *header, struct cursor body)
{
    if (header->type == PERF_RECORD_FORK) {
        take_u64(&body); /* both pids */
        pid_set_add(forked, (pid_t)take_u32(&body));
    }
}

static enum opened attach_to_thread(struct attaching *attaching, pid_t tid, bool is_late)
{
    const bool has_inherited = is_late && pid_set_has(&attaching->forked, tid);
    enum opened result = OPENED_NOTHING;

    /* Sideband goes last, so that its FORK record vouches for the others. */
    for (int sideband = 0; sideband <= 1; sideband++) {
        array_each (event, &attaching->set->plan->events) {
            /* What needs the trace is skipped by itself if that turns out to be there. */
            const bool is_safe = event->role == ROLE_TRACE || event->in_trace_group;

            if (event->cpu_wide || (event->role == ROLE_SIDEBAND) != sideband ||
                (has_inherited && !is_safe))
                continue;

            const enum opened opened =
                open_for_task(attaching->set, event, tid, is_late, attaching->problems);
            if (opened == OPEN_FAILED)
                return opened;
            result = opened == OPENED ? OPENED : result;
        }
    }
    return result;
}

static pid_list target_threads(const struct target *target)
{
    pid_list all = {0};

    array_each (id, &target->ids) {
        pid_list threads = target->kind == TARGET_PROCESSES ? process_threads(*id) : (pid_list){0};

        array_each (tid, &threads)
            *array_push(&all) = *tid;
        if (target->kind == TARGET_THREADS)
            *array_push(&all) = *id;
        free(threads.items);
    }
    return all;
}

static enum opened attach_to_new_threads(struct attaching *attaching, bool is_late)
{
    pid_list threads = target_threads(&attaching->set->plan->target);
    enum opened result = OPENED_NOTHING;

    array_each (channel, &attaching->set->channels)
        span_each_record(ring_peek(&channel->data), note_fork, &attaching->forked);
    array_each (tid, &threads) {
        if (result == OPEN_FAILED || pid_set_has(&attaching->seen, *tid))
            continue;
        pid_set_add(&attaching->seen, *tid);

        /* A thread that has gone before its turn may have left another behind. */
        const enum opened opened = attach_to_thread(attaching, *tid, is_late);
        if (opened != OPENED_NOTHING || !pid_set_has(&attaching->forked, *tid))
            result = opened == OPEN_FAILED ? OPEN_FAILED : OPENED;
    }
    free(threads.items);
    return result;
}

bool attach_to_target(struct event_set *set, struct problems *problems)
{
    const struct target *target = &set->plan->target;
    struct attaching attaching = {set, pid_set_make(), pid_set_make(), problems};
    const bool inherits = target->kind == TARGET_PROCESSES && set->plan->context.per_cpu;
    enum opened result = attach_to_new_threads(&attaching, false);

    for (unsigned pass = 1; inherits && result == OPENED && pass < PASS_LIMIT; pass++)
        result = attach_to_new_threads(&attaching, true);
    if (inherits && result == OPENED)
        problem_warning(problems, target->place, NULL,
                        "threads came faster than auxcap could attach to them, so some may go "
                        "untraced. Use -a");
    pid_set_free(&attaching.seen);
    pid_set_free(&attaching.forked);
    return result != OPEN_FAILED &&
           (set->descriptors.count || problem_error(problems, target->place, NULL,
                                                    "the target ended before it could be traced"));
}
