/* Plans the events that fire at a function: for a snapshot, or to pause and resume the trace. */
#include "pmu/base/text.h"
#include "src/plan/call_registers.h"
#include "src/plan/exits/exits.h"
#include "src/plan/probe_kind.h"
#include "src/plan/steps.h"

#include <linux/hw_breakpoint.h>

/* The sample tells which call the hit belongs to. A return probe knows that by itself. */
static void sample_call_state(struct perf_event_attr *attr)
{
    attr->sample_regs_user = CALL_REGISTERS;
    attr->sample_stack_user =
        CALL_REGISTER_STACK != 0 && CALL_REGISTER_LINK == 0 ? sizeof(uint64_t) : 0;
    attr->sample_type |= (attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0) |
                         (attr->sample_stack_user ? PERF_SAMPLE_STACK_USER : 0);
}

static struct planned_event *add_event(struct plan *plan, const struct probe_site *site,
                                       bool is_breakpoint, bool has_return_probe)
{
    const struct probe *probe = &site->probe;
    struct planned_event *event = planner_add_event(plan, ROLE_PROBE, NULL, site->location);
    struct perf_event_attr *attr = &event->attr.fields;

    event->probe = *probe;
    event->probe.code.name = xstrdup(probe->code.name);
    event->probe.code.path = probe->code.path ? xstrdup(probe->code.path) : NULL;
    event->name =
        xasprintf("%s%s", probe->code.name, probe->action == PROBE_CALL_ENDS ? "%return" : "");
    event->in_trace_group = probe->action == PROBE_PAUSE || probe->action == PROBE_RESUME;
    if (event->in_trace_group)
        event->config.aux_action = probe->action == PROBE_PAUSE ? AUX_PAUSE : AUX_RESUME;

    attr->type = is_breakpoint ? PERF_TYPE_BREAKPOINT : PERF_TYPE_TRACEPOINT;
    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr->wakeup_events = probe->action != PROBE_CALL_BEGINS;
    attr->exclude_kernel = attr->exclude_hv = probe->code.path != NULL;
    if ((probe->action == PROBE_CALL_BEGINS || probe->action == PROBE_CALL_ENDS) &&
        !has_return_probe)
        sample_call_state(attr);
    if (is_breakpoint) {
        attr->bp_type = HW_BREAKPOINT_X;
        /* bp_len: x86 requires this value, and Arm changes it to 4. */
        event->config.words[2] = sizeof(long);
        attr->remove_on_exec = 1; /* the address is valid only in this program */
    }
    return event;
}

/* One uprobe serves all the exits, because the kernel takes long to remove each tracepoint. */
static void add_events(struct plan *plan, const probe_site_list *sites, bool are_breakpoints)
{
    struct planned_event *last = NULL;
    bool has_return_probe = false;

    array_each (site, sites)
        has_return_probe |= site->probe.is_return_probe;
    array_each (site, sites) {
        if (!are_breakpoints && last && last->probe.action == site->probe.action)
            *array_push(&last->probe.more_offsets) = site->probe.code.start;
        else
            last = add_event(plan, site, are_breakpoints, has_return_probe);
    }
}

/* A site borrows the strings of `code`. */
static struct probe *add_site(probe_site_list *sites, const struct resolver *resolver,
                              enum probe_action action, const struct code_range *code)
{
    struct probe_site *site = array_push(sites);

    *site =
        (struct probe_site){{.action = action, .code = *code}, resolver->location, resolver->key};
    return &site->probe;
}

static bool is_go_program(const struct dso *dso)
{
    return dso_has_or_imports(dso, "runtime.main");
}

/* These read return addresses from the stack, and abort at the address of a return probe. */
static bool walks_its_stack(const struct dso *dso)
{
    return is_go_program(dso) || dso_has_or_imports(dso, "__gxx_personality_v0") ||
           dso_has_or_imports(dso, "rust_eh_personality");
}

static void add_exit_sites(probe_site_list *sites, const struct resolver *resolver,
                           const struct code_range *function, const struct function_exits *exits,
                           const struct dso *dso)
{
    /* In a Go program, only the names of C functions lack a package. */
    const bool is_go = strchr(function->name, '.') && is_go_program(dso);
    struct probe *entry = add_site(sites, resolver, PROBE_CALL_BEGINS, function);

    entry->code.start = exits_find_entry(dso, function);
    entry->is_go = is_go;
    array_each (offset, &exits->offsets) {
        struct probe *probe = add_site(sites, resolver, PROBE_CALL_ENDS, function);

        probe->code.start = *offset;
        probe->is_go = is_go;
    }
    if (exits->has_unfollowed_jump)
        problem_warning(resolver->problems, resolver->location, resolver->key,
                        "%s can end by jumping through a pointer or into a library, and the time "
                        "after that jump does not count. If the time is spent there, name its "
                        "caller",
                        function->name);
}

static void add_return_probe_sites(probe_site_list *sites, const struct resolver *resolver,
                                   const struct code_range *function)
{
    add_site(sites, resolver, PROBE_CALL_BEGINS, function);
    add_site(sites, resolver, PROBE_CALL_ENDS, function)->is_return_probe = true;
}

static void add_timing_sites(probe_site_list *sites, const struct resolver *resolver,
                             const struct code_range *function, const struct dso *dso)
{
    struct function_exits exits;
    const enum exits_status status = exits_find(dso, function, &exits);

    if (status == EXITS_NO_DECODER && !walks_its_stack(dso))
        add_return_probe_sites(sites, resolver, function);
    else if (status == EXITS_NO_DECODER)
        resolver_error(resolver,
                       "this build cannot find the exits of %s, and a return probe would break a "
                       "C++, Rust or Go program. Use a build for arm64, or one with Zydis for x86",
                       function->name);
    else if (status == EXITS_UNREADABLE)
        resolver_error(resolver,
                       "%s has bytes that are not instructions, so its exits cannot be found. Name "
                       "its caller",
                       function->name);
    else if (!exits.offsets.count)
        resolver_error(resolver,
                       "%s cannot be timed: it never returns, or its first instruction leaves it. "
                       "Name another function, or leave slower_than out",
                       function->name);
    else
        add_exit_sites(sites, resolver, function, &exits, dso);
    free(exits.offsets.items);
}

static void add_snapshot_sites(const struct planner *planner, probe_site_list *sites,
                               struct code_range *function)
{
    const struct record_options *options = planner->options;
    const struct resolver resolver =
        planner_resolver(planner, options->snapshot_on.location, "snapshot_on");
    const struct family *family = planner->plan->family;

    if (!planner_require_family(planner, resolver.location, resolver.key, family, "") ||
        !resolve_function_spec(&resolver, options->snapshot_on.text, function))
        return;
    if (!function->path) {
        /* The kernel has no exceptions, and its unwinders know of return probes. */
        if (options->slower_than.value)
            add_return_probe_sites(sites, &resolver, function);
        else
            add_site(sites, &resolver, PROBE_SNAPSHOT, function);
        return;
    }

    const char *error;
    struct dso *dso = dso_open(function->path, NULL, NULL, &error);
    if (!dso)
        resolver_error(&resolver, "cannot read %s: %s", function->path, error);
    else if (options->slower_than.value)
        add_timing_sites(sites, &resolver, function, dso);
    else
        add_site(sites, &resolver, PROBE_SNAPSHOT, function)->code.start =
            exits_find_entry(dso, function);
    dso_close(dso);
}

static void add_aux_action_site(const struct planner *planner, probe_site_list *sites,
                                enum probe_action action, struct code_range *function)
{
    struct plan *plan = planner->plan;
    const struct text_option *option =
        action == PROBE_RESUME ? &planner->options->resume_on : &planner->options->pause_on;
    const struct resolver resolver = planner_resolver(
        planner, option->location, action == PROBE_RESUME ? "resume_on" : "pause_on");

    if (!option->text ||
        !planner_require_family(planner, option->location, resolver.key,
                                plan->family && plan->family->caps.can_pause, "cannot pause") ||
        !resolve_function_spec(&resolver, option->text, function))
        return;
    add_site(sites, &resolver, action, function);
    array_each (event, &plan->events) {
        if (action == PROBE_RESUME && event->role == ROLE_TRACE)
            event->config.aux_action = AUX_START_PAUSED;
    }
}

void planner_add_probes(const struct planner *planner)
{
    const struct record_options *options = planner->options;
    struct code_range watched = {0}, resumes = {0}, pauses = {0};
    probe_site_list sites = {0};

    if (options->snapshot_on.text)
        add_snapshot_sites(planner, &sites, &watched);
    else if (options->slower_than.value)
        problem_error(planner->problems, options->slower_than.location, "slower_than",
                      "slower_than needs a function to time. Add snapshot_on");
    add_aux_action_site(planner, &sites, PROBE_RESUME, &resumes);
    add_aux_action_site(planner, &sites, PROBE_PAUSE, &pauses);
    if (sites.count)
        add_events(planner->plan, &sites,
                   plan_uses_perf_events(planner->plan) &&
                       probe_kind_is_breakpoint(planner, &sites));
    free(sites.items);
    code_range_free(&watched);
    code_range_free(&resumes);
    code_range_free(&pauses);
}
