/* Turns each CPU's context-switch records into intervals. */
#include "src/trace/switches.h"

#include "src/perfdata/kernel_records.h"

#include <sys/param.h>

enum switch_type { SWITCH_IN, SWITCH_OUT, SWITCH_EXIT, SWITCH_LOST };

struct switch_event {
    uint64_t time;
    int32_t pid, tid;
    enum switch_type type;
    uint32_t order; /* in the file */
};

static void add_event(struct switches *switches, const struct sample_id *sample_id,
                      enum switch_type type, int32_t pid, int32_t tid)
{
    if (switches->records == SWITCHES_RECORD_LIMIT) {
        if (!switches->dropped_records++ || sample_id->time < switches->first_dropped_time)
            switches->first_dropped_time = sample_id->time;
        return;
    }

    struct cpu_switches *cpu = hashmap_get(&switches->cpus, &sample_id->cpu);
    *array_push(&cpu->events) =
        (struct switch_event){sample_id->time, pid, tid, type, (uint32_t)switches->records++};
}

static void add_switch(struct switches *switches, const struct record *record,
                       const struct sample_id *sample_id)
{
    struct switch_record change;

    if (!switch_record_parse(record->type, record->misc, record->body, &change))
        return;
    switches->has_switch_records = true;
    add_event(switches, sample_id, change.is_out ? SWITCH_OUT : SWITCH_IN, sample_id->pid,
              sample_id->tid);
    if (change.is_out && change.other_tid >= 0)
        add_event(switches, sample_id, SWITCH_IN, change.other_pid, change.other_tid);
}

void switches_add_record(struct switches *switches, const struct record *record,
                         const struct sample_id *sample_id)
{
    struct itrace_start_record start;
    struct task_record task;

    if (sample_id->cpu < 0 || !sample_id->time)
        return;
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        add_switch(switches, record, sample_id);
    else if (record->type == PERF_RECORD_ITRACE_START &&
             itrace_start_record_parse(record->body, &start))
        add_event(switches, sample_id, SWITCH_IN, start.pid, start.tid);
    else if (record->type == PERF_RECORD_EXIT && task_record_parse(record->body, &task))
        add_event(switches, sample_id, SWITCH_EXIT, task.pid, task.tid);
    else if (record->type == PERF_RECORD_LOST)
        add_event(switches, sample_id, SWITCH_LOST, -1, -1);
}

/* The state of one CPU while its events are replayed. */
struct replay {
    run_interval_list *intervals;
    uint64_t last_time; /* of the previous event */
    bool is_free;       /* since `last_time`, so the next thread's interval starts there */
    bool has_exited;    /* the running thread did, at `last_time` */
};

static void start_interval(run_interval_list *intervals, uint64_t start, int32_t pid, int32_t tid)
{
    if (intervals->count && intervals->items[intervals->count - 1].start >= start)
        start = intervals->items[--intervals->count].start;

    const struct run_interval *last =
        intervals->count ? &intervals->items[intervals->count - 1] : NULL;
    if (!last || last->pid != pid || last->tid != tid)
        *array_push(intervals) = (struct run_interval){start, pid, tid, 0};
}

static void replay_event(struct replay *replay, const struct switch_event *event)
{
    run_interval_list *intervals = replay->intervals;
    const bool is_running = intervals->items[intervals->count - 1].tid == event->tid;

    /* The last switch-out of a thread that has been reaped has no tid. */
    const bool is_reaped = event->type == SWITCH_OUT && event->tid < 0;

    if (event->type == SWITCH_LOST) {
        start_interval(intervals, replay->last_time + (replay->last_time && !replay->is_free), -1,
                       -1);
    } else if (is_running || is_reaped) {
        /* The interval goes on. */
    } else if (replay->is_free || replay->has_exited) {
        start_interval(intervals, replay->last_time, event->pid, event->tid);
    } else {
        /* A switch is missing, at some time since the previous event. */
        start_interval(intervals, replay->last_time + 1, -1, -1);
        start_interval(intervals, event->time, event->pid, event->tid);
    }
    intervals->items[intervals->count - 1].last_seen = event->time;
    replay->last_time = event->time;
    replay->is_free = event->type == SWITCH_OUT || event->type == SWITCH_LOST;
    replay->has_exited = event->type == SWITCH_EXIT;
}

static int compare_events(const void *left_event, const void *right_event)
{
    const struct switch_event *left = left_event;
    const struct switch_event *right = right_event;

    return compare_u64(left->time, right->time) ?: compare_u64(left->order, right->order);
}

void switches_finish(struct switches *switches, bool has_one_thread)
{
    const uint64_t known_until =
        switches->dropped_records ? switches->first_dropped_time : UINT64_MAX;

    array_each (cpu, &switches->cpus) {
        struct replay replay = {.intervals = &cpu->intervals, .is_free = true};

        start_interval(&cpu->intervals, 0, -1, -1);
        array_sort(&cpu->events, compare_events);
        array_each (event, &cpu->events) {
            if ((switches->has_switch_records || has_one_thread) && event->time < known_until)
                replay_event(&replay, event);
        }
        if (switches->dropped_records)
            start_interval(&cpu->intervals, known_until, -1, -1);
        free(cpu->events.items);
        memset(&cpu->events, 0, sizeof cpu->events);
    }
}

void switches_free(struct switches *switches)
{
    array_each (cpu, &switches->cpus) {
        free(cpu->intervals.items);
        free(cpu->events.items);
    }
    hashmap_free(&switches->cpus);
}

const run_interval_list *switches_of_cpu(const struct switches *switches, int32_t cpu)
{
    static struct run_interval unknown = {0, -1, -1, 0};
    static const run_interval_list without_records = {&unknown, 1};
    const struct cpu_switches *found = hashmap_find(&switches->cpus, &cpu);

    return found ? &found->intervals : &without_records;
}

static int starts_at_or_before(const void *interval, const void *time)
{
    return ((const struct run_interval *)interval)->start <= *(const uint64_t *)time ? -1 : 1;
}

size_t switches_find(const run_interval_list *intervals, uint64_t time)
{
    return array_lower_bound(intervals, &time, starts_at_or_before) - 1;
}

int32_t switches_last_cpu(const struct switches *switches, int32_t tid, uint64_t time)
{
    uint64_t latest = 0;
    int32_t found = -1;

    array_each (cpu, &switches->cpus) {
        const struct run_interval *intervals = cpu->intervals.items;
        size_t count = tid >= 0 ? switches_find(&cpu->intervals, time) + 1 : 0;

        while (count && intervals[count - 1].tid != tid)
            count--;
        if (count && intervals[count - 1].last_seen >= latest) {
            latest = intervals[count - 1].last_seen;
            found = cpu->key;
        }
    }
    return found;
}
