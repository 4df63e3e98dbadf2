"""The flow of CoreSight and of BTS is what a modelled CPU ran."""
import json
import struct

from support import a64, bts_machine, coresight, etm_machine, perfdata, x86
from support.case import Case
from support.etm_machine import Machine, Unit
from support.pt_cpu import KERNEL_START


class Modelled(Case):
    def read(self):
        self.report = self.json("report")
        self.lines = list(map(json.loads, self.auxcap("calls", "--json").stdout.splitlines()))

    def load(self, machine, interrupts=0.01, cut=0):
        machine.interrupt_chance = interrupts
        self.machine = machine
        self.path = machine.run().write(self.scratch, cut)
        self.read()

    def column(self, key):
        return {row["symbol"]: row[key] for row in self.report["functions"] if row[key]}

    def calls(self, tid=100):
        return [
            line["symbol"] for line in self.lines if (line["kind"], line["tid"]) == ("call", tid)
        ]

    def stacks(self):
        return [(line["depth"], line["symbol"]) for line in self.lines if line["kind"] == "call"]

    def gaps(self):
        return [(gap["cause"], gap["count"]) for gap in self.report["gaps"]]

    def assertCountsAreTrue(self):
        self.assertGreater(self.report["instructions"], 500)
        self.assertEqual(self.column("instructions"), dict(+self.machine.own))

    def assertIsTrue(self):
        self.assertEqual(self.gaps(), [])
        self.assertCountsAreTrue()
        for thread in self.machine.threads:
            self.assertSameLines(self.calls(thread.tid), thread.calls)
        self.assertEqual(self.column("total_instructions"), dict(self.machine.total))

    def assertKernelIsTrue(self):
        self.assertEqual(self.gaps(), [])
        self.assertCountsAreTrue()
        for name, total in self.column("total_instructions").items():
            if name in self.machine.program.labels and name != "_start" or name.startswith("entry"):
                self.assertEqual(total, self.machine.total[name], name)


class CoreSight(Modelled):
    def test_formatted_trace_of_a_thread_that_moves(self):
        self.load(
            Machine(1, unit=Unit(context_id=None, shared_sink=True), compressed_returns=False)
        )
        self.assertEqual({cpu for cpu, *_ in self.machine.fragments}, {0, 1})
        self.assertIsTrue()
        self.assertNotIn("time", self.report)

    def test_raw_ete_trace_with_a_return_stack(self):
        self.load(Machine(2, unit=Unit(ete=True)))
        self.assertIsTrue()

    def check_cpus(self, seed, **unit):
        self.load(Machine(seed, cpus=3, threads=4, unit=Unit(**unit)))
        self.assertIsTrue()
        self.assertEqual(self.report["threads"], 4)

    def test_threads_from_context_ids_without_timestamps(self):
        self.check_cpus(3, ete=True, context_id="el2")

    def test_threads_from_the_switches_around_each_fragment(self):
        self.check_cpus(4, ete=True, context_id=None)

    def test_a_shared_sink_whose_timestamps_only_give_the_order(self):
        self.check_cpus(5, shared_sink=True, clock="foreign")
        self.assertNotIn("time", self.report)
        self.assertEqual(len({self.auxcap("calls", "-j", n).stdout for n in (1, 3)}), 1)
        parts = [self.json("report", "--cpu", cpu)["instructions"] for cpu in range(3)]
        self.assertEqual(sum(parts), self.report["instructions"])
        self.assertTrue(all(parts))

    def test_threads_from_switches_at_the_time_of_the_trace(self):
        self.check_cpus(6, shared_sink=True, clock="virtual", context_id=None)

    def test_durations_from_the_virtual_counter(self):
        self.load(Machine(7, cpus=1, unit=Unit(ete=True, clock="virtual")))
        self.assertIsTrue()
        total = self.machine.total_time["main"]
        self.assertAlmostEqual(self.column("total_time")["main"], total, delta=60)

    def test_the_kernel_with_context_ids(self):
        self.load(Machine(8, cpus=2, threads=3, kernel=True, unit=Unit(clock="virtual")))
        self.assertKernelIsTrue()
        kinds = {line.get("how") for line in self.lines}
        self.assertLess({"syscall", "interrupt"}, kinds)

    def test_the_kernel_without_context_ids(self):
        unit = Unit(ete=True, clock="virtual", context_id=None)
        self.load(Machine(9, cpus=2, threads=3, kernel=True, unit=unit))
        self.assertKernelIsTrue()

    def test_the_kernel_without_kcore(self):
        machine = Machine(10, kernel=True, compressed_returns=False)
        self.report = self.json("report", machine.run().write(self.scratch) / "data")
        self.assertIn("Record with --kcore", self.report["gaps"][0]["text"])
        self.assertEqual(len(self.gaps()), 1)
        for name in machine.program.sizes:
            self.assertEqual(self.column("instructions").get(name, 0), machine.own[name], name)
            self.assertEqual(
                self.column("total_instructions").get(name, 0) > 0, name in machine.own
            )

    def test_an_address_filter_that_the_file_does_not_mention(self):
        self.load(Machine(12, traced=("main", "f1", "f2", "f5", "f8", "f11")))
        self.assertEqual(self.gaps(), [])
        self.assertCountsAreTrue()
        for name in self.machine.own:
            self.assertEqual(self.column("calls")[name], self.machine.threads[0].calls.count(name))
        self.assertEqual(self.column("total_instructions")["main"], self.report["instructions"])

    def test_transactions(self):
        self.load(Machine(5, ("syscall", "xbegin"), unit=Unit(ete=True), compressed_returns=False))
        self.assertEqual(self.gaps(), [])
        self.assertCountsAreTrue()
        self.assertRegex(self.auxcap("calls", "--branches").stdout, r"\n  abort .* => 0x\w+ f\d+\+")
        self.assertEqual(self.column("total_instructions")["leaf"], self.machine.own["leaf"])

    def test_overflows(self):
        machine = Machine(13)
        machine.overflow_chance = 0.02
        self.load(machine, interrupts=0)
        self.assertCountsAreTrue()
        self.assertEqual(self.gaps(), [("overflow", machine.overflows)])
        self.auxcap("report", "--strict", status=3)

    def test_a_snapshot_that_starts_in_mid_stack(self):
        self.load(Machine(14, cpus=1, psb_bytes=128, unit=Unit(shared_sink=True)), cut=1600)
        self.assertEqual(self.gaps(), [])
        running = [line["symbol"] for line in self.lines if line["kind"] == "running"]
        self.assertEqual(running[:2], ["_start", "main"])
        calls = self.machine.threads[0].calls
        self.assertLess(len(self.calls()), len(calls))
        self.assertSameLines(self.calls(), calls[-len(self.calls()) :])

    def test_a_missing_program_is_one_gap(self):
        Machine(15).run().write(self.scratch)
        (self.scratch / "program").unlink()
        self.read()
        self.assertEqual((self.report["instructions"], self.gaps()), (0, [("no_code", 1)]))
        self.assertIn("is not on this machine", self.report["gaps"][0]["text"])


class CoreSightPaths(Modelled):
    PROGRAM = a64.Image(
        {
            "main": ["nop", "call first", "one:", "call* second", "two:", "syscall"],
            "first": ["mov", "mov", "mov", "mov"],
            "second": ["nop", "ret"],
        }
    )
    TRACE = etm_machine.follow(PROGRAM, "main", ["one", "second", "two"])

    def record(self, *fragments, image=PROGRAM, **options):
        builder = etm_machine.recording_of(self.scratch, image, *fragments, **options)
        self.write("perf.data", builder.as_file())
        self.read()
        return builder

    def test_a_function_that_runs_into_the_next(self):
        self.record(self.TRACE)
        self.assertEqual(self.stacks(), [(0, "main"), (1, "first"), (2, "second"), (1, "second")])
        self.assertEqual(self.column("instructions"), {"main": 4, "first": 4, "second": 4})

    def test_the_plt_and_the_lazy_resolver(self):
        plt = ["nop"] * 7 + ["jmp* resolve", "stub:", "mov", "mov", "mov", "jmp* puts"]
        image = a64.Image(
            {
                ".plt": plt,
                "main": ["call stub", "one:", "call stub", "two:", "syscall"],
                "resolve": ["call fixup", "fixed:", "jmp* puts"],
                "fixup": ["ret"],
                "puts": ["nop", "ret"],
            }
        )
        path = [".plt", "resolve", "fixed", "puts", "one", "puts", "two"]
        self.record(etm_machine.follow(image, "main", path), image=image)
        expected = [(0, "main"), (1, "resolve"), (2, "fixup"), (1, "puts"), (1, "puts")]
        self.assertEqual(self.stacks(), expected)

    def test_lost_trace(self):
        frames = etm_machine.format_frames([(16, self.TRACE)])
        self.record(frames, etm_machine.BARRIER + frames, flags=0)
        self.assertEqual((self.report["instructions"], self.gaps()), (24, [("lost", 1)]))
        self.record(self.TRACE, self.TRACE[20:] + self.TRACE)
        self.assertEqual((self.report["instructions"], self.gaps()), (24, [("lost", 1)]))
        self.record(self.TRACE, flags=coresight.RAW | perfdata.TRUNCATED)
        self.assertEqual((self.report["instructions"], self.gaps()), (12, [("lost", 1)]))

    def test_a_bad_packet(self):
        self.record(self.TRACE + b"\x08\xf7\xf7" + self.TRACE)
        self.assertEqual((self.report["instructions"], self.gaps()), (24, [("bad_packet", 1)]))

    def test_damage_on_which_opencsd_would_crash(self):
        start = self.TRACE[: self.TRACE.index(b"\xf7")]
        magic, registers = Unit(ete=True).registers(0, False)
        registers[2] |= 3 << 15  # Q elements
        registers[5] = 8  # the depth of speculation
        for damage in (
            "061d 2d01",
            "af 2d01",
            "f7 061d f7f7 2d03",
            "f7 061d 9501 30 2d02",
            "2d05",
            "9501 30",
        ):
            trace = start + bytes.fromhex(damage) + b"\xf7" + self.TRACE + b"\x2d\x05"
            self.record(trace, tracer=(magic, registers))
            self.assertEqual(self.gaps(), [("bad_packet", 1)], damage)
            self.assertEqual(self.column("instructions")["second"], 4, damage)

    def test_the_return_stack_is_not_trusted_across_missing_code(self):
        image = a64.Image(
            {
                "main": ["call* absent", "done:", "syscall"],
                "callback": ["nop", "ret"],
                "absent": ["call* callback", "back:", "ret"],
            }
        )
        trace = etm_machine.follow(image, "main", ["absent", "callback", "back", "done"], True)
        image.code[image["absent"] - image.base :] = b""
        self.record(trace, image=image, tracer=Unit().registers(0, True))
        self.assertEqual(self.column("instructions"), {"main": 1, "callback": 2})
        self.assertEqual(self.gaps(), [("no_mapping", 2)])

    def test_windows_of_a_strobed_trace_do_not_share_a_stack(self):
        window = self.TRACE[: self.TRACE.index(b"\xf7") + 1]
        builder = self.record(window + window[14:])
        builder.attr_words[8] = 0xA7C3DDDD << 32
        self.write("perf.data", builder.as_file())
        self.read()
        self.assertEqual(self.stacks(), [(0, "main"), (1, "first")] * 2)

    def check_a32(self, idr, trace):
        """main: nop; bl first; bx r0. first: nop; bx lr."""
        image = a64.Image({"main": ["nop"] * 3, "first": ["nop"] * 2}, 0x8000, is_64_bit=False)
        image.code[:12] = struct.pack("<3I", 0xE320F000, 0xEB000001, 0xE12FFF10)
        image.code[16:] = struct.pack("<2I", 0xE320F000, 0xE12FFF1E)
        self.record(
            bytes(5) + b"\x80" + trace, image=image, tracer=(coresight.ETM3, [0, 16, 0, idr])
        )
        self.assertEqual(self.stacks()[:2], [(0, "main"), (1, "first")])
        self.assertEqual(self.column("instructions"), {"main": 3, "first": 2})
        self.assertEqual(self.column("total_instructions")["first"], 2)

    def test_ptm(self):
        self.check_a32(0x411CF312, b"\x08\x00\x80\x00\x00\x21\x84\x05\x01")

    def test_etm3(self):
        self.check_a32(0x410CF250, b"\x08\x21\x00\x80\x00\x00\x88\x88\x05\x84")


class BTS(Modelled):
    def test_user_code_with_system_calls_and_interrupts(self):
        machine = bts_machine.Machine(1)
        self.load(machine)

        # No record follows the last branch, so nothing proves that the last two instructions ran.
        machine.own["_start"] -= 2
        machine.total["_start"] -= 2
        self.assertIsTrue()

    def test_perf_sees_the_same_branches(self):
        self.load(bts_machine.Machine(2))
        lines = self.auxcap("calls", "--branches", "--json").stdout.splitlines()
        names = {"conditional": "jcc", "jump": "jmp"}
        ours = [
            (names.get(line["kind"], line["kind"]), int(line["from"], 16), int(line["to"], 16))
            for line in map(json.loads, lines)
            if line["kind"] != "start"
        ]
        for perf in self.perfs():
            rows = perf("script", "--itrace=b", "-F", "flags,ip,addr").stdout.splitlines()
            theirs = [(row[0], int(row[-3], 16), int(row[-1], 16)) for row in map(str.split, rows)]
            # perf leaves out the last record of a buffer.
            self.assertSameLines(ours[:-1], [row for row in theirs if row[1] < KERNEL_START])

    def test_the_kernel(self):
        machine = bts_machine.Machine(3, kernel=True)
        self.load(machine)
        self.assertKernelIsTrue()

    def test_32_bit_code(self):
        machine = bts_machine.Machine(4, ("syscall", "inc32"), is_64_bit=False)
        self.load(machine)
        machine.own["_start"] -= 2
        self.assertCountsAreTrue()

    def test_a_snapshot_that_starts_within_a_record(self):
        self.load(bts_machine.Machine(5), cut=24 * 100 + 8)
        self.assertEqual(self.gaps(), [])
        self.assertSameLines(self.calls(), self.machine.threads[0].calls[-len(self.calls()) :])

    def test_records_that_do_not_fit_the_code(self):
        machine = bts_machine.Machine(6).run()
        data = machine.tracers[0].data
        data[24 * 50 : 24 * 50 + 8] = struct.pack("<Q", machine.program.base + x86.PAGE * 64)
        machine.write(self.scratch)
        self.read()
        self.assertEqual(self.gaps(), [("mismatch", 1)])
        (self.scratch / "program").unlink()
        self.read()
        self.assertEqual((self.report["instructions"], self.gaps()), (0, [("no_code", 1)]))
