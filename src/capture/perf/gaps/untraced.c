/* Finds the time that tasks ran untraced, by comparing the trace's clock with a dummy event's. */
#include "src/capture/perf/gaps/untraced.h"

#include "src/util/clock.h"

#include <limits.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    CHECK_MS = 5,
    LONGEST_MS = 200,
    PAUSE_PER_CHECK = 20, /* with many threads, the checks take about a 20th of the time */
};

/* A thread's trace event is not running on a CPU that its PMU lacks, but it is enabled there. */
static uint64_t time_of(const struct perf_mmap *map, int fd)
{
    const struct perf_counts counts = perf_mmap_read_counts(fd);

    return map->cpu == NO_CPU ? counts.time_enabled : counts.time_running;
}

/* The event that reports the tasks' mmaps has the same tasks and CPU, and is never disabled. */
static uint64_t task_time(const struct evlist *evlist, const struct perf_mmap *map)
{
    uint64_t time = 0;

    array_each (descriptor, &evlist->descriptors) {
        if (descriptor->cpu == map->cpu && (map->cpu != NO_CPU || descriptor->tid == map->tid) &&
            evlist->plan->events.items[descriptor->event].attr.fields.mmap2)
            time += time_of(map, descriptor->fd);
    }
    return time;
}

struct untraced_bounds untraced_time(const struct evlist *evlist, const struct perf_mmap *map)
{
    const uint64_t before = task_time(evlist, map);
    uint64_t traced = 0;

    array_each (fd, &map->trace_fds)
        traced += time_of(map, *fd);
    return (struct untraced_bounds){(int64_t)(before - traced),
                                    (int64_t)(task_time(evlist, map) - traced)};
}

void untraced_watch(const struct drain *drain, struct perf_mmap *map)
{
    /* A driver that stops before it has written any trace has failed to start, and says so. */
    if (drain->evlist->plan->context.mode != MODE_FULL || !map->aux.position)
        return;
    if (!map->untraced.is_watched)
        eventfd_write(drain->alarm, 1);
    map->untraced = (struct untraced_state){.is_watched = true,
                                            .known_ns = untraced_time(drain->evlist, map).most,
                                            .since = map->last_sample_id.time};
}

static void check(struct drain *drain, struct perf_mmap *map)
{
    struct untraced_state *state = &map->untraced;

    perf_mmap_enable_trace(map);

    const struct untraced_bounds time = untraced_time(drain->evlist, map);
    if (time.least > state->known_ns) {
        const uint64_t length = (uint64_t)(time.least - state->known_ns);

        data_file_add_gap(
            drain->file,
            &(struct known_gap){
                .kind = "task_untraced",
                .text = "after a trace buffer had been full, the kernel stopped tracing a task "
                        "until auxcap enabled its event again",
                .remedy = "Raise aux_size (-m ,SIZE), or trace less",
                .count = 1,
                .cpu = map->cpu,
                .tid = map->cpu == NO_CPU ? map->tid : -1,
                .from = state->since,
                .to = MAX(map->last_sample_id.time, state->since + length)});
        state->known_ns = time.most;
    }
    state->known_ns = MIN(state->known_ns, time.most);
    state->since = map->last_sample_id.time;
}

bool untraced_check(struct drain *drain)
{
    bool any = false;

    array_each (map, &drain->evlist->mmaps) {
        pthread_mutex_lock(&map->lock);
        if (map->untraced.is_watched && drain->enabled && drain->file->writer) {
            /* A ring that is full again must be restarted first, and gets a gap of that kind. */
            drain_mmap(drain, map);
            if (!map->stopped)
                check(drain, map);
            any = true;
        }
        pthread_mutex_unlock(&map->lock);
    }
    return any;
}

int untraced_check_if_due(struct drain *drain)
{
    const uint64_t start_ms = clock_monotonic_ms();

    if (start_ms < drain->untraced_due_ms)
        return (int)(drain->untraced_due_ms - start_ms);
    if (!untraced_check(drain))
        return INT_MAX;

    const uint64_t end_ms = clock_monotonic_ms();
    const uint64_t pause_ms = MIN(MAX(CHECK_MS, PAUSE_PER_CHECK * (end_ms - start_ms)), LONGEST_MS);
    drain->untraced_due_ms = end_ms + pause_ms;
    return (int)pause_ms;
}
