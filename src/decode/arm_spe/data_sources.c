/* Names the data source of a load. The values are specific to each model of core. */
#include "pmu/base/cpuset.h"
#include "src/decode/arm_spe/spe.h"
#include "src/decode/dump_line.h"

#include <sys/param.h>

enum { SOURCE_LIMIT = 19, PART_LIMIT = 16 };

/* clang-format off */
static const struct core_model {
    uint8_t implementer;
    uint16_t parts[PART_LIMIT]; /* MIDR part numbers, ending with 0 */
    const char *names[SOURCE_LIMIT];
    uint32_t peers; /* a bit for each source that is the cache of another core */
} core_models[] = {
    /* Neoverse N1, N2, V1, V2, V3; Cortex-A78C, A715, A720, A725, X1, X1C, X3, X4, X925 */
    {0x41, {0xd0c, 0xd49, 0xd40, 0xd4f, 0xd84,
            0xd4b, 0xd4d, 0xd81, 0xd87, 0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85},
     {[0] = "L1D", [8] = "L2", "peer core", "local cluster", "system cache", "peer cluster",
      "remote socket", "DRAM"},
     1 << 9 | 1 << 10 | 1 << 12 | 1 << 13},
    /* AmpereOne */
    {0xc0, {0xac4},
     {[0] = "local cache or device", [3] = "system cache", [5] = "remote cache", [7] = "DRAM",
      "L1D", "L2"},
     1 << 0 | 1 << 5},
    /* HiSilicon HIP12 */
    {0x48, {0xd06},
     {"peer core", "peer core, modified", "L3", "L3, modified", "peer cluster",
      "peer cluster, modified", "remote socket", "remote socket, modified", "local memory",
      "remote memory", [13] = "uncached or device", [16] = "L2", "L2, modified", "L1D"},
     1 << 0 | 1 << 1 | 1 << 3 | 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 17},
};
/* clang-format on */

/* Marks a key that holds an index in `core_models` above the source's byte. */
#define HAS_MODEL bit(63)

void spe_read_midrs(struct trace_info *info)
{
    enum { HEADER_SIZE = 1, HEADER_WORDS = 4 };
    enum { BLOCK_CPU = 1, BLOCK_COUNT, BLOCK_MIDR, BLOCK_PMU_TYPE };
    const word_list *words = &info->words;

    if (words->count < HEADER_WORDS)
        return;
    for (uint64_t at = words->items[HEADER_SIZE]; at < words->count - BLOCK_MIDR;
         at += BLOCK_MIDR + MIN(words->items[at + BLOCK_COUNT], words->count)) {
        const uint64_t cpu = words->items[at + BLOCK_CPU];

        if (cpu >= CPU_LIMIT || trace_info_word(info, at + BLOCK_PMU_TYPE) == UINT64_MAX)
            continue;
        *array_at(&info->midrs, (size_t)cpu) = words->items[at + BLOCK_MIDR];
    }
}

static const struct core_model *model_of_midr(uint64_t midr)
{
    for (const struct core_model *model = core_models; model < core_models + COUNT_OF(core_models);
         model++) {
        for (const uint16_t *part = model->parts; *part; part++) {
            if (model->implementer == bits(midr, 31, 24) && *part == bits(midr, 15, 4))
                return model;
        }
    }
    return NULL;
}

/* A thread's buffer has records from any CPU, so all CPUs must number their sources alike. */
static const struct core_model *model_of_cpu(const struct trace_info *info, int32_t cpu)
{
    const struct core_model *shared = NULL;
    uint64_t cpuid;

    if (!info->midrs.count)
        return number_parse_hex(info->cpuid ?: "", &cpuid) ? model_of_midr(cpuid) : NULL;
    if (cpu >= 0)
        return (size_t)cpu < info->midrs.count ? model_of_midr(info->midrs.items[cpu]) : NULL;
    array_each (midr, &info->midrs) {
        const struct core_model *model = *midr ? model_of_midr(*midr) : shared;

        if (*midr && (!model || (shared && model != shared)))
            return NULL;
        shared = model;
    }
    return shared;
}

uint64_t spe_qualify_source(uint64_t source, const struct trace_info *info, int32_t cpu)
{
    const struct core_model *model = model_of_cpu(info, cpu);

    return model && source < SOURCE_LIMIT && model->names[source]
               ? HAS_MODEL | (uint64_t)(model - core_models) << 8 | source
               : source & ~HAS_MODEL;
}

char *spe_write_source(char *out, uint64_t key, const struct trace_info *info)
{
    (void)info;
    return key & HAS_MODEL ? write_text(out, core_models[bits(key, 15, 8)].names[bits(key, 7, 0)])
                           : write_decimal(write_text(out, "source "), key);
}

bool spe_source_is_peer(uint64_t key)
{
    return (key & HAS_MODEL) &&
           (core_models[bits(key, 15, 8)].peers & bit((unsigned)bits(key, 7, 0)));
}
