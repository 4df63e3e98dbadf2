/* The order of PMU names: by stem, then by the number after the last underscore. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pmu_name {
    char *text;
    size_t stem_length; /* "uncore_cha" of "uncore_cha_10"; the whole name if there is no number */
};

/*
 * Finds each name's stem and sorts the names into a total order. A suffix of hex letters alone
 * ("_a", "_df") is a number only beside a sibling of the same length that has a digit.
 */
void pmu_names_sort(struct pmu_name *names, size_t count);

/* The number as it is written, or "" if there is none. */
const char *pmu_name_suffix(const struct pmu_name *name);

/* Whether both names have a number and share their stem. */
bool pmu_names_are_siblings(const struct pmu_name *left, const struct pmu_name *right);
