/* The totals of a format that stores readings of counters. */
#pragma once

#include "src/decode/stats.h"
#include "src/report/summary/histogram.h"

/* The sum of one event's readings in one stream. */
struct counter_total {
    uint32_t event;
    word_list by_cpu;          /* for each CPU that the stream covers */
    struct timeline by_sample; /* of all CPUs together */
};

/* A zeroed one is empty. */
struct counters {
    ARRAY_OF(struct counter_total) totals;
    size_t last_used;
};

void counters_add(struct counters *counters, const struct counter_reading *reading);
void counters_sort(struct counters *counters);
void counters_free(struct counters *counters);
