/* Keeps each thread's last stack and last branches in user space. */
#include "src/report/explain/crash.h"

#include "pmu/base/text.h"

#include <sys/param.h>

struct kept_frame {
    const struct flow_function *function;
    uint64_t call_site; /* in its caller; 0 if the trace does not tell */
    bool is_sigreturn;  /* the code that a signal handler returns to, which is no caller */
};

typedef ARRAY_OF(struct kept_frame) kept_frame_list;

/* The innermost frames, from the top down. */
struct kept_stack {
    kept_frame_list frames;
    size_t omitted;
};

struct kept_branch {
    uint64_t from, to;
    uint8_t kind; /* enum flow_kind */
};

struct watched_thread {
    struct flow_thread last; /* as it was at its end */
    uint64_t address;        /* the last at which it is known to have been */
    uint32_t kernel_frames;  /* that are open. The kernel's handling of a signal is left out */
    bool has_left_handler;   /* a signal handler has just returned */
    uint64_t signal_site;    /* where that signal had interrupted the thread */
    enum crash_ending ending;

    /* Frames that the end of the trace closes stay in the list, above `open_frames`. */
    kept_frame_list frames;
    size_t open_frames;

    uint32_t excess; /* a copy of flow_thread.excess, as of the latest event */

    /* The stack before the last branch, if that branch led to no code; else empty. */
    struct kept_stack before_leaving;

    struct kept_branch branches[CRASH_BRANCH_LIMIT];
    uint64_t branch_count;
};

static struct watched_thread *thread_of(struct crash_watch *watch, const struct flow_thread *thread)
{
    return array_at(&watch->threads, thread->index);
}

static bool is_in_kernel(const struct call *call)
{
    const struct binary *binary = call->function->binary;

    return call->kind == CALL_SYSCALL || call->kind == CALL_INTERRUPT ||
           (binary && binary->kind == BINARY_KERNEL);
}

/* Of a call that the trace does not hold, only the return address can be known. */
static struct kept_frame frame_of(const struct watched_thread *thread, const struct call *call)
{
    if (call->kind != CALL_UNSEEN)
        return (struct kept_frame){
            call->function, .call_site = call->kind == CALL_SIGNAL ? thread->address : call->from};
    if (thread->has_left_handler)
        return (struct kept_frame){call->function, thread->signal_site, .is_sigreturn = true};
    return (struct kept_frame){call->function,
                               .call_site = call->return_address - (call->return_address > 0)};
}

static void enter(void *watch, struct flow_thread *flow_thread, struct call *call,
                  const struct call *caller)
{
    struct watched_thread *thread = thread_of(watch, flow_thread);

    (void)caller;
    if (thread->kernel_frames || is_in_kernel(call)) {
        thread->kernel_frames++;
        return;
    }
    thread->frames.count = thread->open_frames++;
    *array_push(&thread->frames) = frame_of(thread, call);
    thread->has_left_handler = false;
}

static void leave(void *watch, struct flow_thread *flow_thread, const struct call *call,
                  const struct flow_event *cause)
{
    struct watched_thread *thread = thread_of(watch, flow_thread);

    if (thread->kernel_frames) {
        thread->kernel_frames--;
        return;
    }
    thread->open_frames--;
    thread->has_left_handler = cause && call->kind == CALL_SIGNAL;
    thread->signal_site = thread->frames.items[thread->open_frames].call_site;
    if (cause)
        thread->frames.count = thread->open_frames;
}

static void copy_stack(const struct watched_thread *thread, struct kept_stack *stack)
{
    stack->frames.count = 0;
    for (size_t i = thread->frames.count; i-- > 0 && stack->frames.count < CRASH_FRAME_LIMIT;)
        *array_push(&stack->frames) = thread->frames.items[i];
    stack->omitted = thread->frames.count + thread->excess - stack->frames.count;
}

/*
 * No record tells of munmap(), so the target can have a mapping that is gone. But soft_pt leaves
 * its trace by a branch only for a filter, for code that it reports as a gap, and for a fault.
 */
static bool leads_to_no_code(const struct recording *recording, const struct flow_event *event)
{
    if (event->target && !event->target->function->binary)
        return true;
    return (event->flags & FLOW_LEAVES_TRACE) && recording->info.software &&
           !recording->info.filtered && !recording_metadata(recording)->annotations.gaps.count;
}

/* The stack follows an event only after the sink has had the event. */
static void take_branch(const struct crash_watch *watch, struct watched_thread *thread,
                        const struct flow_event *event)
{
    thread->branches[thread->branch_count++ % CRASH_BRANCH_LIMIT] =
        (struct kept_branch){event->from, event->to, event->kind};
    thread->address = event->to;
    thread->ending = event->flags & FLOW_LEAVES_TRACE ? ENDS_OUTSIDE_TRACE : ENDS_WHILE_RUNNING;
    thread->before_leaving.frames.count = 0;
    if (leads_to_no_code(watch->recording, event))
        copy_stack(thread, &thread->before_leaving);
}

static void take_events(void *watch, struct flow_thread *flow_thread,
                        const struct flow_event *events, size_t count)
{
    struct watched_thread *thread = thread_of(watch, flow_thread);

    thread->excess = flow_thread->excess;
    for (const struct flow_event *event = events; !thread->kernel_frames && event < events + count;
         event++) {
        if (event->kind <= FLOW_RETURN && flow_is_taken_branch(event)) {
            take_branch(watch, thread, event);
        } else if (event->kind == FLOW_STOP || event->kind == FLOW_SYSCALL ||
                   event->kind == FLOW_INTERRUPT) {
            thread->address = event->from;
            if (thread->ending != ENDS_OUTSIDE_TRACE)
                thread->ending =
                    event->flags & FLOW_LEAVES_TRACE ? ENDS_OUTSIDE_TRACE : ENDS_AT_SIGNAL;
        } else if (event->kind == FLOW_START) {
            thread->ending = ENDS_WHILE_RUNNING;
        } else if (event->kind == FLOW_GAP) {
            thread->ending = ENDS_IN_GAP;
        }
    }
}

static void end_thread(void *watch, struct flow_thread *thread)
{
    thread_of(watch, thread)->last = *thread;
}

struct call_sink crash_watch_sink(struct crash_watch *watch)
{
    return (struct call_sink){.context = watch,
                              .enter = enter,
                              .leave = leave,
                              .events = take_events,
                              .end_thread = end_thread};
}

/* Whether the thread ended in a way that brings a signal: outside the code, or in raise(). */
static bool is_suspect(const struct watched_thread *thread)
{
    const struct symbol *symbol = thread->frames.items[thread->frames.count - 1].function->symbol;
    const char *name = symbol && symbol->name ? symbol->name : "";

    return thread->before_leaving.frames.count || strstr(name, "kill") || streq(name, "raise");
}

static bool is_likelier(const struct watched_thread *thread, const struct watched_thread *other)
{
    if (is_suspect(thread) != is_suspect(other))
        return is_suspect(thread);
    return thread->last.time > other->last.time;
}

static void fill_stack(struct crash *crash, const struct flow *flow, struct watched_thread *thread)
{
    struct kept_stack *stack = &thread->before_leaving;
    uint64_t address = crash->left_the_code
                           ? thread->branches[(thread->branch_count - 1) % CRASH_BRANCH_LIMIT].from
                           : thread->address;

    if (!crash->left_the_code)
        copy_stack(thread, stack);
    array_each (frame, &stack->frames) {
        if (!frame->is_sigreturn)
            *array_push(&crash->stack) =
                place_in_function(flow, &thread->last, frame->function, address);
        address = frame->call_site;
    }

    const struct flow_function *outermost = thread->frames.items->function;
    crash->omitted_frames = stack->omitted;
    crash->lacks_callers = !outermost->dso || outermost->entry != outermost->dso->entry;
}

static void fill_branches(struct crash *crash, const struct flow *flow,
                          const struct watched_thread *thread)
{
    for (uint64_t i = thread->branch_count - MIN(thread->branch_count, CRASH_BRANCH_LIMIT);
         i < thread->branch_count; i++) {
        const struct kept_branch *branch = &thread->branches[i % CRASH_BRANCH_LIMIT];
        const bool is_wild = crash->left_the_code && i + 1 == thread->branch_count;

        *array_push(&crash->branches) =
            (struct crash_branch){place_of_address(flow, &thread->last, branch->from),
                                  is_wild ? (struct place){.address = branch->to}
                                          : place_of_address(flow, &thread->last, branch->to),
                                  branch->kind == FLOW_CALL     ? "call"
                                  : branch->kind == FLOW_RETURN ? "return"
                                                                : "jump"};
    }
}

static enum crash_ending ending_of(const struct recording *recording,
                                   const struct watched_thread *thread)
{
    if (thread->before_leaving.frames.count)
        return ENDS_AT_SIGNAL;
    return thread->ending == ENDS_AT_SIGNAL &&
                   recording_metadata(recording)->annotations.end.may_be_paused
               ? ENDS_MAYBE_PAUSED
               : thread->ending;
}

struct crash crash_watch_finish(struct crash_watch *watch, const struct flow *flow, int32_t tid)
{
    struct watched_thread *chosen = NULL;
    struct crash crash = {0};
    size_t candidates = 0;

    array_each (thread, &watch->threads) {
        if (!thread->frames.count || (tid >= 0 && thread->last.tid != tid))
            continue;
        candidates++;
        chosen = !chosen || is_likelier(thread, chosen) ? thread : chosen;
    }
    if (chosen) {
        crash = (struct crash){
            .has_thread = true,
            .is_guess =
                tid < 0 && (candidates > 1 || watch->recording->sideband.threads.tid_count > 1),
            .tid = chosen->last.tid,
            .time = chosen->last.time,
            .left_the_code = chosen->before_leaving.frames.count,
            .ending = ending_of(watch->recording, chosen)};
        fill_stack(&crash, flow, chosen);
        fill_branches(&crash, flow, chosen);
    }
    array_each (thread, &watch->threads) {
        free(thread->frames.items);
        free(thread->before_leaving.frames.items);
    }
    free(watch->threads.items);
    return crash;
}

void crash_free(struct crash *crash)
{
    array_each (place, &crash->stack)
        place_free(place);
    array_each (branch, &crash->branches) {
        place_free(&branch->from);
        place_free(&branch->to);
    }
    free(crash->stack.items);
    free(crash->branches.items);
}
