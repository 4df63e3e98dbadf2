/* In a recursion, the calls that the frames are making tell which frame catches an exception. */
#include "src/flow/unwind.h"

#include "src/flow/frames_inline.h"

enum { CALL_SITE_LIMIT = 32 }; /* each costs a search of the function's exception table */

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

uint32_t unwind_find_frame(const struct frames *frames, const struct flow_event *event)
{
    const struct flow_function *function = event->target->function;
    const uint32_t count =
        event->flags & FLOW_INDIRECT ? frames_use_of(frames->context, function)->frames : 1;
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
