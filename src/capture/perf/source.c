#include "src/capture/perf/source.h"

#include "pmu/base/text.h"
#include "src/capture/perf/drain_threads.h"
#include "src/os/sched.h"
#include "src/os/perf_event.h"

#include <inttypes.h>
#include <limits.h>

enum { LINGER_LIMIT_MS = 10000 };

struct rings {
    struct director *director;
    struct drain drain;
    uint64_t size_at_round;
    bool just_enabled;
};

static void make_locks(struct rings *rings)
{
    array_each (channel, &rings->drain.events->channels)
        pthread_mutex_init(&channel->lock, NULL);
    pthread_mutex_init(&rings->drain.lock, NULL);
}

static void lock_all(const struct rings *rings)
{
    array_each (channel, &rings->drain.events->channels)
        pthread_mutex_lock(&channel->lock);
}

static void unlock_all(const struct rings *rings)
{
    array_each (channel, &rings->drain.events->channels)
        pthread_mutex_unlock(&channel->lock);
}

/* Tells a reader that every ring has been visited, so that it may sort what came before. */
static bool end_round(struct rings *rings)
{
    struct drain *drain = &rings->drain;
    struct data_file *file = drain->file;
    struct buffer marker = {0};

    pthread_mutex_lock(&drain->lock);
    describe_hardware_ids(&file->description, drain->events->plan->family, &drain->hardware_ids,
                          file->writer, file->problems);
    rings->director->status.gaps = drain->gaps;
    rings->director->status.lost_records = drain->lost_records;
    pthread_mutex_unlock(&drain->lock);

    if (data_file_size(file) != rings->size_at_round) {
        put_marker(&marker, RECORD_FINISHED_ROUND);
        writer_append(file->writer, span_of(&marker));
        buffer_free(&marker);
        rings->size_at_round = data_file_size(file);
    }
    return writer_checkpoint(file->writer);
}

static bool flush(void *context)
{
    struct rings *rings = context;

    if (rings->just_enabled && rings->drain.enabled)
        events_enable_again(rings->drain.events);
    rings->just_enabled = false;
    array_each (channel, &rings->drain.events->channels) {
        pthread_mutex_lock(&channel->lock);
        drain_channel(&rings->drain, channel);
        pthread_mutex_unlock(&channel->lock);
    }
    return end_round(rings);
}

/* A task that is forked just then may inherit the disabled state, so the next drain repeats it. */
static void enable(struct rings *rings, bool before_exec)
{
    events_enable(rings->drain.events, before_exec);
    rings->drain.enabled = true;
    rings->just_enabled = !before_exec;
    array_each (channel, &rings->drain.events->channels)
        channel->restarted = !before_exec;
}

static bool set_enabled(void *context, bool enabled)
{
    struct rings *rings = context;
    const struct family *family = rings->drain.events->plan->family;

    if (enabled && family && family->ends_when_full && rings->director->has_been_enabled) {
        problem_warning(rings->director->problems, NOWHERE, NULL,
                        "%s cannot be enabled a second time. Start another recording",
                        family->name);
        return false;
    }
    lock_all(rings);
    if (enabled)
        enable(rings, false);
    else
        events_disable(rings->drain.events, false);
    rings->drain.enabled = enabled;
    unlock_all(rings);
    return true;
}

static void take_snapshot(void *context, bool with_turn)
{
    struct rings *rings = context;
    struct drain *drain = &rings->drain;
    const channel_list *channels = &drain->events->channels;

    /* All stop before any is copied, so that they show the same moment. */
    array_each (channel, channels)
        channel_disable_trace(channel);
    lock_all(rings);
    array_each (channel, channels)
        drain_snapshot(drain, channel);
    end_round(rings);
    if (with_turn)
        data_file_turn(drain->file);
    array_each (channel, channels) {
        if (with_turn && drain->file->writer)
            drain_introduce(drain, channel);
        if (drain->enabled)
            channel_enable_trace(channel);
        channel->restarted = drain->enabled;
    }
    unlock_all(rings);
}

/* How long to record on after the command's end, for a driver that would drop what it has. */
static uint64_t linger_ms(const struct director *director, uint64_t elapsed_ms)
{
    const struct plan *plan = director->job->plan;

    if (!plan->family || !plan->family->linger_ms)
        return 0;

    const uint64_t wanted = plan->family->linger_ms(&plan->events.items[0].config, elapsed_ms);
    if (wanted <= LINGER_LIMIT_MS)
        return wanted;
    problem_warning(director->problems, NOWHERE, NULL,
                    "the command ended up to %" PRIu64
                    " s before %s would have handed over its last samples, so those are lost. Take "
                    "fewer or shorter samples",
                    wanted / 1000, plan->family->name);
    return 0;
}

static void follow(struct director *director, struct child *child)
{
    const uint64_t start_ms = monotonic_ms();
    uint64_t end_ms = UINT64_MAX;

    while (director_act(director) && !director->signals->stop) {
        const uint64_t now_ms = monotonic_ms();

        if (end_ms == UINT64_MAX && child->pid && child_has_ended(child))
            end_ms = now_ms + linger_ms(director, now_ms - start_ms);
        if (now_ms >= end_ms)
            return;
        director_wait(director, INT_MAX);
    }
}

/* A breakpoint needs an address, which only the exec settles. */
static bool start_command_at_breakpoints(struct rings *rings, struct child *child)
{
    struct problems *problems = rings->director->problems;

    if (!child_run_to_exec(child, problems))
        return false;
    if (events_open_after_exec(rings->drain.events, problems)) {
        child_continue(child);
        return true;
    }
    child_abandon(child);
    return false;
}

static bool start(struct rings *rings, struct child *child)
{
    const struct plan *plan = rings->drain.events->plan;

    if (plan->target.kind != TARGET_COMMAND) {
        data_file_add_processes(rings->drain.file);
        flush(rings); /* of the sideband that has piled up meanwhile */
    }
    if (!plan->options->delay.value) {
        lock_all(rings);
        enable(rings, plan->target.kind == TARGET_COMMAND);
        unlock_all(rings);
    }
    if (!child->pid)
        return true;
    if (events_await_exec(rings->drain.events))
        return start_command_at_breakpoints(rings, child);
    child_release(child);
    return child_has_started(child, rings->director->problems);
}

/* Without a file to look at, nothing else would tell of the loss. */
static void report_loss(const struct rings *rings)
{
    const struct drain *drain = &rings->drain;
    struct problems *problems = rings->director->problems;
    const bool is_seen_later = drain->file->output.path && !drain->file->finished;

    if (drain->ended_full)
        problem_warning(problems, NOWHERE, NULL,
                        "%s cannot be restarted, so its trace ends where the buffer was first full",
                        drain->events->plan->family->name);
    if (drain->gaps && !is_seen_later)
        problem_warning(problems, NOWHERE, NULL,
                        "a trace buffer was full %" PRIu64
                        " time%s. Raise aux_size (-m ,SIZE), or trace less",
                        drain->gaps, plural(drain->gaps));
    if (drain->lost_records && !is_seen_later)
        problem_warning(problems, NOWHERE, NULL,
                        "the kernel dropped %" PRIu64
                        " sample or sideband record%s. Raise data_size (-m SIZE)",
                        drain->lost_records, plural(drain->lost_records));
}

static void finish(struct rings *rings)
{
    struct drain *drain = &rings->drain;

    if (drain->file->writer) {
        array_each (channel, &drain->events->channels)
            drain_channel_finally(drain, channel);
        end_round(rings);
    }
    report_loss(rings);
    director_end(rings->director);
}

bool rings_record(struct director *director, struct child *child)
{
    struct rings rings = {.director = director,
                          .drain = {.events = director->events, .file = director->file}};

    make_locks(&rings);

    struct drain_threads *threads =
        drain_threads_start(&rings.drain, director->alarm, director->problems);
    const bool started = start(&rings, child);

    if (started) {
        director_begin(director, (struct source){&rings, set_enabled, take_snapshot, flush});
        priority_raise();
        follow(director, child);
        priority_restore();
    }
    /* A driver hands over the last of its trace only when it is stopped. */
    set_enabled(&rings, false);
    events_disable(director->events, true);
    drain_threads_stop(threads);
    if (started)
        finish(&rings);
    free(rings.drain.hardware_ids.items);
    return started;
}
