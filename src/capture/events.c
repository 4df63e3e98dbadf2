#include "src/capture/events.h"

#include "src/capture/refusal.h"
#include "src/capture/syscall.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Events times CPUs soon passes the usual soft limit. The command is forked already and keeps it.
 */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int open_planned(struct event_set *set, struct planned_event *event, int cpu)
{
    const pid_t pid = event->cpu_wide ? -1 : set->pid;
    const int fd = open_event(&event->attr, pid, cpu);

    if (fd >= 0 || errno != EINVAL || set->descriptors.count)
        return fd;

    /* Before Linux 6.0 there is no count of lost records to read. */
    array_each (each, &set->plan->events)
        each->attr.fields.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    return open_event(&event->attr, pid, cpu);
}

static bool map_channel(struct channel *channel, const struct buffer_plan *buffers, bool with_aux)
{
    const uint64_t aux_offset = buffers->page_size + buffers->data_size;
    struct perf_event_mmap_page *control = map_ring(channel->fd, 0, aux_offset);

    if (!control)
        return false;
    channel->control = control;
    channel->data = (struct ring){(uint8_t *)control + buffers->page_size, buffers->data_size,
                                  &control->data_head, &control->data_tail};
    if (!with_aux)
        return true;

    control->aux_offset = aux_offset;
    control->aux_size = buffers->aux_size;

    uint8_t *bytes = map_ring(channel->fd, aux_offset, buffers->aux_size);
    if (bytes)
        channel->aux =
            (struct ring){bytes, buffers->aux_size, &control->aux_head, &control->aux_tail};
    return bytes != NULL;
}

static struct channel *add_channel(struct event_set *set, const struct descriptor *owner, int cpu)
{
    /* perf's CoreSight decoder takes a buffer's number for its CPU. */
    const uint32_t number = cpu != NO_CPU ? (uint32_t)cpu : (uint32_t)set->channels.count;
    struct channel *channel = array_push(&set->channels);

    *channel = (struct channel){
        .fd = owner->fd,
        .cpu = cpu,
        .number = number,
        .last_trailer = {.pid = set->pid, .tid = set->pid, .id = owner->id, .cpu = cpu},
        .reported_gap = UINT64_MAX,
    };
    return channel;
}

static struct channel *find_channel(const struct event_set *set, int cpu)
{
    array_each (channel, &set->channels) {
        if (channel->cpu == cpu)
            return channel;
    }
    return NULL;
}

static bool open_on_cpu(struct event_set *set, struct planned_event *event, int cpu,
                        struct problems *problems)
{
    const int fd = open_planned(set, event, cpu);

    if (fd < 0)
        return explain_open_failure(event, cpu, errno, problems);

    struct descriptor *descriptor = array_push(&set->descriptors);
    *descriptor = (struct descriptor){.fd = fd, .event = (size_t)(event - set->plan->events.items)};
    if (ioctl(fd, PERF_EVENT_IOC_ID, &descriptor->id) != 0)
        return explain_open_failure(event, cpu, errno, problems);

    /* A trace needs rings of its own; any other event shares those that its CPU has. */
    struct channel *channel = event->role == ROLE_TRACE ? NULL : find_channel(set, cpu);
    if (!channel) {
        channel = add_channel(set, descriptor, cpu);
        if (!map_channel(channel, &set->plan->buffers, event->role == ROLE_TRACE))
            return explain_map_failure(set->plan, event, channel->control != NULL, errno, problems);
    } else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) != 0) {
        return explain_open_failure(event, cpu, errno, problems);
    }
    descriptor->channel = (size_t)(channel - set->channels.items);
    return true;
}

bool events_open(struct event_set *set, struct plan *plan, pid_t pid, struct problems *problems)
{
    *set = (struct event_set){.plan = plan, .pid = pid};
    raise_descriptor_limit();
    if (plan_is_software(plan)) {
        for (size_t i = 0; i < plan->events.count; i++)
            *array_push(&set->descriptors) = (struct descriptor){.fd = -1, .id = i + 1, .event = i};
        return true;
    }
    array_each (event, &plan->events) {
        if (event->role == ROLE_TRACE && plan->family->prepare &&
            !plan->family->prepare(&event->config, array_push(&set->saved), problems))
            return false;
        if (!plan->context.per_cpu) {
            if (!open_on_cpu(set, event, NO_CPU, problems))
                return false;
            continue;
        }
        cpuset_each (cpu, &event->config.cpus) {
            if (!open_on_cpu(set, event, cpu, problems))
                return false;
        }
    }
    return set->channels.count ||
           fail(problems, NULL,
                "cannot tell which CPUs are online. Mount /sys, or use --per-thread");
}

void events_close(struct event_set *set, struct problems *problems)
{
    array_each (channel, &set->channels) {
        if (channel->aux.size)
            munmap(channel->aux.bytes, channel->aux.size);
        if (channel->control)
            munmap(channel->control, set->plan->buffers.page_size + channel->data.size);
    }
    array_each (descriptor, &set->descriptors) {
        if (descriptor->fd >= 0)
            close(descriptor->fd);
    }
    for (size_t i = 0; i < set->saved.count; i++) {
        if (set->saved.items[i])
            set->plan->family->restore(&set->plan->events.items[i].config, set->saved.items[i],
                                       problems);
    }
    string_list_free(&set->saved);
    free(set->channels.items);
    free(set->descriptors.items);
    *set = (struct event_set){0};
}

void events_enable(const struct event_set *set)
{
    /* Backwards, so that the sideband is there before the trace that needs it. */
    for (size_t i = set->descriptors.count; i-- > 0;) {
        const struct descriptor *descriptor = &set->descriptors.items[i];

        if (!set->plan->events.items[descriptor->event].attr.fields.enable_on_exec)
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void events_disable(const struct event_set *set)
{
    array_each (descriptor, &set->descriptors)
        ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t events_lost(const struct event_set *set, const struct channel *channel)
{
    uint64_t lost = 0;

    array_each (descriptor, &set->descriptors) {
        struct {
            uint64_t count, id, lost;
        } values;

        if (&set->channels.items[descriptor->channel] == channel &&
            read(descriptor->fd, &values, sizeof values) == sizeof values)
            lost += values.lost;
    }
    return lost;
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
