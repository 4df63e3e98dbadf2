/* Intel PT's AUXTRACE_INFO words, and the options that they make for ptdump. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "src/decode/intel_pt/pt.h"

#include <inttypes.h>

enum {
    TIME_SHIFT = 1,
    SNAPSHOT_MODE = 8,
    MTC_BIT = 10,
    MTC_PERIOD_BITS,
    TSC_NUMERATOR,
    TSC_DENOMINATOR,
    NOMINAL_RATIO = 15,
    FILTER_LENGTH,
};

static const struct info_word info_words[] = {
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

void pt_name_info(const word_list *words, struct info_word *names)
{
    const size_t fixed = copy_info_names(info_words, names, words->count);

    if (fixed == words->count)
        return;

    /* The filter string follows its length, with a NUL, and after that comes one more word. */
    const uint64_t length = words->items[FILTER_LENGTH];
    const uint64_t filter_words = length ? length / sizeof(uint64_t) + 1 : 0;
    for (size_t i = fixed; i < words->count && i - fixed <= filter_words; i++)
        names[i] = i - fixed < filter_words ? (struct info_word){"Filter string", true}
                                            : (struct info_word){"Cap Event Trace", false};
}

/* False if there are no MTC packets. Else one comes every 2^period ticks of the crystal. */
static bool find_mtc_period(const struct trace_facts *facts, uint64_t *period)
{
    const uint64_t field = info_word(facts, MTC_PERIOD_BITS);

    if (!field || !(facts->config & info_word(facts, MTC_BIT)))
        return false;
    *period = bits((facts->config & field) >> __builtin_ctzll(field), 3, 0);
    return true;
}

void pt_read_info(struct trace_facts *facts)
{
    uint64_t period;

    if (find_mtc_period(facts, &period) && info_word(facts, TSC_DENOMINATOR))
        facts->beat_ticks =
            (info_word(facts, TSC_NUMERATOR) << period) / info_word(facts, TSC_DENOMINATOR);
    if (info_word(facts, TIME_SHIFT + 3))
        facts->clock = (struct tick_clock){.shift = info_word(facts, TIME_SHIFT),
                                           .multiplier = info_word(facts, TIME_SHIFT + 1),
                                           .zero = info_word(facts, TIME_SHIFT + 2)};
    facts->snapshots |= info_word(facts, SNAPSHOT_MODE) != 0;
    facts->filtered |= info_word(facts, FILTER_LENGTH) != 0;
}

/* From "GenuineIntel,6,142,10". It tells the decoder which errata to work around. */
static void add_cpu(char **options, const char *cpuid)
{
    const char *rest = text_after(text_or(cpuid, ""), "GenuineIntel");
    uint64_t parts[3];

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        rest = rest ? text_after(rest, ",") : NULL;
        if (!rest || !scan_digits(&rest, 10, &parts[i]))
            return;
    }
    text_join(options, " ", "--cpu %" PRIu64 "/%" PRIu64 "/%" PRIu64, parts[0], parts[1], parts[2]);
}

void pt_describe(const struct trace_facts *facts, const extract_list *extracts,
                 struct tool_setup *setup)
{
    char *options = NULL;
    uint64_t period;

    add_cpu(&options, facts->cpuid);
    if (find_mtc_period(facts, &period))
        text_join(&options, " ", "--mtc-freq %" PRIu64, period);
    if (info_word(facts, NOMINAL_RATIO))
        text_join(&options, " ", "--nom-freq %" PRIu64, info_word(facts, NOMINAL_RATIO));
    if (info_word(facts, TSC_NUMERATOR) && info_word(facts, TSC_DENOMINATOR))
        text_join(&options, " ", "--cpuid-0x15.eax %" PRIu64 " --cpuid-0x15.ebx %" PRIu64,
                  info_word(facts, TSC_DENOMINATOR), info_word(facts, TSC_NUMERATOR));
    text_append(&options, "\n");
    *array_push(&setup->files) = (struct setup_file){xstrdup("ptdump.args"), options};
    setup->command = xasprintf("ptdump $(cat ptdump.args) %s", extracts->items[0].name);
}
