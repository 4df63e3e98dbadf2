/* Puts probe hits in time order, and matches each exit with its entry. */
#include "src/capture/trigger.h"

#include <string.h>
#include <sys/param.h>

/* Calls that end by longjmp or with their thread never return, and must not pile up. */
enum { OPEN_CALL_LIMIT = 8192 };

void trigger_add_hit(struct trigger *trigger, struct probe_hit hit)
{
    *array_push(&trigger->pending) = (struct pending_hit){hit, trigger->hit_count++};
}

void trigger_end_round(struct trigger *trigger)
{
    array_each (pending, &trigger->pending)
        trigger->complete_until = MAX(trigger->complete_until, pending->hit.time);
}

static void forget_call(struct trigger *trigger, size_t index)
{
    struct probe_hit *call = &trigger->calls.items[index];

    memmove(call, call + 1, (--trigger->calls.count - index) * sizeof *call);
}

static void fire(struct trigger *trigger, const struct probe_hit *hit, uint64_t duration)
{
    trigger->fired_count++;
    if (trigger->fired.count < TRIGGER_FIRED_LIMIT)
        *array_push(&trigger->fired) = (struct fired_call){hit->tid, hit->time, duration};
}

static bool is_in_same_frame(const struct probe_hit *call, const struct probe_hit *hit)
{
    return call->owner == hit->owner && call->frame == hit->frame;
}

static void begin_call(struct trigger *trigger, const struct probe_hit *hit)
{
    for (size_t i = trigger->calls.count; hit->frame && i-- > 0;) {
        if (is_in_same_frame(&trigger->calls.items[i], hit)) {
            forget_call(trigger, i);
            break;
        }
    }
    if (trigger->calls.count == OPEN_CALL_LIMIT)
        forget_call(trigger, 0);
    *array_push(&trigger->calls) = *hit;
}

/* A function that the timed function tail-calls has exits that belong to no timed call. */
static void end_call(struct trigger *trigger, const struct probe_hit *hit)
{
    for (size_t i = trigger->calls.count; i-- > 0;) {
        const struct probe_hit *call = &trigger->calls.items[i];

        if (is_in_same_frame(call, hit) && call->return_address == hit->return_address) {
            const uint64_t duration = hit->time - call->time;

            trigger->call_count++;
            trigger->slowest_ns = MAX(trigger->slowest_ns, duration);
            if (duration >= trigger->min_duration_ns)
                fire(trigger, hit, duration);
            forget_call(trigger, i);
            return;
        }
    }
}

static void take_hit(struct trigger *trigger, const struct probe_hit *hit)
{
    if (hit->action == PROBE_CALL_BEGINS) {
        begin_call(trigger, hit);
    } else if (hit->action == PROBE_CALL_ENDS) {
        end_call(trigger, hit);
    } else {
        trigger->call_count++;
        fire(trigger, hit, 0);
    }
}

/* With a coarse clock, only the order in a ring or log tells an exit from the next call's entry. */
static int compare_hits(const void *left_hit, const void *right_hit)
{
    const struct pending_hit *left = left_hit;
    const struct pending_hit *right = right_hit;

    return compare_u64(left->hit.time, right->hit.time) ?: compare_u64(left->number, right->number);
}

void trigger_evaluate(struct trigger *trigger)
{
    size_t kept = 0;

    array_sort(&trigger->pending, compare_hits);
    array_each (pending, &trigger->pending) {
        if (pending->hit.time <= trigger->complete_until)
            take_hit(trigger, &pending->hit);
        else
            trigger->pending.items[kept++] = *pending;
    }
    trigger->pending.count = kept;
}

void trigger_note_lost_hits(struct trigger *trigger, uint64_t time)
{
    trigger->has_lost_hits = true;
    trigger->complete_until = time;
    trigger_evaluate(trigger);
    trigger->calls.count = trigger->pending.count = 0;
}

void trigger_forget_calls(struct trigger *trigger)
{
    trigger_end_round(trigger);
    trigger_evaluate(trigger);
    trigger->calls.count = 0;
}

size_t trigger_count_calls_open_since(const struct trigger *trigger, uint64_t time)
{
    size_t count = 0;

    while (count < trigger->calls.count && trigger->calls.items[count].time <= time)
        count++;
    return count;
}

void trigger_free(struct trigger *trigger)
{
    free(trigger->fired.items);
    free(trigger->pending.items);
    free(trigger->calls.items);
}
