/* Queries on a plan, and its destructor. */
#include "src/plan/plan.h"

const char *planned_event_pmu_name(const struct planned_event *event)
{
    return event->config.pmu ? event->config.pmu->name : "software";
}

enum scope planned_event_scope(const struct planned_event *event)
{
    return (event->attr.fields.exclude_user ? 0 : SCOPE_USER) |
           (event->attr.fields.exclude_kernel ? 0 : SCOPE_KERNEL);
}

bool plan_has_event(const struct plan *plan, enum event_role role, enum scope scope)
{
    array_each (event, &plan->events) {
        const bool is_device =
            role == ROLE_TRACE && plan->family && plan->family->caps.target == TRACES_ITS_DEVICE;

        if (event->role == role && !is_device && (planned_event_scope(event) & scope))
            return true;
    }
    return false;
}

bool plan_uses_perf_events(const struct plan *plan)
{
    return !plan->family || !plan->family->caps.without_perf_events;
}

const struct planned_event *plan_trace_event(const struct plan *plan)
{
    return plan->events.count && plan->events.items->role == ROLE_TRACE ? plan->events.items : NULL;
}

bool plan_sinks_hold_trace(const struct plan *plan)
{
    return plan->family && plan->family->ops.sinks_hold_trace &&
           plan->family->ops.sinks_hold_trace(&plan_trace_event(plan)->config);
}

uint64_t plan_sample_id_type(const struct plan *plan)
{
    return plan->events.items->attr.fields.sample_type;
}

bool planned_event_is_per_cpu(const struct plan *plan, const struct planned_event *event)
{
    return plan->context.per_cpu || event->cpu_wide ||
           (event->role == ROLE_SAMPLE && !plan_uses_perf_events(plan));
}

bool planned_event_is_trigger(const struct planned_event *event)
{
    return event->role == ROLE_PROBE && !event->in_trace_group;
}

bool plan_covers_kernel(const struct plan *plan)
{
    return plan_has_event(plan, ROLE_TRACE, SCOPE_KERNEL) ||
           plan_has_event(plan, ROLE_SAMPLE, SCOPE_KERNEL);
}

const char *plan_filter_kind_name(enum filter_kind kind)
{
    static const char *const names[FILTER_KIND_COUNT] = {"filter", "tracestop", "start", "stop"};

    return names[kind];
}

void plan_free(struct plan *plan)
{
    array_each (event, &plan->events) {
        free(event->name);
        event_config_free(&event->config);
        code_range_free(&event->probe.code);
        free(event->probe.more_offsets.items);
    }
    array_each (filter, &plan->filters)
        code_range_free(&filter->code);
    free(plan->filters.items);
    free(plan->filter_text);
    free(plan->stored_filter_text);
    free(plan->target.ids.items);
    free(plan->events.items);
    *plan = (struct plan){0};
}

bool plan_can_pause(const struct plan *plan)
{
    bool can_pause = plan->options->pause_on.text;

    array_each (event, &plan->events)
        can_pause |= event->config.aux_action != 0;
    array_each (filter, &plan->filters)
        can_pause |= filter->kind != FILTER_RANGE;
    return can_pause;
}
