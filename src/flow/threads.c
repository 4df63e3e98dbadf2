/* The loop over a thread's events, and the selection by thread, CPU and time. */
#include "src/flow/threads.h"

#include <sys/param.h>

struct followed_thread {
    struct call_stack stack;
    bool passes_filter;     /* by its id and its CPU */
    uint64_t next_boundary; /* the time at which the filter's window opens or closes next */
    bool has_passed_filter;
    bool has_ended;
};

bool call_filter_has_thread(const struct call_filter *filter, int32_t tid)
{
    array_each (wanted, &filter->tids) {
        if (tid >= 0 && *wanted == (uint64_t)tid)
            return true;
    }
    return !filter->tids.count;
}

static void give_events(const struct thread_table *table, struct followed_thread *thread,
                        const struct flow_event *events, size_t count)
{
    const struct call_sink *sink = table->frames.sink;

    if (sink->events && count)
        sink->events(sink->context, &thread->stack.frames.thread, events, count);
}

static void hide_events(const struct thread_table *table, struct followed_thread *thread)
{
    give_events(table, thread, &(struct flow_event){.kind = FLOW_HIDDEN}, 1);
}

/* A call that spans an edge of the time window is charged only the time inside the window. */
static void select_at(const struct thread_table *table, struct followed_thread *thread,
                      uint64_t time)
{
    const struct call_filter *filter = table->frames.filter;
    struct frames *frames = &thread->stack.frames;
    const uint64_t end = filter->to ?: UINT64_MAX - 1;
    const bool was_visible = frames_are_visible(frames);

    if (time >= filter->from && frames->thread.time <= end) {
        frames_charge(frames, 0, filter->from);
        frames_select(frames, thread->passes_filter);
    }
    if (time > end)
        frames_charge(frames, 0, end);
    if (time < filter->from || time > end)
        frames_select(frames, false);
    if (was_visible && !frames_are_visible(frames))
        hide_events(table, thread);
    thread->next_boundary = time < filter->from ? filter->from : time <= end ? end + 1 : UINT64_MAX;
}

static struct followed_thread *create_thread(struct thread_table *table,
                                             const struct thread_key *key, uint64_t time)
{
    const struct recording *recording = table->recording;
    const struct thread_state *state = threads_find(&recording->sideband.threads, key->tid, time);
    struct followed_thread *thread = xcalloc(1, sizeof *thread);

    thread->stack = (struct call_stack){
        .frames = {.context = &table->frames,
                   .thread = {.pid = MAX(key->pid, -1),
                              .tid = key->tid,
                              .index = (uint32_t)table->threads.count}},
        .setup = &table->setup,
        .start = {key->pid, key->tid, key->stream, 0},
        .is_new_thread = !recording->info.snapshots && state && state->is_new_thread};
    return hashmap_add(&table->threads, key)->state = thread;
}

static struct followed_thread *switch_thread(struct thread_table *table, size_t stream, int32_t pid,
                                             int32_t tid, uint64_t time)
{
    const struct call_filter *filter = table->frames.filter;
    const int32_t cpu = table->streams.items[stream].cpu;

    /* Each CPU has an idle task of its own, whose id is 0. */
    const struct thread_key key = {pid, tid, cpu >= 0 && tid > 0 ? 0 : stream + 1};
    const struct thread_entry *entry = hashmap_find(&table->threads, &key);
    struct followed_thread *thread = entry ? entry->state : create_thread(table, &key, time);

    thread->passes_filter = call_filter_has_thread(filter, tid) &&
                            (!filter->cpus || (cpu >= 0 && cpuset_has(filter->cpus, cpu)));
    thread->has_passed_filter |= thread->passes_filter;
    thread->next_boundary = 0;
    return table->running[stream] = thread;
}

static void take_mark(struct thread_table *table, struct followed_thread *thread,
                      const struct flow_event *event)
{
    const struct call_sink *sink = table->frames.sink;
    struct frames *frames = &thread->stack.frames;

    if (event->kind == FLOW_START || event->kind == FLOW_STOP || event->kind == FLOW_PROGRESS) {
        if (sink->progress && frames_are_visible(frames))
            sink->progress(sink->context, &frames->thread, event);
        return;
    }
    if ((event->flags & FLOW_SAME_GAP) && !frames->count)
        return;

    /* A gap outside the filter's function may still hide calls of that function. */
    if (event->kind == FLOW_GAP && table->gaps && frames->is_selected)
        gap_counts_add(table->gaps, event);
    if (sink->mark && frames_are_visible(frames))
        sink->mark(sink->context, &frames->thread, event);
}

/* The sink gets the events that enter and leave the filter's function too. */
static void follow_with_events(struct thread_table *table, struct followed_thread *thread,
                               const struct flow_event *first, const struct flow_event *event)
{
    const bool was_visible = frames_are_visible(&thread->stack.frames);

    if (was_visible)
        give_events(table, thread, first, (size_t)(event + 1 - first));
    call_stack_follow(&thread->stack, event);
    if (!was_visible && frames_are_visible(&thread->stack.frames))
        give_events(table, thread, event, 1);
    else if (was_visible && !frames_are_visible(&thread->stack.frames))
        hide_events(table, thread);
}

static inline bool ends_run(const struct followed_thread *thread, const struct flow_event *event)
{
    return event->kind == FLOW_THREAD || event->time >= thread->next_boundary;
}

/* For a sink that wants only the events. This and the next function return where they stopped. */
static const struct flow_event *pass_events(struct thread_table *table,
                                            struct followed_thread *thread,
                                            const struct flow_event *first,
                                            const struct flow_event *end)
{
    struct frames *frames = &thread->stack.frames;
    const struct flow_event *event = first;
    uint64_t instructions = 0;

    for (; event < end && !ends_run(thread, event); event++) {
        instructions += event->instructions;
        if (event->kind == FLOW_GAP || event->kind == FLOW_PTWRITE)
            take_mark(table, thread, event);
    }
    frames_charge(frames, instructions, event > first ? event[-1].time : 0);
    if (frames->is_selected) {
        table->frames.shown_instructions += instructions;
        frames->has_shown |= instructions > 0;
        give_events(table, thread, first, (size_t)(event - first));
    }
    return event;
}

static const struct flow_event *follow_events(struct thread_table *table,
                                              struct followed_thread *thread,
                                              const struct flow_event *event,
                                              const struct flow_event *end)
{
    const bool gives_events = table->frames.sink->events;
    const struct flow_event *first = event; /* that the sink has not been given */

    for (;; event++) {
        if (!gives_events)
            event = call_stack_follow_calls(&thread->stack, event, end, thread->next_boundary);
        if (event == end || ends_run(thread, event))
            break;
        frames_charge(&thread->stack.frames, event->instructions, event->time);
        if (event->kind == FLOW_LOCAL_JUMP)
            continue;
        if (event->kind >= FLOW_START && event->kind <= FLOW_PROGRESS)
            take_mark(table, thread, event);
        if (gives_events)
            follow_with_events(table, thread, first, event);
        else
            call_stack_follow(&thread->stack, event);
        first = event + 1;
    }
    if (frames_are_visible(&thread->stack.frames))
        give_events(table, thread, first, (size_t)(event - first));
    return event;
}

static size_t take(void *context, size_t stream, const struct flow_event *events, size_t count)
{
    struct thread_table *table = context;
    const struct call_sink *sink = table->frames.sink;
    const bool needs_stack = !sink->events || sink->enter || table->frames.filter->function;
    const struct flow_event *event = events, *end = events + count;
    struct followed_thread *thread = table->running[stream];

    if (event->kind == FLOW_THREAD) {
        thread =
            switch_thread(table, stream, (int32_t)event->from, (int32_t)event->to, event->time);
        event++;
    } else if (!thread) {
        thread = switch_thread(table, stream, ANY_PID, -1, 0);
    }
    frames_resume(&thread->stack.frames);
    while (event < end && event->kind != FLOW_THREAD) {
        if (event->time >= thread->next_boundary)
            select_at(table, thread, event->time);
        event = (needs_stack ? follow_events : pass_events)(table, thread, event, end);
    }
    return (size_t)(event - events);
}

static void end_thread(struct thread_table *table, struct followed_thread *thread)
{
    const struct call_sink *sink = table->frames.sink;

    if (thread->has_ended)
        return;
    thread->has_ended = true;
    table->selected_threads +=
        thread->has_passed_filter && thread->stack.frames.thread.instructions;
    table->shown_threads += thread->stack.frames.has_shown;
    call_stack_end(&thread->stack);
    if (sink->end_thread)
        sink->end_thread(sink->context, &thread->stack.frames.thread);
}

static void end_stream(void *context, size_t stream)
{
    struct thread_table *table = context;
    struct followed_thread *thread = table->running[stream];

    if (thread && thread->stack.start.stream)
        end_thread(table, thread);
}

static bool wants_more(void *context)
{
    const struct call_sink *sink = ((const struct thread_table *)context)->frames.sink;

    return !sink->wants_more || sink->wants_more(sink->context);
}

struct merge_consumer thread_table_begin(struct thread_table *table)
{
    table->running = xcalloc(table->streams.count + 1, sizeof(struct followed_thread *));
    return (struct merge_consumer){table, take, end_stream, wants_more};
}

void thread_table_end(struct thread_table *table)
{
    array_each (entry, &table->threads)
        end_thread(table, entry->state);
    array_each (entry, &table->threads)
        free(entry->state);
    hashmap_free(&table->threads);
    free(table->frames.uses.items);
    free(table->running);
}
