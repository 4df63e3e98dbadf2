/*
 * A plan is a request resolved for one machine: `check` prints the plan and `record` opens it. Only
 * plan_build() writes to a plan; all other code takes a const pointer.
 */
#pragma once

#include "config/request.h"
#include "pmu/base/number.h"
#include "pmu/family.h"
#include "pmu/machine/machine.h"
#include "src/perfdata/format.h"
#include "src/plan/permissions.h"
#include "src/plan/resolve_symbol.h"

#define DEFAULT_AUX_SIZE (4 * MIB)
#define DEFAULT_DATA_SIZE (512 * KIB)
#define PROBE_RING_SIZE (256 * KIB)

enum event_role {
    ROLE_TRACE,
    ROLE_SAMPLE,
    ROLE_SIDEBAND, /* a dummy event that reports mmaps, tasks or context switches */
    ROLE_PROBE,    /* fires at a function; is not stored in perf.data */
};

enum probe_action {
    PROBE_SNAPSHOT,
    PROBE_CALL_BEGINS, /* the probes on the entry and the exits time a call */
    PROBE_CALL_ENDS,
    PROBE_PAUSE,
    PROBE_RESUME,
};

struct probe {
    enum probe_action action;
    struct code_range code;
    word_list more_offsets; /* a uprobe also fires at these places in the same file */
    bool is_return_probe;   /* `code` is the entry, and the kernel replaces the return address */
    bool is_go;             /* a call can move to another thread, and its stack can move too */
};

struct planned_event {
    enum event_role role;
    char *name; /* as stored in perf.data */
    struct event_config config;
    union event_attr attr;
    bool cpu_wide;         /* opened with pid -1, not for the target */
    bool in_trace_group;   /* the trace event is its group leader */
    bool optional;         /* left out if the kernel is too old for the event */
    size_t group;          /* the number of its group of sampled events in the request, or 0 */
    size_t group_position; /* how many events after its leader it comes; 0 without a leader */
    size_t group_size;  /* for the leader of sampled events, their number with the leader; or 0 */
    struct probe probe; /* for ROLE_PROBE */
};

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_ALL_TASKS,
};

/* What is traced. With any kind but TARGET_COMMAND, a command only decides when recording stops. */
struct plan_target {
    enum target_kind kind;
    pid_list ids;
    size_t threads; /* the number of threads to attach to, at the time of planning */
    bool has_cpus;
    struct cpuset cpus;
    struct source_location location;
};

struct address_filter {
    enum filter_kind kind;
    struct code_range code;
    uint64_t cut; /* bytes of code before `code` that were asked for, but cannot be filtered on */
};

struct buffer_plan {
    uint64_t page_size;
    uint64_t data_size;
    uint64_t aux_size; /* 0 without a trace */
    size_t data_rings; /* the counts are 0 if the CPUs are unknown */
    size_t aux_rings;
    size_t probe_rings;
    size_t overwrite_rings; /* data rings for the samples of --overwrite */
    uint64_t locked;        /* bytes, with the control pages */
};

struct plan {
    struct machine *machine;
    struct host host;
    struct permissions permissions;
    struct trace_context context;
    const struct family *family;           /* NULL without a trace */
    struct source_location chosen_section; /* the section used, if the profile had several */
    ARRAY_OF(struct planned_event) events; /* trace, samples, sideband, probes */
    enum switch_records switches;
    struct buffer_plan buffers;
    const struct record_options *options;
    struct plan_target target;
    uint64_t snapshot_size; /* the most bytes that a snapshot takes from each AUX ring */
    ARRAY_OF(struct address_filter) filters;
    char *filter_text;        /* for PERF_EVENT_IOC_SET_FILTER; NULL without filters */
    char *stored_filter_text; /* for perf.data: the same filters, with the paths that MMAP2 has */
};

/*
 * Reports every problem, and plans as much as possible in spite of errors. The plan borrows the
 * machine and the request. Call plan_free() even after an error.
 */
void plan_build(struct plan *plan, const struct request *request, struct machine *machine,
                struct problems *problems);
void plan_free(struct plan *plan);

/* The PMU's name; "software" for the kernel's own events. */
const char *planned_event_pmu_name(const struct planned_event *event);
enum scope planned_event_scope(const struct planned_event *event);

/* False if auxcap makes the trace itself, and so opens only the sampled events. */
bool plan_uses_perf_events(const struct plan *plan);

/* The trace event, or the first trace event if several PMUs are traced. NULL without a trace. */
const struct planned_event *plan_trace_event(const struct plan *plan);

/* Whether the trace reaches its ring only when all tracers of a sink have stopped. */
bool plan_sinks_hold_trace(const struct plan *plan);

/* A sample_type that gives the layout of sample_id, which is the same for all the events. */
uint64_t plan_sample_id_type(const struct plan *plan);

/* The keyword in perf's --filter syntax. */
const char *plan_filter_kind_name(enum filter_kind kind);

/* Whether the event is opened on each of its CPUs. A CPU-wide event is, even with --per-thread. */
bool planned_event_is_per_cpu(const struct plan *plan, const struct planned_event *event);

/* Whether the event is a probe whose samples auxcap reads, from separate rings. */
bool planned_event_is_trigger(const struct planned_event *event);

/* Whether an event with this role covers part of `scope`. The trace of a device has no scope. */
bool plan_has_event(const struct plan *plan, enum event_role role, enum scope scope);

/* Whether any trace or sample can hold a kernel address. */
bool plan_covers_kernel(const struct plan *plan);

/* Whether a probe or a filter can pause the trace. */
bool plan_can_pause(const struct plan *plan);
