"""Reading every form that a recording can have: snapshots, samples with trace, compression."""
import collections
import re
import struct
import subprocess

from support import coresight, perfdata, traces
from support.case import Case
from support.traces import PSB, PSBEND, TAKEN, tsc


def zstd(data):
    return subprocess.check_output(["zstd", "-c"], input=data)


class FormatCase(Case):
    def summarize(self, builder):
        return self.json("summary", self.write("perf.data", builder.as_file()))

    def count_bare(self, data):
        return self.json("summary", "--raw", "intel_pt", self.write("raw", data))["packets"]


class Snapshots(FormatCase):
    TRACE = traces.pt_program(1, 9000, sync_period=1000)
    SYNCS = [match.start() for match in re.finditer(re.escape(PSB), TRACE)]

    def test_bytes_before_the_first_sync_point_are_skipped(self):
        builder = perfdata.intel_pt(snapshots=True)
        builder.trace(self.TRACE[21 : self.SYNCS[3]])
        builder.trace(b"\x19\x02\x82" + self.TRACE[self.SYNCS[6] :], skip=5000)
        summary = self.summarize(builder)
        self.assertEqual(
            summary["packets"],
            self.count_bare(
                self.TRACE[self.SYNCS[1] : self.SYNCS[3]] + self.TRACE[self.SYNCS[6] :]
            ),
        )
        self.assertEqual(
            (summary["skipped_bytes"], summary["verdict"]), (self.SYNCS[1] - 18, "good")
        )
        self.assertRegex(
            self.auxcap("dump").stdout,
            r"\. 3 bytes before the first sync point.*\n.  00000003: .*PSB",
        )

    def test_a_full_trace_is_decoded_from_its_first_byte(self):
        builder = perfdata.intel_pt()
        builder.trace(TAKEN * 5 + PSB)
        summary = self.summarize(builder)
        self.assertEqual((summary["skipped_bytes"], summary["packets"]), (0, {"TNT": 5, "PSB": 1}))

    def test_spe_skips_a_cut_record(self):
        builder = perfdata.arm_spe()
        builder.aux(0, 0, perfdata.OVERWRITE)
        builder.trace(traces.spe_program(1, 640)[3:])
        summary = self.summarize(builder)
        self.assertEqual((summary["skipped_bytes"], summary["operations"]["count"]), (61, 9))

    def test_what_two_snapshots_share_counts_once(self):
        first, whole = self.TRACE[:4003], self.count_bare(self.TRACE)
        builder = perfdata.intel_pt(snapshots=True)
        builder.trace(first)
        builder.trace(first, skip=-len(first))
        builder.trace(self.TRACE[self.SYNCS[3] :], skip=self.SYNCS[3] - len(first))
        self.assertEqual(self.summarize(builder)["packets"].get("PSB"), whole["PSB"])
        del builder.records[-2], builder.index[-1]
        summary = self.summarize(builder)
        self.assertEqual(
            (summary["packets"], summary["repeated_bytes"]), (whole, 4003 - self.SYNCS[3])
        )

    def test_what_two_coresight_snapshots_share_counts_once(self):
        recording = coresight.Recording([coresight.etm4(0x10)], snapshots=True)
        parts = [coresight.frames(0x10, coresight.SYNC + coresight.address(n)) for n in range(3)]
        for end in (32, 64, 96):
            recording.aux(end, 32, perfdata.OVERWRITE)
        recording.trace(parts[0] + parts[1])
        recording.trace(parts[1] + parts[2], skip=-32)
        summary = self.summarize(recording)
        self.assertEqual(
            (summary["sync_points"], summary["repeated_bytes"], summary["undescribed_bytes"]),
            (3, 32, 0),
        )

    def test_each_snapshot_has_its_own_time_span(self):
        builder = perfdata.intel_pt(snapshots=True)
        for start in (4096, 8000):
            for cpu in (0, 1):
                trace = PSB + tsc(start + cpu * 20) + PSBEND + TAKEN * 6 + tsc(start + 100)
                builder.trace(trace, cpu, skip=5000)
        summary = self.summarize(builder)
        self.assertEqual(
            [tuple(snapshot.values()) for snapshot in summary["snapshot_list"]],
            [(1, 80, 4096, 100), (2, 80, 8000, 100)],
        )
        self.assertEqual(
            [row["time_covered"] for row in (summary, *summary["cpus"])], [200, 200, 160]
        )
        self.assertFalse(any(summary["timeline"]["volume"][3:-3]))

    def test_perf_gives_places_in_the_ring_as_offsets(self):
        ring = 4096
        for head, repeated in (
            (ring + 3600, 3496),
            (2 * ring + 800, 2200),
            (len(self.TRACE), None),
        ):
            builder = perfdata.intel_pt(snapshots=True)
            for end in (ring + 3000 if repeated else ring, head):
                builder.positions.clear()
                builder.trace(self.TRACE[end - ring : end], skip=end % ring)
            self.assertEqual(self.summarize(builder)["repeated_bytes"], repeated or 0)


class TraceInSamples(FormatCase):
    def test_it_is_found_behind_every_other_field(self):
        for order in "<>":
            builder = perfdata.intel_pt(order=order)
            builder.sample_type |= 0x10 | 0x20 | 0x100 | 0x400 | 0xF800 | 0xEE0000
            # read_format: a group with ids; branches with their index; user and interrupt registers
            builder.attr_words = {4: 0xD, 9: 1 << 17 | 8, 10: 0b111, 12: 0b11}
            rest = builder.pack("Q 6Q 3Q", 99, 2, 5, 1, 1, 2, 1, 2, 7, 7)
            rest += builder.pack("I12x 5Q 4Q", 12, 1, 0, 7, 7, 7, 2, 7, 7, 7)
            rest += builder.pack("Q16xQ 3Q 3Q 4Q", 16, 16, 7, 7, 7, 2, 7, 7, 7, 7, 7, 7)
            for cpu in (0, 0, 1):
                builder.sample(0x1000, cpu, rest=rest, trace=b"\x01\x01" + PSB + PSBEND + TAKEN)
            summary = self.summarize(builder)
            self.assertEqual(
                [(c["aux_bytes"], c["skipped_bytes"], c["packets"]) for c in summary["cpus"]],
                [(24 * n, 2 * n, {"PSB": n, "PSBEND": n, "TNT": n}) for n in (2, 1)],
            )

    def test_a_sync_point_after_a_cut_packet_counts(self):
        builder = perfdata.intel_pt()
        builder.sample(0x1000, trace=b"\x19" + PSB + PSBEND + PSB + PSBEND)
        self.assertEqual(self.summarize(builder)["sync_points"], 2)

    def test_a_real_capture(self):
        path = self.corpus("intel_pt/auxsample-ptwrite-5.5.data")
        summary = self.json("summary", path)
        self.assertEqual(
            (summary["aux_bytes"], summary["packets"]["PSB"], summary["verdict"]),
            (2064384, path.read_bytes().count(PSB), "good"),
        )


class Compression(FormatCase):
    def recording(self, **options):
        builder = perfdata.intel_pt(**options)
        builder.add_from_kernel(perfdata.LOST, builder.pack("2Q", 1, 7))
        for seed in range(300):
            builder.sample(seed, trace=traces.pt_program(seed, 1000))
        return builder

    def test_both_kinds_read_as_the_plain_records_do(self):
        for kind, order, size in (
            (perfdata.COMPRESSED, "<", 101),
            (perfdata.COMPRESSED2, ">", 60001),
        ):
            builder = self.recording(order=order)
            expected = self.summarize(builder)
            builder.compress(1, kind, zstd, size)
            summary = self.summarize(builder)
            name = "COMPRESSED" if kind == perfdata.COMPRESSED else "COMPRESSED2"
            self.assertEqual(summary["records"].pop(name), len(builder.records) - 1)
            self.assertEqual(summary, expected)

    def test_a_cut_stream_gives_what_is_intact(self):
        builder = perfdata.Builder(None, [])
        for address in range(10):
            builder.sample(address)
        builder.compress(0, perfdata.COMPRESSED, lambda data: perfdata.stored_zstd(data[:-5]), 99)
        self.assertEqual(self.summarize(builder)["records"]["SAMPLE"], 9)
        self.assertIn("the last of them is cut short", self.auxcap("summary").stderr)

    def test_a_bomb_is_not_expanded(self):
        for record in (
            struct.pack("<IHH", perfdata.AUX, 0, 8),
            struct.pack("<IHH65000x", 3, 0, 65008),
        ):
            builder = perfdata.intel_pt()
            builder.records.append(record * (30000000 // len(record)))
            builder.compress(1, perfdata.COMPRESSED, zstd, 60000)
            done = self.auxcap("summary", self.write("perf.data", builder.as_file()))
            self.assertIn("expand by an implausible factor", done.stderr)

    def test_what_perf_compresses(self):
        for perf in self.perfs():
            command = "-z -N --no-bpf-event -e cpu-clock:u -c 100000 -- seq 3000000"
            if perf("record", *command.split(), stdout=subprocess.DEVNULL, status=None).returncode:
                self.skipTest("perf cannot record here")
            # The event's own table follows, where LOST_SAMPLES counts samples, not records.
            totals = perf("report", "--stats").stdout.partition("cpu-clock:u stats:")[0]
            counts = re.findall(r"(\w+) events: +(\d+)", totals)
            records = collections.Counter(self.json("summary")["records"])
            self.assertTrue(records["COMPRESSED"] and records["SAMPLE"])
            self.assertEqual(
                {"TOTAL": records.total(), **records}, {name: int(n) for name, n in counts}
            )

    def test_a_real_file_of_the_newer_kind(self):
        summary = self.json("summary", self.corpus("no_aux/sleep.compressed2.data"))
        self.assertEqual((summary["verdict"], summary["records"]["COMPRESSED2"]), ("good", 1))
        self.assertEqual(summary["events"][0]["samples"], summary["records"]["SAMPLE"])


class Headers(FormatCase):
    def test_every_size_of_attr(self):
        for size in (64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 256):
            builder = perfdata.intel_pt()
            builder.attr_size = size
            builder.name_event("intel_pt//u")
            builder.features[200] = b"a feature from the future"
            builder.aux(builder.trace(PSB, cpu=3), 16, perfdata.TRUNCATED, cpu=3)
            for data in (builder.as_file(), builder.as_pipe()):
                summary = self.json("summary", "-", input=data)
                self.assertEqual(
                    (summary["events"][0]["name"], summary["cpus"][0]["truncated"]),
                    ("intel_pt//u", 1),
                )

    def test_feature_bits_of_a_big_endian_32_bit_writer(self):
        data = perfdata.intel_pt(order=">", arch="mips").as_file()
        swapped = data[:72] + data[76:80] + data[72:76] + data[80:]
        self.assertEqual(self.json("summary", "-", input=swapped)["arch"], "mips")
