/* Chooses the thread and the time for each run of CoreSight trace. */
#include "src/flow/arm/context.h"

#include <sys/param.h>

static const struct sideband *sideband_of(const struct etm_context *context)
{
    return &context->stream->source->recording->sideband;
}

bool etm_source_has_clock(const struct etm_source *source, const struct recording *recording)
{
    return etm_source_has_timestamps(source) && source->has_virtual_time &&
           recording->info.clock.multiplier;
}

static int32_t find_fragment_thread(const struct etm_context *context,
                                    const struct scheduled_fragment *fragment)
{
    const run_interval_list *intervals = context->stream->intervals;
    const struct threads *threads = &sideband_of(context)->threads;

    if (!intervals)
        return context->key.tid;
    if (threads->tid_count == 1 && !sideband_of(context)->switches.has_switch_records)
        return threads->states.items[0].tid;

    const size_t first = switches_find(intervals, context->window.from);
    const size_t last = switches_find(intervals, context->window.to);

    /* A thread writes its AUX record just after the record of its switch-out. */
    const bool has_just_left = last == first + 1 && fragment->fragment.cpu == context->key.cpu &&
                               intervals->items[first].tid == fragment->tid;
    return first == last || has_just_left ? intervals->items[first].tid : -1;
}

void etm_context_begin_fragment(struct etm_context *context,
                                const struct scheduled_fragment *fragment, uint64_t since,
                                uint64_t earliest)
{
    context->window = (struct time_range){MIN(since, fragment->time), fragment->time ?: UINT64_MAX};
    context->earliest = MIN(earliest, fragment->time);
    context->fragment_tid = find_fragment_thread(context, fragment);
    context->awaits_time = false;
}

/*
 * In a PID namespace, or without CONFIG_PID_IN_CONTEXTIDR, the register names no recorded thread.
 */
static bool has_context_id(const struct etm_context *context)
{
    return context->context_id && context->context_id <= INT32_MAX &&
           threads_find(&sideband_of(context)->threads, (int32_t)context->context_id, 0);
}

bool etm_context_follows_switches(const struct etm_context *context)
{
    return context->has_clock && context->stream->intervals && context->fragment_tid < 0 &&
           !has_context_id(context);
}

static void set_window(const struct etm_context *context, struct time_range window)
{
    context->stream->window = window;
    flow_stream_check_maps(context->stream);
}

static void set_thread(const struct etm_context *context)
{
    struct flow_stream *stream = context->stream;
    const int32_t tid =
        has_context_id(context) ? (int32_t)context->context_id : context->fragment_tid;

    /* Between two runs on a CPU, the same thread may have run on another CPU. */
    if (stream->intervals || tid != stream->tid)
        flow_stream_set_thread(
            stream, threads_pid_of(&sideband_of(context)->threads, tid, context->window.to), tid);
}

void etm_context_begin_run(struct etm_context *context, const struct etm_source *source)
{
    struct flow_stream *stream = context->stream;
    const bool has_end = context->window.to != UINT64_MAX;

    context->has_clock = etm_source_has_clock(source, stream->source->recording);
    context->has_timestamps = etm_source_has_timestamps(source);
    if (!context->has_clock && has_end)
        flow_stream_set_time(stream,
                             context->has_timestamps ? context->earliest + 1 : context->window.to);
    set_window(context,
               (struct time_range){context->has_clock ? stream->time : context->window.from,
                                   MAX(context->window.to, stream->time)});
    if (stream->instructions)
        flow_stream_emit(stream, (struct flow_event){.kind = FLOW_PROGRESS});
    context->awaits_time = context->has_clock || (context->has_timestamps && has_end);
    context->first_untimed = stream->batch->count;
    set_thread(context);
}

/* The run's first event is its FLOW_THREAD. */
static void name_untimed_thread(const struct etm_context *context)
{
    struct flow_stream *stream = context->stream;
    const size_t end = stream->batch->count;
    const uint32_t instructions = stream->instructions;

    stream->instructions = 0;
    flow_stream_find_thread(stream);
    stream->batch->events[context->first_untimed] = stream->batch->events[end];
    stream->batch->count = end;
    stream->instructions = instructions;
}

void etm_context_set_time(struct etm_context *context, uint64_t ticks)
{
    struct flow_stream *stream = context->stream;
    const uint64_t span = context->window.to - context->earliest;

    if (context->has_clock && !context->awaits_time)
        flow_stream_show_progress(stream);
    if (context->has_clock)
        flow_stream_set_time(stream,
                             tick_clock_time(&stream->source->recording->info.clock, ticks));
    else if (context->window.to != UINT64_MAX)
        flow_stream_set_time(stream, context->earliest + MIN(ticks + 1, span));
    if (context->has_clock && stream->window.to)
        set_window(context, (struct time_range){0});
    if (!context->awaits_time)
        return;
    context->awaits_time = false;
    if (etm_context_follows_switches(context))
        name_untimed_thread(context);
    for (size_t i = context->first_untimed; i < stream->batch->count; i++)
        stream->batch->events[i].time = stream->time;
}
