/* Builds a plan by running the planner's steps in order. */
#include "pmu/base/text.h"
#include "src/plan/steps.h"

/* On a hybrid CPU, -C can exclude all the CPUs of one core PMU. */
static void drop_events_without_cpus(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const size_t planned = plan->events.count;

    plan->events.count = 0;
    for (size_t i = 0; i < planned; i++) {
        struct planned_event *event = &plan->events.items[i];

        if (!plan->target.has_cpus || cpuset_count(&event->config.cpus)) {
            plan->events.items[plan->events.count++] = *event;
        } else {
            free(event->name);
            event_config_free(&event->config);
        }
    }
    if (planned && !plan->events.count)
        problem_error(planner->problems, planner->options->cpus.location, "cpu",
                      "none of these CPUs has the event. See \"auxcap list\" for each PMU's CPUs");
}

static void warn_of_unknown_properties(const struct plan *plan, struct problems *problems)
{
    const bool *known = plan->host.known;
    AUTO_FREE char *unknown = NULL;

    if (!known[HOST_ONLINE_CPUS])
        text_join(&unknown, ", ", "online CPUs");
    if (!known[HOST_PAGE_SIZE])
        text_join(&unknown, ", ", "page size");
    if (!known[HOST_PARANOID])
        text_join(&unknown, ", ", "kernel.perf_event_paranoid");
    if (!known[HOST_MLOCK_KB] || !known[HOST_MEMLOCK_LIMIT])
        text_join(&unknown, ", ", "limits on locked memory");
    if (unknown)
        problem_warning(
            problems, IN_FILE(machine_name(plan->machine)), NULL,
            "these host properties are unknown, so the plan could not be checked against them: "
            "%s.%s",
            unknown,
            plan->permissions.is_this_machine ? "" : " \"auxcap list --export\" includes them");
}

static void check_permissions(const struct plan *plan, struct problems *problems)
{
    AUTO_FREE char *denial = plan->permissions.events
                                 ? NULL
                                 : permissions_explain_denial(&plan->permissions, &plan->host);

    if (denial)
        permissions_deny(&plan->permissions, problems, NO_LOCATION, NULL, "%s", denial);
    warn_of_unknown_properties(plan, problems);
}

void plan_build(struct plan *plan, const struct request *request, struct machine *machine,
                struct problems *problems)
{
    const struct planner planner = {plan, request, &request->options, problems};
    const struct sysfs *sysfs = machine_sysfs(machine);

    *plan =
        (struct plan){.machine = machine, .host = host_read(sysfs), .options = &request->options};
    plan->permissions = permissions_read(&plan->host, sysfs_is_live(sysfs));

    planner_choose_target(&planner);
    planner_set_context(&planner, !request->options.per_thread.on);
    if (!planner_add_trace(&planner))
        planner_add_fallback(&planner);
    array_each (sample, &request->samples)
        planner_add_sample(&planner, sample);
    drop_events_without_cpus(&planner);
    if (plan->events.count) {
        planner_check_target(&planner);
        planner_check_mode(&planner);
        planner_form_groups(&planner);
        planner_add_filters(&planner);
        planner_add_sideband(&planner);
        planner_add_probes(&planner);
        planner_finish_attrs(&planner);
    }
    planner_size_buffers(&planner);
    if (plan->events.count)
        planner_check_mode_sizes(&planner);
    if (plan->events.count &&
        (plan_uses_perf_events(plan) || plan_has_event(plan, ROLE_SAMPLE, SCOPE_BOTH)))
        check_permissions(plan, problems);
}
