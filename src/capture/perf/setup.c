/* Opens all the events of a plan, with the probes and driver settings that they need. */
#include "src/capture/perf/setup.h"

#include "src/capture/perf/attach/attach.h"
#include "src/capture/perf/open.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

/*
 * One descriptor per event and CPU soon exceeds the usual soft limit. The command has already been
 * forked, so it keeps the original limit.
 */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool prepare(struct evlist *evlist, struct problems *problems)
{
    const struct family *family = evlist->plan->family;

    array_each (event, &evlist->plan->events) {
        if (event->role == ROLE_TRACE && family->ops.prepare &&
            !family->ops.prepare(&event->config, array_push(&evlist->saved), problems))
            return false;
        if (event->attr.fields.type == PERF_TYPE_TRACEPOINT && event->role == ROLE_PROBE &&
            !probes_define(&evlist->probes, event, problems))
            return false;
    }
    return true;
}

static bool awaits_exec(const struct evlist *evlist, const struct planned_event *event)
{
    return event->attr.fields.type == PERF_TYPE_BREAKPOINT &&
           evlist->plan->target.kind == TARGET_COMMAND;
}

/* The plan lists the trace event first, because that event must own the rings. */
static bool open_in_order(struct evlist *evlist, bool after_exec, struct problems *problems)
{
    const bool is_attached = evlist->plan->target.ids.count;

    array_each (event, &evlist->plan->events) {
        if ((event->cpu_wide || !is_attached) && awaits_exec(evlist, event) == after_exec &&
            !open_for_task(evlist, event, event->cpu_wide ? ALL_TASKS : evlist->command, false,
                           problems))
            return false;
    }
    return true;
}

bool setup_open_events(struct evlist *evlist, const struct plan *plan, pid_t command,
                       struct problems *problems)
{
    *evlist = (struct evlist){.plan = plan, .command = command};
    raise_descriptor_limit();
    if (!prepare(evlist, problems) ||
        (plan->target.ids.count && !attach_to_target(evlist, problems)) ||
        !open_in_order(evlist, false, problems))
        return false;
    return evlist->mmaps.count ||
           problem_fail(problems, NULL,
                        "cannot tell which CPUs are online. Mount /sys, or use --per-thread");
}

bool setup_needs_exec(const struct evlist *evlist)
{
    array_each (event, &evlist->plan->events) {
        if (awaits_exec(evlist, event))
            return true;
    }
    return false;
}

bool setup_open_after_exec(struct evlist *evlist, struct problems *problems)
{
    const size_t first = evlist->descriptors.count;

    if (!open_in_order(evlist, true, problems))
        return false;
    for (size_t i = first; i < evlist->descriptors.count && !evlist->plan->options->delay.value;
         i++)
        ioctl(evlist->descriptors.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
    return true;
}

void setup_close_events(struct evlist *evlist, struct problems *problems)
{
    open_close_all(evlist);
    for (size_t i = 0; i < evlist->saved.count; i++) {
        if (evlist->saved.items[i])
            evlist->plan->family->ops.restore(&evlist->plan->events.items[i].config,
                                              evlist->saved.items[i], problems);
    }
    probes_remove(&evlist->probes);
    free(evlist->children.items);
    string_list_free(&evlist->saved);
    *evlist = (struct evlist){0};
}
