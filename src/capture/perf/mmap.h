/* The rings of one CPU or thread. All its events write to them. */
#pragma once

#include "pmu/base/array.h"
#include "src/capture/perf/ring.h"
#include "src/capture/perf/snapshot.h"
#include "src/perfdata/records.h"

#include <poll.h>
#include <pthread.h>

struct channel {
    int cpu;   /* NO_CPU for a thread */
    pid_t tid; /* that thread, or else the first that is traced; -1 for all tasks */
    uint32_t number;
    struct perf_event_mmap_page *control;
    struct ring data;
    struct ring aux;
    ARRAY_OF(int) fds;       /* of all its events */
    ARRAY_OF(int) trace_fds; /* a trace for each thread that was attached to */
    size_t watched;          /* the index of the first of `fds` whose tasks may still live */

    /* The drain's memory, which `lock` guards. */
    pthread_mutex_t lock;
    struct trailer last_trailer; /* of the newest AUX record */
    uint64_t reported_gap;       /* the stream offset of the newest gap that the file reports */
    uint64_t reported_lost;      /* the sum over the LOST records */
    uint64_t fullest;            /* the most that the AUX ring has held */
    bool has_id;                 /* the file has an AUX_OUTPUT_HW_ID record for its CPU */
    bool stopped;                /* it awaits a restart */
    bool restarted;              /* by the last drain */
    uint64_t restart_position;
    uint64_t restart_ms;
    struct snapshot_memory snapshots;
};

typedef ARRAY_OF(struct channel) channel_list;

/* These return false with errno set. */
bool channel_map_data(struct channel *channel, int fd, uint64_t page_size, uint64_t size);
bool channel_map_aux(struct channel *channel, int fd, uint64_t size, bool overwrite);
void channel_free(struct channel *channel);

void channel_enable_trace(const struct channel *channel);
void channel_disable_trace(const struct channel *channel);

/* What to poll for it. */
struct pollfd channel_watch(const struct channel *channel);
/* Takes poll's answer, and returns the next thing to poll. */
struct pollfd channel_watch_again(struct channel *channel, struct pollfd answer);

/* How many records the kernel says it has dropped from the data ring. */
uint64_t channel_lost(const struct channel *channel);
