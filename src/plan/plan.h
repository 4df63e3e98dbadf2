/* A request made concrete for one machine. `check` prints it and `record` opens it. */
#pragma once

#include "config/request.h"
#include "pmu/base/number.h"
#include "pmu/family.h"
#include "pmu/machine/machine.h"
#include "src/plan/permissions.h"
#include "src/plan/resolve_symbol.h"
#include "src/perfdata/format.h"

#define DEFAULT_AUX_SIZE (4 * MIB)
#define DEFAULT_DATA_SIZE (512 * KIB)
#define PROBE_RING_SIZE (64 * KIB)

enum event_role {
    ROLE_TRACE,
    ROLE_SAMPLE,
    ROLE_SIDEBAND, /* a dummy event that reports maps, tasks or context switches */
    ROLE_PROBE,    /* it fires at a function, and is not in the file */
};

enum probe_action {
    PROBE_SNAPSHOT,
    PROBE_CALL_BEGINS, /* these two time a call */
    PROBE_CALL_ENDS,
    PROBE_PAUSE,
    PROBE_RESUME,
};

struct probe {
    enum probe_action action;
    struct code_place place;
};

struct planned_event {
    enum event_role role;
    char *name; /* as the file will have it */
    struct event_config config;
    union event_attr attr;
    bool cpu_wide; /* opened for all tasks, not for the target */
    bool in_trace_group;
    bool optional; /* a kernel that is too old for it does without */
    struct probe probe;
};

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_ALL_TASKS,
};

/* What is traced. A command beside any other target only sets the time. */
struct target {
    enum target_kind kind;
    pid_list ids;
    size_t threads; /* how many there are now, if they are attached to */
    bool has_cpus;
    struct cpuset cpus;
    struct place place;
};

struct address_filter {
    enum filter_kind kind;
    struct code_place place;
};

struct buffer_plan {
    uint64_t page_size;
    uint64_t data_size;
    uint64_t aux_size; /* 0 without a trace */
    size_t data_rings; /* both counts are 0 if the CPUs are unknown */
    size_t aux_rings;
    size_t probe_rings;
    uint64_t locked; /* bytes, with the control pages */
};

struct plan {
    struct machine *machine;
    struct host host;
    struct access access;
    struct trace_context context;
    const struct family *family;           /* NULL without a trace */
    struct place chosen_section;           /* of the trace, if the profile had several */
    ARRAY_OF(struct planned_event) events; /* trace, samples, sideband, probes */
    enum switch_records switches;
    struct buffer_plan buffers;
    const struct record_options *options;
    struct target target;
    uint64_t snapshot_size; /* the most that one takes from each ring */
    ARRAY_OF(struct address_filter) filters;
    char *filter_text; /* for the kernel; NULL if there are none */
};

/*
 * Reports every problem it finds, and plans what it can in spite of them. The plan borrows the
 * machine and the request. Call plan_free() in any case.
 */
void plan_build(struct plan *plan, const struct request *request, struct machine *machine,
                struct problems *problems);
void plan_free(struct plan *plan);

/* The PMU's name; "software" for the kernel's own events. */
const char *planned_pmu_name(const struct planned_event *event);
enum scope planned_scope(const struct planned_event *event);

/* Whether auxcap makes the trace itself, and so opens no event and maps no ring. */
bool plan_is_software(const struct plan *plan);

/* As perf has it. */
const char *filter_kind_name(enum filter_kind kind);

/* Whether its probe reports to auxcap, through rings of their own. */
bool is_trigger(const struct planned_event *event);

/* Whether any trace or sample can hold a kernel address. */
bool plan_covers_kernel(const struct plan *plan);
