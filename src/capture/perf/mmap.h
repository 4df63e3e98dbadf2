/* The data ring and the AUX ring of one CPU or thread, which all of its events share. */
#pragma once

#include "pmu/base/array.h"
#include "src/capture/backlog/ring_backlog.h"
#include "src/capture/perf/gaps/sink_race.h"
#include "src/capture/perf/ring.h"
#include "src/capture/perf/snapshot.h"
#include "src/perfdata/records.h"

#include <poll.h>
#include <pthread.h>

/* What untraced.c knows of an mmap whose AUX ring has been full. */
struct untraced_state {
    bool is_watched;
    int64_t known_ns; /* the untraced time that is accounted for */
    uint64_t since;   /* the time of the newest AUX record at the last check */
};

struct perf_mmap {
    int cpu;   /* NO_CPU for a thread */
    pid_t tid; /* that thread, or else the first traced thread; -1 for all tasks */
    uint32_t number;
    struct perf_event_mmap_page *control;
    struct ring data;
    struct ring aux;
    ARRAY_OF(int) fds;       /* all events that write to these rings */
    ARRAY_OF(int) trace_fds; /* one trace event for each attached thread */
    uint64_t trace_period;   /* the sample_period of those events */
    size_t polled;           /* the index of the first of `fds` whose tasks may still be alive */

    /* The drain's state, which `lock` guards. */
    pthread_mutex_t lock;
    struct sample_id last_sample_id; /* of the newest AUX record */
    uint64_t aux_record_offset;      /* of that record */
    uint64_t reported_gap;           /* the stream offset of the newest gap that the file reports */
    uint64_t reported_lost;          /* the sum over the LOST records */
    uint64_t peak_aux_fill;          /* the most bytes that the AUX ring has held */
    pid_t exec_pid;                  /* whose exec was the ring's last sideband record, or 0 */
    bool has_hw_id;                  /* the file has an AUX_OUTPUT_HW_ID record for its CPU */
    bool has_late_events;            /* events whose IDs the file's header lacks */
    bool stopped;                    /* the trace needs a restart */
    bool restarted;                  /* the last drain restarted the trace */
    uint64_t restart_position;
    uint64_t restart_ms;
    struct untraced_state untraced;
    struct tracer_run tracer_run; /* guarded by the drain's lock */
    struct snapshot_state snapshots;
    struct ring_backlog backlog; /* in use if its spec has a snapshot size */
};

typedef ARRAY_OF(struct perf_mmap) perf_mmap_list;

/* These return false with errno set. */
bool perf_mmap_map_data(struct perf_mmap *map, int fd, uint64_t page_size, uint64_t size);
bool perf_mmap_map_aux(struct perf_mmap *map, int fd, uint64_t size, bool overwrite);
void perf_mmap_free(struct perf_mmap *map);

void perf_mmap_enable_trace(const struct perf_mmap *map);
void perf_mmap_disable_trace(const struct perf_mmap *map);
/* Stops and starts the trace inside one interrupt. This does not reach inherited events. */
void perf_mmap_cycle_trace(const struct perf_mmap *map);

/* The descriptor to poll for this mmap's wake-ups. */
struct pollfd perf_mmap_pollfd(const struct perf_mmap *map);
/* Takes the result of poll(), and returns the descriptor to poll next. */
struct pollfd perf_mmap_next_pollfd(struct perf_mmap *map, struct pollfd answer);

/* What read() gives for an event and those that have inherited it. */
struct perf_counts {
    uint64_t count, time_enabled, time_running, id;
    uint64_t lost; /* 0 before Linux 6.0 */
};

struct perf_counts perf_mmap_read_counts(int fd);

/* The number of records that the kernel has dropped from the data ring (PERF_FORMAT_LOST). */
uint64_t perf_mmap_lost_count(const struct perf_mmap *map);
