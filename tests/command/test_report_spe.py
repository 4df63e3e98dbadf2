"""auxcap report, report --sharing and convert --to csv on Arm SPE records."""
import collections
import csv
import io
import random
import re
import struct

from support import elf, perfdata, traces, x86
from support.case import BUILD, Case
from support.traces import BRANCH, LOAD, STORE, spe_record

SAMPLED = BUILD / "tests/programs/sampled"
SHIFT = 0xAAAA00000000
PID, FIRST, SECOND = 100, 100, 101
TIME_CONV, FEATURE_NRCPUS, FEATURE_NUMA, FEATURE_MEMORY = 79, 7, 14, 22
DATA_SRC, NEOVERSE_N1 = 0x8000, "0x00000000410fd0c0"
L1D, PEER_CORE, DRAM = 0, 9, 14
HIT = traces.L1D_ACCESS | traces.TLB_ACCESS
MISS = HIT | traces.L1D_REFILL | traces.LLC_ACCESS


def address(symbol):
    return SHIFT + int(re.search(rf"(?m)^(\w+) \w {symbol}$", elf.tool("nm", SAMPLED))[1], 16)


class SpeCase(Case):
    def setUp(self):
        super().setUp()
        self.builder = builder = perfdata.arm_spe()
        builder.sample_type |= DATA_SRC
        builder.features[perfdata.FEATURE_CPUID] = builder.string(NEOVERSE_N1)
        builder.records.insert(0, builder.record(TIME_CONV, builder.pack("3Q", 0, 1, 0)))
        builder.time = self.time = 1
        for tid in (FIRST, SECOND):
            builder.add_from_kernel(perfdata.COMM, builder.pack("ii8s", PID, tid, b"sampled"))
        start, size, offset = elf.code_segment(SAMPLED)
        builder.map(SAMPLED, SHIFT + start, size, offset, PID, elf.build_id(SAMPLED))
        self.streams = collections.defaultdict(bytes)
        self.count, self.add = address("count"), address("add")

    def record(self, tid, *fields, cpu=None, physical=None, **named):
        """Without a CPU, the record has a context packet, and each thread has a CPU of its own."""
        self.time += 10
        data = spe_record(*fields, **named, time=self.time)
        context = struct.pack("<BI", 0x65, tid) if cpu is None else b""
        physical = struct.pack("<BQ", 0xB3, physical | 1 << 63) if physical else b""
        self.streams[tid % 100 if cpu is None else cpu] += (
            data[:-9] + context + physical + data[-9:]
        )

    def save(self):
        for cpu, data in self.streams.items():
            self.builder.time = self.time + 1
            self.builder.aux(self.builder.trace(data, cpu, -1), len(data), cpu=cpu)
        self.streams.clear()
        self.write("perf.data", self.builder.as_file())

    def report(self, *options, **how):
        self.save()
        return self.json("report", *options, **how)

    def rows(self, *options):
        self.save()
        text = self.auxcap("convert", "--to", "csv", *options).stdout
        return list(csv.DictReader(io.StringIO(text), strict=True))


class Latency(SpeCase):
    def test_functions_and_instructions(self):
        for _ in range(6):
            self.record(FIRST, self.count + 4, LOAD, 4, HIT, 0x5000, L1D)
        for _ in range(2):
            self.record(SECOND, self.count + 8, LOAD, 300, MISS | traces.LLC_REFILL, 0x9000, DRAM)
        self.record(FIRST, self.add, STORE, 10, HIT | traces.TLB_REFILL, 0x5000)
        for events in (0, 0, 0, traces.MISPREDICTED):
            self.record(FIRST, self.add + 4, BRANCH, 2, events)
        report = self.report()
        self.assertEqual((report["samples"], report["cycles"], report["threads"]), (13, 642, 2))
        keys = "symbol samples cycles l1d_accesses l1d_misses llc_misses tlb_misses mispredictions"
        self.assertEqual(
            [[row[key] for key in keys.split()] for row in report["functions"]],
            [["count", 8, 624, 8, 2, 2, 0, 0], ["add", 5, 18, 1, 0, 0, 1, 1]],
        )
        sources = [tuple(source.values()) for source in report["functions"][0]["data_sources"]]
        self.assertEqual(sources, [("DRAM", 2, 600), ("L1D", 6, 24)])
        for row in report["instructions"]:
            place = elf.tool("addr2line", "-e", SAMPLED, row["address"]).split()[0]
            self.assertEqual(f"{row['source']}:{row['line']}", place)
        self.assertEqual([row["symbol_offset"] for row in report["instructions"]], [8, 4, 0, 4])
        text = self.auxcap("report").stdout
        self.assertRegex(text, r"97.2% +8 +78 +25.0% +100.0% +0.0% +- +DRAM +count in sampled\n")
        self.assertRegex(text, r"93.5% +2 +300 .* DRAM +count\+0x8 at sampled.c:\d+\n")

        self.assertEqual(self.json("summary")["next"], "auxcap report perf.data")

        # The summary counts in another way.
        for rate in self.json("summary")["rates"]["entries"]:
            key = rate["name"].lower().replace(" miss", "_misse") + "s"
            self.assertEqual(report[key], rate["count"], key)
        self.assertEqual(self.report("--tid", SECOND)["cycles"], 600)
        self.assertEqual(self.report("--function", "add", "--cpu", 0)["samples"], 5)
        self.assertIn("call paths", self.report("--tree", status=1)["error"])

    def test_threads_and_code_follow_the_switches_and_the_time(self):
        other = x86.Image({"elsewhere": ["nop"] * 8}, base=self.count & -4096)
        path = self.write("other", other.elf())
        self.builder.map(path, self.count, 8, x86.PAGE, 200, other.build_id)
        for tid, times in ((SECOND, 3), (200, 2), (FIRST, 1)):
            for misc in (0, 1 << 13):
                place = struct.pack("<iiQi4xQ", tid // 100 * 100, tid, self.time + 1, 3, 1)
                self.builder.records.append(self.builder.record(perfdata.SWITCH, place, misc))
                for _ in range(0 if misc else times):
                    self.record(None, self.count, LOAD, 4, cpu=3)
        rows = [(row["tid"], row["symbol"]) for row in self.rows()]
        self.assertEqual(
            rows, [("101", "count")] * 3 + [("200", "elsewhere")] * 2 + [("100", "count")]
        )

    def test_records_across_chunks_and_damage(self):
        for _ in range(40):
            self.record(FIRST, self.count, LOAD, 5, HIT, 0x5000, L1D)
        data = self.streams.pop(0)
        size = len(data) // 40
        data = data[: 3 * size + 9] + b"\xff" + data[3 * size + 9 :]
        for at in range(0, len(data), 104):
            self.builder.trace(data[at : at + 104], 0, -1)
        self.assertEqual(self.report()["samples"], 39)
        self.assertIn("1 record is left out", self.auxcap("report", "--strict", status=3).stderr)

    def test_a_snapshot_that_starts_within_a_record(self):
        for _ in range(4):
            self.record(FIRST, self.count, LOAD, 5, HIT, 0x5000, L1D)
        data = self.streams.pop(0)[21:]
        self.builder.trace(data, 0, -1)
        self.builder.aux(len(data), len(data), perfdata.OVERWRITE)
        self.assertEqual(self.report("--strict")["samples"], 3)

    def test_a_real_capture_has_the_counts_of_its_summary(self):
        self.builder.trace(self.corpus("arm_spe/hiperf-1624.spe").read_bytes())
        report, summary = self.report(), self.json("summary")
        # Two of its records have a bad byte: a store and a branch.
        self.assertEqual(report["samples"], summary["packets"]["PC"] - 2)
        self.assertEqual(
            (report["loads"], report["stores"]),
            (summary["packets"]["LD"], summary["packets"]["ST"] - 1),
        )
        self.assertEqual(len(self.rows()), report["samples"])


class Sharing(SpeCase):
    def add_two_threads(self):
        """Each has its own counter in one line. Both add to a total, and read a table."""
        rng = random.Random(1)
        counters, total = address("counters"), address("total")
        for _ in range(1200):
            tid = rng.choice((FIRST, SECOND))
            pc, place, operation, peer_chance = rng.choice(
                [(self.count, counters + 8 * (tid - FIRST), rng.choice((LOAD, STORE)), 0.7)] * 3
                + [(self.add, total + 16, rng.choice((LOAD, STORE)), 0.7)]
                + [(self.add + 8, 0x7000 + 8 * rng.randrange(8), LOAD, 0)]
                + [(self.add + 12, tid << 32 | rng.randrange(1 << 16), STORE, 0)] * 2
            )
            is_peer = operation == LOAD and rng.random() < peer_chance
            source = None if operation == STORE else PEER_CORE if is_peer else L1D
            fields = operation, 90 if is_peer else 4, MISS if is_peer else HIT, place, source
            self.record(tid, pc + 4 * (operation == STORE), *fields)

    def test_false_sharing_comes_first_and_is_told_from_true_sharing(self):
        self.add_two_threads()
        lines = self.report("--sharing")["cache_lines"]
        self.assertEqual(
            [(int(line["address"], 16), line["sharing"]) for line in lines],
            [(address("counters"), "false"), (address("total"), "true"), (0x7000, "none")],
        )
        keys = "offset", "symbol", "symbol_offset", "threads"
        self.assertEqual(
            [
                tuple(offset[key] for key in keys)
                for line in lines[:2]
                for offset in line["offsets"]
            ],
            [
                (0, "counters", 0, [FIRST]),
                (8, "counters", 8, [SECOND]),
                (16, "total", 16, [FIRST, SECOND]),
            ],
        )
        text = self.auxcap("report", "--sharing").stdout
        self.assertRegex(text, r"(?s)^[^\n]*\n\nCache line 0x\w+ of process 100: false sharing")
        self.assertRegex(
            text, r"0x08  false .* counters\+0x8, by thread 101\n.* count\+0x0 at sampled.c"
        )
        lines = self.report("--sharing", "--tid", FIRST)["cache_lines"]
        self.assertEqual({line["sharing"] for line in lines}, {"none"})

    def test_perf_c2c_has_the_same_counts(self):
        builder = self.builder
        builder.features[FEATURE_NRCPUS] = builder.pack("2I", 2, 2)
        builder.features[FEATURE_NUMA] = builder.pack("2I2Q", 1, 0, 9, 9) + builder.string("0-1")
        builder.features[FEATURE_MEMORY] = builder.pack("7Q", 1, 1 << 30, 1, 0, 1, 1, 1)
        self.add_two_threads()
        lines = self.report("--sharing")["cache_lines"][:2]
        ours = [
            (int(line["address"], 16), line["peer_loads"], line["loads"], line["stores"])
            for line in lines
        ]
        for perf in self.perfs():
            text = perf("c2c", "report", "--stdio", "-d", "peer", "-i", "perf.data").stdout
            pattern = r"(?m)^ +\d+ +(0x\w+) +\S+ +\d+ +[\d.]+% +(\d+) +\d+ +\d+ +\d+ +(\d+) +(\d+) "
            theirs = [tuple(int(cell, 0) for cell in row) for row in re.findall(pattern, text)]
            self.assertEqual(ours, theirs)

            # perf gives each instruction's share of the line's peer loads and stores.
            pattern = r"(?m)^ +\S+% +(\S+)% +\S+% +\S+% +(\S+)% +(0x\w+) +\S+ +\d+ +(0x\w+)"
            shares = [
                (
                    f"{100 * row['peer_loads'] / line['peer_loads']:.2f}",
                    f"{100 * row['stores'] / line['stores']:.2f}",
                    hex(offset["offset"]),
                    hex(SHIFT + int(row["address"], 16)),
                )
                for line in lines
                for offset in line["offsets"]
                for row in offset["instructions"]
            ]
            self.assertEqual(sorted(shares), sorted(re.findall(pattern, text)))

    def test_a_reader_beside_a_shared_counter_suffers_false_sharing(self):
        for tid in (FIRST, SECOND):
            self.record(tid, self.add, STORE, 4, HIT, 0x7000)
            for _ in range(3):
                self.record(tid, self.count, LOAD, 4, HIT, 0x7008, L1D)
        (line,) = self.report("--sharing")["cache_lines"]
        self.assertEqual(
            [part["sharing"] for part in (line, *line["offsets"])], ["false", "true", "false"]
        )

    def test_a_rare_reader_of_the_threads_own_counters(self):
        for tid, place in ((FIRST, 0x7000), (SECOND, 0x7008)):
            self.record(PID, self.count, LOAD, 4, HIT, place, L1D)
            for _ in range(100):
                self.record(tid, self.add, STORE, 4, HIT, place)
        (line,) = self.report("--sharing")["cache_lines"]
        self.assertEqual([part["sharing"] for part in (line, *line["offsets"])], ["false"] * 3)

    def test_an_exec_starts_another_address_space(self):
        self.record(FIRST, self.add, STORE, 4, HIT, 0x7000)
        self.builder.time = self.time = self.time + 100
        body = self.builder.pack("ii8s", PID, PID, b"other")
        self.builder.add_from_kernel(perfdata.COMM, body, misc=1 << 13)
        self.time += 1000
        self.record(PID, self.add, STORE, 4, HIT, 0x7008)
        self.assertEqual(self.report("--sharing")["cache_lines"], [])

    def test_processes_share_only_physical_lines(self):
        self.builder.add_from_kernel(perfdata.COMM, self.builder.pack("ii8s", 203, 203, b"other"))
        for tid, virtual in ((FIRST, 0x1000), (203, 0x2008)):
            self.record(tid, self.count, STORE, 4, HIT, 0x7000)
            self.record(tid, self.count, STORE, 4, HIT, virtual, physical=0x80000 + virtual % 64)
        (line,) = self.report("--sharing")["cache_lines"]
        self.assertEqual((line["physical_address"], line["sharing"]), ("0x80000", "false"))

    def test_loads_alone_get_a_warning(self):
        self.record(FIRST, self.count, LOAD, 90, MISS, 0x7000, PEER_CORE)
        (line,) = self.report("--sharing")["cache_lines"]
        self.assertEqual((line["sharing"], line["peer_loads"]), ("none", 1))
        self.assertIn("no samples of stores", self.auxcap("report", "--sharing").stderr)


class Csv(SpeCase):
    def test_a_row_for_each_record(self):
        self.record(
            SECOND, self.count + 4, LOAD, 90, MISS, 0x2A00000000009008, PEER_CORE, physical=0x88
        )
        self.record(SECOND, 0xFFFF800010000000, BRANCH, 3)
        load, branch = self.rows()
        self.assertTrue(load.pop("source").endswith("sampled.c") and load.pop("line").isdigit())
        self.assertEqual(
            ",".join(load.values()),
            f"11,1,100,101,sampled,load,{self.count + 4:#x},count,4,{SAMPLED},0x9008,0x88,,90,45,1,"
            "RETIRED L1D-ACCESS L1D-REFILL TLB-ACCESS LLC-ACCESS,peer core",
        )
        self.assertEqual(
            {key for key, value in branch.items() if value},
            set("time cpu pid tid thread operation pc latency issue_latency events".split()),
        )
        self.assertEqual(branch["pc"], "0xffff800010000000")
        self.assertEqual(len(self.rows("--function", "count")), 1)

    def test_names_stay_text(self):
        names = ['=HYPERLINK("x")', "+1", "-2,3", "a\nb\x1b", 'say "hi"', "1e5"]
        image = x86.Image({name: ["nop"] for name in names})
        self.builder.map(self.write("p", image.elf()), image.base, len(image.code), x86.PAGE)
        self.builder.add_from_kernel(
            perfdata.COMM, self.builder.pack("ii8s", PID, FIRST, b"@SUM(1)")
        )
        for name in names:
            self.record(FIRST, image[name], BRANCH, 1)
        rows = self.rows()
        self.assertEqual(
            [row["symbol"] for row in rows],
            ['\'=HYPERLINK("x")', "'+1", "'-2,3", r"a\x0ab\x1b", 'say "hi"', "'1e5"],
        )
        self.assertEqual(rows[0]["thread"], "'@SUM(1)")
