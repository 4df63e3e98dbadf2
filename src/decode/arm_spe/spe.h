/* The packet kinds and the record state of the Arm SPE decoder. */
#pragma once

#include "pmu/base/number.h"
#include "src/decode/operation.h"
#include "src/decode/stats.h"

/* clang-format off */
enum spe_kind {
    SPE_END = PACKET_FIRST_OWN_KIND, SPE_TS, SPE_EV, SPE_DATA_SOURCE, SPE_CONTEXT, SPE_LAT, SPE_PC,
    SPE_TGT, SPE_VA, SPE_PA, SPE_PBT, SPE_ADDR, SPE_OTHER, SPE_SVE_OTHER, SPE_LD, SPE_ST,
    SPE_BRANCH, SPE_OP_TYPE,
};
/* clang-format on */

/* The bits of the payload that tell SPE_SVE_OTHER from SPE_OTHER. */
enum { SPE_SVE_MASK = 0x89, SPE_SVE_VALUE = 0x08 };

/* The parts of an SPE record that a summary uses. */
enum spe_part {
    SPE_PART_UNUSED,
    SPE_PART_PC,
    SPE_PART_ADDRESS,
    SPE_PART_OPERATION,
    SPE_PART_EVENTS,
    SPE_PART_LATENCY,
    SPE_PART_SOURCE,
    SPE_PART_COUNT,
};

/* The SPE record whose packets are being collected. */
struct spe_state {
    unsigned seen;                     /* a bit for each part that the record has */
    uint8_t operation;                 /* the kind of the operation packet, or 0 */
    uint64_t payloads[SPE_PART_COUNT]; /* 0 for a part that the record lacks */
};

static inline bool spe_is_extended(uint8_t first_byte)
{
    return (first_byte & 0xfc) == 0x20;
}

static inline uint64_t spe_payload(const struct packet *packet)
{
    const unsigned header_size = spe_is_extended(packet->bytes[0]) ? 2 : 1;

    return packet->kind > SPE_END
               ? decode_load_le(packet->bytes + header_size, packet->size - header_size)
               : 0;
}

/* An address packet holds 56 bits. The top byte of a kernel address is restored as all ones. */
static inline uint64_t spe_full_address(uint64_t payload)
{
    return bits(payload, 55, 0) | -(uint64_t)(bits(payload, 55, 52) == 0xf) << 56;
}

extern const struct decoder arm_spe_decoder;

/* stats.c */
extern const struct metric spe_metrics[];
size_t spe_find_sync(const uint8_t *bytes, size_t size, uint64_t position);
bool spe_at_record_boundary(const void *state);
void spe_collect(const struct packet *packet, struct segment_stats *stats);

/* operation.c */
bool spe_add_to_operation(struct operation *operation, const struct packet *packet,
                          const struct trace_info *info, int32_t cpu);

/* fast_path.c */
size_t spe_scan(void *state, const struct byte_range *range, struct segment_stats *stats);

/* data_sources.c */
/* Fills `info->midrs` from version 2 of AUXTRACE_INFO. */
void spe_read_midrs(struct trace_info *info);
/* Returns a key for spe_write_source(). `cpu` is -1 for a thread's buffer. */
uint64_t spe_qualify_source(uint64_t source, const struct trace_info *info, int32_t cpu);
char *spe_write_source(char *out, uint64_t key, const struct trace_info *info);
/* Whether the key names the cache of another core. */
bool spe_source_is_peer(uint64_t key);
