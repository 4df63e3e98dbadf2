/*
 * Arm CoreSight: ETMv3, PTM, ETMv4 and ETE. The kernel checks no term when the event is opened. A
 * bad one shows later, as ENOMEM or as an empty trace, so each is checked against every CPU here.
 */
#include "pmu/families/cs_etm.h"

#include "pmu/families/why_missing.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    TIMESTAMP_AT_SYNC_ONLY = 15,
    DEFAULT_CC_THRESHOLD = 256,
};

static bool find_cpus(const struct pmu *pmu, struct cpuset *cpus)
{
    string_list names = sysfs_list(pmu->sysfs, "%s", pmu->name);

    array_each (name, &names) {
        uint64_t cpu;

        if (parse_number(text_or(text_after(*name, "cpu"), ""), &cpu) && cpu < CPU_LIMIT)
            cpuset_add(cpus, (int)cpu);
    }
    string_list_free(&names);
    return cpuset_count(cpus) || sysfs_is_live(pmu->sysfs);
}

typedef bool tracer_test(const struct tracer *tracer);

static bool is_etm4(const struct tracer *tracer)
{
    return tracer->kind != TRACER_ETM3;
}

static bool has_broadcast(const struct tracer *tracer)
{
    return tracer->idr0 & bit(5);
}

static bool has_cycle_counts(const struct tracer *tracer)
{
    return !is_etm4(tracer) || tracer->idr0 & bit(7);
}

static bool has_timestamps(const struct tracer *tracer)
{
    return is_etm4(tracer) ? bits(tracer->idr0, 28, 24) : tracer->ccer & bit(22);
}

static bool has_counter(const struct tracer *tracer)
{
    return tracer->counters;
}

static bool has_el1_context(const struct tracer *tracer)
{
    return bits(tracer->idr2, 9, 5) == 4;
}

static bool has_el2_context(const struct tracer *tracer)
{
    return bits(tracer->idr2, 30, 29) && bits(tracer->idr2, 14, 10) >= 4;
}

/* "CPUs 0,3-5" for those that fail the test, or NULL. Unreadable ones go in `domain`, if given. */
static char *cpus_without(const struct event_config *config, tracer_test *test,
                          struct term_domain *domain)
{
    struct cpuset lacking = {0};

    if (domain && !cpuset_count(&config->cpus))
        term_domain_unchecked(domain, "cpuN");
    cpuset_each (cpu, &config->cpus) {
        const struct tracer tracer = tracer_read(config->pmu, cpu);

        if (tracer.kind != TRACER_UNKNOWN && !test(&tracer))
            cpuset_add(&lacking, cpu);
        else if (tracer.kind == TRACER_UNKNOWN && domain)
            term_domain_unchecked(domain, "cpuN");
    }
    if (!cpuset_count(&lacking))
        return NULL;

    AUTO_FREE char *list = cpuset_text(&lacking);
    return xasprintf("CPU%s %s", plural(cpuset_count(&lacking)), list);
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
    AUTO_FREE char *old_tracers = cpus_without(config, is_etm4, domain);
    AUTO_FREE char *without_counter = cpus_without(config, has_counter, domain);

    require(config, domain, has_timestamps, "a timestamp source (TRCIDR0)");
    if (old_tracers)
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

/* The kernel makes contextid an alias of the term for its own exception level. */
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

/* Names a term's values after the files of a directory, each of which holds `prefix` and a hash. */
static void name_from_directory(const struct pmu *pmu, const char *directory, const char *prefix,
                                struct term_domain *domain)
{
    string_list names = sysfs_list(pmu->sysfs, "%s/%s", pmu->name, directory);

    array_each (name, &names) {
        AUTO_FREE char *text = sysfs_read(pmu->sysfs, "%s/%s/%s", pmu->name, directory, *name);
        uint64_t hash;

        if (text && parse_hex(text_or(text_after(text, prefix), ""), &hash))
            term_domain_name(domain, *name, hash, false);
    }
    string_list_free(&names);
    domain->names_only = domain->names.count || sysfs_is_live(pmu->sysfs);
    if (!domain->names_only)
        term_domain_unchecked(domain, directory);
}

static void narrow_sink(const struct event_config *config, struct term_domain *domain)
{
    name_from_directory(config->pmu, "sinks", "", domain);
    array_each (sink, &domain->names) {
        if (text_after(sink->name, "tpiu"))
            sink->excluded = "it is a port that leads off the chip, not to memory";
    }
}

static void narrow_configuration(const struct event_config *config, struct term_domain *domain)
{
    name_from_directory(config->pmu, "events", "configid=", domain);
    narrow_to_etm4(config, domain);
}

static const struct term_rule terms[] = {
    {.name = "sinkid",
     .alias = "sink",
     .meaning = "where the trace is collected; 0 takes the best one that each CPU reaches",
     .narrow = narrow_sink},
    {.name = "configid",
     .alias = "configuration",
     .meaning = "a stored configuration of the tracers, such as strobing for AutoFDO",
     .narrow = narrow_configuration},
    {.name = "preset",
     .meaning = "one of the configuration's sets of parameters; 0 takes its current ones",
     .narrow = narrow_to_etm4},
    {.name = "branch_broadcast",
     .meaning = "give the target of every branch, so that no binary is needed to follow it",
     .narrow = narrow_broadcast},
    {.name = "cycacc", .meaning = "cycle counts", .narrow = narrow_cycacc},
    {.name = "cc_threshold", .meaning = "fewest cycles between cycle counts; 0 means 256"},
    {.name = "contextid", .meaning = "the thread that runs", .narrow = narrow_contextid},
    {.name = "contextid1", .meaning = "CONTEXTIDR_EL1", .narrow = narrow_contextid1},
    {.name = "contextid2", .meaning = "CONTEXTIDR_EL2", .narrow = narrow_contextid2},
    {.name = "timestamp",
     .meaning = "timestamps",
     .narrow = narrow_timestamp,
     .explain = explain_timestamp},
    {.name = "retstack", .meaning = "leave out the targets of returns that a stack can predict"},
    {0},
};

static void turn_on_if_possible(struct event_config *config, const char *term)
{
    event_config_set(config, term, 1);
    if (!term_is_valid(config, term))
        event_config_set(config, term, 0);
}

static void set_defaults(struct event_config *config, const struct trace_context *context)
{
    if (context->timed)
        turn_on_if_possible(config, "timestamp");
    if (context->per_cpu)
        turn_on_if_possible(config, "contextid");
}

static void check_default_sink(const struct event_config *config, struct problems *problems)
{
    struct term_domain domain = {.max = UINT64_MAX};
    bool any = false;

    narrow_sink(config, &domain);
    array_each (sink, &domain.names)
        any |= !sink->excluded;
    if (domain.unchecked)
        term_warning(config, problems, "sinkid",
                     "the sink went unchecked, because %s/sinks is absent or unreadable",
                     config->pmu->name);
    else if (!any)
        term_error(config, problems, "sinkid",
                   "%s has no sink that leads to memory. Load coresight-tmc or coresight-trbe",
                   config->pmu->name);
    term_domain_free(&domain);
}

static void check_named_sink(const struct event_config *config, const char *sink,
                             const struct trace_context *context, struct problems *problems)
{
    const int first_cpu = cpuset_next(&config->cpus, 0);
    AUTO_FREE char *enabled =
        sysfs_read(config->pmu->sysfs, "%s/cpu%d/subsystem/devices/%s/enable_sink",
                   config->pmu->name, first_cpu, sink);
    uint64_t owner;

    if (parse_number(text_or(text_after(sink, "trbe"), ""), &owner) &&
        (cpuset_count(&config->cpus) > 1 ||
         (first_cpu != NO_CPU && (uint64_t)first_cpu != owner))) {
        if (context->per_cpu)
            term_error(config, problems, "sinkid",
                       "only CPU %" PRIu64 " reaches %s. Name no sink, and each CPU uses its own",
                       owner, sink);
        else
            term_warning(config, problems, "sinkid",
                         "only CPU %" PRIu64 " reaches %s, so the thread is traced only there",
                         owner, sink);
    }
    if (enabled && same_text(enabled, "1"))
        term_warning(
            config, problems, "sinkid",
            "%s is enabled for tracing through sysfs, and while that runs this trace stays "
            "empty. Write 0 to its enable_sink",
            sink);
}

/* Only configfs has the counts. These are the kernel's built-in configurations. */
static void check_preset(const struct event_config *config, const char *configuration,
                         struct problems *problems)
{
    const uint64_t preset = event_config_get(config, "preset");
    const bool is_autofdo = same_text(configuration, "autofdo");
    const uint64_t count = is_autofdo ? 9 : 0;

    if (!is_autofdo && !same_text(configuration, "panicstop"))
        term_warning(config, problems, "preset",
                     "preset went unchecked: sysfs does not show how many %s has", configuration);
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
        highest_minimum = MAX(highest_minimum, bits(tracer_read(config->pmu, cpu).idr3, 11, 0));
    if (threshold < highest_minimum)
        term_warning(config, problems, "cc_threshold",
                     "cc_threshold is raised to %" PRIu64 " where TRCIDR3 allows no less%s",
                     highest_minimum,
                     highest_minimum == DEFAULT_CC_THRESHOLD ? "; some such cores can do 4" : "");
}

static bool in_first_pid_namespace(void)
{
    const uint32_t its_fixed_inode = 0xeffffffc;
    struct stat status;

    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == its_fixed_inode;
}

/* What the driver leaves out without a word. */
static void warn_of_dropped_terms(const struct event_config *config, struct problems *problems)
{
    AUTO_FREE char *stackless = event_config_get(config, "retstack")
                                    ? cpus_without(config, tracer_has_return_stack, NULL)
                                    : NULL;
    const bool has_context =
        event_config_get(config, "contextid") || event_config_get(config, "contextid1");

    if (stackless)
        term_warning(config, problems, "retstack", "retstack has no effect on %s (TRCIDR0)",
                     stackless);
    if (has_context && sysfs_is_live(config->pmu->sysfs) && !in_first_pid_namespace())
        term_warning(config, problems, "contextid",
                     "contextid has no effect inside a PID namespace, such as a container's");
    warn_if_idle(config, "preset", "configid", problems);
    warn_if_idle(config, "cc_threshold", "cycacc", problems);
}

static void check_stray_bits(const struct event_config *config, struct problems *problems)
{
    AUTO_FREE char *old_tracers =
        stray_bits(config, 0) ? cpus_without(config, is_etm4, NULL) : NULL;

    if (old_tracers)
        problem_error(problems, config->word_places[0], "config",
                      "config sets bits (%#" PRIx64 ") that keep the ETMv3 of %s from starting",
                      stray_bits(config, 0), old_tracers);
    warn_of_stray_bits(config, old_tracers != NULL, problems);
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    AUTO_FREE char *sink = term_value_name(config, "sinkid");
    AUTO_FREE char *configuration = term_value_name(config, "configid");

    if (sink)
        check_named_sink(config, sink, context, problems);
    else if (!event_config_get(config, "sinkid"))
        check_default_sink(config, problems);
    if (configuration && event_config_get(config, "preset"))
        check_preset(config, configuration, problems);
    check_threshold(config, problems);
    warn_of_dropped_terms(config, problems);
    check_stray_bits(config, problems);
    if (cpuset_count(&config->cpus) > TRACER_LIMIT)
        problem_error(problems, config->place, NULL, "perf.data can describe at most %d tracers",
                      TRACER_LIMIT);
}

/* The driver finds out only when the trace starts, and then records nothing. */
static char *check_filters(const struct event_config *config,
                           const size_t counts[FILTER_KIND_COUNT])
{
    const size_t singles = counts[FILTER_START] + counts[FILTER_STOP];
    const size_t pairs = counts[FILTER_RANGE] + (singles + 1) / 2;

    if (counts[FILTER_RANGE] && singles)
        return xstrdup("cs_etm cannot mix ranges with start and stop. Use one kind");
    cpuset_each (cpu, &config->cpus) {
        AUTO_FREE char *path = xasprintf("cpu%d/nr_addr_cmp", cpu);
        uint64_t available;

        if (pmu_read_hex(config->pmu, path, &available) && available < pairs)
            return xasprintf("these filters need %zu pairs of comparators, and CPU %d has %" PRIu64
                             ". Use fewer",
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

static char *explain_absence(const struct sysfs *sysfs)
{
    return explain_absent_on_arm(sysfs, "coresight", "coresight_etm4x", false);
}

const struct family cs_etm_family = {
    .name = "cs_etm",
    .title = "Arm CoreSight",
    .pmu_pattern = "cs_etm",
    .auxtrace_type = 3,
    .terms = terms,
    .files = files,
    .by_default = true,
    .time_term = "timestamp",
    .sample_type = PERF_SAMPLE_CPU,
    .min_aux_size = 8 * KIB,
    .snapshots = &(const struct snapshot_rule){.head_counts = true},
    .filter_kinds = 1 << FILTER_RANGE | 1 << FILTER_START | 1 << FILTER_STOP,
    .can_pause = true,
    .needs_index = true,
    .check_filters = check_filters,
    .map_hint =
        "A CPU may also have no path to the sink, or the sink no free trace ID: try another",
    .find_cpus = find_cpus,
    .set_defaults = set_defaults,
    .explain_absence = explain_absence,
    .check = check,
    .write_info = cs_etm_write_info,
    .file_config = cs_etm_file_config,
    .stand_in_id = cs_etm_stand_in_id,
    .update_info = cs_etm_update_info,
};
