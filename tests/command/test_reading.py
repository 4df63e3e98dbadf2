"""auxcap dump and summary: the perf.data reader, and Intel PT across records."""
import collections
import random
import struct
import subprocess

from support import perfdata
from support.case import AUXCAP, Case, packet_lines
from support.traces import PSB

SECOND_BYTES = bytes.fromhex("a3 43 83 03 c8 f3 23 73 62 e2 c2 22 a2 63 63 33 b3 13 53 12 32 92 b2")


def random_trace(seed, size):
    """Mostly packets of every kind, some zeros, and some bytes that are neither."""
    rng = random.Random(seed)
    generators = (
        lambda: rng.randbytes(rng.randrange(1, 12)),
        lambda: bytes(rng.randrange(12)),
        lambda: bytes([2, rng.choice(SECOND_BYTES)]),
        lambda: b"\x02\xc3\x88",
        lambda: bytes([0x99, rng.randrange(64)]),
        lambda: PSB,
        lambda: b"\xff" * 9,
    )
    data = b"".join(rng.choice(generators)() for _ in range(size // 6))
    return data.replace(b"\xd9", b"\x00")  # TRIG, which perf does not know


def numbered(count):
    return b"".join(b"\x02\x32" + struct.pack("<Q", number) for number in range(count))


class Dump(Case):
    def essentials(self, *arguments):
        return [(p["offset"], p["name"], p["bytes"], p.get("ip")) for p in self.packets(*arguments)]

    def test_lines_equal_perfs_on_generated_trace(self):
        builder = perfdata.intel_pt()
        for cpu in range(4):
            builder.trace(random_trace(cpu, 300000 if cpu == 0 else 9001), cpu)
        path = self.write("perf.data", builder.as_file())
        ours = packet_lines(self.auxcap("dump").stdout)
        self.assertEqual(len(self.json("summary")["packets"]), 30)
        for perf in self.perfs():
            self.assertSameLines(ours, packet_lines(perf("report", "-D", "-i", path).stdout))

    def test_lines_equal_perfs_on_a_real_capture(self):
        path = self.corpus("intel_pt/skylake-4.14.data")
        ours = packet_lines(self.auxcap("dump", path).stdout)
        for perf in self.perfs():
            self.assertSameLines(ours, packet_lines(perf("report", "-D", "-fi", path).stdout))

    def test_cutting_a_stream_into_records_changes_no_packet(self):
        rng = random.Random(1)
        data = random_trace(9, 20000) + bytes(16)
        builder = perfdata.intel_pt()
        at = 0
        while at < len(data):
            size = rng.choice((1, 2, 3, 8, 13, 200))
            builder.trace(data[at : at + size], cpu=1)
            builder.trace(b"\x06", cpu=0)
            at += size
        self.write("perf.data", builder.as_file())
        self.assertSameLines(
            self.essentials("--cpu", "1"),
            self.essentials("--raw", "intel_pt", self.write("raw", data)),
        )

    def test_a_packet_is_not_joined_across_a_gap(self):
        cut = b"\x19\x01\x02"
        for chunks, skip, truncated in (
            ([cut, PSB], 0, True),
            ([cut + PSB], 0, True),
            ([b"\x06" * 5 + cut, PSB], 100, False),
        ):
            builder = perfdata.intel_pt()
            for chunk in chunks:
                builder.trace(chunk, skip=skip)
            if truncated:
                builder.aux(0, 3, perfdata.TRUNCATED)
            summary = self.json("summary", self.write("gap.data", builder.as_file()))
            self.assertEqual((summary["packets"]["PSB"], summary["packets"].get("TSC")), (1, None))
            self.assertEqual(summary["truncated"], truncated)

    def test_options(self):
        builder = perfdata.intel_pt()
        builder.trace(PSB + bytes(20) + b"\x6d\x00\x10\x00\x81\xff\xff\x0c", cpu=2)
        builder.trace(numbered(5), cpu=5)
        self.write("perf.data", builder.as_file())
        self.assertEqual(
            self.packets("--limit", "3")[1:],
            [
                {
                    "version": 1,
                    "cpu": 2,
                    "offset": 36,
                    "name": "TIP",
                    "bytes": "6d001000" "81ffff",
                    "payload": "0xffff81001000",
                    "ip": "0xffffffff81001000",
                },
                {
                    "version": 1,
                    "cpu": 2,
                    "offset": 43,
                    "name": "TNT",
                    "bytes": "0c",
                    "outcomes": "TN",
                },
            ],
        )
        text = self.auxcap("dump", "--cpu", "3-5", "--limit", "2").stdout
        self.assertEqual(
            [line[62:] for line in packet_lines(text)], ["PTWRITE 0x0 IP:0", "PTWRITE 0x1 IP:0"]
        )
        self.assertIn("  PMU Type            8\n", text)

    def test_a_closed_pipe_ends_it_quietly(self):
        self.write("raw", b"\x06" * 1000000)
        for prefix in ("", "trap '' PIPE;"):
            done = self.run_program(
                "sh", "-c", f"{prefix} {AUXCAP} dump --raw intel_pt raw | head -1"
            )
            self.assertEqual((done.stdout.count("\n"), done.stderr), (1, ""))


class Summary(Case):
    def sample(self, **options):
        builder = perfdata.intel_pt(**options)
        builder.trace(PSB + numbered(3), cpu=3)
        builder.aux(0, 46, perfdata.TRUNCATED, cpu=3)
        builder.trace(b"\x06\x05\x02\xf3", cpu=1)
        builder.add_from_kernel(perfdata.LOST, builder.pack("2Q", 1, 7))
        builder.add(200, bytes(8))
        return builder

    def test_json(self):
        summary = self.json("summary", self.write("perf.data", self.sample().as_file()))
        self.assertEqual(
            [
                summary[key]
                for key in ("complete", "aux_bytes", "truncated", "lost_records", "threads")
            ],
            [True, 56, 1, 7, []],
        )
        self.assertEqual(
            summary["records"], {"AUX": 1, "AUXTRACE": 2, "AUXTRACE_INFO": 1, "LOST": 1}
        )
        self.assertEqual(
            [(c["cpu"], c["aux_bytes"], c["truncated"], c["packets"]) for c in summary["cpus"]],
            [(1, 8, 0, {"TNT": 1, "BAD": 1, "OVF": 1}), (3, 48, 1, {"PSB": 1, "PTWRITE": 3})],
        )

    def test_text_names_each_kind_of_loss(self):
        text = self.auxcap("summary", "-v", self.write("perf.data", self.sample().as_file())).stdout
        self.assertRegex(text, r"(?m)^ +3 +48 +4 +1 +1 ")
        for part in (
            "buffer was full 1 time",
            "CPU dropped packets 1 time",
            "dropped 7 sample",
            "decode 1 byte",
        ):
            self.assertIn(part, text)

    def test_every_form_of_the_file_reads_alike(self):
        def essentials(data, *arguments):
            summary = self.json("summary", *arguments, input=data)
            return [summary[key] for key in ("complete", "cpus", "arch", "events", "lost_records")]

        data = self.sample().as_file()
        expected = essentials(b"", self.write("perf.data", data))
        for other in (
            data,
            self.sample().as_pipe(),
            self.sample(order=">").as_file(),
            self.sample(order=">").as_pipe(),
        ):
            self.assertEqual(essentials(other, "-"), expected)

    def test_a_cut_file_gives_what_is_intact(self):
        builder = perfdata.intel_pt()
        builder.trace(numbered(40))
        data = builder.as_file()
        start = data.index(numbered(2))
        for size in range(0, len(data), 23):
            self.write("perf.data", data[:size])
            if size < 256:
                self.assertIn("error", self.auxcap("summary", status=1).stderr)
            else:
                summary = self.json("summary")
                self.assertFalse(summary["complete"])
                self.assertEqual(
                    summary["packets"].get("PTWRITE", 0), min(max(size - start, 0) // 10, 40)
                )

    def test_file_of_a_killed_perf(self):
        data = bytearray(self.sample().as_file())
        end = sum(struct.unpack_from("<2Q", data, 40))
        data[48:56] = bytes(8)
        done = self.auxcap("summary", self.write("perf.data", bytes(data[:end])))
        self.assertIn("56 B of Intel PT", done.stdout)
        self.assertIn("its recorder was killed", done.stderr)

    def test_damage_never_crashes(self):
        rng = random.Random(2)
        for _ in range(150):
            data = bytearray(rng.choice((self.sample().as_file(), self.sample().as_pipe())))
            for _ in range(3):
                at = rng.randrange(8, len(data) - 8) & ~3
                data[at : at + 4] = rng.choice((b"\xff" * 4, bytes(4), rng.randbytes(4)))
            done = self.auxcap(rng.choice(("summary", "dump")), "-", input=bytes(data), status=None)
            self.assertIn(done.returncode, (0, 1), done.stderr)
            self.assertNotRegex(done.stdout, "[\x00-\x09\x0b-\x1f]")

    def test_other_files(self):
        self.assertIn("--raw", self.auxcap("dump", self.write("x", "text" * 9), status=1).stderr)
        self.assertIn("perf.data: error: cannot open it", self.auxcap("dump", status=1).stderr)
        self.assertIn("device", self.auxcap("dump", "-", stdin=subprocess.DEVNULL, status=1).stderr)


class Corpus(Case):
    def test_intel_pt_packets(self):
        for path, counts in self.references(r"intel_pt/(?:\S+\.pt|skylake\S+)"):
            raw = ["--raw", "intel_pt"] if path.suffix == ".pt" else []
            self.assertEqual(self.json("summary", *raw, path)["packets"], counts, path)

    def test_records(self):
        for path, counts in self.references(r"no_aux/(?!sleep.compressed2)\S+"):
            records = collections.Counter(self.json("summary", path)["records"])
            self.assertEqual({"TOTAL": records.total(), **records}, counts, path)
