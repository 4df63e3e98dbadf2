/* Calls perf_event_open(2) for one event, and maps or shares the event's rings. */
#include "src/capture/perf/open.h"

#include "pmu/base/file.h"
#include "src/capture/perf/open_errors.h"
#include "src/os/perf_event.h"
#include "src/plan/target_dsos.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct open_request {
    struct evlist *evlist;
    const struct planned_event *event;
    union event_attr attr; /* the plan's attr, with a probe's tracepoint ID or address */
    pid_t tid;
    bool may_have_inherited;
    struct problems *problems;
};

static bool is_leader_of(const struct planned_event *leader, const struct planned_event *member)
{
    return member->in_trace_group ? leader->role == ROLE_TRACE
                                  : member - leader == (ptrdiff_t)member->group_position;
}

/* The group leader's descriptor for this task and CPU, or -1. A task's descriptors are adjacent. */
static int find_leader(const struct evlist *evlist, const struct planned_event *member, pid_t tid,
                       int cpu)
{
    for (size_t i = evlist->descriptors.count; i-- > 0;) {
        const struct descriptor *descriptor = &evlist->descriptors.items[i];

        if (descriptor->tid != tid && evlist->plan->target.kind != TARGET_COMMAND &&
            evlist->plan->target.kind != TARGET_ALL_TASKS)
            break;
        if (descriptor->tid == tid && descriptor->cpu == cpu &&
            is_leader_of(&evlist->plan->events.items[descriptor->event], member))
            return descriptor->fd;
    }
    return -1;
}

static int open_supported(const struct open_request *request, int cpu, int leader)
{
    union event_attr attr = request->attr;

    attr.fields.read_format &= ~request->evlist->missing_read_format;
    if (request->evlist->lacks_build_ids)
        attr.fields.build_id = 0;
    return perf_event_open_attr(&attr, request->tid, cpu, leader);
}

static int open_with_fallback(const struct open_request *request, int cpu, int leader)
{
    struct evlist *evlist = request->evlist;
    int fd = open_supported(request, cpu, leader);

    /* Before Linux 6.0 there is no count of lost records to read. */
    if (fd < 0 && errno == EINVAL && !evlist->descriptors.count) {
        evlist->missing_read_format = PERF_FORMAT_LOST;
        fd = open_supported(request, cpu, leader);
    }
    /* Before Linux 5.12, an MMAP2 record cannot have a build ID. */
    if (fd < 0 && errno == EINVAL && request->attr.fields.build_id && !evlist->lacks_build_ids) {
        evlist->lacks_build_ids = true;
        fd = open_supported(request, cpu, leader);
    }
    return fd;
}

static struct perf_mmap *find_mmap(const perf_mmap_list *mmaps, const struct open_request *request,
                                   int cpu)
{
    /* Two PMUs that trace one thread cannot share a ring. */
    if (cpu == NO_CPU && request->event->role == ROLE_TRACE)
        return NULL;
    array_each (map, mmaps) {
        if (map->cpu == cpu && (cpu != NO_CPU || map->tid == request->tid))
            return map;
    }
    return NULL;
}

static bool map_rings(const struct open_request *request, struct perf_mmap *map, int fd)
{
    const struct plan *plan = request->evlist->plan;
    const struct buffer_plan *buffers = &plan->buffers;
    const uint64_t size =
        planned_event_is_trigger(request->event) ? PROBE_RING_SIZE : buffers->data_size;

    if (perf_mmap_map_data(map, fd, buffers->page_size, size) &&
        (request->event->role != ROLE_TRACE ||
         perf_mmap_map_aux(map, fd, buffers->aux_size, plan->context.mode != MODE_FULL))) {
        if (map->aux.size && plan->family->caps.tail_in_pages)
            map->aux.tail_unit = buffers->page_size;
        return true;
    }
    return open_error_report_mmap(plan, request->event, map->control != NULL, errno,
                                  request->problems);
}

static struct perf_mmap *add_mmap(perf_mmap_list *mmaps, const struct descriptor *owner)
{
    /* perf's CoreSight decoder treats a buffer's idx as its CPU number. */
    const uint32_t number = owner->cpu != NO_CPU ? (uint32_t)owner->cpu : (uint32_t)mmaps->count;
    struct perf_mmap *map = array_push(mmaps);

    *map = (struct perf_mmap){
        .cpu = owner->cpu,
        .tid = owner->tid,
        .number = number,
        .last_sample_id = {.pid = owner->tid,
                           .tid = owner->tid,
                           .id = owner->id,
                           .cpu = owner->cpu},
        .reported_gap = UINT64_MAX,
    };
    return map;
}

static bool connect_to_overwrite_ring(const struct open_request *request,
                                      struct descriptor *descriptor)
{
    struct evlist *evlist = request->evlist;
    const struct buffer_plan *buffers = &evlist->plan->buffers;
    const struct perf_mmap *beside = find_mmap(&evlist->mmaps, request, descriptor->cpu);
    const struct overwrite_ring ring = {.cpu = descriptor->cpu,
                                        .tid = descriptor->tid,
                                        .fd = descriptor->fd,
                                        .page_size = (size_t)buffers->page_size,
                                        .size = (size_t)buffers->data_size};

    /* To decode the trace in a sample, perf needs to know the AUX ring that the trace came from. */
    if (beside)
        descriptor->map = (size_t)(beside - evlist->mmaps.items);
    return overwrite_rings_connect(&evlist->overwrite_rings, ring) ||
           open_error_report_mmap(evlist->plan, request->event, false, errno, request->problems);
}

static bool connect_to_rings(const struct open_request *request, struct descriptor *descriptor)
{
    struct evlist *evlist = request->evlist;
    const struct planned_event *event = request->event;
    perf_mmap_list *mmaps =
        planned_event_is_trigger(event) ? &evlist->trigger_mmaps : &evlist->mmaps;
    struct perf_mmap *map = find_mmap(mmaps, request, descriptor->cpu);

    if (event->attr.fields.write_backward)
        return connect_to_overwrite_ring(request, descriptor);
    if (!map) {
        map = add_mmap(mmaps, descriptor);
        if (!map_rings(request, map, descriptor->fd))
            return false;
    } else if (ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, map->fds.items[0]) != 0) {
        return open_error_report_event(event, descriptor->tid, descriptor->cpu, errno,
                                       request->problems);
    }
    *array_push(&map->fds) = descriptor->fd;
    if (event->role == ROLE_TRACE) {
        *array_push(&map->trace_fds) = descriptor->fd;
        map->trace_period = event->attr.fields.sample_period;
    }
    if (event->role != ROLE_PROBE)
        descriptor->map = (size_t)(map - mmaps->items);
    return true;
}

static bool set_up(const struct open_request *request, struct descriptor *descriptor)
{
    const struct plan *plan = request->evlist->plan;
    const struct planned_event *event = request->event;

    if (file_ioctl(descriptor->fd, PERF_EVENT_IOC_ID, &descriptor->id) != 0)
        return open_error_report_event(event, descriptor->tid, descriptor->cpu, errno,
                                       request->problems);
    if ((event->role != ROLE_PROBE || planned_event_is_trigger(event)) &&
        !connect_to_rings(request, descriptor))
        return false;
    if (event->role == ROLE_TRACE && plan->filter_text &&
        ioctl(descriptor->fd, PERF_EVENT_IOC_SET_FILTER, plan->filter_text) != 0)
        return open_error_report_filter(plan, errno, request->problems);
    return true;
}

static bool is_harmless(const struct open_request *request, int error)
{
    /* A task accepts only one trace event, so EBUSY shows that it has inherited auxcap's. */
    if (error == EBUSY && request->may_have_inherited) {
        request->evlist->found_inherited_trace = true;
        return true;
    }
    return (error == ESRCH && request->evlist->plan->target.ids.count) ||
           (error == EINVAL && request->event->optional);
}

static bool open_on_cpu(const struct open_request *request, int cpu)
{
    struct evlist *evlist = request->evlist;
    const struct planned_event *event = request->event;
    const bool has_leader = event->in_trace_group || event->group_position;
    const int leader = has_leader ? find_leader(evlist, event, request->tid, cpu) : -1;

    if (has_leader && leader < 0)
        return true;

    const int fd = open_with_fallback(request, cpu, leader);
    if (fd < 0)
        return is_harmless(request, errno) ||
               open_error_report_event(event, request->tid, cpu, errno, request->problems);
    *array_push(&evlist->descriptors) = (struct descriptor){
        fd, 0, (size_t)(event - evlist->plan->events.items), NO_MMAP, request->tid, cpu};
    return set_up(request, &evlist->descriptors.items[evlist->descriptors.count - 1]);
}

static bool resolve_breakpoint(struct open_request *request)
{
    const struct planned_event *event = request->event;
    const struct code_range *code = &event->probe.code;
    const pid_t tid = request->tid;
    AUTO_FREE char *mapped_path = target_dsos_mmap_path(code->path);

    request->attr.fields.bp_addr = procfs_address_of(tid, mapped_path, code->start);
    return request->attr.fields.bp_addr || procfs_thread_has_ended(tid) ||
           problem_error(request->problems, event->config.location, NULL,
                         "process %d has not loaded %s. Attach after the process has loaded that "
                         "file, or run as root",
                         (int)procfs_process_of(tid), code->path);
}

static bool resolve_probe(struct open_request *request)
{
    const struct planned_event *event = request->event;

    if (event->attr.fields.type == PERF_TYPE_TRACEPOINT && event->role == ROLE_PROBE)
        request->attr.fields.config = request->evlist->probes.tracepoint_ids[event->probe.action];
    return event->attr.fields.type != PERF_TYPE_BREAKPOINT || resolve_breakpoint(request);
}

bool open_for_task(struct evlist *evlist, const struct planned_event *event, pid_t tid,
                   bool may_have_inherited, struct problems *problems)
{
    struct open_request request = {evlist, event, event->attr, tid, may_have_inherited, problems};

    if (!resolve_probe(&request))
        return false;
    if (!planned_event_is_per_cpu(evlist->plan, event))
        return open_on_cpu(&request, NO_CPU);
    cpuset_each (cpu, &event->config.cpus) {
        if (!open_on_cpu(&request, cpu))
            return false;
    }
    return true;
}

static void disconnect(perf_mmap_list *mmaps, int fd)
{
    array_each (map, mmaps) {
        map->fds.count -= map->fds.count && map->fds.items[map->fds.count - 1] == fd;
        map->trace_fds.count -=
            map->trace_fds.count && map->trace_fds.items[map->trace_fds.count - 1] == fd;
    }
    if (mmaps->count && !mmaps->items[mmaps->count - 1].fds.count)
        perf_mmap_free(&mmaps->items[--mmaps->count]);
}

bool open_late(struct evlist *evlist, const struct planned_event *event, pid_t tid, int cpu)
{
    const size_t count = evlist->descriptors.count;
    struct problems unreported = {0};
    struct open_request request = {evlist, event, event->attr, tid, false, &unreported};

    request.attr.fields.disabled = 1;
    request.attr.fields.enable_on_exec = 0;
    if (!(resolve_probe(&request) && open_on_cpu(&request, cpu)) &&
        evlist->descriptors.count > count) {
        const int fd = evlist->descriptors.items[--evlist->descriptors.count].fd;

        disconnect(planned_event_is_trigger(event) ? &evlist->trigger_mmaps : &evlist->mmaps, fd);
        close(fd);
    }
    problems_free(&unreported);
    return evlist->descriptors.count > count;
}

static void free_mmaps(perf_mmap_list *mmaps)
{
    array_each (map, mmaps)
        perf_mmap_free(map);
    free(mmaps->items);
    *mmaps = (perf_mmap_list){0};
}

void open_close_all(struct evlist *evlist)
{
    free_mmaps(&evlist->mmaps);
    free_mmaps(&evlist->trigger_mmaps);
    overwrite_rings_free(&evlist->overwrite_rings);
    array_each (descriptor, &evlist->descriptors)
        close(descriptor->fd);
    free(evlist->descriptors.items);
    evlist->descriptors.items = NULL;
    evlist->descriptors.count = 0;
    evlist->found_inherited_trace = false;
}
