/*
 * Finds the trace that a shared ETR or ETF drops. The driver stops and reads the sink only for a
 * tracer that is the sink's last user, and releases the sink a little later. The kernel reports
 * neither of the two races in between:
 *
 * - Two tracers that stop together each see the other, so neither reads the sink.
 * - A tracer that starts just then joins a stopped sink. When that tracer stops, an ETF delivers
 *   nothing, and an ETR delivers the previous trace again.
 */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/records.h"

/* From a tracer's start on one CPU to its stop. */
struct tracer_run {
    uint64_t start;
    uint64_t stop;     /* 0 while the tracer runs */
    uint64_t delivery; /* the time of its AUX record, or 0 */
    uint64_t checksum; /* of that record's trace */
};

/* A zeroed struct is empty. */
struct sink_race {
    ARRAY_OF(struct tracer_run) runs;
    uint64_t judged_until;
    uint64_t newest_time;
    uint64_t count, first_time, last_time; /* of the races that the caller has yet to report */
};

/* Whether a record tells of a tracer's start, stop or delivery. */
bool sink_race_needs(const struct perf_event_header *header);

/*
 * Follows a CPU's tracer through such a record from that CPU. `run` is the tracer's latest run,
 * whose checksum the caller sets.
 */
void sink_race_note(struct sink_race *race, struct tracer_run *run,
                    const struct perf_event_header *header, uint64_t time);

/*
 * Counts the races up to a time before which every CPU's records have been noted. `latest` has
 * each CPU's latest run.
 */
void sink_race_judge(struct sink_race *race, const struct tracer_run *latest, size_t cpu_count,
                     uint64_t until);
