"""Reading CoreSight: metadata, trace ID maps and fragments."""
import collections
import re

from support import perfdata
from support.case import Case
from support.coresight import (
    ETE,
    ETM3,
    RAW,
    SYNC,
    Recording,
    address,
    etm4,
    frames,
    listed_lines,
    read_snapshot,
)


def marked(trace_id, value):
    return frames(trace_id, SYNC + address(value))


class CoreSightCase(Case):
    def save(self, recording):
        return self.write("perf.data", recording.as_file())

    def source_cpus(self, recording, *options):
        """The CPU of each address in the trace."""
        return [
            (int(re.search(r"Addr=(\w+)", packet["text"])[1], 16) >> 16, packet["cpu"])
            for packet in self.packets(*options, self.save(recording))
            if "ADDR" in packet["name"]
        ]

    def assertRefused(self, recording, message):
        for command in ("dump", "summary"):
            self.assertIn(message, self.auxcap(command, self.save(recording), status=1).stderr)


class Fragments(CoreSightCase):
    def test_the_example_frames(self):
        data = bytes.fromhex("21" + "00" * 11 + "80010080" "2100049d000840" + "00" * 5 + "f6f6f6c0")
        for version in (0, 1, 2):
            recording = Recording([etm4(0x10)], version)
            recording.fragments(data)
            text = self.auxcap("dump", self.save(recording)).stdout
            self.assertIn(
                ". ... CoreSight ETMV4I Trace data: size 0x20 bytes\n\tIdx:0; ID:10;\tI_ASYNC", text
            )
            self.assertIn("\tIdx:27; ID:10;\tI_ATOM_F1 : Atom format 1.; E\n", text)
            self.assertRegex(text, r"TRCTRACEIDR +0x10\n +TRCIDR0 +0x28000ea1\n")
            for perf in self.perfs(*(["6.12"] if version == 2 else [])):
                self.assertSameLines(listed_lines(text), listed_lines(perf("report", "-D").stdout))

    def test_packets_that_only_ete_has(self):
        recording = Recording(
            [(ETE, [0, 0x10, 0x2801CEA1, 0x4100FFF0, 0xD0001088, 0, 0, 0x47705A13])]
        )
        recording.fragments(SYNC + b"\x0a\x0b\x0a\x06\x31\x04" + address(1), flags=RAW)
        packets = self.json("summary", self.save(recording))["packets"]
        self.assertEqual(
            [
                packets[f"I_{name}"]
                for name in ("TRANS_ST", "TRANS_COMMIT", "TRANS_FAIL", "TRACE_INFO")
            ],
            [2, 1, 1, 1],
        )
        self.assertEqual(self.packets()[-1]["address"], "0x10000")
        for perf in self.perfs("6.12"):
            self.assertSameLines(
                listed_lines(self.auxcap("dump").stdout), listed_lines(perf("report", "-D").stdout)
            )

    def test_each_fragment_starts_afresh(self):
        recording = Recording([etm4(0x10)])
        recording.fragments(
            SYNC + address(1) + b"\x9d\x00", address(2), SYNC + address(3), flags=RAW
        )
        self.assertEqual(self.source_cpus(recording), [(1, 0), (3, 0)])

    def test_a_snapshots_bytes_before_each_sources_sync_point_are_skipped(self):
        atoms = b"\xf6" * 21
        etm3, ptm = ((ETM3, [0, 0x10, 0, version]) for version in (0x410CF250, 0x411CF312))
        for tracers, flags, data, skipped in (
            ([etm4(0x10)], RAW, atoms + SYNC + address(1), 21),
            ([etm3], RAW, atoms + bytes(5) + b"\x80\x84", 21),
            ([ptm], RAW, atoms + bytes(5) + b"\x80\x84", 21),
            (
                [etm4(0x10), etm4(0x12)],
                0,
                frames(0x10, atoms + SYNC) + frames(0x12, atoms[:5] + SYNC),
                26,
            ),
        ):
            for snapshots in (False, True):
                recording = Recording(tracers, snapshots=snapshots)
                recording.fragments(data, flags=flags)
                summary = self.json("summary", self.save(recording))
                text = self.auxcap("dump").stdout
                self.assertEqual(summary["skipped_bytes"], skipped * snapshots)
                self.assertEqual(summary["sync_points"], len(tracers))
                self.assertEqual(bool(re.search("NOT_?SYNC", text + str(summary))), not snapshots)
                self.assertEqual(f" {skipped} bytes before the first sync" in text, snapshots)

    def test_bytes_that_no_fragment_covers_are_reported(self):
        recording = Recording([etm4(0x10)])
        recording.trace(marked(0x10, 1) + bytes(64) + marked(0x10, 2) + b"\x21\x00\x00")
        recording.aux(0, 32)
        recording.aux(96, 35)
        recording.aux(500, 48)
        summary = self.json("summary", self.save(recording))
        self.assertEqual(
            (summary["packets"]["I_ASYNC"], summary["packets"]["BAD"], summary["missing_bytes"]),
            (2, 3, 48),
        )
        self.assertIn(summary["undescribed_bytes"], range(64, 72))

    def test_a_record_that_has_only_trbes_padding(self):
        recording = Recording([etm4(0x10)])
        recording.fragments(SYNC + address(1), flags=RAW)
        recording.trace(b"\x70" * 40)
        recording.fragments(SYNC + address(2), flags=RAW)
        self.assertEqual(self.source_cpus(recording), [(1, 0), (2, 0)])
        self.assertNotIn("I_NOT_SYNC", self.json("summary")["packets"])

    def test_raw_trace_of_a_cpu_that_has_no_id(self):
        recording = Recording([etm4(0x10), etm4(2 << 7)])
        recording.fragments(SYNC + address(1), cpu=1, flags=RAW)
        self.assertEqual(self.source_cpus(recording), [(1, 1)])

    def test_trace_without_aux_records_is_decoded_whole(self):
        recording = Recording([etm4(0x10)])
        recording.trace(marked(0x10, 7))
        self.assertEqual(self.source_cpus(recording), [(7, 0)])

    def test_damaged_metadata(self):
        magic, registers = etm4(0x10)
        self.assertRefused(Recording([(1, registers)]), "unknown kind")
        self.assertRefused(Recording([(magic, registers[:3])]), "count of registers")
        self.assertRefused(Recording([etm4(0x10)], version=3), "newer than 2")
        self.assertRefused(perfdata.Builder(3, [1, 5, 0]), "fewer CPUs")


class TraceIds(CoreSightCase):
    def setUp(self):
        super().setUp()
        self.recording = Recording([etm4(0x10 + 2 * cpu) for cpu in range(4)])

    def test_from_the_metadata_a_packet_belongs_to_its_source_cpu(self):
        self.recording.fragments(marked(0x10, 1) + marked(0x16, 2), cpu=0)
        self.assertEqual(self.source_cpus(self.recording), [(1, 0), (2, 3)])
        self.assertEqual(self.source_cpus(self.recording, "--cpu", "3"), [(2, 3)])
        self.assertEqual(
            {line.split(";")[1] for line in listed_lines(self.auxcap("dump", "--cpu", "3").stdout)},
            {" ID:16"},
        )
        self.assertNotIn("Trace data", self.auxcap("dump", "--cpu", "1").stdout)
        self.assertEqual(
            [
                (cpu["cpu"], cpu["aux_bytes"], cpu["packets"]["I_ASYNC"])
                for cpu in self.json("summary")["cpus"]
            ],
            [(0, 64, 1), (3, 0, 1)],
        )

    def test_version_0_is_global_but_for_raw_queues(self):
        self.recording.fragments(marked(0x31, 1) + marked(0x32, 2) + marked(0x10, 9), cpu=0)
        self.recording.fragments(SYNC + address(3), cpu=2, flags=RAW)
        for cpu, trace_id in (
            (0, 0x31),
            (1, 0x32),
            (1, 0x32),
            (2, 0x31),
        ):  # after the data, and twice
            self.recording.announce(cpu, trace_id)
        self.assertEqual(self.source_cpus(self.recording), [(1, 0), (2, 1), (3, 2)])

    def test_version_0_1_is_per_sink(self):
        for cpu in range(4):
            self.recording.announce(cpu, 0x10 + cpu % 2, sink=100 + cpu // 2)
        self.recording.fragments(marked(0x10, 1) + marked(0x11, 2), cpu=1)
        self.recording.fragments(marked(0x10, 3) + marked(0x11, 4), cpu=2)
        self.assertEqual(self.source_cpus(self.recording), [(1, 0), (2, 1), (3, 2), (4, 3)])

    def test_a_thread_has_one_queue(self):
        self.recording.announce(0, 0x20, sink=1)
        self.recording.announce(3, 0x21, sink=2)
        self.recording.fragments(marked(0x20, 1), marked(0x21, 2), per_thread=True)
        self.assertEqual(self.source_cpus(self.recording), [(1, 0), (2, 3)])
        summary = self.json("summary")
        self.assertEqual(
            (summary["packets"]["I_ASYNC"], summary["threads"][0]["packets"]["I_ASYNC"]), (2, 2)
        )
        self.recording.announce(1, 0x20, sink=3)
        self.assertRefused(self.recording, "trace ID 0x20 stands for both CPU 0 and CPU 1")

    def test_conflicts(self):
        for hw_ids, message in (
            ([(0, 0x20), (2, 0x20)], "trace ID 0x20 stands for both CPU 0 and CPU 2"),
            ([(0, 0x20, 5), (1, 0x20, 5)], "trace ID 0x20 stands for both CPU 0 and CPU 1"),
            ([(0, 0x20), (0, 0x21)], "CPU 0 has both trace ID 0x20 and trace ID 0x21"),
            ([(0, 0x20, 5), (0, 0x20, 6)], "two different sinks"),
            ([(9, 0x20)], "announced for CPU 9"),
            ([(0, 1 << 60)], "version 1"),
        ):
            self.setUp()
            self.recording.fragments(marked(0x20, 1))
            for hw_id in hw_ids:
                self.recording.announce(*hw_id)
            self.assertRefused(self.recording, message)


class Corpus(CoreSightCase):
    def assertCounts(self, packets, expected, path):
        """The corpus leaves out what depends on the caller, and sums all forms of X as X*."""
        counts = collections.Counter()
        for name, count in packets.items():
            name = name.removeprefix("I_") if any(n.startswith("I_A") for n in packets) else name
            name = name.replace("SCR_", "SRC_")
            groups = [key for key in expected if key.endswith("*") and name.startswith(key[:-1])]
            # Its counts also miss a RESERVED packet, whose line OpenCSD starts with an error.
            if not re.match("NOT_?SYNC|INCOMPLETE_EOT|RESERVED", name):
                counts[max(groups, key=len, default=name)] += count
        self.assertEqual(dict(counts), expected, path)

    def test_recordings(self):
        for path, counts in self.references(r"cs_etm/\S+"):
            self.assertCounts(self.json("summary", path)["packets"], counts, path)

    def test_snapshots(self):
        for path, counts in self.references(r"cs_et(?:e|m4|m3_ptm)/\S+"):
            tracers, flags = read_snapshot(path)
            recording = Recording(tracers)
            recording.fragments(path.read_bytes(), flags=flags)
            packets = self.json("summary", self.save(recording))["packets"]
            self.assertCounts(packets, counts, path)
            lines = listed_lines(self.auxcap("dump").stdout)
            self.assertEqual(
                collections.Counter(re.search(r";\t([^ :\[]+)", line)[1] for line in lines), packets
            )

    def test_two_sinks_that_share_an_id(self):
        first, second = (
            next(self.references(rf"cs_etm4/{name}\S+")) for name in ("juno-uname-001", "ricsec")
        )
        recording = Recording([read_snapshot(path)[0][0] for path, _ in (first, second)], version=2)
        for cpu, (path, _) in enumerate((first, second)):
            recording.announce(cpu, 0x10, sink=cpu + 1)
            recording.fragments(path.read_bytes(), cpu=cpu)
        for cpu, (path, counts) in zip(
            self.json("summary", self.save(recording))["cpus"], (first, second), strict=True
        ):
            self.assertCounts(cpu["packets"], counts, path)
