/* Adds up counter readings by event, by CPU and by sample. */
#include "src/report/summary/counters.h"

/* A valid stream has fewer events. The limit bounds the memory for a damaged stream. */
enum { COUNTER_LIMIT = 1024 };

static struct counter_total *find_total(struct counters *counters, uint32_t event)
{
    struct counter_total *total = hashmap_find(&counters->totals, &event);

    if (!total && counters->totals.count < COUNTER_LIMIT) {
        total = hashmap_add(&counters->totals, &event);
        total->by_sample.coarse = true;
    }
    return total;
}

void counters_add(struct counters *counters, const struct counter_reading *reading)
{
    struct counter_total *total = find_total(counters, reading->event);

    if (!total)
        return;
    while (total->by_cpu.count < reading->cpu_count || !total->by_cpu.items)
        *array_push(&total->by_cpu) = 0;
    total->by_cpu.items[reading->cpu] += reading->value;
    histogram_add(&total->by_sample, reading->sample, (struct histogram_bin){reading->value, 0});
}

static int compare_events(const void *left, const void *right)
{
    return compare_u64(((const struct counter_total *)left)->key,
                       ((const struct counter_total *)right)->key);
}

void counters_sort(struct counters *counters)
{
    array_sort(&counters->totals, compare_events);
    hashmap_reindex(&counters->totals);
}

void counters_free(struct counters *counters)
{
    array_each (total, &counters->totals) {
        free(total->by_cpu.items);
        histogram_free(&total->by_sample);
    }
    hashmap_free(&counters->totals);
}
