/* Queries on the open events, and the ioctls that enable and disable them. */
#include "src/capture/perf/evlist.h"

#include <sys/ioctl.h>

void evlist_enable(const struct evlist *evlist, bool before_exec)
{
    /* Backwards, so that a group's members are ready when their leader starts. */
    for (size_t i = evlist->descriptors.count; i-- > 0;) {
        const struct descriptor *descriptor = &evlist->descriptors.items[i];
        const struct planned_event *event = &evlist->plan->events.items[descriptor->event];

        if (event->role != ROLE_SIDEBAND && !(before_exec && event->attr.fields.enable_on_exec))
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void evlist_enable_again(const struct evlist *evlist)
{
    array_each (descriptor, &evlist->descriptors) {
        const enum event_role role = evlist->plan->events.items[descriptor->event].role;

        if (role == ROLE_SAMPLE || role == ROLE_PROBE)
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void evlist_disable(const struct evlist *evlist, bool sideband)
{
    array_each (descriptor, &evlist->descriptors) {
        if ((evlist->plan->events.items[descriptor->event].role == ROLE_SIDEBAND) == sideband)
            ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
    }
}

static int compare_with_id(const void *descriptor, const void *id)
{
    return compare_u64(((const struct descriptor *)descriptor)->id, *(const uint64_t *)id);
}

const struct planned_event *evlist_find_event(const struct evlist *evlist, uint64_t id)
{
    const struct descriptor *found = array_find(&evlist->descriptors, &id, compare_with_id);

    return found ? &evlist->plan->events.items[found->event] : NULL;
}

struct trace_clock evlist_clock(const struct evlist *evlist)
{
    const volatile struct perf_event_mmap_page *page = evlist->mmaps.items[0].control;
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
