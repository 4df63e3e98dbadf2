/*
 * A trace family: all that auxcap knows about configuring one kind of trace hardware. Each lives in
 * a file under families/, and no other code asks which family it has.
 */
#pragma once

#include "pmu/event/event_config.h"
#include "pmu/machine/host.h"
#include "pmu/event/term.h"

enum trace_mode {
    MODE_FULL,
    MODE_SNAPSHOT, /* the ring is overwritten, and copied on demand */
    MODE_SAMPLES,  /* likewise, and each sample carries its newest bytes */
};

/* How a trace is going to be taken. */
struct trace_context {
    struct machine *machine;
    bool per_cpu; /* else one buffer follows one thread */
    bool timed;   /* records carry the time, so a decoder will expect it in the trace too */
    enum trace_mode mode;
};

/* The kernel's conversion from the CPU's counter to the time in perf records. */
struct trace_clock {
    uint64_t shift;
    uint64_t mult;
    uint64_t zero;
    uint64_t cycles;
    uint64_t mask;
    bool usable;
    bool is_short; /* the counter is narrower than 64 bits: `cycles` and `mask` apply */
};

enum switch_records {
    SWITCHES_NONE,
    SWITCHES_PER_TASK,
    SWITCHES_CPU_WIDE,
};

/* A trace whose events are open: what the AUXTRACE_INFO record is made from. */
struct trace_run {
    const struct event_config *config; /* of the first PMU, if there are several */
    struct trace_context context;
    enum switch_records switches;
    struct trace_clock clock;
    const char *filter; /* as the kernel got it; "" if there is none */
};

/* What an AUX_OUTPUT_HW_ID record says. */
struct hardware_id {
    int cpu;
    uint64_t value;
};

typedef ARRAY_OF(struct hardware_id) hardware_id_list;

enum trace_target {
    TRACES_TASKS,       /* per CPU or per thread */
    TRACES_THREADS,     /* per thread alone, as nothing in the trace says who ran */
    TRACES_ITS_DEVICE,  /* whoever runs: one event, on one of its CPUs, without a scope */
    TRACES_IN_SOFTWARE, /* every thread in user space, with no event and no ring */
};

/* How to find the trace in a ring that is overwritten. */
struct snapshot_rule {
    bool head_counts; /* the head is a running count, and AUX records mark fragments; else it is a
                         position */
    bool
        starts_at_halves; /* after a wrap, only the ring's middle and start surely begin a record */
    const char *sync_mark; /* the bytes at which a decoder can begin; may be NULL */
};

enum filter_kind {
    FILTER_RANGE,     /* trace only inside it */
    FILTER_TRACESTOP, /* stop for good on entering a range */
    FILTER_START,     /* these two are single addresses */
    FILTER_STOP,
    FILTER_KIND_COUNT,
};

struct family {
    const char *name;        /* as in a profile: "arm_spe" */
    const char *title;       /* for people: "Arm SPE" */
    const char *pmu_pattern; /* a shell pattern for the names of its PMUs */
    uint32_t auxtrace_type;
    const struct term_rule *terms; /* ends with a row that has no name */
    const char *const *files;      /* patterns for its own sysfs files; ends with NULL */

    const char *builtin_files; /* for a source that is not in sysfs: its files, as a machine file */
    const char *caveat;        /* what every reader of its trace must be told; usually NULL */

    enum trace_target target;
    bool by_default;       /* it may be used without being named */
    bool has_period;       /* it samples, and check() settles the config's period */
    bool needs_perfmon;    /* even for user space alone */
    bool ends_when_full;   /* it must not be restarted */
    const char *time_term; /* turns its timestamps on; NULL if it has none */
    uint64_t sample_type;  /* what perf's decoder expects in the attr */

    uint32_t record_size; /* if all are alike. None then crosses the end of a ring */
    uint64_t min_aux_size;
    uint64_t default_aux_size; /* 0 for the usual one */
    unsigned wakeups_per_ring; /* sets aux_watermark; 0 leaves it to the kernel */

    const struct snapshot_rule *snapshots; /* NULL if its driver cannot overwrite a ring */
    unsigned filter_kinds;                 /* a bit for each enum filter_kind that it takes */
    bool goes_in_samples;
    bool can_pause;   /* where the kernel is new enough */
    bool needs_index; /* perf cannot decode it from a pipe or an unfinished file */

    /* What to suspect when the driver refuses an event or a buffer that passed the checks. */
    const char *open_hint;
    const char *map_hint;

    void (*write_info)(const struct trace_run *run, word_list *words);

    /* The rest may be NULL. */

    /* Why a machine has none of its PMUs, for the caller to free; NULL if nothing shows that. */
    char *(*explain_absence)(const struct sysfs *sysfs);

    /* For a built-in source: why it cannot run on the machine, or NULL. */
    const char *(*find_obstacle)(struct machine *machine);

    /* For a PMU that has no cpumask. False if sysfs does not tell. */
    bool (*find_cpus)(const struct pmu *pmu, struct cpuset *cpus);

    /* Where only one of the family's PMUs can be used: whether these settings mean this one. */
    bool (*is_meant)(const struct pmu *pmu, const setting_list *settings);

    void (*set_defaults)(struct event_config *config, const struct trace_context *context);

    /* The rules that the term table cannot express. That has been applied already. */
    void (*check)(struct event_config *config, const struct trace_context *context,
                  struct problems *problems);

    /* Why it cannot take so many filters of each kind together, or NULL. The caller frees it. */
    char *(*check_filters)(const struct event_config *config,
                           const size_t counts[FILTER_KIND_COUNT]);
    /* How many bytes there can be between the places at which a decoder can begin. */
    uint64_t (*sync_period)(const struct event_config *config);

    /* Sets up what lies outside the attr. `*saved`, which the caller frees, is for restore(). */
    bool (*prepare)(const struct event_config *config, char **saved, struct problems *problems);
    void (*restore)(const struct event_config *config, const char *saved,
                    struct problems *problems);

    /* For how long the trace must run on, after `elapsed_ms`, so as not to drop what it has. */
    uint64_t (*linger_ms)(const struct event_config *config, uint64_t elapsed_ms);

    /* The attr's config for the file, where perf expects other bits than the kernel. */
    uint64_t (*file_config)(const struct event_config *config);

    /* What to announce for a CPU whose trace has these AUX flags, if the kernel has not; or 0. */
    uint64_t (*stand_in_id)(int cpu, uint64_t aux_flags);
    /* Brings the words up to date, keeping their number. Returns a warning or NULL. */
    const char *(*update_info)(word_list *words, const hardware_id_list *ids);
};

/* In the order in which they are tried when the user names none. Ends with NULL. */
extern const struct family *const families[];

/* The family with this name, or that a PMU with this name belongs to; NULL if there is none. */
const struct family *family_of(const char *name);

/* True also for trace sources that auxcap knows of but cannot record. */
bool is_trace_name(const char *name);
