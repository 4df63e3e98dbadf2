/* Turns Intel PT packets into steps of the walk. */
#include "src/decode/intel_pt/pt.h"
#include "src/flow/formats.h"
#include "src/flow/x86/pt_clock.h"
#include "src/flow/x86/walk.h"
#include "src/trace/stream_reader.h"

#include <sys/param.h>

enum {
    LONG_TNT_OPCODE = 0xa302,
    LONG_TNT_SIZE = 8,
    TIP_OPCODE = 0x0d,
    IP_OPCODE_MASK = 0x1f,
    FUP_FOLLOWS = 0x80, /* in PTWRITE, EXSTOP, BEP, CFE and TRIG */
    INSTRUCTIONS_PER_EVENT_LIMIT = 1 << 30,
};

/* What the next FUP packet means. Most events put their own packet before their FUP. */
enum fup_meaning {
    FUP_INTERRUPTS, /* a TIP or TIP.PGD follows */
    FUP_ABORTS,     /* the same, for a transaction */
    FUP_LOCATES,    /* the flow passes its address */
    FUP_IS_REDUNDANT,
};

struct pt_flow {
    struct walk walk;
    struct flow_stream *stream;
    struct stream_reader reader;
    size_t position; /* in the reader's bytes */
    struct pt_state packets;
    struct pt_clock clock;
    bool is_synchronized;
    bool may_start_anywhere; /* so bytes before the first PSB are no error */

    enum fup_meaning fup_meaning;
    bool has_fup; /* which waits for its TIP, or for the end of PSB+ */
    uint64_t fup_address;
};

static void set_time(struct pt_flow *flow, uint64_t tsc)
{
    const struct tick_clock *clock = &flow->stream->source->recording->info.clock;

    flow_stream_show_progress(flow->stream);
    if (tsc && clock->multiplier)
        flow_stream_set_time(flow->stream, tick_clock_time(clock, tsc));
}

static void forget_fup(struct pt_flow *flow)
{
    flow->has_fup = false;
    flow->fup_meaning = FUP_INTERRUPTS;
}

static void lose_packets(struct pt_flow *flow, enum gap_cause cause)
{
    walk_gap(&flow->walk, cause);
    pt_clock_lose(&flow->clock);
    forget_fup(flow);
}

static void lose_sync(struct pt_flow *flow, enum gap_cause cause)
{
    lose_packets(flow, cause);
    flow->is_synchronized = false;
    flow->may_start_anywhere = true;
}

/* The bits lie below a marker bit. */
static inline void take_tnt(struct pt_flow *flow, uint64_t bits)
{
    const unsigned count = pt_tnt_count(bits);

    if (count)
        walk_tnt(&flow->walk, (bits << 1 | 1) << (63 - count));
}

static void take_fup(struct pt_flow *flow, uint64_t address)
{
    if (flow->packets.in_psb || (flow->fup_meaning <= FUP_ABORTS && flow->walk.block)) {
        flow->has_fup = true;
        flow->fup_address = address;
        return;
    }

    /* After an overflow, a FUP alone tells where the trace resumes. */
    if (flow->fup_meaning == FUP_LOCATES ||
        (flow->fup_meaning == FUP_INTERRUPTS && flow->walk.is_in_gap &&
         flow->walk.gap == GAP_OVERFLOW))
        walk_confirm(&flow->walk, address);
    forget_fup(flow);
}

static void take_ip_packet(struct pt_flow *flow, const struct packet *packet, bool has_address)
{
    const uint64_t address = flow->packets.last_ip;

    if (packet->kind == PT_FUP && has_address) {
        take_fup(flow, address);
        return;
    }
    if (packet->kind == PT_TIP_PGD && flow->has_fup)
        walk_stop_at(&flow->walk, flow->fup_address);
    else if (packet->kind == PT_TIP_PGD)
        walk_leave(&flow->walk, has_address ? &address : NULL);
    else if (!has_address && packet->kind != PT_FUP)
        walk_gap(&flow->walk, GAP_BAD_PACKET);
    else if (packet->kind == PT_TIP_PGE)
        walk_start(&flow->walk, address);
    else if (packet->kind == PT_TIP && flow->has_fup)
        walk_interrupt(&flow->walk, flow->fup_meaning == FUP_ABORTS ? FLOW_ABORT : FLOW_INTERRUPT,
                       flow->fup_address, address);
    else if (packet->kind == PT_TIP)
        walk_tip(&flow->walk, address);
    forget_fup(flow);
}

/* PSB+ has a FUP only if the trace is on. */
static void take_psb_end(struct pt_flow *flow)
{
    if (flow->has_fup)
        walk_confirm(&flow->walk, flow->fup_address);
    else if (flow->walk.block)
        walk_gap(&flow->walk, GAP_MISMATCH);
    forget_fup(flow);
}

/* An AUX sample can repeat the end of the previous sample, which must not count twice. */
static void take_tsc(struct pt_flow *flow, uint64_t payload)
{
    const uint64_t time_before = flow->stream->time;

    set_time(flow, pt_clock_tsc(&flow->clock, payload));
    if (flow->reader.chunk->in_sample && flow->walk.is_in_gap && flow->walk.gap == GAP_NOT_TRACED &&
        time_before && flow->stream->time == time_before)
        lose_sync(flow, GAP_NOT_TRACED);
}

static void take_timing_packet(struct pt_flow *flow, const struct packet *packet,
                               const uint8_t *bytes)
{
    struct pt_clock *clock = &flow->clock;

    if (packet->kind == PT_CYC)
        set_time(flow, pt_clock_cyc(clock, pt_cycle_count(bytes, packet->size)));
    else if (packet->kind == PT_MTC)
        set_time(flow, pt_clock_mtc(clock, bytes[1]));
    else if (packet->kind == PT_TSC)
        take_tsc(flow, decode_load_le(bytes + 1, 7));
    else if (packet->kind == PT_TMA)
        pt_clock_tma(clock, (uint32_t)decode_load_le(bytes + 2, 2),
                     (uint32_t)bits(decode_load_le(bytes + 5, 2), 8, 0));
    else if (packet->kind == PT_CBR)
        pt_clock_cbr(clock, bytes[2]);
}

static void expect_fup(struct pt_flow *flow, bool follows, enum fup_meaning meaning)
{
    if (follows && !flow->packets.in_psb)
        flow->fup_meaning = meaning;
}

/* A CFE packet for an interrupt shares its FUP with the TIP that follows. */
static bool cfe_has_own_fup(const uint8_t *bytes)
{
    enum { INTR = 1, SMI = 3, SIPI = 5, INIT, VMEXIT = 8, VMEXIT_INTR, SHUTDOWN, UINTR = 12 };
    const uint64_t asynchronous = bit(INTR) | bit(SMI) | bit(SIPI) | bit(INIT) | bit(VMEXIT) |
                                  bit(VMEXIT_INTR) | bit(SHUTDOWN) | bit(UINTR);

    return (bytes[2] & FUP_FOLLOWS) && !(asynchronous & bit((unsigned)bits(bytes[2], 4, 0)));
}

static void take_packet(struct pt_flow *flow, const struct packet *packet, const uint8_t *bytes)
{
    /* Erratum SKD007 hides an OVF packet in a CYC packet, and leaves its FUP standing alone. */
    if (flow->has_fup && !flow->packets.in_psb &&
        (packet->kind == PT_TNT || packet->kind == PT_FUP)) {
        lose_packets(flow, GAP_OVERFLOW);
        walk_start(&flow->walk, flow->fup_address);
    }
    switch (packet->kind) {
    case PT_TNT:
        take_tnt(flow, packet->size == 1 ? bytes[0] >> 1U : decode_load_le(bytes + 2, 6));
        break;
    case PT_TIP ... PT_FUP:
        take_ip_packet(flow, packet, packet->size > 1);
        break;
    case PT_MODE_EXEC:
        flow->walk.mode = bytes[1] & 1 ? X86_MODE_64 : bytes[1] & 2 ? X86_MODE_32 : X86_MODE_16;
        /* With event tracing, a change of the interrupt flag comes with a FUP. */
        expect_fup(flow, flow->walk.block && !flow->has_fup, FUP_LOCATES);
        break;
    case PT_MODE_TSX:
        expect_fup(flow, flow->walk.block, bytes[1] & 2 ? FUP_ABORTS : FUP_LOCATES);
        break;
    case PT_PSB:
        flow->walk.missing = NULL; /* the CPU compresses no return of an earlier call */
        forget_fup(flow);
        break;
    case PT_PSBEND:
        take_psb_end(flow);
        break;
    case PT_PTWRITE:
        walk_ptwrite(&flow->walk, decode_load_le(bytes + 2, packet->size - 2));
        __attribute__((fallthrough));
    case PT_EXSTOP:
    case PT_BEP:
    case PT_TRIG:
        expect_fup(flow, bytes[1] & FUP_FOLLOWS, FUP_IS_REDUNDANT);
        break;
    case PT_CFE:
        expect_fup(flow, cfe_has_own_fup(bytes), FUP_IS_REDUNDANT);
        break;
    case PT_OVF:
        lose_packets(flow, GAP_OVERFLOW);
        break;
    case PACKET_BAD:
        lose_sync(flow, GAP_BAD_PACKET);
        break;
    default:
        take_timing_packet(flow, packet, bytes);
    }
}

/* PAD counts as a TNT packet without bits. */
static inline bool is_short_tnt(uint8_t byte)
{
    return !(byte & 1) & (byte != (uint8_t)LONG_TNT_OPCODE);
}

/* The six bits of each of eight full short TNT packets, with the first packet's bits on top. */
static inline uint64_t join_full_tnts(uint64_t word)
{
    word = __builtin_bswap64(word) >> 1 & 0x3f3f3f3f3f3f3f3f;
    word = (word & 0x3f003f003f003f00) >> 2 | (word & 0x003f003f003f003f);
    word = (word & 0x0fff00000fff0000) >> 4 | (word & 0x00000fff00000fff);
    return word >> 32 << 24 | (uint32_t)word;
}

/*
 * Joins a run of short TNT packets, so that the walk stays in its loop, and returns their number.
 * Only the last packet of a run is not full. A loop over the packets would be mispredicted.
 */
static inline size_t take_short_tnts(struct pt_flow *flow, uint64_t word)
{
    const uint64_t not_full = (~word & 0x8080808080808080) | (word & 0x0101010101010101);
    const unsigned full = (unsigned)__builtin_ctzll(not_full | bit(63)) / 8;
    const uint8_t last = (uint8_t)(word >> 8 * full);
    const bool has_last = is_short_tnt(last);
    const unsigned payload = (last >> 1U) * has_last, count = pt_tnt_count(payload);
    const uint64_t bits = (bit(48) | join_full_tnts(word)) >> (48 - 6 * full);

    take_tnt(flow, bits << count | (payload & (bit(count) - 1)));
    return full + has_last;
}

/* Takes the packets that make up most of a trace. Returns where another packet starts. */
static inline size_t take_common_packets(struct pt_flow *flow, size_t position, size_t end)
{
    static const uint8_t address_sizes[8] = {0, 2, 4, 6, 6, 0, 8, 0};
    const struct flow_stream *stream = flow->stream;
    const uint8_t *bytes = flow->reader.bytes;

    while (position < end && stream->batch->count < FLOW_BATCH_SIZE &&
           stream->instructions < INSTRUCTIONS_PER_EVENT_LIMIT) {
        const uint8_t first = bytes[position];
        const size_t address_size = address_sizes[first >> 5];

        if ((first & IP_OPCODE_MASK) == TIP_OPCODE && address_size) {
            flow->packets.last_ip =
                pt_expand_ip(flow->packets.last_ip, decode_load_word(bytes + position + 1),
                             pt_replaced_ip_bits(first), pt_sign_extension_bits(first));
            walk_tip(&flow->walk, flow->packets.last_ip);
            position += 1 + address_size;
        } else if (is_short_tnt(first)) {
            position += take_short_tnts(flow, decode_load_word(bytes + position));
        } else if ((uint16_t)decode_load_word(bytes + position) == LONG_TNT_OPCODE) {
            take_tnt(flow, decode_load_word(bytes + position) >> 16);
            position += LONG_TNT_SIZE;
        } else {
            break;
        }
    }
    return position;
}

static bool is_between_events(const struct pt_flow *flow)
{
    return flow->packets.page == PT_FIRST_BYTE && !flow->has_fup &&
           flow->fup_meaning == FUP_INTERRUPTS;
}

/* Returns false if the bytes end within the next packet. */
static bool take_packets(struct pt_flow *flow)
{
    const size_t size = flow->reader.size;
    struct packet packet;

    if (is_between_events(flow))
        flow->position = take_common_packets(flow, flow->position, size - MIN(size, PT_PSB_SIZE));
    if (flow->stream->instructions >= INSTRUCTIONS_PER_EVENT_LIMIT)
        flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_PROGRESS});

    const uint8_t *bytes = flow->reader.bytes + flow->position;
    if (flow->position == size ||
        !intel_pt_decoder.packets.next(&flow->packets, bytes, size - flow->position, 0, &packet))
        return false;
    flow->position += packet.size;
    take_packet(flow, &packet, bytes);
    return true;
}

/* Returns false if the bytes hold no PSB. */
static bool synchronize(struct pt_flow *flow)
{
    const uint8_t *bytes = flow->reader.bytes + flow->position;
    const size_t size = flow->reader.size - flow->position;
    const size_t found = pt_find_sync(bytes, size, 0);
    const size_t skipped = found < size ? found : size - MIN(size, PT_PSB_SIZE - 1);

    for (size_t i = 0; i < skipped && !flow->may_start_anywhere; i++) {
        if (bytes[i])
            lose_sync(flow, GAP_BAD_PACKET);
    }
    flow->position += skipped;
    flow->packets = (struct pt_state){0};
    return flow->is_synchronized = found < size;
}

static bool read_more(struct pt_flow *flow)
{
    struct stream_reader *reader = &flow->reader;

    flow->stream->bytes_read += flow->position;
    if (!stream_reader_next(reader, reader->size - flow->position))
        return false;
    flow->position = 0;
    flow->clock.reference = reader->chunk->reference;
    if (reader->break_before != STREAM_CONTINUES)
        lose_sync(flow, reader->break_before == STREAM_LOST ? GAP_LOST : GAP_NOT_TRACED);
    if (reader->chunk->in_sample)
        flow_stream_set_sample(flow->stream, reader->chunk);
    return true;
}

static bool decode(void *decoder)
{
    struct pt_flow *flow = decoder;

    while (flow->stream->batch->count < FLOW_BATCH_SIZE) {
        if (flow->is_synchronized ? take_packets(flow) : synchronize(flow))
            continue;
        if (read_more(flow))
            return true;
        flow_stream_emit(flow->stream, (struct flow_event){.kind = FLOW_PROGRESS});
        return false;
    }
    return true;
}

static void *open_stream(struct flow_stream *stream, size_t index, void *cache)
{
    struct recording *recording = stream->source->recording;
    struct pt_flow *flow = xcalloc(1, sizeof *flow);

    flow->stream = stream;
    flow->clock.setup = pt_timing_of(&recording->info);
    walk_begin(&flow->walk, stream, cache);
    stream_reader_begin(&flow->reader, recording, index);
    flow->may_start_anywhere = recording->info.snapshots || flow->reader.chunk->in_sample;
    flow->walk.is_in_gap = flow->may_start_anywhere;
    flow->walk.gap = GAP_NOT_TRACED;
    intel_pt_decoder.packets.start(&flow->packets, 0);
    return flow;
}

static void close_stream(void *decoder)
{
    struct pt_flow *flow = decoder;

    walk_end(&flow->walk);
    stream_reader_end(&flow->reader);
    free(flow);
}

/* TSC packets alone are too rare, and soft_pt's clock stands still between its stops. */
static bool has_real_time(const struct recording *recording)
{
    const struct pt_timing timing = pt_timing_of(&recording->info);

    return !recording->info.software && recording->info.clock.multiplier && timing.has_tsc &&
           timing.has_mtc_or_cyc;
}

static const char *why_doubtful(const struct recording *recording)
{
    return recording->sideband.record_counts[PERF_RECORD_SWITCH_CPU_WIDE] &&
                   !has_real_time(recording)
               ? "the trace has no MTC or CYC packets, so a trace of all tasks does not tell "
                 "exactly "
                 "where each context switch lies. Record with the term mtc, or with --per-thread"
               : NULL;
}

const struct flow_format intel_pt_flow = {
    .name = "intel_pt",
    .why_doubtful = why_doubtful,
    .has_real_time = has_real_time,
    .create_cache = block_cache_create,
    .free_cache = block_cache_free,
    .open = open_stream,
    .decode = decode,
    .close = close_stream,
};
