/* Where a load was served from. Each design of core has numbers of its own. */
#include "pmu/base/text.h"
#include "src/decode/arm_spe/spe.h"
#include "src/decode/dump_line.h"

enum { SOURCE_LIMIT = 19, PART_LIMIT = 10 };

/* clang-format off */
static const struct design {
    uint8_t implementer;
    uint16_t parts[PART_LIMIT]; /* ends with 0 */
    const char *names[SOURCE_LIMIT];
} designs[] = {
    /* Neoverse N1, N2, V1, V2; Cortex-A720, A725, X1C, X3, X925 */
    {0x41, {0xd0c, 0xd49, 0xd40, 0xd4f, 0xd81, 0xd87, 0xd4c, 0xd4e, 0xd85},
     {[0] = "L1D", [8] = "L2", "peer core", "local cluster", "system cache", "peer cluster",
      "remote socket", "DRAM"}},
    /* AmpereOne */
    {0xc0, {0xac4},
     {[0] = "local cache or device", [3] = "system cache", [5] = "remote cache", [7] = "DRAM",
      "L1D", "L2"}},
    /* HiSilicon HIP12 */
    {0x48, {0xd06},
     {"peer core", "peer core, modified", "L3", "L3, modified", "peer cluster",
      "peer cluster, modified", "remote socket", "remote socket, modified", "local memory",
      "remote memory", [13] = "uncached or device", [16] = "L2", "L2, modified", "L1D"}},
};
/* clang-format on */

/* That of the first CPU. Only version 2 of the metadata has it. */
static uint64_t find_midr(const struct trace_facts *facts)
{
    enum { HEADER_SIZE = 1, MIDR_IN_BLOCK = 3 };
    uint64_t midr = 0;

    if (facts->info.count > 2)
        return info_word(facts, info_word(facts, HEADER_SIZE) + MIDR_IN_BLOCK);
    parse_hex(text_or(facts->cpuid, ""), &midr);
    return midr;
}

static const char *source_name(uint64_t source, uint64_t midr)
{
    for (const struct design *design = designs; design < designs + COUNT_OF(designs); design++) {
        for (const uint16_t *part = design->parts; *part; part++) {
            if (design->implementer == bits(midr, 31, 24) && *part == bits(midr, 15, 4))
                return source < SOURCE_LIMIT ? design->names[source] : NULL;
        }
    }
    return NULL;
}

char *spe_write_source(char *out, uint64_t source, const struct trace_facts *facts)
{
    const char *name = source_name(source, find_midr(facts));

    return name ? write_text(out, name) : write_decimal(write_text(out, "source "), source);
}
