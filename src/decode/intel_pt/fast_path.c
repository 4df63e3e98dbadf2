/*
 * The fast path for the commonest Intel PT packets: TNT, the IP packets, short CYC, MTC and PAD.
 * The tables are generated from next() and write_line(), so the two paths cannot disagree.
 */
#include "src/decode/intel_pt/pt.h"

#include <sys/param.h>

enum {
    LONGEST_TEMPLATE = 80,
    BATCH_SIZE = 2048,
    LONG_TNT_FIRST = 0x02,
    LONG_TNT_SECOND = 0xa3,
    MTC_FIRST = 0x59
};

/* Indexed by a packet's first byte. The fast path applies if (second byte & mask) == value. */
struct step {
    uint8_t size;
    uint8_t kind;
    uint8_t mask;
    uint8_t value;
    bool has_address;
    uint8_t extension_bits; /* the number of high bits that sign extension fills */
    uint64_t replaced;      /* the bits of the last IP that the payload replaces */
};

static struct step steps[256];

/* The whole line for a packet of one byte; otherwise the line up to the packet's value. */
static struct line_template lines[256];

static struct step step_of(const struct packet *packet)
{
    struct step step = {(uint8_t)packet->size,
                        packet->kind,
                        0,
                        packet->bytes[1],
                        pt_is_ip_kind(packet->kind) && packet->size > 1,
                        0,
                        0};

    if (step.has_address) {
        step.extension_bits = pt_sign_extension_bits(packet->bytes[0]);
        step.replaced = pt_replaced_ip_bits(packet->bytes[0]);
    }
    if (packet->kind == PACKET_BAD || packet->kind == PT_TSC || packet->kind > PT_MTC)
        step.value = 1; /* the mask is 0, so no byte matches */
    else if (packet->kind == PT_TNT && packet->size > 1)
        step.mask = UINT8_MAX;
    else if (packet->kind == PT_CYC && packet->size > 1)
        step.mask = 1;
    return step;
}

void pt_fast_path_init(void)
{
    for (unsigned first = 0; first < COUNT_OF(steps); first++) {
        const uint8_t bytes[PT_PSB_SIZE] = {(uint8_t)first,
                                            first == LONG_TNT_FIRST ? LONG_TNT_SECOND : 0};
        struct pt_state state = {0};
        struct packet packet;
        char line[PACKET_TEXT_LIMIT];

        intel_pt_decoder.packets.next(&state, bytes, sizeof bytes, 0, &packet);
        packet.bytes = bytes;
        steps[first] = step_of(&packet);

        const char *end = intel_pt_decoder.packets.write_line(line, &packet);
        const char *value =
            memchr(line + PT_TEXT_COLUMN, ' ', (size_t)(end - line) - PT_TEXT_COLUMN);
        lines[first] = line_template_of(line, packet.size > 1 && value ? value + 1 : end);
    }
}

static inline const struct step *fast_step(const uint8_t *bytes)
{
    const struct step *step = &steps[bytes[0]];

    return __builtin_expect((bytes[1] & step->mask) == step->value, 1) ? step : NULL;
}

static inline char *write_value(char *out, const struct step *step, const uint8_t *bytes)
{
    const uint64_t payload = decode_low_bytes(decode_load_word(bytes + 1), step->size - 1U);
    const uint64_t cycles = pt_cycle_count(bytes, 2);

    if (step->kind == PT_TNT)
        return pt_write_tnt_with_count(out, payload >> 8);
    return write_0x(out, step->kind == PT_CYC ? cycles : payload);
}

/* This function does not update the last IP, because no line shows the expanded address. */
size_t pt_list(void *state, const struct byte_range *range, struct dump_listing *listing)
{
    const struct byte_range part = *range;
    char *out = listing->out;
    size_t at = 0;

    if (((const struct pt_state *)state)->page != PT_FIRST_BYTE)
        return 0;
    for (const struct step *step; at < part.starts && (step = fast_step(part.bytes + at));) {
        const uint8_t *bytes = part.bytes + at;
        char *line = out;
        size_t size = 1;

        out = line_template_write(line, &lines[bytes[0]], LONGEST_TEMPLATE, part.offset + at);
        if (step->size > 1) {
            size = step->size;
            dump_put_payload(line, bytes, size);
            out = write_value(out, step, bytes);
            *out++ = '\n';
        }
        for (; !bytes[size] && size < PT_FOLDED_SIZE; size++)
            dump_put_byte(line, size, 0);
        at += size;
    }
    listing->out = out;
    return at;
}

/* Addresses are counted after the batch, so that the loop over the packets does not branch. */
struct batch {
    const uint8_t *bytes;
    size_t starts;
    uint64_t *packets;
    struct ip_state {
        uint64_t last_ip;
        size_t count;
    } ips;
    struct branch_target targets[BATCH_SIZE];
};

static inline void scan_packet(const uint8_t *bytes, const struct step *step, uint64_t *packets,
                               struct branch_target *targets, struct ip_state *ips)
{
    packets[step->kind]++;
    ips->last_ip = pt_expand_ip(ips->last_ip, decode_load_word(bytes + 1), step->replaced,
                                step->extension_bits);
    targets[ips->count].address = ips->last_ip;
    targets[ips->count].kind = step->kind;
    ips->count += step->has_address;
}

/*
 * Returns the number of bytes consumed, which is less than `starts` at a packet for the slow path.
 */
typedef size_t batch_scanner(struct batch *batch);

static size_t scan_batch_portable(struct batch *batch)
{
    const uint8_t *bytes = batch->bytes;
    const size_t starts = batch->starts;
    uint64_t *packets = batch->packets;
    struct ip_state ips = batch->ips;
    size_t at = 0;

    for (const struct step *step; at < starts && (step = fast_step(bytes + at)); at += step->size) {
        scan_packet(bytes + at, step, packets, batch->targets, &ips);
    }
    batch->ips = ips;
    return at;
}

#ifdef __x86_64__

#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

enum { BLOCK_SIZE = 64 };

/*
 * Classifies each byte of a block as if a packet started there. The masks have a bit for each byte.
 */
struct block {
    uint64_t tnt_or_pad, pad, cyc; /* packets of one byte */
    uint8_t ends[BLOCK_SIZE];      /* where a longer fast-path packet that starts here would end */
};

WITH_AVX2 static inline __m256i matches(__m256i bytes, uint8_t mask, uint8_t value)
{
    return _mm256_cmpeq_epi8(_mm256_and_si256(bytes, _mm256_set1_epi8((char)mask)),
                             _mm256_set1_epi8((char)value));
}

WITH_AVX2 static inline uint64_t bits_of(__m256i matched, unsigned first)
{
    return (uint64_t)(uint32_t)_mm256_movemask_epi8(matched) << first;
}

WITH_AVX2 static inline void classify_half(struct block *block, const uint8_t *start,
                                           unsigned first)
{
    const __m256i bytes = _mm256_loadu_si256((const __m256i *)(start + first));
    const __m256i offsets = _mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908,
                                               0x1716151413121110, 0x1f1e1d1c1b1a1918);
    /* Indexed by IPBytes, bits 7:5. */
    const __m256i ip_sizes = _mm256_set1_epi64x(0x0109010707050301);
    const __m256i is_long_tnt = matches(bytes, 0xff, LONG_TNT_FIRST);
    const __m256i has_two = _mm256_or_si256(matches(bytes, 7, 7), matches(bytes, 0xff, MTC_FIRST));
    __m256i sizes = _mm256_shuffle_epi8(
        ip_sizes, _mm256_and_si256(_mm256_srli_epi16(bytes, 5), _mm256_set1_epi8(7)));

    sizes = _mm256_blendv_epi8(sizes, _mm256_set1_epi8(2), has_two);
    sizes = _mm256_blendv_epi8(sizes, _mm256_set1_epi8(8), is_long_tnt);
    _mm256_storeu_si256(
        (__m256i *)(block->ends + first),
        _mm256_add_epi8(sizes, _mm256_add_epi8(offsets, _mm256_set1_epi8((char)first))));
    block->tnt_or_pad |= bits_of(_mm256_andnot_si256(is_long_tnt, matches(bytes, 1, 0)), first);
    block->pad |= bits_of(matches(bytes, 0xff, 0), first);
    block->cyc |= bits_of(matches(bytes, 7, 3), first);
}

/* Jumps from one multi-byte packet to the next, and counts the one-byte packets with popcount. */
WITH_AVX2 static size_t scan_batch_avx2(struct batch *batch)
{
    const uint8_t *bytes = batch->bytes;
    const size_t starts = batch->starts;
    uint64_t *packets = batch->packets;
    struct ip_state ips = batch->ips;
    size_t at = 0;

    for (size_t base = 0; at >= base && base < starts; base += BLOCK_SIZE) {
        size_t limit = MIN(starts - base, BLOCK_SIZE), end = at - base;
        uint64_t unclaimed = _bzhi_u64(UINT64_MAX << end, limit);
        struct block block;

        block.tnt_or_pad = block.pad = block.cyc = 0;
        classify_half(&block, bytes + base, 0);
        classify_half(&block, bytes + base, BLOCK_SIZE / 2);
        for (uint64_t longer = unclaimed & ~(block.tnt_or_pad | block.cyc); longer;) {
            const size_t start = _tzcnt_u64(longer);
            const struct step *step = fast_step(bytes + base + start);

            if (!step) {
                limit = start;
                break;
            }
            scan_packet(bytes + base + start, step, packets, batch->targets, &ips);
            end = block.ends[start];

            const uint64_t consumed = _bzhi_u64(UINT64_MAX, end);
            unclaimed &= ~(consumed & UINT64_MAX << start);
            longer &= ~consumed;
        }
        unclaimed = _bzhi_u64(unclaimed, limit);
        packets[PT_TNT] += (uint64_t)_mm_popcnt_u64(unclaimed & block.tnt_or_pad & ~block.pad);
        packets[PT_CYC] += (uint64_t)_mm_popcnt_u64(unclaimed & block.cyc);
        at = base + MAX(limit, end);
    }
    batch->ips = ips;
    return at;
}

#endif

static void add_targets(const struct branch_target *targets, size_t count,
                        struct segment_stats *stats)
{
    /* A local copy can stay in registers. */
    struct metric_counts counts = stats->metrics[PT_METRIC_TARGETS];

    for (size_t i = 0; i < count; i++)
        metric_counts_add(&counts, targets[i].address, pt_is_target_kind(targets[i].kind), 0);
    stats->metrics[PT_METRIC_TARGETS] = counts;
    for (size_t i = count - MIN(count, LAST_TARGET_LIMIT); i < count; i++)
        last_targets_add(&stats->last, targets[i].address, targets[i].kind);
}

static size_t scan(batch_scanner *scan_batch, struct pt_state *state,
                   const struct byte_range *range, struct segment_stats *stats)
{
    struct batch batch;
    size_t done = 0, consumed;

    if (state->page != PT_FIRST_BYTE || state->in_psb || !state->last_ip_is_known)
        return 0;
    do {
        batch.bytes = range->bytes + done;
        batch.starts = MIN(range->starts - done, BATCH_SIZE);
        batch.packets = stats->packets;
        batch.ips = (struct ip_state){state->last_ip, 0};
        consumed = scan_batch(&batch);
        state->last_ip = batch.ips.last_ip;
        add_targets(batch.targets, batch.ips.count, stats);
        done += consumed;
    } while (consumed >= batch.starts && done < range->starts);
    return done;
}

size_t pt_scan_portable(void *state, const struct byte_range *range, struct segment_stats *stats)
{
    return scan(scan_batch_portable, state, range, stats);
}

size_t pt_scan(void *state, const struct byte_range *range, struct segment_stats *stats)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return scan(scan_batch_avx2, state, range, stats);
#endif
    return pt_scan_portable(state, range, stats);
}
