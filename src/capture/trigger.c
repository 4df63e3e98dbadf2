#include "src/capture/trigger.h"

#include <string.h>
#include <sys/param.h>

/* Calls that end by longjmp or with their thread never return, and must not pile up. */
enum { OPEN_CALL_LIMIT = 8192 };

static void take_record(void *context, const struct perf_event_header *header, struct cursor body)
{
    struct trigger *trigger = context;
    const struct planned_event *event =
        header->type == PERF_RECORD_SAMPLE ? events_find(trigger->events, take_u64(&body)) : NULL;

    if (event) {
        struct probe_hit *hit = array_push(&trigger->unread);

        take_u32(&body); /* pid */
        hit->tid = (pid_t)take_u32(&body);
        hit->time = take_u64(&body);
        hit->action = event->probe.action;
    } else if (header->type == PERF_RECORD_LOST) {
        /* Entries and returns no longer pair up. */
        trigger->has_lost_hits = true;
        trigger->calls.count = trigger->unread.count = 0;
    }
}

static void read_rings(struct trigger *trigger)
{
    array_each (channel, &trigger->events->trigger_channels) {
        const struct span records = ring_peek(&channel->data);

        span_each_record(records, take_record, trigger);
        ring_release(&channel->data, span_size(records));
    }
}

static void forget_call(struct trigger *trigger, size_t index)
{
    struct probe_hit *call = &trigger->calls.items[index];

    memmove(call, call + 1, (--trigger->calls.count - index) * sizeof *call);
}

static bool fires(struct trigger *trigger, const struct probe_hit *hit)
{
    if (hit->action == PROBE_CALL_BEGINS) {
        if (trigger->calls.count == OPEN_CALL_LIMIT)
            forget_call(trigger, 0);
        *array_push(&trigger->calls) = *hit;
    }
    for (size_t i = trigger->calls.count; hit->action == PROBE_CALL_ENDS && i-- > 0;) {
        const struct probe_hit call = trigger->calls.items[i];

        if (call.tid == hit->tid) {
            forget_call(trigger, i);
            return hit->time - call.time >= trigger->events->plan->options->slower_than.value;
        }
    }
    return hit->action == PROBE_SNAPSHOT;
}

static int compare_times(const void *left, const void *right)
{
    return compare_u64(((const struct probe_hit *)left)->time,
                       ((const struct probe_hit *)right)->time);
}

bool trigger_has_fired(struct trigger *trigger)
{
    uint64_t horizon = 0;
    size_t kept = 0;
    bool fired = false;

    /* A call can begin on one CPU and end on another. A second look finds all before it. */
    read_rings(trigger);
    array_each (hit, &trigger->unread)
        horizon = MAX(horizon, hit->time);
    read_rings(trigger);

    array_sort(&trigger->unread, compare_times);
    array_each (hit, &trigger->unread) {
        if (hit->time <= horizon)
            fired |= fires(trigger, hit);
        else
            trigger->unread.items[kept++] = *hit;
    }
    trigger->unread.count = kept;
    return fired;
}

void trigger_free(struct trigger *trigger)
{
    free(trigger->unread.items);
    free(trigger->calls.items);
}
