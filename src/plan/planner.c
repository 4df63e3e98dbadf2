/* The helpers that the planner's steps share. */
#include "src/plan/planner.h"

#include "pmu/base/text.h"

#include <ctype.h>

struct source_location planner_snapshot_location(const struct record_options *options)
{
    if (options->snapshot.on)
        return options->snapshot.location;
    if (options->snapshot_on.text)
        return options->snapshot_on.location;
    if (options->max_snapshots.value)
        return options->max_snapshots.location;
    return options->split.on && !options->switch_output.on ? options->split.location : NO_LOCATION;
}

struct source_location planner_aux_sample_location(const struct request *request)
{
    if (request->options.aux_sample.on)
        return request->options.aux_sample.location;
    array_each (sample, &request->samples) {
        const struct setting *term = setting_find(&sample->terms, "aux-sample-size");
        uint64_t size;

        if (term && number_parse(term->value ?: "", &size) && size)
            return term->location;
    }
    return NO_LOCATION;
}

enum trace_mode planner_trace_mode(const struct planner *planner)
{
    if (option_is_given(planner_snapshot_location(planner->options)))
        return MODE_SNAPSHOT;
    if (option_is_given(planner_aux_sample_location(planner->request)))
        return MODE_SAMPLES;
    return planner->plan->family && planner->options->overwrite.on ? MODE_SNAPSHOT : MODE_FULL;
}

bool planner_require_family(const struct planner *planner, struct source_location location,
                            const char *key, bool capable, const char *reason)
{
    const struct family *family = planner->plan->family;

    if (!family)
        return problem_error(planner->problems, location, key,
                             "%s needs a trace, but there are only sampled events. Add a trace "
                             "with -e, or leave the option out",
                             key);
    return capable || problem_error(planner->problems, location, key, "%s %s. Leave %s out",
                                    family->name, reason, key);
}

void planner_set_context(const struct planner *planner, bool per_cpu)
{
    /* A single thread's trace is already in order, so perf decodes it without time by default. */
    const bool timed = per_cpu || planner->request->samples.count || planner->options->timestamp.on;

    planner->plan->context =
        (struct trace_context){planner->plan->machine, per_cpu, timed, planner_trace_mode(planner),
                               planner->plan->target.threads};
}

void planner_restrict_cpus(struct event_config *config, const struct cpuset *cpus)
{
    if (config->cpus_known)
        cpuset_intersect(&config->cpus, cpus);
    else
        config->cpus = *cpus;
    config->cpus_known = true;
}

struct planned_event *planner_add_event(struct plan *plan, enum event_role role,
                                        const struct pmu *pmu, struct source_location location)
{
    struct planned_event *event = array_push(&plan->events);

    event->role = role;
    event_config_init(&event->config, pmu, location);
    event->attr.fields.type = pmu ? pmu->type : PERF_TYPE_SOFTWARE;
    event->cpu_wide = plan->target.kind == TARGET_ALL_TASKS;
    if (plan->host.known[HOST_ONLINE_CPUS])
        planner_restrict_cpus(&event->config, &plan->host.online);
    /* Sideband stays on all CPUs: a task that is traced on one CPU may call mmap on another. */
    if (plan->target.has_cpus && role != ROLE_SIDEBAND)
        planner_restrict_cpus(&event->config, &plan->target.cpus);
    return event;
}

void planner_apply_modifiers(const struct planner *planner, struct planned_event *event,
                             const struct modifiers *modifiers)
{
    const struct plan *plan = planner->plan;
    const bool by_modifier = modifiers->scope || modifiers->hypervisor;
    const struct scope_option requested =
        by_modifier ? (struct scope_option){modifiers->scope, event->config.location}
                    : planner->options->scope;
    const bool is_default = !by_modifier && !requested.value;
    const enum scope scope = !is_default                ? requested.value
                             : plan->permissions.kernel ? SCOPE_BOTH
                                                        : SCOPE_USER;
    struct perf_event_attr *attr = &event->attr.fields;

    attr->exclude_user = !(scope & SCOPE_USER);
    attr->exclude_kernel = !(scope & SCOPE_KERNEL);
    attr->exclude_hv = !modifiers->hypervisor && !(is_default && scope == SCOPE_BOTH);
    attr->exclude_host = modifiers->guest && !modifiers->host;
    /* The kernel refuses a PEBS event without exclude_guest. */
    attr->exclude_guest =
        !modifiers->guest && (modifiers->host || modifiers->precise || modifiers->most_precise);
    attr->precise_ip = modifiers->precise & 3;

    if ((scope & SCOPE_KERNEL) && !plan->permissions.kernel && plan->permissions.events)
        permissions_deny(
            &plan->permissions, planner->problems, requested.location, "scope",
            "tracing the kernel needs CAP_PERFMON while kernel.perf_event_paranoid is %d. "
            "Use --scope user, lower that sysctl to 1, or run as root",
            plan->host.paranoid);
}

void planner_require_perfmon(const struct planner *planner, struct source_location location,
                             const char *term, const char *what)
{
    const struct permissions *permissions = &planner->plan->permissions;

    if (!permissions->kernel && permissions->events)
        permissions_deny(permissions, planner->problems, location, term,
                         "%s needs CAP_PERFMON while kernel.perf_event_paranoid is %d. Run as "
                         "root, or lower that sysctl to 1",
                         what, planner->plan->host.paranoid);
}

void planner_name_event(struct planned_event *event, const char *name, const setting_list *terms,
                        bool with_slashes)
{
    static const char *const scope_letters[] = {"h", "u", "k", ""};
    AUTO_FREE char *letters = xasprintf("%s%.*s", scope_letters[planned_event_scope(event)],
                                        (int)event->attr.fields.precise_ip, "ppp");
    AUTO_FREE char *list = xstrdup("");

    array_each (term, terms) {
        AUTO_FREE char *key = xstrdup(term->name);

        for (char *letter = key; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        text_join(&list, ",", "%s%s%s", key, term->value ? "=" : "", term->value ?: "");
    }
    if (event->config.label)
        event->name = xstrdup(event->config.label);
    else if (with_slashes || *list)
        event->name = xasprintf("%s/%s/%s", name, list, letters);
    else
        event->name = xasprintf("%s%s%s", name, *letters ? ":" : "", letters);
}

struct resolver planner_resolver(const struct planner *planner, struct source_location location,
                                 const char *key)
{
    static const pid_list none = {0};
    const struct plan *plan = planner->plan;
    const enum scope scope = planned_event_scope(plan->events.items);

    return (struct resolver){
        .processes = plan->permissions.is_this_machine ? &plan->target.ids : &none,
        .command = plan->target.ids.count ? NULL : planner->request->command,
        .is_this_machine = plan->permissions.is_this_machine,
        .user_space = scope & SCOPE_USER,
        .kernel = scope & SCOPE_KERNEL,
        .location = location,
        .key = key,
        .problems = planner->problems,
    };
}
