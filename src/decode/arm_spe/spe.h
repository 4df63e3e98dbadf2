/* What the files of the Arm SPE decoder share. */
#pragma once

#include "pmu/base/number.h"
#include "src/decode/stats.h"

/* clang-format off */
enum kind {
    END = PACKET_FIRST_OWN_KIND, TS, EV, DATA_SOURCE, CONTEXT, LAT,
    PC, TGT, VA, PA, PBT, ADDR,
    OTHER, SVE_OTHER, LD, ST, BRANCH, OP_TYPE,
};
/* clang-format on */

/* The packets of a record that a summary uses. */
enum part {
    PART_UNUSED,
    PART_PC,
    PART_ADDRESS,
    PART_OPERATION,
    PART_EVENTS,
    PART_LATENCY,
    PART_SOURCE,
    PART_COUNT,
};

/* The record that is being gleaned. */
struct spe_state {
    unsigned seen;                 /* a bit for each part */
    uint8_t operation;             /* its kind, or 0 */
    uint64_t payloads[PART_COUNT]; /* 0 for a part that is not there */
};

static inline bool is_extended(uint8_t first_byte)
{
    return (first_byte & 0xfc) == 0x20;
}

static inline uint64_t payload_of(const struct packet *packet)
{
    const unsigned header_size = is_extended(packet->bytes[0]) ? 2 : 1;

    return packet->kind > END ? load_le(packet->bytes + header_size, packet->size - header_size)
                              : 0;
}

/* The packet has room for 56 bits. The top byte is all ones in the kernel's half of the space. */
static inline uint64_t full_address(uint64_t payload)
{
    return bits(payload, 55, 0) | -(uint64_t)(bits(payload, 55, 52) == 0xf) << 56;
}

extern const struct decoder arm_spe_decoder;

/* records.c */
extern const struct topic spe_topics[];
size_t spe_find_sync(const uint8_t *bytes, size_t size, uint64_t position);
bool spe_is_at_rest(const void *state);
void spe_glean(const struct packet *packet, struct gleanings *gleanings);
size_t spe_scan(void *state, const struct stretch *stretch, struct gleanings *gleanings);

/* data_sources.c */
char *spe_write_source(char *out, uint64_t source, const struct trace_facts *facts);
