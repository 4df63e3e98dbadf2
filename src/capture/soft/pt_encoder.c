#include "src/capture/soft/pt_encoder.h"

enum {
    NO_OUTCOMES = 1, /* the marker bit alone */
    SHORT_TNT_OUTCOMES = 6,
    OPCODE_TIP = 0x0d,
    OPCODE_TIP_PGE = 0x11,
    OPCODE_TIP_PGD = 0x01,
    OPCODE_FUP = 0x1d,
    OPCODE_TSC = 0x19,
    OPCODE_LONG_TNT = 0xa302,
    OPCODE_PSBEND = 0x2302,
    MODE_EXEC_64 = 0x0199,
};

#define HALF_A_PSB UINT64_C(0x8202820282028202)

/* The low `size` bytes. This file is built only for a little-endian machine. */
static void put(struct encoder *encoder, uint64_t bytes, size_t size)
{
    put_bytes(&encoder->packets, &bytes, size);
    encoder->since_psb += size;
}

static void put_ip(struct encoder *encoder, uint8_t opcode, uint64_t ip)
{
    const uint64_t changed = ip ^ encoder->last_ip;
    const unsigned size = changed >> 48 ? 8 : changed >> 32 ? 6 : changed >> 16 ? 4 : 2;
    static const uint8_t compression_by_size[] = {[2] = 1, [4] = 2, [6] = 4, [8] = 6};

    put(encoder, opcode | (unsigned)compression_by_size[size] << 5, 1);
    put(encoder, ip, size);
    encoder->last_ip = ip;
}

static void put_tsc(struct encoder *encoder)
{
    put(encoder, encoder->time << 8 | OPCODE_TSC, 8);
}

void encoder_init(struct encoder *encoder, uint64_t psb_period)
{
    *encoder = (struct encoder){
        .psb_period = psb_period, .since_psb = psb_period, .outcomes = NO_OUTCOMES};
}

void encoder_flush(struct encoder *encoder)
{
    if (encoder->outcomes >> (SHORT_TNT_OUTCOMES + 1))
        put(encoder, encoder->outcomes << 16 | OPCODE_LONG_TNT, 8);
    else if (encoder->outcomes != NO_OUTCOMES)
        put(encoder, encoder->outcomes << 1, 1);
    if (encoder->has_target)
        put_ip(encoder, OPCODE_TIP, encoder->target);
    encoder->outcomes = NO_OUTCOMES;
    encoder->has_target = false;
}

void encoder_sync(struct encoder *encoder, uint64_t ip)
{
    encoder_flush(encoder);
    encoder->since_psb = encoder->last_ip = 0;
    put(encoder, HALF_A_PSB, 8);
    put(encoder, HALF_A_PSB, 8);
    put_tsc(encoder);
    put(encoder, MODE_EXEC_64, 2);
    if (encoder->on)
        put_ip(encoder, OPCODE_FUP, ip);
    put(encoder, OPCODE_PSBEND, 2);
}

void encoder_timestamp(struct encoder *encoder)
{
    encoder_flush(encoder);
    put_tsc(encoder);
}

void encoder_start(struct encoder *encoder, uint64_t ip)
{
    if (encoder->on)
        return;
    if (encoder_wants_sync(encoder))
        encoder_sync(encoder, ip);
    put_tsc(encoder);
    put_ip(encoder, OPCODE_TIP_PGE, ip);
    encoder->on = true;
}

void encoder_indirect(struct encoder *encoder, uint64_t target)
{
    encoder_flush(encoder);
    encoder->target = target;
    encoder->has_target = true;
}

void encoder_enter_kernel(struct encoder *encoder)
{
    if (!encoder->on)
        return;
    encoder_timestamp(encoder);
    put(encoder, OPCODE_TIP_PGD, 1);
    encoder->on = false;
}

void encoder_stop_before(struct encoder *encoder, uint64_t ip)
{
    if (!encoder->on)
        return;

    /* A branch straight out of the trace says where it went, and no decoder need look there. */
    const bool by_branch = encoder->has_target && encoder->target == ip;
    encoder->has_target &= !by_branch;
    encoder_timestamp(encoder);
    put_ip(encoder, by_branch ? OPCODE_TIP_PGD : OPCODE_FUP, ip);
    if (!by_branch)
        put(encoder, OPCODE_TIP_PGD, 1);
    encoder->on = false;
}
