/* Notices CPUs that come online, whether for the first time or after they were offline. */
#pragma once

#include "pmu/base/array.h"
#include "pmu/base/cpuset.h"

struct cpu_watch {
    int uevents; /* readable when a CPU may have come online; -1 if there is no such socket */
    word_list instances; /* by CPU: a number that changes each time it comes online, or 0 */
};

/* Any CPU that is not in `online` counts as new. */
void cpu_watch_open(struct cpu_watch *watch, const struct cpuset *online);
void cpu_watch_close(struct cpu_watch *watch);

/* The CPUs that have come online since the last call. Some may be offline again. */
struct cpuset cpu_watch_take(struct cpu_watch *watch);
