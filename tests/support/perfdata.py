"""Reads and builds perf.data from the format's description, with nothing of auxcap's."""
import collections
import struct

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 2, 3, 4, 7, 9, 10, 11, 12
SWITCH, SWITCH_CPU_WIDE, HW_ID = 14, 15, 21
ATTR, FINISHED_ROUND, AUXTRACE_INFO, AUXTRACE, FEATURE = 64, 68, 70, 71, 80
THROTTLE, LOST_SAMPLES, COMPRESSED, COMPRESSED2 = 5, 13, 81, 83
TRUNCATED, OVERWRITE, PARTIAL, COLLISION = 1, 2, 4, 8
FEATURE_BUILD_ID, FEATURE_OSRELEASE, FEATURE_CPUID, FEATURE_EVENT_DESC = 2, 4, 9, 12
FEATURE_HOSTNAME, FEATURE_ARCH, FEATURE_PMU_MAPPINGS, FEATURE_AUXTRACE = 3, 6, 16, 18
IP, TID, TIME, CPU, IDENTIFIER, SAMPLE_AUX = 1, 2, 4, 0x80, 0x10000, 0x100000
BTS_TYPE, BTS_SPARE_SIZE = 2, 24
MAGIC = 0x32454C4946524550

Record = collections.namedtuple("Record", "type offset body payload")
Chunk = collections.namedtuple("Chunk", "offset reference index tid cpu data")
Aux = collections.namedtuple("Aux", "offset size flags cpu")


class File:
    """A little-endian perf.data in file format. Anything out of place is an AssertionError."""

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

    def most_events_sampling_a_thread(self):
        """On one CPU. It needs samples that start with an id, and have a time and a CPU."""
        events = collections.defaultdict(set)
        for record in self.of_type(SAMPLE):
            event, tid, cpu = struct.unpack_from("<Q12xI8xI", record.body)
            events[tid, cpu].add(event)
        return max(map(len, events.values()), default=0)

    def mapped_ids(self, name):
        """The build ID, or None, of each MMAP2 record whose path ends with the name."""
        return [
            record.body[36 : 36 + record.body[32]]
            if struct.unpack_from("<H", self.bytes, record.offset + 4)[0] & 1 << 14
            else None
            for record in self.of_type(MMAP2)
            if record.body[64:].split(b"\0")[0].endswith(name.encode())
        ]

    def listed_ids(self):
        """The paths and IDs in the header."""
        section, entries = self.features[FEATURE_BUILD_ID], []
        while section:
            (size,) = struct.unpack_from("<H", section, 6)
            entries.append(
                (section[36:size].rstrip(b"\0").decode(), section[12 : 12 + section[32]])
            )
            section = section[size:]
        return entries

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
        spare = BTS_SPARE_SIZE if self.info()[0] == BTS_TYPE else 0
        for chunk in self.chunks():
            if chunk.index == index:
                padding = stream[chunk.offset :]
                assert len(stream) >= chunk.offset and len(padding) < 8 and not any(padding)
                stream = stream[: chunk.offset] + chunk.data[: len(chunk.data) - spare]
                assert not any(chunk.data[len(chunk.data) - spare :])
        return stream


class Builder:
    """Makes a recording that has one event: a trace, or with no `trace_type` a sampled one."""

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
        self.sample_type = IP | TID | TIME | CPU | IDENTIFIER
        self.excludes_kernel = True
        self.attr_size = 128
        self.attr_words = {}  # by index, those that are not 0 and have no attribute here
        self.time = None  # of the next records; else their number
        if trace_type is not None:
            self.add(AUXTRACE_INFO, self.pack(f"I4x{len(words)}Q", trace_type, *words))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        data = text.encode(errors="surrogateescape")
        data += bytes(64 - len(data) % 64)
        return self.pack("I", len(data)) + data

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body, misc=0):
        self.records.append(self.record(kind, body, misc))

    def add_from_kernel(self, kind, body, cpu=0, tid=100, misc=0):
        self.add(kind, body + self.pack("iiQi4xQ", tid, tid, self.now(), cpu, 1), misc)

    def now(self):
        return len(self.records) if self.time is None else self.time

    def name_event(self, name):
        head = self.pack("2I", 1, self.attr_size) + self.attr() + self.pack("I", 0)
        self.features[FEATURE_EVENT_DESC] = head + self.string(name)

    def map(self, path, start, size, offset=0, pid=100, build_id=None):
        name = self.string(str(path))[4:]
        self.add_from_kernel(MMAP, self.pack("ii3Q", pid, pid, start, size, offset) + name)
        if build_id:
            entry = self.record(0, self.pack("i24s", -1, build_id) + name, misc=2)
            self.features[FEATURE_BUILD_ID] = self.features.get(FEATURE_BUILD_ID, b"") + entry

    def sample(self, ip, cpu=0, tid=100, rest=b"", trace=None):
        """`rest` has the fields between the CPU and the trace."""
        body = self.pack("2QiiQi4x", 1, ip, tid, tid, self.now(), cpu) + rest
        if trace is not None:
            self.sample_type |= SAMPLE_AUX
            trace += bytes(-len(trace) % 8)
            body += self.pack("Q", len(trace)) + trace
        self.add(SAMPLE, body)

    def compress(self, first, kind, packer, size):
        """Packs the records from `first` on, and cuts the result into records of that size."""
        packed = packer(b"".join(self.records[first:]))
        del self.records[first:]
        for part in (packed[at : at + size] for at in range(0, len(packed), size)):
            if kind == COMPRESSED2:
                part = self.pack("Q", len(part)) + part + bytes(-len(part) % 8)
            self.add(kind, part)

    def aux(self, offset, size, flags=0, cpu=0, tid=100):
        self.add_from_kernel(AUX, self.pack("3Q", offset, size, flags), cpu, tid)

    def trace(self, data, cpu=0, tid=100, skip=0, reference=None):
        """Adds the next bytes of a buffer, and returns their offset in its stream."""
        offset = self.positions[cpu, tid] + skip
        self.positions[cpu, tid] = offset + len(data)
        data += bytes(-len(data) % 8)
        self.index.append(len(self.records))
        reference = len(self.records) if reference is None else reference
        body = self.pack("3QIii4x", len(data), offset, reference, max(cpu, 0), tid, cpu)
        self.records.append(self.record(AUXTRACE, body) + data)
        return offset

    def attr(self):
        positions = [18, 5] if self.excludes_kernel else [18]  # 18 is sample_id_all
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in positions)
        words = {1: self.config, 2: 1, 3: self.sample_type, 5: flags, **self.attr_words}
        return self.pack("II", self.PMU_TYPE, self.attr_size) + b"".join(
            self.pack("Q", words.get(index, 0)) for index in range(1, self.attr_size // 8)
        )

    def as_pipe(self):
        start = [self.record(ATTR, self.attr() + self.pack("Q", 1))]
        start += [
            self.record(FEATURE, self.pack("Q", feature) + body + bytes(-len(body) % 8))
            for feature, body in self.features.items()
        ]
        return self.pack("2Q", MAGIC, 16) + b"".join(start + self.records)

    def as_file(self):
        entry_size = self.attr_size + 16
        offsets = [104 + 8 + entry_size]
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
            entry_size,
            112,
            entry_size,
            offsets[0],
            offsets[-1] - offsets[0],
            0,
            0,
            *(sum(1 << bit % 64 for bit in features if bit // 64 == word) for word in range(4)),
        )
        events = self.pack("Q", 1) + self.attr() + self.pack("2Q", 104, 8)
        return b"".join([header, events, *self.records, table, *features.values()])


def intel_pt(snapshots=False, more_words=(), config=0x2401, **options):
    """A tick of its clock is a nanosecond."""
    words = [Builder.PMU_TYPE, 0, 1, 0, 1, 0x400, 0x800, 0, snapshots, 1, *more_words]
    return Builder(1, words, config=config, pmu="intel_pt", **options)


def arm_spe(words=(Builder.PMU_TYPE, 0)):
    return Builder(4, words, pmu="arm_spe_0", arch="aarch64")


def stored_zstd(data):
    """A zstd frame whose one block is not compressed."""
    return b"\x28\xb5\x2f\xfd\x00\x50" + (len(data) << 3 | 1).to_bytes(3, "little") + data
