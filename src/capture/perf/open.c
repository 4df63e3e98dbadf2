/* Opens one event, and gives it its rings. */
#include "src/capture/perf/open.h"

#include "src/capture/perf/open_errors.h"
#include "src/os/perf_event.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct opening {
    struct event_set *set;
    struct planned_event *event;
    pid_t tid;
    bool may_have_it;
    struct problems *problems;
};

/* The descriptor of the trace for this task and CPU, or -1. A task's descriptors lie together. */
static int find_leader(const struct event_set *set, pid_t tid, int cpu)
{
    for (size_t i = set->descriptors.count; i-- > 0;) {
        const struct descriptor *descriptor = &set->descriptors.items[i];

        if (descriptor->tid != tid && set->plan->target.kind != TARGET_COMMAND &&
            set->plan->target.kind != TARGET_ALL_TASKS)
            break;
        if (descriptor->tid == tid && descriptor->cpu == cpu &&
            set->plan->events.items[descriptor->event].role == ROLE_TRACE)
            return descriptor->fd;
    }
    return -1;
}

static int open_planned(const struct opening *opening, int cpu, int leader)
{
    const struct event_set *set = opening->set;
    const int fd = open_event(&opening->event->attr, opening->tid, cpu, leader);

    if (fd >= 0 || errno != EINVAL || set->descriptors.count)
        return fd;
    /* Before Linux 6.0 there is no count of lost records to read. */
    array_each (each, &set->plan->events)
        each->attr.fields.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    return open_event(&opening->event->attr, opening->tid, cpu, leader);
}

static struct channel *find_channel(const channel_list *channels, const struct opening *opening,
                                    int cpu)
{
    /* Two PMUs that trace one thread cannot share a ring. */
    if (cpu == NO_CPU && opening->event->role == ROLE_TRACE)
        return NULL;
    array_each (channel, channels) {
        if (channel->cpu == cpu && (cpu != NO_CPU || channel->tid == opening->tid))
            return channel;
    }
    return NULL;
}

static bool map_rings(const struct opening *opening, struct channel *channel, int fd)
{
    const struct plan *plan = opening->set->plan;
    const struct buffer_plan *buffers = &plan->buffers;
    const uint64_t size = is_trigger(opening->event) ? PROBE_RING_SIZE : buffers->data_size;

    if (channel_map_data(channel, fd, buffers->page_size, size) &&
        (opening->event->role != ROLE_TRACE ||
         channel_map_aux(channel, fd, buffers->aux_size, plan->context.mode != MODE_FULL)))
        return true;
    return explain_map_failure(plan, opening->event, channel->control != NULL, errno,
                               opening->problems);
}

static struct channel *add_channel(channel_list *channels, const struct descriptor *owner)
{
    /* perf's CoreSight decoder takes a buffer's number for its CPU. */
    const uint32_t number = owner->cpu != NO_CPU ? (uint32_t)owner->cpu : (uint32_t)channels->count;
    struct channel *channel = array_push(channels);

    *channel = (struct channel){
        .cpu = owner->cpu,
        .tid = owner->tid,
        .number = number,
        .last_trailer = {.pid = owner->tid, .tid = owner->tid, .id = owner->id, .cpu = owner->cpu},
        .reported_gap = UINT64_MAX,
    };
    return channel;
}

static bool give_rings(const struct opening *opening, struct descriptor *descriptor)
{
    struct event_set *set = opening->set;
    const struct planned_event *event = opening->event;
    channel_list *channels = is_trigger(event) ? &set->trigger_channels : &set->channels;
    struct channel *channel = find_channel(channels, opening, descriptor->cpu);

    if (!channel) {
        channel = add_channel(channels, descriptor);
        if (!map_rings(opening, channel, descriptor->fd))
            return false;
    } else if (ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fds.items[0]) != 0) {
        return explain_open_failure(event, descriptor->tid, descriptor->cpu, errno,
                                    opening->problems);
    }
    *array_push(&channel->fds) = descriptor->fd;
    if (event->role == ROLE_TRACE)
        *array_push(&channel->trace_fds) = descriptor->fd;
    if (event->role != ROLE_PROBE)
        descriptor->channel = (size_t)(channel - channels->items);
    return true;
}

static bool set_up(const struct opening *opening, struct descriptor *descriptor)
{
    const struct plan *plan = opening->set->plan;
    const struct planned_event *event = opening->event;

    if (ioctl(descriptor->fd, PERF_EVENT_IOC_ID, &descriptor->id) != 0)
        return explain_open_failure(event, descriptor->tid, descriptor->cpu, errno,
                                    opening->problems);
    if ((event->role != ROLE_PROBE || is_trigger(event)) && !give_rings(opening, descriptor))
        return false;
    if (event->role == ROLE_TRACE && plan->filter_text &&
        ioctl(descriptor->fd, PERF_EVENT_IOC_SET_FILTER, plan->filter_text) != 0)
        return explain_filter_failure(plan, errno, opening->problems);
    return true;
}

static bool is_harmless(const struct opening *opening, int error)
{
    /* A task takes only one trace, so the kernel's refusal proves that it has inherited ours. */
    if (error == EBUSY && opening->may_have_it) {
        opening->set->met_own_trace = true;
        return true;
    }
    return (error == ESRCH && opening->set->plan->target.ids.count) ||
           (error == EINVAL && opening->event->optional);
}

static bool open_on_cpu(const struct opening *opening, int cpu)
{
    struct event_set *set = opening->set;
    const struct planned_event *event = opening->event;
    const int leader = event->in_trace_group ? find_leader(set, opening->tid, cpu) : -1;

    if (event->in_trace_group && leader < 0)
        return true;

    const int fd = open_planned(opening, cpu, leader);
    if (fd < 0)
        return is_harmless(opening, errno) ||
               explain_open_failure(event, opening->tid, cpu, errno, opening->problems);
    *array_push(&set->descriptors) = (struct descriptor){
        fd, 0, (size_t)(event - set->plan->events.items), NO_CHANNEL, opening->tid, cpu};
    return set_up(opening, &set->descriptors.items[set->descriptors.count - 1]);
}

static bool aim_breakpoint(struct planned_event *event, pid_t tid, struct problems *problems)
{
    const struct code_place *place = &event->probe.place;

    event->attr.fields.bp_addr = process_address_of(tid, place->path, place->start);
    return event->attr.fields.bp_addr || thread_has_ended(tid) ||
           problem_error(problems, event->config.place, NULL,
                         "process %d has not loaded %s. Attach once it has, or run as root",
                         (int)process_of(tid), place->path);
}

bool open_for_task(struct event_set *set, struct planned_event *event, pid_t tid, bool may_have_it,
                   struct problems *problems)
{
    const struct opening opening = {set, event, tid, may_have_it, problems};

    if (event->attr.fields.type == PERF_TYPE_BREAKPOINT && !aim_breakpoint(event, tid, problems))
        return false;
    if (!set->plan->context.per_cpu)
        return open_on_cpu(&opening, NO_CPU);
    cpuset_each (cpu, &event->config.cpus) {
        if (!open_on_cpu(&opening, cpu))
            return false;
    }
    return true;
}

static void free_channels(channel_list *channels)
{
    array_each (channel, channels)
        channel_free(channel);
    free(channels->items);
    *channels = (channel_list){0};
}

void close_descriptors(struct event_set *set)
{
    free_channels(&set->channels);
    free_channels(&set->trigger_channels);
    array_each (descriptor, &set->descriptors) {
        if (descriptor->fd >= 0)
            close(descriptor->fd);
    }
    free(set->descriptors.items);
    set->descriptors.items = NULL;
    set->descriptors.count = 0;
    set->met_own_trace = false;
}
