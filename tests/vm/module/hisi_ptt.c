/* Two hisi_ptt PMUs, whose entries have rising numbers in their last header word. */
#include "fake_trace.h"

#include <linux/sizes.h>

/* clang-format off */
#define FILES                                                                                 \
    "cpumask:0-1", "format/filter:config:0-19", "format/direction:config:20-23",              \
    "format/type:config:24-31", "format/format:config:32-35", "root_port_filters/multiselect:1", \
    "requester_filters/multiselect:0"
/* clang-format on */

static int check_event(struct perf_event *event)
{
    const u64 config = event->attr.config;
    const u64 filter = fake_of(event) == &fake_hisi_ptt_0 ? 0x80001 : 0x8101;
    const u64 type = config >> 24 & 0xff;

    if (event->cpu < 0 || event->attach_state & PERF_ATTACH_TASK)
        return -EOPNOTSUPP;
    return (config & 0xfffff) == filter && type && type <= 7 ? 0 : -EINVAL;
}

static void produce(struct stream *stream)
{
    const u32 number = (u32)stream->sequence++;
    const u32 short_entry[] = {0x94208768, 0x40, 0, number};
    const u32 long_entry[] = {0xffffffff, 0, 0x4a000010, 0x40, 0, number, 0, 0x768};

    if (stream->attr.config >> 32)
        unit_add(stream, long_entry, sizeof long_entry);
    else
        unit_add(stream, short_entry, sizeof short_entry);
}

struct fake_pmu fake_hisi_ptt_0 = {
    .name = "hisi_ptt0_2",
    .files = (const char *const[]){FILES, "root_port_filters/0000:00:10.0:0x80001", NULL},
    .is_device = true,
    .min_ring_size = SZ_16M,
    .check_event = check_event,
    .produce = produce};

struct fake_pmu fake_hisi_ptt_1 = {
    .name = "hisi_ptt2_0",
    .files = (const char *const[]){FILES, "requester_filters/0000:81:00.1:0x08101", NULL},
    .is_device = true,
    .min_ring_size = SZ_16M,
    .check_event = check_event,
    .produce = produce};
