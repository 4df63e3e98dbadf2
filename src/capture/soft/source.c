/* soft_pt as a source: starts or attaches to the target, and lets it go again at the end. */
#include "src/capture/soft/source.h"

#include "src/capture/soft/loop.h"
#include "src/capture/soft/ptrace/attach.h"
#include "src/capture/soft/ptrace/exec.h"
#include "src/util/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SAME_SIGNAL_MS = 400,
    SIGNAL_GRACE_MS = 100, /* the wait to see whether the command got the signal too */
    STOP_CHECK_MS = 20,
    STOP_CHECK_LIMIT = 25,
};

static bool traces_command(const struct tracer *tracer)
{
    return tracer->session->plan->target.kind == TARGET_COMMAND;
}

static void drain_logs(struct tracer *tracer)
{
    array_each (task, &tracer->tasks)
        log_reader_drain(tracer, *task);
}

/*
 * If the command got the signal too, as with Ctrl-C, the command handles it and recording
 * continues. A signal that was sent only to auxcap ends the recording.
 */
static bool is_asked_to_stop(struct tracer *tracer)
{
    struct signals *signals = tracer->session->signals;

    if (!signals->stop || !traces_command(tracer))
        return signals->stop;
    drain_logs(tracer);

    const uint64_t now_ms = clock_monotonic_ms();
    if (!tracer->stop_signal_ms)
        tracer->stop_signal_ms = now_ms;
    if (signals->from_terminal ||
        tracer->command_signal_ms[signals->stop] + SAME_SIGNAL_MS >= tracer->stop_signal_ms) {
        signals->stop = 0;
        tracer->stop_signal_ms = 0;
        return false;
    }
    return now_ms >= tracer->stop_signal_ms + SIGNAL_GRACE_MS;
}

/*
 * The command's children may still be putting the terminal back, so this waits until all is quiet.
 */
static void stop_with_command(struct tracer *tracer)
{
    const uint64_t now_ms = clock_monotonic_ms();

    if (now_ms < tracer->stop_check_ms + STOP_CHECK_MS)
        return;
    if (!job_control_wants_stop(tracer->session->child->pid))
        tracer->stop_checks = 0;
    else if (tracer->stop_checks++ &&
             (!tracer->has_served || tracer->stop_checks > STOP_CHECK_LIMIT))
        job_control_stop();
    tracer->stop_check_ms = now_ms;
    tracer->has_served = false;
}

static bool run(void *context)
{
    struct tracer *tracer = context;
    const struct child *child = tracer->session->child;

    if (is_asked_to_stop(tracer))
        return false;
    if (traces_command(tracer))
        stop_with_command(tracer);
    loop_run(tracer, tracer->stop_checks ? STOP_CHECK_MS : SIGNAL_GRACE_MS);
    return !child->ended;
}

static bool set_enabled(void *context, bool enabled)
{
    struct tracer *tracer = context;

    drain_logs(tracer);
    tracer->is_enabled = enabled;
    array_each (task, &tracer->tasks)
        (*task)->log.is_stopped &= !enabled;
    if (enabled)
        evlist_enable(&tracer->samples.evlist, false);
    else
        evlist_disable(&tracer->samples.evlist, false);
    return true;
}

/* The logs add their hits to the trigger as they are read. */
static void feed_trigger(void *context, struct trigger *trigger)
{
    if (!trigger->pending.count)
        return;
    trigger_end_round(trigger);
    drain_logs(context);
}

static bool flush(void *context)
{
    struct tracer *tracer = context;

    if (!tracer->output.file->writer)
        return false;
    drain_logs(tracer);
    array_each (task, &tracer->tasks)
        task_flush_trace(tracer, *task);
    soft_samples_drain(tracer);
    return soft_output_end_round(&tracer->output);
}

static void take_snapshot(void *context)
{
    struct tracer *tracer = context;

    flush(tracer);
    data_file_release_sideband(tracer->output.file);
    soft_snapshot_write_ended(&tracer->snapshot, &tracer->output);
    array_each (slot, &tracer->tasks) {
        struct soft_task *task = *slot;

        pt_encoder_flush(&task->encoder);
        soft_snapshot_write(&tracer->snapshot, &tracer->output, &task->stream,
                            &task->encoder.packets);
        /* The next snapshot needs a PSB of its own, to be decodable without this snapshot. */
        task->encoder.since_psb = task->encoder.psb_period;
    }
    writer_checkpoint(tracer->output.file->writer);
    task_backlog_advance(&tracer->output.file->backlog, soft_output_time(&tracer->output));
}

/* Each file must start with a PSB, so that it can be decoded alone. Snapshots already do. */
static void rotate(void *context)
{
    struct tracer *tracer = context;

    if (tracer->session->plan->context.mode != MODE_SNAPSHOT) {
        array_each (task, &tracer->tasks) {
            log_reader_cut(*task);
            task_flush_trace(tracer, *task);
            (*task)->stream.written = 0;
            log_reader_restart(tracer, *task);
        }
        soft_output_end_round(&tracer->output);
    }
    data_file_rotate(tracer->output.file);
}

static uint64_t now(void *context)
{
    struct tracer *tracer = context;

    return soft_output_time(&tracer->output);
}

/* Tasks that are still alive continue untraced. */
static void let_go(struct tracer *tracer)
{
    exec_release_all(tracer);
    while (tracer->processes.count)
        tasks_end_process(tracer, tracer->processes.items[tracer->processes.count - 1].pid);
}

/*
 * The traced command reaches its exec only while run() serves it, so stop() reports a failed exec.
 */
static bool start(void *context)
{
    struct tracer *tracer = context;
    struct session *session = tracer->session;

    if (!attach_to_targets(tracer)) {
        let_go(tracer);
        session->child->status = STATUS_OWN_FAILURE;
        return false;
    }
    if (tracer->is_enabled)
        evlist_enable(&tracer->samples.evlist, traces_command(tracer));
    if (!session->child->pid)
        return true;
    child_release(session->child);
    return traces_command(tracer) || child_has_started(session->child, session->problems);
}

static bool stop(void *context)
{
    struct tracer *tracer = context;

    array_each (process, &tracer->processes)
        tracer->session->left_running += !procfs_process_has_ended(process->pid);
    let_go(tracer);
    evlist_disable(&tracer->samples.evlist, false);
    flush(tracer);
    return !traces_command(tracer) ||
           child_has_started(tracer->session->child, tracer->session->problems);
}

/* The timestamps in the trace are nanoseconds already. */
static struct trace_clock get_clock(void *context)
{
    (void)context;
    return (struct trace_clock){.mult = 1, .usable = true};
}

/* The events that are not opened get the IDs after those of the kernel. */
static struct header_event_ids get_event_ids(void *context)
{
    struct tracer *tracer = context;
    const struct plan *plan = tracer->session->plan;
    struct header_event_ids ids = {0};

    soft_samples_add_ids(&tracer->samples, &ids);

    uint64_t id = ids.list.count ? ids.list.items[ids.list.count - 1].id : 0;
    for (size_t i = 0; i < plan->events.count; i++) {
        const enum event_role role = plan->events.items[i].role;

        if (role == ROLE_TRACE || role == ROLE_SIDEBAND)
            *array_push(&ids.list) = (struct header_event_id){.id = ++id, .event = i};
        if (role == ROLE_SIDEBAND)
            tracer->output.sideband_id = id;
    }
    return ids;
}

/* Each process takes four descriptors. The command has been forked, and keeps its own limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool open_source(struct session *session, void **context)
{
    const struct plan *plan = session->plan;
    struct tracer *tracer = xcalloc(1, sizeof *tracer);

    *tracer = (struct tracer){.session = session,
                              .watches = watches_of_plan(plan),
                              .snapshot.size = plan->snapshot_size,
                              .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                              .is_enabled = !plan->options->delay.value};
    *context = tracer;
    soft_output_init(&tracer->output, session->file, plan_sample_id_type(plan));
    job_control_begin(&tracer->job_control);
    raise_descriptor_limit();
    if (tracer->alarm < 0)
        return problem_fail(session->problems, NULL, "cannot start soft_pt: %s", strerror(errno));
    return soft_samples_open(&tracer->samples, plan, session->child->pid, session->problems) &&
           (traces_command(tracer) ? exec_seize_command(tracer) : attach_check_targets(tracer));
}

static void close_source(void *context)
{
    struct tracer *tracer = context;

    let_go(tracer);
    soft_samples_close(&tracer->samples);
    soft_snapshot_free(&tracer->snapshot);
    job_control_end(&tracer->job_control);
    if (tracer->alarm >= 0)
        close(tracer->alarm);
    buffer_free(&tracer->output.records);
    free(tracer->watches.list.items);
    free(tracer->processes.items);
    free(tracer->spaces.items);
    free(tracer->tasks.items);
    free(tracer);
}

const struct source soft_source = {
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
