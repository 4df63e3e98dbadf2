/* The header of a recording: its attrs, its feature sections and the synthesized first records. */
#pragma once

#include "src/capture/output/synth_kernel.h"
#include "src/perfdata/writer.h"
#include "src/plan/plan.h"

/* One event for one task on one CPU. All but `event` is as in a PERF_RECORD_ID_INDEX entry. */
struct header_event_id {
    uint64_t id;
    size_t event;    /* the index in the plan */
    bool has_buffer; /* the event writes to a ring, and the fields below apply */
    uint32_t buffer;
    int cpu;
    pid_t tid;
};

/* How a source has opened the plan's events. */
struct header_event_ids {
    ARRAY_OF(struct header_event_id) list;
    uint64_t missing_read_format; /* bits of the plan's attrs that the kernel does not support */
};

struct header_input {
    const struct plan *plan;
    const struct header_event_ids *ids;
    struct trace_clock clock;
    char *const *argv; /* auxcap's own command line */
};

struct recording_header {
    written_event_list events;
    struct feature_sections sections; /* the sections that are known before the command runs */
    struct buffer first_records;
    word_list info;         /* the words of the AUXTRACE_INFO record */
    uint64_t info_position; /* the offset of that record in `first_records` */
    size_t hw_id_count;     /* how many hardware IDs `info` takes into account */
    struct kernel_code kernel;
};

void header_synthesize(struct recording_header *header, const struct header_input *input,
                       struct problems *problems);

/* Rewrites the AUXTRACE_INFO record in the file, if the kernel has reported new hardware IDs. */
void header_update_hw_ids(struct recording_header *header, const struct family *family,
                          const hw_id_list *ids, struct writer *writer, struct problems *problems);
void header_free(struct recording_header *header);
