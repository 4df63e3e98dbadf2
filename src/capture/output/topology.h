/* The NUMA and memory topology, which perf c2c needs in order to read a recording. */
#pragma once

#include "pmu/base/cpuset.h"
#include "src/perfdata/writer.h"

/* `system` is /sys/devices/system. A kernel without NUMA is one node with all of `online`. */
void topology_put_sections(struct feature_sections *sections, const char *system,
                           const struct cpuset *online);
