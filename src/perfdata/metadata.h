/* What a perf.data says about itself: its events, and the machine that made it. */
#pragma once

#include "pmu/base/array.h"
#include "src/perfdata/records.h"

struct file_event {
    uint32_t type;
    uint64_t config;
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_type;
    uint64_t user_registers;
    uint64_t interrupt_registers;
    bool excludes_kernel;
    bool has_trailers; /* sample_id_all */
    char *name;        /* may be NULL */
};

struct event_id {
    uint64_t id;
    size_t event;
};

struct pmu_mapping {
    uint32_t type;
    char *name;
};

/* Zeros fill up a short one, and all zeros is none. */
struct recorded_id {
    uint8_t bytes[BUILD_ID_LIMIT];
};

struct identified_file {
    char *path;
    struct recorded_id id;
};

/* A zeroed one is empty. Any string may be NULL. */
struct metadata {
    ARRAY_OF(struct file_event) events;
    ARRAY_OF(struct event_id) ids;
    size_t sorted_ids; /* how many of `ids` can be searched */
    ARRAY_OF(struct pmu_mapping) pmus;
    ARRAY_OF(struct identified_file) build_ids;
    char *arch;
    char *cpuid;
    char *hostname;
    char *kernel;
};

void metadata_add_event(struct metadata *metadata, struct cursor attr, struct cursor ids);

/* Whether metadata_add_feature() has any use for it. */
bool metadata_wants(uint64_t feature);
void metadata_add_feature(struct metadata *metadata, uint64_t feature, struct cursor body);

/* Takes what it can use from a record: in a pipe or an unfinished file, it all comes this way. */
void metadata_add_record(struct metadata *metadata, uint32_t type, struct cursor body);

/* NULL if no event has that id. */
struct file_event *metadata_find_event(struct metadata *metadata, uint64_t id);

/* The trailer of one of the kernel's records. */
struct trailer metadata_trailer(struct metadata *metadata, struct cursor body);

const char *metadata_pmu_name(const struct metadata *metadata, uint64_t type);
void metadata_free(struct metadata *metadata);
