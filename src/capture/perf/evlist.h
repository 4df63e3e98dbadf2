/* The open perf events of a plan, and their mapped rings. */
#pragma once

#include "src/capture/perf/mmap.h"
#include "src/capture/perf/overwrite.h"
#include "src/capture/perf/probes.h"
#include "src/plan/plan.h"
#include "src/util/pid_set.h"

#define NO_MMAP SIZE_MAX

/* One event for one task on one CPU. */
struct descriptor {
    int fd;
    uint64_t id;  /* from PERF_EVENT_IOC_ID; IDs increase in the order of the descriptors */
    size_t event; /* the event's index in the plan */
    size_t map;   /* an index into `mmaps`; NO_MMAP for a probe */
    pid_t tid;
    int cpu;
};

struct evlist {
    const struct plan *plan;
    pid_t command; /* 0 if there is none */
    ARRAY_OF(struct descriptor) descriptors;
    perf_mmap_list mmaps;
    perf_mmap_list trigger_mmaps;
    overwrite_ring_list overwrite_rings;
    bool found_inherited_trace;   /* a thread had already inherited the trace event */
    pid_list children;            /* that the target forked while auxcap attached */
    bool has_overlap;             /* a thread may have a sampled event or a probe twice */
    bool was_outrun;              /* a thread that started while auxcap attached may lack events */
    uint64_t missing_read_format; /* bits that this kernel does not support */
    bool lacks_build_ids;         /* this kernel does not support attr.build_id */
    struct probe_set probes;
    string_list saved; /* by event, the settings for the family to restore, or NULL */
};

/* Enables all events except sideband. With `before_exec`, it skips events with enable_on_exec. */
void evlist_enable(const struct evlist *evlist, bool before_exec);
/* Enables sampling events and probes a second time. The drain does the same for the trace. */
void evlist_enable_again(const struct evlist *evlist);
/* Disables either the sideband events or all the other events. */
void evlist_disable(const struct evlist *evlist, bool sideband);

const struct planned_event *evlist_find_event(const struct evlist *evlist, uint64_t id);
struct trace_clock evlist_clock(const struct evlist *evlist);
