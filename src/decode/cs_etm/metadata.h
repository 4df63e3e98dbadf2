/* CoreSight's AUXTRACE_INFO record, which has a block of registers for each CPU's trace unit. */
#pragma once

#include "src/decode/decoder.h"

enum etm_protocol {
    ETM_PROTOCOL_ETM3,
    ETM_PROTOCOL_PTM,
    ETM_PROTOCOL_ETM4,
    ETM_PROTOCOL_ETE,
    ETM_PROTOCOL_COUNT,
};

struct etm_source {
    int32_t cpu;
    enum etm_protocol protocol;
    uint8_t trace_id;
    uint32_t control;                                     /* ETMCR or TRCCONFIGR */
    uint32_t ccer, idr;                                   /* ETMv3 and PTM */
    uint32_t idr0, idr1, idr2, idr8, authstatus, devarch; /* ETMv4 and ETE */
    bool has_virtual_time; /* it stamps with the counter that the records' time is made from */
};

typedef ARRAY_OF(struct etm_source) etm_source_list;

/* Parses versions 0 to 2 of the record. Returns an error message or NULL. `names` may be NULL. */
const char *etm_sources_read(const word_list *words, etm_source_list *sources,
                             struct info_word_name *names);

const struct etm_source *etm_source_of_cpu(const etm_source_list *sources, int32_t cpu);

/* Raw trace has no trace IDs. Returns the source of the CPU that wrote it, or the first source. */
const struct etm_source *etm_source_of_raw(const etm_source_list *sources, int32_t cpu);

bool etm_source_has_timestamps(const struct etm_source *source);
bool etm_source_has_return_stack(const struct etm_source *source);

/* Returns the name that OpenCSD and perf use, such as "ETMV4I". */
const char *etm_protocol_name(enum etm_protocol protocol);
