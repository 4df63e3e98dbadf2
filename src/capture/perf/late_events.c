/*
 * An event of a task outlasts its CPU's time offline, but a CPU-wide event does not. A new CPU
 * needs events of both kinds.
 */
#include "src/capture/perf/late_events.h"

#include "pmu/base/text.h"
#include "src/capture/perf/open.h"

#include <sys/ioctl.h>

static uint64_t stored_id(const struct drain *drain, uint64_t id)
{
    const struct planned_event *event = evlist_find_event(drain->evlist, id);
    const written_event_list *stored = &drain->file->header.events;
    const size_t index = event ? (size_t)(event - drain->evlist->plan->events.items) : SIZE_MAX;

    return index < stored->count && stored->items[index].ids.count
               ? stored->items[index].ids.items[0]
               : data_file_event_id(drain->file);
}

/* PERF_SAMPLE_IDENTIFIER is the first word of a sample, and the last word of any other record. */
struct span late_events_translate(const struct drain *drain, struct span records,
                                  struct buffer *copy)
{
    for (size_t i = 0; i < COUNT_OF(records.parts); i++)
        buffer_put(copy, records.parts[i].iov_base, records.parts[i].iov_len);
    for (size_t offset = 0; offset < copy->size;) {
        struct perf_event_header *header = (void *)(copy->bytes + offset);
        uint64_t *words = (uint64_t *)(void *)(copy->bytes + offset);
        uint64_t *id = &words[header->type == PERF_RECORD_SAMPLE ? 1 : header->size / 8 - 1];

        *id = stored_id(drain, *id);
        if (header->type == PERF_RECORD_LOST)
            words[1] = stored_id(drain, words[1]);
        offset += header->size;
    }
    return span_of(copy);
}

static void enable_from(const struct drain *drain, size_t first)
{
    const struct evlist *evlist = drain->evlist;

    for (size_t i = evlist->descriptors.count; i-- > first;) {
        const struct descriptor *descriptor = &evlist->descriptors.items[i];

        if (drain->enabled || evlist->plan->events.items[descriptor->event].role == ROLE_SIDEBAND)
            ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void late_events_set_breakpoints(struct evlist *evlist, const struct drain *drain, pid_t pid)
{
    const size_t first = evlist->descriptors.count;
    pid_list threads = procfs_threads(pid);

    array_each (tid, &threads) {
        array_each (event, &evlist->plan->events) {
            if (!planned_event_is_trigger(event))
                continue;
            if (!planned_event_is_per_cpu(evlist->plan, event))
                open_late(evlist, event, *tid, NO_CPU);
            array_each (map, &evlist->mmaps) {
                if (planned_event_is_per_cpu(evlist->plan, event))
                    open_late(evlist, event, *tid, map->cpu);
            }
        }
    }
    enable_from(drain, first);
    free(threads.items);
}

static bool is_target(const struct evlist *evlist, pid_t pid)
{
    array_each (id, &evlist->plan->target.ids) {
        if (*id == pid)
            return true;
    }
    return evlist->plan->target.kind == TARGET_COMMAND && pid == evlist->command;
}

/* The children that an attached process had before the recording are not traced. */
static bool descends_from_target(const struct drain *drain, pid_t pid)
{
    const bool is_attached = drain->evlist->plan->target.ids.count;

    for (; pid && !is_target(drain->evlist, pid); pid = procfs_parent_of(pid)) {
        if (is_attached && !pid_set_has(&drain->file->processes, pid))
            return false;
    }
    return pid != 0;
}

/* An orphan cannot be told from another process that has got a traced process's pid. */
static pid_list find_traced_threads(const struct drain *drain, bool *has_orphans)
{
    const struct plan_target *target = &drain->evlist->plan->target;
    const bool has_processes = target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESSES;
    pid_list processes = has_processes ? procfs_processes() : (pid_list){0};
    pid_list all = {0};

    array_each (pid, &processes) {
        const bool is_traced = descends_from_target(drain, *pid);
        pid_list threads = is_traced ? procfs_threads(*pid) : (pid_list){0};

        *has_orphans |= !is_traced && pid_set_has(&drain->file->processes, *pid);
        array_each (tid, &threads)
            *array_push(&all) = *tid;
        free(threads.items);
    }
    for (size_t i = 0; target->kind == TARGET_THREADS && i < target->ids.count; i++)
        *array_push(&all) = target->ids.items[i];
    free(processes.items);
    return all;
}

struct arrival {
    struct evlist *evlist;
    int cpu;
    bool is_new;     /* the CPU has never had events */
    bool was_missed; /* the CPU has run for a while without an event that it should have */
    bool is_covered; /* it has the trace now or, in a recording without trace, the samples */
};

static bool is_missing(const struct arrival *arrival, const struct planned_event *event)
{
    const struct plan *plan = arrival->evlist->plan;
    /* With -C, the maps and the kernel's changes to its code still come from every CPU. */
    const bool is_on_every_cpu =
        !plan->target.has_cpus || event->attr.fields.mmap2 || event->attr.fields.text_poke;

    if (!planned_event_is_per_cpu(plan, event) || (!event->cpu_wide && !arrival->is_new))
        return false;
    return cpuset_has(&plan->host.online, arrival->cpu)
               ? cpuset_has(&event->config.cpus, arrival->cpu)
               : is_on_every_cpu;
}

/* A PMU refuses a CPU that is not its own, so a failure to open is not an error here. */
static void open_missing(struct arrival *arrival, pid_t tid)
{
    const struct plan *plan = arrival->evlist->plan;
    /* Such a family describes each CPU in AUXTRACE_INFO, which has been written. */
    const bool lacks_info = plan->family && plan->family->ops.update_info &&
                            !cpuset_has(&plan->host.online, arrival->cpu);

    array_each (event, &plan->events) {
        if (event->cpu_wide != (tid == ALL_TASKS) || !is_missing(arrival, event))
            continue;
        arrival->was_missed = true;
        if (event->role == ROLE_TRACE && lacks_info)
            continue;
        if (open_late(arrival->evlist, event, tid, arrival->cpu))
            arrival->is_covered |= event->role == (plan->family ? ROLE_TRACE : ROLE_SAMPLE);
    }
}

static struct perf_mmap *find_mmap(const struct evlist *evlist, int cpu)
{
    array_each (map, &evlist->mmaps) {
        if (map->cpu == cpu)
            return map;
    }
    return NULL;
}

static void report(const struct drain *drain, const struct arrival *arrival, bool has_ended,
                   struct known_gap gap)
{
    AUTO_FREE char *text = xasprintf("CPU %d %s during the recording, and %s", arrival->cpu,
                                     arrival->is_new ? "came online" : "went offline and came back",
                                     has_ended ? "what ran there at first was not recorded"
                                               : "could not be fully recorded");

    gap.kind = arrival->is_new ? "cpu_online" : "cpu_offline";
    gap.text = text;
    gap.remedy = "Bring all CPUs online before recording, and keep them online";
    gap.count = 1;
    gap.cpu = arrival->cpu;
    gap.tid = -1;
    gap.to = has_ended ? gap.to : 0;
    data_file_add_gap(drain->file, &gap);
}

void late_events_open_cpu(struct evlist *evlist, const struct drain *drain, int cpu,
                          struct known_gap gap)
{
    const struct plan *plan = evlist->plan;
    const size_t first = evlist->descriptors.count;
    struct arrival arrival = {.evlist = evlist,
                              .cpu = cpu,
                              .is_new =
                                  !cpuset_has(&plan->host.online, cpu) && !find_mmap(evlist, cpu)};
    bool has_orphans = false;
    pid_list threads = arrival.is_new ? find_traced_threads(drain, &has_orphans) : (pid_list){0};

    /* The tasks come first, because their trace event must own the rings. */
    array_each (tid, &threads)
        open_missing(&arrival, *tid);
    open_missing(&arrival, ALL_TASKS);
    free(threads.items);

    struct perf_mmap *map = find_mmap(evlist, cpu);
    if (map && evlist->descriptors.count > first) {
        if (arrival.is_new)
            map->last_sample_id.id = stored_id(drain, map->last_sample_id.id);
        map->has_late_events = true;
    }
    enable_from(drain, first);

    const bool needs_no_more = !is_missing(&arrival, &plan->events.items[0]);
    if (arrival.was_missed || (arrival.is_new && plan->context.per_cpu))
        report(drain, &arrival, (arrival.is_covered && !has_orphans) || needs_no_more, gap);
}
