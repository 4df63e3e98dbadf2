#include "src/plan/planner.h"

#include "pmu/base/text.h"

#include <ctype.h>

const char *planned_pmu_name(const struct planned_event *event)
{
    return event->config.pmu ? event->config.pmu->name : "software";
}

enum scope planned_scope(const struct planned_event *event)
{
    return (event->attr.fields.exclude_user ? 0 : SCOPE_USER) |
           (event->attr.fields.exclude_kernel ? 0 : SCOPE_KERNEL);
}

static bool any_event_has(const struct plan *plan, enum event_role role, enum scope scope)
{
    array_each (event, &plan->events) {
        const bool is_device =
            role == ROLE_TRACE && plan->family && plan->family->target == TRACES_ITS_DEVICE;

        if (event->role == role && !is_device && (planned_scope(event) & scope))
            return true;
    }
    return false;
}

bool plan_is_software(const struct plan *plan)
{
    return plan->family && plan->family->target == TRACES_IN_SOFTWARE;
}

bool is_trigger(const struct planned_event *event)
{
    return event->role == ROLE_PROBE && !event->in_trace_group;
}

bool plan_covers_kernel(const struct plan *plan)
{
    return any_event_has(plan, ROLE_TRACE, SCOPE_KERNEL) ||
           any_event_has(plan, ROLE_SAMPLE, SCOPE_KERNEL);
}

void plan_context(const struct planner *planner, bool per_cpu)
{
    /* One thread's trace is in order as it is, and perf decodes it without time unless told. */
    const bool timed = per_cpu || planner->request->samples.count || planner->options->timestamp.on;

    planner->plan->context = (struct trace_context){planner->plan->machine, per_cpu, timed,
                                                    asked_mode(planner->options)};
}

static void keep_to_cpus(struct event_config *config, const struct cpuset *cpus)
{
    if (config->cpus_known)
        cpuset_intersect(&config->cpus, cpus);
    else
        config->cpus = *cpus;
    config->cpus_known = true;
}

struct planned_event *plan_add_event(struct plan *plan, enum event_role role, const struct pmu *pmu,
                                     struct place place)
{
    struct planned_event *event = array_push(&plan->events);

    event->role = role;
    event_config_init(&event->config, pmu, place);
    event->attr.fields.type = pmu ? pmu->type : PERF_TYPE_SOFTWARE;
    event->cpu_wide = plan->target.kind == TARGET_ALL_TASKS;
    if (plan->host.known[HOST_ONLINE_CPUS])
        keep_to_cpus(&event->config, &plan->host.online);
    /* A task that is traced on one CPU may have mapped its code on another. */
    if (plan->target.has_cpus && role != ROLE_SIDEBAND)
        keep_to_cpus(&event->config, &plan->target.cpus);
    return event;
}

void plan_modifiers(const struct planner *planner, struct planned_event *event,
                    const struct modifiers *modifiers)
{
    const struct plan *plan = planner->plan;
    const bool by_modifier = modifiers->scope || modifiers->hypervisor;
    const struct scope_option asked =
        by_modifier ? (struct scope_option){modifiers->scope, event->config.place}
                    : planner->options->scope;
    const bool is_default = !by_modifier && !asked.value;
    const enum scope scope = !is_default           ? asked.value
                             : plan->access.kernel ? SCOPE_BOTH
                                                   : SCOPE_USER;
    struct perf_event_attr *attr = &event->attr.fields;

    attr->exclude_user = !(scope & SCOPE_USER);
    attr->exclude_kernel = !(scope & SCOPE_KERNEL);
    attr->exclude_hv = !modifiers->hypervisor && !(is_default && scope == SCOPE_BOTH);
    attr->exclude_host = modifiers->guest && !modifiers->host;
    /* Intel's precise sampling is refused unless it leaves guests out. */
    attr->exclude_guest = !modifiers->guest && (modifiers->host || modifiers->precise);
    attr->precise_ip = modifiers->precise & 3;

    if ((scope & SCOPE_KERNEL) && !plan->access.kernel && plan->access.events)
        access_refuse(
            &plan->access, planner->problems, asked.place, "scope",
            "tracing the kernel needs CAP_PERFMON while kernel.perf_event_paranoid is %d. "
            "Use the scope user, lower the level to 1, or run as root",
            plan->host.paranoid);
}

void plan_name(struct planned_event *event, const char *name, const setting_list *terms,
               bool with_slashes)
{
    static const char *const scope_letters[] = {"h", "u", "k", ""};
    AUTO_FREE char *letters = xasprintf("%s%.*s", scope_letters[planned_scope(event)],
                                        (int)event->attr.fields.precise_ip, "ppp");
    AUTO_FREE char *list = xstrdup("");

    array_each (term, terms) {
        AUTO_FREE char *key = xstrdup(term->name);

        for (char *letter = key; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        text_join(&list, ",", "%s%s%s", key, term->value ? "=" : "", text_or(term->value, ""));
    }
    if (event->config.label)
        event->name = xstrdup(event->config.label);
    else if (with_slashes || *list)
        event->name = xasprintf("%s/%s/%s", name, list, letters);
    else
        event->name = xasprintf("%s%s%s", name, *letters ? ":" : "", letters);
}

static struct planned_event *add_dummy(struct plan *plan)
{
    struct planned_event *event = plan_add_event(plan, ROLE_SIDEBAND, NULL, NOWHERE);

    event->name = xstrdup("dummy:u");
    event->config.words[0] = PERF_COUNT_SW_DUMMY;
    event->attr.fields.sample_period = 1;
    event->attr.fields.exclude_kernel = event->attr.fields.exclude_hv = 1;
    return event;
}

static enum switch_records choose_switches(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const struct flag_option *asked = &planner->options->switch_events;
    const bool needed = plan->context.per_cpu && any_event_has(plan, ROLE_TRACE, SCOPE_BOTH) &&
                        plan->family->time_term &&
                        event_config_get(&plan->events.items[0].config, plan->family->time_term);

    if (!(is_given(asked->place) ? asked->on : needed)) {
        if (needed)
            problem_warning(planner->problems, asked->place, "switch_events",
                            "without context switches, a decoder cannot tell which thread ran");
        return SWITCHES_NONE;
    }
    if (plan->target.kind == TARGET_ALL_TASKS)
        return SWITCHES_CPU_WIDE;
    /* Only a trace of the kernel runs through the switch itself and has to know the other side. */
    if (needed && plan->access.cpu_wide && any_event_has(plan, ROLE_TRACE, SCOPE_KERNEL))
        return SWITCHES_CPU_WIDE;
    return SWITCHES_PER_TASK;
}

static void plan_sideband(const struct planner *planner)
{
    struct plan *plan = planner->plan;

    plan->switches = plan_is_software(plan) ? SWITCHES_NONE : choose_switches(planner);

    struct perf_event_attr *tracker = &add_dummy(plan)->attr.fields;
    tracker->mmap = tracker->mmap2 = tracker->comm = tracker->comm_exec = tracker->task = 1;
    tracker->context_switch = plan->switches == SWITCHES_PER_TASK;
    if (plan->switches == SWITCHES_CPU_WIDE) {
        struct planned_event *switches = add_dummy(plan);

        switches->attr.fields.context_switch = 1;
        switches->cpu_wide = true;
        if (plan->target.has_cpus)
            keep_to_cpus(&switches->config, &plan->target.cpus);
    }
    /* The kernel rewrites its own code, and a decoder has to keep up. */
    if (plan->context.per_cpu && plan->access.cpu_wide &&
        any_event_has(plan, ROLE_TRACE, SCOPE_KERNEL) && !plan->family->has_period) {
        struct planned_event *patches = add_dummy(plan);

        patches->attr.fields.text_poke = patches->attr.fields.ksymbol = 1;
        patches->cpu_wide = patches->optional = true;
    }
}

/* Older readers refuse a larger attr than their own, so it grows only for a word that is in use. */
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

/* All events get the same trailer. */
static uint64_t shared_sample_type(const struct plan *plan)
{
    uint64_t type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;

    if (plan->context.timed)
        type |= PERF_SAMPLE_TIME;
    if (plan->context.per_cpu || (plan->family && (plan->family->sample_type & PERF_SAMPLE_CPU)))
        type |= PERF_SAMPLE_CPU;
    return type;
}

static bool starts_with_exec(const struct plan *plan, const struct planned_event *event)
{
    /* A breakpoint is opened only after the exec, which settles its address. */
    return plan->target.kind == TARGET_COMMAND && !event->cpu_wide &&
           event->attr.fields.type != PERF_TYPE_BREAKPOINT &&
           (event->role == ROLE_SIDEBAND || !plan->options->delay.value);
}

/* It follows aux_sample_size, and the system's header may not have it yet. */
static void attr_set_aux_action(union event_attr *attr, uint32_t action)
{
    memcpy((char *)attr + offsetof(struct perf_event_attr, aux_sample_size) + sizeof(uint32_t),
           &action, sizeof action);
}

/* On a hybrid CPU, -C can leave one kind of core with nothing to do. */
static void drop_idle_events(const struct planner *planner)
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
        problem_error(planner->problems, planner->options->cpus.place, "cpu",
                      "none of these CPUs has the event. See \"auxcap list\" for each PMU's CPUs");
}

static void finish_attrs(struct plan *plan)
{
    const uint32_t size = attr_size(plan);

    array_each (event, &plan->events) {
        struct perf_event_attr *attr = &event->attr.fields;

        attr->size = size;
        if (event->role != ROLE_PROBE)
            attr->sample_type |= shared_sample_type(plan);
        attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
        attr->sample_id_all = 1;
        attr->enable_on_exec = starts_with_exec(plan, event);
        /* Were sideband enabled later, a thread that is being made could miss that. */
        attr->disabled = event->role != ROLE_SIDEBAND || attr->enable_on_exec;
        attr->inherit =
            plan->context.per_cpu && !event->cpu_wide && plan->target.kind != TARGET_THREADS;
        attr_set_aux_action(&event->attr, event->config.aux_action);
        for (unsigned word = 0; word < CONFIG_WORDS; word++)
            event->attr.words[attr_config_index(word)] = event->config.words[word];
    }
}

static void warn_of_unknowns(const struct plan *plan, struct problems *problems)
{
    const bool *known = plan->host.known;
    AUTO_FREE char *unknown = NULL;

    if (!known[HOST_ONLINE_CPUS])
        text_join(&unknown, ", ", "online CPUs");
    if (!known[HOST_PAGE_SIZE])
        text_join(&unknown, ", ", "page size");
    if (!known[HOST_PARANOID])
        text_join(&unknown, ", ", "paranoid level");
    if (!known[HOST_MLOCK_KB] || !known[HOST_MEMLOCK_LIMIT])
        text_join(&unknown, ", ", "lock limits");
    if (unknown)
        problem_warning(problems, IN_FILE(machine_name(plan->machine)), NULL,
                        "these are unknown and went unchecked: %s.%s", unknown,
                        plan->access.certain ? "" : " \"auxcap list --export\" includes them");
}

static void check_access(const struct plan *plan, struct problems *problems)
{
    AUTO_FREE char *refusal =
        plan->access.events ? NULL : access_explain_refusal(&plan->access, &plan->host);

    if (refusal)
        access_refuse(&plan->access, problems, NOWHERE, NULL, "%s", refusal);
    warn_of_unknowns(plan, problems);
}

void plan_build(struct plan *plan, const struct request *request, struct machine *machine,
                struct problems *problems)
{
    const struct planner planner = {plan, request, &request->options, problems};
    const struct sysfs *sysfs = machine_sysfs(machine);

    *plan =
        (struct plan){.machine = machine, .host = host_read(sysfs), .options = &request->options};
    plan->access = access_of(&plan->host, sysfs_is_live(sysfs));
    plan_context(&planner, !request->options.per_thread.on);

    plan_target(&planner);
    plan_trace(&planner);
    array_each (sample, &request->samples)
        plan_sample(&planner, sample);
    drop_idle_events(&planner);
    if (plan->events.count) {
        check_target(&planner);
        plan_mode(&planner);
        plan_filters(&planner);
        plan_sideband(&planner);
        plan_probes(&planner);
        finish_attrs(plan);
    }
    if (!plan_is_software(plan))
        plan_buffers(&planner);
    if (plan->events.count)
        plan_mode_sizes(&planner);
    if (plan->events.count && !plan_is_software(plan))
        check_access(plan, problems);
}

void plan_free(struct plan *plan)
{
    array_each (event, &plan->events) {
        free(event->name);
        event_config_free(&event->config);
        code_place_free(&event->probe.place);
    }
    array_each (filter, &plan->filters)
        code_place_free(&filter->place);
    free(plan->filters.items);
    free(plan->filter_text);
    free(plan->target.ids.items);
    free(plan->events.items);
    *plan = (struct plan){0};
}
