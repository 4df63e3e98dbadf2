/* Two arm_spe PMUs, one for each CPU, whose samples have rising instruction addresses. */
#include "fake_trace.h"

#include <linux/timex.h>

/* clang-format off */
#define FORMATS                                                                                   \
    "format/ts_enable:config:0", "format/pa_enable:config:1", "format/pct_enable:config:2",       \
    "format/jitter:config:16", "format/branch_filter:config:32", "format/load_filter:config:33",  \
    "format/store_filter:config:34", "format/event_filter:config1:0-63",                          \
    "format/min_latency:config2:0-11"
/* clang-format on */

static int check_event(struct perf_event *event)
{
    if (event->cpu >= 0 && !(fake_of(event)->cpus & BIT(event->cpu)))
        return -ENOENT;
    if (event->attr.config1 & ~0xffff0000ff00f0aaULL)
        return -EOPNOTSUPP;
    return event->attr.freq ? -EINVAL : 0;
}

static void add_packet(struct stream *stream, u8 header, u64 payload)
{
    unit_add(stream, &header, 1);
    unit_add_le(stream, payload, 1 << (header >> 4 & 3));
}

static void produce(struct stream *stream)
{
    enum { RECORD_LIMIT = 64 };
    const size_t half = stream->ring_size / 2, to_the_half = half - stream->bytes % half;

    /* As the real driver does, it pads so that each half of such a ring starts with a record. */
    if (stream->overwrite && to_the_half < RECORD_LIMIT)
        unit_add(stream, (u8[RECORD_LIMIT]){0}, to_the_half);
    add_packet(stream, 0xb0, BIT_ULL(63) | stream->sequence++); /* PC */
    add_packet(stream, 0x49, 0);                                /* a load */
    add_packet(stream, 0x52, 0x1e);                             /* that missed in L1 */
    add_packet(stream, 0x98, 42);                               /* total latency */
    add_packet(stream, 0xb2, 0xffff12345678);                   /* VA */
    if (stream->attr.config & 1)
        add_packet(stream, 0x71, get_cycles());
    else
        unit_add(stream, "\x01", 1); /* END */
}

struct fake_pmu fake_arm_spe_0 = {
    .name = "arm_spe_0",
    .files = (const char *const[]){"cpumask:0", "caps/min_interval:1024", FORMATS, NULL},
    .cpus = BIT(0),
    .check_event = check_event,
    .produce = produce};

struct fake_pmu fake_arm_spe_1 = {
    .name = "arm_spe_1",
    .files = (const char *const[]){"cpumask:1", "caps/min_interval:256", FORMATS, NULL},
    .cpus = BIT(1),
    .check_event = check_event,
    .produce = produce};
