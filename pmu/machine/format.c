/* Parses a PMU's format files, and gets and sets their bits in the config words. */
#include "pmu/machine/format.h"

#include "pmu/base/number.h"
#include "pmu/base/text.h"

static const char *const word_names[CONFIG_WORDS] = {"config", "config1", "config2", "config3",
                                                     "config4"};

const char *format_word_name(unsigned word)
{
    return word_names[word];
}

bool format_word_find(const char *name, unsigned *word)
{
    for (unsigned i = 0; i < CONFIG_WORDS; i++) {
        if (text_same_name(name, word_names[i])) {
            *word = i;
            return true;
        }
    }
    return false;
}

bool format_parse(struct format *format)
{
    const char *cursor = strchr(format->spec, ':');
    uint64_t mask = 0;

    format->mask = 0;
    if (!cursor)
        return false;

    AUTO_FREE char *word_name = xstrndup(format->spec, (size_t)(cursor - format->spec));
    do {
        uint64_t low, high;

        cursor++;
        if (!number_scan_range(&cursor, &low, &high) || high > 63)
            return false;
        mask |= bits(UINT64_MAX, (unsigned)high, (unsigned)low) << low;
    } while (*cursor == ',');
    if (*cursor || !format_word_find(word_name, &format->word))
        return false;
    format->mask = mask;
    return true;
}

uint64_t format_max(const struct format *format)
{
    return format->mask ? UINT64_MAX >> (64 - __builtin_popcountll(format->mask)) : 0;
}

static uint64_t lowest_bit(uint64_t mask)
{
    return mask & -mask;
}

uint64_t format_get(const struct format *format, const uint64_t words[CONFIG_WORDS])
{
    uint64_t value = 0;
    unsigned position = 0;

    for (uint64_t rest = format->mask; rest; rest &= rest - 1, position++) {
        if (words[format->word] & lowest_bit(rest))
            value |= bit(position);
    }
    return value;
}

void format_set(const struct format *format, uint64_t words[CONFIG_WORDS], uint64_t value)
{
    words[format->word] &= ~format->mask;
    for (uint64_t rest = format->mask; rest; rest &= rest - 1, value >>= 1) {
        if (value & 1)
            words[format->word] |= lowest_bit(rest);
    }
}

const struct format *format_find(const format_list *formats, const char *name)
{
    array_each (format, formats) {
        if (text_same_name(format->name, name))
            return format;
    }
    return NULL;
}

void format_list_free(format_list *formats)
{
    array_each (format, formats) {
        free(format->name);
        free(format->spec);
    }
    free(formats->items);
    *formats = (format_list){0};
}
