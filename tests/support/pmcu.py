"""Makes PMCU data, from the description of the format."""
import struct

NULL_EVENT = 0xC000


def header(events, cpus, counters, compatible=False, buffer_size=0x400000):
    events = events + [NULL_EVENT] * (-len(events) % counters)
    subsample_size = 8 * cpus * (counters + (1 if compatible else 2))
    words = [
        buffer_size,
        counters,
        cpus,
        compatible,
        subsample_size,
        len(events) // counters,
        len(events),
        *events,
    ]
    return struct.pack(f"<{len(words)}I", *words) + bytes(-4 * len(words) % 16)


def stream(count, samples, events, cpus, counters, compatible=False, buffer_size=0x400000):
    """`count(sample, field, cpu)` gives the values. A field is an event, cycles, id0 or id1."""
    data = header(events, cpus, counters, compatible, buffer_size)
    events = events + [NULL_EVENT] * (-len(events) % counters)
    order = [cluster * 8 + core for core in range(8) for cluster in range(cpus // 8)]
    for sample in range(samples):
        start = len(data)
        for first in range(0, len(events), counters):
            for field in [
                "id0",
                "id1",
                *events[first : first + counters],
                *([] if compatible else ["cycles"]),
            ]:
                layout = f"<{cpus}{'I' if field in ('id0', 'id1') else 'Q'}"
                data += struct.pack(layout, *(count(sample, field, cpu) for cpu in order))
        rest = buffer_size - len(data) % buffer_size
        if rest < len(data) - start:
            data += b"\xee" * rest
    return data
