/*
 * Attaches to a target that keeps creating threads. A new thread inherits the events if its parent
 * has them. Other new threads are found by scanning /proc again.
 */
#include "src/capture/perf/attach/attach.h"

#include "src/capture/perf/attach/children.h"
#include "src/capture/perf/open.h"

#include <unistd.h>

enum {
    PASS_LIMIT = 64,
    ATTEMPT_LIMIT = 4,
    CLONE_POLL_US = 1000,
};

struct attach_state {
    struct evlist *evlist;
    struct inheritance inheritance;
    struct problems *problems;
};

enum outcome {
    ATTACHED,
    OVERLAPPED, /* every thread has the events, but a thread may have some twice */
    OUTRUN,
    ATTACH_FAILED,
};

/*
 * The trace event comes first because it must own the rings. Sideband is next, so that a FORK
 * record reports every thread that inherits any of the other events.
 */
static const enum event_role open_order[] = {ROLE_TRACE, ROLE_SIDEBAND, ROLE_SAMPLE, ROLE_PROBE};

static bool attach_to_thread(struct attach_state *state, pid_t tid, bool is_late)
{
    for (size_t step = 0; step < COUNT_OF(open_order); step++) {
        array_each (event, &state->evlist->plan->events) {
            if (event->role == open_order[step] && !event->cpu_wide &&
                !open_for_task(state->evlist, event, tid, is_late, state->problems))
                return false;
        }
    }
    inherit_note_opened(&state->inheritance, tid, is_late);
    return true;
}

static pid_list target_threads(const struct plan_target *target)
{
    pid_list all = {0};

    array_each (id, &target->ids) {
        pid_list threads = target->kind == TARGET_PROCESSES ? procfs_threads(*id) : (pid_list){0};

        array_each (tid, &threads)
            *array_push(&all) = *tid;
        if (target->kind == TARGET_THREADS)
            *array_push(&all) = *id;
        free(threads.items);
    }
    return all;
}

/*
 * Returns the number of new threads, or -1. A thread that has exited counts, since it may have
 * created another thread first.
 */
static int attach_to_new_threads(struct attach_state *state, bool is_late)
{
    pid_list threads = target_threads(&state->evlist->plan->target);
    int found = 0;

    array_each (tid, &threads) {
        if (found < 0 || !inherit_needs_events(&state->inheritance, *tid))
            continue;
        inherit_update(&state->inheritance);
        if (inherit_needs_events(&state->inheritance, *tid))
            found = attach_to_thread(state, *tid, is_late) ? found + 1 : -1;
    }
    free(threads.items);
    return found;
}

static enum outcome attach_to_late_threads(struct attach_state *state)
{
    for (unsigned passes = 0; passes < PASS_LIMIT;) {
        const bool clones_have_finished = inherit_clones_have_finished(&state->inheritance);
        const int found = attach_to_new_threads(state, true);

        if (found < 0)
            return ATTACH_FAILED;
        if (!found && clones_have_finished) {
            inherit_update(&state->inheritance);
            return state->inheritance.has_overlap || state->evlist->found_inherited_trace
                       ? OVERLAPPED
                       : ATTACHED;
        }
        if (found)
            passes++;
        else
            usleep(CLONE_POLL_US);
    }
    return OUTRUN;
}

/* A task accepts only one trace event, and duplicate sideband records do no harm. */
static bool overlap_is_harmful(const struct plan *plan)
{
    array_each (event, &plan->events) {
        if (event->role == ROLE_SAMPLE || event->role == ROLE_PROBE)
            return true;
    }
    return false;
}

/* A thread whose parent had no events yet has no FORK record that would report it as untraced. */
static bool has_new_thread(const struct attach_state *state)
{
    pid_list threads = target_threads(&state->evlist->plan->target);
    bool found = false;

    array_each (tid, &threads)
        found |= inherit_needs_events(&state->inheritance, *tid);
    free(threads.items);
    return found;
}

static enum outcome attempt(struct evlist *evlist, struct problems *problems)
{
    const struct plan *plan = evlist->plan;
    struct attach_state state = {evlist, inherit_make(&evlist->mmaps), problems};
    const bool has_children = plan->target.kind == TARGET_PROCESSES && plan->context.per_cpu;
    pid_list earlier = has_children ? procfs_processes() : (pid_list){0};
    enum outcome outcome = ATTACHED;

    if (attach_to_new_threads(&state, false) < 0)
        outcome = ATTACH_FAILED;
    else if (has_children)
        outcome = attach_to_late_threads(&state);
    else if (plan->target.kind == TARGET_PROCESSES && has_new_thread(&state))
        outcome = OUTRUN;
    evlist->children.count = 0;
    if (has_children && outcome != ATTACH_FAILED)
        children_adopt(evlist, &state.inheritance, &earlier);
    free(earlier.items);
    inherit_free(&state.inheritance);
    return outcome == OVERLAPPED && !overlap_is_harmful(plan) ? ATTACHED : outcome;
}

bool attach_to_target(struct evlist *evlist, struct problems *problems)
{
    const struct source_location location = evlist->plan->target.location;
    enum outcome outcome = attempt(evlist, problems);

    /* Only closing an event removes it from the threads that have inherited it. */
    for (unsigned attempts = 1; outcome == OVERLAPPED && attempts < ATTEMPT_LIMIT; attempts++) {
        open_close_all(evlist);
        outcome = attempt(evlist, problems);
    }
    evlist->has_overlap = outcome == OVERLAPPED;
    evlist->was_outrun = outcome == OUTRUN;
    return outcome != ATTACH_FAILED &&
           (evlist->descriptors.count ||
            problem_error(problems, location, NULL, "the target ended before it could be traced"));
}
