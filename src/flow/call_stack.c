/* The rules by which branches push and pop frames. docs/flow.md describes them. */
#include "src/flow/call_stack.h"

#include "src/flow/frames_inline.h"
#include "src/flow/unwind.h"

enum {
    INDIRECT_TAIL_CALL_LIMIT = 4, /* an interpreter's handlers jump to each other for ever */

    /*
     * In bytes. The kernel can restart a system call, or emulate an instruction and step over it.
     */
    RESUME_DISTANCE = 16,
};

static inline bool is_stub(const struct flow_function *function)
{
    return function->role == ROLE_STUB || function->role == ROLE_RETURN_THUNK ||
           function->role == ROLE_PLT_HEADER;
}

static inline bool is_filtered(const struct call_stack *stack)
{
    return stack->setup->has_address_filter || stack->has_left_filter;
}

static inline struct frame frame_for(const struct flow_event *event, enum call_kind kind,
                                     uint64_t return_address)
{
    const struct flow_function *function = event->target->function;

    return (struct frame){.call = {.function = function,
                                   .from = event->from,
                                   .to = event->to,
                                   .kind = (uint8_t)kind,
                                   .return_address = return_address},
                          .is_stub = is_stub(function)};
}

static void push_frame(struct frames *frames, const struct frame *frame)
{
    frames_push(frames, frame);
}

static void push(struct call_stack *stack, const struct flow_event *event, enum call_kind kind,
                 uint64_t return_address)
{
    const struct frame frame = frame_for(event, kind, return_address);

    push_frame(&stack->frames, &frame);
}

static void pop_top_call(struct frames *frames, const struct flow_event *cause)
{
    if (frames->count)
        frames_pop_to(frames, frames_base_of(frames, frames->count - 1), cause);
}

/* Whether the top call's caller is among the frames that were dropped at the limit. */
static inline bool lacks_caller(const struct frames *frames)
{
    return frames->thread.excess && frames_base_of(frames, frames->count - 1) <= frames->hole;
}

/* Pushes the callers that later returns will reveal. Returns where the innermost goes on. */
static uint64_t push_callers(struct call_stack *stack, const struct flow_event *event)
{
    const struct call_stack_setup *setup = stack->setup;
    uint64_t return_address = 0;

    if (!setup->get_callers || stack->is_new_thread || is_filtered(stack))
        return 0;

    const caller_list callers = coroutines_find_callers(
        &stack->coroutines, event,
        caller_table_find(setup->get_callers(setup->context), &stack->start));
    for (size_t i = callers.count; i-- > 0;) {
        const struct flow_function *function = callers.items[i].function;

        push_frame(&stack->frames, &(struct frame){.call = {.function = function,
                                                            .kind = CALL_UNSEEN,
                                                            .return_address = return_address},
                                                   .is_stub = is_stub(function)});
        return_address = callers.items[i].address;
    }
    return return_address;
}

static bool is_program_start(const struct flow_event *event)
{
    const struct dso *dso = event->target->function->dso;

    return dso && event->target->offset == dso->entry;
}

/* Nothing that was on the stack is known to be there any longer. */
static void start_new_stack(struct call_stack *stack, const struct flow_event *event)
{
    const bool is_call = code_site_is_entry(event->target) && !is_program_start(event);

    frames_pop_to(&stack->frames, 0, NULL);
    stack->start.instructions = stack->frames.thread.instructions;
    if (stack->is_new_thread || is_program_start(event)) {
        coroutines_forget(&stack->coroutines, stack->frames.context);
        stack->coroutines.is_complete = true;
    }

    const uint64_t return_address = is_program_start(event) ? 0 : push_callers(stack, event);
    push(stack, event, is_call ? CALL_PLAIN : CALL_UNSEEN, return_address);
    stack->is_new_thread = false;
}

/* Goroutines move between threads, so a thread's own stacks do not tell their callers. */
static void switch_stack(struct call_stack *stack, const struct flow_event *event)
{
    const enum function_role role = frames_top(&stack->frames)->call.function->role;

    stack->frames.thread.runs_goroutines |= role == ROLE_GO_RESUME;
    if (role == ROLE_SWAPCONTEXT)
        coroutines_suspend(&stack->coroutines, &stack->frames);
    else
        coroutines_forget(&stack->coroutines, stack->frames.context);
    stack->frames.thread.stack_switches++;
    start_new_stack(stack, event);
}

/* The bottom frame has returned. */
static void reveal_caller(struct call_stack *stack, const struct flow_event *event)
{
    if (is_filtered(stack) && (event->flags & FLOW_LEAVES_TRACE))
        return;
    if (stack->setup->revealed)
        caller_table_add(stack->setup->revealed, &stack->start,
                         (struct caller){event->target->function, event->to});
    push(stack, event, CALL_UNSEEN, 0);
}

/* The new frame returns together with the top frame, which it replaces if there are too many. */
static void push_tail_frame(struct frames *frames, struct frame *frame,
                            const struct flow_event *cause, bool is_indirect)
{
    const uint32_t top = frames->count - 1;
    const uint32_t base = frames_base_of(frames, top);
    const uint32_t limit = is_indirect ? INDIRECT_TAIL_CALL_LIMIT : TAIL_CALL_LIMIT;
    const bool replaces_top =
        frames->items[top].is_resolver || top - base + !frame->is_stub >= limit;
    uint32_t index = replaces_top ? top : top + 1;

    /* Functions that tail-call each other form a loop, not a recursion. */
    for (uint32_t i = base; i < index; i++) {
        if (frames->items[i].call.function == frame->call.function)
            index = i;
    }
    if (frames->items[top].is_resolver) {
        frame->call.kind = frames->items[top].call.kind;
        frame->call.from = frames->items[top].call.from;
    }
    frame->call.return_address = frames->items[top].call.return_address;
    frame->tail_calls = (uint8_t)(index - base);
    frames_pop_to(frames, index, cause);
    push_frame(frames, frame);
}

/* The stub's target takes the stub's place, as if the caller had gone there directly. */
static void pass_through_stub(struct frames *frames, const struct flow_event *event)
{
    struct frame *stub = frames_top(frames);
    struct frame frame = frame_for(event, stub->call.kind, stub->call.return_address);
    const bool is_tail_call = stub->tail_calls;

    frame.call.from = stub->call.from;
    frame.call.own = stub->call.own;
    frame.is_resolver = stub->call.function->role == ROLE_PLT_HEADER;
    stub->call.own = (struct call_cost){0};
    frames_pop_to(frames, frames->count - 1, event);
    if (is_tail_call)
        push_tail_frame(frames, &frame, event, false);
    else
        push_frame(frames, &frame);
}

/* Hand-written code jumps into its neighbours. An indirect jump from afar switches stacks. */
static bool switches_stack(const struct flow_function *from, const struct flow_event *event)
{
    const struct flow_function *to = event->target->function;

    return (event->flags & FLOW_INDIRECT) && to->symbol &&
           (to->binary != from->binary || (to->symbol->name && from->symbol && from->symbol->name));
}

/* A library's entry point can be any function, so the jump must come from the dynamic linker. */
static bool starts_program(const struct frames *frames, const struct flow_event *event)
{
    const struct frame *top = frames_top(frames);

    return is_program_start(event) && frames->count <= 2 && !top->is_stub &&
           top->call.function->binary != event->target->function->binary;
}

/* Go also calls gogo() to go on in the same goroutine, as after its stack has grown. */
static bool resumes_coroutine(const struct frames *frames, const struct flow_event *event)
{
    const uint32_t base = frames_base_of(frames, frames->count - 1);
    const enum function_role role = frames_top(frames)->call.function->role;

    return (event->flags & FLOW_INDIRECT) &&
           (role == ROLE_SWAPCONTEXT ||
            (role == ROLE_GO_RESUME && base &&
             frames->items[base - 1].call.function->role == ROLE_GO_EXECUTE));
}

static void follow_jump(struct call_stack *stack, const struct flow_event *event)
{
    struct frames *frames = &stack->frames;
    const struct frame *top = frames_top(frames);
    const struct flow_function *function = event->target->function;
    const bool is_entry = code_site_is_entry(event->target) || is_stub(function);

    if (!top || starts_program(frames, event)) {
        start_new_stack(stack, event);
        return;
    }
    if (resumes_coroutine(frames, event)) {
        switch_stack(stack, event);
        return;
    }
    if (function->role == ROLE_COLD_PART) {
        unwind_to_cold_part(frames, event,
                            (event->flags & FLOW_INDIRECT) &&
                                function->binary != top->call.function->binary);
    } else if (!is_entry && (function->symbol || !top->is_stub) && unwind_by_jump(frames, event)) {
        return;
    } else if (top->is_stub) {
        pass_through_stub(frames, event);
    } else if (!is_entry && switches_stack(top->call.function, event)) {
        switch_stack(stack, event);
    } else {
        struct frame frame = frame_for(event, CALL_TAIL, 0);

        push_tail_frame(frames, &frame, event, event->flags & FLOW_INDIRECT);
    }

    /* If neither the target nor the caller is traced, the return will never be seen. */
    if (is_filtered(stack) && (event->flags & FLOW_LEAVES_TRACE) &&
        !frames_top(frames)->call.return_address)
        pop_top_call(frames, event);
}

FLOW_INLINE void follow_call(struct call_stack *stack, const struct flow_event *event)
{
    const struct frame *top = frames_top(&stack->frames);
    const struct flow_function *function = event->target->function;
    struct frame frame = frame_for(event, CALL_PLAIN, event->from + event->size);

    /* A retpoline calls a place within its own function, and then returns elsewhere. */
    if (top && top->call.function == function && function->symbol &&
        !code_site_is_entry(event->target))
        frame.is_stub = true;
    frames_push(&stack->frames, &frame);
}

static bool is_retpoline(const struct frames *frames)
{
    const struct frame *top = frames_top(frames);

    return frames->count > 1 && top->is_stub && top[-1].call.function == top->call.function;
}

/* The return does not lead to where any call on the stack came from. */
static void follow_stray_return(struct call_stack *stack, const struct flow_event *event)
{
    struct frames *frames = &stack->frames;
    const struct flow_function *function = event->target->function;

    if (is_retpoline(frames)) {
        struct flow_event jump = *event;

        jump.flags |= FLOW_INDIRECT;
        frames_pop_to(frames, frames->count - 1, event);
        if (frames_top(frames)->call.function->role != ROLE_RETURN_THUNK) {
            follow_jump(stack, &jump);
            return;
        }
    }

    const struct frame base = frames->count
                                  ? frames->items[frames_base_of(frames, frames->count - 1)]
                                  : (struct frame){0};
    const uint32_t excess = lacks_caller(frames) ? frames->thread.excess : 0;
    pop_top_call(frames, event);
    if (function->role == ROLE_UPROBES)
        return;
    if (excess) {
        frames->thread.excess = excess - 1;
        push(stack, event, CALL_UNSEEN, 0);
    } else if (!frames->count) {
        reveal_caller(stack, event);
    } else if (base.call.kind == CALL_SIGNAL || !function->binary) {
        /* The code that calls sigreturn(), or the end of a program whose stack is smashed. */
        push(stack, event, CALL_UNSEEN, base.call.return_address);
    } else if (!unwind_to_function(frames, event)) {
        start_new_stack(stack, event);
    }
}

FLOW_INLINE void follow_return(struct call_stack *stack, const struct flow_event *event)
{
    struct frames *frames = &stack->frames;
    const struct frame *top = frames_top(frames);

    if (frames->count && top->call.function->role == ROLE_SWAPCONTEXT)
        switch_stack(stack, event);
    else if (frames->count > 1 && top->call.return_address == event->to && !top->tail_calls &&
             !lacks_caller(frames))
        frames_pop(frames, event);
    else if (lacks_caller(frames) || !unwind_to_return_address(frames, event))
        follow_stray_return(stack, event);
}

/* The thread comes back from code that is not traced, or from the kernel. */
static void resume(struct call_stack *stack, const struct flow_event *event, uint64_t expected)
{
    struct frames *frames = &stack->frames;
    const bool is_entry = code_site_is_entry(event->target);

    if (frames->count && !is_program_start(event)) {
        if (event->target->function->role == ROLE_UPROBES)
            return;
        if (event->to == expected ||
            (expected + RESUME_DISTANCE - event->to <= 2 * (uint64_t)RESUME_DISTANCE &&
             frames_top(frames)->call.function == event->target->function))
            return;
        /* The return address of a call that never returns can be the start of the next function. */
        if (!is_entry && unwind_to_return_address(frames, event))
            return;
        if (is_filtered(stack) && is_entry) {
            push(stack, event, CALL_PLAIN, 0);
            return;
        }
        if (!stack->is_in_gap && !stack->setup->has_pauses &&
            (is_entry || !event->target->function->symbol)) {
            push(stack, event, CALL_SIGNAL, expected);
            return;
        }
        if (!stack->is_in_gap && !is_entry && unwind_to_function(frames, event))
            return;
    }
    start_new_stack(stack, event);
}

static void follow_far_return(struct call_stack *stack, const struct flow_event *event)
{
    struct frames *frames = &stack->frames;
    uint32_t index = frames->count;

    while (index && frames->items[index - 1].call.kind != CALL_SYSCALL &&
           frames->items[index - 1].call.kind != CALL_INTERRUPT)
        index--;

    /* The kernel also uses IRET to go on with the next instruction, because it serializes. */
    if (event->to == event->from + event->size)
        return;

    const uint64_t expected = index ? frames->items[index - 1].call.return_address : 0;
    frames_pop_to(frames, index ? index - 1 : 0, event);
    if (frames->count || is_program_start(event))
        resume(stack, event, expected);
    else
        reveal_caller(stack, event);
}

/* A transaction that began in a function that has since returned resumes in that function. */
static void follow_abort(struct call_stack *stack, const struct flow_event *event)
{
    if (!unwind_to_function(&stack->frames, event))
        push(stack, event, CALL_UNSEEN, 0);
}

/* After code that is missing, the stack still holds if the trace resumes at a return address. */
static void follow_gap(struct call_stack *stack, const struct flow_event *event)
{
    stack->is_in_gap = true;
    stack->is_new_thread = false;
    stack->resume_address = 0;
    coroutines_forget(&stack->coroutines, stack->frames.context);
    if (event->cause != GAP_NO_CODE && event->cause != GAP_NO_MAPPING)
        frames_pop_to(&stack->frames, 0, NULL);
}

const struct flow_event *call_stack_follow_calls(struct call_stack *stack,
                                                 const struct flow_event *event,
                                                 const struct flow_event *end, uint64_t until)
{
    for (; event < end && event->kind <= FLOW_RETURN && event->time < until; event++) {
        frames_charge(&stack->frames, event->instructions, event->time);
        if (event->kind == FLOW_CALL)
            follow_call(stack, event);
        else if (event->kind == FLOW_RETURN)
            follow_return(stack, event);
        else if (event->kind == FLOW_JUMP)
            follow_jump(stack, event);
    }
    return event;
}

void call_stack_follow(struct call_stack *stack, const struct flow_event *event)
{
    if (event->kind == FLOW_CALL) {
        follow_call(stack, event);
    } else if (event->kind == FLOW_RETURN) {
        follow_return(stack, event);
    } else if (event->kind == FLOW_JUMP) {
        follow_jump(stack, event);
    } else if (event->kind == FLOW_SYSCALL) {
        push(stack, event, CALL_SYSCALL, event->from + event->size);
    } else if (event->kind == FLOW_INTERRUPT) {
        push(stack, event, CALL_INTERRUPT, event->from);
    } else if (event->kind == FLOW_FAR_RETURN) {
        follow_far_return(stack, event);
    } else if (event->kind == FLOW_ABORT) {
        follow_abort(stack, event);
    } else if (event->kind == FLOW_START) {
        resume(stack, event, stack->resume_address);
        stack->is_in_gap = false;
    } else if (event->kind == FLOW_STOP) {
        stack->resume_address = event->from;
        stack->has_left_filter |= event->flags & FLOW_LEAVES_TRACE;
    } else if (event->kind == FLOW_GAP) {
        follow_gap(stack, event);
    }
}

void call_stack_end(struct call_stack *stack)
{
    frames_end(&stack->frames);
    coroutines_forget(&stack->coroutines, stack->frames.context);
}
