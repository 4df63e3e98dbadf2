/* The table of decoders, and the helpers that the decoders share. */
#include "src/decode/decoder.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

#include <fnmatch.h>
#include <sys/param.h>

extern const struct decoder intel_pt_decoder, intel_bts_decoder, cs_etm_decoder, arm_spe_decoder,
    hisi_ptt_decoder, hisi_pmcu_decoder;

const struct decoder *const decoders[] = {&intel_pt_decoder,
                                          &intel_bts_decoder,
                                          &cs_etm_decoder,
                                          &arm_spe_decoder,
                                          &hisi_ptt_decoder,
                                          &hisi_pmcu_decoder,
                                          NULL};

const struct decoder *decoder_by_name(const char *name)
{
    for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
        if (text_same_name((*decoder)->name, name))
            return *decoder;
    }
    return NULL;
}

const struct decoder *decoder_by_type(uint32_t auxtrace_type, const char *pmu_name)
{
    for (const struct decoder *const *decoder = decoders; *decoder; decoder++) {
        const char *prefix = (*decoder)->pmu_prefix;

        if ((*decoder)->auxtrace_type == auxtrace_type &&
            (!prefix || !pmu_name || startswith(pmu_name, prefix)))
            return *decoder;
    }
    return NULL;
}

const char *decoder_foreign_title(uint32_t auxtrace_type)
{
    static const char *const titles[] = {[5] = "s390 cpum_sf", [7] = "PowerPC vpa_dtl"};

    return auxtrace_type < COUNT_OF(titles) ? titles[auxtrace_type] : NULL;
}

size_t info_words_copy(const struct info_word_name *table, struct info_word_name *names,
                       size_t count)
{
    size_t copied = 0;

    for (; copied < count && table[copied].name; copied++)
        names[copied] = table[copied];
    return copied;
}

void info_words_name_pmu_type(const word_list *words, struct info_word_name *names)
{
    info_words_copy((const struct info_word_name[]){{"PMU Type", false}, {0}}, names, words->count);
}

struct packet_field packet_field_text(const char *key, const char *text, size_t length)
{
    struct packet_field field = {.key = key, .style = FIELD_TEXT};

    memcpy(field.text, text, MIN(length, sizeof field.text - 1));
    return field;
}

bool packet_has_role(const char *role, const char *kind_name)
{
    AUTO_FREE char *patterns = xstrdup(role ?: "");
    char *rest = patterns;

    while (role && rest) {
        if (fnmatch(strsep(&rest, " "), kind_name, 0) == 0)
            return true;
    }
    return false;
}

/* Of the values that have the timestamp's low bits, the nearest to the reference. */
static uint64_t restore_high_bits(const struct tick_clock *clock, uint64_t ticks)
{
    const unsigned missing = clock->missing_bits;

    /* A reference below half of a timestamp's range means that the high bits are 0. */
    if (!missing || !(clock->reference >> (63 - missing)))
        return ticks;
    return clock->reference +
           (uint64_t)((int64_t)((ticks - clock->reference) << missing) >> missing);
}

uint64_t tick_clock_rough_ticks(const struct tick_clock *clock, uint64_t time)
{
    if (!time || !clock->multiplier || (int64_t)(time - clock->zero) < 0)
        return 0;
    return (time - clock->zero) / clock->multiplier << clock->shift % 64;
}

uint64_t tick_clock_time(const struct tick_clock *clock, uint64_t ticks)
{
    const unsigned shift = clock->shift % 64;

    ticks = restore_high_bits(clock, ticks);
    if (!clock->multiplier)
        return ticks;
    return clock->zero + (ticks >> shift) * clock->multiplier +
           ((ticks & (bit(shift) - 1)) * clock->multiplier >> shift);
}
