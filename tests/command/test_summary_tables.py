"""auxcap summary: what it says is in a recording."""
import collections
import os
import random
import re
import struct

from support import elf, perfdata, pmcu, traces
from support.case import WORKLOAD, Case
from support.traces import FUP, OVF, PSB, PSBEND, TAKEN, TIP_PGD, ip_packet, spe_record, tsc


def entries(table, *keys):
    return [tuple(entry.get(key) for key in keys) for entry in table["entries"]]


class TablesCase(Case):
    def summarize(self, builder):
        summary = self.json("summary", self.write("perf.data", builder.as_file()))
        self.text = self.auxcap("summary", "-v").stdout
        return summary

    def map_workload(self, builder, shift=0, **options):
        address, size, offset = elf.code_segment(WORKLOAD)
        options = {"build_id": elf.build_id(WORKLOAD), **options}
        builder.map(WORKLOAD, address + shift, size, offset, **options)
        return elf.address_of(WORKLOAD, "main") + shift


class Time(TablesCase):
    def test_rows(self):
        builder = perfdata.intel_pt()
        builder.trace(PSB + tsc(1000) + PSBEND + TAKEN + PSB + tsc(2501000) + PSBEND, cpu=2)
        builder.trace(PSB + tsc(400) + PSBEND + tsc(900), cpu=5)
        summary = self.summarize(builder)
        self.assertEqual(
            [(c["sync_points"], c["time_start"], c["time_covered"]) for c in summary["cpus"]],
            [(2, 1000, 2500000), (1, 400, 500)],
        )
        self.assertEqual((summary["time_unit"], summary["time_covered"]), ("ns", 2500600))
        self.assertRegex(self.text, r"(?m)^ +2 +56 +7 +0 +2 +2.50 ms$")

    def test_a_tsc_packet_gets_its_top_byte_from_the_reference(self):
        start = (3 << 56) - 1000
        trace = PSB + tsc(start % (1 << 56)) + PSBEND + TAKEN + PSB + tsc(500) + PSBEND
        in_buffer, in_sample = perfdata.intel_pt(), perfdata.intel_pt()
        in_buffer.trace(trace, reference=start + 2000)
        in_sample.time = start + 2000
        in_sample.sample(0x1000, trace=trace)
        for builder in (in_buffer, in_sample):
            (row,) = self.summarize(builder)["cpus"]
            self.assertEqual((row["time_start"], row["time_covered"]), (start, 1500))

    def test_mtc_packets_carry_the_time_on(self):
        builder = perfdata.intel_pt(more_words=[0x200, 0x3C000, 100, 2], config=0xE601)
        builder.trace(PSB + tsc(1000) + PSBEND + b"".join(bytes([0x59, n]) for n in range(1, 11)))
        self.assertEqual(self.summarize(builder)["time_covered"], 10 * 8 * 100 // 2)

    def test_without_timestamps_the_records_give_the_time(self):
        builder = perfdata.intel_pt()
        builder.time = 5000
        builder.add_from_kernel(perfdata.ITRACE_START, builder.pack("2i", 100, 100))
        builder.time = 9000
        builder.aux(0, 24)
        builder.trace(PSB + TAKEN * 8)
        row = self.summarize(builder)["cpus"][0]
        self.assertEqual((row["time_start"], row["time_covered"]), (5000, 4000))

    def test_timeline(self):
        builder = perfdata.intel_pt()
        for time, trace in ((0, TAKEN * 70), (1000, OVF), (2000, TAKEN * 790), (4095, b"")):
            builder.trace(PSB + tsc(4096 + time) + PSBEND + trace)
        timeline = self.summarize(builder)["timeline"]
        self.assertEqual((timeline["start"], timeline["step"]), (4096, 64))
        self.assertEqual(
            {at: volume for at, volume in enumerate(timeline["volume"]) if volume},
            {0: 16 + 96, 15: 28, 31: 816, 63: 16},
        )
        self.assertEqual(timeline["losses"], [at == 15 for at in range(64)])
        for locale, low, high in (("C", ".", "#"), ("en_GB.UTF-8", "▁", "█")):
            text = self.auxcap("summary", "-v", env={**os.environ, "LC_ALL": locale}).stdout
            self.assertIn(f"Volume [{low:15}{low:16}{high:32}{low}] 4.09 us\n", text)
            self.assertIn(f"  Loss [{'x':>16}{']':>49}\n", text)
            self.assertEqual(text.isascii(), locale == "C")

    def test_many_cpus_fit_on_a_screen(self):
        builder = perfdata.intel_pt()
        for cpu in range(256):
            builder.trace(traces.pt_program(cpu, 100 + 100 * (cpu == 200)), cpu)
        builder.aux(0, 0, perfdata.TRUNCATED, cpu=77)
        self.assertEqual(len(self.summarize(builder)["cpus"]), 256)
        self.assertLessEqual({"77", "200"}, set(re.findall(r"(?m)^ +(\d+) ", self.text)))
        self.assertLess(self.text.count("\n"), 60)
        self.assertLessEqual(self.auxcap("summary").stdout.count("\n"), 24)


class Branches(TablesCase):
    def test_targets_are_those_that_dump_shows(self):
        builder = perfdata.intel_pt()
        builder.trace(traces.pt_program(3, 600000, cycles=True))
        summary = self.summarize(builder)
        self.auxcap("dump", "--json", stdout=(self.scratch / "packets").open("w"))
        tips = re.findall(r'"TIP".*"ip":"(\w+)"', (self.scratch / "packets").read_text())
        counts = sorted(collections.Counter(tips).items(), key=lambda i: (-i[1], int(i[0], 16)))
        self.assertEqual(entries(summary["targets"], "address", "count"), counts[:32])
        self.assertEqual([target["address"] for target in summary["last_targets"]], tips[-8:])
        self.assertEqual(
            (summary["targets"]["count"], summary["targets"]["estimated"]), (len(tips), False)
        )

    def test_the_last_targets_end_with_the_crash(self):
        builder = perfdata.intel_pt()
        main = self.map_workload(builder)
        crash = ip_packet(main) + ip_packet(main + 4, FUP) + bytes([TIP_PGD])
        builder.trace(PSB + tsc(900) + ip_packet(1, FUP) + PSBEND + crash, cpu=1)
        builder.trace(PSB + tsc(500) + PSBEND + ip_packet(0x1000), cpu=3)
        self.assertEqual(
            [
                (target["packet"], target["symbol"], target["symbol_offset"])
                for target in self.summarize(builder)["last_targets"]
            ],
            [("TIP", "main", "0x0"), ("FUP", "main", "0x4")],
        )
        self.assertIn(f"  FUP     {main + 4:#x} main+0x4 (workload)\n", self.text)

    def test_bts(self):
        builder = perfdata.Builder(2, [8, 0, 1, 0, 0, 0], pmu="intel_bts")
        main = self.map_workload(builder)
        builder.trace(b"".join(struct.pack("<3Q", 1, to, 0) for to in (main, 0x10, main)), cpu=-1)
        summary = self.summarize(builder)
        self.assertEqual(entries(summary["targets"], "symbol", "count"), [("main", 2), (None, 1)])
        self.assertEqual(len(summary["threads"][0]["last_targets"]), 3)

    def test_beyond_its_limit_a_table_is_a_marked_estimate(self):
        rng = random.Random(1)
        hot = [0x1000 * (1 + rng.randrange(3)) for _ in range(9000)]
        for cold, estimated in ((65536 - 3, False), (200000, True)):
            addresses = hot + [1 << 32 | number for number in range(cold)]
            rng.shuffle(addresses)
            builder = perfdata.intel_pt()
            builder.trace(PSB + PSBEND + b"".join(map(ip_packet, addresses)))
            table = self.summarize(builder)["targets"]
            self.assertEqual((table["estimated"], "estimated" in self.text), (estimated, estimated))
            self.assertEqual(table["count"], len(addresses))
            self.assertLess(table["shortfall"], 10)
            for address, count in entries(table, "address", "count")[:3]:
                self.assertIn(hot.count(int(address, 16)) - count, range(table["shortfall"] + 1))


class Symbols(TablesCase):
    def symbol_at(self, builder, address, **whose):
        builder.trace(PSB + PSBEND + ip_packet(address), **whose)
        return entries(self.summarize(builder)["targets"], "symbol", "file")[0]

    def test_they_need_the_recorded_build_id(self):
        for build_id in (bytes(range(20)), None):
            builder = perfdata.intel_pt()
            main = self.map_workload(builder, build_id=build_id)
            self.assertEqual(self.symbol_at(builder, main), (None, str(WORKLOAD)))

    def test_a_child_has_its_parents_maps(self):
        builder = perfdata.intel_pt()
        main = self.map_workload(builder, 1 << 40)
        builder.map("/other", main - 8, 100, pid=300)
        builder.add_from_kernel(perfdata.FORK, builder.pack("4iQ", 200, 100, 200, 100, 1))
        builder.add_from_kernel(perfdata.FORK, builder.pack("4iQ", 200, 200, 201, 200, 1))
        self.assertEqual(self.symbol_at(builder, main, cpu=-1, tid=201), ("main", str(WORKLOAD)))

    def test_a_cpu_that_ran_two_programs_at_one_address_gets_no_guess(self):
        builder = perfdata.intel_pt()
        main = self.map_workload(builder)
        builder.map("/other", main - 8, 100, pid=300)
        self.assertEqual(self.symbol_at(builder, main), (None, None))

    def test_the_kernel_of_a_kcore_directory(self):
        builder = perfdata.intel_pt()
        builder.map("[kernel.kallsyms]_text", 0xFFFFFFFF81000000, 1 << 20, pid=-1)
        builder.trace(PSB + PSBEND + ip_packet(0xFFFFFFFF81000123))
        self.write("folder/data", builder.as_file())
        self.write(
            "folder/kcore_dir/kallsyms",
            "ffffffff81000100 t sched\x1bule\nffffffff81000200 T _etext\n",
        )
        self.assertIn(" sched\\x1bule+0x23 (kernel)\n", self.auxcap("summary", "folder").stdout)

    def test_a_modules_size_may_cover_the_next_module(self):
        kernel, first, second = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000, 0xFFFFFFFFC0004000
        builder = perfdata.Builder(None, [])
        builder.map("[kernel.kallsyms]_text", kernel, 1 << 20, pid=-1)
        builder.map("[second]", second, 0x2000, pid=-1)
        builder.map("[first]", first, 0x10000, pid=-1)
        for address in [second + 1] * 3 + [first + 1] * 2 + [kernel + 1]:
            builder.sample(address)
        self.write("folder/data", builder.as_file())
        self.write(
            "folder/kcore_dir/kallsyms",
            f"{kernel:x} T start\n{first:x} t one\t[first]\n{second:x} t two\t[second]\n",
        )
        rows = self.json("report", "folder")["functions"]
        self.assertEqual(
            [(row["symbol"], row["file"]) for row in rows],
            [("two", "[second]"), ("one", "[first]"), ("start", "[kernel.kallsyms]")],
        )


class Samples(TablesCase):
    def test_counts_and_functions(self):
        builder = perfdata.Builder(None, [])
        builder.name_event("cycles:u")
        main, malloc = self.map_workload(builder), elf.address_of(WORKLOAD, "_int_malloc")
        for address in (main, malloc, main + 1, main + 2, malloc + 9, 5):
            builder.sample(address)
        (event,) = self.summarize(builder)["events"]
        self.assertEqual(event["samples"], 6)
        self.assertEqual(
            entries(event["functions"], "symbol", "count"),
            [("main", 3), ("_int_malloc", 2), (None, 1)],
        )
        self.assertRegex(self.text, r"6 samples of cycles:u:\n +50.0% \S+ +3  main \(workload\)\n")

    def test_counts_by_event_equal_perfs(self):
        for name in ("singleprocess-3.4", "i686-3.4", "hybrid_topology"):
            path = self.corpus(f"no_aux/{name}.data")
            ours = [e["samples"] for e in self.json("summary", path)["events"] if e["samples"]]
            for perf in self.perfs("6.12"):
                text = perf("report", "--stats", "-fi", path).stdout
                self.assertEqual(ours, list(map(int, re.findall(r"SAMPLE events: +(\d+)\n", text))))


class Spe(TablesCase):
    def test_every_table(self):
        builder = perfdata.arm_spe()
        builder.features[perfdata.FEATURE_CPUID] = builder.string("0x00000000410fd0c0")
        main = self.map_workload(builder)
        hit = traces.L1D_ACCESS | traces.TLB_ACCESS
        miss = hit | traces.L1D_REFILL | traces.LLC_ACCESS
        records = (
            [spe_record(0x1000, traces.LOAD, 4, hit, 0x5008, 0)] * 60
            + [spe_record(0x1004, traces.STORE, 9, hit | traces.TLB_REFILL, 0x5030)] * 10
            + [spe_record(0x1008, traces.BRANCH, 2)] * 15
            + [spe_record(0x1008, traces.BRANCH, 20, traces.MISPREDICTED)] * 5
            + [spe_record(main, traces.LOAD, 100, miss, 0x2A00000000009001, 8)] * 9
            + [spe_record(main, traces.LOAD, 700, miss | traces.LLC_REFILL, 0x9010, 14)]
        )
        random.Random(1).shuffle(records)
        builder.trace(b"".join(records))
        summary = self.summarize(builder)
        self.assertEqual(
            entries(summary["operations"], "name", "count"),
            [("load", 70), ("branch", 20), ("store", 10)],
        )
        self.assertEqual(
            entries(summary["rates"], "name", "count", "of"),
            [
                ("L1D miss", 10, 80),
                ("TLB miss", 10, 80),
                ("LLC miss", 1, 10),
                ("misprediction", 5, 20),
            ],
        )
        latency = summary["latency"]
        self.assertEqual([latency[f"p{n}"] for n in (50, 90, 99, 100)], [4, 20, 100, 700])
        self.assertEqual(
            [entry for entry in entries(latency, "name", "count") if entry[1]],
            [("2-3", 15), ("4-7", 60), ("8-15", 10), ("16-31", 5), ("64-127", 9), ("512-1023", 1)],
        )
        self.assertEqual(
            entries(summary["data_sources"], "name", "count"), [("L1D", 60), ("L2", 9), ("DRAM", 1)]
        )
        self.assertEqual(
            entries(summary["instructions"], "address", "symbol", "count", "cycles")[:2],
            [(hex(main), "main", 10, 1600), ("0x1000", None, 60, 240)],
        )
        self.assertEqual(
            entries(summary["cache_lines"], "address", "count", "cycles"),
            [("0x9000", 10, 1600), ("0x5000", 70, 330)],
        )
        self.assertRegex(self.text, r" 25.0% \S+ +5  misprediction, of 20\n")
        screen = self.auxcap("summary").stdout
        self.assertIn("Operations: load 70.0%, branch 20.0%, store 10.0%\n", screen)
        self.assertLessEqual(screen.count("\n"), 24)

    def test_each_cpu_has_the_sources_of_its_own_core(self):
        # Cortex-A78C, A715, X1 and X4, Neoverse V3, AmpereOne, and a core that is not known
        midrs = [0x410F0000 | part << 4 for part in (0xD4B, 0xD4D, 0xD44, 0xD82, 0xD84)]
        midrs += [0xC00FAC40, 0x410FFFF0]
        words = [2, 4, 8, len(midrs)]
        for cpu, midr in enumerate(midrs):
            words += [0x1010101010101010, cpu, 3, midr, 8, 1024]
        builder = perfdata.arm_spe(words)
        for cpu in range(len(midrs)):
            builder.trace(spe_record(0x1000, traces.LOAD, 4, source=8), cpu)
        self.assertCountEqual(
            entries(self.summarize(builder)["data_sources"], "name", "count"),
            [("L2", 5), ("L1D", 1), ("source 8", 1)],
        )
        builder = perfdata.arm_spe(words)
        builder.trace(spe_record(0x1000, traces.LOAD, 4, source=8), cpu=-1)
        self.assertEqual(entries(self.summarize(builder)["data_sources"], "name"), [("source 8",)])

    def test_the_cores_of_a_recording_by_auxcap(self):
        builder = perfdata.arm_spe()
        builder.features[perfdata.FEATURE_CPUID] = builder.string("0x00000000410fd4b0")
        for cpu, midr in ((1, 0x410FD4B0), (3, 0xC00FAC40)):
            builder.add(78, builder.pack("3QI4x", 0x6175786361700006, 1, midr, cpu))
            builder.trace(spe_record(0x1000, traces.LOAD, 4, source=8) * cpu, cpu)
        self.assertEqual(
            entries(self.summarize(builder)["data_sources"], "name", "count"),
            [("L1D", 3), ("L2", 1)],
        )

    def test_the_sources_of_an_unknown_core_are_numbers(self):
        builder = perfdata.arm_spe()
        builder.trace(spe_record(0x1000, traces.LOAD, 4, source=8))
        self.assertEqual(entries(self.summarize(builder)["data_sources"], "name"), [("source 8",)])


class HiSilicon(TablesCase):
    def test_tlps_by_kind_and_requester(self):
        write, read, completion = 0x60000001, 0x20000001, 0x4A000001
        headers = [(write, 0x0109 << 16, 0)] * 3 + [(read, 0x8000 << 16, 0)] * 2
        headers.append((completion, 0x7700 << 16, 0x0109 << 16))
        for entry in (
            lambda first, *rest: struct.pack("<8I", 0xFFFFFFFF, 0, first, *rest, 0, 0, 0),
            lambda first, *rest: struct.pack("<4I", first >> 24 << 25, *rest, 0),
        ):
            builder = perfdata.Builder(6, [8], pmu="hisi_ptt0_2")
            builder.trace(b"".join(entry(*header) for header in headers))
            summary = self.summarize(builder)
            self.assertEqual(
                entries(summary["tlp_kinds"], "name", "count"),
                [("memory write", 3), ("memory read", 2), ("completion with data", 1)],
            )
            self.assertEqual(
                entries(summary["requesters"], "name", "count"), [("01:01.1", 4), ("80:00.0", 2)]
            )

    def test_a_timeline_for_each_counter(self):
        builder = perfdata.Builder(7, [8], pmu="hisi_pmcu_sccl3")
        builder.trace(
            pmcu.stream(lambda sample, field, _: sample * (field == 1), 128, [1, 2], 8, 2)
        )
        rising, idle, _ = self.summarize(builder)["counters"]
        self.assertEqual(rising["timeline"]["volume"], [8 * (4 * n + 1) for n in range(64)])
        self.assertEqual((idle["timeline"]["step"], any(idle["timeline"]["volume"])), (2, False))
        self.assertRegex(self.text, rf"  0x0001 \[\S{{64}}\] {8 * 127 * 64}\n")
