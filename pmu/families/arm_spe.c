/* Arm Statistical Profiling Extension. Each kind of core has a PMU of its own. */
#include "pmu/base/number.h"
#include "pmu/base/perf_abi.h"
#include "pmu/event/validate.h"
#include "pmu/families/why_missing.h"

#include <inttypes.h>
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

/* False if the SPE version is unknown. `allowed` then has every event that may be valid. */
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
    term_domain_lack(domain, "a tool that only counts events. With this term SPE stores no "
                             "samples, so the trace is empty");
}

#define KIND_FILTER(kind, what)                                                       \
    {.name = kind "_filter",                                                          \
     .meaning = "keep " what "; if no such filter is on, all operations are kept"},   \
    {                                                                                 \
        .name = kind "_filter_mask",                                                  \
        .meaning = "make " kind "_filter an AND condition instead of an OR condition" \
    }

static const struct term_rule terms[] = {
    {.name = "ts_enable", .meaning = "timestamps"},
    {.name = "pa_enable", .meaning = "physical addresses of data", .needs_perfmon = true},
    {.name = "pct_enable",
     .meaning = "timestamps from the physical counter",
     .needs_perfmon = true},
    {.name = "jitter",
     .meaning = "vary the period, so that sampling does not synchronize with a loop"},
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

/* The driver rounds the period silently. Rounding here stores the real period in perf.data. */
static void round_period(struct event_config *config, struct problems *problems)
{
    const uint64_t requested = config->period;
    const uint64_t recommended = min_interval(config->pmu);
    uint64_t unused;

    /* Kernels that have caps/event_filter do not enforce min_interval. */
    const bool advice_only = pmu_read_hex(config->pmu, "caps/event_filter", &unused);
    const uint64_t lowest = advice_only ? PERIOD_STEP : MAX(recommended, PERIOD_STEP);

    config->period = MAX(MIN(requested, MAX_PERIOD) / PERIOD_STEP * PERIOD_STEP, lowest);
    if (config->period != requested)
        problem_warning(problems, config->rate_location, "period",
                        "the period %" PRIu64 " becomes %" PRIu64
                        ", because %s accepts only multiples of %d from "
                        "%" PRIu64 " (min_interval) to %" PRIu64,
                        requested, config->period, config->pmu->name, PERIOD_STEP, lowest,
                        MAX_PERIOD);
    else if (requested < recommended)
        problem_warning(problems, config->rate_location, "period",
                        "the period %" PRIu64 " is below %s's min_interval of %" PRIu64
                        ", so samples will collide",
                        requested, config->pmu->name, recommended);
    else if (!recommended && requested < DEFAULT_PERIOD)
        problem_warning(
            problems, config->rate_location, "period",
            "the period could not be checked, because %s/caps/min_interval is absent or unreadable",
            config->pmu->name);
}

static void check_events(const struct event_config *config, struct problems *problems)
{
    const uint64_t wanted = event_config_get(config, "event_filter");
    const uint64_t both = wanted & event_config_get(config, "inv_event_filter");
    uint64_t allowed;

    if (both)
        term_error(config, problems, "inv_event_filter",
                   "the same events are in event_filter and in inv_event_filter (%#" PRIx64
                   "), so no sample is kept. Remove those events from one of the filters",
                   both);
    if (!find_allowed_events(config, &allowed) && (wanted & allowed & ~EVENTS_V1_0))
        term_warning(
            config, problems, "event_filter",
            "event_filter could not be checked: alignment and the SVE events need SPEv1.1, and "
            "sysfs does not show the version");
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    (void)context;
    if (config->frequency)
        problem_error(
            problems, config->rate_location, "freq",
            "%s samples after a fixed number of operations, not at a frequency. Use -c or period",
            config->pmu->name);
    else
        round_period(config, problems);
    check_events(config, problems);
    validate_warn_of_stray_bits(config, 0, problems);
    if (event_config_get(config, "pa_enable"))
        config->sample_type |= PERF_SAMPLE_PHYS_ADDR;
}

/* Writes version 1, which has no version word. perf 6.1 and 6.12 silently misread version 2. */
static void write_info(const struct trace_run *run, word_list *words)
{
    const uint64_t info[] = {run->config->pmu->type, run->context.per_cpu};

    word_list_add(words, info, COUNT_OF(info));
}

static char *why_missing(const struct sysfs *sysfs)
{
    return why_missing_on_arm(sysfs, "spe", "arm_spe_pmu", true);
}

const struct family arm_spe_family = {
    .name = "arm_spe",
    .title = "Arm Statistical Profiling Extension",
    .pmu_pattern = "arm_spe_[0-9]*",
    .auxtrace_type = 4,
    .terms = terms,
    .caps.is_default_trace = true,
    .caps.has_period = true,
    .caps.needs_cpu_wide_switches = true,
    .caps.time_term = "ts_enable",
    .caps.sample_type = PERF_SAMPLE_DATA_SRC,
    .caps.min_aux_size = 8 * KIB,
    .caps.snapshots = &(const struct snapshot_rule){.starts_at_halves = true},
    .open_hint = "this CPU may be unable to filter by event, by operation type or by latency; "
                 "sysfs does not show these features. Try again without filters",
    .ops.set_defaults = set_defaults,
    .ops.why_missing = why_missing,
    .ops.check = check,
    .ops.write_info = write_info,
};
