/* Fills in the perf_event_attr fields that depend on the whole plan. */
#include "src/plan/steps.h"

#include <string.h>
#include <time.h>

/*
 * Older versions of perf refuse an attr that is larger than theirs, so the attr includes config3
 * and config4 only when they are used.
 */
static uint32_t attr_size(const struct plan *plan)
{
    uint32_t size = ATTR_SIZE_WITHOUT_CONFIG3;

    array_each (event, &plan->events) {
        for (unsigned word = 0; word < CONFIG_WORDS; word++) {
            const uint32_t end = (attr_config_index(word) + 1) * (uint32_t)sizeof(uint64_t);

            if (event->config.words[word] && end > size)
                size = end;
        }
    }
    return size;
}

/* These bits give all events the same sample_id layout. */
static uint64_t shared_sample_type(const struct plan *plan)
{
    uint64_t type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;

    if (plan->context.timed)
        type |= PERF_SAMPLE_TIME;
    if (plan->context.per_cpu || plan->options->sample_cpu.on ||
        (plan->family && (plan->family->caps.sample_type & PERF_SAMPLE_CPU)))
        type |= PERF_SAMPLE_CPU;
    return type;
}

static bool is_enabled_on_exec(const struct plan *plan, const struct planned_event *event)
{
    /* A breakpoint is opened after the exec, because its address is unknown until then. */
    return plan->target.kind == TARGET_COMMAND && !event->cpu_wide &&
           event->attr.fields.type != PERF_TYPE_BREAKPOINT &&
           (event->role == ROLE_SIDEBAND || !plan->options->delay.value);
}

/* aux_action follows aux_sample_size. Older kernel headers do not have the field. */
static void attr_set_aux_action(union event_attr *attr, uint32_t action)
{
    memcpy((char *)attr + offsetof(struct perf_event_attr, aux_sample_size) + sizeof(uint32_t),
           &action, sizeof action);
}

/* A decoder orders the trace among the records by time, so both must use the same clock. */
static void check_clock(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct planned_event *trace = plan_trace_event(plan);
    const char *term = trace ? plan->family->caps.time_term : NULL;

    if (!plan_uses_perf_events(plan) || (term && event_config_get(&trace->config, term)))
        problem_error(planner->problems, planner->options->clockid.location, "clockid",
                      "the timestamps in %s's trace cannot be converted to another clock. Leave "
                      "clockid out",
                      plan->family->name);
}

void planner_finish_attrs(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const uint32_t size = attr_size(plan);
    const struct number_option *clock = &planner->options->clockid;

    if (option_is_given(clock->location))
        check_clock(planner);
    array_each (event, &plan->events) {
        struct perf_event_attr *attr = &event->attr.fields;

        attr->size = size;
        if (event->role != ROLE_PROBE)
            attr->sample_type |= shared_sample_type(plan);
        attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                            PERF_FORMAT_ID | PERF_FORMAT_LOST;
        attr->sample_id_all = 1;
        /* A trace that auxcap makes itself has the time of CLOCK_MONOTONIC. */
        attr->use_clockid = option_is_given(clock->location) || !plan_uses_perf_events(plan);
        attr->clockid = plan_uses_perf_events(plan) ? (int32_t)clock->value : CLOCK_MONOTONIC;
        attr->enable_on_exec = is_enabled_on_exec(plan, event);
        /* Sideband starts enabled: a thread that is being cloned could miss a later enable. */
        attr->disabled = event->role != ROLE_SIDEBAND || attr->enable_on_exec;
        attr->inherit = planned_event_is_per_cpu(plan, event) && !event->cpu_wide &&
                        plan->target.kind != TARGET_THREADS;
        attr_set_aux_action(&event->attr, event->config.aux_action);
        for (unsigned word = 0; word < CONFIG_WORDS; word++)
            event->attr.words[attr_config_index(word)] = event->config.words[word];
    }
}
