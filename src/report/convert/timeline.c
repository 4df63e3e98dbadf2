/* The sink that turns calls, gaps and PTWRITE values into slices and marks. */
#include "src/report/convert/timeline.h"

#include "pmu/base/text.h"
#include "src/report/convert/perfetto.h"
#include "src/report/convert/trigger_marks.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    DEPTH_LIMIT = 254, /* Perfetto has 255 levels, and a mark takes the last */
    LOADABLE_SLICES =
        5 * 1000 * 1000,          /* a slice takes 300 bytes of the 2 GB that a browser tab has */
    FIRST_STAND_IN_TID = 1 << 22, /* Linux gives no thread such an id */
};

/* The number of a function's name in the track that last used it. */
struct recent_name {
    uint32_t sequence, number;
};

struct timeline {
    const struct flow *flow;
    struct timeline_options options;
    struct outbuf *out;
    struct trigger_marks triggers;
    uint32_t track_count;
    ARRAY_OF(struct recent_name) recent_names; /* by function index */
    uint64_t calls_too_deep;
    uint64_t slices_by_length[64 + 1]; /* by the number of bits in a slice's length */
};

struct open_call {
    const struct flow_function *function;
    struct moment start;
};

/* The entry's position, plus 1, is the number of the function's name. */
struct interned_name {
    uint32_t key; /* the function's index */
};

/* A flow_thread's `data`. */
struct track {
    struct perfetto_thread writer;
    int32_t pid, tid;
    HASHMAP_OF(struct interned_name) names;

    /* A slice begins only once its call is known to be long enough. */
    ARRAY_OF(struct open_call) calls; /* by depth */
    uint32_t begun;                   /* how many of the open calls have a slice */
};

/* Perfetto merges the tracks that have one tid, such as those of the CPUs' idle tasks. */
static struct track *create_track(struct timeline *timeline, struct flow_thread *thread)
{
    struct track *track = xcalloc(1, sizeof *track);
    const uint32_t number = ++timeline->track_count;

    track->writer = (struct perfetto_thread){.out = timeline->out, .sequence = number};
    track->tid = thread->tid > 0 ? thread->tid : (int32_t)(FIRST_STAND_IN_TID + number);
    track->pid = thread->pid > 0 ? thread->pid : track->tid;
    perfetto_start_thread(&track->writer, track->pid, track->tid);
    return thread->data = track;
}

static inline struct track *track_of(struct timeline *timeline, struct flow_thread *thread)
{
    return thread->data ?: create_track(timeline, thread);
}

/* What ran before a thread's first timestamp is placed at the start of the recording. */
static inline uint64_t position_of(const struct timeline *timeline,
                                   const struct flow_thread *thread)
{
    if (!timeline->options.by_time)
        return thread->instructions;
    return thread->time ?: timeline->flow->source.recording->sideband.first_time;
}

static uint32_t intern_name(struct track *track, const struct flow_function *function)
{
    const struct interned_name *name = hashmap_find(&track->names, &function->index);

    if (name)
        return (uint32_t)(name - track->names.items) + 1;
    hashmap_add(&track->names, &function->index);
    perfetto_intern(&track->writer, (uint32_t)track->names.count, flow_function_name(function));
    return (uint32_t)track->names.count;
}

static inline uint32_t name_number(struct timeline *timeline, struct track *track,
                                   const struct flow_function *function)
{
    struct recent_name *name = array_at(&timeline->recent_names, function->index);

    if (name->sequence != track->writer.sequence)
        *name = (struct recent_name){track->writer.sequence, intern_name(track, function)};
    return name->number;
}

static inline void begin_slices(struct timeline *timeline, struct track *track, uint32_t depth)
{
    for (; track->begun < depth; track->begun++) {
        const struct open_call *call = &track->calls.items[track->begun];

        perfetto_begin(&track->writer, MAX(call->start.position, track->writer.time),
                       name_number(timeline, track, call->function));
    }
}

static void enter(void *context, struct flow_thread *thread, struct call *call,
                  const struct call *caller)
{
    struct timeline *timeline = context;
    struct track *track = track_of(timeline, thread);

    (void)caller;
    if (call->depth >= DEPTH_LIMIT)
        return;
    if (call->depth == track->calls.count)
        array_push(&track->calls);
    track->calls.items[call->depth] =
        (struct open_call){call->function, {thread->time, position_of(timeline, thread)}};
}

static void leave(void *context, struct flow_thread *thread, const struct call *call,
                  const struct flow_event *cause)
{
    struct timeline *timeline = context;
    struct track *track = thread->data;
    const struct call_cost cost = call_total(call), least = timeline->options.least;

    (void)cause;
    if (timeline->triggers.function.name && call->depth < DEPTH_LIMIT)
        trigger_marks_offer(&timeline->triggers, thread, call->function,
                            track->calls.items[call->depth].start,
                            (struct moment){thread->time, position_of(timeline, thread)});
    if (call->depth >= track->begun &&
        (cost.instructions < least.instructions || cost.time < least.time))
        return;
    if (call->depth >= DEPTH_LIMIT) {
        timeline->calls_too_deep++;
        return;
    }
    begin_slices(timeline, track, call->depth + 1);
    perfetto_end(&track->writer, MAX(position_of(timeline, thread), track->writer.time));
    track->begun--;

    const uint64_t length = timeline->options.by_time ? cost.time : cost.instructions;
    timeline->slices_by_length[length ? 64 - __builtin_clzll(length) : 0]++;
}

/* The calls around a mark are kept, however short they are. */
static void mark(void *context, struct flow_thread *thread, const struct flow_event *event)
{
    struct timeline *timeline = context;
    struct track *track = track_of(timeline, thread);
    const bool is_gap = event->kind == FLOW_GAP;
    AUTO_FREE char *name = is_gap ? xasprintf("gap: %s", gap_cause_text(event->cause))
                                  : xasprintf("ptwrite 0x%" PRIx64, event->to);
    AUTO_FREE char *address = event->from ? xasprintf("0x%" PRIx64, event->from) : NULL;
    const struct perfetto_argument arguments[] = {
        {"cause", is_gap ? gap_cause_name(event->cause) : NULL},
        {"address", address},
        {"file", event->target ? flow_function_file(event->target->function) : NULL},
        {0}};

    begin_slices(timeline, track, MIN(thread->depth, DEPTH_LIMIT));
    perfetto_instant(&track->writer, MAX(position_of(timeline, thread), track->writer.time),
                     &(struct perfetto_mark){is_gap ? "gap" : "ptwrite", name, arguments});
}

/* A crash is the end of its thread. */
static void mark_triggers(const struct timeline *timeline, const struct flow_thread *thread)
{
    const struct trigger_marks *marks = &timeline->triggers;
    struct track *track = thread->data;
    const uint64_t end = position_of(timeline, thread);

    for (size_t i = trigger_marks_first(marks, thread->tid);
         i < marks->list.count && marks->list.items[i].trigger->tid == thread->tid; i++) {
        const struct trigger_mark *found = &marks->list.items[i];
        const bool is_crash = found->trigger->cause == CAUSE_CRASH;
        AUTO_FREE char *name = trigger_mark_name(found);

        if (is_crash || found->thread == thread)
            perfetto_side_mark(&track->writer, "Triggers", is_crash ? end : found->from,
                               is_crash ? end : found->to,
                               &(struct perfetto_mark){"trigger", name, NULL});
    }
}

/* A thread gets its name last, because many threads rename themselves when they start. */
static void end_thread(void *context, struct flow_thread *thread)
{
    const struct timeline *timeline = context;
    struct track *track = thread->data;

    if (!track)
        return;

    const struct flow_thread leader = {.tid = thread->pid > 0 ? thread->pid : thread->tid,
                                       .time = thread->time};
    perfetto_name_thread(&track->writer, track->pid, track->tid,
                         flow_thread_name(timeline->flow, thread));
    perfetto_name_process(&track->writer, track->pid, flow_thread_name(timeline->flow, &leader));
    mark_triggers(timeline, thread);
    hashmap_free(&track->names);
    free(track->calls.items);
    free(track);
}

static bool wants_more(void *context)
{
    return !((const struct timeline *)context)->out->error;
}

static void warn_if_too_large(const struct timeline *timeline, struct problems *problems)
{
    const bool by_time = timeline->options.by_time;
    uint64_t slices = 0;
    unsigned bits = 0;

    for (size_t i = 0; i < COUNT_OF(timeline->slices_by_length); i++)
        slices += timeline->slices_by_length[i];

    uint64_t kept = slices;
    while (kept > LOADABLE_SLICES && bits < 64)
        kept -= timeline->slices_by_length[bits++];
    if (bits)
        problem_warning(problems, NO_LOCATION, NULL,
                        "the timeline has %" PRIu64 " calls, which is more than Perfetto can load "
                        "in a browser. %s %" PRIu64 "%s would leave %" PRIu64 ". Or select a part "
                        "with --time, --tid, --function or --depth",
                        slices, by_time ? "--min-duration" : "--min-instructions",
                        UINT64_C(1) << (bits - 1), by_time ? "ns" : "", kept);
}

void timeline_write(struct flow *flow, const struct call_filter *filter,
                    const struct timeline_options *options, struct outbuf *out,
                    struct problems *problems)
{
    struct timeline timeline = {.flow = flow, .options = *options, .out = out};
    const struct call_sink sink = {.context = &timeline,
                                   .enter = enter,
                                   .leave = leave,
                                   .mark = mark,
                                   .end_thread = end_thread,
                                   .wants_more = wants_more};

    trigger_marks_init(&timeline.triggers, flow, filter);

    const bool is_complete = flow_run(flow, filter, &sink);
    trigger_marks_free(&timeline.triggers);
    free(timeline.recent_names.items);
    if (!is_complete)
        return;
    if (timeline.calls_too_deep)
        problem_warning(problems, NO_LOCATION, NULL,
                        "the timeline lacks %" PRIu64 " call%s below the %d levels that Perfetto "
                        "can show. \"auxcap calls\" lists every level",
                        timeline.calls_too_deep, text_plural(timeline.calls_too_deep), DEPTH_LIMIT);
    warn_if_too_large(&timeline, problems);
}
