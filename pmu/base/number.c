/* Parses and formats numbers, sizes and lists of bit positions. */
#include "pmu/base/number.h"

#include "pmu/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

uint64_t number_round_up_to_power_of_two(uint64_t value)
{
    return value <= 1 ? 1 : bit(64 - (unsigned)__builtin_clzll(value - 1));
}

static unsigned digit_value(char digit)
{
    const int letter = tolower((unsigned char)digit);

    if (isdigit(letter))
        return (unsigned)(letter - '0');
    return isxdigit(letter) ? (unsigned)(letter - 'a' + 10) : UINT8_MAX;
}

bool number_scan_digits(const char **cursor, unsigned base, uint64_t *value)
{
    const char *next = *cursor;
    uint64_t total = 0;

    for (; digit_value(*next) < base; next++) {
        if (__builtin_mul_overflow(total, base, &total) ||
            __builtin_add_overflow(total, digit_value(*next), &total))
            return false;
    }
    if (next == *cursor)
        return false;
    *cursor = next;
    *value = total;
    return true;
}

bool number_scan_range(const char **cursor, uint64_t *first, uint64_t *last)
{
    if (!number_scan_digits(cursor, 10, first))
        return false;
    *last = *first;
    if (**cursor != '-')
        return true;
    ++*cursor;
    return number_scan_digits(cursor, 10, last) && *first <= *last;
}

static bool parse_with_base(const char *text, unsigned base, uint64_t *value)
{
    uint64_t number;

    if (strncasecmp(text, "0x", 2) == 0) {
        text += 2;
        base = 16;
    }
    if (!number_scan_digits(&text, base, &number) || *text)
        return false;
    *value = number;
    return true;
}

bool number_parse(const char *text, uint64_t *value)
{
    return parse_with_base(text, 10, value);
}

bool number_parse_hex(const char *text, uint64_t *value)
{
    return parse_with_base(text, 16, value);
}

bool number_parse_bool(const char *text, bool *value)
{
    static const char *const false_then_true[] = {"off",   "on",   "no", "yes",
                                                  "false", "true", "0",  "1"};

    for (size_t i = 0; i < COUNT_OF(false_then_true); i++) {
        if (text_same_name(text, false_then_true[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

struct size_text number_size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct size_text result;
    uint64_t scale = 1;
    size_t unit = 0;

    for (; unit + 1 < COUNT_OF(units) && bytes / scale >= KIB; unit++)
        scale *= KIB;
    snprintf(result.text, sizeof result.text, "%.*f %s", bytes % scale ? 1 : 0,
             (double)bytes / (double)scale, units[unit]);
    return result;
}

static bool is_set(const uint64_t *words, size_t position)
{
    return words[position / 64] & bit(position % 64);
}

char *number_bit_positions_text(const uint64_t *words, size_t word_count)
{
    char *text = xstrdup("");

    for (size_t first = 0; first < word_count * 64; first++) {
        if (!is_set(words, first))
            continue;

        size_t last = first;
        while (last + 1 < word_count * 64 && is_set(words, last + 1))
            last++;
        text_join(&text, ",", "%zu", first);
        if (last > first)
            text_append(&text, "%c%zu", last - first == 1 ? ',' : '-', last);
        first = last;
    }
    return text;
}
