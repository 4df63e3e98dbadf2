/* One thread's control flow as Intel PT packets, with returns uncompressed. */
#pragma once

#include "src/util/bytes.h"

struct encoder {
    struct buffer packets; /* the caller takes them away */
    uint64_t psb_period;   /* in bytes */
    uint64_t since_psb;
    uint64_t time; /* for the next timestamp */
    uint64_t last_ip;
    bool on; /* between TIP.PGE and TIP.PGD */

    /* Held back: branch outcomes below a marker bit, or the target of an indirect branch. */
    uint64_t outcomes;
    uint64_t target;
    bool has_target;
};

void encoder_init(struct encoder *encoder, uint64_t psb_period);

/* Tracing starts at `ip`, unless it is on already. */
void encoder_start(struct encoder *encoder, uint64_t ip);

/* It stops before the instruction at `ip`, if it is on. */
void encoder_stop_before(struct encoder *encoder, uint64_t ip);

/* It stops with the next instruction that enters the kernel, if it is on. */
void encoder_enter_kernel(struct encoder *encoder);

void encoder_indirect(struct encoder *encoder, uint64_t target);
void encoder_timestamp(struct encoder *encoder);

/* Writes out what is held back. */
void encoder_flush(struct encoder *encoder);

/* A sync point. The last branch has led to `ip`. */
void encoder_sync(struct encoder *encoder, uint64_t ip);

static inline bool encoder_wants_sync(const struct encoder *encoder)
{
    return encoder->since_psb >= encoder->psb_period;
}

static inline void encoder_conditional(struct encoder *encoder, bool taken)
{
    enum { OUTCOMES_PER_PACKET = 47 };

    if (encoder->has_target || encoder->outcomes >> OUTCOMES_PER_PACKET)
        encoder_flush(encoder);
    encoder->outcomes = encoder->outcomes << 1 | taken;
}
