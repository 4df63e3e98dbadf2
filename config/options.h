/* The options of `record`. One table makes each a long option and a key of a profile's [record]. */
#pragma once

#include "pmu/base/setting.h"

enum scope {
    SCOPE_DEFAULT = 0, /* both where that is permitted, else user */
    SCOPE_USER = 1,
    SCOPE_KERNEL = 2,
    SCOPE_BOTH = SCOPE_USER | SCOPE_KERNEL,
};

/* An event with neither user nor kernel has the hypervisor left. */
const char *scope_name(enum scope scope);

/* Each option remembers where it was set; its `place.file` is NULL if it was not. */

struct flag_option {
    bool on;
    struct place place;
};

struct number_option {
    uint64_t value;
    struct place place;
};

struct size_option {
    uint64_t value;
    bool in_pages;
    bool may_round; /* -m rounds up to a power of two, as perf's does */
    struct place place;
};

struct scope_option {
    enum scope value;
    struct place place;
};

struct text_option {
    char *text;
    struct place place;
};

/* For an option that is off, or on with or without a size. */
struct sized_flag_option {
    bool on;
    uint64_t size; /* 0 for the usual one */
    bool at_exit;  /* perf's "e", for snapshots */
    struct place place;
};

#define DUMP_ALL UINT64_MAX
#define DELAY_UNTIL_TOLD UINT64_MAX

struct record_options {
    struct scope_option scope;
    struct flag_option per_thread;
    struct size_option aux_size;
    struct size_option data_size;
    struct flag_option switch_events;
    struct flag_option timestamp;
    struct flag_option call_graph;
    struct number_option period;
    struct number_option frequency;
    struct number_option dump; /* packets to show afterwards */
    struct flag_option quiet;

    struct text_option pids; /* both are lists with commas */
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
    struct flag_option split;
    struct sized_flag_option aux_sample;

    struct text_option filters;
    struct text_option functions;
    struct text_option binaries;
    struct text_option resume_on;
    struct text_option pause_on;

    struct flag_option kcore;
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
    bool (*parse)(const char *text, struct place place, void *field);
};

/* Ends with a row that has no key. */
extern const struct record_option record_option_table[];

const struct record_option *record_option_find(const char *key);

/* `value` is NULL for a bare flag. */
void record_option_apply(struct record_options *options, const struct record_option *option,
                         const char *value, struct place place, struct problems *problems);

/* The same, for a key of [record]. */
void record_options_set(struct record_options *options, const struct setting *setting,
                        struct problems *problems);

/* For an option that can be repeated: all its values so far, as one list. NULL for any other. */
const char *record_option_list(const struct record_options *options,
                               const struct record_option *option);
/* Whether a value can be joined to its short form, as in -S4M, though it needs none. */
bool record_option_takes_suffix(const struct record_option *option);

void record_options_free(struct record_options *options);

static inline bool is_given(struct place place)
{
    return place.file != NULL;
}
