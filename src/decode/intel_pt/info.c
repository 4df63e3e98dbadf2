/* Reads Intel PT's AUXTRACE_INFO record, and derives the options for ptdump from the record. */
#include "pmu/base/number.h"
#include "pmu/base/perf_abi.h"
#include "pmu/base/text.h"
#include "src/decode/intel_pt/pt.h"

#include <inttypes.h>

static const struct info_word_name info_words[] = {
    {"PMU Type", false},
    {"Time Shift", false},
    {"Time Multiplier", false},
    {"Time Zero", false},
    {"Cap Time Zero", false},
    {"TSC bit", true},
    {"NoRETComp bit", true},
    {"Have sched_switch", false},
    {"Snapshot mode", false},
    {"Per-cpu maps", false},
    {"MTC bit", true},
    {"MTC freq bits", true},
    {"TSC:CTC numerator", false},
    {"TSC:CTC denominator", false},
    {"CYC bit", true},
    {"Max non-turbo ratio", false},
    {"Filter string len.", false},
    {0},
};

void pt_name_info(const word_list *words, struct info_word_name *names)
{
    const size_t fixed = info_words_copy(info_words, names, words->count);

    if (fixed == words->count)
        return;

    /* The filter string and its NUL follow the length. One more word follows the string. */
    const uint64_t length = words->items[PT_INFO_FILTER_STR_LEN];
    const uint64_t filter_words = length ? length / sizeof(uint64_t) + 1 : 0;
    for (size_t i = fixed; i < words->count && i - fixed <= filter_words; i++)
        names[i] = i - fixed < filter_words ? (struct info_word_name){"Filter string", true}
                                            : (struct info_word_name){"Cap Event Trace", false};
}

/* Returns false if MTC is disabled. Otherwise an MTC packet comes every 2^period crystal ticks. */
static bool find_mtc_period(const struct trace_info *info, uint64_t *period)
{
    const uint64_t field = trace_info_word(info, PT_INFO_MTC_FREQ_BITS);

    if (!field || !(info->config & trace_info_word(info, PT_INFO_MTC_BIT)))
        return false;
    *period = bits((info->config & field) >> __builtin_ctzll(field), 3, 0);
    return true;
}

struct pt_timing pt_timing_of(const struct trace_info *info)
{
    uint64_t period = 0;
    const bool has_mtc = find_mtc_period(info, &period);

    return (struct pt_timing){
        .has_tsc = info->config & trace_info_word(info, PT_INFO_TSC_BIT),
        .has_mtc_or_cyc = has_mtc || (info->config & trace_info_word(info, PT_INFO_CYC_BIT)),
        .mtc_shift = (uint32_t)period,
        .tsc_per_ctc_numerator = (uint32_t)trace_info_word(info, PT_INFO_TSC_CTC_N),
        .tsc_per_ctc_denominator = (uint32_t)trace_info_word(info, PT_INFO_TSC_CTC_D),
        .nominal_ratio = (uint32_t)trace_info_word(info, PT_INFO_MAX_NONTURBO_RATIO)};
}

/* Only a CPU that cannot trace in VMX operation sets PARTIAL. */
static const struct aux_cause driver_causes[] = {
    {PERF_AUX_FLAG_PARTIAL, AUX_ALWAYS, AUX_LOSS_WITHIN, "partial",
     "this CPU cannot trace while VMX is on, which suspended the trace",
     "Stop the virtual machines, and unload kvm_intel"},
    {0},
};

static const struct aux_cause software_causes[] = {
    {PERF_AUX_FLAG_PARTIAL, AUX_ALWAYS, AUX_LOSS_WITHIN, "thread_not_followed",
     "a thread could not be followed",
     "The thread ran JIT code, or other code that soft_pt cannot trace"},
    {0},
};

void pt_read_info(struct trace_info *info)
{
    uint64_t period;

    if (find_mtc_period(info, &period) && trace_info_word(info, PT_INFO_TSC_CTC_D))
        info->mtc_ticks = (trace_info_word(info, PT_INFO_TSC_CTC_N) << period) /
                          trace_info_word(info, PT_INFO_TSC_CTC_D);
    if (trace_info_word(info, PT_INFO_CAP_USER_TIME_ZERO))
        info->clock = (struct tick_clock){.shift = trace_info_word(info, PT_INFO_TIME_SHIFT),
                                          .multiplier = trace_info_word(info, PT_INFO_TIME_MULT),
                                          .zero = trace_info_word(info, PT_INFO_TIME_ZERO)};
    info->clock.missing_bits = 8; /* a TSC packet has seven bytes */
    info->snapshots |= trace_info_word(info, PT_INFO_SNAPSHOT_MODE) != 0;
    info->software = info->pmu_name && text_same_name("soft_pt", info->pmu_name);
    info->aux_causes = info->software ? software_causes : driver_causes;
    info->filtered |= trace_info_word(info, PT_INFO_FILTER_STR_LEN) != 0;
}

/* `cpuid` looks like "GenuineIntel,6,142,10". The CPU tells ptdump which errata to work around. */
static void add_cpu(char **options, const char *cpuid)
{
    const char *rest = startswith(cpuid ?: "", "GenuineIntel");
    uint64_t parts[3];

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        rest = rest ? startswith(rest, ",") : NULL;
        if (!rest || !number_scan_digits(&rest, 10, &parts[i]))
            return;
    }
    text_join(options, " ", "--cpu %" PRIu64 "/%" PRIu64 "/%" PRIu64, parts[0], parts[1], parts[2]);
}

void pt_add_setup(const struct trace_info *info, const void *session,
                  const raw_file_list *raw_files, struct tool_setup *setup)
{
    char *options = NULL;
    uint64_t period;

    (void)session;
    add_cpu(&options, info->cpuid);
    if (find_mtc_period(info, &period))
        text_join(&options, " ", "--mtc-freq %" PRIu64, period);
    if (trace_info_word(info, PT_INFO_MAX_NONTURBO_RATIO))
        text_join(&options, " ", "--nom-freq %" PRIu64,
                  trace_info_word(info, PT_INFO_MAX_NONTURBO_RATIO));
    if (trace_info_word(info, PT_INFO_TSC_CTC_N) && trace_info_word(info, PT_INFO_TSC_CTC_D))
        text_join(&options, " ", "--cpuid-0x15.eax %" PRIu64 " --cpuid-0x15.ebx %" PRIu64,
                  trace_info_word(info, PT_INFO_TSC_CTC_D),
                  trace_info_word(info, PT_INFO_TSC_CTC_N));
    text_append(&options, "\n");
    *array_push(&setup->files) = (struct setup_file){xstrdup("ptdump.args"), options};
    setup->command = xasprintf("ptdump $(cat ptdump.args) %s", raw_files->items[0].name);
}
