/* A model of an ETE, or without TRBE of an ETMv4.4, on each CPU. Its trace is rising addresses. */
#include "arm64.h"

#include <linux/coresight-pmu.h>
#include <linux/module.h>

enum {
    TRCPRGCTLR = 0x004,
    TRCSTATR = 0x00c,
    TRCSYNCPR = 0x034,
    TRCTRACEIDR = 0x040,
    TRCVIIECTLR = 0x084,
    TRCIDR0 = 0x1e0,
    TRCIDR1 = 0x1e4,
    TRCIDR2 = 0x1e8,
    TRCIDR3 = 0x1ec,
    TRCIDR4 = 0x1f0,
    TRCIDR5 = 0x1f4,
    TRCOSLSR = 0x304,
    TRCACVR0 = 0x400,
    TRCDEVARCH = 0xfbc,
    RANGES = 4,
    EXTERNAL_CLAIM = 1,
};

static const struct {
    u32 offset, ete, etm4;
} constants[] = {
    {TRCIDR0, 0x2801cea1, 0x28000ea1},
    {TRCIDR1, 0x4100fff0, 0x4100f443},
    {TRCIDR2, 0xd0001088, 0x20001088},
    {TRCIDR3, 0x017b0004, 0x017b0004},
    {TRCIDR4, 0x11170004, 0x11170004},
    {TRCIDR5, 0x28c709ff, 0x28c709ff},
    {TRCDEVARCH, 0x47705a13, 0x47744a13},
    {AUTH_STATUS, 0x88, 0xcc},
    {TRCOSLSR, 8, 8},
};

static struct etm {
    u64 registers[1024];
    bool needs_sync;
} cpus[GUEST_CPUS];

static u64 *etm_register(u32 offset)
{
    return &cpus[raw_smp_processor_id()].registers[offset / 4];
}

u64 etm_read(u32 offset)
{
    for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
        if (constants[i].offset == offset)
            return settings.framed == DEFAULT_TO_TRBE ? constants[i].ete : constants[i].etm4;
    }
    if (offset == TRCSTATR)
        return *etm_register(TRCPRGCTLR) ? 0 : 3; /* idle and stable */
    if (offset == CLAIM_CLEAR)
        return *etm_register(CLAIM_SET) | (settings.broken ? EXTERNAL_CLAIM : 0);
    return *etm_register(offset);
}

void etm_write(u32 offset, u64 value)
{
    struct tracer *tracer = &etm_model.tracers[raw_smp_processor_id()];

    if (offset == CLAIM_CLEAR)
        *etm_register(CLAIM_SET) &= ~value;
    else
        *etm_register(offset) = value;
    if (offset != TRCPRGCTLR)
        return;
    etm_request_sync();

    /* A trace unit writes its first packets at once, so a TMC that has been used is not empty. */
    if (value && tracer->stream && settings.rate && !trbe_is_collecting())
        tracer_emit_unit(tracer);
}

void etm_request_sync(void)
{
    cpus[raw_smp_processor_id()].needs_sync = true;
}

int coresight_model_preferred_id(int cpu)
{
    return (int)settings.trace_id ?: CORESIGHT_LEGACY_CPU_TRACE_ID(cpu);
}
EXPORT_SYMBOL_GPL(coresight_model_preferred_id);

void coresight_model_report_id(struct perf_event *event, u64 hw_id)
{
    if (settings.hw_id)
        perf_report_aux_output_id(event,
                                  settings.hw_id == 1 ? hw_id & CS_AUX_HW_ID_TRACE_ID_MASK : hw_id);
}
EXPORT_SYMBOL_GPL(coresight_model_report_id);

static bool is_filtered_out(void)
{
    const u64 included = etm_read(TRCVIIECTLR) % BIT(RANGES);

    for (u32 i = 0; i < RANGES; i++) {
        if ((included & BIT(i)) &&
            tracer_is_within(etm_read(TRCACVR0 + 16 * i), etm_read(TRCACVR0 + 16 * i + 8)))
            return false;
    }
    return included;
}

static void produce(struct stream *stream, struct etm *etm)
{
    if (etm->needs_sync || stream->written - stream->synced_at >= BIT(etm_read(TRCSYNCPR))) {
        /* ASYNC, TRACE_INFO, TRACE_ON */
        unit_add(stream, "\0\0\0\0\0\0\0\0\0\0\0\x80\x01\x00\x04", 15);
        stream->synced_at = stream->written;
        etm->needs_sync = false;
    }
    unit_add(stream, "\x9d", 1); /* a long address */
    unit_add_le(stream, stream->sequence++ << 16, 8);
}

/* The trace goes to the nearest sink that is on. */
static bool step(struct tracer *tracer, size_t limit)
{
    const int cpu = smp_processor_id();
    const u8 trace_id = (u8)etm_read(TRCTRACEIDR);

    (void)limit;
    if (!etm_read(TRCPRGCTLR) || is_filtered_out() || tmc_awaits_flush(tracer->stream))
        return false;
    produce(tracer->stream, &cpus[cpu]);
    if (trbe_is_collecting()) {
        trbe_write(tracer);
        return true;
    }
    if (cpu == 1 && settings.framed == DEFAULT_TO_OWN_ETR)
        return tmc_write(tracer, TMC_ETR_1, trace_id);
    return tmc_write(tracer, TMC_ETF, trace_id) || tmc_write(tracer, TMC_ETR_0, trace_id);
}

struct model etm_model = {
    .name = "cs_etm", .init = topology_build, .reset = topology_update, .step = step};
