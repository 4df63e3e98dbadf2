/* What the reports on samples and on SPE records share: the filter, the code, and the warnings. */
#pragma once

#include "src/flow/calls.h"
#include "src/trace/binaries.h"
#include "src/util/hashmap.h"

struct sample_scope {
    struct recording *recording;
    struct binaries *binaries;
    const struct call_filter *filter;

    uint64_t seen;     /* all samples */
    uint64_t selected; /* by the filter's threads, CPUs and times */
    uint64_t counted;  /* that also passed the filter's function */
    HASHMAP_OF(struct counted_thread { int32_t key; }) threads; /* the known threads of those */
    bool has_cpus, has_times;
    string_list warnings; /* of the reports themselves */

    /* The rest is private. */
    struct function_table *functions;
    ARRAY_OF(struct scope_function) uses; /* by function index */
    struct recent_site *recent;
};

void sample_scope_begin(struct sample_scope *scope, struct recording *recording,
                        struct binaries *binaries, const struct call_filter *filter);
void sample_scope_end(struct sample_scope *scope);

/* Whether the sample passes the filter's threads, CPUs and times. */
bool sample_scope_selects(struct sample_scope *scope, const struct sample_id *id);

/* The code at an address of the sample's process, at the sample's time. */
struct code_site sample_scope_locate(struct sample_scope *scope, const struct sample_id *id,
                                     uint64_t address);

/* An address that does not belong to the host, and so to no mapping. */
struct code_site sample_scope_foreign_site(struct sample_scope *scope, uint64_t address);

/* Whether this is the filter's function. Without such a filter, every function is. */
bool sample_scope_matches(struct sample_scope *scope, const struct flow_function *function);

/* For a sample that the report includes. `function` is where it was taken. */
void sample_scope_count(struct sample_scope *scope, const struct sample_id *id,
                        const struct flow_function *function);

/* Appends a message for each loss, and for each file without names. False if there is either. */
bool sample_scope_list_warnings(const struct sample_scope *scope, string_list *warnings);

/* The time range of the sample, for maps_find(). */
static inline struct time_range sample_time_range(const struct sample_id *id)
{
    return id->time ? (struct time_range){id->time, id->time} : ANY_TIME;
}

static inline int32_t sample_pid(const struct sample_id *id)
{
    return id->pid < 0 ? ANY_PID : id->pid;
}
