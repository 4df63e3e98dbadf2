/* Runs the perf events of a recording: starts and stops them, and coordinates the drain. */
#include "src/capture/perf/source.h"

#include "src/capture/perf/backlogs.h"
#include "src/capture/perf/drain_threads.h"
#include "src/capture/perf/gaps/sink_watch.h"
#include "src/capture/perf/gaps/unfollowed.h"
#include "src/capture/perf/gaps/untraced.h"
#include "src/capture/perf/hand_over.h"
#include "src/capture/perf/helper_events.h"
#include "src/capture/perf/late_events.h"
#include "src/capture/perf/probe_hits.h"
#include "src/capture/perf/setup.h"
#include "src/capture/session.h"
#include "src/os/cpu_watch.h"
#include "src/os/sched.h"
#include "src/util/clock.h"

#include <sys/param.h>

enum {
    REMAPPED_LIMIT = 64, /* processes that get breakpoints again, which keep their descriptors */
};

struct perf_recorder {
    struct session *session;
    struct evlist evlist;
    struct drain drain;
    struct drain_threads *threads;
    struct helper_events helpers;
    struct cpu_watch cpus;
    uint64_t cpus_checked_ns;
    unsigned remapped_count;
    uint64_t size_at_round; /* the size of the data at the last FINISHED_ROUND record */
    bool just_enabled;
    uint64_t start_ms;
    uint64_t end_ms; /* UINT64_MAX until the command has exited */
};

static void start_draining(struct perf_recorder *recorder)
{
    const struct session *session = recorder->session;

    array_each (map, &recorder->evlist.mmaps) {
        pthread_mutex_init(&map->lock, NULL);
        backlogs_begin(&recorder->drain, map);
    }
    recorder->threads = drain_threads_start(&recorder->drain, session->alarm, session->problems);
}

static void lock_all(const struct perf_recorder *recorder)
{
    array_each (map, &recorder->evlist.mmaps)
        pthread_mutex_lock(&map->lock);
}

static void unlock_all(const struct perf_recorder *recorder)
{
    array_each (map, &recorder->evlist.mmaps)
        pthread_mutex_unlock(&map->lock);
}

/* Writes FINISHED_ROUND: every ring has been drained, so a reader may sort the earlier records. */
static bool end_round(struct perf_recorder *recorder)
{
    struct drain *drain = &recorder->drain;
    struct data_file *file = drain->file;
    struct buffer marker = {0};

    pthread_mutex_lock(&drain->lock);
    header_update_hw_ids(&file->header, drain->evlist->plan->family, &drain->hw_ids, file->writer,
                         file->problems);
    recorder->session->status.gaps = drain->gaps;
    recorder->session->status.lost_records = drain->lost_records;
    pthread_mutex_unlock(&drain->lock);

    /*
     * The samples of --overwrite are written late, and a reader must sort them in among the rest.
     */
    if (!drain->evlist->overwrite_rings.count && data_file_size(file) != recorder->size_at_round) {
        record_put_empty(&marker, RECORD_FINISHED_ROUND);
        data_file_append_sideband(file, &marker);
        buffer_free(&marker);
        recorder->size_at_round = data_file_size(file);
    }
    return writer_checkpoint(file->writer);
}

static uint64_t now(void *context)
{
    struct perf_recorder *recorder = context;

    return helper_events_now(&recorder->helpers, recorder->evlist.plan);
}

static void follow_new_cpus(struct perf_recorder *recorder)
{
    const struct family *family = recorder->evlist.plan->family;
    const struct cpuset arrived = cpu_watch_take(&recorder->cpus);
    const uint64_t unchecked_ns = clock_monotonic_ns() - recorder->cpus_checked_ns;

    recorder->cpus_checked_ns += unchecked_ns;
    if (!cpuset_count(&arrived) || !recorder->drain.file->writer ||
        (family && family->caps.target == TRACES_ITS_DEVICE))
        return;

    const uint64_t time = now(recorder);
    const struct known_gap gap = {.from = time - MIN(time, unchecked_ns), .to = time};
    drain_threads_stop(recorder->threads);
    cpuset_each (cpu, &arrived)
        late_events_open_cpu(&recorder->evlist, &recorder->drain, cpu, gap);
    start_draining(recorder);
}

/* An exec removes a breakpoint, so the calls from then until now were missed. */
static void follow_execs(struct perf_recorder *recorder)
{
    struct drain *drain = &recorder->drain;

    lock_all(recorder);
    array_each (pid, &drain->remapped) {
        if (recorder->remapped_count++ < REMAPPED_LIMIT)
            late_events_set_breakpoints(&recorder->evlist, drain, *pid);
    }
    drain->remapped.count = 0;
    unlock_all(recorder);
}

static bool flush(void *context)
{
    struct perf_recorder *recorder = context;
    struct drain *drain = &recorder->drain;
    const uint64_t oldest_trace = backlogs_oldest_trace(drain);

    if (recorder->just_enabled && drain->enabled)
        evlist_enable_again(&recorder->evlist);
    recorder->just_enabled = false;
    array_each (map, &recorder->evlist.mmaps) {
        pthread_mutex_lock(&map->lock);
        hand_over_trace(drain, map);
        drain_mmap(drain, map);
        backlogs_cut_trace(drain, map, task_backlog_advance(&drain->file->backlog, 0));
        pthread_mutex_unlock(&map->lock);
    }
    sink_watch_check(drain, false);
    task_backlog_advance(&drain->file->backlog, oldest_trace);
    follow_new_cpus(recorder);
    if (recorder->evlist.trigger_mmaps.count)
        follow_execs(recorder);
    helper_events_read_signals(&recorder->helpers, recorder->session);
    return end_round(recorder);
}

/*
 * A task that is forked meanwhile may inherit the disabled state, so the next flush enables again.
 */
static void enable(struct perf_recorder *recorder, bool before_exec)
{
    evlist_enable(&recorder->evlist, before_exec);
    recorder->drain.enabled = true;
    recorder->just_enabled = !before_exec;
    array_each (map, &recorder->evlist.mmaps) {
        map->restarted = !before_exec;
        if (map->untraced.is_watched)
            untraced_watch(&recorder->drain, map);
    }
}

static bool set_enabled(void *context, bool enabled)
{
    struct perf_recorder *recorder = context;
    const struct family *family = recorder->evlist.plan->family;

    if (enabled && family && family->caps.ends_when_full && recorder->session->has_been_enabled) {
        problem_warning(recorder->session->problems, NO_LOCATION, NULL,
                        "%s cannot be enabled a second time. Start another recording",
                        family->name);
        return false;
    }
    untraced_check(&recorder->drain);
    lock_all(recorder);
    if (enabled)
        enable(recorder, false);
    else
        evlist_disable(&recorder->evlist, false);
    recorder->drain.enabled = enabled;
    unlock_all(recorder);
    return true;
}

static void take_snapshot(void *context)
{
    struct perf_recorder *recorder = context;
    struct drain *drain = &recorder->drain;
    const perf_mmap_list *mmaps = &drain->evlist->mmaps;

    /* All traces stop before any ring is copied, so that the rings show the same moment. */
    array_each (map, mmaps)
        perf_mmap_disable_trace(map);
    overwrite_rings_save(&drain->evlist->overwrite_rings, drain->file->writer);

    const uint64_t oldest_trace = backlogs_oldest_trace(drain);
    lock_all(recorder);
    array_each (map, mmaps)
        backlogs_cut_trace(drain, map, task_backlog_advance(&drain->file->backlog, 0));
    /*
     * If the disk fills up, trace without its maps is of no use. But from a pipe, perf needs a
     * thread's trace before its EXIT record.
     */
    if (!drain->file->output.is_pipe)
        backlogs_release(drain);
    array_each (map, mmaps)
        drain_snapshot(drain, map);
    sink_watch_check_snapshot(drain, oldest_trace);
    array_each (map, mmaps) {
        if (drain->enabled)
            perf_mmap_enable_trace(map);
        map->restarted = drain->enabled;
    }
    backlogs_release(drain);
    array_each (map, mmaps)
        backlogs_end_snapshot(map);
    end_round(recorder);
    unlock_all(recorder);
}

/* The traces keep running meanwhile. */
static void rotate(void *context)
{
    struct perf_recorder *recorder = context;
    struct drain *drain = &recorder->drain;

    /* The sideband that these samples need must follow them into the same file. */
    if (drain->evlist->overwrite_rings.count &&
        drain->evlist->plan->context.mode != MODE_SNAPSHOT) {
        overwrite_rings_save(&drain->evlist->overwrite_rings, drain->file->writer);
        flush(recorder);
    }
    lock_all(recorder);
    data_file_rotate(drain->file);
    array_each (map, &drain->evlist->mmaps) {
        if (drain->file->writer)
            drain_synthesize_start(drain, map);
    }
    unlock_all(recorder);
}

static void wait_for_work(struct perf_recorder *recorder, int limit_ms)
{
    const perf_mmap_list *mmaps = &recorder->evlist.trigger_mmaps;
    AUTO_FREE struct pollfd *fds = xcalloc(mmaps->count + 1, sizeof *fds);

    for (size_t i = 0; i < mmaps->count; i++)
        fds[i] = perf_mmap_pollfd(&mmaps->items[i]);
    fds[mmaps->count] = (struct pollfd){.fd = recorder->cpus.uevents, .events = POLLIN};
    session_wait(recorder->session, fds, mmaps->count + 1, limit_ms);
    for (size_t i = 0; i < mmaps->count; i++)
        perf_mmap_next_pollfd(&mmaps->items[i], fds[i]);
    if (fds[mmaps->count].revents)
        follow_new_cpus(recorder);
}

/* The drain threads move the trace, so this thread mostly waits. */
static bool run(void *context)
{
    struct perf_recorder *recorder = context;
    const struct session *session = recorder->session;
    const uint64_t now_ms = clock_monotonic_ms();

    if (session->signals->stop)
        return false;
    if (recorder->end_ms == UINT64_MAX && session->child->pid && child_has_ended(session->child))
        recorder->end_ms =
            now_ms + hand_over_linger_ms(&recorder->drain, now_ms - recorder->start_ms);
    if (now_ms >= recorder->end_ms)
        return false;

    const int check_ms = untraced_check_if_due(&recorder->drain);
    const int sinks_ms = hand_over_sinks_if_due(&recorder->drain);
    wait_for_work(recorder, MIN(check_ms, sinks_ms));
    return true;
}

static void feed_trigger(void *context, struct trigger *trigger)
{
    const struct perf_recorder *recorder = context;

    probe_hits_feed_trigger(&recorder->evlist, trigger);
    trigger->has_missed_exec |= recorder->remapped_count != 0;
}

/* A breakpoint needs an address, which is known only after exec. */
static bool start_command_at_breakpoints(struct perf_recorder *recorder, struct child *child)
{
    struct problems *problems = recorder->session->problems;

    if (!child_run_to_exec(child, problems))
        return false;
    if (setup_open_after_exec(&recorder->evlist, problems)) {
        child_continue(child);
        return true;
    }
    child_abandon(child);
    return false;
}

static bool start_target(struct perf_recorder *recorder, struct child *child)
{
    const struct plan *plan = recorder->evlist.plan;

    if (plan->target.kind != TARGET_COMMAND) {
        array_each (pid, &recorder->evlist.children)
            pid_set_add(&recorder->drain.file->processes, *pid);
        data_file_add_processes(recorder->drain.file);
        flush(recorder); /* sideband records have accumulated meanwhile */
    }
    if (!plan->options->delay.value) {
        lock_all(recorder);
        enable(recorder, plan->target.kind == TARGET_COMMAND);
        unlock_all(recorder);
    }
    if (!child->pid)
        return true;
    if (setup_needs_exec(&recorder->evlist))
        return start_command_at_breakpoints(recorder, child);
    child_release(child);
    return child_has_started(child, recorder->session->problems);
}

/* A driver hands over the last of its trace only when its event is disabled. */
static void stop_events(struct perf_recorder *recorder)
{
    set_enabled(recorder, false);
    evlist_disable(&recorder->evlist, true);
    drain_threads_stop(recorder->threads);
}

static bool start(void *context)
{
    struct perf_recorder *recorder = context;
    const struct session *session = recorder->session;

    if (session->plan->context.mode == MODE_SNAPSHOT && session->plan->permissions.probes)
        helper_events_watch_signals(&recorder->helpers, &recorder->evlist);
    unfollowed_report_attach(&recorder->drain);
    start_draining(recorder);
    if (!start_target(recorder, session->child)) {
        stop_events(recorder);
        return false;
    }
    recorder->start_ms = clock_monotonic_ms();
    sched_raise_priority();
    return true;
}

static bool stop(void *context)
{
    struct perf_recorder *recorder = context;
    struct drain *drain = &recorder->drain;

    sched_restore_priority();
    follow_new_cpus(recorder);
    stop_events(recorder);
    if (drain->file->writer) {
        overwrite_rings_save(&drain->evlist->overwrite_rings, drain->file->writer);
        array_each (map, &drain->evlist->mmaps)
            drain_mmap_final(drain, map);
        unfollowed_report_command(drain);
        sink_watch_check(drain, true);
        end_round(recorder);
    }
    recorder->remapped_count += (unsigned)drain->remapped.count;
    helper_events_read_signals(&recorder->helpers, recorder->session);
    drain_report_loss(drain, recorder->session->problems);
    return true;
}

static struct trace_clock get_clock(void *context)
{
    const struct perf_recorder *recorder = context;

    return evlist_clock(&recorder->evlist);
}

static struct header_event_ids get_event_ids(void *context)
{
    const struct evlist *evlist = &((const struct perf_recorder *)context)->evlist;
    struct header_event_ids ids = {.missing_read_format = evlist->missing_read_format};

    array_each (descriptor, &evlist->descriptors) {
        const bool has_buffer = descriptor->map != NO_MMAP;

        *array_push(&ids.list) = (struct header_event_id){
            .id = descriptor->id,
            .event = descriptor->event,
            .has_buffer = has_buffer,
            .buffer = has_buffer ? evlist->mmaps.items[descriptor->map].number : 0,
            .cpu = descriptor->cpu,
            .tid = descriptor->tid,
        };
    }
    return ids;
}

static bool open_source(struct session *session, void **context)
{
    struct perf_recorder *recorder = xcalloc(1, sizeof *recorder);

    *recorder = (struct perf_recorder){.session = session,
                                       .drain = {.evlist = &recorder->evlist,
                                                 .file = session->file,
                                                 .lock = PTHREAD_MUTEX_INITIALIZER},
                                       .end_ms = UINT64_MAX};
    recorder->drain.alarm = session->alarm;
    recorder->drain.sinks.hold_trace = plan_sinks_hold_trace(session->plan);
    *context = recorder;
    cpu_watch_open(&recorder->cpus, &session->plan->host.online);
    recorder->cpus_checked_ns = clock_monotonic_ns();
    return setup_open_events(&recorder->evlist, session->plan, session->child->pid,
                             session->problems);
}

static void close_source(void *context)
{
    struct perf_recorder *recorder = context;

    helper_events_close(&recorder->helpers);
    setup_close_events(&recorder->evlist, recorder->session->problems);
    cpu_watch_close(&recorder->cpus);
    free(recorder->drain.remapped.items);
    free(recorder->drain.hw_ids.items);
    free(recorder->drain.sink_race.runs.items);
    free(recorder);
}

const struct source perf_source = {
    .open = open_source,
    .clock = get_clock,
    .event_ids = get_event_ids,
    .start = start,
    .feed_trigger = feed_trigger,
    .set_enabled = set_enabled,
    .now = now,
    .take_snapshot = take_snapshot,
    .rotate = rotate,
    .flush = flush,
    .run = run,
    .stop = stop,
    .close = close_source,
};
