/* An intel_bts whose branches go from rising addresses. */
#include "fake_trace.h"

enum { RECORD_SIZE = 24 };

static void produce(struct stream *stream)
{
    const size_t to_the_end = stream->ring_size - stream->bytes % stream->ring_size;

    /* As the real driver does, it leaves zeros where a record would cross the ring's end. */
    if (to_the_end < RECORD_SIZE) {
        unit_add(stream, (u8[RECORD_SIZE]){0}, to_the_end);
        return;
    }
    unit_add_le(stream, 0x400000 + stream->sequence, 8);
    unit_add_le(stream, 0x500000, 8);
    unit_add_le(stream, stream->sequence++ % 2 << 4, 8);
}

struct fake_pmu fake_intel_bts = {
    .name = "intel_bts", .files = (const char *const[]){NULL}, .produce = produce};
