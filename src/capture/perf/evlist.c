#include "src/capture/perf/evlist.h"

#include "src/capture/perf/open.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

/* Events times CPUs soon passes the usual soft limit. The command, forked by now, keeps that. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool prepare(struct event_set *set, struct problems *problems)
{
    const struct family *family = set->plan->family;

    array_each (event, &set->plan->events) {
        if (event->role == ROLE_TRACE && family->prepare &&
            !family->prepare(&event->config, array_push(&set->saved), problems))
            return false;
        if (event->attr.fields.type == PERF_TYPE_TRACEPOINT && event->role == ROLE_PROBE &&
            !probe_define(&set->probes, event, problems))
            return false;
    }
    return true;
}

static bool awaits_exec(const struct event_set *set, const struct planned_event *event)
{
    return event->attr.fields.type == PERF_TYPE_BREAKPOINT &&
           set->plan->target.kind == TARGET_COMMAND;
}

/* In the plan's order, which has the trace first: it has to own its rings. */
static bool open_in_order(struct event_set *set, bool after_exec, struct problems *problems)
{
    const bool is_attached = set->plan->target.ids.count;

    array_each (event, &set->plan->events) {
        if ((event->cpu_wide || !is_attached) && awaits_exec(set, event) == after_exec &&
            !open_for_task(set, event, event->cpu_wide ? ALL_TASKS : set->command, false, problems))
            return false;
    }
    return true;
}

bool events_open(struct event_set *set, struct plan *plan, pid_t command, struct problems *problems)
{
    *set = (struct event_set){.plan = plan, .command = command};
    raise_descriptor_limit();
    if (plan_is_software(plan)) {
        for (size_t i = 0; i < plan->events.count; i++)
            *array_push(&set->descriptors) = (struct descriptor){.fd = -1, .id = i + 1, .event = i};
        return true;
    }
    if (!prepare(set, problems) || (plan->target.ids.count && !attach_to_target(set, problems)) ||
        !open_in_order(set, false, problems))
        return false;
    return set->channels.count ||
           fail(problems, NULL,
                "cannot tell which CPUs are online. Mount /sys, or use --per-thread");
}

bool events_await_exec(const struct event_set *set)
{
    array_each (event, &set->plan->events) {
        if (awaits_exec(set, event))
            return true;
    }
    return false;
}

bool events_open_after_exec(struct event_set *set, struct problems *problems)
{
    const size_t first = set->descriptors.count;

    if (!open_in_order(set, true, problems))
        return false;
    for (size_t i = first; i < set->descriptors.count && !set->plan->options->delay.value; i++)
        ioctl(set->descriptors.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
    return true;
}

void events_close(struct event_set *set, struct problems *problems)
{
    close_descriptors(set);
    for (size_t i = 0; i < set->saved.count; i++) {
        if (set->saved.items[i])
            set->plan->family->restore(&set->plan->events.items[i].config, set->saved.items[i],
                                       problems);
    }
    probes_remove(&set->probes);
    string_list_free(&set->saved);
    *set = (struct event_set){0};
}

void events_enable(const struct event_set *set, bool before_exec)
{
    /* Backwards, so that a group's members are ready when their leader starts. */
    for (size_t i = set->descriptors.count; i-- > 0;) {
        const struct descriptor *descriptor = &set->descriptors.items[i];
        const struct planned_event *event = &set->plan->events.items[descriptor->event];

        if (event->role != ROLE_SIDEBAND && !(before_exec && event->attr.fields.enable_on_exec))
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void events_enable_again(const struct event_set *set)
{
    array_each (descriptor, &set->descriptors) {
        const enum event_role role = set->plan->events.items[descriptor->event].role;

        if (role == ROLE_SAMPLE || role == ROLE_PROBE)
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void events_disable(const struct event_set *set, bool sideband)
{
    array_each (descriptor, &set->descriptors) {
        if ((set->plan->events.items[descriptor->event].role == ROLE_SIDEBAND) == sideband)
            ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
    }
}

static int compare_ids(const void *left, const void *right)
{
    return compare_u64(((const struct descriptor *)left)->id,
                       ((const struct descriptor *)right)->id);
}

const struct planned_event *events_find(const struct event_set *set, uint64_t id)
{
    const struct descriptor *found = bsearch(&(struct descriptor){.id = id}, set->descriptors.items,
                                             set->descriptors.count, sizeof *found, compare_ids);

    return found ? &set->plan->events.items[found->event] : NULL;
}

struct trace_clock events_clock(const struct event_set *set)
{
    /* A software trace's timestamps are nanoseconds already. */
    if (!set->channels.count)
        return (struct trace_clock){.mult = 1, .usable = true};

    const volatile struct perf_event_mmap_page *page = set->channels.items[0].control;
    struct trace_clock clock;
    uint32_t sequence;

    /* The kernel changes `lock` before and after it updates the page. */
    do {
        sequence = page->lock;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        clock = (struct trace_clock){
            .shift = page->time_shift,
            .mult = page->time_mult,
            .zero = page->time_zero,
            .cycles = page->time_cycles,
            .mask = page->time_mask,
            .usable = page->cap_user_time_zero && page->time_mult,
            .is_short = page->cap_user_time_short,
        };
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (sequence % 2 || sequence != page->lock);
    return clock.usable ? clock : (struct trace_clock){0};
}
