/* Arm Statistical Profiling Extension. Each kind of core has a PMU of its own. */
#include "pmu/families/why_missing.h"
#include "pmu/base/number.h"
#include "pmu/event/validate.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/param.h>

/* The events that can be filtered on, by version of the architecture. */
#define EVENTS_V1_0 UINT64_C(0xffff0000ff00f0aa)
#define EVENTS_V1_1 UINT64_C(0xffff0000ff06f8aa)
#define EVENTS_V1_2 UINT64_C(0xffff0000ff06f8ea)

#define MAX_PERIOD UINT64_C(0xffffff00)

enum {
    PERIOD_STEP = 256,
    /* The shortest period, perf's default, floods the buffers and makes samples collide. */
    DEFAULT_PERIOD = 16384,
};

static const char *const event_names[] = {
    [1] = "retired",           [2] = "l1d-access",      [3] = "l1d-refill",
    [4] = "tlb-access",        [5] = "tlb-refill",      [6] = "not-taken",
    [7] = "mispred",           [8] = "llc-access",      [9] = "llc-refill",
    [10] = "remote-access",    [11] = "alignment",      [16] = "txn",
    [17] = "sve-partial-pred", [18] = "sve-empty-pred", [19] = "l2d-access",
    [20] = "l2d-miss",         [21] = "hitm",           [22] = "lfb",
    [23] = "snooped",          [24] = "streaming-sve",  [25] = "smcu",
};

/* False if the version is unknown. Then `allowed` is the most that it can be. */
static bool find_allowed_events(const struct event_config *config, uint64_t *allowed)
{
    if (pmu_read_hex(config->pmu, "caps/event_filter", allowed))
        return true;

    const bool has_v1_2_terms =
        event_config_mask(config, "inv_event_filter") || event_config_mask(config, "discard");
    *allowed = has_v1_2_terms ? EVENTS_V1_2 : EVENTS_V1_1;
    return has_v1_2_terms;
}

static void narrow_events(const struct event_config *config, struct term_domain *domain)
{
    uint64_t allowed;

    find_allowed_events(config, &allowed);
    domain->forbidden_bits = ~allowed | bit(0);
    for (unsigned event = 0; event < COUNT_OF(event_names); event++) {
        if (event_names[event])
            term_domain_name(domain, event_names[event], bit(event), true);
    }
}

static void narrow_discard(const struct event_config *config, struct term_domain *domain)
{
    (void)config;
    term_domain_lack(domain,
                     "a tool that only counts: it stores no samples, so the trace is empty");
}

#define KIND_FILTER(kind, what)                                                              \
    {.name = kind "_filter", .meaning = "keep " what "; with no kind chosen, all are kept"}, \
    {                                                                                        \
        .name = kind "_filter_mask",                                                         \
        .meaning = "make " kind "_filter a requirement, not one of several"                  \
    }

static const struct term_rule terms[] = {
    {.name = "ts_enable", .meaning = "timestamps"},
    {.name = "pa_enable", .meaning = "physical addresses of data", .needs_perfmon = true},
    {.name = "pct_enable",
     .meaning = "timestamps from the physical counter",
     .needs_perfmon = true},
    {.name = "jitter", .meaning = "vary the period, so that it cannot fall into step with a loop"},
    KIND_FILTER("branch", "branches"),
    KIND_FILTER("load", "loads"),
    KIND_FILTER("store", "stores"),
    KIND_FILTER("simd", "SIMD operations"),
    KIND_FILTER("float", "floating-point operations"),
    {.name = "min_latency", .meaning = "keep samples that took at least this many cycles"},
    {.name = "event_filter",
     .meaning = "keep samples that have all of these events",
     .takes_list = true,
     .narrow = narrow_events},
    {.name = "inv_event_filter",
     .meaning = "drop samples that have any of these events",
     .takes_list = true,
     .narrow = narrow_events},
    {.name = "inv_data_src_filter", .meaning = "bit N drops samples from data source N"},
    {.name = "discard", .meaning = "sample, but store nothing", .narrow = narrow_discard},
    {0},
};

static uint64_t min_interval(const struct pmu *pmu)
{
    uint64_t interval;

    return pmu_read_number(pmu, "caps/min_interval", &interval) ? MIN(interval, MAX_PERIOD) : 0;
}

static void set_defaults(struct event_config *config, const struct trace_context *context)
{
    event_config_set(config, "ts_enable", context->timed);
    if (!config->period)
        config->period = MAX(DEFAULT_PERIOD, min_interval(config->pmu));
}

/* The driver adjusts a period in silence. Doing it here puts the true one in the file. */
static void settle_period(struct event_config *config, struct problems *problems)
{
    const uint64_t asked = config->period;
    const uint64_t advised = min_interval(config->pmu);
    uint64_t unused;

    /* Kernels that have this cap treat min_interval as advice. */
    const bool advice_only = pmu_read_hex(config->pmu, "caps/event_filter", &unused);
    const uint64_t lowest = advice_only ? PERIOD_STEP : MAX(advised, PERIOD_STEP);

    config->period = MAX(MIN(asked, MAX_PERIOD) / PERIOD_STEP * PERIOD_STEP, lowest);
    if (config->period != asked)
        problem_warning(problems, config->rate_place, "period",
                        "the period %" PRIu64 " becomes %" PRIu64 ": %s takes multiples of %d from "
                        "%" PRIu64 " (min_interval) to %" PRIu64,
                        asked, config->period, config->pmu->name, PERIOD_STEP, lowest, MAX_PERIOD);
    else if (asked < advised)
        problem_warning(problems, config->rate_place, "period",
                        "the period %" PRIu64 " is below %s's min_interval of %" PRIu64
                        ", so samples will collide",
                        asked, config->pmu->name, advised);
    else if (!advised && asked < DEFAULT_PERIOD)
        problem_warning(
            problems, config->rate_place, "period",
            "period went unchecked, because %s/caps/min_interval is absent or unreadable",
            config->pmu->name);
}

static void check_events(const struct event_config *config, struct problems *problems)
{
    const uint64_t wanted = event_config_get(config, "event_filter");
    const uint64_t both = wanted & event_config_get(config, "inv_event_filter");
    uint64_t allowed;

    if (both)
        term_error(config, problems, "inv_event_filter",
                   "event_filter requires what inv_event_filter drops (%#" PRIx64 "). Take it out "
                   "of one of them",
                   both);
    if (!find_allowed_events(config, &allowed) && (wanted & allowed & ~EVENTS_V1_0))
        term_warning(config, problems, "event_filter",
                     "event_filter went unchecked: alignment and the SVE events need SPEv1.1, and "
                     "sysfs does not show the version");
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    (void)context;
    if (config->frequency)
        problem_error(problems, config->rate_place, "freq",
                      "%s samples every so many operations, not at a frequency. Give a period",
                      config->pmu->name);
    else
        settle_period(config, problems);
    check_events(config, problems);
    warn_of_stray_bits(config, 0, problems);
    if (event_config_get(config, "pa_enable"))
        config->sample_type |= PERF_SAMPLE_PHYS_ADDR;
}

/* Version 1, which has no version word. perf 6.1 and 6.12 misread version 2 without a word. */
static void write_info(const struct trace_run *run, word_list *words)
{
    const uint64_t info[] = {run->config->pmu->type, run->context.per_cpu};

    word_list_add(words, info, COUNT_OF(info));
}

static char *explain_absence(const struct sysfs *sysfs)
{
    return explain_absent_on_arm(sysfs, "spe", "arm_spe_pmu", true);
}

const struct family arm_spe_family = {
    .name = "arm_spe",
    .title = "Arm Statistical Profiling Extension",
    .pmu_pattern = "arm_spe_[0-9]*",
    .auxtrace_type = 4,
    .terms = terms,
    .by_default = true,
    .has_period = true,
    .time_term = "ts_enable",
    .sample_type = PERF_SAMPLE_DATA_SRC,
    .min_aux_size = 8 * KIB,
    .snapshots = &(const struct snapshot_rule){.starts_at_halves = true},
    .open_hint =
        "this CPU may lack filtering by event, by kind or by latency, which sysfs does not "
        "show. Try it without filters",
    .set_defaults = set_defaults,
    .explain_absence = explain_absence,
    .check = check,
    .write_info = write_info,
};
