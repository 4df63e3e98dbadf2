/* Chooses the trace source among those that the request offers, and plans its events. */
#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "src/plan/diagnosis.h"
#include "src/plan/steps.h"

/* Advice on what the machine can record instead. The caller frees the text. */
static char *suggest_alternatives(struct machine *machine)
{
    AUTO_FREE char *hardware = NULL;
    char *advice = NULL;

    for (const struct family *const *family = families; *family; family++) {
        if (!diagnosis_can_trace(machine, (*family)->name))
            continue;
        if ((*family)->builtin_files)
            text_append(&advice, "To trace in software, use -e %s//. ", (*family)->name);
        else
            text_join(&hardware, ", ", "%s", (*family)->name);
    }
    if (hardware) {
        free(advice);
        return xasprintf("The machine can trace with: %s", hardware);
    }
    text_append(&advice, "To sample instead, use -e cpu-clock");
    return advice;
}

/* `wanted` has one or more names, with " or " between them. */
static void report_no_trace(const struct planner *planner, struct source_location location,
                            const char *wanted)
{
    struct machine *machine = planner->plan->machine;
    AUTO_FREE char *advice = suggest_alternatives(machine);
    AUTO_FREE char *names = xstrdup(wanted);
    AUTO_FREE char *reasons = xstrdup("");

    for (char *rest = names, *name; (name = strsep(&rest, " "));) {
        AUTO_FREE char *reason =
            family_of(name) && !diagnosis_can_trace(machine, family_of(name)->name)
                ? diagnosis_why_missing(machine, family_of(name))
                : NULL;

        if (reason && !strstr(reasons, reason))
            text_append(&reasons, ". %s is unavailable because %s", name, reason);
    }
    problem_error(planner->problems, location, NULL, "%s has no %s. %s%s", machine_name(machine),
                  wanted, advice, reasons);
}

/* Some families support only per-CPU buffers, or only per-thread buffers. */
static void set_family(const struct planner *planner, const struct family *family)
{
    const struct flag_option *per_thread = &planner->options->per_thread;
    const bool must_be_per_thread = family->caps.target == TRACES_THREADS;

    planner->plan->family = family;
    planner->plan->context.mode = planner_trace_mode(planner);
    /* Without perf events, auxcap keeps a buffer for each thread and timestamps every record. */
    if (family->caps.without_perf_events)
        planner->plan->context = (struct trace_context){planner->plan->machine, .timed = true,
                                                        .mode = planner_trace_mode(planner)};
    if (family->caps.target == TRACES_TASKS)
        return;
    if (option_is_given(per_thread->location) && per_thread->on != must_be_per_thread)
        problem_error(planner->problems, per_thread->location, "per_thread",
                      must_be_per_thread
                          ? "%s does not show which thread ran, so it needs a buffer per thread. "
                            "Leave per_thread out"
                          : "%s traces a device and cannot follow a thread. Leave per_thread out",
                      family->name);
    planner_set_context(planner, !must_be_per_thread);
}

static void target_device(const struct planner *planner, struct planned_event *event,
                          const struct modifiers *modifiers)
{
    const struct permissions *permissions = &planner->plan->permissions;
    const struct scope_option *scope = &planner->options->scope;
    struct event_config *config = &event->config;
    const int cpu = cpuset_next(&config->cpus, 0);

    event->cpu_wide = true;
    config->cpus = (struct cpuset){0};
    if (cpu != NO_CPU)
        cpuset_add(&config->cpus, cpu);
    if (modifiers->scope || modifiers->hypervisor || modifiers->guest || modifiers->host)
        problem_error(planner->problems, config->location, "scope",
                      "%s traces a device, so user space and the kernel cannot be selected. Leave "
                      "the modifiers out",
                      config->pmu->name);
    else if (scope->value && scope->value != SCOPE_BOTH)
        problem_warning(planner->problems, scope->location, "scope",
                        "the scope has no effect on %s, which traces a device", config->pmu->name);
    if (!permissions->cpu_wide && permissions->events)
        permissions_deny(permissions, planner->problems, config->location, NULL,
                         "%s traces all tasks, which needs CAP_PERFMON while "
                         "kernel.perf_event_paranoid is %d. Run as root, or lower that sysctl to 0",
                         config->pmu->name, planner->plan->host.paranoid);
}

static void target_user_space(const struct planner *planner, struct planned_event *event,
                              const struct modifiers *modifiers)
{
    const struct scope_option requested =
        modifiers->scope ? (struct scope_option){modifiers->scope, event->config.location}
                         : planner->options->scope;
    const char *name = event->config.pmu->name;

    event->attr.fields.exclude_kernel = event->attr.fields.exclude_hv = 1;
    if (requested.value == SCOPE_KERNEL)
        problem_error(planner->problems, requested.location, "scope",
                      "%s cannot trace the kernel. Use --scope user", name);
    else if (requested.value == SCOPE_BOTH)
        problem_warning(planner->problems, requested.location, "scope", "%s traces only user space",
                        name);
}

static void check_privileges(const struct planner *planner, const struct event_config *config)
{
    const struct family *family = config->pmu->family;

    if (family->caps.needs_perfmon)
        planner_require_perfmon(planner, config->location, NULL, family->name);
    for (const struct term_rule *rule = family->terms; rule && rule->name; rule++) {
        if (rule->needs_perfmon && event_config_get(config, rule->name))
            planner_require_perfmon(planner, event_config_location(config, rule->name), rule->name,
                                    rule->name);
    }
}

/*
 * -c applies to a trace that samples, such as SPE. Otherwise -c and -F apply to the trace only if
 * there is no other event, and validation then refuses them.
 */
static void apply_rate_options(const struct planner *planner, struct event_config *config)
{
    const struct record_options *options = planner->options;
    const bool is_only_event =
        !planner->request->samples.count && !planner->request->fallbacks.count;

    if (options->period.value && (is_only_event || config->pmu->family->caps.has_period)) {
        config->period = options->period.value;
        config->rate_location = options->period.location;
    } else if (options->frequency.value && is_only_event) {
        config->frequency = options->frequency.value;
        config->rate_location = options->frequency.location;
    }
}

static void refuse_sample_terms(const struct planner *planner, const struct event_request *request)
{
    static const char *const names[] = {"aux-sample-size", "aux-output", "call-graph"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct setting *term = setting_find(&request->terms, names[i]);

        if (term)
            problem_error(
                planner->problems, term->location, term->name,
                "%s applies to a sampled event, not to the trace. Move it to such an event",
                names[i]);
    }
}

static void add_trace_event(const struct planner *planner, const struct event_request *request,
                            const struct pmu *pmu)
{
    struct plan *plan = planner->plan;
    struct planned_event *event = planner_add_event(plan, ROLE_TRACE, pmu, request->location);
    struct event_config *config = &event->config;

    if (pmu->family->caps.target == TRACES_ITS_DEVICE)
        target_device(planner, event, &request->modifiers);
    else if (pmu->family->caps.user_space_only)
        target_user_space(planner, event, &request->modifiers);
    else
        planner_apply_modifiers(planner, event, &request->modifiers);
    apply_rate_options(planner, config);
    validate_trace(config, &request->terms, &plan->context, planner->problems);
    check_privileges(planner, config);
    refuse_sample_terms(planner, request);
    event->attr.fields.exclude_guest |= config->exclude_guest;
    event->attr.fields.sample_period = pmu->family->caps.has_period ? config->period : 1;
    event->attr.fields.sample_type = pmu->family->caps.sample_type | config->sample_type;
    event->attr.fields.precise_ip = 0;
    planner_name_event(event, pmu->name, &request->terms, true);
    if (pmu->family->caveat)
        text_append(&event->name, " [%s]", pmu->family->caveat);
}

static bool has_online_cpu(const struct plan *plan, const struct pmu *pmu)
{
    struct cpuset cpus = pmu->cpus;

    if (plan->host.known[HOST_ONLINE_CPUS])
        cpuset_intersect(&cpus, &plan->host.online);
    if (plan->target.has_cpus)
        cpuset_intersect(&cpus, &plan->target.cpus);
    return pmu->cpus_source == PMU_ON_ALL_CPUS || cpuset_count(&cpus);
}

/* Drops the PMUs that have no usable CPU, or that do not match the terms. */
static void select_pmus(const struct planner *planner, const struct event_request *request,
                        pmu_list *pmus)
{
    const struct family *family = pmus->items[0]->family;
    size_t matching = 0, kept = 0;

    array_each (pmu, pmus)
        matching += family->ops.matches_terms && family->ops.matches_terms(*pmu, &request->terms);
    if (matching > 1)
        problem_error(
            planner->problems, request->location, NULL,
            "these terms are valid for %zu %s PMUs. Name the PMU that you mean, such as %s",
            matching, family->name, pmus->items[0]->name);

    /* If no PMU matches, all are kept, so that each reports the values that it accepts. */
    array_each (pmu, pmus) {
        if (has_online_cpu(planner->plan, *pmu) &&
            (!matching || family->ops.matches_terms(*pmu, &request->terms)))
            pmus->items[kept++] = *pmu;
    }
    pmus->count = kept;
    if (!kept && planner->plan->target.has_cpus)
        problem_error(planner->problems, planner->options->cpus.location, "cpu",
                      "none of these CPUs has %s. See \"auxcap list\" for its CPUs", request->name);
    else if (!kept)
        problem_error(planner->problems, request->location, NULL,
                      "no online CPU has %s. Bring such a CPU online, or load the PMU's driver",
                      request->name);
}

static void warn_of_untraced_cpus(const struct plan *plan, struct source_location location,
                                  struct problems *problems)
{
    struct cpuset untraced = plan->target.has_cpus ? plan->target.cpus : plan->host.online;

    array_each (event, &plan->events)
        cpuset_remove(&untraced, &event->config.cpus);
    if (!plan->events.count || !cpuset_count(&untraced) ||
        plan->family->caps.target == TRACES_ITS_DEVICE)
        return;

    AUTO_FREE char *list = cpuset_text(&untraced);
    problem_warning(problems, location, NULL,
                    "code that runs on CPU%s %s is not traced. Use taskset to run the command on "
                    "the other CPUs",
                    text_plural(cpuset_count(&untraced)), list);
}

static void use_trace(const struct planner *planner, const struct event_request *request)
{
    pmu_list pmus = machine_find_trace(planner->plan->machine, request->name);

    set_family(planner, pmus.items[0]->family);
    select_pmus(planner, request, &pmus);
    array_each (pmu, &pmus)
        add_trace_event(planner, request, *pmu);
    free(pmus.items);
}

/*
 * The machine has none of the `wanted` traces. Returns false if the profile has a fallback, and
 * otherwise reports an error.
 */
static bool handle_no_trace(const struct planner *planner, struct source_location location,
                            const char *wanted)
{
    if (!planner->request->fallbacks.count) {
        report_no_trace(planner, location, wanted);
        return true;
    }
    problem_warning(planner->problems, location, NULL,
                    "%s has no %s, so the profile's fallback event is sampled instead",
                    machine_name(planner->plan->machine), wanted);
    return false;
}

/* The result is that of planner_add_trace(). */
static bool use_default_trace(const struct planner *planner)
{
    AUTO_FREE char *tried = NULL;

    for (const struct family *const *family = families; *family; family++) {
        if (!(*family)->caps.is_default_trace)
            continue;
        if (diagnosis_can_trace(planner->plan->machine, (*family)->name)) {
            AUTO_FREE char *name = xstrdup((*family)->name);

            use_trace(planner, &(struct event_request){.name = name});
            return true;
        }
        text_join(&tried, " or ", "%s", (*family)->name);
    }
    return handle_no_trace(planner, NO_LOCATION, tried);
}

/* A trace named with -e wins. Otherwise the first profile section whose PMU exists is used. */
static const struct event_request *choose_trace(const struct planner *planner)
{
    const event_request_list *traces = &planner->request->traces;

    array_each (trace, traces) {
        if (trace->from_flag)
            return trace;
    }
    array_each (trace, traces) {
        if (diagnosis_can_trace(planner->plan->machine, trace->name))
            return trace;
    }
    return NULL;
}

/* Two PMUs of one family can have different terms, if each PMU is requested by its own name. */
static bool can_share_recording(const struct event_request *trace,
                                const struct event_request *chosen)
{
    const struct family *family = family_of(trace->name);

    return family && family == family_of(chosen->name) && !family->ops.matches_terms &&
           !text_same_name(family->name, trace->name) &&
           !text_same_name(family->name, chosen->name) &&
           !text_same_name(trace->name, chosen->name);
}

static void use_if_available(const struct planner *planner, const struct event_request *trace)
{
    if (diagnosis_can_trace(planner->plan->machine, trace->name))
        use_trace(planner, trace);
    else
        report_no_trace(planner, trace->location, trace->name);
}

static void handle_other_trace(const struct planner *planner, const struct event_request *trace,
                               const struct event_request *chosen)
{
    const bool joins = chosen && can_share_recording(trace, chosen);

    if (joins && (trace->from_flag || diagnosis_can_trace(planner->plan->machine, trace->name)))
        use_if_available(planner, trace);
    else if (chosen && trace->from_flag)
        problem_error(planner->problems, trace->location, NULL,
                      "%s and %s cannot share a recording. Record them one at a time", chosen->name,
                      trace->name);
    else if (family_of(trace->name))
        validate_term_names(family_of(trace->name), &trace->terms, planner->problems);
}

static bool handle_none_available(const struct planner *planner)
{
    const event_request_list *traces = &planner->request->traces;
    AUTO_FREE char *wanted = NULL;

    array_each (trace, traces)
        text_join(&wanted, " or ", "%s", trace->name);
    return handle_no_trace(planner, traces->items[0].location, wanted);
}

bool planner_add_trace(const struct planner *planner)
{
    const struct request *request = planner->request;
    const struct event_request *chosen = choose_trace(planner);
    bool is_settled = true;

    if (chosen)
        use_if_available(planner, chosen);
    else if (request->traces.count)
        is_settled = handle_none_available(planner);
    else if (!request->samples.count || request->fallbacks.count)
        is_settled = use_default_trace(planner);
    if (chosen && !chosen->from_flag && request->traces.count > 1)
        planner->plan->chosen_section = chosen->location;

    array_each (trace, &request->traces) {
        if (trace != chosen)
            handle_other_trace(planner, trace, chosen);
    }
    warn_of_untraced_cpus(planner->plan, chosen ? chosen->location : NO_LOCATION,
                          planner->problems);
    return is_settled;
}
