/* A model of the TMC as an ETF and as ETRs: frames go into a circular buffer, with no interrupt. */
#include "arm64.h"

#include <linux/io.h>
#include <linux/module.h>
#include <linux/sizes.h>

/* Registers, by word. */
enum {
    RSZ = 0x004 / 4,
    STS = 0x00c / 4,
    RRD = 0x010 / 4,
    RRP = 0x014 / 4,
    RWP = 0x018 / 4,
    CTL = 0x020 / 4,
    MODE = 0x028 / 4,
    DBALO = 0x118 / 4,
    DBAHI = 0x11c / 4,
    FFCR = 0x304 / 4,
    DEVID = 0xfc8 / 4,
};

enum {
    STS_FULL = 1 << 0,
    STS_READY = 1 << 2,
    FFCR_FLUSH = 1 << 6,
    MODE_CIRCULAR = 0,
    FRAME_SIZE = 16,
    DATA_PER_FRAME = 14,
};

static u8 etf_memory[SZ_64K];

static u32 tmcs[TMC_COUNT][1024] = {
    [TMC_ETF] = {[DEVID] = 0x380, [STS] = STS_READY, [RSZ] = sizeof etf_memory / 4},
    [TMC_ETR_0] = {[DEVID] = 0x340, [STS] = STS_READY, [AUTH_STATUS / 4] = 3},
    [TMC_ETR_1] = {[DEVID] = 0x340, [STS] = STS_READY, [AUTH_STATUS / 4] = 3},
};

static DEFINE_SPINLOCK(tmc_lock);

void *tmc_model_registers(struct device *device)
{
    return tmcs[topology_tmc_id(device)];
}
EXPORT_SYMBOL_GPL(tmc_model_registers);

static size_t word_of(const void *address)
{
    return (size_t)((const u32 *)address - tmcs[0]) % ARRAY_SIZE(tmcs[0]);
}

/* The guest's memory ends below 4 GiB, so the high halves of the pointers stay 0. */
static u32 advanced(const u32 *tmc, u32 pointer, u32 size)
{
    return tmc[DBALO] + (pointer - tmc[DBALO] + size) % (4 * tmc[RSZ]);
}

u32 tmc_model_read(const void *address)
{
    u32 *tmc = (u32 *)address - word_of(address);

    if (word_of(address) == CLAIM_CLEAR / 4)
        return tmc[CLAIM_SET / 4];
    if (word_of(address) == RRD) {
        memcpy(&tmc[RRD], etf_memory + tmc[RRP], 4);
        tmc[RRP] = advanced(tmc, tmc[RRP], 4);
    }
    return READ_ONCE(tmc[word_of(address)]);
}
EXPORT_SYMBOL_GPL(tmc_model_read);

void tmc_model_write(u32 value, void *address)
{
    const size_t word = word_of(address);
    u32 *tmc = (u32 *)address - word;
    unsigned long flags;

    spin_lock_irqsave(&tmc_lock, flags);
    tmc[word] = value;
    if (word == CLAIM_CLEAR / 4) {
        tmc[CLAIM_SET / 4] &= ~value;
    } else if (word == CTL && value) {
        WARN_ON(tmc[DBAHI]);
        tmc[RRP] = tmc[RWP] = tmc[DBALO];
        tmc[STS] = 0;
    } else if (word == CTL || (word == FFCR && (value & FFCR_FLUSH))) {
        tmc[FFCR] &= ~FFCR_FLUSH;
        tmc[STS] |= STS_READY;
    }
    spin_unlock_irqrestore(&tmc_lock, flags);
}
EXPORT_SYMBOL_GPL(tmc_model_write);

static bool is_capturing(const u32 *tmc)
{
    return !(tmc[STS] & STS_READY) && tmc[MODE] == MODE_CIRCULAR;
}

static void write_frame(enum tmc_id id, u8 trace_id, const u8 *data)
{
    u32 *tmc = tmcs[id];
    u8 *frame = id == TMC_ETF ? etf_memory + tmc[RWP] : phys_to_virt(tmc[RWP]);

    frame[0] = (u8)(trace_id << 1 | 1);
    memcpy(frame + 1, data, DATA_PER_FRAME);
    frame[FRAME_SIZE - 1] = 0;
    for (int i = 2; i <= DATA_PER_FRAME; i += 2) {
        frame[FRAME_SIZE - 1] |= (u8)((frame[i] & 1) << i / 2);
        frame[i] &= 0xfe;
    }
    tmc[RWP] = advanced(tmc, tmc[RWP], FRAME_SIZE);
    if (tmc[RWP] == tmc[DBALO])
        tmc[STS] |= STS_FULL;
    if (tmc[STS] & STS_FULL)
        tmc[RRP] = tmc[RWP];
}

/* Whether a TMC that is capturing holds as much as a patient model allows. */
bool tmc_awaits_flush(const struct stream *stream)
{
    for (int id = 0; id < TMC_COUNT && settings.patient && !stream->overwrite; id++) {
        const u32 *tmc = tmcs[id];

        if (is_capturing(tmc) &&
            tmc[RWP] - tmc[DBALO] >= min_t(size_t, 4 * tmc[RSZ], stream->ring_size) / 4)
            return true;
    }
    return false;
}

/* Returns false unless this TMC is capturing. */
bool tmc_write(struct tracer *tracer, enum tmc_id id, u8 trace_id)
{
    struct stream *stream = tracer->stream;
    bool takes_trace;

    while (stream->unit_size % DATA_PER_FRAME)
        unit_add(stream, "\xf6", 1); /* an atom */
    spin_lock(&tmc_lock);
    takes_trace = is_capturing(tmcs[id]);
    for (size_t done = 0; takes_trace && done < stream->unit_size; done += DATA_PER_FRAME) {
        write_frame(id, trace_id, stream->unit + done);
        tracer_count(tracer, FRAME_SIZE);
    }
    spin_unlock(&tmc_lock);
    return takes_trace;
}
