/* Plans the dummy events that report mmaps, tasks, context switches and text pokes. */
#include "src/plan/steps.h"

static struct planned_event *add_dummy(struct plan *plan)
{
    struct planned_event *event = planner_add_event(plan, ROLE_SIDEBAND, NULL, NO_LOCATION);

    event->name = xstrdup("dummy:u");
    event->config.words[0] = PERF_COUNT_SW_DUMMY;
    event->attr.fields.sample_period = 1;
    event->attr.fields.exclude_kernel = event->attr.fields.exclude_hv = 1;
    return event;
}

static bool trace_has_timestamps(const struct plan *plan)
{
    const char *term = plan->family->caps.time_term;

    return term && event_config_get(&plan_trace_event(plan)->config, term);
}

static enum switch_records choose_switches(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct flag_option *requested = &planner->options->switch_events;
    const bool needed = plan->context.per_cpu && plan_has_event(plan, ROLE_TRACE, SCOPE_BOTH) &&
                        trace_has_timestamps(plan);

    if (!(option_is_given(requested->location) ? requested->on : needed)) {
        if (needed)
            problem_warning(
                planner->problems, requested->location, "switch_events",
                "without context switch records, a decoder cannot tell which thread ran");
        return SWITCHES_NONE;
    }
    if (plan->target.kind == TARGET_ALL_TASKS)
        return SWITCHES_CPU_WIDE;
    /* Where this is not permitted, the drain derives such records from the per-task records. */
    if (needed && plan->permissions.cpu_wide && plan->family->caps.needs_cpu_wide_switches)
        return SWITCHES_CPU_WIDE;
    /*
     * A kernel trace includes the context switch itself, so the decoder needs the previous and next
     * task, which only PERF_RECORD_SWITCH_CPU_WIDE names.
     */
    if (needed && plan->permissions.cpu_wide && plan_has_event(plan, ROLE_TRACE, SCOPE_KERNEL))
        return SWITCHES_CPU_WIDE;
    return SWITCHES_PER_TASK;
}

/*
 * The kernel patches its own code, and PERF_RECORD_TEXT_POKE gives the new bytes to a decoder that
 * follows the code. Any task can cause a poke, so the event is CPU-wide even with --per-thread.
 */
static void add_text_pokes(const struct planner *planner)
{
    struct plan *plan = planner->plan;

    if (!plan_has_event(plan, ROLE_TRACE, SCOPE_KERNEL) || !plan->family->caps.needs_text_pokes ||
        !plan->permissions.cpu_wide)
        return;
    /* With times in both the records and the trace, a decoder applies each poke on time. */
    if (trace_has_timestamps(plan) && !option_is_given(planner->options->timestamp.location))
        plan->context.timed = true;

    struct planned_event *event = add_dummy(plan);
    event->attr.fields.text_poke = event->attr.fields.ksymbol = 1;
    event->cpu_wide = event->optional = true;
}

void planner_add_sideband(const struct planner *planner)
{
    struct plan *plan = planner->plan;

    plan->switches = plan_uses_perf_events(plan) ? choose_switches(planner) : SWITCHES_NONE;

    struct perf_event_attr *tracking = &add_dummy(plan)->attr.fields;
    tracking->mmap = tracking->mmap2 = tracking->comm = tracking->comm_exec = tracking->task = 1;
    tracking->build_id = !planner->options->no_build_id.on;
    tracking->mmap_data = planner->options->sample_address.on;
    tracking->context_switch = plan->switches == SWITCHES_PER_TASK;
    if (plan->switches == SWITCHES_CPU_WIDE) {
        struct planned_event *switches = add_dummy(plan);

        switches->attr.fields.context_switch = 1;
        switches->cpu_wide = true;
        if (plan->target.has_cpus)
            planner_restrict_cpus(&switches->config, &plan->target.cpus);
    }
    add_text_pokes(planner);
}
