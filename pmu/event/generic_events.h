/* The events that the kernel names itself, on every machine: cpu-clock, cycles, LLC-load-misses. */
#pragma once

#include "pmu/base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct generic_event {
    uint32_t type; /* PERF_TYPE_SOFTWARE, _HARDWARE, _HW_CACHE, or _RAW for "r1a8" */
    uint64_t config;
};

bool generic_event_find(const char *name, struct generic_event *event);

/* The caller frees the list. */
string_list generic_event_names(bool with_hardware);
