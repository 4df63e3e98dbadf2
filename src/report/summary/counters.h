/* Totals for a format that stores counter readings, as HiSilicon PMCU does. */
#pragma once

#include "src/decode/stats.h"
#include "src/report/summary/histogram.h"
#include "src/util/hashmap.h"

/* The sum of one event's readings in one stream. */
struct counter_total {
    uint32_t key;               /* the event number, or COUNTER_CYCLES */
    word_list by_cpu;           /* indexed by the CPU's number within its die */
    struct histogram by_sample; /* the sum over all CPUs, by sample number */
};

/* A zeroed struct is empty. */
struct counters {
    HASHMAP_OF(struct counter_total) totals;
};

void counters_add(struct counters *counters, const struct counter_reading *reading);
void counters_sort(struct counters *counters);
void counters_free(struct counters *counters);
