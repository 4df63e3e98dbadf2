/*
 * A trace family: all that auxcap knows about configuring one kind of trace hardware. Each lives in
 * a file under families/, and no other code asks which family it has.
 */
#pragma once

#include "pmu/event_config.h"
#include "pmu/host.h"
#include "pmu/term.h"

/* How a trace is going to be taken. */
struct trace_context {
    bool per_cpu; /* else one buffer follows one thread */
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
    const struct event_config *config;
    struct trace_context context;
    enum switch_records switches;
    struct trace_clock clock;
};

struct family {
    const char *name;        /* as in a profile: "arm_spe" */
    const char *title;       /* for people: "Arm SPE" */
    const char *pmu_pattern; /* a shell pattern for the names of its PMUs */
    uint32_t auxtrace_type;
    const struct term_rule *terms; /* ends with a row that has no name */
    const char *const *files;      /* patterns for its own sysfs files; ends with NULL */

    uint64_t min_aux_size;
    unsigned wakeups_per_ring; /* sets aux_watermark; 0 leaves it to the kernel */

    void (*set_defaults)(struct event_config *config, const struct trace_context *context);

    /* The rules that involve more than one term. The term table has been applied already. */
    void (*check)(const struct event_config *config, const struct trace_context *context,
                  struct problems *problems);

    /* Whether a decoder can match context switches with this trace. */
    bool (*has_timestamps)(const struct event_config *config);

    void (*write_info)(const struct trace_run *run, word_list *words);
};

/* In the order in which they are tried when the user names none. Ends with NULL. */
extern const struct family *const families[];

/* The family with this name, or that a PMU with this name belongs to; NULL if there is none. */
const struct family *family_of(const char *name);

/* True also for trace sources that auxcap knows of but cannot record. */
bool is_trace_name(const char *name);

/* Whether both names stand for the same kind of trace source. */
bool same_trace_family(const char *left, const char *right);
