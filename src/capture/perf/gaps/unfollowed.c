/*
 * Reports untraced tasks as known gaps, and notes the processes that have lost their breakpoints.
 */
#include "src/capture/perf/gaps/unfollowed.h"

#include "pmu/base/text.h"
#include "src/perfdata/kernel_records.h"

#include <sys/stat.h>
#include <unistd.h>

/* With -t, the user has asked for those threads alone. */
static void note_fork(const struct drain *drain, const struct task_record *child)
{
    const struct plan *plan = drain->evlist->plan;
    const bool is_thread = child->pid == child->parent_pid;

    if (plan->context.per_cpu || plan->target.kind == TARGET_THREADS)
        return;

    const bool is_by_family = plan->family && plan->family->caps.target == TRACES_THREADS;
    AUTO_FREE char *text = xasprintf(
        "%s were not recorded, because %s follows only the threads that exist at the start",
        is_thread ? "new threads" : "child processes",
        is_by_family ? plan->family->name : "--per-thread");
    data_file_add_gap(
        drain->file,
        &(struct known_gap){.kind = is_thread ? "untraced_thread" : "untraced_process",
                            .text = text,
                            .remedy = is_by_family ? "Attach with --pid once they are running"
                                                   : "Leave --per-thread out",
                            .count = 1,
                            .cpu = -1,
                            .tid = child->tid,
                            .from = child->time});
}

static void report_privileged_exec(struct drain *drain, pid_t pid, uint64_t time)
{
    const struct known_gap gap = {
        .kind = "privileged_exec",
        .text = "the kernel stopped recording a process when it ran a set-user-ID or otherwise "
                "privileged program",
        .remedy = "Run as root, or use -a",
        .count = 1,
        .cpu = -1,
        .tid = pid,
        .from = time,
    };

    data_file_add_gap(drain->file, &gap);
    if (pid == drain->evlist->command)
        drain->knows_command_exec = true;
}

/*
 * When an exec grants privileges, the kernel removes the events and writes an EXIT record. The
 * EXIT record then follows the exec's COMM record without any mapping, unless the task was
 * preempted in between. In that case it may still be alive, and its files in /proc belong to root.
 */
static void note_exit(struct drain *drain, const struct task_record *task, bool follows_exec)
{
    struct stat status;

    if (task->tid != task->pid || geteuid() == 0 ||
        drain->evlist->plan->target.kind == TARGET_ALL_TASKS)
        return;

    AUTO_FREE char *path = xasprintf("/proc/%d/stat", task->pid);
    if (follows_exec ||
        (stat(path, &status) == 0 && status.st_uid == 0 && procfs_thread_is_alive(task->pid)))
        report_privileged_exec(drain, task->pid, task->time);
}

static const struct code_range *breakpoint_code(const struct plan *plan)
{
    array_each (event, &plan->events) {
        if (planned_event_is_trigger(event) && event->attr.fields.type == PERF_TYPE_BREAKPOINT)
            return &event->probe.code;
    }
    return NULL;
}

/* The first mapping is that of the command's own exec, after which the breakpoints were set. */
static void note_mapping(struct drain *drain, const struct mmap_record *mmap)
{
    const struct plan *plan = drain->evlist->plan;
    const struct code_range *code = breakpoint_code(plan);

    if (!code || code->start - mmap->offset >= mmap->size)
        return;

    AUTO_FREE char *path = cursor_text(mmap->path);
    if (!streq(path, code->path))
        return;
    pthread_mutex_lock(&drain->lock);
    if (mmap->pid != drain->evlist->command || plan->target.kind != TARGET_COMMAND ||
        drain->has_seen_command)
        *array_push(&drain->remapped) = mmap->pid;
    else
        drain->has_seen_command = true;
    pthread_mutex_unlock(&drain->lock);
}

static bool is_about_trace_or_samples(uint32_t type)
{
    return type == PERF_RECORD_AUX || type == PERF_RECORD_ITRACE_START ||
           type == PERF_RECORD_AUX_OUTPUT_HW_ID || type == PERF_RECORD_SAMPLE;
}

/*
 * Without switch records, the task may have made its mappings on another CPU, unseen in this ring.
 */
static void note_exec(struct drain *drain, struct perf_mmap *map, pid_t pid)
{
    drain->knows_command_exec = true;
    if (map->cpu == NO_CPU || drain->evlist->plan->switches != SWITCHES_NONE)
        map->exec_pid = pid;
}

void unfollowed_inspect(struct drain *drain, struct perf_mmap *map,
                        const struct perf_event_header *header, struct cursor body)
{
    struct task_record task;
    struct mmap_record mmap;
    struct comm_record comm;
    const pid_t exec_pid = map->exec_pid;

    if (is_about_trace_or_samples(header->type))
        return;
    map->exec_pid = 0;
    if (header->type == PERF_RECORD_FORK && task_record_parse(body, &task))
        note_fork(drain, &task);
    else if (header->type == PERF_RECORD_EXIT && task_record_parse(body, &task))
        note_exit(drain, &task, task.pid == exec_pid);
    else if (header->type == PERF_RECORD_COMM && comm_record_parse(header->misc, body, &comm) &&
             comm.is_exec)
        note_exec(drain, map, comm.pid);
    else if (header->type == PERF_RECORD_MMAP2 &&
             mmap_record_parse(header->type, header->misc, body, &mmap))
        note_mapping(drain, &mmap);
}

void unfollowed_report_attach(const struct drain *drain)
{
    struct known_gap gap = {.remedy = "Use -a", .count = 1, .cpu = -1, .tid = -1};

    if (drain->evlist->was_outrun) {
        gap.kind = "missed_threads";
        gap.text = "threads started faster than auxcap could attach to them, so some may not have "
                   "been recorded";
    } else if (drain->evlist->has_overlap) {
        gap.kind = "duplicate_events";
        gap.text = "threads started while auxcap attached, so some may have been sampled twice, "
                   "or may lack an event that goes with the trace";
    }
    if (gap.kind)
        data_file_add_gap(drain->file, &gap);
}

/* In some kernels, a privileged exec removes the events before it would write its COMM record. */
void unfollowed_report_command(struct drain *drain)
{
    if (drain->evlist->plan->target.kind == TARGET_COMMAND && !drain->knows_command_exec &&
        !drain->lost_records)
        report_privileged_exec(drain, drain->evlist->command, 0);
}
