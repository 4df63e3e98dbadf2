/* Pushes and pops frames, and tells the sink. */
#include "src/flow/frames_inline.h"

#include <sys/param.h>

enum { INNER_FRAMES = 256 }; /* that stay when a stack is at its limit */

/* Together they bound the memory that a trace can claim. */
enum { FIRST_CAPACITY = 64, DEPTH_LIMIT = 16384, FRAME_LIMIT = 256 * 1024 };

const char *call_kind_name(enum call_kind kind)
{
    static const char *const names[] = {
        [CALL_PLAIN] = "call",          [CALL_TAIL] = "tail_call",  [CALL_SIGNAL] = "signal",
        [CALL_INTERRUPT] = "interrupt", [CALL_SYSCALL] = "syscall", [CALL_UNSEEN] = "unseen",
    };

    return names[kind];
}

void frames_add_uses(struct frame_context *context, uint32_t index)
{
    (void)array_at(&context->uses, index);
}

static void count_uses(const struct frames *frames, uint32_t step)
{
    for (uint32_t i = 0; frames && i < frames->count; i++) {
        const struct frame *frame = &frames->items[i];
        struct function_use *use = frames_use_of(frames->context, frame->call.function);

        use->frames += step;
        use->shown_frames += frame->is_shown ? step : 0;
    }
}

void frames_resume(struct frames *frames)
{
    if (frames->context->running == frames)
        return;
    count_uses(frames->context->running, -1U);
    count_uses(frames, 1);
    frames->context->running = frames;
}

bool frames_hold(const struct frames *frames, const struct flow_function *function)
{
    return frames_use_of(frames->context, function)->frames;
}

void frames_pop_to(struct frames *frames, uint32_t count, const struct flow_event *cause)
{
    while (frames->count > count)
        frames_pop(frames, cause);
    if (count <= frames->hole)
        frames->thread.excess = 0;
}

/* The sink has counted the call already. */
static void push_again(struct frames *frames, struct frame frame)
{
    const uint8_t kind = frame.call.kind;

    frame.call.kind = CALL_UNSEEN;
    frame.call.own = (struct call_cost){0};
    frames_place(frames, &frame);

    struct frame *top = &frames->items[frames->count - 1];
    top->call.kind = kind;
    top->has_called_setjmp = frame.has_called_setjmp;
}

/* The innermost and the outermost frames tell the most, so the frames between them make room. */
static void drop_middle_frames(struct frames *frames)
{
    const uint32_t first_kept =
        frames_base_of(frames, frames->count - MIN(frames->count / 16, INNER_FRAMES));

    /* The frame of the filter's function must stay, or its callees would be hidden. */
    frames->hole = frames->count - frames->count / 8 - TAIL_CALL_LIMIT;
    if (frames->matched > frames->hole && frames->matched < first_kept)
        frames->hole = frames->matched;

    const uint32_t kept = frames->count - first_kept;
    AUTO_FREE struct frame *inner = xreallocarray(NULL, kept, sizeof *inner);
    uint32_t dropped = 0;
    memcpy(inner, &frames->items[first_kept], kept * sizeof *inner);
    for (uint32_t i = frames->hole; i < first_kept; i++)
        dropped += !frames->items[i].tail_calls;

    const uint32_t excess = frames->thread.excess + dropped;
    frames_pop_to(frames, frames->hole, NULL);
    frames->thread.excess = excess;
    frames->context->calls_too_deep += dropped;
    for (uint32_t i = 0; i < kept; i++)
        push_again(frames, inner[i]);
}

void frames_make_room(struct frames *frames)
{
    struct frame_context *context = frames->context;

    if (frames->capacity && (frames->capacity >= DEPTH_LIMIT || context->capacity >= FRAME_LIMIT)) {
        drop_middle_frames(frames);
        return;
    }

    const uint32_t added = frames->capacity ?: FIRST_CAPACITY;
    frames->capacity += added;
    context->capacity += added;
    frames->items = xreallocarray(frames->items, frames->capacity, sizeof *frames->items);
}

void frames_match_top(struct frames *frames, struct function_use *use)
{
    const struct frame *top = frames_top(frames);
    const struct symbol *symbol = top->call.function->symbol;

    if (!use->is_filter_known)
        use->passes_filter =
            flow_function_comes_from(top->call.function, frames->context->filter->function);
    use->is_filter_known = true;
    if (use->passes_filter && !top->is_stub) {
        frames->matched = frames->count;
        frames->context->has_matched = true;
        frames->context->has_matched_resolver |= symbol && symbol->ifunc;
    }
}

void frames_select(struct frames *frames, bool is_selected)
{
    if (frames->is_selected == is_selected)
        return;
    frames->is_selected = is_selected;
    for (uint32_t i = frames->count; i-- > 0;) {
        struct frame *frame = &frames->items[i];

        frames_close(frames, frame, NULL);
        frame->call.own = frame->call.callees = (struct call_cost){0};
    }
    if (!frames_are_visible(frames))
        return;
    for (uint32_t i = frames->matched ? frames->matched - 1 : 0; i < frames->count; i++) {
        struct frame *frame = &frames->items[i];
        const uint8_t kind = frame->call.kind;

        /* The call was made outside the selection, so it must not be counted. */
        frame->call.kind = CALL_UNSEEN;
        frames_show(frames, frame, frames_use_of(frames->context, frame->call.function));
        frame->call.kind = kind;
    }
}

void frames_end(struct frames *frames)
{
    frames_resume(frames);
    frames_pop_to(frames, 0, NULL);
    frames->context->capacity -= frames->capacity;
    frames->context->running = NULL;
    free(frames->items);
    frames->items = NULL;
    frames->capacity = 0;
}
