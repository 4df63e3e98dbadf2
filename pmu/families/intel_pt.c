/* Intel Processor Trace. The driver answers every bad config with a bare EINVAL. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/event/validate.h"
#include "pmu/families/why_missing.h"

#include <inttypes.h>

enum { PREFERRED_PERIOD = 3 }; /* perf's choice, for both psb_period and mtc_period */

static char *explain_psb_period(uint64_t value)
{
    return xstrdup(number_size_text(2 * KIB << (value & 31)).text);
}

static char *explain_mtc_period(uint64_t value)
{
    const uint64_t ticks = bit(value & 63);

    return xasprintf("%" PRIu64 " tick%s", ticks, text_plural(ticks));
}

static char *explain_cyc_thresh(uint64_t value)
{
    const uint64_t cycles = bit(value & 63) / 2;

    return cycles ? xasprintf("%" PRIu64 " cycle%s", cycles, text_plural(cycles))
                  : xstrdup("no minimum");
}

static const struct term_rule terms[] = {
    {.name = "pt",
     .meaning = "1 makes the term \"branch\" take effect; with 0, branches are always traced"},
    {.name = "branch", .meaning = "control flow: TNT, TIP and FUP packets"},
    {.name = "noretcomp",
     .meaning =
         "record the target of every return; the trace is larger, but decodes more robustly"},
    {.name = "notnt",
     .meaning =
         "omit conditional branches; the trace is smaller, but the control flow cannot be decoded",
     .cap = "tnt_disable",
     .feature = "TNT disabling"},
    {.name = "tsc", .meaning = "full timestamps: TSC packets"},
    {.name = "mtc",
     .meaning = "periodic timestamps: MTC packets",
     .cap = "mtc",
     .feature = "MTC packets"},
    {.name = "mtc_period",
     .meaning = "crystal clock ticks between MTC packets",
     .cap = "mtc",
     .feature = "MTC packets",
     .mask_cap = "mtc_periods",
     .explain = explain_mtc_period},
    {.name = "cyc",
     .meaning = "cycle counts: CYC packets",
     .cap = "psb_cyc",
     .feature = "cycle-accurate mode"},
    {.name = "cyc_thresh",
     .meaning = "the minimum number of cycles between CYC packets",
     .cap = "psb_cyc",
     .feature = "cycle-accurate mode",
     .mask_cap = "cycle_thresholds",
     .zero_is_exempt = true,
     .explain = explain_cyc_thresh},
    {.name = "psb_period",
     .meaning = "bytes of trace between sync points (PSB packets)",
     .cap = "psb_cyc",
     .feature = "a configurable PSB period",
     .mask_cap = "psb_periods",
     .zero_is_exempt = true,
     .explain = explain_psb_period},
    {.name = "ptw",
     .meaning = "operands of PTWRITE instructions",
     .cap = "ptwrite",
     .feature = "PTWRITE"},
    {.name = "fup_on_ptw",
     .meaning = "the address of each PTWRITE; needs ptw",
     .cap = "ptwrite",
     .feature = "PTWRITE"},
    {.name = "pwr_evt",
     .meaning = "power events: C-state entries and exits",
     .cap = "power_event_trace",
     .feature = "power event trace"},
    {.name = "event",
     .meaning = "interrupts, exceptions and VM exits: CFE and EVD packets",
     .cap = "event_trace",
     .feature = "Event Trace"},
    {0},
};

static uint64_t hex_or(const struct pmu *pmu, const char *path, uint64_t fallback)
{
    uint64_t value;

    return pmu_read_hex(pmu, path, &value) ? value : fallback;
}

/* The preferred period if allowed; else the nearest allowed period below, else above. */
static uint64_t pick_period(uint64_t allowed)
{
    const uint64_t up_to_preferred = bits(allowed, PREFERRED_PERIOD, 0);

    return (uint64_t)(up_to_preferred ? 63 - __builtin_clzll(up_to_preferred)
                                      : __builtin_ctzll(allowed));
}

static void set_defaults(struct event_config *config, const struct trace_context *context)
{
    const struct pmu *pmu = config->pmu;
    const uint64_t mtc_periods = hex_or(pmu, "caps/mtc_periods", 0);
    const uint64_t psb_periods = hex_or(pmu, "caps/psb_periods", 0);

    event_config_set(config, "tsc", 1);
    if (event_config_mask(config, "pt") && event_config_mask(config, "branch")) {
        event_config_set(config, "pt", 1);
        event_config_set(config, "branch", 1);
    }
    if (mtc_periods && hex_or(pmu, "caps/mtc", 1)) {
        event_config_set(config, "mtc", 1);
        event_config_set(config, "mtc_period", pick_period(mtc_periods));
    }
    /* perf also makes psb_period depend on mtc_periods, and auxcap opens the same event as perf. */
    if (psb_periods && mtc_periods && hex_or(pmu, "caps/psb_cyc", 1))
        event_config_set(config, "psb_period", pick_period(psb_periods));
    /* An AUX sample is small, and cannot be decoded without a PSB packet. */
    if (context->mode == MODE_SAMPLES)
        event_config_set(config, "psb_period", 0);
}

static void check_raw_words(const struct event_config *config, struct problems *problems)
{
    if (validate_stray_bits(config, 0))
        problem_error(problems, config->word_locations[0], "config",
                      "config sets reserved bits (%#" PRIx64 "). Clear them, or use named terms",
                      validate_stray_bits(config, 0));
    validate_warn_of_stray_bits(config, 1, problems);
}

static void check_mtc(const struct event_config *config, struct problems *problems)
{
    const uint64_t periods = hex_or(config->pmu, "caps/mtc_periods", UINT64_MAX);

    if (!event_config_get(config, "mtc") || !hex_or(config->pmu, "caps/mtc", 1))
        return;
    if (!periods)
        term_error(config, problems, "mtc",
                   "mtc needs an MTC period, and this CPU offers none (caps/mtc_periods is 0)");
    else if (!event_config_get(config, "mtc_period") && !(periods & bit(0)))
        term_report_invalid(config, "mtc_period", problems);
}

static void check_branch(const struct event_config *config, struct problems *problems)
{
    const bool pt = event_config_get(config, "pt");
    const bool branch = event_config_get(config, "branch");

    if (!pt && branch)
        term_error(config, problems, "pt",
                   "pt=0 cannot be used with branch=1. Leave pt on; that term does not turn "
                   "tracing on or off");
    if (!pt && !branch && event_config_is_named(config, "branch"))
        term_warning(config, problems, "branch",
                     "with pt=0 the driver ignores branch=0 and traces branches. Leave pt on");
    /* The driver tests the CPU model. The same models lack topa_multiple_entries. */
    if (pt && !branch && !hex_or(config->pmu, "caps/topa_multiple_entries", 1))
        term_error(config, problems, "branch",
                   "this CPU (Broadwell) cannot trace without branches. Leave branch on");
}

static void check(struct event_config *config, const struct trace_context *context,
                  struct problems *problems)
{
    config->needs_contiguous_aux =
        context->mode != MODE_FULL && !hex_or(config->pmu, "caps/topa_multiple_entries", 1);
    /* In KVM's host-guest mode, a guest owns the trace unit while the guest runs. */
    config->exclude_guest = host_shows(config->pmu->sysfs, HOST_KVM_PT_MODE, "1") == EVIDENCE_FOR;
    check_raw_words(config, problems);
    check_mtc(config, problems);
    check_branch(config, problems);
    if (event_config_get(config, "fup_on_ptw") && !event_config_get(config, "ptw"))
        term_error(config, problems, "fup_on_ptw", "fup_on_ptw needs ptw. Turn ptw on too");

    validate_warn_if_unused(config, "cyc_thresh", "cyc", problems);
    validate_warn_if_unused(config, "mtc_period", "mtc", problems);
}

static void read_tsc_ratio(const struct pmu *pmu, uint64_t *numerator, uint64_t *denominator)
{
    AUTO_FREE char *text = pmu_read(pmu, "tsc_art_ratio");
    const char *cursor = text;

    if (!text || !number_scan_digits(&cursor, 10, numerator) || *cursor++ != ':' ||
        !number_scan_digits(&cursor, 10, denominator))
        *numerator = *denominator = 0;
}

static void write_info(const struct trace_run *run, word_list *words)
{
    static const uint64_t switch_codes[] = {
        [SWITCHES_NONE] = 0, [SWITCHES_PER_TASK] = 2, [SWITCHES_CPU_WIDE] = 3};
    const struct event_config *config = run->config;
    uint64_t tsc_numerator, tsc_denominator, max_nonturbo_ratio = 0;

    read_tsc_ratio(config->pmu, &tsc_numerator, &tsc_denominator);
    pmu_read_number(config->pmu, "max_nonturbo_ratio", &max_nonturbo_ratio);

    const uint64_t info[] = {
        config->pmu->type,
        run->clock.shift,
        run->clock.mult,
        run->clock.zero,
        run->clock.usable,
        event_config_mask(config, "tsc"),
        event_config_mask(config, "noretcomp"),
        switch_codes[run->switches],
        run->context.mode == MODE_SNAPSHOT,
        run->context.per_cpu,
        event_config_mask(config, "mtc"),
        event_config_mask(config, "mtc_period"),
        tsc_numerator,
        tsc_denominator,
        event_config_mask(config, "cyc"),
        max_nonturbo_ratio,
        strlen(run->filter),
    };
    word_list_add(words, info, COUNT_OF(info));
    for (size_t done = 0; *run->filter && done <= strlen(run->filter); done += sizeof(uint64_t))
        memcpy(array_push(words), run->filter + done,
               strnlen(run->filter + done, sizeof(uint64_t)));
    *array_push(words) = hex_or(config->pmu, "caps/event_trace", 0);
}

static uint64_t sync_period(const struct event_config *config)
{
    /* The first generation of PT has no psb_period, and perf assumes 256 bytes there. */
    if (!hex_or(config->pmu, "caps/topa_multiple_entries", 1))
        return 256;
    return 2 * KIB << event_config_get(config, "psb_period");
}

static char *why_missing(const struct sysfs *sysfs)
{
    return why_missing_on_x86(sysfs, "intel_pt", false);
}

const struct family intel_pt_family = {
    .name = "intel_pt",
    .title = "Intel Processor Trace",
    .pmu_pattern = "intel_pt",
    .auxtrace_type = 1,
    .terms = terms,
    .files = (const char *const[]){"max_nonturbo_ratio", "tsc_art_ratio", NULL},
    .caps.is_default_trace = true,
    .caps.needs_text_pokes = true,
    .caps.uses_tsc = true,
    .caps.time_term = "tsc",
    .caps.min_aux_size = 8 * KIB,
    /* The driver rounds aux_head and the free space down to pages separately. */
    .caps.tail_in_pages = true,
    .caps.wakeups_per_ring = 4,
    .caps.snapshots =
        &(const struct snapshot_rule){.sync_mark =
                                          "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"},
    .caps.filter_kinds = 1 << FILTER_RANGE | 1 << FILTER_TRACESTOP,
    .caps.aux_sampling = true,
    .caps.aux_output = true,
    .caps.can_pause = true,
    .ops.sync_period = sync_period,
    .ops.set_defaults = set_defaults,
    .ops.why_missing = why_missing,
    .ops.check = check,
    .ops.write_info = write_info,
};
