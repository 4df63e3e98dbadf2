/* Why a machine has no PMU of a family, by the evidence. The caller frees each result. */
#pragma once

#include "pmu/machine/host.h"

/* `flag` is the unit's in /proc/cpuinfo. */
char *explain_absent_on_x86(const struct sysfs *sysfs, const char *flag,
                            bool hindered_by_isolation);

/* `device` is the unit's among the host's devices. */
char *explain_absent_on_arm(const struct sysfs *sysfs, const char *device, const char *module,
                            bool hindered_by_isolation);
