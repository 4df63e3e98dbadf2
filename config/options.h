/* The options of `record`. One table makes each a long option and a key of a profile's [record]. */
#pragma once

#include "pmu/setting.h"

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

#define DUMP_ALL UINT64_MAX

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

static inline bool is_given(struct place place)
{
    return place.file != NULL;
}
