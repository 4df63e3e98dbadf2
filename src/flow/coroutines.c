/* Keeps the callers of suspended stacks, and compares them. */
#include "src/flow/coroutines.h"

#include <sys/param.h>

enum {
    STACK_LIMIT = 256,          /* for each thread */
    DEPTH_LIMIT = 128,          /* the innermost callers of each stack */
    CALLER_LIMIT = 1024 * 1024, /* in all threads */
};

static size_t count_shared(const struct caller *left, const struct caller *right, size_t limit)
{
    size_t count = 0;

    while (count < limit && left[count].address == right[count].address &&
           left[count].function == right[count].function)
        count++;
    return count;
}

/* A function that has made a tail call is left out, because no return leads to it. */
static size_t list_callers(const struct frames *frames, struct caller *callers)
{
    size_t count = 0;

    for (uint32_t index = frames->count - 1; count < DEPTH_LIMIT; index--) {
        index = frames_base_of(frames, index);
        if (!index)
            break;
        callers[count++] = (struct caller){frames->items[index - 1].call.function,
                                           frames->items[index].call.return_address};
    }
    return count;
}

void coroutines_suspend(struct coroutines *coroutines, const struct frames *frames)
{
    struct caller callers[DEPTH_LIMIT];
    const size_t count = coroutines->is_complete ? list_callers(frames, callers) : 0;

    array_each (stack, &coroutines->stacks) {
        if (stack->count == count && count_shared(stack->items, callers, count) == count)
            return;
    }
    if (!count || coroutines->stacks.count == STACK_LIMIT ||
        frames->context->suspended_callers >= CALLER_LIMIT) {
        coroutines_forget(coroutines, frames->context);
        return;
    }
    frames->context->suspended_callers += count;
    *array_push(&coroutines->stacks) = (caller_list){
        memcpy(xreallocarray(NULL, count, sizeof *callers), callers, count * sizeof *callers),
        count};
}

caller_list coroutines_find_callers(const struct coroutines *coroutines,
                                    const struct flow_event *event, caller_list revealed)
{
    const struct caller resumed = {event->target->function, event->to};
    caller_list shared = {0};

    array_each (stack, &coroutines->stacks) {
        const caller_list callers = {stack->items + 1, stack->count - 1};
        const size_t known = MIN(callers.count, revealed.count);

        if (!count_shared(stack->items, &resumed, 1) ||
            count_shared(callers.items, revealed.items, known) < known)
            continue;
        if (shared.items)
            shared.count =
                count_shared(shared.items, callers.items, MIN(shared.count, callers.count));
        else
            shared = callers;
    }
    return shared.count > revealed.count ? shared : revealed;
}

void coroutines_forget(struct coroutines *coroutines, struct frame_context *context)
{
    array_each (stack, &coroutines->stacks) {
        context->suspended_callers -= stack->count;
        free(stack->items);
    }
    free(coroutines->stacks.items);
    *coroutines = (struct coroutines){0};
}
