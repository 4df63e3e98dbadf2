/* Turns requests, fired calls and the end of the target into snapshots. */
#include "src/capture/snapshots.h"

#include "config/units.h"
#include "src/capture/session.h"
#include "src/util/clock.h"

#include <sys/param.h>

/* The longest wait for other slow calls to end. The rings are being overwritten meanwhile. */
#define GATHER_TIME MILLISECOND
/* How long a snapshot stays open: for a crash that follows, and for calls that it interrupted. */
#define LEAST_OPEN_TIME (50 * MILLISECOND)
#define MOST_OPEN_TIME (1000 * MILLISECOND)

/* A snapshot that has this many triggers takes no more. */
enum { STORED_TRIGGER_LIMIT = 4 * TRIGGER_FIRED_LIMIT };

/* The function of --snapshot-on as the user wrote it, without its file; NULL if there is none. */
static const char *watched_name(const struct plan *plan)
{
    array_each (event, &plan->events) {
        if (planned_event_is_trigger(event))
            return event->probe.code.name;
    }
    return NULL;
}

static void append(const struct session *session, struct buffer *record)
{
    if (session->file->writer)
        writer_append(session->file->writer, span_of(record));
    buffer_free(record);
}

static void store_trigger(struct session *session, struct stored_trigger trigger)
{
    struct buffer record = {0};

    trigger.snapshot = (uint32_t)session->status.snapshots;
    annotation_put_trigger(&record, data_file_event_id(session->file), &trigger);
    append(session, &record);
    session->snapshots.stored_triggers++;
}

static void store_fired_calls(struct session *session)
{
    struct snapshots *snapshots = &session->snapshots;
    const enum trigger_cause cause =
        snapshots->trigger.min_duration_ns ? CAUSE_SLOW_CALL : CAUSE_CALL;

    array_each (call, &snapshots->trigger.fired)
        store_trigger(session, (struct stored_trigger){.cause = cause,
                                                       .tid = call->tid,
                                                       .time = call->time,
                                                       .duration = call->duration,
                                                       .function = watched_name(session->plan)});
    snapshots->trigger.fired.count = 0;
    snapshots->gather_until_ns = 0;
}

static void store_call_counts(const struct session *session)
{
    const struct trigger *trigger = &session->snapshots.trigger;
    const uint64_t now = session->source->now(session->source_context);
    const size_t unreturned =
        trigger_count_calls_open_since(trigger, now - MIN(now, trigger->min_duration_ns));
    const struct watched_function watched = {
        .function = watched_name(session->plan),
        .threshold = trigger->min_duration_ns,
        .calls = trigger->call_count,
        .fired = trigger->fired_count,
        .slowest = trigger->slowest_ns,
        .unreturned = unreturned,
        .longest_unreturned = unreturned ? now - trigger->calls.items[0].time : 0,
        .missed_calls = trigger->has_lost_hits || trigger->has_missed_exec,
    };
    struct buffer record = {0};

    if (watched.function)
        annotation_put_watched(&record, data_file_event_id(session->file), &watched);
    append(session, &record);
}

static void read_probes(struct session *session)
{
    if (session->source->feed_trigger)
        session->source->feed_trigger(session->source_context, &session->snapshots.trigger);
    trigger_evaluate(&session->snapshots.trigger);
}

static bool is_at_limit(const struct session *session)
{
    const uint64_t limit = session->plan->options->max_snapshots.value;

    return limit && session->status.snapshots >= limit;
}

bool snapshots_are_exhausted(const struct session *session)
{
    return is_at_limit(session) && !session->snapshots.is_open;
}

static void close_snapshot(struct session *session)
{
    if (!session->snapshots.is_open)
        return;
    session->snapshots.is_open = false;
    if (!session->plan->options->split.on || is_at_limit(session))
        return;
    store_call_counts(session);
    session_rotate(session);
}

/* Returns false if there can be no other snapshot. */
static bool open_snapshot(struct session *session)
{
    struct snapshots *snapshots = &session->snapshots;

    close_snapshot(session);
    if (session->file->failed || is_at_limit(session))
        return false;
    session->status.snapshots++;
    snapshots->is_open = true;
    snapshots->stored_triggers = 0;
    snapshots->opened_ns = clock_monotonic_ns();
    return true;
}

static void copy_rings(struct session *session)
{
    session->source->take_snapshot(session->source_context);
    session->snapshots.resumed_at = session->source->now(session->source_context);
}

/* A call that was under way during the open snapshot was part of the same stall, or was held up. */
static bool fired_with_open_snapshot(const struct snapshots *snapshots)
{
    if (!snapshots->is_open || snapshots->stored_triggers >= STORED_TRIGGER_LIMIT)
        return false;
    array_each (call, &snapshots->trigger.fired) {
        if (call->time - call->duration <= snapshots->resumed_at)
            return true;
    }
    return false;
}

static void take_for_fired_calls(struct session *session)
{
    struct snapshots *snapshots = &session->snapshots;
    const struct trigger *trigger = &snapshots->trigger;
    const bool joins = fired_with_open_snapshot(snapshots);
    const bool is_copied =
        joins && trigger->fired.items[trigger->fired.count - 1].time <= snapshots->resumed_at;

    if (!joins && !open_snapshot(session))
        return;
    store_fired_calls(session);
    if (!is_copied)
        copy_rings(session);
    /* Sideband that is not held would go to this file, although the next file has its trace. */
    if (session->plan->options->split.on && !session->file->holds_sideband)
        close_snapshot(session);
}

/* The calls that one stall has held up end soon after each other, and need the trace to run on. */
static bool awaits_other_calls(struct snapshots *snapshots)
{
    const struct trigger *trigger = &snapshots->trigger;
    const uint64_t now_ns = clock_monotonic_ns();

    if (!snapshots->gather_until_ns)
        snapshots->gather_until_ns = now_ns + GATHER_TIME;
    return now_ns < snapshots->gather_until_ns &&
           trigger_count_calls_open_since(trigger,
                                          trigger->fired.items[0].time - trigger->min_duration_ns);
}

static uint64_t closing_ns(const struct snapshots *snapshots)
{
    const bool has_call =
        trigger_count_calls_open_since(&snapshots->trigger, snapshots->resumed_at);

    return snapshots->opened_ns + (has_call ? MOST_OPEN_TIME : LEAST_OPEN_TIME);
}

void snapshots_do_due_work(struct session *session)
{
    struct snapshots *snapshots = &session->snapshots;

    read_probes(session);
    if (snapshots->trigger.fired.count) {
        if (clock_monotonic_ns() >= snapshots->opened_ns + MOST_OPEN_TIME &&
            snapshots->trigger.fired.items[0].time > snapshots->resumed_at)
            close_snapshot(session);
        if (!awaits_other_calls(snapshots))
            take_for_fired_calls(session);
    } else if (clock_monotonic_ns() >= closing_ns(snapshots)) {
        close_snapshot(session);
    }
}

uint64_t snapshots_due_ns(const struct snapshots *snapshots)
{
    if (snapshots->trigger.pending.count)
        return 0;
    if (snapshots->gather_until_ns)
        return snapshots->gather_until_ns;
    return snapshots->is_open ? closing_ns(snapshots) : UINT64_MAX;
}

static void take_for(struct session *session, struct stored_trigger trigger)
{
    store_fired_calls(session);
    trigger.time = trigger.time ?: session->source->now(session->source_context);
    store_trigger(session, trigger);
    copy_rings(session);
}

bool snapshots_take(struct session *session, struct stored_trigger trigger)
{
    if (session->plan->context.mode != MODE_SNAPSHOT) {
        problem_warning(session->problems, NO_LOCATION, NULL,
                        "a snapshot was requested, but the recording is not in snapshot mode. "
                        "Snapshots need -S");
        return false;
    }
    read_probes(session);
    if (!open_snapshot(session))
        return false;
    take_for(session, trigger);
    close_snapshot(session);
    return !session->file->failed;
}

static void take_last(struct session *session, bool target_has_ended)
{
    const struct recording_end *end = &session->end;
    struct stored_trigger trigger = {.cause = CAUSE_END, .tid = -1};

    if (end->reason == END_SIGNAL) {
        trigger = session_crash_trigger(session, end);
        if (session->snapshots.is_open || open_snapshot(session))
            take_for(session, trigger);
        return;
    }

    /* A shell reports the crash of the program that it ran in its own exit status. */
    const bool reports_crash = end->status > STATUS_SIGNAL_BASE;
    /* A last file that has samples is kept, so that file needs a snapshot too. */
    const bool has_samples = session->file->finished && !session->file->holds_sideband;
    if (session->signals->wants_snapshot)
        trigger.cause = CAUSE_SIGNAL;
    else if (session->status.snapshots && !target_has_ended && !reports_crash && !has_samples &&
             !session->plan->options->snapshot.at_exit && !session->plan->options->overwrite.on)
        return;
    if (open_snapshot(session))
        take_for(session, trigger);
}

void snapshots_end(struct session *session, bool target_has_ended)
{
    struct data_file *file = session->file;

    /* The second reading evaluates the hits that the first had to leave pending. */
    read_probes(session);
    read_probes(session);
    if (session->snapshots.trigger.fired.count)
        take_for_fired_calls(session);
    take_last(session, target_has_ended);
    store_call_counts(session);
    if (file->writer && file->finished && file->holds_sideband && !writer_has_trace(file->writer) &&
        writer_checkpoint(file->writer))
        data_file_drop_empty_part(file, session->end);
}
