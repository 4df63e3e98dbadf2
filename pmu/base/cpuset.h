/* A set of CPU numbers. A set owns no memory, so it can be copied by assignment. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CPU_LIMIT = 8192, /* the largest NR_CPUS that Linux can be built with */
    NO_CPU = -1,
};

struct cpuset {
    uint64_t words[CPU_LIMIT / 64];
};

#define cpuset_each(cpu, set) \
    for (int cpu = cpuset_next(set, 0); cpu != NO_CPU; cpu = cpuset_next(set, cpu + 1))

/* Reads a list such as "0,2,16-23". An empty text is an empty set. */
bool cpuset_parse(const char *text, struct cpuset *set);

/* The caller frees the result. */
char *cpuset_text(const struct cpuset *set);

void cpuset_add(struct cpuset *set, int cpu);
bool cpuset_has(const struct cpuset *set, int cpu);
size_t cpuset_count(const struct cpuset *set);

/* The lowest member that is at least `from`, or NO_CPU. */
int cpuset_next(const struct cpuset *set, int from);

void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_unite(struct cpuset *set, const struct cpuset *other);
void cpuset_remove(struct cpuset *set, const struct cpuset *other);
