/* Encodes a thread's control flow as Intel PT packets, as the hardware would. */
#pragma once

#include "src/util/bytes.h"

enum {
    RETURN_STACK_SIZE = 64,
    SHORT_TNT_BITS = 6,
    PENDING_BITS_LIMIT = 42, /* pt_encoder_write_bits() is due once so many bits are pending */
};

struct pt_encoder {
    struct buffer packets; /* the caller empties this buffer */
    uint64_t psb_period;   /* in bytes */
    bool compresses_returns;
    uint64_t since_psb;
    uint64_t time; /* for the next timestamp */
    uint64_t last_ip;
    bool on; /* between TIP.PGE and TIP.PGD */

    /* Not yet written: TNT bits, the newest lowest, or the target of an indirect branch. */
    uint64_t bits;
    unsigned bit_count;
    uint64_t target;
    bool has_target;

    /* A ring of the return addresses that a decoder knows too. */
    uint64_t returns[RETURN_STACK_SIZE];
    unsigned return_top, return_count;
};

/* How the thread came to the first instruction that is not traced. */
enum pt_exit {
    PT_EXIT_ASYNCHRONOUS,
    PT_EXIT_BY_DIRECT_BRANCH,
    PT_EXIT_BY_LAST_PACKET, /* by the branch of the last TNT bit or TIP */
};

void pt_encoder_init(struct pt_encoder *encoder, uint64_t psb_period, bool compresses_returns);

/* Enables tracing at `ip`, unless tracing is already on. */
void pt_encoder_start(struct pt_encoder *encoder, uint64_t ip);

/* Disables tracing before the instruction at `ip`, if tracing is on. */
void pt_encoder_stop_before(struct pt_encoder *encoder, uint64_t ip, enum pt_exit how);

/* Disables tracing at the next instruction that enters the kernel, if tracing is on. */
void pt_encoder_enter_kernel(struct pt_encoder *encoder);

/* Adds up to 16 TNT bits, of which only the last can be 1. */
void pt_encoder_conditionals(struct pt_encoder *encoder, unsigned not_taken, bool then_taken);
void pt_encoder_indirect(struct pt_encoder *encoder, uint64_t target);
void pt_encoder_push_return(struct pt_encoder *encoder, uint64_t address);
void pt_encoder_return(struct pt_encoder *encoder, uint64_t target);

/* For a caller that adds to `bits` itself. The newest bits stay pending. */
void pt_encoder_write_bits(struct pt_encoder *encoder);

/* The timestamp comes before a pending target, and so before the code there. */
void pt_encoder_timestamp(struct pt_encoder *encoder);

/* Writes the pending TNT or TIP packets. */
void pt_encoder_flush(struct pt_encoder *encoder);

/* Writes PSB+. `ip` is the target of the last branch. */
void pt_encoder_sync(struct pt_encoder *encoder, uint64_t ip);

static inline bool pt_encoder_wants_sync(const struct pt_encoder *encoder)
{
    return encoder->since_psb >= encoder->psb_period;
}
