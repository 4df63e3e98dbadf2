/* Stops and restarts traces at moments when no traced code runs, so that nothing is lost. */
#include "src/capture/perf/hand_over.h"

#include "config/units.h"
#include "pmu/base/text.h"
#include "src/capture/perf/drain_records.h"
#include "src/capture/perf/gaps/untraced.h"
#include "src/os/sched.h"
#include "src/util/clock.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>

#define FIRST_PERIOD (10 * MILLISECOND)
#define SHORTEST_PERIOD (2 * MILLISECOND)
#define LONGEST_PERIOD (200 * MILLISECOND)
#define LONGEST_WAIT (20 * MILLISECOND) /* for the other CPUs' tracers to stop */

enum {
    FLUSHES_PER_RING = 4,
    LINGER_LIMIT_MS = 10000,
    PAUSE_PER_FLUSH = 4, /* the flushes take at most a fifth of the time */
    STACK_SIZE = 128 * 1024,
};

static bool is_streaming(const struct drain *drain)
{
    const struct plan *plan = drain->evlist->plan;

    return drain->enabled && plan->family && plan->context.mode == MODE_FULL &&
           !plan->family->caps.ends_when_full;
}

/* An inherited trace is left to the context switches of its tasks. */
void hand_over_trace(const struct drain *drain, const struct perf_mmap *map)
{
    if (is_streaming(drain) && !drain->sinks.hold_trace && !map->stopped &&
        !plan_trace_event(drain->evlist->plan)->attr.fields.inherit)
        perf_mmap_cycle_trace(map);
}

/* One flush of the sinks. A thread occupies each traced CPU while that CPU's tracer is off. */
struct flush {
    pthread_rwlock_t gate; /* opens for all threads at once */
    size_t running;        /* the tracers that have yet to stop */

    /* Two tracers that stop at the same moment each leave the sink's data to the other. */
    pthread_spinlock_t turn;
};

struct occupant {
    struct flush *flush;
    struct perf_mmap *map;
    int64_t untraced_before;
    pthread_t thread;
    bool has_thread; /* if not, the main thread stops the tracer from another CPU */
    bool kept_cpu;   /* no other task ran on the CPU while its tracer was off */
};

static long context_switches(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void in_turn(const struct occupant *occupant, void (*action)(const struct perf_mmap *map))
{
    pthread_spin_lock(&occupant->flush->turn);
    action(occupant->map);
    pthread_spin_unlock(&occupant->flush->turn);
}

static void *occupy(void *context)
{
    struct occupant *occupant = context;
    struct flush *flush = occupant->flush;

    sched_raise_priority();
    sched_move_onto(occupant->map->cpu);
    pthread_rwlock_rdlock(&flush->gate);
    pthread_rwlock_unlock(&flush->gate);

    const long switches = context_switches();
    in_turn(occupant, perf_mmap_disable_trace);
    __atomic_sub_fetch(&flush->running, 1, __ATOMIC_ACQ_REL);

    const uint64_t deadline = clock_monotonic_ns() + LONGEST_WAIT;
    while (__atomic_load_n(&flush->running, __ATOMIC_ACQUIRE) && clock_monotonic_ns() < deadline)
        ;
    in_turn(occupant, perf_mmap_enable_trace);
    occupant->kept_cpu = context_switches() == switches;
    return NULL;
}

static void start_occupant(const struct drain *drain, struct occupant *occupant)
{
    pthread_attr_t attributes;

    occupant->untraced_before = untraced_time(drain->evlist, occupant->map).most;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    occupant->has_thread = sched_may_use(occupant->map->cpu) &&
                           pthread_create(&occupant->thread, &attributes, occupy, occupant) == 0;
    occupant->flush->running += occupant->has_thread;
    pthread_attr_destroy(&attributes);
}

/* Returns whether traced code may have run on the CPU while its tracer was off. */
static bool account_for_pause(const struct drain *drain, const struct occupant *occupant)
{
    struct perf_mmap *map = occupant->map;

    pthread_mutex_lock(&map->lock);
    map->restarted = true;

    const bool has_gap =
        !occupant->kept_cpu && untraced_time(drain->evlist, map).least > occupant->untraced_before;
    if (map->untraced.is_watched)
        untraced_watch(drain, map);
    pthread_mutex_unlock(&map->lock);
    return has_gap;
}

/* Returns the CPUs that have a gap. */
static struct cpuset stop_all_tracers_at_once(struct drain *drain)
{
    struct flush flush = {.gate = PTHREAD_RWLOCK_INITIALIZER};
    ARRAY_OF(struct occupant) occupants = {0};
    struct cpuset gaps = {0};

    array_each (map, &drain->evlist->mmaps) {
        if (map->aux.size)
            *array_push(&occupants) = (struct occupant){.flush = &flush, .map = map};
    }
    pthread_spin_init(&flush.turn, PTHREAD_PROCESS_PRIVATE);
    pthread_rwlock_wrlock(&flush.gate);
    array_each (occupant, &occupants)
        start_occupant(drain, occupant);
    array_each (occupant, &occupants) {
        if (!occupant->has_thread)
            perf_mmap_disable_trace(occupant->map);
    }
    pthread_rwlock_unlock(&flush.gate);
    array_each (occupant, &occupants) {
        if (occupant->has_thread)
            pthread_join(occupant->thread, NULL);
    }
    array_each (occupant, &occupants) {
        if (!occupant->has_thread)
            perf_mmap_enable_trace(occupant->map);
    }
    array_each (occupant, &occupants) {
        if (account_for_pause(drain, occupant))
            cpuset_add(&gaps, occupant->map->cpu);
    }
    free(occupants.items);
    return gaps;
}

static void store_flush_gap(const struct drain *drain, int cpu, uint64_t time)
{
    data_file_add_gap(
        drain->file,
        &(struct known_gap){
            .kind = "sink_flush",
            .text = "traced code may have run while its tracer was stopped to empty the sink",
            .remedy = "Let auxcap run on the traced CPUs at real-time priority (as root, or with "
                      "ulimit -r 1), or use --per-thread",
            .count = 1,
            .cpu = cpu,
            .tid = -1,
            .from = time,
            .to = time ? time + 1 : 0});
}

/* Returns the sum of the stream offsets. */
static uint64_t empty_sinks(struct drain *drain)
{
    const struct cpuset gaps =
        drain->evlist->plan->context.per_cpu ? stop_all_tracers_at_once(drain) : (struct cpuset){0};
    uint64_t total = 0;
    uint64_t delivered_at = 0; /* only the last tracer to stop gets an AUX record */

    array_each (map, &drain->evlist->mmaps) {
        pthread_mutex_lock(&map->lock);
        if (map->cpu == NO_CPU)
            perf_mmap_cycle_trace(map);
        drain_mmap(drain, map);
        total += map->aux.position;
        delivered_at = MAX(delivered_at, map->last_sample_id.time);
        pthread_mutex_unlock(&map->lock);
    }
    cpuset_each (cpu, &gaps)
        store_flush_gap(drain, cpu, delivered_at);
    return total;
}

/* An ETR's buffer is as large as the ring. An ETF's is smaller, and only its wraps show that. */
static uint64_t next_period(const struct drain *drain, uint64_t bytes, bool has_wrapped)
{
    const uint64_t period = drain->sinks.period_ns;
    const uint64_t goal = drain->evlist->plan->buffers.aux_size / FLUSHES_PER_RING;

    if (has_wrapped)
        return period / 4;
    return bytes > goal ? period * goal / bytes : period + period / 8;
}

int hand_over_sinks_if_due(struct drain *drain)
{
    struct sink_schedule *sinks = &drain->sinks;
    const uint64_t start = clock_monotonic_ns();

    if (!sinks->hold_trace || !is_streaming(drain) || !drain->file->writer)
        return INT_MAX;
    if (!sinks->period_ns) {
        sinks->period_ns = FIRST_PERIOD;
        sinks->due_ns = start + FIRST_PERIOD;
    }
    if (start < sinks->due_ns)
        return (int)((sinks->due_ns - start) / MILLISECOND + 1);

    const uint64_t total = empty_sinks(drain), gaps = drain_count(drain, &drain->gaps, 0);
    const uint64_t end = clock_monotonic_ns();
    const uint64_t wanted = next_period(drain, total - sinks->bytes, gaps != sinks->gaps);
    const uint64_t shortest = MAX(SHORTEST_PERIOD, PAUSE_PER_FLUSH * (end - start));

    sinks->period_ns = MIN(MAX(wanted, shortest), LONGEST_PERIOD);
    sinks->due_ns = end + sinks->period_ns;
    sinks->bytes = total;
    sinks->gaps = gaps;
    return (int)(sinks->period_ns / MILLISECOND);
}

uint64_t hand_over_linger_ms(const struct drain *drain, uint64_t elapsed_ms)
{
    const struct plan *plan = drain->evlist->plan;

    if (!plan->family || !plan->family->ops.linger_ms)
        return 0;

    const uint64_t wanted =
        plan->family->ops.linger_ms(&plan_trace_event(plan)->config, elapsed_ms);
    if (wanted <= LINGER_LIMIT_MS)
        return wanted;

    AUTO_FREE char *text =
        xasprintf("the command ended up to %" PRIu64
                  " s before %s would have handed over its last samples, so those are lost",
                  wanted / 1000, plan->family->name);
    data_file_add_gap(drain->file, &(struct known_gap){.kind = "unflushed_samples",
                                                       .text = text,
                                                       .remedy = "Take fewer or shorter samples",
                                                       .count = 1,
                                                       .cpu = -1,
                                                       .tid = -1});
    return 0;
}
