/* Matches triggers with calls, and names their marks. */
#include "src/report/convert/trigger_marks.h"

#include "config/units.h"
#include "pmu/base/text.h"
#include "src/report/flow/figures.h"

#include <sys/param.h>

static int compare_marks(const void *left_mark, const void *right_mark)
{
    const struct stored_trigger *left = ((const struct trigger_mark *)left_mark)->trigger;
    const struct stored_trigger *right = ((const struct trigger_mark *)right_mark)->trigger;

    return compare_u64((uint32_t)left->tid, (uint32_t)right->tid)
               ?: compare_u64(left->time, right->time);
}

void trigger_marks_init(struct trigger_marks *marks, const struct flow *flow,
                        const struct call_filter *filter)
{
    /* A coarse clock can lag by any amount. But if the call is hidden, no other may stand in. */
    const bool may_hide_calls =
        filter->cpus || filter->from || filter->to || filter->function || filter->depth;

    *marks = (struct trigger_marks){
        .tolerance = flow->has_real_time || may_hide_calls ? MILLISECOND : UINT64_MAX};
    array_each (trigger, &recording_metadata(flow->source.recording)->annotations.triggers) {
        const bool is_call = trigger->cause == CAUSE_CALL || trigger->cause == CAUSE_RETURN ||
                             trigger->cause == CAUSE_SLOW_CALL;

        if (is_call && !marks->function.name)
            marks->function.name = trigger_function_name(trigger);
        if (is_call || (trigger->cause == CAUSE_CRASH && !may_hide_calls))
            array_push(&marks->list)->trigger = trigger;
    }
    array_sort(&marks->list, compare_marks);
}

void trigger_marks_free(struct trigger_marks *marks)
{
    free(marks->list.items);
    trigger_function_free(&marks->function);
}

static size_t first_from(const struct trigger_marks *marks, int32_t tid, uint64_t time)
{
    const struct stored_trigger trigger = {.tid = tid, .time = time};

    return array_lower_bound(&marks->list, &(struct trigger_mark){.trigger = &trigger},
                             compare_marks);
}

size_t trigger_marks_first(const struct trigger_marks *marks, int32_t tid)
{
    return first_from(marks, tid, 0);
}

static uint64_t difference(uint64_t left, uint64_t right)
{
    return MAX(left, right) - MIN(left, right);
}

static void consider(const struct trigger_marks *marks, struct trigger_mark *mark,
                     const struct flow_thread *thread, struct moment start, struct moment end)
{
    const struct stored_trigger *trigger = mark->trigger;
    const bool is_slow = trigger->cause == CAUSE_SLOW_CALL;
    uint64_t distance =
        difference(trigger->time, trigger->cause == CAUSE_CALL ? start.time : end.time);

    if (trigger->tid != thread->tid || trigger->cause == CAUSE_CRASH || distance > marks->tolerance)
        return;
    if (is_slow)
        distance += difference(trigger->time - trigger->duration, start.time);

    /* Where the clock stands still, the call that did the most work is the slow call. */
    if (!mark->thread || distance < mark->distance ||
        (distance == mark->distance && is_slow &&
         end.position - start.position > mark->to - mark->from))
        *mark = (struct trigger_mark){trigger, thread, start.position, end.position, distance};
}

void trigger_marks_offer(struct trigger_marks *marks, const struct flow_thread *thread,
                         const struct flow_function *function, struct moment start,
                         struct moment end)
{
    enum { NEIGHBOURS = 2 }; /* triggers on each side of each end of the call */

    if (!trigger_function_is(&marks->function, function))
        return;

    const size_t middles[] = {first_from(marks, thread->tid, start.time),
                              first_from(marks, thread->tid, end.time)};
    for (size_t side = 0; side < COUNT_OF(middles); side++) {
        for (size_t i = MAX(middles[side], NEIGHBOURS) - NEIGHBOURS;
             i < MIN(middles[side] + NEIGHBOURS, marks->list.count); i++)
            consider(marks, &marks->list.items[i], thread, start, end);
    }
}

char *trigger_mark_name(const struct trigger_mark *mark)
{
    const struct stored_trigger *trigger = mark->trigger;

    if (trigger->cause == CAUSE_CRASH)
        return xstrdup("crash");
    if (trigger->cause == CAUSE_SLOW_CALL)
        return xasprintf("slow call: %s (%s)", trigger->function,
                         figure_duration(trigger->duration).text);
    return xasprintf("%s: %s", trigger->cause == CAUSE_CALL ? "call" : "return", trigger->function);
}
