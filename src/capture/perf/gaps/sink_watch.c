/* Feeds the drained records to the search for races in a shared sink. */
#include "src/capture/perf/gaps/sink_watch.h"

#include "src/perfdata/kernel_records.h"

#include <sys/param.h>
#include <zlib.h>

static bool takes_snapshots(const struct drain *drain)
{
    return drain->evlist->plan->context.mode == MODE_SNAPSHOT;
}

/* The first bytes suffice, because they hold a timestamp. */
static uint64_t checksum_of(const struct drain *drain, const struct ring *ring,
                            const struct aux_record *aux)
{
    enum { SUMMED_SIZE = 1024 };
    const uint64_t offset = takes_snapshots(drain) ? aux->offset - aux->size : aux->offset;
    const size_t start = (size_t)offset % ring->size;
    const size_t size = (size_t)MIN(aux->size, SUMMED_SIZE), first = MIN(size, ring->size - start);

    return aux->size << 32 |
           crc32_z(crc32_z(0, ring->bytes + start, first), ring->bytes, size - first);
}

/* The tracer of a CPU-wide event does not stop at a context switch. */
static bool can_race(const struct drain *drain, const struct perf_mmap *map)
{
    return drain->sinks.hold_trace && map->cpu != NO_CPU && map->tid >= 0 && map->aux.size;
}

void sink_watch_inspect(struct drain *drain, struct perf_mmap *map,
                        const struct perf_event_header *header, struct cursor body)
{
    struct aux_record aux = {0};

    if (!can_race(drain, map) || !sink_race_needs(header) ||
        (header->type == PERF_RECORD_AUX && !(aux_record_parse(body, &aux) && aux.size)))
        return;

    const uint64_t time = sample_id_parse(body, plan_sample_id_type(drain->evlist->plan)).time;
    pthread_mutex_lock(&drain->lock);
    if (aux.size)
        map->tracer_run.checksum = checksum_of(drain, &map->aux, &aux);
    sink_race_note(&drain->sink_race, &map->tracer_run, header, time);
    pthread_mutex_unlock(&drain->lock);
}

static void find_races(struct drain *drain, bool have_all_stopped)
{
    ARRAY_OF(struct tracer_run) latest = {0};

    if (!drain->sinks.hold_trace)
        return;
    pthread_mutex_lock(&drain->lock);
    array_each (map, &drain->evlist->mmaps)
        *array_push(&latest) = map->tracer_run;
    sink_race_judge(&drain->sink_race, latest.items, latest.count,
                    have_all_stopped ? UINT64_MAX : drain->sinks.read_until);
    drain->sinks.read_until = drain->sink_race.newest_time;
    pthread_mutex_unlock(&drain->lock);
    free(latest.items);
}

static void store_races(struct drain *drain, uint64_t oldest_trace)
{
    struct sink_race *race = &drain->sink_race;

    if (race->count && race->last_time >= oldest_trace)
        data_file_add_gap(
            drain->file,
            &(struct known_gap){
                .kind = "sink_race",
                .text = "a tracer stopped just as another stopped or started, which makes the "
                        "driver drop or repeat trace in their shared sink",
                .remedy = "Keep the program on one CPU with taskset, or trace whole CPUs with -a "
                          "or -C",
                .count = race->first_time < oldest_trace ? 1 : race->count,
                .cpu = -1,
                .tid = -1,
                .from = MAX(race->first_time, oldest_trace),
                .to = race->last_time});
    race->count = 0;
}

void sink_watch_check(struct drain *drain, bool have_all_stopped)
{
    find_races(drain, have_all_stopped);
    if (!takes_snapshots(drain))
        store_races(drain, 0);
}

void sink_watch_check_snapshot(struct drain *drain, uint64_t oldest_trace)
{
    find_races(drain, true);
    store_races(drain, oldest_trace);
}
