/* CoreSight's AUXTRACE_INFO words: a block of registers for each CPU's tracer. */
#pragma once

#include "src/decode/decoder.h"

enum protocol {
    PROTOCOL_ETM3,
    PROTOCOL_PTM,
    PROTOCOL_ETM4,
    PROTOCOL_ETE,
    PROTOCOL_COUNT,
};

struct source {
    int32_t cpu;
    enum protocol protocol;
    uint8_t trace_id;
    uint32_t control;                         /* ETMCR or TRCCONFIGR */
    uint32_t ccer, idr;                       /* ETMv3 and PTM */
    uint32_t idr0, idr1, idr2, idr8, devarch; /* ETMv4 and ETE */
};

typedef ARRAY_OF(struct source) source_list;

/* Reads versions 0 to 2. Returns what is wrong with the words, or NULL. `names` may be NULL. */
const char *sources_read(const word_list *words, source_list *sources, struct info_word *names);

const struct source *source_of_cpu(const source_list *sources, int32_t cpu);

/* Raw trace has no IDs, so it is that of the CPU that wrote it, or failing that of the first. */
const struct source *source_of_raw(const source_list *sources, int32_t cpu);

/* As OpenCSD and perf have it: "ETMV4I". */
const char *protocol_name(enum protocol protocol);
