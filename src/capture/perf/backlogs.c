/* Connects each mmap's ring_backlog with its snapshot state and with the file's task_backlog. */
#include "src/capture/perf/backlogs.h"

#include <sys/param.h>

void backlogs_begin(const struct drain *drain, struct perf_mmap *map)
{
    const struct plan *plan = drain->evlist->plan;

    if (!drain->file->holds_sideband)
        return;

    const bool head_wraps = map->aux.size && !plan->family->caps.snapshots->head_counts;
    map->backlog.spec = (struct ring_backlog_spec){
        .sample_type = plan_sample_id_type(plan),
        .ring_length = head_wraps ? snapshot_ring_length(&map->aux, plan->family) : 0,
        .snapshot_size = plan->snapshot_size,
    };
}

uint64_t backlogs_oldest_trace(const struct drain *drain)
{
    uint64_t oldest = UINT64_MAX;

    array_each (map, &drain->evlist->mmaps) {
        pthread_mutex_lock(&map->lock);
        if (map->backlog.is_used)
            oldest = MIN(oldest, map->backlog.since);
        pthread_mutex_unlock(&map->lock);
    }
    return oldest == UINT64_MAX ? 0 : oldest;
}

void backlogs_cut_trace(const struct drain *drain, struct perf_mmap *map, uint64_t horizon)
{
    ring_backlog_cut_before(&map->backlog, horizon);
    if (map->backlog.has_cut)
        snapshot_skip_to(&map->snapshots, &map->aux, drain->evlist->plan->family,
                         map->backlog.cut_head);
    map->backlog.has_cut = false;
}

void backlogs_release(const struct drain *drain)
{
    struct data_file *file = drain->file;
    const bool is_new_file = !file->has_released;
    struct buffer records = {0};

    data_file_release_sideband(file);
    array_each (map, &drain->evlist->mmaps) {
        ring_backlog_store(&map->backlog, is_new_file, &records);
        writer_append(file->writer, span_of(&records));
        records.size = 0;
    }
    buffer_free(&records);
}

void backlogs_end_snapshot(struct perf_mmap *map)
{
    ring_backlog_keep(&map->backlog, map->snapshots.resume);
}
