/* A hisi_pmcu for a die of 16 CPUs. A count is its event's number times 100, plus its CPU. */
#include "fake_trace.h"

#include <linux/device.h>

enum {
    CPUS = 16,
    BUFFER_SIZE = 8192,
    EVENT_LIMIT = 20, /* lower than the real driver's, so that a test can pass it */
    NULL_EVENT = 0xc000,
};

static u32 events[EVENT_LIMIT];
static unsigned int event_count;

static ssize_t user_events_show(struct device *device, struct device_attribute *attribute,
                                char *text)
{
    int size = 0;

    (void)device, (void)attribute;
    for (unsigned int i = 0; i < event_count; i++)
        size += sysfs_emit_at(text, size, "0x%04x\n", events[i]);
    return size;
}

static ssize_t user_events_store(struct device *device, struct device_attribute *attribute,
                                 const char *text, size_t size)
{
    (void)device, (void)attribute;
    for (event_count = 0; event_count < EVENT_LIMIT && *(text = skip_spaces(text));)
        events[event_count++] = simple_strtoul(text, (char **)&text, 16);
    return (ssize_t)size;
}

static DEVICE_ATTR_ADMIN_RW(user_events);

static unsigned int counters(void)
{
    return min(event_count, 8U);
}

static unsigned int subsamples(void)
{
    return DIV_ROUND_UP(event_count, counters());
}

static u32 subsample_size(void)
{
    return 8 * CPUS * (counters() + 2);
}

static u32 event_at(unsigned int index)
{
    return index < event_count ? events[index] : NULL_EVENT;
}

static int check_event(struct perf_event *event)
{
    return event_count && event->attr.config >> 32 <= 85899 ? 0 : -EINVAL;
}

static void add_header(struct stream *stream)
{
    const u32 header[] = {BUFFER_SIZE,
                          counters(),
                          CPUS,
                          0,
                          subsample_size(),
                          subsamples(),
                          subsamples() * counters()};

    unit_add(stream, header, sizeof header);
    for (unsigned int i = 0; i < subsamples() * counters(); i++)
        unit_add_le(stream, event_at(i), 4);
    while (stream->unit_size % 16)
        unit_add_le(stream, 0, 4);
}

/* A field at a time: both context IDs, each counter, then the cycles. */
static void add_field(struct stream *stream, unsigned int subsample, unsigned int field)
{
    const u64 base =
        field > counters() ? 5000 : 100ULL * event_at(subsample * counters() + field - 1);

    for (int i = 0; i < CPUS; i++)
        unit_add_le(stream, field ? base + i / 2 + 8 * (i % 2) : 0, 8);
}

/* Like the real one, it hands over nothing but the header until its whole batch has been taken. */
static void produce(struct stream *stream)
{
    const u64 samples = (u32)stream->attr.config ?: 128;
    const u64 batch_ms = samples * subsamples() * (stream->attr.config >> 32 ?: 3);
    const unsigned int fields = counters() + 2;
    const unsigned int within = stream->sequence % (fields * subsamples());
    const size_t rest = BUFFER_SIZE - stream->bytes % BUFFER_SIZE;

    if (!stream->bytes) {
        stream->synced_at = ktime_get_ns();
        add_header(stream);
    } else if (ktime_get_ns() - stream->synced_at < batch_ms * NSEC_PER_MSEC / 2 ||
               stream->sequence == samples * subsamples() * fields) {
        return;
    } else if (!within && rest < subsample_size() * subsamples()) {
        unit_add(stream, "gap gap gap gap ", 16);
    } else {
        add_field(stream, within / fields, within % fields);
        stream->sequence++;
    }
}

struct fake_pmu fake_hisi_pmcu = {.name = "hisi_pmcu_sccl3",
                                  .files =
                                      (const char *const[]){"cpumask:1", "monitored_cpus:0-15",
                                                            "format/nr_sample:config:0-31",
                                                            "format/sample_period_ms:config:32-63",
                                                            "format/pmccfiltr:config1:0-7", NULL},
                                  .attribute = &dev_attr_user_events,
                                  .is_device = true,
                                  .check_event = check_event,
                                  .produce = produce};
