/*
 * Explains why a machine has no PMU of a family. Each function returns text for the caller to free,
 * or NULL if the host's properties show no cause. `conflicts_with_pti` means that the driver does
 * not load while page-table isolation is on.
 */
#pragma once

#include "pmu/machine/host.h"

/* `flag` is the CPU flag in /proc/cpuinfo. */
char *why_missing_on_x86(const struct sysfs *sysfs, const char *flag, bool conflicts_with_pti);

/* `device` is the unit's name in HOST_DEVICES, and `module` is its driver. */
char *why_missing_on_arm(const struct sysfs *sysfs, const char *device, const char *module,
                         bool conflicts_with_pti);
