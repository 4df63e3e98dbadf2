/* Chooses the trace source among those that the request offers, and plans its events. */
#include "src/capture/planner.h"

#include "pmu/base/text.h"
#include "pmu/validate.h"

static bool is_available(struct machine *machine, const char *name)
{
    pmu_list pmus = machine_find_trace(machine, name);
    const bool available = pmus.count && pmus.items[0]->family;

    free(pmus.items);
    return available;
}

static void report_no_trace(const struct planner *planner, struct place place, const char *wanted)
{
    struct machine *machine = planner->plan->machine;
    AUTO_FREE char *offered = NULL;

    for (const struct family *const *family = families; *family; family++) {
        if (is_available(machine, (*family)->name))
            text_join(&offered, ", ", "%s", (*family)->name);
    }
    if (offered)
        problem_error(planner->problems, place, NULL, "%s has no %s. It can trace with: %s",
                      machine_name(machine), wanted, offered);
    else
        problem_error(planner->problems, place, NULL,
                      "%s has no %s, nor any trace PMU that auxcap can record. Sampling works "
                      "without one: -e cpu-clock",
                      machine_name(machine), wanted);
}

static void check_rate(const struct planned_event *event, struct problems *problems)
{
    const struct event_config *config = &event->config;

    if (config->period || config->frequency)
        problem_warning(problems, config->rate_place, config->period ? "period" : "freq",
                        "%s traces without pause, so a period or frequency has no effect",
                        config->pmu->name);
}

static void add_trace_event(const struct planner *planner, const struct event_request *request,
                            const struct pmu *pmu)
{
    struct plan *plan = planner->plan;
    struct planned_event *event = plan_add_event(plan, ROLE_TRACE, pmu, request->place);

    plan->family = pmu->family;
    plan_modifiers(planner, event, &request->modifiers);
    validate_trace(&event->config, &request->terms, &plan->context, planner->problems);
    check_rate(event, planner->problems);
    event->attr.fields.sample_period = 1;
    event->attr.fields.precise_ip = 0;
    plan_name(event, pmu->name, &request->terms, true);
}

static void use_trace(const struct planner *planner, const struct event_request *request)
{
    pmu_list pmus = machine_find_trace(planner->plan->machine, request->name);

    array_each (pmu, &pmus)
        add_trace_event(planner, request, *pmu);
    free(pmus.items);
}

static void use_default_trace(const struct planner *planner)
{
    for (const struct family *const *family = families; *family; family++) {
        if (is_available(planner->plan->machine, (*family)->name)) {
            AUTO_FREE char *name = xstrdup((*family)->name);

            use_trace(planner, &(struct event_request){.name = name});
            return;
        }
    }
    report_no_trace(planner, NOWHERE, "trace PMU to use by default");
}

/* A flag decides, if one names a trace; else the first section that the machine has. */
static const struct event_request *choose(const struct planner *planner)
{
    const event_request_list *traces = &planner->request->traces;
    const struct event_request *chosen = NULL;

    array_each (trace, traces) {
        if (trace->from_flag && chosen)
            problem_error(planner->problems, trace->place, NULL,
                          "%s and %s cannot share a recording. Record them one at a time",
                          chosen->name, trace->name);
        else if (trace->from_flag)
            chosen = trace;
    }
    array_each (trace, traces) {
        if (!chosen && is_available(planner->plan->machine, trace->name))
            chosen = trace;
    }
    return chosen;
}

static void report_none_available(const struct planner *planner)
{
    const event_request_list *traces = &planner->request->traces;
    AUTO_FREE char *wanted = NULL;

    array_each (trace, traces)
        text_join(&wanted, " or ", "%s", trace->name);
    report_no_trace(planner, traces->items[0].place, wanted);
}

void plan_trace(const struct planner *planner)
{
    const struct request *request = planner->request;
    const struct event_request *chosen = choose(planner);

    if (!request->traces.count) {
        if (!request->samples.count)
            use_default_trace(planner);
        return;
    }
    if (!chosen)
        report_none_available(planner);
    else if (!is_available(planner->plan->machine, chosen->name))
        report_no_trace(planner, chosen->place, chosen->name);
    else
        use_trace(planner, chosen);
    if (chosen && !chosen->from_flag && request->traces.count > 1)
        planner->plan->chosen_section = chosen->place;

    array_each (trace, &request->traces) {
        if (trace != chosen && family_of(trace->name))
            check_term_names(family_of(trace->name), &trace->terms, planner->problems);
    }
}
