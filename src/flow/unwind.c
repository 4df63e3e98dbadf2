/* Finds the frame that a return, an exception or longjmp() leads back to. */
#include "src/flow/unwind.h"

#include "src/flow/frames_inline.h"

enum {
    RETURN_SEARCH = 64,   /* frames whose return addresses are compared */
    CALL_SITE_LIMIT = 32, /* each costs a search of the function's exception table */
};

/* The return addresses that are known not to lead to the landing pad. */
struct rejected_calls {
    uint64_t addresses[CALL_SITE_LIMIT];
    size_t count;
};

static bool lands_at_target(const struct flow_event *event, uint64_t return_address,
                            struct rejected_calls *rejected)
{
    const struct code_site *target = event->target;

    for (size_t i = 0; i < rejected->count; i++) {
        if (rejected->addresses[i] == return_address)
            return false;
    }
    if (rejected->count == CALL_SITE_LIMIT)
        return false;
    rejected->addresses[rejected->count++] = return_address;
    return dso_landing_pad(target->function->dso, target->offset + return_address - event->to) ==
           target->offset;
}

/* A function's jump through a retpoline comes back to the same frame. */
static bool may_unwind(const struct frames *frames, const struct flow_event *event)
{
    const struct frame *top = frames_top(frames);

    while (top > frames->items && top->is_stub)
        top--;
    return (event->flags & FLOW_INDIRECT) && top->call.function != event->target->function;
}

/* If nothing tells the frames of a recursion apart, the innermost frame is chosen. */
static uint32_t find_frame(const struct frames *frames, const struct flow_event *event)
{
    const struct flow_function *function = event->target->function;
    const uint32_t count =
        may_unwind(frames, event) ? frames_use_of(frames->context, function)->frames : 1;
    struct rejected_calls rejected;
    uint32_t innermost = 0, index = frames->count;
    bool has_setjmp = false;

    rejected.count = 0;
    for (uint32_t seen = 0; seen < count; seen++) {
        while (frames->items[--index].call.function != function)
            ;

        const struct frame *frame = &frames->items[index];
        if (count > 1 && function->dso && index + 1 < frames->count &&
            lands_at_target(event, frame[1].call.return_address, &rejected))
            return index;
        if (!seen || (frame->has_called_setjmp && !has_setjmp))
            innermost = index;
        has_setjmp |= frame->has_called_setjmp;
    }
    return innermost;
}

bool unwind_to_return_address(struct frames *frames, const struct flow_event *event)
{
    for (uint32_t i = frames->count; i-- > 0 && frames->count - i <= RETURN_SEARCH;) {
        if (frames->items[i].call.return_address == event->to && frames_base_of(frames, i)) {
            frames_pop_to(frames, frames_base_of(frames, i), event);
            return true;
        }
    }
    return false;
}

bool unwind_to_function(struct frames *frames, const struct flow_event *event)
{
    if (!frames_hold(frames, event->target->function))
        return false;

    frames_pop_to(frames, find_frame(frames, event) + 1, event);
    return true;
}

/* Only an indirect jump can leave a call. A direct jump stays among the current tail calls. */
bool unwind_by_jump(struct frames *frames, const struct flow_event *event)
{
    bool may_leave = event->flags & FLOW_INDIRECT;

    for (uint32_t i = frames_base_of(frames, frames->count - 1); i < frames->count; i++)
        may_leave |= frames->items[i].call.function == event->target->function;
    return may_leave && unwind_to_function(frames, event);
}

/*
 * A cold part belongs to the function that jumps there. But an exception comes from the unwinder,
 * and lands in the same part as the call that threw.
 */
void unwind_to_cold_part(struct frames *frames, const struct flow_event *event,
                         bool is_from_other_binary)
{
    const struct symbol *part = event->target->function->symbol;
    const uint64_t start = event->to - (event->target->offset - part->offset);

    for (uint32_t i = frames->count;
         is_from_other_binary && i-- > 1 && frames->count - i <= RETURN_SEARCH;) {
        if (frames->items[i].call.return_address - start <= part->size &&
            frames_base_of(frames, i)) {
            frames_pop_to(frames, frames_base_of(frames, i), event);
            return;
        }
    }
}
