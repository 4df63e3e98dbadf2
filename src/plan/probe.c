/* Plans the events that fire at a function: for a snapshot, or to pause and resume the trace. */
#include "pmu/base/text.h"
#include "src/capture/child.h"
#include "src/plan/planner.h"

#include <linux/hw_breakpoint.h>

/* Why a hardware breakpoint, which any user may set, will not do; or NULL. */
static const char *need_for_root(const struct planner *planner, const struct probe *probe)
{
    const enum target_kind target = planner->plan->target.kind;
    AUTO_FREE char *command =
        planner->request->command ? child_find(planner->request->command) : NULL;
    AUTO_FREE char *program = command ? realpath(command, NULL) : NULL;

    if (probe->action == PROBE_CALL_BEGINS || probe->action == PROBE_CALL_ENDS)
        return "timing a call needs a probe on its return, and so root. Run as root, or leave "
               "slower_than out";
    if (!probe->place.path || target == TARGET_ALL_TASKS)
        return "a probe in the kernel or for all tasks needs root. Run as root, or name a "
               "program's function and its tasks";
    if (target == TARGET_COMMAND && program && !same_text(program, probe->place.path))
        return "a probe outside the command's own file needs root. Run as root, or attach with "
               "--pid once it is loaded";
    return NULL;
}

static void add_probe(const struct planner *planner, const struct locator *locator,
                      enum probe_action action, const struct code_place *place)
{
    struct plan *plan = planner->plan;
    struct planned_event *event = plan_add_event(plan, ROLE_PROBE, NULL, locator->place);
    struct perf_event_attr *attr = &event->attr.fields;

    event->probe = (struct probe){action, *place};
    event->probe.place.name = xstrdup(place->name);
    event->probe.place.path = place->path ? xstrdup(place->path) : NULL;
    event->name = xasprintf("%s%s", place->name, action == PROBE_CALL_ENDS ? "%return" : "");
    event->in_trace_group = action == PROBE_PAUSE || action == PROBE_RESUME;
    if (event->in_trace_group)
        event->config.aux_action = action == PROBE_PAUSE ? AUX_PAUSE : AUX_RESUME;

    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr->wakeup_events = action != PROBE_CALL_BEGINS;
    attr->exclude_kernel = attr->exclude_hv = place->path != NULL;
    attr->type = plan->access.probes ? PERF_TYPE_TRACEPOINT : PERF_TYPE_BREAKPOINT;
    if (plan->access.probes)
        return;

    const char *obstacle = need_for_root(planner, &event->probe);
    attr->bp_type = HW_BREAKPOINT_X;
    event->config.words[2] = sizeof(long); /* bp_len, as x86 insists; Arm makes it 4 */
    attr->remove_on_exec = 1;              /* the address means nothing in another program */
    if (obstacle)
        access_refuse(&plan->access, planner->problems, locator->place, locator->key, "%s",
                      obstacle);
}

static void plan_trigger(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    const struct locator locator =
        planner_locator(planner, options->snapshot_on.place, "snapshot_on");
    struct code_place place;

    if (!require_family(planner, locator.place, locator.key, !plan_is_software(planner->plan),
                        "runs the code from a copy, where no probe fires") ||
        !locate_named(&locator, options->snapshot_on.text, &place))
        return;
    add_probe(planner, &locator, options->slower_than.value ? PROBE_CALL_BEGINS : PROBE_SNAPSHOT,
              &place);
    if (options->slower_than.value)
        add_probe(planner, &locator, PROBE_CALL_ENDS, &place);
    code_place_free(&place);
}

static void plan_pause(const struct planner *planner, const struct text_option *option,
                       const char *key, enum probe_action action)
{
    struct plan *plan = planner->plan;
    const struct locator locator = planner_locator(planner, option->place, key);
    struct code_place place;

    if (!option->text ||
        !require_family(planner, option->place, key, plan->family && plan->family->can_pause,
                        "cannot pause") ||
        !locate_named(&locator, option->text, &place))
        return;
    add_probe(planner, &locator, action, &place);
    if (action == PROBE_RESUME)
        plan->events.items[0].config.aux_action = AUX_START_PAUSED;
    code_place_free(&place);
}

void plan_probes(const struct planner *planner)
{
    const struct record_options *options = planner->options;

    if (options->snapshot_on.text)
        plan_trigger(planner);
    else if (options->slower_than.value)
        problem_error(planner->problems, options->slower_than.place, "slower_than",
                      "slower_than needs a function to time. Add snapshot_on");
    plan_pause(planner, &options->resume_on, "resume_on", PROBE_RESUME);
    plan_pause(planner, &options->pause_on, "pause_on", PROBE_PAUSE);
}
