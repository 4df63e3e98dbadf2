/* Chooses the trace source among those that the request offers, and plans its events. */
#include "src/plan/planner.h"

#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "src/plan/diagnosis.h"

static bool is_available(struct machine *machine, const char *name)
{
    pmu_list pmus = machine_find_trace(machine, name);
    const bool available = pmus.count && pmus.items[0]->family;

    free(pmus.items);
    return available;
}

/* What the machine can do in place of what was wanted. The caller frees it. */
static char *alternatives(struct machine *machine)
{
    AUTO_FREE char *hardware = NULL;
    char *advice = NULL;

    for (const struct family *const *family = families; *family; family++) {
        if (!is_available(machine, (*family)->name))
            continue;
        if ((*family)->builtin_files)
            text_append(&advice, "To trace in software, use -e %s//. ", (*family)->name);
        else
            text_join(&hardware, ", ", "%s", (*family)->name);
    }
    if (hardware) {
        free(advice);
        return xasprintf("It can trace with: %s", hardware);
    }
    text_append(&advice, "To sample instead, use -e cpu-clock");
    return advice;
}

/* `wanted` has one or more names, with " or " between them. */
static void report_no_trace(const struct planner *planner, struct place place, const char *wanted)
{
    struct machine *machine = planner->plan->machine;
    AUTO_FREE char *advice = alternatives(machine);
    AUTO_FREE char *names = xstrdup(wanted);
    AUTO_FREE char *reasons = xstrdup("");

    for (char *rest = names, *name; (name = strsep(&rest, " "));) {
        AUTO_FREE char *reason = family_of(name) && !is_available(machine, family_of(name)->name)
                                     ? explain_absence(machine, family_of(name))
                                     : NULL;

        if (reason && !strstr(reasons, reason))
            text_append(&reasons, "As for %s, %s. ", name, reason);
    }
    problem_error(planner->problems, place, NULL, "%s has no %s. %s%s", machine_name(machine),
                  wanted, reasons, advice);
}

/* The family can leave no choice between buffers per CPU and per thread. */
static void settle_context(const struct planner *planner, const struct family *family)
{
    const struct flag_option *per_thread = &planner->options->per_thread;
    const bool must_be_per_thread = family->target == TRACES_THREADS;

    planner->plan->family = family;
    if (family->target == TRACES_IN_SOFTWARE)
        planner->plan->context = (struct trace_context){planner->plan->machine, .timed = true,
                                                        .mode = asked_mode(planner->options)};
    if (family->target == TRACES_TASKS || family->target == TRACES_IN_SOFTWARE)
        return;
    if (is_given(per_thread->place) && per_thread->on != must_be_per_thread)
        problem_error(planner->problems, per_thread->place, "per_thread",
                      must_be_per_thread
                          ? "%s does not show which thread ran, so it needs a buffer per thread. "
                            "Leave per_thread out"
                          : "%s traces a device and cannot follow a thread. Leave per_thread out",
                      family->name);
    plan_context(planner, !must_be_per_thread);
}

static void aim_at_device(const struct planner *planner, struct planned_event *event,
                          const struct modifiers *modifiers)
{
    const struct access *access = &planner->plan->access;
    const struct scope_option *scope = &planner->options->scope;
    struct event_config *config = &event->config;
    const int cpu = cpuset_next(&config->cpus, 0);

    event->cpu_wide = true;
    config->cpus = (struct cpuset){0};
    if (cpu != NO_CPU)
        cpuset_add(&config->cpus, cpu);
    if (modifiers->scope || modifiers->hypervisor || modifiers->guest || modifiers->host)
        problem_error(planner->problems, config->place, "scope",
                      "%s traces a device, which knows no user or kernel. Leave the modifiers out",
                      config->pmu->name);
    else if (scope->value && scope->value != SCOPE_BOTH)
        problem_warning(planner->problems, scope->place, "scope",
                        "the scope has no effect on %s, which traces a device", config->pmu->name);
    if (!access->cpu_wide && access->events)
        access_refuse(access, planner->problems, config->place, NULL,
                      "%s traces all tasks, which needs CAP_PERFMON while "
                      "kernel.perf_event_paranoid is %d. Run as root, or lower the level to 0",
                      config->pmu->name, planner->plan->host.paranoid);
}

static void aim_in_software(const struct planner *planner, struct planned_event *event,
                            const struct modifiers *modifiers)
{
    const struct scope_option asked =
        modifiers->scope ? (struct scope_option){modifiers->scope, event->config.place}
                         : planner->options->scope;
    const char *name = event->config.pmu->name;

    event->attr.fields.exclude_kernel = event->attr.fields.exclude_hv = 1;
    if (asked.value == SCOPE_KERNEL)
        problem_error(planner->problems, asked.place, "scope",
                      "%s cannot trace the kernel. Use the scope user", name);
    else if (asked.value == SCOPE_BOTH)
        problem_warning(planner->problems, asked.place, "scope", "%s traces user space alone",
                        name);
    array_each (sample, &planner->request->samples)
        problem_error(planner->problems, sample->place, NULL,
                      "%s cannot go beside %s, which runs the code from a copy at other addresses. "
                      "Record them one at a time",
                      sample->name, name);
}

static void require_perfmon(const struct planner *planner, struct place place, const char *term,
                            const char *what)
{
    const struct access *access = &planner->plan->access;

    if (!access->kernel && access->events)
        access_refuse(
            access, planner->problems, place, term,
            "%s needs CAP_PERFMON while kernel.perf_event_paranoid is %d. Run as root, or "
            "lower the level to 1",
            what, planner->plan->host.paranoid);
}

static void check_privileges(const struct planner *planner, const struct event_config *config)
{
    const struct family *family = config->pmu->family;

    if (family->needs_perfmon)
        require_perfmon(planner, config->place, NULL, family->name);
    for (const struct term_rule *rule = family->terms; rule && rule->name; rule++) {
        if (rule->needs_perfmon && event_config_get(config, rule->name))
            require_perfmon(planner, event_config_place(config, rule->name), rule->name,
                            rule->name);
    }
}

/* -c applies to a trace that samples. -F does only when it could mean nothing else. */
static void take_rate_options(const struct planner *planner, struct event_config *config)
{
    const struct record_options *options = planner->options;
    const bool alone = !planner->request->samples.count;

    if (options->period.value && (alone || config->pmu->family->has_period)) {
        config->period = options->period.value;
        config->rate_place = options->period.place;
    } else if (options->frequency.value && alone) {
        config->frequency = options->frequency.value;
        config->rate_place = options->frequency.place;
    }
}

static void add_trace_event(const struct planner *planner, const struct event_request *request,
                            const struct pmu *pmu)
{
    struct plan *plan = planner->plan;
    struct planned_event *event = plan_add_event(plan, ROLE_TRACE, pmu, request->place);
    struct event_config *config = &event->config;

    if (pmu->family->target == TRACES_ITS_DEVICE)
        aim_at_device(planner, event, &request->modifiers);
    else if (pmu->family->target == TRACES_IN_SOFTWARE)
        aim_in_software(planner, event, &request->modifiers);
    else
        plan_modifiers(planner, event, &request->modifiers);
    take_rate_options(planner, config);
    validate_trace(config, &request->terms, &plan->context, planner->problems);
    check_privileges(planner, config);
    event->attr.fields.sample_period = pmu->family->has_period ? config->period : 1;
    event->attr.fields.sample_type = pmu->family->sample_type | config->sample_type;
    event->attr.fields.precise_ip = 0;
    plan_name(event, pmu->name, &request->terms, true);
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

/* Drops the PMUs that cannot be used, or that the settings do not mean. */
static void select_pmus(const struct planner *planner, const struct event_request *request,
                        pmu_list *pmus)
{
    const struct family *family = pmus->items[0]->family;
    size_t meant = 0, kept = 0;

    array_each (pmu, pmus)
        meant += family->is_meant && family->is_meant(*pmu, &request->terms);
    if (meant > 1)
        problem_error(planner->problems, request->place, NULL,
                      "these settings fit %zu %s PMUs. Name the one that you mean, such as %s",
                      meant, family->name, pmus->items[0]->name);

    /* If none is meant they all stay, so that each says what it would accept. */
    array_each (pmu, pmus) {
        if (has_online_cpu(planner->plan, *pmu) &&
            (!meant || family->is_meant(*pmu, &request->terms)))
            pmus->items[kept++] = *pmu;
    }
    pmus->count = kept;
    if (!kept && planner->plan->target.has_cpus)
        problem_error(planner->problems, planner->options->cpus.place, "cpu",
                      "none of these CPUs has %s. See \"auxcap list\" for its CPUs", request->name);
    else if (!kept)
        problem_error(planner->problems, request->place, NULL,
                      "no online CPU has %s. Bring one online, or load its driver", request->name);
}

static void warn_of_untraced_cpus(const struct plan *plan, struct place place,
                                  struct problems *problems)
{
    struct cpuset untraced = plan->target.has_cpus ? plan->target.cpus : plan->host.online;

    array_each (event, &plan->events)
        cpuset_remove(&untraced, &event->config.cpus);
    if (!plan->events.count || !cpuset_count(&untraced) ||
        plan->family->target == TRACES_ITS_DEVICE)
        return;

    AUTO_FREE char *list = cpuset_text(&untraced);
    problem_warning(problems, place, NULL,
                    "what runs on CPU%s %s is not traced. Keep the command off with taskset",
                    plural(cpuset_count(&untraced)), list);
}

static void use_trace(const struct planner *planner, const struct event_request *request)
{
    pmu_list pmus = machine_find_trace(planner->plan->machine, request->name);

    settle_context(planner, pmus.items[0]->family);
    select_pmus(planner, request, &pmus);
    array_each (pmu, &pmus)
        add_trace_event(planner, request, *pmu);
    free(pmus.items);
}

static void use_default_trace(const struct planner *planner)
{
    for (const struct family *const *family = families; *family; family++) {
        if ((*family)->by_default && is_available(planner->plan->machine, (*family)->name)) {
            AUTO_FREE char *name = xstrdup((*family)->name);

            use_trace(planner, &(struct event_request){.name = name});
            return;
        }
    }
    report_no_trace(planner, NOWHERE, "intel_pt or cs_etm or arm_spe");
}

/* A flag decides, if one names a trace; else the first section that the machine has. */
static const struct event_request *choose(const struct planner *planner)
{
    const event_request_list *traces = &planner->request->traces;

    array_each (trace, traces) {
        if (trace->from_flag)
            return trace;
    }
    array_each (trace, traces) {
        if (is_available(planner->plan->machine, trace->name))
            return trace;
    }
    return NULL;
}

/* Two PMUs of a family can have different settings, if each is asked for by its own name. */
static bool goes_with(const struct event_request *trace, const struct event_request *chosen)
{
    const struct family *family = family_of(trace->name);

    return family && family == family_of(chosen->name) && !family->is_meant &&
           !same_name(family->name, trace->name) && !same_name(family->name, chosen->name) &&
           !same_name(trace->name, chosen->name);
}

static void use_if_available(const struct planner *planner, const struct event_request *trace)
{
    if (is_available(planner->plan->machine, trace->name))
        use_trace(planner, trace);
    else
        report_no_trace(planner, trace->place, trace->name);
}

static void consider_other(const struct planner *planner, const struct event_request *trace,
                           const struct event_request *chosen)
{
    const bool joins = chosen && goes_with(trace, chosen);

    if (joins && (trace->from_flag || is_available(planner->plan->machine, trace->name)))
        use_if_available(planner, trace);
    else if (chosen && trace->from_flag)
        problem_error(planner->problems, trace->place, NULL,
                      "%s and %s cannot share a recording. Record them one at a time", chosen->name,
                      trace->name);
    else if (family_of(trace->name))
        check_term_names(family_of(trace->name), &trace->terms, planner->problems);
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

    if (chosen)
        use_if_available(planner, chosen);
    else if (request->traces.count)
        report_none_available(planner);
    else if (!request->samples.count)
        use_default_trace(planner);
    if (chosen && !chosen->from_flag && request->traces.count > 1)
        planner->plan->chosen_section = chosen->place;

    array_each (trace, &request->traces) {
        if (trace != chosen)
            consider_other(planner, trace, chosen);
    }
    warn_of_untraced_cpus(planner->plan, chosen ? chosen->place : NOWHERE, planner->problems);
}
