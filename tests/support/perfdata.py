"""Reads and builds perf.data from the format's description, with nothing of auxcap's."""
import collections
import struct

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 2, 3, 4, 7, 9, 10, 11, 12
SWITCH, SWITCH_CPU_WIDE, HW_ID = 14, 15, 21
ATTR, FINISHED_ROUND, AUXTRACE_INFO, AUXTRACE, FEATURE = 64, 68, 70, 71, 80
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
FEATURE_HOSTNAME, FEATURE_ARCH, FEATURE_PMU_MAPPINGS, FEATURE_AUXTRACE = 3, 6, 16, 18
IP, TID, TIME, CPU, IDENTIFIER = 1, 2, 4, 0x80, 0x10000
MAGIC = 0x32454C4946524550

Record = collections.namedtuple("Record", "type offset body payload")
Chunk = collections.namedtuple("Chunk", "offset reference index tid cpu data")
Aux = collections.namedtuple("Aux", "offset size flags cpu")


class File:
    """A little-endian perf.data in file form. Anything out of place is an AssertionError."""

    def __init__(self, path):
        self.bytes = data = path.read_bytes()
        magic, _, entry, attrs, attrs_size, start, size = struct.unpack_from("<7Q", data)
        assert magic == MAGIC and start + size <= len(data)
        self.data_start, self.data_end = start, start + size
        self.attrs = [data[at : at + entry - 16] for at in range(attrs, attrs + attrs_size, entry)]
        self.records = list(self._read_records())
        self.features = {}
        present = int.from_bytes(data[72:104], "little")
        for slot, feature in enumerate(bit for bit in range(256) if present >> bit & 1):
            offset, length = struct.unpack_from("<2Q", data, self.data_end + 16 * slot)
            self.features[feature] = data[offset : offset + length]

    def _read_records(self):
        at = self.data_start
        while at < self.data_end:
            kind, _, size = struct.unpack_from("<IHH", self.bytes, at)
            body = self.bytes[at + 8 : at + size]
            extra = struct.unpack_from("<Q", body)[0] if kind == AUXTRACE else 0
            assert size >= 8 and size % 8 == 0 and extra % 8 == 0
            yield Record(kind, at, body, self.bytes[at + size : at + size + extra])
            at += size + extra
        assert at == self.data_end

    def of_type(self, kind):
        return [record for record in self.records if record.type == kind]

    def info(self):
        (record,) = self.of_type(AUXTRACE_INFO)
        return struct.unpack(f"<I4x{len(record.body) // 8 - 1}Q", record.body)

    def chunks(self):
        return [
            Chunk(*struct.unpack("<8x2QIii4x", record.body), record.payload)
            for record in self.of_type(AUXTRACE)
        ]

    def aux_records(self):
        has_cpu = struct.unpack_from("<Q", self.attrs[0], 24)[0] & CPU
        return [
            Aux(
                *struct.unpack_from("<3Q", record.body),
                struct.unpack("<i", record.body[-16:-12])[0] if has_cpu else -1,
            )
            for record in self.of_type(AUX)
        ]

    def stream(self, index):
        """A buffer's bytes without padding, but for that of the last record."""
        stream = b""
        for chunk in self.chunks():
            if chunk.index == index:
                padding = stream[chunk.offset :]
                assert len(stream) >= chunk.offset and len(padding) < 8 and not any(padding)
                stream = stream[: chunk.offset] + chunk.data
        return stream


class Builder:
    """Makes a recording that has one trace event."""

    PMU_TYPE = 8

    def __init__(self, trace_type, words, config=0, pmu="", arch="x86_64", order="<"):
        self.order = order
        self.config = config
        self.records = []
        self.index = []
        self.positions = collections.Counter()
        self.features = {
            FEATURE_HOSTNAME: self.string("test"),
            FEATURE_ARCH: self.string(arch),
            FEATURE_PMU_MAPPINGS: self.pack("II", 1, self.PMU_TYPE) + self.string(pmu),
        }
        self.add(AUXTRACE_INFO, self.pack(f"I4x{len(words)}Q", trace_type, *words))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        data = text.encode(errors="surrogateescape")
        data += bytes(64 - len(data) % 64)
        return self.pack("I", len(data)) + data

    def record(self, kind, body):
        return self.pack("IHH", kind, 0, 8 + len(body)) + body

    def add(self, kind, body):
        self.records.append(self.record(kind, body))

    def add_from_kernel(self, kind, body, cpu=0, tid=100):
        self.add(kind, body + self.pack("iiQi4xQ", tid, tid, len(self.records), cpu, 1))

    def aux(self, offset, size, flags=0, cpu=0, tid=100):
        self.add_from_kernel(AUX, self.pack("3Q", offset, size, flags), cpu, tid)

    def trace(self, data, cpu=0, tid=100, skip=0):
        """Adds the next bytes of a buffer, and returns their offset in its stream."""
        offset = self.positions[cpu, tid] + skip
        self.positions[cpu, tid] = offset + len(data)
        data += bytes(-len(data) % 8)
        self.index.append(len(self.records))
        body = self.pack("3QIii4x", len(data), offset, len(self.records), max(cpu, 0), tid, cpu)
        self.records.append(self.record(AUXTRACE, body) + data)
        return offset

    def attr(self):
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        return self.pack(
            "II5Q80x",
            self.PMU_TYPE,
            128,
            self.config,
            1,
            IP | TID | TIME | CPU | IDENTIFIER,
            0,
            sample_id_all,
        )

    def as_pipe(self):
        start = [self.record(ATTR, self.attr() + self.pack("Q", 1))]
        start += [
            self.record(FEATURE, self.pack("Q", feature) + body + bytes(-len(body) % 8))
            for feature, body in self.features.items()
        ]
        return self.pack("2Q", MAGIC, 16) + b"".join(start + self.records)

    def as_file(self):
        offsets = [104 + 8 + 144]
        for record in self.records:
            offsets.append(offsets[-1] + len(record))
        index = self.pack("Q", len(self.index))
        index += b"".join(self.pack("2Q", offsets[number], 48) for number in self.index)
        features = dict(sorted({**self.features, FEATURE_AUXTRACE: index}.items()))

        table, at = b"", offsets[-1] + 16 * len(features)
        for body in features.values():
            table += self.pack("2Q", at, len(body))
            at += len(body)
        header = self.pack(
            "13Q",
            MAGIC,
            104,
            144,
            112,
            144,
            offsets[0],
            offsets[-1] - offsets[0],
            0,
            0,
            sum(1 << feature for feature in features),
            0,
            0,
            0,
        )
        events = self.pack("Q", 1) + self.attr() + self.pack("2Q", 104, 8)
        return b"".join([header, events, *self.records, table, *features.values()])


def intel_pt(**options):
    words = [Builder.PMU_TYPE, 0, 1, 0, 1, 0x400, 0x800, 0, 0, 1]
    return Builder(1, words, config=0x2401, pmu="intel_pt", **options)
