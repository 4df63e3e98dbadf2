/* The recording loop, which is the same for every source. */
#include "src/capture/session.h"

#include "config/units.h"
#include "src/util/clock.h"

#include <sys/eventfd.h>
#include <sys/param.h>

/* Rings below their watermark are drained this often, which bounds what a kill can lose. */
#define FLUSH_INTERVAL (200 * MILLISECOND)
/*
 * The first flushes come sooner: no trace can be decoded without the initial MMAP and COMM records.
 */
#define FIRST_FLUSH (25 * MILLISECOND)
#define NEVER UINT64_MAX

static void note_enabled(struct session *session)
{
    const uint64_t duration = session->plan->options->duration.value;

    if (!session->has_been_enabled && duration)
        session->stop_ns = clock_monotonic_ns() + duration;
    session->has_been_enabled = true;
    control_notify_ready(session->control);
}

static void begin(struct session *session)
{
    const uint64_t delay = session->plan->options->delay.value;

    session->snapshots.trigger.min_duration_ns = session->plan->options->slower_than.value;
    session->start_ns = clock_monotonic_ns();
    session->enable_ns = delay && delay != DELAY_UNTIL_TOLD ? session->start_ns + delay : NEVER;
    session->stop_ns = NEVER;
    session->flush_ns = session->start_ns + FIRST_FLUSH;
    session->status.disabled = delay != 0;
    if (!delay)
        note_enabled(session);
    else if (delay == DELAY_UNTIL_TOLD)
        control_notify_ready(session->control);
}

static int timeout_ms(const struct session *session, int limit_ms)
{
    const uint64_t due_ns = MIN(MIN(session->flush_ns, snapshots_due_ns(&session->snapshots)),
                                MIN(session->enable_ns, session->stop_ns));
    const uint64_t now_ns = clock_monotonic_ns();

    if (session->control->pending_size || due_ns <= now_ns)
        return 0;
    return (int)MIN((due_ns - now_ns) / MILLISECOND + 1, (uint64_t)limit_ms);
}

void session_wait(struct session *session, struct pollfd *source_fds, size_t count, int limit_ms)
{
    const int own[] = {session->signals->fd, session->control->commands, session->alarm};
    const size_t first_task = count + COUNT_OF(own);
    const size_t total = first_task + session->attached.running.count;
    AUTO_FREE struct pollfd *fds = xcalloc(total, sizeof *fds);

    for (size_t i = 0; i < count; i++)
        fds[i] = source_fds[i];
    for (size_t i = count; i < total; i++) {
        fds[i].fd =
            i < first_task ? own[i - count] : session->attached.running.items[i - first_task].pidfd;
        fds[i].events = POLLIN;
    }
    poll(fds, total, timeout_ms(session, limit_ms));
    for (size_t i = 0; i < count; i++)
        source_fds[i].revents = fds[i].revents;
    for (size_t i = first_task; i < total; i++)
        session->attached_may_have_ended |= fds[i].revents != 0;
}

void session_note_signal(struct session *session, struct delivered_signal signal)
{
    session->last_signal = signal;
}

struct stored_trigger session_crash_trigger(const struct session *session,
                                            const struct recording_end *end)
{
    const struct delivered_signal *signal = &session->last_signal;
    const bool is_noted = signal->number == end->signal && signal->tid == end->tid;

    return (struct stored_trigger){
        .cause = CAUSE_CRASH, .tid = end->tid, .time = is_noted ? signal->time : 0};
}

/* The first reason to stop is the reason that the file stores. */
static void stop_with(struct session *session, struct recording_end end)
{
    if (!session->stop_is_ours)
        session->end = end;
    session->stop_is_ours = true;
}

static void stop_for(struct session *session, enum end_reason reason, enum end_limit limit)
{
    stop_with(session,
              (struct recording_end){.reason = reason, .status = -1, .tid = -1, .limit = limit});
}

static bool set_enabled(struct session *session, bool enabled)
{
    session->enable_ns = NEVER;
    if (session->status.disabled == enabled &&
        !session->source->set_enabled(session->source_context, enabled))
        return false;
    session->status.disabled = !enabled;
    session->file->has_pauses |= !enabled;
    if (enabled) {
        note_enabled(session);
    } else if (session->source->feed_trigger) {
        session->source->feed_trigger(session->source_context, &session->snapshots.trigger);
        trigger_forget_calls(&session->snapshots.trigger);
    }
    return true;
}

static void handle_command(struct session *session, enum control_command command)
{
    bool done = true;

    if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
        done = set_enabled(session, command == CONTROL_ENABLE);
    else if (command == CONTROL_SNAPSHOT)
        done = snapshots_take(session, (struct stored_trigger){.cause = CAUSE_CONTROL, .tid = -1});
    if (command == CONTROL_STOP) {
        stop_for(session, END_STOPPED, LIMIT_NONE);
        session->owes_reply = true;
    } else if (command != CONTROL_NONE) {
        control_reply(session->control, done);
    }
}

static bool flush(struct session *session)
{
    const bool healthy = session->source->flush(session->source_context);
    const uint64_t now_ns = clock_monotonic_ns();

    session->flush_ns = now_ns + MIN(now_ns - session->start_ns, FLUSH_INTERVAL);
    session->status.elapsed_ms = (now_ns - session->start_ns) / MILLISECOND;
    session->status.bytes = data_file_size(session->file);
    session->view->show_status(&session->status, session->plan->options);
    session->attached_may_have_ended = true; /* a thread has no pidfd */
    return healthy;
}

/* A fatal signal that the source has seen tells more than /proc does, and tells it for certain. */
static void add_noted_signal(const struct session *session, pid_t pid, struct recording_end *end)
{
    const struct delivered_signal *signal = &session->last_signal;
    const bool is_unknown = end->reason == END_EXIT && end->status < 0;

    if (signal->number && signal->pid == pid && (is_unknown || end->signal == signal->number))
        *end = (struct recording_end){
            .reason = END_SIGNAL, .status = -1, .signal = signal->number, .tid = signal->tid};
}

/* The other attached tasks would overwrite the trace of a task that has ended. */
static void notice_ended_tasks(struct session *session)
{
    struct recording_end end;

    session->attached_may_have_ended = false;
    for (pid_t id;
         !session->file->failed && (id = attached_take_ended(&session->attached, &end));) {
        session->source->flush(session->source_context);
        add_noted_signal(session, id, &end);
        if (!session->attached.running.count)
            stop_with(session, end);
        else if (session->plan->context.mode == MODE_SNAPSHOT)
            snapshots_take(session, end.reason == END_SIGNAL
                                        ? session_crash_trigger(session, &end)
                                        : (struct stored_trigger){.cause = CAUSE_END, .tid = id});
    }
}

void session_rotate(struct session *session)
{
    if (session->source->rotate)
        session->source->rotate(session->source_context);
    else
        data_file_rotate(session->file);
}

/* In snapshot mode, the file of --switch-output is switched after each snapshot. */
static void handle_sigusr2(struct session *session)
{
    const struct plan *plan = session->plan;

    if (plan->context.mode == MODE_SNAPSHOT || !plan->options->switch_output.on)
        snapshots_take(session, (struct stored_trigger){.cause = CAUSE_SIGNAL, .tid = -1});
    else if (!session->file->failed && flush(session))
        session_rotate(session);
}

static void check_limits(struct session *session, uint64_t now_ns)
{
    const uint64_t max_size = session->plan->options->max_size.value;

    if (now_ns >= session->stop_ns)
        stop_for(session, END_LIMIT, LIMIT_DURATION);
    if (max_size && data_file_size(session->file) >= max_size)
        stop_for(session, END_LIMIT, LIMIT_SIZE);
    if (snapshots_are_exhausted(session))
        stop_for(session, END_LIMIT, LIMIT_SNAPSHOTS);
}

/* Returns false once the recording must end. The source deals with stop signals. */
static bool do_due_work(struct session *session)
{
    const uint64_t now_ns = clock_monotonic_ns();
    eventfd_t alarms;

    signals_collect(session->signals);
    if (session->signals->wants_snapshot)
        handle_sigusr2(session);
    session->signals->wants_snapshot = false;
    if (!session->file->failed)
        snapshots_do_due_work(session);
    if (!session->file->failed)
        handle_command(session, control_next(session->control, session->problems));
    if (now_ns >= session->enable_ns)
        set_enabled(session, true);
    if (session->file->failed ||
        ((eventfd_read(session->alarm, &alarms) == 0 || now_ns >= session->flush_ns) &&
         !flush(session)))
        return false;
    if (session->attached_may_have_ended)
        notice_ended_tasks(session);
    if (session->problems->list.count)
        session->view->show_problems(session->problems);
    check_limits(session, now_ns);
    return !session->stop_is_ours && !session->file->failed;
}

/* A command that dies of the signal that also stopped auxcap, as with Ctrl-C, has not crashed. */
static struct recording_end end_of_command(const struct session *session)
{
    const struct child *child = session->child;
    const int stop = session->signals->stop;

    if (!child->ended || (stop && child->signal == stop))
        return (struct recording_end){
            .reason = END_STOPPED, .status = -1, .signal = stop, .tid = -1};
    if (!child->signal)
        return (struct recording_end){.reason = END_EXIT, .status = child->status, .tid = -1};

    struct recording_end end = {.reason = END_SIGNAL,
                                .status = -1,
                                .signal = child->signal,
                                .tid = child->leader_crashed ? child->pid : -1};
    add_noted_signal(session, 0, &end);
    return end;
}

/* The source has stopped. */
static void end(struct session *session)
{
    const struct plan *plan = session->plan;

    signals_collect(session->signals);
    if (!session->stop_is_ours)
        session->end = end_of_command(session);
    session->end.may_be_paused = session->status.disabled || plan_can_pause(plan);
    if (session->end.reason == END_EXIT && !session->attached.running.count)
        session->end.left_running = session->left_running;
    if (plan->context.mode == MODE_SNAPSHOT && !session->file->failed)
        snapshots_end(session, plan->target.ids.count && !session->attached.running.count);
    if (session->snapshots.trigger.has_lost_hits)
        problem_warning(session->problems, plan->options->snapshot_on.location, "snapshot_on",
                        "calls came faster than they could be read, so some were missed. Choose a "
                        "function that is called less often");
    if (session->snapshots.trigger.has_missed_exec)
        problem_warning(session->problems, plan->options->snapshot_on.location, "snapshot_on",
                        "an exec removed the breakpoints, and calls may have been missed before "
                        "they were set again. Run as root, or attach with --pid after the exec");
    if (!session->has_been_enabled)
        problem_warning(session->problems, plan->options->delay.location, "delay",
                        "the recording ended before tracing began");
}

bool session_record(struct session *session)
{
    if (!session->source->start(session->source_context))
        return false;
    /* Once the command runs, the oldest recording may go. A part of --split can still be undone. */
    if (session->child->socket < 0 && !session->plan->options->split.on)
        output_file_keep(&session->file->output);
    session->file->has_pauses = plan_can_pause(session->plan);
    attached_open(&session->attached, &session->plan->target);
    begin(session);
    while (do_due_work(session) && session->source->run(session->source_context))
        ;

    const bool has_started = session->source->stop(session->source_context);
    session->view->show_status(NULL, session->plan->options);
    if (has_started)
        end(session);
    trigger_free(&session->snapshots.trigger);
    attached_close(&session->attached);
    return has_started;
}
