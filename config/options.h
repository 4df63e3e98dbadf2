/* The options of `record`. One table makes each a long option and a key of a profile's [record]. */
#pragma once

#include "pmu/base/setting.h"
#include "pmu/event/call_graph.h"

enum scope {
    SCOPE_DEFAULT = 0, /* both where that is permitted, else user */
    SCOPE_USER = 1,
    SCOPE_KERNEL = 2,
    SCOPE_BOTH = SCOPE_USER | SCOPE_KERNEL,
};

/* An event that excludes both user space and the kernel is named after the hypervisor. */
const char *scope_name(enum scope scope);

/* Each option remembers where it was set; its `location.file` is NULL if it was not. */

struct flag_option {
    bool on;
    struct source_location location;
};

struct number_option {
    uint64_t value;
    struct source_location location;
};

struct size_option {
    uint64_t value;
    bool in_pages;
    bool may_round; /* -m rounds up to a power of two, as perf's does */
    struct source_location location;
};

struct scope_option {
    enum scope value;
    struct source_location location;
};

struct text_option {
    char *text;
    struct source_location location;
};

/* For an option that is off, or on with or without a size. */
struct sized_flag_option {
    bool on;
    uint64_t size; /* 0 for the default size */
    bool at_exit;  /* perf's "e", for snapshots */
    struct source_location location;
};

#define DUMP_ALL UINT64_MAX
#define DELAY_UNTIL_TOLD UINT64_MAX
#define FREQUENCY_MAX UINT64_MAX

struct record_options {
    struct scope_option scope;
    struct flag_option per_thread;
    struct size_option aux_size;
    struct size_option data_size;
    struct flag_option switch_events;
    struct flag_option timestamp;
    struct number_option clockid;
    struct call_graph call_graph;
    struct flag_option sample_address;
    struct flag_option sample_weight;
    struct flag_option sample_physical_address;
    struct flag_option sample_cpu;
    struct number_option period;
    struct number_option frequency;
    struct number_option dump; /* packets to show afterwards */
    struct flag_option quiet;
    struct flag_option strict;
    struct flag_option verbose;

    struct text_option pids; /* pids and tids are comma-separated lists */
    struct text_option tids;
    struct flag_option all_cpus;
    struct text_option cpus;

    struct number_option delay; /* times are in nanoseconds */
    struct number_option duration;
    struct size_option max_size;
    struct text_option control;
    struct number_option ready_fd;

    struct sized_flag_option snapshot;
    struct text_option snapshot_on;
    struct number_option slower_than;
    struct number_option max_snapshots;
    struct flag_option split; /* the recording is a series of files; switch_output sets it too */
    struct flag_option switch_output;
    struct flag_option overwrite;
    struct sized_flag_option aux_sample;

    struct text_option filters;
    struct text_option functions;
    struct text_option binaries;
    struct text_option resume_on;
    struct text_option pause_on;

    struct flag_option kcore;
    struct flag_option no_build_id;
    struct flag_option no_build_id_cache;
};

struct record_option {
    const char *key;      /* in a profile */
    const char *flag;     /* the same with dashes, on the command line */
    char letter;          /* 0 if there is no short option */
    const char *argument; /* for the help; NULL for an option that is on or off */
    const char *help;
    const char *expected; /* completes "KEY needs ..." */
    size_t offset;        /* of its field in struct record_options */
    bool (*parse)(const char *text, struct source_location location, void *field);
};

/* Ends with a row that has no key. */
extern const struct record_option record_option_table[];

const struct record_option *record_option_find(const char *key);

/* `value` is NULL for a bare flag. */
void record_option_apply(struct record_options *options, const struct record_option *option,
                         const char *value, struct source_location location,
                         struct problems *problems);

/* Like record_option_apply(), for a key of [record]. */
void record_options_set(struct record_options *options, const struct setting *setting,
                        struct problems *problems);

/* Returns all values of a repeatable option as one list, or NULL for any other option. */
const char *record_option_list(const struct record_options *options,
                               const struct record_option *option);
/* Whether the short option takes an optional attached value, as in -S4M. */
bool record_option_takes_suffix(const struct record_option *option);

void record_options_free(struct record_options *options);

static inline bool option_is_given(struct source_location location)
{
    return location.file != NULL;
}
