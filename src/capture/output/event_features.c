/* Describes the event groups and the clock of a recording to perf. */
#include "src/capture/output/event_features.h"

#include "config/units.h"
#include "src/perfdata/records.h"

#include <time.h>

static void put_groups(struct buffer *section, const struct plan *plan)
{
    uint32_t count = 0;

    array_each (event, &plan->events)
        count += event->group_size != 0;
    if (!count)
        return;
    buffer_put_u32(section, count);
    array_each (event, &plan->events) {
        if (!event->group_size)
            continue;
        feature_put_string(section, "{anon_group}"); /* perf's name for a group without a name */
        buffer_put_u32(section, (uint32_t)(event - plan->events.items));
        buffer_put_u32(section, (uint32_t)event->group_size);
    }
}

static uint64_t ask_clock(int (*query)(clockid_t, struct timespec *), clockid_t clock)
{
    struct timespec time = {0};

    query(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* A reading of the clock beside the time of day lets "perf script -F tod" convert every time. */
static void put_clock(struct buffer *bodies, clockid_t clock)
{
    enum { CLOCK_DATA_VERSION = 1 };
    struct buffer *data = &bodies[FEATURE_CLOCK_DATA];

    buffer_put_u64(&bodies[FEATURE_CLOCKID], ask_clock(clock_getres, clock));
    buffer_put_u32(data, CLOCK_DATA_VERSION);
    buffer_put_u32(data, (uint32_t)clock);
    buffer_put_u64(data, ask_clock(clock_gettime, CLOCK_REALTIME));
    buffer_put_u64(data, ask_clock(clock_gettime, clock));
}

void event_features_put(struct feature_sections *sections, const struct plan *plan)
{
    const struct number_option *clock = &plan->options->clockid;

    put_groups(&sections->bodies[FEATURE_GROUP_DESC], plan);
    if (option_is_given(clock->location))
        put_clock(sections->bodies, (clockid_t)clock->value);
}
