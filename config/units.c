/* Parses sizes and times that have units, and formats times. */
#include "config/units.h"

#include "pmu/base/alloc.h"
#include "pmu/base/number.h"
#include "pmu/base/text.h"

struct unit {
    const char *name;
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"", 1},     {"B", 1},     {"K", KIB}, {"KB", KIB}, {"KiB", KIB}, {"M", MIB},
    {"MB", MIB}, {"MiB", MIB}, {"G", GIB}, {"GB", GIB}, {"GiB", GIB},
};

bool units_parse_size(const char *text, uint64_t *bytes)
{
    uint64_t count;

    if (number_parse(text, bytes))
        return true;
    if (!number_scan_digits(&text, 10, &count))
        return false;
    text += strspn(text, " \t");
    for (size_t i = 0; i < COUNT_OF(size_units); i++) {
        if (text_same_name(text, size_units[i].name))
            return !__builtin_mul_overflow(count, size_units[i].scale, bytes);
    }
    return false;
}

static const struct unit time_units[] = {
    {"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},  {"s", SECOND},
    {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND},
};

bool units_parse_time(const char *text, uint64_t default_unit, uint64_t *nanoseconds)
{
    uint64_t whole;

    if (!number_scan_digits(&text, 10, &whole))
        return false;

    const char *fraction = text + (*text == '.');
    const size_t digits = strspn(fraction, "0123456789");
    const char *name = fraction + digits + strspn(fraction + digits, " \t");
    uint64_t scale = *name ? 0 : default_unit;

    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        if (text_same_name(name, time_units[i].name))
            scale = time_units[i].scale;
    }
    if (!scale || whole >= INT64_MAX / 2 / scale)
        return false;
    *nanoseconds = whole * scale;
    for (size_t i = 0; i < digits; i++)
        *nanoseconds += (uint64_t)(fraction[i] - '0') * (scale /= 10);
    return true;
}

char *units_time_text(uint64_t nanoseconds)
{
    const struct unit *unit = time_units;

    while (unit->scale < SECOND && nanoseconds >= unit[1].scale)
        unit++;
    return xasprintf("%.9g %s", (double)nanoseconds / (double)unit->scale, unit->name);
}
