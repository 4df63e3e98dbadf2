#include "config/units.h"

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

bool parse_size(const char *text, uint64_t *bytes)
{
    uint64_t count;

    if (parse_number(text, bytes))
        return true;
    if (!scan_digits(&text, 10, &count))
        return false;
    text += strspn(text, " \t");
    for (size_t i = 0; i < COUNT_OF(size_units); i++) {
        if (same_name(text, size_units[i].name))
            return !__builtin_mul_overflow(count, size_units[i].scale, bytes);
    }
    return false;
}
