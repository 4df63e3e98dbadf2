/* soft_pt: Intel PT packets that auxcap makes itself. It brings its own sysfs files. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/machine/machine.h"
#include "pmu/event/validate.h"

extern const struct family intel_pt_family;

/* The bits are Intel PT's, because that is what perf will take the trace for. */
static const char files[] = "soft_pt/type:32767\n"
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
    {.name = "noretcomp", .meaning = "give the target of every return", .narrow = always_on},
    {.name = "tsc", .meaning = "timestamps, which give order but not latency", .narrow = always_on},
    {0},
};

/* A machine file may not give the architecture, but an Arm machine's PMUs give it away. */
static bool is_x86_64(struct machine *machine)
{
    AUTO_FREE char *arch = host_fact_read(machine_sysfs(machine), HOST_ARCH);
    pmu_list arm_pmus = arch ? (pmu_list){0} : machine_find(machine, "arm*");

    free(arm_pmus.items);
    return arch ? same_text(arch, "x86_64") : !arm_pmus.count;
}

static const char *find_obstacle(struct machine *machine)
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
        event_config_set(config, rule->name, rule->narrow ? 1 : DEFAULT_PSB_PERIOD);
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    (void)context;
    for (const struct term_rule *rule = terms; rule->name; rule++) {
        if (rule->narrow && !event_config_get(config, rule->name))
            report_invalid_term(config, rule->name, problems);
    }
    if (stray_bits(config, 0))
        problem_error(problems, config->word_places[0], "config",
                      "config sets bits that soft_pt does not have. Use named terms");
    warn_of_stray_bits(config, 1, problems);
}

static void write_info(const struct trace_run *run, word_list *words)
{
    intel_pt_family.write_info(run, words);
}

static uint64_t sync_period(const struct event_config *config)
{
    return intel_pt_family.sync_period(config);
}

const struct family soft_pt_family = {
    .name = "soft_pt",
    .title = "Intel PT made in software",
    .pmu_pattern = "soft_pt",
    .auxtrace_type = 1,
    .terms = terms,
    .builtin_files = files,
    .caveat = "software trace: timestamps give order, not latency",
    .target = TRACES_IN_SOFTWARE,
    .snapshots = &(const struct snapshot_rule){0},
    .sync_period = sync_period,
    .find_obstacle = find_obstacle,
    .set_defaults = set_defaults,
    .check = check,
    .write_info = write_info,
};
