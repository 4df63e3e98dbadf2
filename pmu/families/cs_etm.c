/*
 * Arm CoreSight: ETMv3, PTM, ETMv4 and ETE. The kernel checks no term when the event is opened. A
 * bad term shows up later, as ENOMEM or as an empty trace, so this file checks each term against
 * every CPU.
 */
#include "pmu/families/cs_etm.h"

#include "pmu/base/number.h"
#include "pmu/base/perf_abi.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "pmu/families/why_missing.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    TIMESTAMP_AT_SYNC_ONLY = 15,
    DEFAULT_CC_THRESHOLD = 256,
    AUTH_DISABLED = 2, /* a field of TRCAUTHSTATUS: implemented, but disabled */
};

static bool find_cpus(const struct pmu *pmu, struct cpuset *cpus)
{
    string_list names = sysfs_list(pmu->sysfs, "%s", pmu->name);

    array_each (name, &names) {
        uint64_t cpu;

        if (number_parse(startswith(*name, "cpu") ?: "", &cpu) && cpu < CPU_LIMIT)
            cpuset_add(cpus, (int)cpu);
    }
    string_list_free(&names);
    return cpuset_count(cpus) || host_is_fully_described(pmu->sysfs);
}

typedef bool tracer_test(const struct etm_registers *tracer);

static bool is_etm4(const struct etm_registers *tracer)
{
    return tracer->kind != ETM_V3;
}

static bool has_broadcast(const struct etm_registers *tracer)
{
    return tracer->idr0 & bit(5);
}

static bool has_cycle_counts(const struct etm_registers *tracer)
{
    return !is_etm4(tracer) || tracer->idr0 & bit(7);
}

static bool has_timestamps(const struct etm_registers *tracer)
{
    return is_etm4(tracer) ? bits(tracer->idr0, 28, 24) : tracer->ccer & bit(22);
}

static bool has_counter(const struct etm_registers *tracer)
{
    return tracer->counters;
}

static bool has_el1_context(const struct etm_registers *tracer)
{
    return bits(tracer->idr2, 9, 5) == 4;
}

static bool has_el2_context(const struct etm_registers *tracer)
{
    return bits(tracer->idr2, 30, 29) && bits(tracer->idr2, 14, 10) >= 4;
}

/* TRCAUTHSTATUS.NSNID allows non-secure trace. An ETE can show it as disabled and still work. */
static bool is_authorized(const struct etm_registers *tracer)
{
    return tracer->kind != ETM_V4 || bits(tracer->authstatus, 3, 2) != AUTH_DISABLED;
}

/*
 * The CPUs that fail the test, as "CPUs 0,3-5", or NULL. If a CPU's registers cannot be read,
 * `domain` (which may be NULL) is marked as unchecked.
 */
static char *cpus_without(const struct event_config *config, tracer_test *test,
                          struct term_domain *domain)
{
    struct cpuset lacking = {0};

    if (domain && !cpuset_count(&config->cpus))
        term_domain_unchecked(domain, "cpuN");
    cpuset_each (cpu, &config->cpus) {
        const struct etm_registers tracer = cs_etm_read_registers(config->pmu, cpu);

        if (tracer.kind != ETM_UNKNOWN && !test(&tracer))
            cpuset_add(&lacking, cpu);
        else if (tracer.kind == ETM_UNKNOWN && domain)
            term_domain_unchecked(domain, "cpuN");
    }
    if (!cpuset_count(&lacking))
        return NULL;

    AUTO_FREE char *list = cpuset_text(&lacking);
    return xasprintf("CPU%s %s", text_plural(cpuset_count(&lacking)), list);
}

static void require(const struct event_config *config, struct term_domain *domain,
                    tracer_test *test, const char *feature)
{
    AUTO_FREE char *lacking = cpus_without(config, test, domain);

    if (lacking)
        term_domain_lack(domain, "%s, which is missing on %s", feature, lacking);
}

static void narrow_to_etm4(const struct event_config *config, struct term_domain *domain)
{
    require(config, domain, is_etm4, "ETMv4 or ETE");
}

static void narrow_broadcast(const struct event_config *config, struct term_domain *domain)
{
    require(config, domain, has_broadcast, "branch broadcast (TRCIDR0)");
}

static void narrow_cycacc(const struct event_config *config, struct term_domain *domain)
{
    require(config, domain, has_cycle_counts, "cycle counting (TRCIDR0)");
}

static void narrow_timestamp(const struct event_config *config, struct term_domain *domain)
{
    AUTO_FREE char *etm3_cpus = cpus_without(config, is_etm4, domain);
    AUTO_FREE char *without_counter = cpus_without(config, has_counter, domain);

    require(config, domain, has_timestamps, "a timestamp source (TRCIDR0)");
    if (etm3_cpus)
        domain->max = MIN(domain->max, 1);
    if (without_counter && domain->max == TIMESTAMP_AT_SYNC_ONLY)
        domain->choices = bit(0) | bit(TIMESTAMP_AT_SYNC_ONLY);
    else if (without_counter)
        term_domain_lack(domain, "a counter (nr_cntr), which is missing on %s", without_counter);
}

static char *explain_timestamp(uint64_t value)
{
    if (!value || value == TIMESTAMP_AT_SYNC_ONLY)
        return xstrdup(value ? "at sync points" : "off");
    return value == 1 ? xstrdup("on")
                      : xasprintf("every %" PRIu64 " cycles", bit((value - 1) & 63));
}

/* The kernel makes contextid an alias of contextid1 or contextid2, by its exception level. */
static bool kernel_is_at_el2(const struct event_config *config)
{
    return event_config_mask(config, "contextid") == event_config_mask(config, "contextid2");
}

static void narrow_contextid1(const struct event_config *config, struct term_domain *domain)
{
    require(config, domain, has_el1_context, "32-bit context IDs (TRCIDR2)");
}

static void narrow_contextid2(const struct event_config *config, struct term_domain *domain)
{
    if (kernel_is_at_el2(config))
        require(config, domain, has_el2_context, "tracing of CONTEXTIDR_EL2 (TRCIDR2)");
    else
        term_domain_lack(domain, "a kernel that runs at EL2. Use contextid");
}

static void narrow_contextid(const struct event_config *config, struct term_domain *domain)
{
    (kernel_is_at_el2(config) ? narrow_contextid2 : narrow_contextid1)(config, domain);
}

static void narrow_configuration(const struct event_config *config, struct term_domain *domain)
{
    cs_etm_name_values(config->pmu, "events", "configid=", domain);
    narrow_to_etm4(config, domain);
}

static const struct term_rule terms[] = {
    {.name = "sinkid",
     .alias = "sink",
     .meaning = "the sink that collects the trace; 0 uses each CPU's default sink",
     .narrow = cs_etm_narrow_sink},
    {.name = "configid",
     .alias = "configuration",
     .meaning = "a stored configuration of the tracers, such as strobing for AutoFDO",
     .narrow = narrow_configuration},
    {.name = "preset",
     .meaning = "a preset of the configuration's parameters; 0 uses their current values",
     .narrow = narrow_to_etm4},
    {.name = "branch_broadcast",
     .meaning = "record the target of every branch, so that decoding needs no binary",
     .narrow = narrow_broadcast},
    {.name = "cycacc", .meaning = "cycle counts", .narrow = narrow_cycacc},
    {.name = "cc_threshold",
     .meaning = "the minimum number of cycles between cycle counts; 0 means 256"},
    {.name = "contextid", .meaning = "the ID of the running thread", .narrow = narrow_contextid},
    {.name = "contextid1", .meaning = "CONTEXTIDR_EL1", .narrow = narrow_contextid1},
    {.name = "contextid2", .meaning = "CONTEXTIDR_EL2", .narrow = narrow_contextid2},
    {.name = "timestamp",
     .meaning = "timestamps",
     .narrow = narrow_timestamp,
     .explain = explain_timestamp},
    {.name = "retstack", .meaning = "omit the targets of returns that the return stack predicts"},
    {0},
};

static void enable_if_supported(struct event_config *config, const char *term)
{
    event_config_set(config, term, 1);
    if (!term_is_valid(config, term))
        event_config_set(config, term, 0);
}

static void set_defaults(struct event_config *config, const struct trace_context *context)
{
    if (context->timed)
        enable_if_supported(config, "timestamp");
    if (context->per_cpu)
        enable_if_supported(config, "contextid");
}

/* Only configfs shows the number of presets, so only the built-in configurations are checked. */
static void check_preset(const struct event_config *config, const char *configuration,
                         struct problems *problems)
{
    const uint64_t preset = event_config_get(config, "preset");
    const bool is_autofdo = streq(configuration, "autofdo");
    const uint64_t count = is_autofdo ? 9 : 0;

    if (!is_autofdo && !streq(configuration, "panicstop"))
        term_warning(
            config, problems, "preset",
            "the preset could not be checked, because sysfs does not show how many presets %s has",
            configuration);
    else if (preset > count)
        term_error(config, problems, "preset", "Invalid preset for %s. Valid values are: %s",
                   configuration, count ? "0-9" : "0");
}

static void check_threshold(const struct event_config *config, struct problems *problems)
{
    const uint64_t threshold = event_config_get(config, "cc_threshold");
    uint64_t highest_minimum = 0;

    if (!threshold || !event_config_get(config, "cycacc"))
        return;
    cpuset_each (cpu, &config->cpus)
        highest_minimum =
            MAX(highest_minimum, bits(cs_etm_read_registers(config->pmu, cpu).idr3, 11, 0));
    if (threshold < highest_minimum)
        term_warning(config, problems, "cc_threshold",
                     "cc_threshold is raised to %" PRIu64
                     " on CPUs whose TRCIDR3 gives that as the minimum%s",
                     highest_minimum,
                     highest_minimum == DEFAULT_CC_THRESHOLD
                         ? "; on some of those CPUs the true minimum is 4"
                         : "");
}

static bool in_init_pid_namespace(void)
{
    const uint32_t init_pid_ns_inode = 0xeffffffc;
    struct stat status;

    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == init_pid_ns_inode;
}

/* Warns of the terms that the driver silently ignores. */
static void warn_of_dropped_terms(const struct event_config *config, struct problems *problems)
{
    AUTO_FREE char *without_retstack = event_config_get(config, "retstack")
                                           ? cpus_without(config, cs_etm_has_return_stack, NULL)
                                           : NULL;
    const bool has_context =
        event_config_get(config, "contextid") || event_config_get(config, "contextid1");

    if (without_retstack)
        term_warning(config, problems, "retstack", "retstack has no effect on %s (TRCIDR0)",
                     without_retstack);
    if (has_context && sysfs_is_live(config->pmu->sysfs) && !in_init_pid_namespace())
        term_warning(config, problems, "contextid",
                     "contextid has no effect inside a PID namespace, such as a container's");
    validate_warn_if_unused(config, "preset", "configid", problems);
    validate_warn_if_unused(config, "cc_threshold", "cycacc", problems);
}

static void warn_of_disabled_tracers(const struct event_config *config, struct problems *problems)
{
    AUTO_FREE char *disabled = cpus_without(config, is_authorized, NULL);

    if (disabled)
        problem_warning(
            problems, config->location, NULL,
            "TRCAUTHSTATUS shows that non-secure trace is disabled on %s, so expect an "
            "empty trace there. A fuse or the firmware controls this: enable non-invasive "
            "debug (NIDEN) in the firmware, or use a development board",
            disabled);
}

static void check_stray_bits(const struct event_config *config, struct problems *problems)
{
    AUTO_FREE char *etm3_cpus =
        validate_stray_bits(config, 0) ? cpus_without(config, is_etm4, NULL) : NULL;

    if (etm3_cpus)
        problem_error(problems, config->word_locations[0], "config",
                      "config sets bits (%#" PRIx64
                      ") with which the ETMv3 of %s does not start. Clear those bits",
                      validate_stray_bits(config, 0), etm3_cpus);
    validate_warn_of_stray_bits(config, etm3_cpus != NULL, problems);
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    AUTO_FREE char *configuration = term_value_name(config, "configid");

    cs_etm_check_sink(config, context, problems);
    if (configuration && event_config_get(config, "preset"))
        check_preset(config, configuration, problems);
    check_threshold(config, problems);
    warn_of_dropped_terms(config, problems);
    warn_of_disabled_tracers(config, problems);
    check_stray_bits(config, problems);
    if (cpuset_count(&config->cpus) > CS_ETM_TRACER_LIMIT)
        problem_error(problems, config->location, NULL,
                      "perf.data can describe at most %d tracers. Trace fewer CPUs with -C",
                      CS_ETM_TRACER_LIMIT);
}

/* The driver notices a lack of comparators only when tracing starts, and then records nothing. */
static char *check_filters(const struct event_config *config,
                           const size_t counts[FILTER_KIND_COUNT])
{
    const size_t singles = counts[FILTER_START] + counts[FILTER_STOP];
    const size_t pairs = counts[FILTER_RANGE] + (singles + 1) / 2;

    if (counts[FILTER_RANGE] && singles)
        return xstrdup("cs_etm cannot mix ranges with start and stop. Use only ranges, or only "
                       "start and stop");
    cpuset_each (cpu, &config->cpus) {
        AUTO_FREE char *path = xasprintf("cpu%d/nr_addr_cmp", cpu);
        uint64_t available;

        if (pmu_read_hex(config->pmu, path, &available) && available < pairs)
            return xasprintf("these filters need %zu pairs of comparators, and CPU %d has %" PRIu64
                             ". Use fewer filters",
                             pairs, cpu, available);
    }
    return NULL;
}

static const char *const files[] = {
    "sinks/*",
    "cpu[0-9]*/cpu",
    "cpu[0-9]*/nr_addr_cmp",
    "cpu[0-9]*/nr_cntr",
    "cpu[0-9]*/ts_source",
    "cpu[0-9]*/trcidr/trcidr[01238]",
    "cpu[0-9]*/mgmt/trcauthstatus",
    "cpu[0-9]*/mgmt/trcdevarch",
    "cpu[0-9]*/mgmt/etmccer",
    "cpu[0-9]*/mgmt/etmidr",
    NULL,
};

static char *why_missing(const struct sysfs *sysfs)
{
    return why_missing_on_arm(sysfs, "coresight", "coresight_etm4x", false);
}

const struct family cs_etm_family = {
    .name = "cs_etm",
    .title = "Arm CoreSight",
    .pmu_pattern = "cs_etm",
    .auxtrace_type = 3,
    .terms = terms,
    .files = files,
    .caps.is_default_trace = true,
    .caps.needs_text_pokes = true,
    .caps.time_term = "timestamp",
    .caps.sample_type = PERF_SAMPLE_CPU,
    .caps.min_aux_size = 8 * KIB,
    .caps.snapshots = &(const struct snapshot_rule){.head_counts = true},
    .caps.filter_kinds = 1 << FILTER_RANGE | 1 << FILTER_START | 1 << FILTER_STOP,
    .caps.can_pause = true,
    .caps.needs_index = true,
    .ops.check_filters = check_filters,
    .map_hint = "It is also possible that a CPU has no path to the sink, or that the sink has no "
                "free trace ID. Try another sink",
    .ops.find_cpus = find_cpus,
    .ops.set_defaults = set_defaults,
    .ops.why_missing = why_missing,
    .ops.why_unusable = cs_etm_why_unusable,
    .ops.check = check,
    .ops.sinks_hold_trace = cs_etm_sinks_hold_trace,
    .ops.write_info = cs_etm_write_info,
    .ops.file_config = cs_etm_file_config,
    .ops.synthetic_hw_id = cs_etm_synthetic_hw_id,
    .ops.update_info = cs_etm_update_info,
    .ops.info_replaces_hw_id = cs_etm_info_replaces_hw_id,
};
