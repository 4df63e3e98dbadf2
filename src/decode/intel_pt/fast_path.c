/*
 * The quick way through the commonest packets: TNT, TIP and its kin, short CYC, MTC and padding.
 * Its tables are made by asking the decoder, so they cannot disagree with it.
 */
#include "src/decode/intel_pt/pt.h"

#include <sys/param.h>

enum {
    LONGEST_FORM = 80,
    BATCH_SIZE = 2048,
    LONG_TNT_FIRST = 0x02,
    LONG_TNT_SECOND = 0xa3,
    MTC_FIRST = 0x59
};

/* A first byte's packet is a quick one if the next byte has `value` in the bits of `mask`. */
struct step {
    uint8_t size;
    uint8_t kind;
    uint8_t mask;
    uint8_t value;
    bool has_address;
    uint8_t spare_bits; /* above a payload that is sign-extended */
    uint64_t replaced;  /* the bits of the last IP that the payload takes the place of */
};

static struct step steps[256];

/* For a packet of one byte the whole line; else the line up to its value. */
static struct line_form lines[256];

static struct step step_of(const struct packet *packet)
{
    struct step step = {(uint8_t)packet->size,
                        packet->kind,
                        0,
                        packet->bytes[1],
                        is_ip_kind(packet->kind) && packet->size > 1,
                        0,
                        0};

    if (step.has_address) {
        step.spare_bits = spare_ip_bits(packet->bytes[0]);
        step.replaced = replaced_ip_bits(packet->bytes[0]);
    }
    if (packet->kind == PACKET_BAD || packet->kind == TSC || packet->kind > MTC)
        step.value = 1; /* which no byte has under an empty mask */
    else if (packet->kind == TNT && packet->size > 1)
        step.mask = UINT8_MAX;
    else if (packet->kind == CYC && packet->size > 1)
        step.mask = 1;
    return step;
}

void pt_prepare_bulk(void)
{
    for (unsigned first = 0; first < COUNT_OF(steps); first++) {
        const uint8_t bytes[PSB_SIZE] = {(uint8_t)first,
                                         first == LONG_TNT_FIRST ? LONG_TNT_SECOND : 0};
        struct pt_state state = {0};
        struct packet packet;
        char line[PACKET_TEXT_LIMIT];

        intel_pt_decoder.next(&state, bytes, sizeof bytes, 0, &packet);
        packet.bytes = bytes;
        steps[first] = step_of(&packet);

        const char *end = intel_pt_decoder.write_line(line, &packet);
        const char *value = memchr(line + TEXT_COLUMN, ' ', (size_t)(end - line) - TEXT_COLUMN);
        lines[first] = line_form_of(line, packet.size > 1 && value ? value + 1 : end);
    }
}

static inline const struct step *quick_step(const uint8_t *bytes)
{
    const struct step *step = &steps[bytes[0]];

    return __builtin_expect((bytes[1] & step->mask) == step->value, 1) ? step : NULL;
}

static inline char *write_value(char *out, const struct step *step, const uint8_t *bytes)
{
    const uint64_t payload = low_bytes(load_word(bytes + 1), step->size - 1U);
    const uint64_t cycles = cycle_count(bytes, 2);

    if (step->kind == TNT)
        return write_counted_outcomes(out, payload >> 8);
    return write_0x(out, step->kind == CYC ? cycles : payload);
}

/* It leaves the last IP behind, which no line shows. */
size_t pt_list(void *state, const struct stretch *stretch, struct listing *listing)
{
    const struct stretch part = *stretch;
    char *out = listing->out;
    size_t at = 0;

    if (((const struct pt_state *)state)->page != FIRST_BYTE)
        return 0;
    for (const struct step *step; at < part.starts && (step = quick_step(part.bytes + at));) {
        const uint8_t *bytes = part.bytes + at;
        char *line = out;
        size_t size = 1;

        out = write_line_form(line, &lines[bytes[0]], LONGEST_FORM, part.offset + at);
        if (step->size > 1) {
            size = step->size;
            put_line_payload(line, bytes, size);
            out = write_value(out, step, bytes);
            *out++ = '\n';
        }
        for (; !bytes[size] && size < FOLDED_SIZE; size++)
            put_line_byte(line, size, 0);
        at += size;
    }
    listing->out = out;
    return at;
}

/* Addresses are counted after the batch, so that the loop over its packets need not branch. */
struct batch {
    const uint8_t *bytes;
    size_t starts;
    uint64_t *packets;
    struct trail {
        uint64_t last_ip;
        size_t count;
    } trail;
    struct target targets[BATCH_SIZE];
};

static inline void pass_packet(const uint8_t *bytes, const struct step *step, uint64_t *packets,
                               struct target *targets, struct trail *trail)
{
    packets[step->kind]++;
    trail->last_ip =
        expand_ip(trail->last_ip, load_word(bytes + 1), step->replaced, step->spare_bits);
    targets[trail->count].address = trail->last_ip;
    targets[trail->count].kind = step->kind;
    trail->count += step->has_address;
}

/* These return how many bytes they passed: fewer than `starts` only if they had to stop. */
typedef size_t batch_passer(struct batch *batch);

static size_t pass_plainly(struct batch *batch)
{
    const uint8_t *bytes = batch->bytes;
    const size_t starts = batch->starts;
    uint64_t *packets = batch->packets;
    struct trail trail = batch->trail;
    size_t at = 0;

    for (const struct step *step; at < starts && (step = quick_step(bytes + at));
         at += step->size) {
        pass_packet(bytes + at, step, packets, batch->targets, &trail);
    }
    batch->trail = trail;
    return at;
}

#ifdef __x86_64__

#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

enum { BLOCK_SIZE = 64 };

/* What each byte of a block would be if a packet started there. The words have a bit for each. */
struct block {
    uint64_t tnt_or_pad, pad, cyc; /* these are packets of one byte */
    uint8_t ends[BLOCK_SIZE];      /* where it would end, if it is another quick one */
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
    const __m256i places = _mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908,
                                              0x1716151413121110, 0x1f1e1d1c1b1a1918);
    const __m256i ip_sizes = _mm256_set1_epi64x(0x0109010707050301); /* by bits 7:5 */
    const __m256i is_long_tnt = matches(bytes, 0xff, LONG_TNT_FIRST);
    const __m256i has_two = _mm256_or_si256(matches(bytes, 7, 7), matches(bytes, 0xff, MTC_FIRST));
    __m256i sizes = _mm256_shuffle_epi8(
        ip_sizes, _mm256_and_si256(_mm256_srli_epi16(bytes, 5), _mm256_set1_epi8(7)));

    sizes = _mm256_blendv_epi8(sizes, _mm256_set1_epi8(2), has_two);
    sizes = _mm256_blendv_epi8(sizes, _mm256_set1_epi8(8), is_long_tnt);
    _mm256_storeu_si256(
        (__m256i *)(block->ends + first),
        _mm256_add_epi8(sizes, _mm256_add_epi8(places, _mm256_set1_epi8((char)first))));
    block->tnt_or_pad |= bits_of(_mm256_andnot_si256(is_long_tnt, matches(bytes, 1, 0)), first);
    block->pad |= bits_of(matches(bytes, 0xff, 0), first);
    block->cyc |= bits_of(matches(bytes, 7, 3), first);
}

/* It hops from one longer packet to the next, and counts those in between by their bits. */
WITH_AVX2 static size_t pass_with_avx2(struct batch *batch)
{
    const uint8_t *bytes = batch->bytes;
    const size_t starts = batch->starts;
    uint64_t *packets = batch->packets;
    struct trail trail = batch->trail;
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
            const struct step *step = quick_step(bytes + base + start);

            if (!step) {
                limit = start;
                break;
            }
            pass_packet(bytes + base + start, step, packets, batch->targets, &trail);
            end = block.ends[start];

            const uint64_t passed = _bzhi_u64(UINT64_MAX, end);
            unclaimed &= ~(passed & UINT64_MAX << start);
            longer &= ~passed;
        }
        unclaimed = _bzhi_u64(unclaimed, limit);
        packets[TNT] += (uint64_t)_mm_popcnt_u64(unclaimed & block.tnt_or_pad & ~block.pad);
        packets[CYC] += (uint64_t)_mm_popcnt_u64(unclaimed & block.cyc);
        at = base + MAX(limit, end);
    }
    batch->trail = trail;
    return at;
}

static batch_passer *best_passer(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? pass_with_avx2
                                                                            : pass_plainly;
}

#else

static batch_passer *best_passer(void)
{
    return pass_plainly;
}

#endif

static void note_targets(const struct target *targets, size_t count, struct gleanings *gleanings)
{
    struct hits hits = gleanings->topics[TARGETS]; /* a copy can stay in registers */

    for (size_t i = 0; i < count; i++)
        note_hits(&hits, targets[i].address, is_target_kind(targets[i].kind), 0);
    gleanings->topics[TARGETS] = hits;
    for (size_t i = count - MIN(count, LAST_TARGET_LIMIT); i < count; i++)
        note_last_target(&gleanings->last, targets[i].address, targets[i].kind);
}

static size_t scan(batch_passer *pass, struct pt_state *state, const struct stretch *stretch,
                   struct gleanings *gleanings)
{
    struct batch batch;
    size_t done = 0, passed;

    if (state->page != FIRST_BYTE || state->in_status || !state->last_ip_is_known)
        return 0;
    do {
        batch.bytes = stretch->bytes + done;
        batch.starts = MIN(stretch->starts - done, BATCH_SIZE);
        batch.packets = gleanings->packets;
        batch.trail = (struct trail){state->last_ip, 0};
        passed = pass(&batch);
        state->last_ip = batch.trail.last_ip;
        note_targets(batch.targets, batch.trail.count, gleanings);
        done += passed;
    } while (passed >= batch.starts && done < stretch->starts);
    return done;
}

size_t pt_scan(void *state, const struct stretch *stretch, struct gleanings *gleanings)
{
    return scan(best_passer(), state, stretch, gleanings);
}

size_t pt_scan_plain(void *state, const struct stretch *stretch, struct gleanings *gleanings)
{
    return scan(pass_plainly, state, stretch, gleanings);
}
