/* Rounds figures to three digits and a unit. */
#include "src/report/flow/figures.h"

#include <inttypes.h>
#include <stdio.h>

/* Each of `units` is 1000 times the one before, and the first is worth 1000. */
static struct figure scaled(uint64_t number, const char *const *units)
{
    double value = (double)number / 1000;
    struct figure figure;

    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", (value < 99.95) + (value < 9.995), value,
             *units);
    return figure;
}

static struct figure exact(uint64_t number, const char *suffix)
{
    struct figure figure;

    snprintf(figure.text, sizeof figure.text, "%" PRIu64 "%s", number, suffix);
    return figure;
}

struct figure figure_count(uint64_t count)
{
    static const char *const units[] = {"k", "M", "G", "T", "P", "E", NULL};

    return count < 1000000 ? exact(count, "") : scaled(count, units);
}

struct figure figure_duration(uint64_t nanoseconds)
{
    static const char *const units[] = {"us", "ms", "s", NULL};

    return nanoseconds < 1000 ? exact(nanoseconds, " ns") : scaled(nanoseconds, units);
}
