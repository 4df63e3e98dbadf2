/* What the files of the Intel PT decoder share. */
#pragma once

#include "src/decode/stats.h"
#include "src/decode/dump_line.h"

/* clang-format off */
enum kind {
    TNT = PACKET_FIRST_OWN_KIND, TIP, TIP_PGE, TIP_PGD, FUP, CYC, TSC, MTC, MODE_EXEC, MODE_TSX,
    PSB, PSBEND, PIP, CBR, TMA, VMCS, OVF, TRACE_STOP, MNT, PTWRITE, EXSTOP, MWAIT, PWRE, PWRX,
    BBP, BIP, BEP, CFE, EVD, TRIG,
};
/* clang-format on */

enum {
    PSB_SIZE = 16,
    FOLDED_SIZE = 8,
    BYTE_COLUMNS = 16,
    TEXT_COLUMN = 62,
};

/* Three first bytes say only that the second one is the opcode. */
enum opcode_page {
    FIRST_BYTE,
    AFTER_02,
    AFTER_99,
    AFTER_D9,
    IN_BLOCK_OF_4, /* the first byte again, inside a block of 4- or 8-byte items */
    IN_BLOCK_OF_8,
    PAGE_COUNT,
};

struct pt_state {
    enum opcode_page page; /* for the next first byte */
    uint64_t last_ip;
    bool last_ip_is_known;
    bool in_status; /* between PSB and PSBEND */
};

static inline bool is_ip_kind(uint8_t kind)
{
    return kind >= TIP && kind <= FUP;
}

/* Bits 7:5 of an IP packet say which bits of the last IP it replaces. */
static inline uint64_t replaced_ip_bits(uint8_t first_byte)
{
    static const uint64_t by_compression[8] = {
        0, UINT16_MAX, UINT32_MAX, UINT64_MAX, UINT64_MAX >> 16, 0, UINT64_MAX};

    return by_compression[first_byte >> 5];
}

/* How many of those copy the payload's top bit. */
static inline uint8_t spare_ip_bits(uint8_t first_byte)
{
    return first_byte >> 5 == 3 ? 16 : 0;
}

static inline uint64_t expand_ip(uint64_t last_ip, uint64_t payload, uint64_t replaced,
                                 uint8_t spare_bits)
{
    payload = (uint64_t)((int64_t)(payload << spare_bits) >> spare_bits);
    return last_ip ^ ((last_ip ^ payload) & replaced);
}

static inline uint64_t cycle_count(const uint8_t *bytes, size_t size)
{
    uint64_t cycles = bytes[0] >> 3;

    for (unsigned i = 1; i < size; i++)
        cycles |= (uint64_t)(bytes[i] >> 1) << (7 * i - 2);
    return cycles;
}

/* They lie below a marker bit. */
static inline unsigned outcome_count(uint64_t outcomes)
{
    return 63 - (unsigned)__builtin_clzll(outcomes | 1);
}

/* Oldest first: T for taken, N for not taken. Eight are made at a time. */
static inline char *write_outcomes(char *out, uint64_t outcomes)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    const unsigned count = outcome_count(outcomes);
    uint64_t rest = outcomes << 1 << (63 - count);

    for (unsigned done = 0; done < count; done += 8, rest <<= 8) {
        const uint64_t taken = (rest >> 56) * UINT64_C(0x8040201008040201) >> 7 & ones;

        store_word(out + done, 'N' * ones + taken * ('T' - 'N'));
    }
    return out + count;
}

static inline char *write_counted_outcomes(char *out, uint64_t outcomes)
{
    out = write_text(write_outcomes(out, outcomes), " (");
    return write_text(write_decimal(out, outcome_count(outcomes)), ")");
}

extern const struct decoder intel_pt_decoder;

/* info.c */
void pt_name_info(const word_list *words, struct info_word *names);
void pt_read_info(struct trace_facts *facts);
void pt_describe(const struct trace_facts *facts, const extract_list *extracts,
                 struct tool_setup *setup);

/* glean.c */
enum { TARGETS };
extern const struct topic pt_topics[];
size_t pt_find_sync(const uint8_t *bytes, size_t size, uint64_t position);
void pt_glean(const struct packet *packet, struct gleanings *gleanings);

/* A FUP is no target, but it says where an interrupt or a fault struck. */
static inline bool is_target_kind(uint8_t kind)
{
    return kind != FUP;
}

/* bulk.c */
void pt_prepare_bulk(void);
size_t pt_list(void *state, const struct stretch *stretch, struct listing *listing);

/* The first chooses the quickest way that the CPU has. */
size_t pt_scan(void *state, const struct stretch *stretch, struct gleanings *gleanings);
size_t pt_scan_plain(void *state, const struct stretch *stretch, struct gleanings *gleanings);
