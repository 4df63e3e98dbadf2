/* The fields of PERF_RECORD_SAMPLE that auxcap uses. */
#pragma once

#include "src/perfdata/metadata.h"

struct sample {
    const struct file_event *event;
    struct sample_id sample_id;
    uint64_t ip; /* 0 without PERF_SAMPLE_IP */
    uint64_t period;
    bool is_guest; /* left to the caller, which has the record's header */

    /* Each is empty if the sample does not have it. */
    struct cursor counters;   /* for sample_next_counter(); only if they have IDs */
    struct cursor call_chain; /* words */
    struct cursor branches;   /* struct perf_branch_entry */
    struct cursor trace;
};

struct counter_value {
    uint64_t id, value;
};

/* Returns false if the record is shorter than its sample type requires, or has no event. */
bool sample_read(struct metadata *metadata, struct cursor body, struct sample *sample);

/* Takes the next value from `counters`, a copy of the sample's. False if there is none. */
bool sample_next_counter(const struct sample *sample, struct cursor *counters,
                         struct counter_value *counter);
