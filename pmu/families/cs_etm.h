/* What the files of the CoreSight family share. */
#pragma once

#include "pmu/family.h"

enum tracer_kind {
    TRACER_UNKNOWN, /* its registers are absent or unreadable */
    TRACER_ETM3,    /* or PTM */
    TRACER_ETM4,
    TRACER_ETE,
};

/* One CPU's trace unit. Only named files are read: reading mgmt/trctraceid allocates an ID. */
struct tracer {
    enum tracer_kind kind;
    uint64_t idr0, idr1, idr2, idr3, idr8, authstatus, devarch; /* ETMv4 and ETE */
    uint64_t ccer, idr;                                         /* ETMv3 and PTM */
    uint64_t counters;
    int64_t ts_source;
};

struct tracer tracer_read(const struct pmu *pmu, int cpu);
bool tracer_has_return_stack(const struct tracer *tracer);

void cs_etm_write_info(const struct trace_run *run, word_list *words);
const char *cs_etm_update_info(word_list *words, const hardware_id_list *ids);
uint64_t cs_etm_stand_in_id(int cpu, uint64_t aux_flags);
uint64_t cs_etm_file_config(const struct event_config *config);

/* The AUXTRACE_INFO record has room for this many. */
enum { TRACER_LIMIT = 680 };
