/* What the files of the CoreSight family share. */
#pragma once

#include "pmu/family.h"

enum etm_kind {
    ETM_UNKNOWN, /* the ID registers are absent or unreadable */
    ETM_V3,      /* or PTM */
    ETM_V4,
    ETM_ETE,
};

/* The ID registers of a CPU's tracer. mgmt/trctraceid is never read: reading it allocates an ID. */
struct etm_registers {
    enum etm_kind kind;
    uint64_t idr0, idr1, idr2, idr3, idr8, authstatus, devarch; /* ETMv4 and ETE */
    uint64_t ccer, idr;                                         /* ETMv3 and PTM */
    uint64_t counters;
    int64_t ts_source;
};

struct etm_registers cs_etm_read_registers(const struct pmu *pmu, int cpu);
bool cs_etm_has_return_stack(const struct etm_registers *tracer);

/* Names a term's values after the files of a directory, each of which holds `prefix` and a hash. */
void cs_etm_name_values(const struct pmu *pmu, const char *directory, const char *prefix,
                        struct term_domain *domain);

void cs_etm_narrow_sink(const struct event_config *config, struct term_domain *domain);
void cs_etm_check_sink(const struct event_config *config, const struct trace_context *context,
                       struct problems *problems);
char *cs_etm_why_unusable(const struct pmu *pmu);
bool cs_etm_sinks_hold_trace(const struct event_config *config);

void cs_etm_write_info(const struct trace_run *run, word_list *words);
const char *cs_etm_update_info(word_list *words, const hw_id_list *ids);
bool cs_etm_info_replaces_hw_id(const word_list *words, const struct hw_id *id);
uint64_t cs_etm_synthetic_hw_id(int cpu, uint64_t aux_flags);
uint64_t cs_etm_file_config(const struct event_config *config);

/* The number of tracers that fit in an AUXTRACE_INFO record. */
enum { CS_ETM_TRACER_LIMIT = 680 };
