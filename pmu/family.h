/*
 * A trace family holds all that auxcap knows about configuring one kind of trace hardware: a
 * description, capabilities and hooks. Each family has a file in families/. Other code tests the
 * capabilities, never which family it has.
 */
#pragma once

#include "pmu/event/event_config.h"
#include "pmu/event/term.h"
#include "pmu/machine/host.h"

enum trace_mode {
    MODE_FULL,
    MODE_SNAPSHOT, /* the AUX ring is overwritten, and copied on demand */
    MODE_SAMPLES,  /* the AUX ring is overwritten, and samples carry its newest bytes */
};

/* How the trace will be recorded. */
struct trace_context {
    struct machine *machine;
    bool per_cpu; /* if false, each thread has its own buffer */
    bool timed;   /* records have PERF_SAMPLE_TIME, so a decoder expects timestamps in the trace */
    enum trace_mode mode;
    size_t threads; /* the number of running threads to attach to; 0 for a command or all tasks */
};

/* The time_* fields of perf_event_mmap_page, which convert the CPU's counter to perf time. */
struct trace_clock {
    uint64_t shift;
    uint64_t mult;
    uint64_t zero;
    uint64_t cycles;
    uint64_t mask;
    bool usable;   /* cap_user_time_zero */
    bool is_short; /* cap_user_time_short: `cycles` and `mask` apply */
};

enum switch_records {
    SWITCHES_NONE,
    SWITCHES_PER_TASK,
    SWITCHES_CPU_WIDE,
};

/* The input for the AUXTRACE_INFO record, which is known once the events are open. */
struct trace_run {
    const struct event_config *config; /* of the first PMU, if there are several */
    struct trace_context context;
    enum switch_records switches;
    struct trace_clock clock;
    const char *filter; /* the address filter; "" without a filter */
};

/* The content of a PERF_RECORD_AUX_OUTPUT_HW_ID. */
struct hw_id {
    int cpu;
    uint64_t value;
    bool is_needed; /* the trace has frames, which only the IDs assign to CPUs */
};

typedef ARRAY_OF(struct hw_id) hw_id_list;

enum trace_target {
    TRACES_TASKS,      /* per CPU or per thread */
    TRACES_THREADS,    /* only per thread, because the trace does not identify the thread */
    TRACES_ITS_DEVICE, /* one CPU-wide event on one of the PMU's CPUs, without a scope */
};

/* How to find the trace in an AUX ring that is overwritten. */
struct snapshot_rule {
    /* aux_head only grows, and AUX records delimit the data. If false, aux_head is an offset. */
    bool head_counts;
    /* After a wrap, only the start and the middle of the ring are sure to begin a record. */
    bool starts_at_halves;
    /* The bytes of a sync point, at which a decoder can start. May be NULL. */
    const char *sync_mark;
};

enum filter_kind {
    FILTER_RANGE,     /* trace only inside a range */
    FILTER_TRACESTOP, /* stop tracing on entering a range */
    FILTER_START,     /* start and stop each take a single address */
    FILTER_STOP,
    FILTER_KIND_COUNT,
};

/* What a family can do, and what it requires. */
struct family_caps {
    /* What it traces. */
    enum trace_target target;
    bool is_default_trace; /* may be chosen when the user names no event */
    bool user_space_only;
    bool has_period;       /* it samples; ops.check() sets the final config->period */
    bool needs_text_pokes; /* its decoder follows the code, so it must know of kernel patches */
    bool uses_tsc; /* perf converts its times from the TSC, so a JIT must log TSC values too */
    bool needs_cpu_wide_switches; /* perf cannot use per-task switch records to name the thread */
    const char *time_term; /* the term that enables timestamps; NULL if there are no timestamps */
    uint64_t sample_type;  /* the bits that perf's decoder expects in the attr */

    /* How it runs. */
    bool without_perf_events; /* auxcap makes the trace itself, and opens only sampled events */
    bool needs_ptrace;
    bool needs_perfmon; /* even to trace only user space */

    /* Its AUX ring. */
    bool ends_when_full;  /* the event must not be enabled again after it has stopped */
    bool tail_in_pages;   /* the driver can write past an aux_tail that lies inside a page */
    uint32_t record_size; /* if records have a fixed size, in which case no record wraps */
    uint64_t min_aux_size;
    uint64_t default_aux_size; /* 0 for the planner's default */
    unsigned wakeups_per_ring; /* sets aux_watermark; 0 keeps the kernel's default */

    /* Optional features. */
    const struct snapshot_rule *snapshots; /* NULL if the driver has no overwrite mode */
    unsigned filter_kinds;                 /* a bit for each supported enum filter_kind */
    bool aux_sampling;                     /* supports PERF_SAMPLE_AUX */
    bool aux_output;                       /* another event can write its samples into the trace */
    bool can_pause;                        /* supports aux_action, if the kernel is new enough */
    bool needs_index; /* perf needs the AUX index, which a pipe or an unfinished file lacks */
};

/* The hooks of a family. */
struct family_ops {
    /* Appends the private words of the AUXTRACE_INFO record. */
    void (*write_info)(const struct trace_run *run, word_list *words);

    /* The other hooks may be NULL. */

    /* Why a machine has no PMU of the family, or NULL if unknown. The caller frees the text. */
    char *(*why_missing)(const struct sysfs *sysfs);

    /* Why a PMU that exists cannot trace at all, or NULL. The caller frees the text. */
    char *(*why_unusable)(const struct pmu *pmu);

    /* For a built-in source: why it cannot run on the machine, or NULL. */
    const char *(*why_unsupported)(struct machine *machine);

    /* Finds the CPUs of a PMU that has no cpumask file. False if sysfs does not show them. */
    bool (*find_cpus)(const struct pmu *pmu, struct cpuset *cpus);

    /* If a recording can use only one of the PMUs: whether the terms select this PMU. */
    bool (*matches_terms)(const struct pmu *pmu, const setting_list *settings);

    /* Runs before the user's terms are applied. */
    void (*set_defaults)(struct event_config *config, const struct trace_context *context);

    /* Checks the rules that the term table cannot express. Runs after the table's checks. */
    void (*check)(struct event_config *config, const struct trace_context *context,
                  struct problems *problems);

    /* Why these numbers of filters cannot be combined, or NULL. The caller frees the text. */
    char *(*check_filters)(const struct event_config *config,
                           const size_t counts[FILTER_KIND_COUNT]);

    /* The most bytes of trace between two sync points. */
    uint64_t (*sync_period)(const struct event_config *config);

    /*
     * Applies settings that are not in the attr. The caller passes `*saved` to restore(), and frees
     * it.
     */
    bool (*prepare)(const struct event_config *config, char **saved, struct problems *problems);
    void (*restore)(const struct event_config *config, const char *saved,
                    struct problems *problems);

    /*
     * How much longer the event must stay enabled, after `elapsed_ms`, for the driver to deliver
     * the data that it holds.
     */
    uint64_t (*linger_ms)(const struct event_config *config, uint64_t elapsed_ms);

    /* Whether a sink has no interrupt, and delivers only when all of its tracers have stopped. */
    bool (*sinks_hold_trace)(const struct event_config *config);

    /* The attr.config to store in perf.data, if perf expects other bits than the kernel does. */
    uint64_t (*file_config)(const struct event_config *config);

    /* The hw_id to synthesize for a CPU with these AUX flags if the kernel sent no hw_id, or 0. */
    uint64_t (*synthetic_hw_id)(int cpu, uint64_t aux_flags);

    /* Updates the AUXTRACE_INFO words in place from the hw_ids. Returns a warning or NULL. */
    const char *(*update_info)(word_list *words, const hw_id_list *ids);

    /* Whether the AUXTRACE_INFO words already say what a HW_ID record would say. */
    bool (*info_replaces_hw_id)(const word_list *words, const struct hw_id *id);
};

struct family {
    const char *name;        /* as in a profile: "arm_spe" */
    const char *title;       /* for people: "Arm SPE" */
    const char *pmu_pattern; /* a shell pattern for the names of its PMUs */
    uint32_t auxtrace_type;
    const struct term_rule *terms; /* ends with a row that has no name */
    const char *const *files;      /* patterns for its other sysfs files; ends with NULL */

    const char *builtin_files; /* for a source outside sysfs: its files, in machine file form */
    const char *caveat;        /* added to the event's name for perf to show; usually NULL */

    /* Likely causes, for when perf_event_open or mmap fails although the checks passed. */
    const char *open_hint;
    const char *map_hint;

    struct family_caps caps;
    struct family_ops ops;
};

/* The families, in the order in which they are tried as the default trace. Ends with NULL. */
extern const struct family *const families[];

/* The family with this name, or that a PMU with this name belongs to; NULL if there is none. */
const struct family *family_of(const char *name);

/* Whether the name is that of a trace PMU, including PMUs that auxcap cannot record. */
bool family_is_trace_name(const char *name);
