/* Forms the event groups that the user wrote in braces, and the group that aux-output needs. */
#include "src/plan/steps.h"

static void set_up_aux_output(const struct planner *planner, struct planned_event *event)
{
    const struct family *family = planner->plan->family;
    const struct event_config *config = &event->config;
    struct perf_event_attr *attr = &event->attr.fields;

    if (!planner_require_family(planner, config->aux_output_location, "aux-output",
                                family && family->caps.aux_output,
                                "cannot hold the samples of another event"))
        return;
    if (!config->pmu || !config->pmu->core || !attr->precise_ip)
        problem_error(planner->problems, config->aux_output_location, "aux-output",
                      "aux-output needs a PEBS event, which is a CPU event with a p modifier. "
                      "For example, use cycles/aux-output/ppp");
    else if (attr->aux_sample_size || config->aux_action)
        problem_error(planner->problems, config->aux_output_location, "aux-output",
                      "an event with aux-output cannot also have aux-sample-size or aux-action. "
                      "Keep one of them");
    attr->aux_output = event->in_trace_group = true;
}

static bool has_several_core_pmus(const struct planned_event *events, size_t count)
{
    const struct pmu *core = NULL;

    for (const struct planned_event *event = events; event < events + count; event++) {
        const struct pmu *pmu = event->config.pmu;

        if (pmu && pmu->core && core && pmu != core)
            return true;
        core = pmu && pmu->core ? pmu : core;
    }
    return false;
}

/*
 * Makes events[0] a leader, and moves its members up behind it, because perf.data lists a group as
 * a range of events. With `by_pmu`, only events of the leader's PMU join. Returns the group's size.
 */
static size_t gather_members(struct planned_event *events, size_t count, bool by_pmu)
{
    size_t size = 1;

    for (size_t i = 1; i < count && !events->in_trace_group; i++) {
        const struct planned_event member = events[i];

        if (member.in_trace_group || (by_pmu && member.config.pmu != events->config.pmu))
            continue;
        for (size_t slot = i; slot > size; slot--)
            events[slot] = events[slot - 1];
        events[size] = member;
        events[size].group_position = size;
        size++;
    }
    events->group_size = size > 1 ? size : 0;
    return size;
}

/* A group cannot span two core PMUs, so on a hybrid CPU each PMU gets its own group. */
static void form_group(struct planned_event *events, size_t count)
{
    const bool by_pmu = has_several_core_pmus(events, count);

    for (size_t done = 0; done < count;)
        done += gather_members(events + done, count - done, by_pmu);
}

void planner_form_groups(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct planned_event *events = plan->events.items;

    array_each (event, &plan->events) {
        if (event->role == ROLE_SAMPLE && event->config.aux_output)
            set_up_aux_output(planner, event);
    }
    for (size_t first = 0, end; first < plan->events.count; first = end) {
        for (end = first + 1; end < plan->events.count && events[end].group == events[first].group;)
            end++;
        if (events[first].group)
            form_group(events + first, end - first);
    }
}
