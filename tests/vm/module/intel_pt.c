/* An intel_pt whose trace is PTW packets with rising numbers, between sync points. */
#include "fake_trace.h"
#include "pt_rules.h"

#include <linux/timex.h>

static const struct pt_cpu cpu = {.psb_cyc = 1,
                                  .mtc = 1,
                                  .ptwrite = 1,
                                  .mtc_periods = 0x249,
                                  .cycle_thresholds = 0x3f,
                                  .psb_periods = 0x3f};

/* clang-format off */
static const char *const files[] = {
    "max_nonturbo_ratio:20", "tsc_art_ratio:100:2",
    "caps/psb_cyc:1", "caps/mtc:1", "caps/ptwrite:1", "caps/power_event_trace:0",
    "caps/event_trace:0", "caps/tnt_disable:0", "caps/topa_multiple_entries:1",
    "caps/mtc_periods:249", "caps/cycle_thresholds:3f", "caps/psb_periods:3f",
    "format/pt:config:0", "format/cyc:config:1", "format/pwr_evt:config:4",
    "format/fup_on_ptw:config:5", "format/mtc:config:9", "format/tsc:config:10",
    "format/noretcomp:config:11", "format/ptw:config:12", "format/branch:config:13",
    "format/mtc_period:config:14-17", "format/cyc_thresh:config:19-22",
    "format/psb_period:config:24-27", "format/event:config:31", "format/notnt:config:55",
    NULL,
};
/* clang-format on */

static int check_event(struct perf_event *event)
{
    return pt_driver_refuses(&cpu, event->attr.config) ? -EINVAL : 0;
}

static void add_tsc(struct stream *stream)
{
    unit_add_le(stream, get_cycles() << 8 | 0x19, 8);
}

static void add_sync_point(struct stream *stream)
{
    for (int i = 0; i < 8; i++)
        unit_add(stream, "\x02\x82", 2); /* PSB */
    add_tsc(stream);
    unit_add(stream, "\x99\x01", 2);         /* MODE.Exec, 64 bits */
    unit_add(stream, "\x02\x03\x14\x00", 4); /* CBR */
    unit_add(stream, "\x02\x23", 2);         /* PSBEND */
    stream->needs_sync = false;
    stream->synced_at = stream->bytes;
}

static void produce(struct stream *stream)
{
    const u64 psb_period = 2048ULL << (stream->attr.config >> 24 & 15);

    if (stream->needs_sync || stream->bytes - stream->synced_at >= psb_period)
        add_sync_point(stream);
    else if (stream->sequence % 8 == 0)
        add_tsc(stream);
    unit_add(stream, "\x02\x32", 2); /* PTW, 8 bytes */
    unit_add_le(stream, stream->sequence++, 8);
    if (stream->sequence % 3 == 0)
        unit_add(stream, "", 1); /* PAD, for odd sizes */
}

struct fake_pmu fake_intel_pt = {.name = "intel_pt",
                                 .files = files,
                                 .goes_in_samples = true,
                                 .filters = 2,
                                 .check_event = check_event,
                                 .produce = produce};
