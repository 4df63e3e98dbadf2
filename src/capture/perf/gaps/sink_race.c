/* Rebuilds from the records when each tracer ran, and finds the stops that went wrong. */
#include "src/capture/perf/gaps/sink_race.h"

#include "config/units.h"

#include <sys/param.h>

/* Far longer than a driver takes to stop a tracer. */
#define SAME_MOMENT MILLISECOND

bool sink_race_needs(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_ITRACE_START || header->type == PERF_RECORD_AUX ||
           header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_EXIT;
}

void sink_race_note(struct sink_race *race, struct tracer_run *run,
                    const struct perf_event_header *header, uint64_t time)
{
    if (header->type == PERF_RECORD_ITRACE_START) {
        if (run->start && run->stop)
            *array_push(&race->runs) = *run;
        /* An ioctl stops a tracer without a record, so such a run goes on. */
        *run = (struct tracer_run){.start = run->start && !run->stop ? run->start : time};
    } else if (header->type == PERF_RECORD_AUX) {
        run->delivery = time;
    } else if (header->type == PERF_RECORD_SWITCH &&
               !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        /*
         * Without an ITRACE_START, a task that directly follows another takes over the running
         * tracer. A later switch without an ITRACE_START shows that the trace is disabled.
         */
        run->stop = time - run->stop < SAME_MOMENT ? 0 : run->stop;
    } else {
        run->stop = run->stop ?: time;
    }
    race->newest_time = MAX(race->newest_time, time);
}

static uint64_t stop_of(const struct tracer_run *run)
{
    return run->stop ?: UINT64_MAX;
}

static int by_stop(const void *left, const void *right)
{
    return compare_u64(stop_of(left), stop_of(right));
}

/*
 * A stop also leaves no AUX record if another tracer has just started, and that loses nothing. So a
 * stop counts as a race only if the previous stop is nearer in time than the next start.
 */
static bool left_sink_unread(const struct tracer_run *before, const struct tracer_run *last,
                             uint64_t next_start)
{
    const uint64_t distance = last->stop - before->stop;

    if (!last->stop || last->delivery)
        return false;
    if (before->delivery)
        return before->stop < last->start && last->start < before->delivery &&
               before->delivery < last->stop && last->stop + SAME_MOMENT < next_start;
    return last->start < before->stop && distance < SAME_MOMENT &&
           last->stop + distance < next_start;
}

static void count_race(struct sink_race *race, uint64_t time, uint64_t until)
{
    if (time <= race->judged_until || time > until)
        return;
    race->first_time = race->count++ ? MIN(race->first_time, time) : time;
    race->last_time = MAX(race->last_time, time);
}

/* The runs are sorted by their stops. */
static void count_races(struct sink_race *race, const struct tracer_run *runs, size_t count,
                        uint64_t until)
{
    const struct tracer_run *next_delivery = NULL;
    uint64_t next_start = UINT64_MAX;

    for (size_t i = count; i-- > 0;) {
        const struct tracer_run *run = &runs[i];

        if (i && left_sink_unread(run - 1, run, next_start))
            count_race(race, run->stop, until);
        if (run->delivery && next_delivery && next_delivery->checksum == run->checksum)
            count_race(race, next_delivery->delivery, until);
        next_delivery = run->delivery ? run : next_delivery;
        next_start = MIN(next_start, run->start);
    }
}

/* Keeps the newest old run and the newest old delivery, with which later runs are compared. */
static void forget_runs_before(struct sink_race *race, uint64_t time)
{
    uint64_t last_stop = 0, last_delivery = 0;
    size_t kept = 0;

    array_each (run, &race->runs) {
        if (MAX(run->stop, run->delivery) <= time) {
            last_stop = MAX(last_stop, run->stop);
            last_delivery = MAX(last_delivery, run->delivery);
        }
    }
    array_each (run, &race->runs) {
        if (run->stop >= last_stop || run->delivery >= MAX(last_delivery, 1))
            race->runs.items[kept++] = *run;
    }
    race->runs.count = kept;
}

void sink_race_judge(struct sink_race *race, const struct tracer_run *latest, size_t cpu_count,
                     uint64_t until)
{
    ARRAY_OF(struct tracer_run) runs = {0};

    array_each (run, &race->runs)
        *array_push(&runs) = *run;
    for (size_t i = 0; i < cpu_count; i++) {
        if (latest[i].start)
            *array_push(&runs) = latest[i];
    }
    array_sort(&runs, by_stop);
    count_races(race, runs.items, runs.count, until);
    free(runs.items);
    race->judged_until = MAX(race->judged_until, MIN(until, race->newest_time));
    forget_runs_before(race, race->judged_until);
}
