/* Helpers that the text and JSON forms of `auxcap list` share. */
#include "src/cli/list/common.h"

#include "pmu/family.h"

#include <inttypes.h>

char *list_cpus_text(const struct pmu *pmu)
{
    return pmu->cpus_source == PMU_ON_ALL_CPUS ? xstrdup("all") : cpuset_text(&pmu->cpus);
}

char *list_type_text(const struct pmu *pmu)
{
    return pmu->has_type ? xasprintf("%" PRIu32, pmu->type) : xstrdup("unknown");
}

static bool folds_into(const struct pmu *first, const struct pmu *other)
{
    return !first->core && !first->aux &&
           pmu_names_are_siblings(first->sort_name, other->sort_name);
}

size_t list_count_siblings(const pmu_list *pmus, size_t first, bool fold)
{
    size_t count = 1;

    while (fold && first + count < pmus->count &&
           folds_into(pmus->items[first], pmus->items[first + count]))
        count++;
    return count;
}

struct event_config list_default_config(const struct pmu *pmu)
{
    struct event_config config;

    event_config_init(&config, pmu, NO_LOCATION);
    if (pmu->family && pmu->family->ops.set_defaults)
        pmu->family->ops.set_defaults(&config,
                                      &(struct trace_context){.per_cpu = true, .timed = true});
    return config;
}
