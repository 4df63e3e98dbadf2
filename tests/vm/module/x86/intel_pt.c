/* A model of Intel PT's MSRs and ToPA output. Its trace is PTW packets with rising numbers. */
#include "fake_trace.h"

#include <linux/io.h>
#include <linux/module.h>
#include <linux/timex.h>

enum {
    TOPA_END = 1 << 0,
    TOPA_INT = 1 << 2,
    TOPA_STOP = 1 << 4,
    PMI_SKID = 200,  /* bytes between a full region and its PMI */
    EARLY_PMI = 400, /* with single-entry ToPA, the PMI comes so far before the region's end */
    LONGEST_UNIT = 48,
    RANGES = 4,
};

struct pt_cpu {
    u64 control, status, base;
    u32 low_mask, offset; /* the halves of OUTPUT_MASK */
    u64 ranges[2 * RANGES];
    u64 since_psb; /* PacketByteCnt */
    bool needs_tsc;
    bool has_pmi; /* it comes once the skid is used up */
    size_t skid;
};

static struct pt_cpu cpus[GUEST_CPUS];
static void (*pmi_handler)(void);

static bool is_running(const struct pt_cpu *pt)
{
    return (pt->control & RTIT_CTL_TRACEEN) && !(pt->status & RTIT_STATUS_STOPPED);
}

u64 pt_model_read_msr(u32 msr)
{
    const struct pt_cpu *pt = &cpus[raw_smp_processor_id()];

    switch (msr) {
    case MSR_PLATFORM_INFO:
        return 20 << 8;
    case MSR_IA32_RTIT_CTL:
        return pt->control;
    case MSR_IA32_RTIT_STATUS:
        return pt->status | (is_running(pt) ? RTIT_STATUS_TRIGGEREN : 0) | pt->since_psb << 32;
    case MSR_IA32_RTIT_OUTPUT_BASE:
        return pt->base;
    case MSR_IA32_RTIT_OUTPUT_MASK:
        return (u64)pt->offset << 32 | pt->low_mask;
    default:
        WARN(1, "the PT model has no MSR %#x", msr);
        return 0;
    }
}
EXPORT_SYMBOL_GPL(pt_model_read_msr);

void pt_model_write_msr(u32 msr, u64 value)
{
    struct pt_cpu *pt = &cpus[smp_processor_id()];

    WARN(msr != MSR_IA32_RTIT_CTL && (pt->control & RTIT_CTL_TRACEEN), "#GP: trace is on");
    if (msr == MSR_IA32_RTIT_CTL) {
        pt->control = value;
        pt->needs_tsc = true;
    } else if (msr == MSR_IA32_RTIT_STATUS) {
        pt->status = value & RTIT_STATUS_STOPPED;
        pt->since_psb = value >> 32;
        pt->has_pmi = false;
    } else if (msr == MSR_IA32_RTIT_OUTPUT_BASE) {
        pt->base = value;
    } else if (msr == MSR_IA32_RTIT_OUTPUT_MASK) {
        pt->low_mask = lower_32_bits(value);
        pt->offset = upper_32_bits(value);
    } else if (!WARN_ON(msr - MSR_IA32_RTIT_ADDR0_A >= ARRAY_SIZE(pt->ranges))) {
        pt->ranges[msr - MSR_IA32_RTIT_ADDR0_A] = value;
    }
}
EXPORT_SYMBOL_GPL(pt_model_write_msr);

void pt_model_cpuid(u32 leaf, u32 subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
    *ecx = *edx = 0;
    if (leaf == 0x15) {
        *eax = 2;
        *ebx = 100;
    } else if (subleaf == 0) {
        *eax = 1;
        *ebx = settings.pt_cpuid[0];
        *ecx = settings.pt_cpuid[1];
    } else {
        *eax = settings.pt_cpuid[2];
        *ebx = settings.pt_cpuid[3];
    }
}
EXPORT_SYMBOL_GPL(pt_model_cpuid);

u8 pt_model_cpu_model(void)
{
    return (u8)settings.pt_model;
}
EXPORT_SYMBOL_GPL(pt_model_cpu_model);

void pt_model_connect(void (*handler)(void))
{
    pmi_handler = handler;
    memset(cpus, 0, sizeof cpus);
}
EXPORT_SYMBOL_GPL(pt_model_connect);

/* Single-range output is like a ToPA entry without flags. */
static u64 current_entry(const struct pt_cpu *pt)
{
    if (!(pt->control & RTIT_CTL_TOPA))
        return pt->base | (u64)get_order(pt->low_mask + 1) << 6;
    return ((const u64 *)phys_to_virt(pt->base))[pt->low_mask >> 7];
}

static void leave_region(struct pt_cpu *pt, u64 entry)
{
    if ((entry & TOPA_INT) && !pt->has_pmi) {
        pt->has_pmi = true;
        pt->skid = PMI_SKID;
    }
    if (entry & TOPA_STOP) {
        /* The offset stays at the region's size, which is how the driver sees truncation. */
        pt->status |= RTIT_STATUS_STOPPED;
        pt->skid = 0;
        return;
    }
    pt->offset = 0;
    if (!(pt->control & RTIT_CTL_TOPA))
        return;
    pt->low_mask += 1 << 7;
    if (current_entry(pt) & TOPA_END) {
        pt->base = current_entry(pt) & PAGE_MASK;
        pt->low_mask = 0x7f;
    }
}

/* Writes up to the end of the region, and returns how much. NULL leaves the memory as it is. */
static size_t write_in_region(struct tracer *tracer, struct pt_cpu *pt, const u8 *bytes,
                              size_t size)
{
    const u64 entry = current_entry(pt);
    const size_t region_size = PAGE_SIZE << (entry >> 6 & 15);
    const bool has_single_entry = !(settings.pt_cpuid[1] & 2);

    size = min(size, region_size - pt->offset);
    if (bytes)
        memcpy((u8 *)phys_to_virt(entry & PAGE_MASK) + pt->offset, bytes, size);
    pt->offset += size;
    pt->since_psb += size;
    pt->skid -= min(size, pt->skid);
    tracer_count(tracer, size);
    stream_check_overrun(tracer->stream, tracer->pending);

    if (pt->offset == region_size)
        leave_region(pt, entry);
    else if (has_single_entry && (entry & TOPA_INT) && region_size - pt->offset < EARLY_PMI)
        pt->has_pmi = true;
    return size;
}

static void deliver_pmi(struct pt_cpu *pt)
{
    if (pt->has_pmi && !pt->skid) {
        pt->has_pmi = false;
        pmi_handler();
    }
}

/* A STOP region cuts the packet that does not fit. */
static void write_unit(struct tracer *tracer, struct pt_cpu *pt)
{
    const struct stream *stream = tracer->stream;

    for (size_t done = 0; done < stream->unit_size && is_running(pt) && tracer->stream;) {
        done += write_in_region(tracer, pt, stream->unit + done,
                                settings.split ? 1 : stream->unit_size - done);
        if (settings.split && is_running(pt))
            deliver_pmi(pt);
    }
}

static void add_tsc(struct stream *stream)
{
    unit_add_le(stream, get_cycles() << 8 | 0x19, 8);
}

static void add_psb(struct stream *stream)
{
    for (int i = 0; i < 8; i++)
        unit_add(stream, "\x02\x82", 2); /* PSB */
    add_tsc(stream);
    unit_add(stream, "\x99\x01", 2);         /* MODE.Exec, 64 bits */
    unit_add(stream, "\x02\x03\x14\x00", 4); /* CBR */
    unit_add(stream, "\x02\x23", 2);         /* PSBEND */
}

/* Hardware writes a ring's first PSB as trace is enabled. The model waits for the first tick. */
static void produce(struct stream *stream, struct pt_cpu *pt)
{
    const u64 psb_period = 2048ULL << (pt->control >> RTIT_CTL_PSB_FREQ_OFFSET & 15);

    if (!stream->written || !pt->since_psb || pt->since_psb >= psb_period) {
        add_psb(stream);
        pt->since_psb = 0;
    } else if (pt->needs_tsc || stream->sequence % 8 == 0) {
        add_tsc(stream);
    }
    pt->needs_tsc = false;
    unit_add(stream, "\x02\x32", 2); /* PTW, 8 bytes */
    unit_add_le(stream, stream->sequence++, 8);
    if (stream->sequence % 3 == 0)
        unit_add(stream, "", 1); /* PAD, for odd sizes */
}

static bool is_filtered_out(const struct pt_cpu *pt)
{
    bool has_filter = false;

    for (size_t i = 0; i < RANGES; i++) {
        if ((pt->control >> (RTIT_CTL_ADDR0_OFFSET + 4 * i) & 15) != 1)
            continue;
        if (tracer_is_within(pt->ranges[2 * i], pt->ranges[2 * i + 1]))
            return false;
        has_filter = true;
    }
    return has_filter;
}

static bool step(struct tracer *tracer, size_t limit)
{
    struct pt_cpu *pt = &cpus[smp_processor_id()];

    if (!is_running(pt) || is_filtered_out(pt))
        return false;
    if (settings.blank) {
        write_in_region(tracer, pt, NULL, pt->has_pmi ? min(limit, pt->skid) : limit);
    } else {
        if (tracer->is_exact && limit < LONGEST_UNIT)
            unit_add(tracer->stream, "", 1); /* PAD */
        else
            produce(tracer->stream, pt);
        write_unit(tracer, pt);
    }
    deliver_pmi(pt);
    return true;
}

struct model pt_model = {.name = "intel_pt", .step = step};
