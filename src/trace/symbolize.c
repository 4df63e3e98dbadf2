/*
 * Goes from a trace's thread and time to a mapping, from the mapping to its dso, and from there to
 * the function.
 */
#include "src/trace/symbolize.h"

#include <sys/param.h>

enum {
    INTERVAL_LIMIT = 16
}; /* beyond this many turns on a CPU, any process is taken to have run */

static const struct mapping *find_on_cpu(const struct sideband *sideband, int32_t cpu,
                                         struct time_range range, uint64_t address)
{
    const run_interval_list *intervals = switches_of_cpu(&sideband->switches, cpu);
    const size_t first = switches_find(intervals, range.from);
    size_t last = switches_find(intervals, range.to);
    struct mapping_search search = {0};

    /* A trace that follows tasks restarts at each switch with a timestamp, which ends the range. */
    if (last > first && range.to != UINT64_MAX &&
        !sideband->record_counts[PERF_RECORD_SWITCH_CPU_WIDE])
        last--;
    if (last - first > INTERVAL_LIMIT)
        return maps_find(&sideband->maps, ANY_PID, range, address).mapping;
    for (size_t i = first; i <= last; i++) {
        const struct run_interval *interval = &intervals->items[i];
        const struct time_range turn = {MAX(range.from, interval->start),
                                        i + 1 < intervals->count ? MIN(range.to, interval[1].start)
                                                                 : range.to};
        const struct maps_result result =
            maps_find(&sideband->maps, interval->pid < 0 ? ANY_PID : interval->pid, turn, address);

        if (result.mapping)
            mapping_search_add(&search, result.mapping);
        else if (result.status != MAPS_UNMAPPED)
            return NULL;
    }
    return search.has_conflict ? NULL : search.found;
}

const struct mapping *location_find_mapping(const struct sideband *sideband,
                                            const struct chunk *chunk, struct time_range range,
                                            uint64_t address)
{
    if (chunk->key.cpu >= 0 && (!chunk->in_sample || sideband->switches.has_switch_records))
        return find_on_cpu(sideband, chunk->key.cpu, range, address);
    return maps_find(&sideband->maps, chunk->pid, range, address).mapping;
}

struct location location_in_mapping(const struct mapping *mapping, uint64_t address)
{
    if (!mapping)
        return (struct location){.address = address};
    return (struct location){.address = address,
                             .binary = mapping->binary,
                             .offset = mapping_dso_offset(mapping, address)};
}

const struct symbol *location_function(struct binaries *binaries, const struct location *location)
{
    if (!location->binary || binaries_check(binaries, location->binary) == BINARY_UNVERIFIED)
        return NULL;

    const struct dso *dso = binaries_get(binaries, location->binary).dso;
    return dso ? dso_function_at(dso, location->offset) : NULL;
}

void location_name(struct binaries *binaries, struct location *location)
{
    const struct symbol *function = location_function(binaries, location);

    if (!function || !function->name)
        return;
    location->symbol = symbol_demangle(function->name);
    location->symbol_offset = location->offset - function->offset;
}
