/*
 * Every driver is compiled unchanged behind a shim. A shim first includes the kernel's headers, so
 * that its macros change only the driver's own calls. These are the macros that all shims have.
 */
#pragma once

#include "hooks.h"

#include <linux/module.h>

#define perf_pmu_register(pmu, name, type) watch_pmu_register(pmu, name, THIS_MODULE)
#define perf_pmu_unregister(pmu) watch_pmu_unregister(THIS_MODULE)
#define perf_aux_output_begin watch_output_begin
#define perf_aux_output_skip watch_output_skip
#define perf_aux_output_end watch_output_end
