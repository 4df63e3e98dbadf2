"""Reading Arm SPE, Intel BTS, HiSilicon PTT and PMCU, and trace of other types."""
import collections
import random
import struct

from support import perfdata, pmcu
from support.case import Case, packet_lines

PMU_TYPE = perfdata.Builder.PMU_TYPE


class DecoderCase(Case):
    def save(self, builder, *chunks):
        for chunk in chunks:
            builder.trace(chunk)
        return self.write("perf.data", builder.as_file())

    def assertLinesEqualPerfs(self, *versions):
        ours = packet_lines(self.auxcap("dump").stdout)
        for perf in self.perfs(*versions):
            self.assertSameLines(ours, packet_lines(perf("report", "-D").stdout))


class Spe(DecoderCase):
    builder = staticmethod(perfdata.arm_spe)

    def test_lines_equal_perfs_on_generated_trace(self):
        rng = random.Random(3)
        headers = bytes.fromhex("0171425262724353637364656667") + bytes(
            [*range(0x98, 0xA0), *range(0xB0, 0xB8)]
        )
        operations = b"".join(
            bytes([0x48 + kind, payload]) for kind in range(4) for payload in range(256)
        )
        generators = (
            lambda: bytes([rng.choice(headers)]) + rng.randbytes(8),
            lambda: bytes([rng.randrange(0x20, 0x24), rng.choice(headers)]) + rng.randbytes(8),
            lambda: bytes([rng.randrange(0x20, 0x23), 0]),
            lambda: bytes(rng.randrange(40)),
        )
        data = b"".join(rng.choice(generators)() for _ in range(30000))
        # perf measures alignment on its memory address, which agrees with the stream's up to 8.
        data = data.replace(b"\x23\x00", b"\x23\x01")
        self.save(self.builder(), operations + data + bytes(16) + b"\x71\x01")
        self.assertEqual(len(self.json("summary")["packets"]), 19)
        self.assertLinesEqualPerfs("6.12")

    def test_fields(self):
        data = bytes.fromhex(
            "b0 00100000 0000ffa0" "52 2800" "20 9a 0700" "21 b1 0500000000000000" "ff"
        )
        packets = self.packets("--raw", "arm_spe", self.write("raw", data))
        self.assertEqual([packet["name"] for packet in packets], ["PC", "EV", "LAT", "ADDR", "BAD"])
        self.assertEqual((packets[0]["address"], packets[0]["el"]), ("0xffff000000001000", 1))
        self.assertEqual(packets[1]["flags"], "L1D-REFILL TLB-REFILL")
        self.assertEqual(
            (packets[2]["cycles"], packets[2]["index"], packets[3]["index"]), (7, 2, 9)
        )

    def test_metadata_of_both_versions(self):
        self.assertIn(
            "  PMU Type            8\n",
            self.auxcap("dump", self.save(self.builder(), b"\x01")).stdout,
        )
        block = [0x1010101010101010, 0, 3, 0x410FD0C0, 8, 1024]
        text = self.auxcap(
            "dump", self.save(self.builder([2, 4, 8, 2, *block, *block]), b"\x01")
        ).stdout
        self.assertRegex(text, r"Header version +2\n.*\n +PMU Type +8\n")
        self.assertEqual((text.count("MIDR                0x410fd0c0"), text.count("END")), (2, 1))

    def test_real_bytes(self):
        for path, counts in self.references(r"arm_spe/\S+"):
            self.assertEqual(self.json("summary", "--raw", "arm_spe", path)["packets"], counts)
            self.save(self.builder(), path.read_bytes())
            self.assertLinesEqualPerfs("6.12")


class Bts(DecoderCase):
    def test_lines_equal_perfs(self):
        builder = perfdata.Builder(2, [PMU_TYPE, 0, 1, 0, 0, 0], pmu="intel_bts")
        builder.trace(random.Random(4).randbytes(24 * 200), cpu=-1)
        self.save(builder)
        self.assertLinesEqualPerfs()

    def test_zero_words_are_padding_unless_they_start_a_branch(self):
        branches = [(0x401000, 0x402000, 0x10), (0x401005, 0, 0), (0, 0xFFFFFFFF81000000, 0)]
        first, second, third = (struct.pack("<3Q", *branch) for branch in branches)
        path = self.write("raw", first + bytes(16) + second + third + bytes(8) + first)
        self.assertEqual(
            [
                (int(p["from"], 16), int(p["to"], 16), p["predicted"] << 4)
                for p in self.packets("--raw", "intel_bts", path)
            ],
            branches + branches[:1],
        )


class Ptt(DecoderCase):
    def test_long_entries_equal_perfs(self):
        rng = random.Random(5)
        self.save(
            perfdata.Builder(6, [PMU_TYPE], pmu="hisi_ptt0_2"),
            b"".join(b"\xff" * 4 + rng.randbytes(28) for _ in range(100)),
        )
        self.assertLinesEqualPerfs()

    def test_a_captured_short_entry_has_its_true_fields(self):
        path = self.write("raw", bytes.fromhex("68872094 40000000 00000000 00000000 01"))
        gap = " " * 33
        self.assertEqual(
            self.auxcap("dump", "--raw", "hisi_ptt", path).stdout.splitlines()[1:3],
            [
                f".  00000000: 68 87 20 94{gap}"
                "Format 2 Type a T9 0 T8 0 TH 0 SO 1 Length 10 Time 768",
                f".  00000004: 40 00 00 00{gap}Header DW1",
            ],
        )
        self.assertEqual(
            self.json("summary", "--raw", "hisi_ptt", path)["packets"], {"TLP": 1, "BAD": 1}
        )


EXAMPLE = {
    "id1": [0xBA, 0x56FE, 0, 0, 0x195, 0x56FC, 0, 0],
    0x10: [0, 0, 0, 0, 0, 1, 0, 0],
    0x11: [0, 0, 0, 0, 0xD614, 0x46B, 0, 0],
    0x12: [0, 0, 0, 0, 0xF4, 3, 0, 0],
    0x13: [0, 0, 0, 0, 0xF4, 4, 0, 0],
    "cycles": [0xD614, 0xD614, 0, 0, 0xD614, 0xD614, 0, 0],
}

EXAMPLE_START = """\
. ... HISI PMCU data: size 0x9630 bytes
. ... Header: size 0x30 bytes
.  00000000:  00 00 40 00 04 00 00 00 08 00 00 00 00 00 00 00
.  00000010:  80 01 00 00 01 00 00 00 04 00 00 00 10 00 00 00
.  00000020:  11 00 00 00 12 00 00 00 13 00 00 00 00 00 00 00
.  Auxtrace buffer max size: 0x400000
.  Number of PMU counters in parallel: 4
.  Number of monitored CPUs: 8
.  Compatible mode: no
.  Subsample size: 0x180
.  Number of subsamples per sample: 1
.  Number of events: 4
.  Event   0: 0x0010
.  Event   1: 0x0011
.  Event   2: 0x0012
.  Event   3: 0x0013
. ... Data: size 0x9600 bytes
.  Sample 0
.    Subsample 0
.    00000030:  00000000            PMCID0SR CPU 0
"""


class Pmcu(DecoderCase):
    def builder(self, pmu="hisi_pmcu_sccl3", arch="aarch64"):
        return perfdata.Builder(7, [PMU_TYPE], pmu=pmu, arch=arch)

    def test_the_worked_example(self):
        data = pmcu.stream(
            lambda _, field, cpu: EXAMPLE.get(field, [0] * 8)[cpu],
            100,
            [0x10, 0x11, 0x12, 0x13],
            8,
            4,
        )
        text = self.auxcap("dump", self.save(self.builder(), data)).stdout
        self.assertIn(EXAMPLE_START, text)
        for line in (
            ".    00000050:  000000ba            PMCID1SR CPU 0",
            ".    00000098:  0000000000000001    Event 0010 CPU 5",
            ".    00000170:  000000000000d614    Cycle count CPU 0",
            ".  Sample 99",
        ):
            self.assertIn(f"\n{line}\n", text)
        self.assertEqual(
            self.auxcap(
                "dump", self.save(self.builder(), data[:21], data[21:1003], data[1003:])
            ).stdout,
            text,
        )
        self.assertRegex(
            self.auxcap("summary").stdout,
            r"CPU +0x0010 +0x0011 +0x0012 +0x0013 +cycles\n"
            r"(.*\n){5} +5 +100 +113100 +300 +400 +5480400\n",
        )

    def test_round_trips(self):
        events = list(range(0x20, 0x2B))
        for cpus, counters, compatible in (
            (8, 8, False),
            (24, 5, True),
            (32, 8, False),
            (24, 3, False),
        ):

            def count(sample, field, cpu):
                return (
                    sample * 1000003
                    + (field if isinstance(field, int) else len(field)) * 1000
                    + cpu
                )

            data = pmcu.stream(count, 7, events, cpus, counters, compatible, buffer_size=16384)
            self.assertIn(b"\xee" * 16, data + (b"\xee" * 16 if cpus == 8 else b""))
            self.save(self.builder(), *(data[at : at + 4004] for at in range(0, len(data), 4004)))
            totals = collections.defaultdict(lambda: [0] * cpus)
            fields = {"PMCID0SR": "id0", "PMCID1SR": "id1", "Cycle": "cycles"}
            for packet in self.packets()[1:]:
                field = fields.get(packet["name"]) or int(packet["event"], 16)
                self.assertEqual(packet["value"], count(packet["sample"], field, packet["die_cpu"]))
                totals[field][packet["die_cpu"]] += packet["value"]
            self.assertEqual(
                totals[0x2A], [sum(count(s, 0x2A, cpu) for s in range(7)) for cpu in range(cpus)]
            )
            self.assertEqual(
                {row["event"]: row["totals"] for row in self.json("summary")["counters"]},
                {
                    **{hex(e): totals[e] for e in events},
                    **({} if compatible else {"cycles": totals["cycles"]}),
                },
            )

    def test_a_header_is_not_trusted(self):
        good = pmcu.stream(lambda *_: 1, 2, [1, 2], 8, 2)
        for word, value, message in (
            (0, 0, "buffer size"),
            (1, 0, "counters"),
            (2, 4, "CPUs"),
            (2, 12, "CPUs"),
            (4, 8, "subsample size"),
            (5, 0, "add up"),
            (5, 0x80000001, "add up"),
            (6, 0x40000001, "events"),
        ):
            self.write("raw", good[: 4 * word] + struct.pack("<I", value) + good[4 * word + 4 :])
            done = self.auxcap("summary", "-v", "--raw", "hisi_pmcu", "raw", status=1)
            self.assertIn(message, done.stderr)
            self.assertIn(f"BAD {len(good)}", done.stdout)
        self.write("raw", good[:30])
        self.assertEqual(
            self.auxcap("dump", "--raw", "hisi_pmcu", "raw", status=1).stdout.count("Sample"), 0
        )

    def test_other_types_get_a_name_and_a_hex_dump(self):
        for builder, title in (
            (self.builder("vpa_dtl", "ppc64le"), "PowerPC vpa_dtl"),
            (perfdata.Builder(5, []), "s390 cpum_sf"),
            (perfdata.Builder(99, [5]), "trace of the unknown type 99"),
        ):
            self.save(builder, bytes(range(24)))
            self.assertIn(f"24 B of {title}", self.auxcap("summary").stdout)
            text = self.auxcap("dump").stdout
            self.assertIn(title, text)
            self.assertIn("size 24 bytes\n.  00000000:  00 01 02", text)
            self.assertTrue(text.endswith(".  00000010:  10 11 12 13 14 15 16 17\n"))
