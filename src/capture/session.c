#include "src/capture/session.h"

#include "config/units.h"
#include "src/os/perf_event.h"

#include <sys/eventfd.h>
#include <sys/param.h>

/* Rings below their watermark are drained this often, which bounds what a kill can lose. */
#define FLUSH_INTERVAL (200 * MILLISECOND)
/* The first come sooner: without the maps and names from its start, no trace can be decoded. */
#define FIRST_FLUSH (25 * MILLISECOND)
#define NEVER UINT64_MAX

static const struct record_options *options_of(const struct director *director)
{
    return director->job->plan->options;
}

static void note_enabled(struct director *director)
{
    const uint64_t duration = options_of(director)->duration.value;

    if (!director->has_been_enabled && duration)
        director->stop_ns = monotonic_ns() + duration;
    director->has_been_enabled = true;
    control_say_ready(director->control);
}

void director_begin(struct director *director, struct source source)
{
    const uint64_t delay = options_of(director)->delay.value;

    director->source = source;
    director->trigger = (struct trigger){.events = director->events};
    director->start_ns = monotonic_ns();
    director->enable_ns = delay && delay != DELAY_UNTIL_TOLD ? director->start_ns + delay : NEVER;
    director->stop_ns = NEVER;
    director->flush_ns = director->start_ns + FIRST_FLUSH;
    director->status.disabled = delay != 0;
    if (!delay)
        note_enabled(director);
    else if (delay == DELAY_UNTIL_TOLD)
        control_say_ready(director->control);
}

void director_wait(struct director *director, int limit_ms)
{
    enum { OWN_WATCHES = 3 };
    const channel_list *channels = &director->events->trigger_channels;
    AUTO_FREE struct pollfd *watches = xcalloc(channels->count + OWN_WATCHES, sizeof *watches);
    const int own[OWN_WATCHES] = {director->signals->fd, director->control->commands,
                                  director->alarm};
    const uint64_t due_ns = MIN(director->flush_ns, MIN(director->enable_ns, director->stop_ns));
    const uint64_t now_ns = monotonic_ns();
    const uint64_t wait_ms = due_ns > now_ns ? (due_ns - now_ns) / MILLISECOND + 1 : 0;
    const bool has_backlog = director->control->pending_size || director->trigger.unread.count;

    for (size_t i = 0; i < channels->count; i++)
        watches[i] = channel_watch(&channels->items[i]);
    for (size_t i = 0; i < OWN_WATCHES; i++)
        watches[channels->count + i] = (struct pollfd){.fd = own[i], .events = POLLIN};
    poll(watches, channels->count + OWN_WATCHES,
         has_backlog ? 0 : (int)MIN(wait_ms, (uint64_t)limit_ms));
    for (size_t i = 0; i < channels->count; i++)
        channel_watch_again(&channels->items[i], watches[i]);
}

static bool set_enabled(struct director *director, bool enabled)
{
    director->enable_ns = NEVER;
    if (director->status.disabled == enabled &&
        !director->source.set_enabled(director->source.context, enabled))
        return false;
    director->status.disabled = !enabled;
    if (enabled)
        note_enabled(director);
    return true;
}

static bool take_snapshot(struct director *director, bool is_last)
{
    if (director->job->plan->context.mode != MODE_SNAPSHOT) {
        problem_warning(
            director->problems, NOWHERE, NULL,
            "a snapshot was asked for, but all of the trace is being kept. Snapshots need -S");
        return false;
    }
    director->source.take_snapshot(director->source.context,
                                   options_of(director)->split.on && !is_last);
    director->status.snapshots++;
    return !director->file->failed;
}

static void obey(struct director *director, enum order order)
{
    bool done = true;

    if (order == ORDER_ENABLE || order == ORDER_DISABLE)
        done = set_enabled(director, order == ORDER_ENABLE);
    else if (order == ORDER_SNAPSHOT)
        done = take_snapshot(director, false);
    if (order == ORDER_STOP)
        director->stop_is_ours = director->owes_reply = true;
    else if (order != ORDER_NONE)
        control_reply(director->control, done);
}

static bool target_has_ended(const struct target *target)
{
    array_each (id, &target->ids) {
        if (!(target->kind == TARGET_PROCESSES ? process_has_ended(*id) : thread_has_ended(*id)))
            return false;
    }
    return target->ids.count != 0;
}

static bool flush(struct director *director)
{
    const bool healthy = director->source.flush(director->source.context);
    const uint64_t now_ns = monotonic_ns();

    director->flush_ns = now_ns + MIN(now_ns - director->start_ns, FLUSH_INTERVAL);
    director->status.elapsed_ms = (now_ns - director->start_ns) / MILLISECOND;
    director->status.bytes = data_file_size(director->file);
    director->job->view->show_status(&director->status, options_of(director));
    director->stop_is_ours |= target_has_ended(&director->job->plan->target);
    return healthy;
}

static bool snapshot_is_asked_for(struct director *director)
{
    const bool by_signal = director->signals->wants_snapshot;

    director->signals->wants_snapshot = false;
    return trigger_has_fired(&director->trigger) || by_signal;
}

bool director_act(struct director *director)
{
    const uint64_t max_size = options_of(director)->max_size.value;
    const uint64_t now_ns = monotonic_ns();
    eventfd_t alarms;

    signals_collect(director->signals);
    if (snapshot_is_asked_for(director))
        take_snapshot(director, false);
    if (!director->file->failed)
        obey(director, control_next(director->control, director->problems));
    if (now_ns >= director->enable_ns)
        set_enabled(director, true);
    if (director->file->failed ||
        ((eventfd_read(director->alarm, &alarms) == 0 || now_ns >= director->flush_ns) &&
         !flush(director)))
        return false;
    if (director->problems->list.count)
        director->job->view->show_problems(director->problems);
    director->stop_is_ours |=
        now_ns >= director->stop_ns || (max_size && data_file_size(director->file) >= max_size);
    return !director->stop_is_ours;
}

void director_end(struct director *director)
{
    const struct record_options *options = options_of(director);
    const bool in_snapshots = director->job->plan->context.mode == MODE_SNAPSHOT;

    director->job->view->show_status(NULL, options);
    signals_collect(director->signals);
    if (in_snapshots && !director->file->failed) {
        if (snapshot_is_asked_for(director) || !director->status.snapshots ||
            options->snapshot.at_exit)
            take_snapshot(director, true);
        else if (options->split.on)
            data_file_discard(director->file); /* it has nothing but sideband */
    }
    if (director->trigger.has_lost_hits)
        problem_warning(director->problems, options->snapshot_on.place, "snapshot_on",
                        "calls came faster than they could be read, so some were missed. Name a "
                        "rarer function");
    if (!director->has_been_enabled)
        problem_warning(director->problems, options->delay.place, "delay",
                        "the recording ended before tracing began");
    trigger_free(&director->trigger);
}
