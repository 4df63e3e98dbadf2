#include "src/report/summary/counters.h"

/* A sound stream has no more events than this, and it bounds the search for one. */
enum { COUNTER_LIMIT = 1024 };

static struct counter_total *find_total(struct counters *counters, uint32_t event)
{
    /* Readings come in the order of the table, so the search starts where the last one ended. */
    for (size_t step = 0; step < counters->totals.count; step++) {
        const size_t index = (counters->last_used + step) % counters->totals.count;

        if (counters->totals.items[index].event == event)
            return &counters->totals.items[counters->last_used = index];
    }
    if (counters->totals.count == COUNTER_LIMIT)
        return NULL;

    struct counter_total *total = array_push(&counters->totals);
    *total = (struct counter_total){.event = event, .by_sample = {.coarse = true}};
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
    timeline_add(&total->by_sample, reading->sample, (struct bin){reading->value, 0});
}

static int compare_events(const void *left, const void *right)
{
    return compare_u64(((const struct counter_total *)left)->event,
                       ((const struct counter_total *)right)->event);
}

void counters_sort(struct counters *counters)
{
    array_sort(&counters->totals, compare_events);
}

void counters_free(struct counters *counters)
{
    array_each (total, &counters->totals) {
        free(total->by_cpu.items);
        timeline_free(&total->by_sample);
    }
    free(counters->totals.items);
}
