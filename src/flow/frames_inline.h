/* Pushing and popping a frame. They run for each call, so they are compiled into their callers. */
#pragma once

#include "src/flow/frames.h"

/* The rare parts, in frames.c. */
void frames_add_uses(struct frame_context *context, uint32_t index);
void frames_make_room(struct frames *frames);
void frames_match_top(struct frames *frames, struct function_use *use);

FLOW_INLINE struct function_use *frames_use_of(struct frame_context *context,
                                               const struct flow_function *function)
{
    if (context->uses.count <= function->index)
        frames_add_uses(context, function->index);
    return &context->uses.items[function->index];
}

/* Opens the call in the sink. */
FLOW_INLINE void frames_show(struct frames *frames, struct frame *frame, struct function_use *use)
{
    const struct call_sink *sink = frames->context->sink;
    const uint32_t depth_limit = frames->context->filter->depth;
    const uint32_t caller = frames->shown_top;

    if (frame->is_stub || (depth_limit && frames->thread.depth >= depth_limit))
        return;
    frame->is_shown = frames->has_shown = true;
    frame->shown_caller = caller;
    frame->call.depth = frames->thread.depth++;
    frame->call.is_recursive = use->shown_frames++;
    frames->shown_top = (uint32_t)(frame - frames->items) + 1;
    if (sink->enter)
        sink->enter(sink->context, &frames->thread, &frame->call,
                    caller ? &frames->items[caller - 1].call : NULL);
}

/* The work of a frame that the sink does not have counts as its caller's own work. */
FLOW_INLINE void frames_close(struct frames *frames, struct frame *frame,
                              const struct flow_event *cause)
{
    struct frame_context *context = frames->context;
    struct call *caller = frame == frames->items ? NULL : &frame[-1].call;

    if (!frame->is_shown) {
        if (caller) {
            call_cost_add(&caller->own, frame->call.own);
            call_cost_add(&caller->callees, frame->call.callees);
        }
        return;
    }
    if (caller)
        call_cost_add(&caller->callees, call_total(&frame->call));
    frame->is_shown = false;
    frames->shown_top = frame->shown_caller;
    frames->thread.depth--;
    context->uses.items[frame->call.function->index].shown_frames--;
    context->shown_instructions += frame->call.own.instructions;
    if (context->sink->leave)
        context->sink->leave(context->sink->context, &frames->thread, &frame->call, cause);
}

/* As frames_push(), on a stack that has room. */
FLOW_INLINE void frames_place(struct frames *frames, const struct frame *frame)
{
    struct function_use *use = frames_use_of(frames->context, frame->call.function);
    struct frame *top = &frames->items[frames->count++];

    /* A copy of the whole struct would be built in memory first, and stall when it is read. */
    top->call.function = frame->call.function;
    top->call.from = frame->call.from;
    top->call.to = frame->call.to;
    top->call.own = frame->call.own;
    top->call.callees = (struct call_cost){0};
    top->call.data = 0;
    top->call.kind = frame->call.kind;
    top->call.return_address = frame->call.return_address;
    top->tail_calls = frame->tail_calls;
    top->is_stub = frame->is_stub;
    top->is_resolver = frame->is_resolver;
    top->is_shown = false;
    top->has_called_setjmp = false;
    if (frame->call.function->role == ROLE_SETJMP && top > frames->items)
        top[-1].has_called_setjmp = true;
    use->frames++;
    if (frames->context->filter->function && !frames->matched)
        frames_match_top(frames, use);
    if (frames_are_visible(frames))
        frames_show(frames, top, use);
}

/* Takes the fields of `frame` that describe the call, and its own cost so far. */
FLOW_INLINE void frames_push(struct frames *frames, const struct frame *frame)
{
    if (frames->count == frames->capacity || !frames->items)
        frames_make_room(frames);
    frames_place(frames, frame);
}

/* The stack must not be empty. `cause` is for the sink. */
FLOW_INLINE void frames_pop(struct frames *frames, const struct flow_event *cause)
{
    struct frame *frame = &frames->items[frames->count - 1];

    frames->context->uses.items[frame->call.function->index].frames--;
    frames_close(frames, frame, cause);
    if (frames->matched == frames->count)
        frames->matched = 0;
    frames->count--;
}
