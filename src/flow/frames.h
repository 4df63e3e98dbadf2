/*
 * A thread's stack of frames. It charges work to the frames, and gives the sink those that pass the
 * filter. call_stack.c decides which frames to push and pop.
 */
#pragma once

#include "src/flow/calls.h"

enum { TAIL_CALL_LIMIT = 32 }; /* frames that return together */

struct frame {
    struct call call;
    uint32_t shown_caller; /* the index plus 1 of the next frame below that the sink has, or 0 */
    uint8_t tail_calls;    /* how many frames below it return together with it */
    bool is_stub;          /* the sink never gets it */
    bool is_resolver;      /* it ends when it jumps to the function that it has looked up */
    bool is_shown;         /* the sink has it open */
    bool has_called_setjmp;
};

/* Of one function, in the stack of the running thread. */
struct function_use {
    uint32_t frames;
    uint32_t shown_frames;
    bool is_filter_known;
    bool passes_filter;
};

/* What the stacks of all threads share. */
struct frame_context {
    const struct call_sink *sink;
    const struct call_filter *filter;
    ARRAY_OF(struct function_use) uses; /* by function index */
    struct frames *running;             /* the stack that `uses` describes */
    size_t capacity;                    /* of all stacks, in frames */
    size_t suspended_callers;           /* in the coroutines of all threads */
    uint64_t shown_instructions;
    uint64_t calls_too_deep;
    bool has_matched;          /* the filter's function has run */
    bool has_matched_resolver; /* an IFUNC resolver has that name */
};

struct frames {
    struct frame_context *context;
    struct flow_thread thread;
    struct frame *items;
    uint32_t count, capacity;
    uint32_t hole;      /* the index of the frame above those that thread.excess counts */
    uint32_t shown_top; /* the index plus 1 of the top frame that the sink has, or 0 */
    uint32_t matched;   /* the same for the outermost frame of the filter's function */
    bool has_shown;     /* the sink has had some of the thread's work */
    bool is_selected;   /* by the filter's threads, CPUs and times */
};

/* Call this before any other function, whenever the stack's thread was not the last to run. */
void frames_resume(struct frames *frames);

/* Pops frames until `count` are left. `cause` is for the sink. */
void frames_pop_to(struct frames *frames, uint32_t count, const struct flow_event *cause);

/* Opens or closes the calls on the stack in the sink. */
void frames_select(struct frames *frames, bool is_selected);

/* Pops all frames, and releases their memory. */
void frames_end(struct frames *frames);

bool frames_hold(const struct frames *frames, const struct flow_function *function);

static inline struct frame *frames_top(const struct frames *frames)
{
    return frames->count ? &frames->items[frames->count - 1] : NULL;
}

/* The index of the frame that was called, under the tail calls that led to this frame. */
static inline uint32_t frames_base_of(const struct frames *frames, uint32_t index)
{
    return index - frames->items[index].tail_calls;
}

/* Whether what the thread does now passes the filter. */
static inline bool frames_are_visible(const struct frames *frames)
{
    return frames->is_selected && (frames->matched || !frames->context->filter->function);
}

/* Charges the top frame with the instructions, and with the time since the thread's last event. */
static inline void frames_charge(struct frames *frames, uint64_t instructions, uint64_t time)
{
    struct flow_thread *thread = &frames->thread;
    struct frame *top = frames_top(frames);

    thread->instructions += instructions;
    if (top)
        top->call.own.instructions += instructions;
    if (time <= thread->time)
        return;
    if (top && thread->time)
        top->call.own.time += time - thread->time;
    thread->time = time;
}
