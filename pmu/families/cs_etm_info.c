/* CoreSight's ID registers, and the AUXTRACE_INFO words that hand them to a decoder. */
#include "pmu/base/number.h"
#include "pmu/base/perf_abi.h"
#include "pmu/base/text.h"
#include "pmu/families/cs_etm.h"

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

enum {
    HEADER_WORDS = 3,
    FIRST_TRACE_ID = 0x01,
    LAST_TRACE_ID = 0x6f,
    ID_MASK = 0x7f,
};

/* perf 6.1 refuses version 2, which only says that HW_ID records may follow. */
enum info_version {
    VERSION_FIXED_BLOCKS, /* the only version that perf 5.10 reads */
    VERSION_COUNTED_BLOCKS,
};

enum { FIXED_ETM3_BLOCK_WORDS = 6, FIXED_ETM4_BLOCK_WORDS = 9 };

/* The words with which every CPU's block starts. A fixed block lacks BLOCK_COUNT. */
enum block_word {
    BLOCK_MAGIC,
    BLOCK_CPU,
    BLOCK_COUNT, /* the number of words that follow in the block */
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

    return text && number_parse_hex(text, value);
}

struct etm_registers cs_etm_read_registers(const struct pmu *pmu, int cpu)
{
    struct etm_registers tracer = {.counters = 1, .ts_source = -1};
    uint64_t ts_source;

    if (!read_register(pmu, cpu, "trcidr/trcidr0", &tracer.idr0)) {
        if (read_register(pmu, cpu, "mgmt/etmccer", &tracer.ccer) &&
            read_register(pmu, cpu, "mgmt/etmidr", &tracer.idr))
            tracer.kind = ETM_V3;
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
    tracer.kind = bits(tracer.devarch, 15, 0) == 0x5a13 ? ETM_ETE : ETM_V4;
    return tracer;
}

bool cs_etm_has_return_stack(const struct etm_registers *tracer)
{
    return tracer->kind == ETM_V3 ? tracer->ccer & bit(23) : tracer->idr0 & bit(9);
}

static uint64_t bit_if(const struct event_config *config, const char *term, unsigned position)
{
    return event_config_get(config, term) ? bit(position) : 0;
}

/* Newer kernels have moved the timestamp term, but perf 6.12 still reads the ETMv3 bit. */
uint64_t cs_etm_file_config(const struct event_config *config)
{
    return config->words[0] | bit_if(config, "timestamp", ETM3_TIMESTAMP);
}

/* The value that the driver will write to ETMCR or TRCCONFIGR. */
static uint64_t config_register(const struct event_config *config,
                                const struct etm_registers *tracer)
{
    const uint64_t stack = cs_etm_has_return_stack(tracer) ? UINT64_MAX : 0;

    if (tracer->kind == ETM_V3)
        return bit_if(config, "cycacc", ETM3_CYCACC) | bit_if(config, "timestamp", ETM3_TIMESTAMP) |
               (bit_if(config, "retstack", ETM3_RETSTACK) & stack);

    /* On kernels without contextid1 and contextid2, contextid means CONTEXTIDR_EL1. */
    const char *contextid1 = event_config_mask(config, "contextid1") ? "contextid1" : "contextid";
    return bit_if(config, "branch_broadcast", ETM4_BROADCAST) |
           bit_if(config, "cycacc", ETM4_CYCACC) | bit_if(config, contextid1, ETM4_CONTEXTID) |
           bit_if(config, "contextid2", ETM4_VMID) |
           bit_if(config, "contextid2", ETM4_VMID_IS_CONTEXTID) |
           bit_if(config, "timestamp", ETM4_TIMESTAMP) |
           (bit_if(config, "retstack", ETM4_RETSTACK) & stack);
}

/* The trace ID that kernels without HW_ID records use, and that newer kernels prefer. */
static uint64_t legacy_trace_id(int cpu)
{
    return 0x10 + 2 * (uint64_t)(cpu % 48);
}

/*
 * Without HW_ID records, perf 6.12 refuses a file of raw trace in which some CPU has no trace. The
 * synthetic hw_id has version 0.1, and gives each CPU its own sink.
 */
uint64_t cs_etm_synthetic_hw_id(int cpu, uint64_t aux_flags)
{
    const bool is_raw =
        (aux_flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK) == PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;

    return is_raw ? bit(56) | (uint64_t)(cpu + 1) << 8 | legacy_trace_id(cpu) : 0;
}

static bool has_fixed_blocks(const word_list *words)
{
    return words->items[0] == VERSION_FIXED_BLOCKS;
}

static void add_block(word_list *words, const struct event_config *config, int cpu)
{
    const struct etm_registers tracer = cs_etm_read_registers(config->pmu, cpu);
    const size_t start = words->count;
    const uint64_t magic = tracer.kind == ETM_V3    ? ETM3_MAGIC
                           : tracer.kind == ETM_ETE ? ETE_MAGIC
                                                    : ETM4_MAGIC;
    const uint64_t start_words[] = {magic, (uint64_t)cpu, 0};
    const uint64_t common[] = {config_register(config, &tracer), legacy_trace_id(cpu)};
    const uint64_t etm3[] = {tracer.ccer, tracer.idr};
    const uint64_t etm4[] = {tracer.idr0, tracer.idr1, tracer.idr2, tracer.idr8, tracer.authstatus};

    word_list_add(words, start_words, has_fixed_blocks(words) ? BLOCK_COUNT : BLOCK_CONFIG);
    word_list_add(words, common, COUNT_OF(common));
    if (tracer.kind == ETM_V3)
        word_list_add(words, etm3, COUNT_OF(etm3));
    else
        word_list_add(words, etm4, COUNT_OF(etm4));
    if (has_fixed_blocks(words))
        return;
    if (tracer.kind == ETM_ETE)
        *array_push(words) = tracer.devarch;
    if (tracer.kind != ETM_V3)
        *array_push(words) = (uint64_t)tracer.ts_source;
    words->items[start + BLOCK_COUNT] = words->count - start - BLOCK_CONFIG;
}

/* NULL if the kernel has sent no HW_ID record for the CPU. */
static const struct hw_id *find_hw_id(const hw_id_list *ids, uint64_t cpu)
{
    array_each (id, ids) {
        if ((uint64_t)id->cpu == cpu)
            return id;
    }
    return NULL;
}

/* Where one CPU's block has its CPU and its trace ID. */
struct block {
    uint64_t cpu;
    uint64_t *trace_id;
};

typedef ARRAY_OF(struct block) block_list;

/* The caller frees the items. */
static block_list list_blocks(const word_list *words)
{
    const bool is_fixed = has_fixed_blocks(words);
    block_list blocks = {0};

    for (uint64_t *at = words->items + HEADER_WORDS; at < words->items + words->count;) {
        *array_push(&blocks) = (struct block){at[BLOCK_CPU], &at[BLOCK_TRACE_ID - is_fixed]};
        at += !is_fixed                       ? BLOCK_CONFIG + at[BLOCK_COUNT]
              : at[BLOCK_MAGIC] == ETM3_MAGIC ? FIXED_ETM3_BLOCK_WORDS
                                              : FIXED_ETM4_BLOCK_WORDS;
    }
    return blocks;
}

/* Once the IDs have run out, a CPU gets a number that is unique, and 0 in the bits of an ID. */
static void assign_spare_ids(const block_list *blocks, const struct block *const *owners)
{
    uint64_t spare = FIRST_TRACE_ID;

    array_each (block, blocks) {
        if (owners[*block->trace_id & ID_MASK] == block)
            continue;
        while (spare <= LAST_TRACE_ID && owners[spare])
            spare++;
        *block->trace_id = spare <= LAST_TRACE_ID ? spare++ : (block->cpu + 1) * (ID_MASK + 1);
    }
}

/*
 * perf 6.1 ignores HW_ID records, uses the trace IDs in AUXTRACE_INFO, and refuses a duplicate ID.
 * So the IDs from HW_ID records are stored first, and every other CPU gets an unused ID.
 */
const char *cs_etm_update_info(word_list *words, const hw_id_list *ids)
{
    block_list blocks = list_blocks(words);
    const struct block *owners[ID_MASK + 1] = {0};
    const char *warning = NULL;

    array_each (block, &blocks) {
        const struct hw_id *hw_id = find_hw_id(ids, block->cpu);
        const uint64_t id = hw_id ? hw_id->value & ID_MASK : 0;

        if (id && !owners[id])
            owners[ *block->trace_id = id] = block;
        else if (id && hw_id->is_needed)
            warning = "CPUs with different sinks share a trace ID. auxcap and perf 6.12 tell them "
                      "apart; older perf mixes up their formatted trace";
    }
    array_each (block, &blocks) {
        const uint64_t id = *block->trace_id & ID_MASK;

        if (id && !owners[id])
            owners[id] = block;
    }
    assign_spare_ids(&blocks, owners);
    free(blocks.items);
    return warning;
}

/*
 * perf 5.10 stops at a HW_ID record, and perf 6.12 needs none for frames if the blocks are right.
 */
bool cs_etm_info_replaces_hw_id(const word_list *words, const struct hw_id *id)
{
    if (!id->is_needed || !has_fixed_blocks(words))
        return false;

    block_list blocks = list_blocks(words);
    bool is_stored = false;
    array_each (block, &blocks)
        is_stored |= block->cpu == (uint64_t)id->cpu && *block->trace_id == (id->value & ID_MASK);
    free(blocks.items);
    return is_stored;
}

/* A fixed block has no room for ETE's TRCDEVARCH, or for the source of the timestamps. */
static enum info_version oldest_version(const struct event_config *config)
{
    cpuset_each (cpu, &config->cpus) {
        const struct etm_registers tracer = cs_etm_read_registers(config->pmu, cpu);

        if (tracer.kind == ETM_ETE || tracer.ts_source >= 0)
            return VERSION_COUNTED_BLOCKS;
    }
    return VERSION_FIXED_BLOCKS;
}

void cs_etm_write_info(const struct trace_run *run, word_list *words)
{
    const struct event_config *config = run->config;
    const uint64_t header[HEADER_WORDS] = {
        oldest_version(config), (uint64_t)config->pmu->type << 32 | cpuset_count(&config->cpus),
        run->context.mode == MODE_SNAPSHOT};

    word_list_add(words, header, COUNT_OF(header));
    cpuset_each (cpu, &config->cpus)
        add_block(words, config, cpu);
    cs_etm_update_info(words, &(hw_id_list){0});
}
