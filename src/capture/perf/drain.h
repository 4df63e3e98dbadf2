/* Moves the contents of an mmap's rings into the file, and keeps its trace running. */
#pragma once

#include "src/capture/output/data_file.h"
#include "src/capture/perf/evlist.h"

/* What is known of the sinks, and when hand_over.c next empties them. */
struct sink_schedule {
    bool hold_trace; /* as in struct family_ops */
    uint64_t period_ns, due_ns;
    uint64_t bytes, gaps; /* the totals at the last flush */
    uint64_t read_until;  /* the time of the newest record at the last search for races */
};

/* The state that all mmaps share. The caller of each function below must hold the mmap's lock. */
struct drain {
    const struct evlist *evlist;
    struct data_file *file;
    bool enabled;                    /* changes only while all mmaps are locked */
    _Atomic bool knows_command_exec; /* a record or a gap has told of the command's exec */
    int alarm;                       /* an eventfd that wakes the main thread */

    /* Only the main thread changes these. */
    struct sink_schedule sinks;
    uint64_t untraced_due_ms;

    pthread_mutex_t lock; /* guards the rest */
    uint64_t last_reference;
    hw_id_list hw_ids;  /* the first AUX_OUTPUT_HW_ID of each CPU */
    bool stores_hw_ids; /* false while AUXTRACE_INFO has made every HW_ID record needless */
    struct sink_race sink_race;
    uint64_t gaps;
    uint64_t lost_records;
    pid_list remapped;     /* processes that have mapped the file of the breakpoints anew */
    bool has_seen_command; /* its first mapping of that file, which has the breakpoints */
    bool ended_full;       /* a trace that cannot be restarted has filled its ring */
};

void drain_mmap(struct drain *drain, struct perf_mmap *map);

/* The trace must be disabled before either of these calls. */
void drain_mmap_final(struct drain *drain, struct perf_mmap *map);
void drain_snapshot(struct drain *drain, struct perf_mmap *map);

/*
 * Repeats for a new file the records that the kernel writes only once: ITRACE_START and
 * AUX_OUTPUT_HW_ID.
 */
void drain_synthesize_start(struct drain *drain, struct perf_mmap *map);

/*
 * Warns of the losses that no summary will report, as with a pipe or a split recording. Call this
 * after the last drain, without a lock.
 */
void drain_report_loss(const struct drain *drain, struct problems *problems);
