/* A model of a PMCU for 16 CPUs. A count is its event's number times 100, plus its CPU. */
#include "pmcu.h"

enum {
    CPUS = 16,
    BUFFER_SIZE = 8192,
    NULL_EVENT = 0xc000,
};

static unsigned int counters(void)
{
    return min(pmcu_event_count, 8U);
}

static unsigned int subsamples(void)
{
    return DIV_ROUND_UP(pmcu_event_count, counters());
}

static u32 subsample_size(void)
{
    return 8 * CPUS * (counters() + 2);
}

static u32 event_at(unsigned int index)
{
    return index < pmcu_event_count ? pmcu_events[index] : NULL_EVENT;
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

/*
 * Like the hardware, the model hands over nothing but the header until its whole batch has been
 * taken.
 */
void pmcu_produce(struct stream *stream)
{
    const u64 samples = (u32)stream->attr.config ?: 128;
    const u64 batch_ms = samples * subsamples() * (stream->attr.config >> 32 ?: 3);
    const unsigned int fields = counters() + 2;
    const unsigned int within = stream->sequence % (fields * subsamples());
    const size_t rest = BUFFER_SIZE - stream->written % BUFFER_SIZE;

    if (!stream->written) {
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
