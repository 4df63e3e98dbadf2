/* soft_pt: Intel PT packets that auxcap makes itself. Its sysfs files are built in. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "pmu/machine/machine.h"

extern const struct family intel_pt_family;

/* The bit positions are Intel PT's, because perf decodes the trace as Intel PT. */
static const char sysfs_files[] = "soft_pt/type:32767\n"
                                  "soft_pt/nr_addr_filters:16\n"
                                  "soft_pt/caps/psb_periods:3f\n"
                                  "soft_pt/format/pt:config:0\n"
                                  "soft_pt/format/tsc:config:10\n"
                                  "soft_pt/format/noretcomp:config:11\n"
                                  "soft_pt/format/branch:config:13\n"
                                  "soft_pt/format/psb_period:config:24-27\n";

enum { DEFAULT_PSB_PERIOD = 3 };

static void always_on(const struct event_config *config, struct term_domain *domain)
{
    (void)config;
    domain->min = 1;
}

static char *explain_psb_period(uint64_t value)
{
    return term_rule_find(&intel_pt_family, "psb_period")->explain(value);
}

static const struct term_rule terms[] = {
    {.name = "psb_period",
     .meaning = "bytes of trace between sync points (PSB packets)",
     .mask_cap = "psb_periods",
     .explain = explain_psb_period},
    {.name = "pt", .meaning = "obey \"branch\"", .narrow = always_on},
    {.name = "branch", .meaning = "control flow: TNT, TIP and FUP packets", .narrow = always_on},
    {.name = "noretcomp",
     .meaning =
         "record the target of every return; the trace is larger, but decodes more robustly"},
    {.name = "tsc",
     .meaning = "timestamps, which include the cost of tracing",
     .narrow = always_on},
    {0},
};

/* If a machine file does not give the architecture, PMUs named arm* show that it is Arm. */
static bool is_x86_64(struct machine *machine)
{
    AUTO_FREE char *arch = host_property_read(machine_sysfs(machine), HOST_ARCH);
    pmu_list arm_pmus = arch ? (pmu_list){0} : machine_find(machine, "arm*");

    free(arm_pmus.items);
    return arch ? streq(arch, "x86_64") : !arm_pmus.count;
}

static const char *why_unsupported(struct machine *machine)
{
    if (!is_x86_64(machine))
        return "it runs only on x86-64";
#ifndef HAVE_SOFT_PT
    if (sysfs_is_live(machine_sysfs(machine)))
        return "this auxcap was built without Zydis (libzydis-dev), which a static build cannot "
               "have";
#endif
    return NULL;
}

static void set_defaults(struct event_config *config, const struct trace_context *context)
{
    (void)context;
    for (const struct term_rule *rule = terms; rule->name; rule++)
        event_config_set(config, rule->name, rule->narrow != NULL);
    event_config_set(config, "psb_period", DEFAULT_PSB_PERIOD);
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    (void)context;
    for (const struct term_rule *rule = terms; rule->name; rule++) {
        if (rule->narrow && !event_config_get(config, rule->name))
            term_report_invalid(config, rule->name, problems);
    }
    if (validate_stray_bits(config, 0))
        problem_error(problems, config->word_locations[0], "config",
                      "config sets bits that soft_pt does not have. Use named terms");
    validate_warn_of_stray_bits(config, 1, problems);
}

static void write_info(const struct trace_run *run, word_list *words)
{
    intel_pt_family.ops.write_info(run, words);
}

static uint64_t sync_period(const struct event_config *config)
{
    return intel_pt_family.ops.sync_period(config);
}

const struct family soft_pt_family = {
    .name = "soft_pt",
    .title = "Intel PT made in software",
    .pmu_pattern = "soft_pt",
    .auxtrace_type = 1,
    .terms = terms,
    .builtin_files = sysfs_files,
    .caveat = "software trace: times include the cost of tracing",
    .caps.needs_ptrace = true,
    .caps.without_perf_events = true,
    .caps.user_space_only = true,
    .caps.filter_kinds = 1 << FILTER_RANGE | 1 << FILTER_TRACESTOP,
    .caps.can_pause = true,
    .caps.snapshots = &(const struct snapshot_rule){0},
    .ops.sync_period = sync_period,
    .ops.why_unsupported = why_unsupported,
    .ops.set_defaults = set_defaults,
    .ops.check = check,
    .ops.write_info = write_info,
};
