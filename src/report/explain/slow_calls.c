/* Measures each call of the watched function, and the other threads during a slow call. */
#include "src/report/explain/slow_calls.h"

#include "src/report/flow/profile.h"
#include "src/report/flow/trigger_function.h"

#include <sys/param.h>

enum {
    RECENT_CALLS = 101,     /* the typical call is their median */
    NESTING_LIMIT = 8,      /* calls of a recursive function that are measured at once */
    RECURSION_SEARCH = 256, /* frames */
    WINDOW_LIMIT = 4,       /* slow calls for which the other threads are followed */
};

struct window_counts {
    uint64_t instructions[WINDOW_LIMIT];
};

struct open_frame {
    const struct flow_function *function;
    struct window_counts before;
};

struct open_call {
    struct watched_call call;
    size_t frames;           /* the number of the thread's frames, with this call's */
    uint64_t stack_switches; /* at its start */
};

struct measured_thread {
    int32_t tid;
    ARRAY_OF(struct open_frame) frames;
    ARRAY_OF(struct open_call) calls; /* the outermost watched call comes first */
    int64_t suspended_calls; /* of the watched function, less those that have since returned */
    uint64_t stopped_at;     /* 0 while the trace is on */

    uint64_t counted_instructions;
    struct window_counts in_windows;
    work_table windows[WINDOW_LIMIT];
};

struct slow_call_watch {
    const struct flow *flow;
    struct slow_call **slow_calls;
    size_t count;
    struct trigger_function function;
    ARRAY_OF(struct measured_thread) threads; /* by flow_thread.index */
    uint64_t calls, whole_calls;
    struct watched_call recent[RECENT_CALLS];
};

struct slow_call_watch *slow_call_watch_create(const struct flow *flow, struct slow_call **calls,
                                               size_t count)
{
    struct slow_call_watch *watch = xcalloc(1, sizeof *watch);

    watch->flow = flow;
    watch->slow_calls = calls;
    watch->count = count;
    watch->function.name = trigger_function_name(calls[0]->trigger);
    return watch;
}

static uint64_t distance_from_start(const struct stored_trigger *trigger, uint64_t time)
{
    const uint64_t start = stored_trigger_start(trigger);

    return MAX(time, start) - MIN(time, start);
}

/* Also counts the thread's latest instructions for each slow call that is under way. */
static struct measured_thread *catch_up(struct slow_call_watch *watch,
                                        const struct flow_thread *flow_thread)
{
    struct measured_thread *thread = array_at(&watch->threads, flow_thread->index);

    for (size_t i = 0; i < MIN(watch->count, WINDOW_LIMIT); i++) {
        const struct stored_trigger *trigger = watch->slow_calls[i]->trigger;

        if (flow_thread->time - stored_trigger_start(trigger) < trigger->duration &&
            flow_thread->tid != trigger->tid)
            thread->in_windows.instructions[i] +=
                flow_thread->instructions - thread->counted_instructions;
    }
    thread->tid = flow_thread->tid;
    thread->counted_instructions = flow_thread->instructions;
    return thread;
}

/* In a recursion, only the outermost call is measured, and the calls that may be a trigger's. */
static bool is_worth_measuring(const struct slow_call_watch *watch,
                               const struct measured_thread *thread, uint64_t time)
{
    for (size_t i = 0; thread->calls.count < NESTING_LIMIT && i < watch->count; i++) {
        const struct stored_trigger *trigger = watch->slow_calls[i]->trigger;

        if (trigger->tid == thread->tid &&
            distance_from_start(trigger, time) <= trigger->duration / 8)
            return true;
    }
    return !thread->calls.count;
}

static void enter(void *context, struct flow_thread *flow_thread, struct call *call,
                  const struct call *caller)
{
    struct slow_call_watch *watch = context;
    struct measured_thread *thread = catch_up(watch, flow_thread);
    const bool is_unseen = call->kind == CALL_UNSEEN;

    (void)caller;
    *array_push(&thread->frames) = (struct open_frame){call->function, thread->in_windows};
    if (trigger_function_is(&watch->function, call->function) &&
        is_worth_measuring(watch, thread, flow_thread->time))
        *array_push(&thread->calls) =
            (struct open_call){{.start = flow_thread->time,
                                .is_whole = !is_unseen,
                                .is_resumed = is_unseen && flow_thread->stack_switches},
                               thread->frames.count,
                               flow_thread->stack_switches};
}

static void copy_call(struct watched_call *to, const struct watched_call *from)
{
    work_table functions = to->functions;

    work_copy(&functions, &from->functions);
    *to = *from;
    to->functions = functions;
}

/*
 * How long the call overlaps the trigger's call, times the share of the call that overlaps. A
 * caller in a recursion therefore fits worse. The result is negative if the calls are apart.
 */
static double fit(const struct watched_call *call, const struct stored_trigger *trigger)
{
    const uint64_t from = MAX(call->start, stored_trigger_start(trigger)),
                   to = MIN(call->end, trigger->time);
    const double overlap = call->end ? (double)(int64_t)(to - from) : 0;

    return overlap > 0 ? overlap * overlap / (double)(call->end - call->start) : overlap;
}

/* Timestamps can be coarse or absent, and then the slow call is the one that did the most work. */
static bool fits_better(const struct watched_call *call, const struct slow_call *slow)
{
    const double own = fit(call, slow->trigger), other = fit(&slow->call, slow->trigger);

    return own >= 0 && (!slow->call.number || own > other ||
                        (own == other && call->cost.instructions > slow->call.cost.instructions));
}

static void end_call(struct slow_call_watch *watch, struct measured_thread *thread,
                     struct watched_call *call, bool has_returned)
{
    call->number = ++watch->calls;
    thread->suspended_calls -= call->is_resumed;
    for (size_t i = 0; i < watch->count; i++) {
        struct slow_call *slow = watch->slow_calls[i];

        if (slow->trigger->tid == thread->tid && fits_better(call, slow))
            copy_call(&slow->call, call);
    }
    if (call->is_whole && has_returned && !thread->calls.count)
        copy_call(&watch->recent[watch->whole_calls++ % RECENT_CALLS], call);
}

/* The times of `call` stay those of its own part. */
static void add_part(struct watched_call *call, const struct watched_call *part)
{
    call->earlier_time += part->earlier_time + part->end - part->start;
    call->waited += part->waited;
    call_cost_add(&call->cost, part->cost);
    if (part->longest_wait > call->longest_wait) {
        call->longest_wait = part->longest_wait;
        call->waited_in = part->waited_in;
    }
    array_each (done, &part->functions) {
        struct function_work *work = work_of(&call->functions, done->key, done->depth);

        call_cost_add(&work->own, done->own);
        call_cost_add(&work->total, done->total);
        work->calls += done->calls;
    }
}

/*
 * A trigger's start identifies the first part of its call, on whichever thread that ran. A later
 * part is known to be the same call's only if no other call of the function is suspended.
 */
static void suspend_call(struct slow_call_watch *watch, struct measured_thread *thread,
                         struct watched_call *part, bool stays_on_thread)
{
    enum { SHARE = 64 };

    part->number = ++watch->calls;
    thread->suspended_calls += !part->is_resumed;
    for (size_t i = 0; i < watch->count; i++) {
        const struct stored_trigger *trigger = watch->slow_calls[i]->trigger;
        struct watched_call *earlier = &watch->slow_calls[i]->earlier_parts;
        const uint64_t limit = earlier->number ? distance_from_start(trigger, earlier->start)
                                               : trigger->duration / SHARE;

        if (part->is_whole && distance_from_start(trigger, part->start) < limit)
            copy_call(earlier, part);
        else if (part->is_resumed && stays_on_thread && earlier->number &&
                 thread->suspended_calls == 1 && thread->tid == trigger->tid &&
                 part->end <= trigger->time)
            add_part(earlier, part);
    }
}

/* A function that made a tail call before the trace began leaves only its call site as evidence. */
static const struct flow_function *hidden_caller(const struct flow *flow, const struct call *call,
                                                 const struct flow_event *cause)
{
    if ((call->kind != CALL_UNSEEN && call->from) || !cause || cause->kind != FLOW_RETURN ||
        !cause->target->function->dso)
        return NULL;

    const struct flow_function *site = cause->target->function;
    const struct symbol *callee = dso_callee_before(site->dso, cause->target->offset);
    return callee && callee != call->function->symbol
               ? function_table_get(flow->source.functions, site->binary, site->dso, callee)
               : NULL;
}

/* Whether the function has another frame above the first `outside` frames. */
static bool is_recursive_within(const struct measured_thread *thread, const struct call *call,
                                size_t outside)
{
    for (size_t i = thread->frames.count; call->is_recursive && i-- > outside;) {
        if (thread->frames.items[i].function == call->function ||
            thread->frames.count - i > RECURSION_SEARCH)
            return true;
    }
    return false;
}

/* Depths are doubled, so that a hidden caller gets a depth between two frames. */
static void add_work(work_table *table, const struct call *call, struct call_cost total,
                     const struct flow_function *hidden, bool is_recursive)
{
    if (hidden)
        call_cost_add(&work_of(table, hidden, 2 * call->depth)->total, total);

    struct function_work *work = work_of(table, call->function, 2 * call->depth + 1);
    call_cost_add(&work->own, call->own);
    work->calls += call->kind != CALL_UNSEEN;
    if (!is_recursive)
        call_cost_add(&work->total, total);
}

static void leave(void *context, struct flow_thread *flow_thread, const struct call *call,
                  const struct flow_event *cause)
{
    struct slow_call_watch *watch = context;
    struct measured_thread *thread = catch_up(watch, flow_thread);
    const struct open_frame *frame = &thread->frames.items[--thread->frames.count];
    const struct flow_function *hidden = hidden_caller(watch->flow, call, cause);

    for (size_t i = 0; i < WINDOW_LIMIT; i++) {
        const uint64_t done = thread->in_windows.instructions[i] - frame->before.instructions[i];

        if (done)
            add_work(&thread->windows[i], call, (struct call_cost){done, 0}, hidden,
                     call->is_recursive);
    }
    if (thread->calls.count &&
        thread->calls.items[thread->calls.count - 1].frames > thread->frames.count) {
        struct open_call *open = &thread->calls.items[--thread->calls.count];

        open->call.end = flow_thread->time;
        open->call.cost = call_total(call);

        if (open->stack_switches == flow_thread->stack_switches)
            end_call(watch, thread, &open->call, cause);
        else
            suspend_call(watch, thread, &open->call, !flow_thread->runs_goroutines);
        hashmap_free(&open->call.functions);
    }
    array_each (open, &thread->calls)
        add_work(&open->call.functions, call, call_total(call), hidden,
                 is_recursive_within(thread, call, open->frames - 1));
}

static void take_mark(void *context, struct flow_thread *thread, const struct flow_event *event)
{
    /* Code that is missing is no fault of the snapshot, and the stack outlasts it. */
    if (event->kind != FLOW_GAP || event->cause == GAP_NO_CODE)
        return;

    struct measured_thread *measured = catch_up(context, thread);
    array_each (open, &measured->calls)
        open->call.is_whole = false;
}

/*
 * A library makes its system calls in internal functions, so the call into the library says more.
 */
static const struct flow_function *waiting_function(const struct measured_thread *thread,
                                                    const struct open_call *open)
{
    const struct open_frame *frames = thread->frames.items;
    const struct flow_function *innermost = frames[thread->frames.count - 1].function;

    for (size_t i = thread->frames.count - 1; i >= open->frames; i--) {
        if (frames[i - 1].function->binary != innermost->binary)
            return frames[i].function;
    }
    return innermost;
}

static void take_progress(void *context, struct flow_thread *flow_thread,
                          const struct flow_event *event)
{
    struct measured_thread *thread = catch_up(context, flow_thread);
    const uint64_t wait = thread->stopped_at ? flow_thread->time - thread->stopped_at : 0;

    if (event->kind == FLOW_STOP)
        thread->stopped_at = flow_thread->time;
    if (event->kind != FLOW_START)
        return;
    thread->stopped_at = 0;
    array_each (open, &thread->calls) {
        open->call.waited += wait;
        if (wait > open->call.longest_wait) {
            open->call.longest_wait = wait;
            open->call.waited_in = waiting_function(thread, open);
        }
    }
}

struct call_sink slow_call_watch_sink(struct slow_call_watch *watch)
{
    return (struct call_sink){.context = watch,
                              .enter = enter,
                              .leave = leave,
                              .mark = take_mark,
                              .progress = take_progress};
}

static int by_cost(const void *left, const void *right, void *by_time)
{
    const struct watched_call *left_call = *(const struct watched_call *const *)left;
    const struct watched_call *right_call = *(const struct watched_call *const *)right;

    return compare_u64(profile_weight(left_call->cost, *(bool *)by_time),
                       profile_weight(right_call->cost, *(bool *)by_time))
               ?: compare_u64(left_call->number, right_call->number);
}

static void choose_typical(const struct slow_call_watch *watch, bool by_time)
{
    const struct watched_call *ordinary[RECENT_CALLS];
    size_t count = 0;

    for (size_t i = 0; i < MIN(watch->whole_calls, RECENT_CALLS); i++) {
        bool is_slow = false;

        for (size_t j = 0; j < watch->count; j++)
            is_slow |= watch->slow_calls[j]->call.number == watch->recent[i].number;
        if (!is_slow)
            ordinary[count++] = &watch->recent[i];
    }
    qsort_r(ordinary, count, sizeof(struct watched_call *), by_cost, &by_time);
    for (size_t i = 0; count && i < watch->count; i++) {
        copy_call(&watch->slow_calls[i]->typical, ordinary[(count - 1) / 2]);
        watch->slow_calls[i]->typical_of = count;
    }
}

static int busiest_first(const void *left_thread, const void *right_thread)
{
    const struct other_thread *left = left_thread, *right = right_thread;

    return compare_u64(right->instructions, left->instructions)
               ?: compare_u64((uint32_t)left->tid, (uint32_t)right->tid);
}

static void take_others(struct slow_call_watch *watch, size_t window)
{
    struct slow_call *slow = watch->slow_calls[window];

    array_each (thread, &watch->threads) {
        if (!thread->windows[window].count)
            continue;
        work_sort(&thread->windows[window], false);
        *array_push(&slow->others) = (struct other_thread){
            thread->tid, thread->in_windows.instructions[window], thread->windows[window]};
    }
    array_sort(&slow->others, busiest_first);
}

void slow_call_watch_finish(struct slow_call_watch *watch)
{
    choose_typical(watch, watch->flow->has_real_time);
    for (size_t i = 0; i < watch->count; i++) {
        struct slow_call *slow = watch->slow_calls[i];

        if (slow->call.is_resumed && slow->earlier_parts.number)
            add_part(&slow->call, &slow->earlier_parts);
        work_sort(&slow->call.functions, watch->flow->has_real_time);
        work_sort(&slow->typical.functions, watch->flow->has_real_time);
        if (i < WINDOW_LIMIT)
            take_others(watch, i);
    }
    array_each (thread, &watch->threads) {
        free(thread->frames.items);
        free(thread->calls.items);
    }
    for (size_t i = 0; i < RECENT_CALLS; i++)
        hashmap_free(&watch->recent[i].functions);
    free(watch->threads.items);
    trigger_function_free(&watch->function);
    free(watch);
}

void slow_call_free(struct slow_call *slow)
{
    hashmap_free(&slow->call.functions);
    hashmap_free(&slow->typical.functions);
    hashmap_free(&slow->earlier_parts.functions);
    array_each (other, &slow->others)
        hashmap_free(&other->functions);
    free(slow->others.items);
}
