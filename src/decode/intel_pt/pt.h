/* The packet kinds, the parser state and the AUXTRACE_INFO layout of the Intel PT decoder. */
#pragma once

#include "src/decode/dump_line.h"
#include "src/decode/stats.h"

/* clang-format off */
enum pt_kind {
    PT_TNT = PACKET_FIRST_OWN_KIND, PT_TIP, PT_TIP_PGE, PT_TIP_PGD, PT_FUP, PT_CYC, PT_TSC, PT_MTC,
    PT_MODE_EXEC, PT_MODE_TSX, PT_PSB, PT_PSBEND, PT_PIP, PT_CBR, PT_TMA, PT_VMCS, PT_OVF,
    PT_TRACE_STOP, PT_MNT, PT_PTWRITE, PT_EXSTOP, PT_MWAIT, PT_PWRE, PT_PWRX, PT_BBP, PT_BIP,
    PT_BEP, PT_CFE, PT_EVD, PT_TRIG,
};
/* clang-format on */

enum {
    PT_PSB_SIZE = 16,
    PT_FOLDED_SIZE = 8,
    PT_BYTE_COLUMNS = 16,
    PT_TEXT_COLUMN = 62,
};

/*
 * Selects an opcode table. After a first byte of 0x02, 0x99 or 0xd9, the second byte is the opcode.
 */
enum pt_opcode_page {
    PT_FIRST_BYTE,
    PT_AFTER_02,
    PT_AFTER_99,
    PT_AFTER_D9,
    PT_IN_BLOCK_OF_4, /* the first byte, after a BBP that announces items of 4 or 8 bytes */
    PT_IN_BLOCK_OF_8,
    PT_PAGE_COUNT,
};

struct pt_state {
    enum pt_opcode_page page; /* the table for the first byte of the next packet */
    uint64_t last_ip;
    bool last_ip_is_known;
    bool in_psb; /* between PSB and PSBEND */
};

static inline bool pt_is_ip_kind(uint8_t kind)
{
    return kind >= PT_TIP && kind <= PT_FUP;
}

/* Returns the bits of the last IP that an IP packet replaces, according to its IPBytes field. */
static inline uint64_t pt_replaced_ip_bits(uint8_t first_byte)
{
    static const uint64_t by_compression[8] = {
        0, UINT16_MAX, UINT32_MAX, UINT64_MAX, UINT64_MAX >> 16, 0, UINT64_MAX};

    return by_compression[first_byte >> 5];
}

/* Returns the number of high bits that are copies of the payload's top bit. */
static inline uint8_t pt_sign_extension_bits(uint8_t first_byte)
{
    return first_byte >> 5 == 3 ? 16 : 0;
}

static inline uint64_t pt_expand_ip(uint64_t last_ip, uint64_t payload, uint64_t replaced,
                                    uint8_t extension_bits)
{
    payload = (uint64_t)((int64_t)(payload << extension_bits) >> extension_bits);
    return last_ip ^ ((last_ip ^ payload) & replaced);
}

static inline uint64_t pt_cycle_count(const uint8_t *bytes, size_t size)
{
    uint64_t cycles = bytes[0] >> 3;

    for (unsigned i = 1; i < size; i++)
        cycles |= (uint64_t)(bytes[i] >> 1) << (7 * i - 2);
    return cycles;
}

/* Returns the number of branches in a TNT payload, whose bits lie below a stop bit. */
static inline unsigned pt_tnt_count(uint64_t tnt_bits)
{
    return 63 - (unsigned)__builtin_clzll(tnt_bits | 1);
}

/* Writes T for taken and N for not taken, oldest branch first, eight characters at a time. */
static inline char *pt_write_tnt(char *out, uint64_t tnt_bits)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    const unsigned count = pt_tnt_count(tnt_bits);
    uint64_t rest = tnt_bits << 1 << (63 - count);

    for (unsigned done = 0; done < count; done += 8, rest <<= 8) {
        const uint64_t taken = (rest >> 56) * UINT64_C(0x8040201008040201) >> 7 & ones;

        store_word(out + done, 'N' * ones + taken * ('T' - 'N'));
    }
    return out + count;
}

static inline char *pt_write_tnt_with_count(char *out, uint64_t tnt_bits)
{
    out = write_text(pt_write_tnt(out, tnt_bits), " (");
    return write_text(write_decimal(out, pt_tnt_count(tnt_bits)), ")");
}

extern const struct decoder intel_pt_decoder;

/* The words of the AUXTRACE_INFO record, for trace_info_word(). The _BIT words are config masks. */
enum pt_info_word {
    PT_INFO_PMU_TYPE,
    PT_INFO_TIME_SHIFT,
    PT_INFO_TIME_MULT,
    PT_INFO_TIME_ZERO,
    PT_INFO_CAP_USER_TIME_ZERO,
    PT_INFO_TSC_BIT,
    PT_INFO_NORETCOMP_BIT,
    PT_INFO_HAVE_SCHED_SWITCH,
    PT_INFO_SNAPSHOT_MODE,
    PT_INFO_PER_CPU_MMAPS,
    PT_INFO_MTC_BIT,
    PT_INFO_MTC_FREQ_BITS,
    PT_INFO_TSC_CTC_N,
    PT_INFO_TSC_CTC_D,
    PT_INFO_CYC_BIT,
    PT_INFO_MAX_NONTURBO_RATIO,
    PT_INFO_FILTER_STR_LEN,
};

/* How the timing packets count. A ratio is 0 if it is not known. */
struct pt_timing {
    bool has_tsc;
    bool has_mtc_or_cyc;
    uint32_t mtc_shift; /* an MTC packet holds the crystal's count from this bit up */
    uint32_t tsc_per_ctc_numerator, tsc_per_ctc_denominator;
    uint32_t nominal_ratio;
};

/* info.c */
struct pt_timing pt_timing_of(const struct trace_info *info);
void pt_name_info(const word_list *words, struct info_word_name *names);
void pt_read_info(struct trace_info *info);
void pt_add_setup(const struct trace_info *info, const void *session,
                  const raw_file_list *raw_files, struct tool_setup *setup);

/* stats.c */
enum { PT_METRIC_TARGETS };
extern const struct metric pt_metrics[];
size_t pt_find_sync(const uint8_t *bytes, size_t size, uint64_t position);
void pt_collect(const struct packet *packet, struct segment_stats *stats);

/* A FUP is not a branch target: it gives the source of an interrupt or exception. */
static inline bool pt_is_target_kind(uint8_t kind)
{
    return kind != PT_FUP;
}

/* fast_path.c */
void pt_fast_path_init(void);
size_t pt_list(void *state, const struct byte_range *range, struct dump_listing *listing);

/* pt_scan() uses AVX2 if the CPU has it, and pt_scan_portable() otherwise. */
size_t pt_scan(void *state, const struct byte_range *range, struct segment_stats *stats);
size_t pt_scan_portable(void *state, const struct byte_range *range, struct segment_stats *stats);
