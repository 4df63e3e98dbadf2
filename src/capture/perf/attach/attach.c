/*
 * Attaching to threads that go on making threads. One that is made by a thread that has the events
 * inherits them, and any other has to be found by looking again.
 */
#include "src/capture/perf/attach/inherit.h"
#include "src/capture/perf/open.h"

#include <unistd.h>

enum {
    PASS_LIMIT = 64,
    ATTEMPT_LIMIT = 4,
    SETTLING_STEP_US = 1000,
};

struct attaching {
    struct event_set *set;
    struct lineage lineage;
    struct problems *problems;
};

enum outcome {
    ATTACHED,
    OVERLAPPED, /* all threads have the events, but one has inherited some besides */
    OUTRUN,
    ATTACHING_FAILED,
};

/*
 * The trace has to own the rings. Sideband is next, so that no thread inherits any of the rest
 * without a FORK record that tells of it.
 */
static const enum event_role opening_order[] = {ROLE_TRACE, ROLE_SIDEBAND, ROLE_SAMPLE, ROLE_PROBE};

static bool attach_to_thread(struct attaching *attaching, pid_t tid, bool is_late)
{
    for (size_t step = 0; step < COUNT_OF(opening_order); step++) {
        array_each (event, &attaching->set->plan->events) {
            if (event->role == opening_order[step] && !event->cpu_wide &&
                !open_for_task(attaching->set, event, tid, is_late, attaching->problems))
                return false;
        }
    }
    lineage_note_opened(&attaching->lineage, tid, is_late);
    return true;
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

/* Returns how many there were, or -1. One that has gone counts, as it may have left another. */
static int attach_to_new_threads(struct attaching *attaching, bool is_late)
{
    pid_list threads = target_threads(&attaching->set->plan->target);
    int found = 0;

    array_each (tid, &threads) {
        if (found < 0 || !lineage_needs_events(&attaching->lineage, *tid))
            continue;
        lineage_update(&attaching->lineage);
        if (lineage_needs_events(&attaching->lineage, *tid))
            found = attach_to_thread(attaching, *tid, is_late) ? found + 1 : -1;
    }
    free(threads.items);
    return found;
}

static enum outcome attach_to_late_threads(struct attaching *attaching)
{
    for (unsigned passes = 0; passes < PASS_LIMIT;) {
        const bool has_settled = lineage_has_settled(&attaching->lineage);
        const int found = attach_to_new_threads(attaching, true);

        if (found < 0)
            return ATTACHING_FAILED;
        if (!found && has_settled) {
            lineage_update(&attaching->lineage);
            return attaching->lineage.has_overlap || attaching->set->met_own_trace ? OVERLAPPED
                                                                                   : ATTACHED;
        }
        if (found)
            passes++;
        else
            usleep(SETTLING_STEP_US);
    }
    return OUTRUN;
}

/* A task takes only one trace, and sideband that comes twice does no harm. */
static bool minds_overlap(const struct plan *plan)
{
    array_each (event, &plan->events) {
        if (event->role == ROLE_SAMPLE || event->role == ROLE_PROBE)
            return true;
    }
    return false;
}

static enum outcome attempt(struct event_set *set, struct problems *problems)
{
    const struct plan *plan = set->plan;
    struct attaching attaching = {set, lineage_make(&set->channels), problems};
    enum outcome outcome = ATTACHED;

    if (attach_to_new_threads(&attaching, false) < 0)
        outcome = ATTACHING_FAILED;
    else if (plan->target.kind == TARGET_PROCESSES && plan->context.per_cpu)
        outcome = attach_to_late_threads(&attaching);
    lineage_free(&attaching.lineage);
    return outcome == OVERLAPPED && !minds_overlap(plan) ? ATTACHED : outcome;
}

bool attach_to_target(struct event_set *set, struct problems *problems)
{
    const struct place place = set->plan->target.place;
    enum outcome outcome = attempt(set, problems);

    /* Nothing but closing an event takes it from those who have inherited it. */
    for (unsigned attempts = 1; outcome == OVERLAPPED && attempts < ATTEMPT_LIMIT; attempts++) {
        close_descriptors(set);
        outcome = attempt(set, problems);
    }
    if (outcome == OVERLAPPED)
        problem_warning(problems, place, NULL,
                        "threads were being made as auxcap attached, so some may have a sample "
                        "or a probe twice, or lack one that goes with the trace. Use -a");
    if (outcome == OUTRUN)
        problem_warning(problems, place, NULL,
                        "threads came faster than auxcap could attach to them, so some may go "
                        "untraced. Use -a");
    return outcome != ATTACHING_FAILED &&
           (set->descriptors.count ||
            problem_error(problems, place, NULL, "the target ended before it could be traced"));
}
