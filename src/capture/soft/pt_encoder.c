/* Encodes Intel PT packets, with short TNTs, IP compression and return compression. */
#include "src/capture/soft/pt_encoder.h"

#include <string.h>
#include <sys/param.h>

enum {
    OPCODE_TIP = 0x0d,
    OPCODE_TIP_PGE = 0x11,
    OPCODE_TIP_PGD = 0x01,
    OPCODE_FUP = 0x1d,
    OPCODE_TSC = 0x19,
    OPCODE_PSBEND = 0x2302,
    MODE_EXEC_64 = 0x0199,
};

#define HALF_A_PSB UINT64_C(0x8202820282028202)

/* Appends the low `size` bytes. This file is built only for a little-endian machine. */
static void put(struct pt_encoder *encoder, uint64_t bytes, size_t size)
{
    struct buffer *packets = &encoder->packets;

    if (packets->capacity - packets->size >= sizeof bytes) {
        memcpy(packets->bytes + packets->size, &bytes, sizeof bytes);
        packets->size += size;
    } else {
        buffer_put(packets, &bytes, size);
    }
    encoder->since_psb += size;
}

static void put_ip(struct pt_encoder *encoder, uint8_t opcode, uint64_t ip)
{
    const uint64_t changed = ip ^ encoder->last_ip;
    const unsigned size = changed >> 48 ? 8 : changed >> 32 ? 6 : changed >> 16 ? 4 : 2;
    static const uint8_t compression_by_size[] = {[2] = 1, [4] = 2, [6] = 4, [8] = 6};

    put(encoder, opcode | (unsigned)compression_by_size[size] << 5, 1);
    put(encoder, ip, size);
    encoder->last_ip = ip;
}

/* perf looks ahead at the FUP of a PSB+ before it resets its last IP. */
static void put_full_ip(struct pt_encoder *encoder, uint8_t opcode, uint64_t ip)
{
    enum { SIGN_EXTENDED = 3 << 5, ALL_BYTES = 6 << 5 };
    const bool is_long = ip >> 47;

    put(encoder, opcode | (is_long ? ALL_BYTES : SIGN_EXTENDED), 1);
    put(encoder, ip, is_long ? 8 : 6);
    encoder->last_ip = ip;
}

static void put_tsc(struct pt_encoder *encoder)
{
    put(encoder, encoder->time << 8 | OPCODE_TSC, 8);
}

/* The packet for the low `count` bits: a stop bit, the bits, and a 0. */
static uint64_t short_tnt(uint64_t bits, unsigned count)
{
    const uint64_t stop = UINT64_C(1) << count;

    return (stop | (bits & (stop - 1))) << 1;
}

void pt_encoder_init(struct pt_encoder *encoder, uint64_t psb_period, bool compresses_returns)
{
    *encoder = (struct pt_encoder){.psb_period = psb_period,
                                   .compresses_returns = compresses_returns,
                                   .since_psb = psb_period};
}

void pt_encoder_write_bits(struct pt_encoder *encoder)
{
    enum { PACKETS = PENDING_BITS_LIMIT / SHORT_TNT_BITS - 1 };
    uint64_t packets = 0;

    encoder->bit_count -= PACKETS * SHORT_TNT_BITS;

    const uint64_t oldest = encoder->bits >> encoder->bit_count;
#pragma GCC unroll 8
    for (unsigned i = 0; i < PACKETS; i++)
        packets = packets << 8 | short_tnt(oldest >> i * SHORT_TNT_BITS, SHORT_TNT_BITS);
    put(encoder, packets, PACKETS);
}

static void flush_bits(struct pt_encoder *encoder)
{
    while (encoder->bit_count) {
        const unsigned count = MIN(encoder->bit_count, SHORT_TNT_BITS);

        encoder->bit_count -= count;
        put(encoder, short_tnt(encoder->bits >> encoder->bit_count, count), 1);
    }
}

void pt_encoder_flush(struct pt_encoder *encoder)
{
    flush_bits(encoder);
    if (encoder->has_target)
        put_ip(encoder, OPCODE_TIP, encoder->target);
    encoder->has_target = false;
}

void pt_encoder_conditionals(struct pt_encoder *encoder, unsigned not_taken, bool then_taken)
{
    const unsigned count = not_taken + then_taken;

    if (count && encoder->has_target)
        pt_encoder_flush(encoder);
    encoder->bits = encoder->bits << count | then_taken;
    encoder->bit_count += count;
    if (encoder->bit_count >= PENDING_BITS_LIMIT)
        pt_encoder_write_bits(encoder);
}

void pt_encoder_indirect(struct pt_encoder *encoder, uint64_t target)
{
    pt_encoder_flush(encoder);
    encoder->target = target;
    encoder->has_target = true;
}

void pt_encoder_push_return(struct pt_encoder *encoder, uint64_t address)
{
    encoder->returns[++encoder->return_top % RETURN_STACK_SIZE] = address;
    encoder->return_count +=
        encoder->compresses_returns && encoder->return_count < RETURN_STACK_SIZE;
}

void pt_encoder_return(struct pt_encoder *encoder, uint64_t target)
{
    if (encoder->return_count &&
        encoder->returns[encoder->return_top-- % RETURN_STACK_SIZE] == target) {
        encoder->return_count--;
        pt_encoder_conditionals(encoder, 0, true);
        return;
    }
    /*
     * Decoders differ on whether this return pops their stack, so older calls are of no more use.
     */
    encoder->return_count = 0;
    pt_encoder_indirect(encoder, target);
}

void pt_encoder_sync(struct pt_encoder *encoder, uint64_t ip)
{
    pt_encoder_flush(encoder);
    encoder->since_psb = encoder->last_ip = encoder->return_count = 0;
    put(encoder, HALF_A_PSB, 8);
    put(encoder, HALF_A_PSB, 8);
    put_tsc(encoder);
    put(encoder, MODE_EXEC_64, 2);
    if (encoder->on)
        put_full_ip(encoder, OPCODE_FUP, ip);
    put(encoder, OPCODE_PSBEND, 2);
}

void pt_encoder_timestamp(struct pt_encoder *encoder)
{
    flush_bits(encoder);
    put_tsc(encoder);
}

void pt_encoder_start(struct pt_encoder *encoder, uint64_t ip)
{
    if (encoder->on)
        return;
    if (pt_encoder_wants_sync(encoder))
        pt_encoder_sync(encoder, ip);
    put_tsc(encoder);
    put_ip(encoder, OPCODE_TIP_PGE, ip);
    encoder->on = true;
}

void pt_encoder_enter_kernel(struct pt_encoder *encoder)
{
    if (!encoder->on)
        return;
    pt_encoder_flush(encoder);
    put_tsc(encoder);
    put(encoder, OPCODE_TIP_PGD, 1);
    encoder->on = false;
}

/* A branch that leaves the traced code has a TIP.PGD in place of its own bit or TIP. */
static bool take_back_last_packet(struct pt_encoder *encoder)
{
    if (encoder->has_target) {
        encoder->has_target = false;
        return true;
    }
    if (!encoder->bit_count)
        return false;
    encoder->bits >>= 1;
    encoder->bit_count--;
    return true;
}

void pt_encoder_stop_before(struct pt_encoder *encoder, uint64_t ip, enum pt_exit how)
{
    if (!encoder->on)
        return;

    const bool by_branch = how == PT_EXIT_BY_DIRECT_BRANCH ||
                           (how == PT_EXIT_BY_LAST_PACKET && take_back_last_packet(encoder));
    pt_encoder_flush(encoder);
    put_tsc(encoder);
    put_ip(encoder, by_branch ? OPCODE_TIP_PGD : OPCODE_FUP, ip);
    if (!by_branch)
        put(encoder, OPCODE_TIP_PGD, 1);
    encoder->on = false;
    encoder->return_count = 0; /* the untraced code may call and return */
}
