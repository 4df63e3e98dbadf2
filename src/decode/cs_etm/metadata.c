/* Parses the registers of each CPU's trace unit from CoreSight's AUXTRACE_INFO record. */
#include "src/decode/cs_etm/metadata.h"

#include "pmu/base/cpuset.h"
#include "pmu/base/number.h"

#include <string.h>
#include <sys/param.h>

enum {
    HEADER_WORDS = 3,
    LATEST_VERSION = 2,
    REGISTER_LIMIT = 9,
};

static const struct info_word_name header_names[] = {
    {"Header version", false}, {"PMU type/num cpus", true}, {"Snapshot", false}, {0}};

static const struct info_word_name block_names[] = {
    {"Magic number", true}, {"CPU", false}, {"Parameters", false}, {0}};

#define ETM4_NAMES                                                                     \
    {"TRCCONFIGR", true}, {"TRCTRACEIDR", true}, {"TRCIDR0", true}, {"TRCIDR1", true}, \
        {"TRCIDR2", true}, {"TRCIDR8", true},                                          \
    {                                                                                  \
        "TRCAUTHSTATUS", true                                                          \
    }

static const struct block_kind {
    uint64_t magic;
    enum etm_protocol protocol;
    size_t registers; /* the minimum number of registers; the exact number in version 0 */
    struct info_word_name names[REGISTER_LIMIT + 1];
} block_kinds[] = {
    {0x3030303030303030,
     ETM_PROTOCOL_ETM3,
     4,
     {{"ETMCR", true}, {"ETMTRACEIDR", true}, {"ETMCCER", true}, {"ETMIDR", true}}},
    {0x4040404040404040, ETM_PROTOCOL_ETM4, 7, {ETM4_NAMES, {"TS_SOURCE", true}}},
    {0x5050505050505050,
     ETM_PROTOCOL_ETE,
     8,
     {ETM4_NAMES, {"TRCDEVARCH", true}, {"TS_SOURCE", true}}},
};

const char *etm_protocol_name(enum etm_protocol protocol)
{
    static const char *const names[ETM_PROTOCOL_COUNT] = {"ETMV3", "PTM", "ETMV4I", "ETE"};

    return names[protocol];
}

static const struct block_kind *kind_of(uint64_t magic)
{
    for (size_t i = 0; i < COUNT_OF(block_kinds); i++) {
        if (block_kinds[i].magic == magic)
            return &block_kinds[i];
    }
    return NULL;
}

static struct etm_source make_source(const struct block_kind *kind, int32_t cpu,
                                     const uint64_t *words)
{
    uint32_t registers[REGISTER_LIMIT] = {0};

    for (size_t i = 0; i < kind->registers; i++)
        registers[i] = (uint32_t)words[i];

    struct etm_source source = {.cpu = cpu,
                                .protocol = kind->protocol,
                                .control = registers[0],
                                .trace_id = registers[1] & 0x7f};
    if (kind->protocol == ETM_PROTOCOL_ETM3) {
        source.ccer = registers[2];
        source.idr = registers[3];
        if (bits(source.idr, 9, 8) == 3)
            source.protocol = ETM_PROTOCOL_PTM;
        return source;
    }
    source.idr0 = registers[2];
    source.idr1 = registers[3];
    source.idr2 = registers[4];
    source.idr8 = registers[5];
    source.authstatus = registers[6];
    source.devarch = registers[7];
    return source;
}

/* Parses one CPU's block at index *at, and advances *at. Returns an error message or NULL. */
static const char *read_block(const word_list *words, size_t *at, etm_source_list *sources,
                              struct info_word_name *names)
{
    const size_t lead = words->items[0] ? 3 : 2; /* version 0 has no register count */
    const uint64_t *block = words->items + *at;

    if (words->count - *at < lead)
        return "it describes fewer CPUs than its header declares";

    const struct block_kind *kind = kind_of(block[0]);
    if (!kind)
        return "a CPU has a tracer of an unknown kind";

    const uint64_t count = lead == 3 ? block[2] : kind->registers;
    if (count < kind->registers || count > words->count - *at - lead)
        return "a CPU's count of registers is impossible";
    if (block[1] >= CPU_LIMIT || etm_source_of_cpu(sources, (int32_t)block[1]))
        return "a CPU's number is impossible, or appears twice";
    if (names) {
        info_words_copy(block_names, names + *at, lead);
        info_words_copy(kind->names, names + *at + lead, (size_t)count);
    }
    *array_push(sources) = make_source(kind, (int32_t)block[1], block + lead);

    /* TS_SOURCE follows the other registers. */
    sources->items[sources->count - 1].has_virtual_time = kind->protocol != ETM_PROTOCOL_ETM3 &&
                                                          count > kind->registers &&
                                                          block[lead + kind->registers] == 1;
    *at += lead + (size_t)count;
    return NULL;
}

const char *etm_sources_read(const word_list *words, etm_source_list *sources,
                             struct info_word_name *names)
{
    const char *error = NULL;
    size_t at = HEADER_WORDS;

    if (names)
        info_words_copy(header_names, names, words->count);
    if (words->count < HEADER_WORDS)
        return "it is too short";
    if (words->items[0] > LATEST_VERSION)
        return "its version is newer than 2";
    for (uint32_t left = (uint32_t)words->items[1]; left && !error; left--)
        error = read_block(words, &at, sources, names);
    return error || sources->count ? error : "it describes no CPU";
}

const struct etm_source *etm_source_of_cpu(const etm_source_list *sources, int32_t cpu)
{
    array_each (source, sources) {
        if (source->cpu == cpu)
            return source;
    }
    return NULL;
}

const struct etm_source *etm_source_of_raw(const etm_source_list *sources, int32_t cpu)
{
    const struct etm_source *source = etm_source_of_cpu(sources, cpu);

    return source ? source : sources->items;
}

bool etm_source_has_timestamps(const struct etm_source *source)
{
    return source->control & bit(source->protocol < ETM_PROTOCOL_ETM4 ? 28 : 11);
}

bool etm_source_has_return_stack(const struct etm_source *source)
{
    return source->control & bit(source->protocol < ETM_PROTOCOL_ETM4 ? 29 : 12);
}
