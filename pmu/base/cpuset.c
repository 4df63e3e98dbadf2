/* Sets of CPUs, and the kernel's CPU list syntax. */
#include "pmu/base/cpuset.h"

#include "pmu/base/alloc.h"
#include "pmu/base/number.h"

bool cpuset_parse(const char *text, struct cpuset *set)
{
    *set = (struct cpuset){0};
    while (*text) {
        uint64_t first, last;

        if (!number_scan_range(&text, &first, &last) || last >= CPU_LIMIT)
            return false;
        for (uint64_t cpu = first; cpu <= last; cpu++)
            cpuset_add(set, (int)cpu);
        if (*text && (*text != ',' || !*++text))
            return false;
    }
    return true;
}

char *cpuset_text(const struct cpuset *set)
{
    return number_bit_positions_text(set->words, COUNT_OF(set->words));
}

void cpuset_add(struct cpuset *set, int cpu)
{
    if (cpu >= 0 && cpu < CPU_LIMIT)
        set->words[cpu / 64] |= bit((unsigned)cpu % 64);
}

bool cpuset_has(const struct cpuset *set, int cpu)
{
    return cpu >= 0 && cpu < CPU_LIMIT && (set->words[cpu / 64] & bit((unsigned)cpu % 64));
}

size_t cpuset_count(const struct cpuset *set)
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}

int cpuset_next(const struct cpuset *set, int from)
{
    for (int cpu = from; cpu < CPU_LIMIT; cpu = (cpu / 64 + 1) * 64) {
        const uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return NO_CPU;
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] &= other->words[i];
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= other->words[i];
}

void cpuset_remove(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] &= ~other->words[i];
}
