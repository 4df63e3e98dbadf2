/* The metadata of a perf.data: its events, and the machine that made the recording. */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/annotations.h"
#include "src/perfdata/records.h"

struct file_event {
    uint32_t type;
    uint64_t config;
    uint64_t config2;
    uint64_t period; /* 1 if the event samples at a frequency */
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_type;
    uint64_t user_registers;
    uint64_t interrupt_registers;
    bool inherits;
    bool excludes_kernel;
    bool sample_id_all;
    char *name; /* may be NULL */
};

struct event_id {
    uint64_t id;
    size_t event;
};

struct pmu_mapping {
    uint32_t type;
    char *name;
};

struct identified_file {
    char *path;
    struct build_id id;
};

/* A zeroed struct is empty. Any string may be NULL. */
struct metadata {
    ARRAY_OF(struct file_event) events;
    ARRAY_OF(struct event_id) ids;
    size_t sorted_ids; /* how many of `ids` can be searched */
    ARRAY_OF(struct pmu_mapping) pmus;
    ARRAY_OF(struct identified_file) build_ids;
    struct annotations annotations;
    char *arch;
    char *cpuid;
    char *hostname;
    char *kernel;
};

void metadata_add_event(struct metadata *metadata, struct cursor attr, struct cursor ids);

/* Whether metadata_add_feature() uses this feature section. */
bool metadata_wants(uint64_t feature);
void metadata_add_feature(struct metadata *metadata, uint64_t feature, struct cursor body);

/*
 * Collects any metadata in a record. A pipe or an unfinished file has its metadata only in records.
 */
void metadata_add_record(struct metadata *metadata, uint32_t type, struct cursor body);

/* NULL if no event has that id. */
struct file_event *metadata_find_event(struct metadata *metadata, uint64_t id);

/* Parses the sample_id at the end of a kernel record. */
struct sample_id metadata_sample_id(struct metadata *metadata, struct cursor body);

/* Whether the trace of this event passed an address filter. */
bool metadata_is_filtered(const struct metadata *metadata, const struct file_event *event);

const char *metadata_pmu_name(const struct metadata *metadata, uint64_t type);
void metadata_free(struct metadata *metadata);
