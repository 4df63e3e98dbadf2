/* CoreSight's ID registers, and the AUXTRACE_INFO words that hand them to a decoder. */
#include "pmu/base/number.h"
#include "pmu/base/text.h"
#include "pmu/families/cs_etm.h"

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

#include <linux/perf_event.h>

enum {
    INFO_VERSION = 1, /* perf 6.1 refuses 2, which only announces the HW_ID records */
    HEADER_WORDS = 3,
    FIRST_TRACE_ID = 0x01,
    LAST_TRACE_ID = 0x6f,
};

/* The words with which every CPU's block starts. */
enum block_word {
    BLOCK_MAGIC,
    BLOCK_CPU,
    BLOCK_COUNT, /* of the words after this one */
    BLOCK_CONFIG,
    BLOCK_TRACE_ID,
};

/* Bits of the hardware's own registers: ETMCR, and TRCCONFIGR. */
enum {
    ETM3_CYCACC = 12,
    ETM3_TIMESTAMP = 28,
    ETM3_RETSTACK = 29,
    ETM4_BROADCAST = 3,
    ETM4_CYCACC = 4,
    ETM4_CONTEXTID = 6,
    ETM4_VMID = 7,
    ETM4_TIMESTAMP = 11,
    ETM4_RETSTACK = 12,
    ETM4_VMID_IS_CONTEXTID = 15,
};

static bool read_register(const struct pmu *pmu, int cpu, const char *name, uint64_t *value)
{
    AUTO_FREE char *text = sysfs_read(pmu->sysfs, "%s/cpu%d/%s", pmu->name, cpu, name);

    return text && parse_hex(text, value);
}

struct tracer tracer_read(const struct pmu *pmu, int cpu)
{
    struct tracer tracer = {.counters = 1, .ts_source = -1};
    uint64_t ts_source;

    if (!read_register(pmu, cpu, "trcidr/trcidr0", &tracer.idr0)) {
        if (read_register(pmu, cpu, "mgmt/etmccer", &tracer.ccer) &&
            read_register(pmu, cpu, "mgmt/etmidr", &tracer.idr))
            tracer.kind = TRACER_ETM3;
        return tracer;
    }
    if (!read_register(pmu, cpu, "trcidr/trcidr2", &tracer.idr2))
        return tracer;
    read_register(pmu, cpu, "trcidr/trcidr1", &tracer.idr1);
    read_register(pmu, cpu, "trcidr/trcidr3", &tracer.idr3);
    read_register(pmu, cpu, "trcidr/trcidr8", &tracer.idr8);
    read_register(pmu, cpu, "mgmt/trcauthstatus", &tracer.authstatus);
    read_register(pmu, cpu, "mgmt/trcdevarch", &tracer.devarch);
    read_register(pmu, cpu, "nr_cntr", &tracer.counters);
    if (read_register(pmu, cpu, "ts_source", &ts_source))
        tracer.ts_source = (int64_t)ts_source;
    tracer.kind = bits(tracer.devarch, 15, 0) == 0x5a13 ? TRACER_ETE : TRACER_ETM4;
    return tracer;
}

bool tracer_has_return_stack(const struct tracer *tracer)
{
    return tracer->kind == TRACER_ETM3 ? tracer->ccer & bit(23) : tracer->idr0 & bit(9);
}

static uint64_t bit_if(const struct event_config *config, const char *term, unsigned position)
{
    return event_config_get(config, term) ? bit(position) : 0;
}

/* Newer kernels have moved the timestamp term, but perf 6.12 looks for it where ETMv3 has it. */
uint64_t cs_etm_file_config(const struct event_config *config)
{
    return config->words[0] | bit_if(config, "timestamp", ETM3_TIMESTAMP);
}

/* What the driver will put in the tracer's main control register. */
static uint64_t control_value(const struct event_config *config, const struct tracer *tracer)
{
    const uint64_t stack = tracer_has_return_stack(tracer) ? UINT64_MAX : 0;

    if (tracer->kind == TRACER_ETM3)
        return bit_if(config, "cycacc", ETM3_CYCACC) | bit_if(config, "timestamp", ETM3_TIMESTAMP) |
               (bit_if(config, "retstack", ETM3_RETSTACK) & stack);

    /* Before there were two such terms, the one was the first. */
    const char *contextid1 = event_config_mask(config, "contextid1") ? "contextid1" : "contextid";
    return bit_if(config, "branch_broadcast", ETM4_BROADCAST) |
           bit_if(config, "cycacc", ETM4_CYCACC) | bit_if(config, contextid1, ETM4_CONTEXTID) |
           bit_if(config, "contextid2", ETM4_VMID) |
           bit_if(config, "contextid2", ETM4_VMID_IS_CONTEXTID) |
           bit_if(config, "timestamp", ETM4_TIMESTAMP) |
           (bit_if(config, "retstack", ETM4_RETSTACK) & stack);
}

/* The ID that kernels without HW_ID records use, and the others prefer. */
static uint64_t usual_id(int cpu)
{
    return 0x10 + 2 * (uint64_t)(cpu % 48);
}

/*
 * Without HW_ID records, perf 6.12 refuses a file of raw trace in which a CPU has none. This is one
 * of version 0.1, with a sink that the CPU has to itself.
 */
uint64_t cs_etm_stand_in_id(int cpu, uint64_t aux_flags)
{
    const bool is_raw =
        (aux_flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK) == PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;

    return is_raw ? bit(56) | (uint64_t)(cpu + 1) << 8 | usual_id(cpu) : 0;
}

static void add_block(word_list *words, const struct event_config *config, int cpu)
{
    const struct tracer tracer = tracer_read(config->pmu, cpu);
    const size_t start = words->count;
    const uint64_t magic = tracer.kind == TRACER_ETM3  ? ETM3_MAGIC
                           : tracer.kind == TRACER_ETE ? ETE_MAGIC
                                                       : ETM4_MAGIC;
    const uint64_t common[] = {magic, (uint64_t)cpu, 0, control_value(config, &tracer),
                               usual_id(cpu)};
    const uint64_t etm3[] = {tracer.ccer, tracer.idr};
    const uint64_t etm4[] = {tracer.idr0, tracer.idr1, tracer.idr2, tracer.idr8, tracer.authstatus};

    word_list_add(words, common, COUNT_OF(common));
    if (tracer.kind == TRACER_ETM3) {
        word_list_add(words, etm3, COUNT_OF(etm3));
    } else {
        word_list_add(words, etm4, COUNT_OF(etm4));
        if (tracer.kind == TRACER_ETE)
            *array_push(words) = tracer.devarch;
        *array_push(words) = (uint64_t)tracer.ts_source;
    }
    words->items[start + BLOCK_COUNT] = words->count - start - BLOCK_CONFIG;
}

void cs_etm_write_info(const struct trace_run *run, word_list *words)
{
    const struct event_config *config = run->config;
    const uint64_t header[HEADER_WORDS] = {
        INFO_VERSION, (uint64_t)config->pmu->type << 32 | cpuset_count(&config->cpus),
        run->context.mode == MODE_SNAPSHOT};

    word_list_add(words, header, COUNT_OF(header));
    cpuset_each (cpu, &config->cpus)
        add_block(words, config, cpu);
}

/* 0 if the kernel has announced none. */
static uint64_t announced_id(const hardware_id_list *ids, uint64_t cpu)
{
    array_each (id, ids) {
        if ((uint64_t)id->cpu == cpu)
            return bits(id->value, 6, 0);
    }
    return 0;
}

static uint64_t *next_block(uint64_t *block)
{
    return block + BLOCK_CONFIG + block[BLOCK_COUNT];
}

/*
 * perf 6.1 ignores the HW_ID records, trusts these IDs, and refuses one that is used twice. So the
 * announced IDs go in first, and every other CPU gets one that is still free.
 */
const char *cs_etm_update_info(word_list *words, const hardware_id_list *ids)
{
    uint64_t *const first = words->items + HEADER_WORDS;
    uint64_t *const end = words->items + words->count;
    const uint64_t *owners[128] = {0};
    const char *warning = NULL;
    uint64_t spare = FIRST_TRACE_ID;

    for (uint64_t *block = first; block < end; block = next_block(block)) {
        const uint64_t id = announced_id(ids, block[BLOCK_CPU]);

        if (id && owners[id])
            warning = "CPUs with different sinks share a trace ID. auxcap and perf 6.12 tell them "
                      "apart; older perf mixes up their formatted trace";
        else if (id)
            owners[block[BLOCK_TRACE_ID] = id] = block;
    }
    for (uint64_t *block = first; block < end; block = next_block(block)) {
        const uint64_t *owner = owners[block[BLOCK_TRACE_ID]];

        while (spare < LAST_TRACE_ID && owners[spare])
            spare++;
        if (owner && owner != block)
            block[BLOCK_TRACE_ID] = spare;
        owners[block[BLOCK_TRACE_ID]] = block;
    }
    return warning;
}
