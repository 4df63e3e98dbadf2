/* A cs_etm with an ETMv4 on CPU 0 and an ETE on CPU 1, whose trace is rising addresses. */
#include "fake_trace.h"

#include <linux/version.h>

enum {
    ETR_SINK = 0x1111,
    RAW_FLAG = 0x100,
    DATA_PER_FRAME = 14,
};

/* clang-format off */
static const char *const files[] = {
    "format/preset:config:0-3", "format/branch_broadcast:config:8", "format/cycacc:config:12",
    "format/contextid:config:14", "format/contextid1:config:14", "format/contextid2:config:15",
    "format/timestamp:config:28", "format/retstack:config:29", "format/sinkid:config2:0-31",
    "format/configid:config2:32-63", "events/autofdo:configid=0xa7c3dddd",
    "sinks/tmc_etr0:0x1111", "sinks/trbe0:0x2222", "sinks/trbe1:0x3333",
    "cpu0/trcidr/trcidr0:0x28000ea1", "cpu0/trcidr/trcidr1:0x4100f403", "cpu0/trcidr/trcidr2:0x488",
    "cpu0/trcidr/trcidr8:0x0", "cpu0/mgmt/trcauthstatus:0xcc", "cpu0/mgmt/trcdevarch:0x47704a13",
    "cpu1/trcidr/trcidr0:0x2801cea1", "cpu1/trcidr/trcidr1:0x4100fff0",
    "cpu1/trcidr/trcidr2:0xd0001088", "cpu1/trcidr/trcidr8:0x0", "cpu1/mgmt/trcauthstatus:0x88",
    "cpu1/mgmt/trcdevarch:0x47705a13", "cpu1/ts_source:1",
    NULL,
};
/* clang-format on */

/* Each CPU's own sink is the default, and gives raw trace unless it is to play an ETF. */
static bool is_raw(const struct stream *stream)
{
    return (u32)stream->attr.config2 != ETR_SINK && !settings.framed;
}

static u8 trace_id(void)
{
    const int cpu = smp_processor_id();
    const int ids[] = {0x10 + 2 * cpu, 0x21 + cpu, 0x10};

    return (u8)ids[settings.hw_id % ARRAY_SIZE(ids)];
}

static u64 begin(struct stream *stream, struct perf_event *event)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
    const int cpu = smp_processor_id();
    const u64 with_sink = BIT_ULL(56) | (u64)(0x2222 + 0x1111 * cpu) << 8;

    if (settings.hw_id && !__test_and_set_bit(cpu, &stream->announced))
        perf_report_aux_output_id(event, trace_id() | (settings.hw_id == 2 ? with_sink : 0));
#endif
    (void)event;
    stream->needs_sync = true;
    return is_raw(stream) ? RAW_FLAG : 0;
}

static void put_in_frames(struct stream *stream)
{
    u8 data[UNIT_LIMIT];
    size_t size;

    while (stream->unit_size % DATA_PER_FRAME)
        unit_add(stream, "\xf6", 1); /* an atom */
    size = stream->unit_size;
    memcpy(data, stream->unit, size);
    stream->unit_size = 0;
    for (size_t done = 0; done < size; done += DATA_PER_FRAME) {
        u8 frame[16] = {(u8)(trace_id() << 1 | 1)};

        memcpy(frame + 1, data + done, DATA_PER_FRAME);
        for (int i = 2; i <= DATA_PER_FRAME; i += 2) {
            frame[15] |= (u8)((frame[i] & 1) << i / 2);
            frame[i] &= 0xfe;
        }
        unit_add(stream, frame, sizeof frame);
    }
}

static void produce(struct stream *stream)
{
    if (stream->needs_sync ||
        (stream->overwrite && stream->sequence % 64 == 0)) /* ASYNC, TRACE_INFO, TRACE_ON */
        unit_add(stream, "\0\0\0\0\0\0\0\0\0\0\0\x80\x01\x00\x04", 15);
    stream->needs_sync = false;
    unit_add(stream, "\x9d", 1); /* a long address */
    unit_add_le(stream, stream->sequence++ << 16, 8);
    if (!is_raw(stream))
        put_in_frames(stream);
}

struct fake_pmu fake_cs_etm = {.name = "cs_etm",
                               .files = files,
                               .head_counts = true,
                               .filters = 8,
                               .begin = begin,
                               .produce = produce};
