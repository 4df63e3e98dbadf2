/* Chooses the parts of the trace to decode, and runs the sinks over them. */
#include "src/report/explain/explain.h"

#include "src/trace/excerpt.h"

#include <sys/param.h>

/*
 * The bytes of Intel PT that a summary decodes. docs/performance.md has the time that this takes.
 */
#define PROFILE_BUDGET (2 * MIB)
#define CRASH_BUDGET (2 * MIB)
#define SLOW_CALL_BUDGET (6 * MIB)

/* A sink that passes everything to a second sink, and the calls to the profile too. */
struct sink_pair {
    struct call_sink main, profile;
};

static void enter_both(void *context, struct flow_thread *thread, struct call *call,
                       const struct call *caller)
{
    const struct sink_pair *pair = context;

    pair->profile.enter(pair->profile.context, thread, call, caller);
    pair->main.enter(pair->main.context, thread, call, caller);
}

static void leave_both(void *context, struct flow_thread *thread, const struct call *call,
                       const struct flow_event *cause)
{
    const struct sink_pair *pair = context;

    pair->profile.leave(pair->profile.context, thread, call, cause);
    pair->main.leave(pair->main.context, thread, call, cause);
}

static void pass_mark(void *pair, struct flow_thread *thread, const struct flow_event *event)
{
    const struct call_sink *sink = &((const struct sink_pair *)pair)->main;

    sink->mark(sink->context, thread, event);
}

static void pass_progress(void *pair, struct flow_thread *thread, const struct flow_event *event)
{
    const struct call_sink *sink = &((const struct sink_pair *)pair)->main;

    sink->progress(sink->context, thread, event);
}

static void pass_events(void *pair, struct flow_thread *thread, const struct flow_event *events,
                        size_t count)
{
    const struct call_sink *sink = &((const struct sink_pair *)pair)->main;

    sink->events(sink->context, thread, events, count);
}

static void pass_end(void *pair, struct flow_thread *thread)
{
    const struct call_sink *sink = &((const struct sink_pair *)pair)->main;

    sink->end_thread(sink->context, thread);
}

static struct call_sink sink_of_pair(struct sink_pair *pair)
{
    return (struct call_sink){.context = pair,
                              .enter = enter_both,
                              .leave = leave_both,
                              .mark = pair->main.mark ? pass_mark : NULL,
                              .progress = pair->main.progress ? pass_progress : NULL,
                              .events = pair->main.events ? pass_events : NULL,
                              .end_thread = pair->main.end_thread ? pass_end : NULL};
}

/* A part of the trace: the newest `budget` bytes of a snapshot, with a preference for a thread. */
struct part {
    uint32_t snapshot;
    uint64_t budget;
    int32_t tid;   /* or -1 */
    uint64_t time; /* at which the part ends; 0 for the end of the trace */
};

/* The preferred thread's stream gets most of the budget, and the others a share by their size. */
static uint64_t *share_budget(const struct recording *recording, struct part part, uint64_t budget,
                              const uint64_t *ends)
{
    const struct aux_index *index = &recording->index;
    const int32_t cpu =
        switches_last_cpu(&recording->sideband.switches, part.tid, part.time ?: UINT64_MAX);
    uint64_t *budgets = excerpt_stream_sizes(index, part.snapshot);
    uint64_t *preferred = NULL, total = 0;

    for (size_t i = 0; i < index->streams.count; i++) {
        const struct stream_key key = index->streams.items[i].key;

        budgets[i] -= ends ? MIN(ends[i], budgets[i]) : 0;
        if (part.tid >= 0 && (key.cpu < 0 ? key.tid == part.tid : key.cpu == cpu) && !preferred)
            preferred = &budgets[i];
        else
            total += budgets[i];
    }
    if (preferred) {
        *preferred = MIN(*preferred, budget - MIN(total, budget / 8));
        budget -= *preferred;
    }
    for (size_t i = 0; total > budget && i < index->streams.count; i++) {
        if (&budgets[i] != preferred)
            budgets[i] = (uint64_t)((double)budgets[i] * (double)budget / (double)total);
    }
    return budgets;
}

/* A short part can lie between two timestamps. */
static bool has_any_time(const struct profile *profile)
{
    array_each (counts, &profile->functions) {
        if (counts->own.time)
            return true;
    }
    return false;
}

/* The first part also gives the profile. `sink` may be NULL. Only the result's sizes are valid. */
static struct excerpt decode_part(struct explanation *explanation, struct part part,
                                  const struct call_sink *sink)
{
    struct recording *recording = explanation->flow.source.recording;
    AUTO_FREE uint64_t *ends = excerpt_late_bytes(recording, part.snapshot, part.time);
    AUTO_FREE uint64_t *budgets =
        share_budget(recording, part, part.budget / explanation->flow.byte_cost, ends);
    const bool is_first = !explanation->has_profile;
    struct sink_pair pair = {sink ? *sink : (struct call_sink){0},
                             profile_sink(&explanation->profile)};
    struct call_sink chosen = !sink ? pair.profile : is_first ? sink_of_pair(&pair) : *sink;
    struct excerpt excerpt;

    chosen.ignores_outer_calls = !sink;
    excerpt_begin(&excerpt, recording, part.snapshot, budgets, ends);
    flow_run(&explanation->flow, &(struct call_filter){0}, &chosen);
    if (is_first) {
        explanation->snapshot = part.snapshot;
        explanation->decoded_bytes = excerpt.bytes;
        explanation->is_partial = excerpt.bytes < excerpt.whole_bytes;
        explanation->has_profile = true;
        explanation->flow.has_real_time &= has_any_time(&explanation->profile);
        explanation->gaps = explanation->flow.totals.gaps.errors;
    }
    flow_drop_caches(&explanation->flow);
    excerpt_end(&excerpt, recording);
    return excerpt;
}

static void explain_crash(struct explanation *explanation, int32_t tid)
{
    struct crash_watch watch = {.recording = explanation->flow.source.recording};
    const struct call_sink sink = crash_watch_sink(&watch);

    decode_part(explanation, (struct part){ALL_SNAPSHOTS, CRASH_BUDGET, tid, 0}, &sink);
    explanation->crash = crash_watch_finish(&watch, &explanation->flow, tid);
}

/* From a buffer that had `size` bytes since the time `start`. It is 0 if there is no estimate. */
static uint64_t size_to_cover(const struct stored_trigger *trigger, uint64_t size, uint64_t start)
{
    if (start >= trigger->time)
        return 0;

    /* The rate of the trace varies, so ask for a quarter more than the estimate. */
    const double needed =
        1.25 * (double)size * (double)trigger->duration / (double)(trigger->time - start);
    return number_round_up_to_power_of_two(
        (uint64_t)MIN(MAX(needed, (double)size + 1), (double)bit(62)));
}

static uint64_t largest_chunk(const struct recording *recording, uint32_t snapshot)
{
    uint64_t size = 0;

    array_each (chunk, &recording->index.chunks)
        size = chunk->snapshot == snapshot ? MAX(size, chunk->size) : size;
    return size;
}

/*
 * Also explains the snapshot's other calls that end no later, or soon after. Returns the bytes
 * decoded.
 */
static uint64_t explain_snapshot(struct explanation *explanation, const struct slow_call *slowest,
                                 uint64_t budget)
{
    const struct recording *recording = explanation->flow.source.recording;
    const struct stored_trigger *trigger = slowest->trigger;
    ARRAY_OF(struct slow_call *) calls = {0};
    uint64_t end = 0;

    array_each (slow, &explanation->slow_calls) {
        const uint64_t later = slow->trigger->time - MIN(slow->trigger->time, trigger->time);

        if (slow->was_searched || slow->trigger->snapshot != trigger->snapshot ||
            later > trigger->duration / 8)
            continue;
        *array_push(&calls) = slow;
        end = MAX(end, slow->trigger->time);
    }

    struct slow_call_watch *watch =
        slow_call_watch_create(&explanation->flow, calls.items, calls.count);
    const struct call_sink sink = slow_call_watch_sink(watch);
    const struct excerpt decoded = decode_part(
        explanation, (struct part){trigger->snapshot, budget, trigger->tid, end}, &sink);
    slow_call_watch_finish(watch);
    array_each (item, &calls) {
        struct slow_call *slow = *item;

        slow->was_searched = true;
        if (slow->call.is_resumed)
            continue;
        if (slow->call.is_whole || decoded.bytes == decoded.available_bytes)
            slow->is_covered = slow->call.is_whole;
        if (!slow->needed_size && slow->call.start && decoded.bytes == decoded.available_bytes)
            slow->needed_size = size_to_cover(
                slow->trigger, largest_chunk(recording, trigger->snapshot), slow->call.start);
    }
    free(calls.items);
    return decoded.bytes;
}

/* Judges by the time at which the unbroken trace of the thread's buffer starts. */
static void check_coverage(struct slow_call *slow, const struct recording *recording,
                           const struct summary_stats *stats)
{
    const struct aux_index *index = &recording->index;
    const struct stored_trigger *trigger = slow->trigger;
    const int32_t cpu =
        switches_last_cpu(&recording->sideband.switches, trigger->tid, trigger->time);
    uint64_t start = UINT64_MAX, size = 0;

    slow->may_start_in_earlier_file = trigger->snapshot > 1 && stats->snapshots.count == 1;
    for (size_t i = 0; stats->chunk_spans && i < index->chunks.count; i++) {
        const struct chunk *chunk = &index->chunks.items[i];
        const struct time_span span = stats->chunk_spans[i];

        if (chunk->snapshot > trigger->snapshot || (span.known && span.first >= trigger->time) ||
            (chunk->key.cpu < 0 ? chunk->key.tid != trigger->tid : chunk->key.cpu != cpu))
            continue;
        size = (chunk->continues ? size : 0) + chunk->size - chunk->repeated;
        start = MIN(chunk->continues ? start : UINT64_MAX, span.known ? span.first : UINT64_MAX);
        if (chunk->snapshot == trigger->snapshot) {
            slow->is_covered = start < trigger->time && trigger->time - start >= trigger->duration;
            slow->needed_size = size_to_cover(trigger, size, start);
        }
    }
}

static int slowest_first(const void *left_call, const void *right_call)
{
    const struct stored_trigger *left = ((const struct slow_call *)left_call)->trigger;
    const struct stored_trigger *right = ((const struct slow_call *)right_call)->trigger;

    return compare_u64(right->duration, left->duration)
               ?: compare_u64((uintptr_t)left, (uintptr_t)right);
}

static void list_slow_calls(struct explanation *explanation, const struct recording *recording,
                            const struct summary_stats *stats)
{
    array_each (trigger, &recording_metadata(recording)->annotations.triggers) {
        if (trigger->cause == CAUSE_SLOW_CALL)
            array_push(&explanation->slow_calls)->trigger = trigger;
    }
    array_sort(&explanation->slow_calls, slowest_first);
    array_each (slow, &explanation->slow_calls)
        check_coverage(slow, recording, stats);
}

static bool open_flow(struct explanation *explanation, struct recording *recording,
                      struct binaries *binaries)
{
    struct problems problems = {0};

    /* The verdict tells why a trace cannot be read. */
    explanation->has_flow = flow_open(&explanation->flow, recording, binaries, &problems);
    if (!explanation->has_flow)
        flow_close(&explanation->flow);
    problems_free(&problems);
    return explanation->has_flow;
}

void explanation_make(struct explanation *explanation, struct recording *recording,
                      struct binaries *binaries, const struct summary_stats *stats)
{
    enum { SNAPSHOT_LIMIT = 16 };
    const struct recording_end *end = &recording_metadata(recording)->annotations.end;
    uint64_t budget = SLOW_CALL_BUDGET;
    size_t snapshots = 0;

    list_slow_calls(explanation, recording, stats);
    if (!stats->decoded || !recording->sideband.maps.mappings.count ||
        !flow_is_recorded(recording) || !open_flow(explanation, recording, binaries))
        return;
    if (end->reason == END_SIGNAL) {
        explain_crash(explanation, end->tid);
        budget -= explanation->decoded_bytes * explanation->flow.byte_cost;
    }
    array_each (slow, &explanation->slow_calls) {
        if (slow->was_searched || budget < MIB || snapshots++ >= SNAPSHOT_LIMIT)
            continue;

        const uint64_t spent = explain_snapshot(explanation, slow, budget);
        budget -= MIN(budget, spent * explanation->flow.byte_cost);
    }
    if (!explanation->has_profile)
        decode_part(explanation, (struct part){ALL_SNAPSHOTS, PROFILE_BUDGET, -1, 0}, NULL);
    profile_sort(&explanation->profile, explanation->flow.has_real_time);
}

void explanation_free(struct explanation *explanation)
{
    array_each (slow, &explanation->slow_calls)
        slow_call_free(slow);
    free(explanation->slow_calls.items);
    crash_free(&explanation->crash);
    profile_free(&explanation->profile);
    if (explanation->has_flow)
        flow_close(&explanation->flow);
}

const struct slow_call *explanation_find(const struct explanation *explanation,
                                         const struct stored_trigger *trigger)
{
    return array_find(&explanation->slow_calls, &(struct slow_call){.trigger = trigger},
                      slowest_first);
}
