"""With each feature of Intel PT, the flow is what a modelled CPU ran. libipt and perf agree."""
import collections
import json

from support import pt_cpu, x86
from support.case import BUILD, Case
from support.pt_machine import Machine


class Hardware(Case):
    def load(self, machine, cut=0):
        self.machine = machine
        self.path = machine.run().write(self.scratch, cut)
        self.report = self.json("report")
        self.lines = list(map(json.loads, self.auxcap("calls", "--json").stdout.splitlines()))

    def column(self, key):
        return {row["symbol"]: row[key] for row in self.report["functions"] if row[key]}

    def libipt(self):
        total = collections.Counter()
        sections = []
        for path, image in (
            ("program", self.machine.program),
            ("perf.data/kcore_dir/kcore", self.machine.kernel),
        ):
            if (self.scratch / path).exists():
                sections += [path, x86.PAGE, len(image.code), image.base]
        for tracer in self.machine.tracers:
            self.write("trace", bytes(tracer.data))
            done = self.run_program(BUILD / "tests/bench/libipt_flow", "insn", "trace", *sections)
            total.update(
                dict(zip(("instructions", "calls", "errors"), map(int, done.stdout.split())))
            )
        return dict(total)

    def assertPeersAgree(self, with_libipt=True):
        instructions, calls = self.report["instructions"], self.machine.call_instructions
        if with_libipt:
            self.assertEqual(
                self.libipt(), {"instructions": instructions, "calls": calls, "errors": 0}
            )
        for perf in self.perfs():
            lines = perf("script", "--itrace=i1ie", "-F", "ip").stdout.splitlines()
            self.assertEqual([line for line in lines if "error" in line][:3], [])
            self.assertEqual(len(lines), instructions)

    def assertCallsAreTrue(self):
        self.assertGreater(self.report["instructions"], 500)
        self.assertEqual(self.column("instructions"), dict(self.machine.own))
        for thread in self.machine.threads:
            calls = [
                line["symbol"]
                for line in self.lines
                if line["kind"] == "call" and line["tid"] == thread.tid
            ]
            self.assertSameLines(calls, thread.calls)

    def assertIsTrue(self):
        self.assertEqual(self.report["gaps"], [])
        self.assertCallsAreTrue()
        self.assertEqual(self.column("total_instructions"), dict(self.machine.total))

    def check(self, seed, *operations, interrupts=0.01, **features):
        machine = Machine(seed, ("syscall", *operations), **features)
        machine.interrupt_chance = interrupts
        self.load(machine)
        self.assertIsTrue()
        self.assertPeersAgree()

    def test_compressed_returns_and_interrupts(self):
        self.check(1)

    def test_long_tnt_without_compressed_returns(self):
        self.check(2, compressed_returns=False, tnt_bits=47)

    def test_deferred_tips(self):
        self.check(3, deferred_tips=True)

    def test_deferred_tips_behind_long_tnt(self):
        self.check(4, deferred_tips=True, tnt_bits=47, psb_bytes=64)

    def test_transactions(self):
        self.check(5, "xbegin")
        branches = self.auxcap("calls", "--branches").stdout
        self.assertRegex(branches, r"\n  abort +0x\w+ leaf\S* => 0x\w+ f\d+\+")

    def test_32_bit_code(self):
        self.check(6, "inc32", is_64_bit=False)

    def test_ptwrite(self):
        self.check(7, "ptwrite")
        values = [int(line["value"], 16) for line in self.lines if line["kind"] == "ptwrite"]
        self.assertSameLines(values, self.machine.threads[0].values)
        self.assertIn(f"  ptwrite {values[0]:#x}\n", self.auxcap("calls").stdout)

    def test_threads_that_move_between_cpus(self):
        self.check(8, cpus=3, threads=5, mtc=True)
        self.assertEqual(self.report["threads"], 5)
        texts = {self.auxcap("calls", "-j", threads).stdout for threads in (1, 2, 3)}
        self.assertEqual(len(texts), 1)
        parts = [self.json("report", "--cpu", cpu)["instructions"] for cpu in range(3)]
        self.assertEqual(sum(parts), self.report["instructions"])
        self.assertTrue(all(parts))

    def check_kernel(self, machine):
        machine.interrupt_chance = 0.01
        self.load(machine)
        self.assertEqual(self.report["gaps"], [])
        self.assertEqual(self.column("instructions"), dict(machine.own))
        for name, total in self.column("total_instructions").items():
            if name in machine.program.labels and name != "_start" or name.startswith("entry"):
                self.assertEqual(total, machine.total[name], name)

    def test_the_kernel_with_context_switches(self):
        self.check_kernel(Machine(9, cpus=2, threads=4, kernel=True, mtc=True))

    def test_the_kernel_without_compressed_returns(self):
        """libipt and perf cannot follow the model's compressed returns across a switch."""
        self.check_kernel(
            Machine(9, cpus=2, threads=4, kernel=True, mtc=True, compressed_returns=False)
        )
        self.assertPeersAgree()

    def test_text_pokes(self):
        machine = Machine(10, cpus=1, kernel=True, mtc=True)
        machine.poke_chance = 0.02
        self.check_kernel(machine)
        self.assertLess(0, self.column("calls")["hook"])
        self.assertPeersAgree(with_libipt=False)

    def test_the_kernel_without_kcore(self):
        machine = Machine(11, kernel=True)
        machine.interrupt_chance = 0.01
        path = machine.run().write(self.scratch)
        report = self.json("report", path / "data")
        counts = {row["symbol"]: row["instructions"] for row in report["functions"]}
        self.assertIn("Record with --kcore", report["gaps"][0]["text"])
        self.assertEqual(len(report["gaps"]), 1)
        for name in machine.program.sizes:
            self.assertEqual(counts.get(name, 0), machine.own[name], name)

    def check_filter(self, **features):
        machine = Machine(12, traced=("main", "f1", "f2", "f5", "f8", "f11"), **features)
        machine.interrupt_chance = 0.01
        self.load(machine)
        self.assertEqual(self.report["gaps"], [])
        self.assertEqual(self.column("instructions"), dict(machine.own))
        for name in machine.own:
            self.assertEqual(self.column("calls")[name], machine.threads[0].calls.count(name))
            self.assertEqual(self.column("total_instructions")[name], machine.total[name], name)

    def test_an_address_filter(self):
        self.check_filter()
        self.assertEqual(self.libipt()["instructions"], self.report["instructions"])

    def test_an_address_filter_without_compressed_returns(self):
        """perf keeps the return address of a call that leaves the filter, and fails on it later."""
        self.check_filter(compressed_returns=False)
        self.assertPeersAgree()

    def test_an_address_filter_on_skylake(self):
        self.check_filter(erratum_skl014=True)

    def test_overflows(self):
        machine = Machine(13)
        machine.overflow_chance = 0.02
        self.load(machine)
        self.assertCallsAreTrue()
        gaps = [(gap["cause"], gap["count"]) for gap in self.report["gaps"]]
        self.assertEqual(gaps, [("overflow", machine.overflows)])
        done = self.auxcap("report", "--strict", status=3)
        self.assertIn("the CPU dropped packets", done.stderr)

    def test_a_snapshot_that_starts_in_mid_stack(self):
        self.load(Machine(14, psb_bytes=128), cut=700)
        self.assertEqual(self.report["gaps"], [])
        running = [line["symbol"] for line in self.lines if line["kind"] == "running"]
        self.assertEqual(running[:2], ["_start", "main"])
        self.assertEqual(self.column("total_instructions")["_start"], self.report["instructions"])
        calls = [line["symbol"] for line in self.lines if line["kind"] == "call"]
        self.assertSameLines(calls, self.machine.threads[0].calls[-len(calls) :])
        self.machine.tracers[0].data[:700] = b""
        self.assertEqual(self.libipt()["instructions"], self.report["instructions"])

    def check_time(self, tolerance, **features):
        self.check(15, compressed_returns=False, **features)
        times = self.column("total_time")
        self.assertAlmostEqual(times["main"], self.machine.total_time["main"], delta=tolerance)
        return times

    def test_time_from_mtc(self):
        self.check_time(pt_cpu.MTC_TICKS, mtc=True, psb_bytes=1 << 20)

    def test_time_from_cyc(self):
        self.check_time(4, cyc=True, psb_bytes=1 << 20)

    def test_time_from_mtc_and_cyc(self):
        self.check_time(4, mtc=True, cyc=True)
        self.assertIn("Microseconds", self.auxcap("calls", "--depth", 2).stdout)

        # Two adjacent windows add up to the whole.
        middle = self.lines[len(self.lines) // 2]["time"]
        windows = (f",0.{middle:09}", f"0.{middle + 1:09},")
        parts = [self.json("report", "--time", window)["instructions"] for window in windows]
        self.assertEqual(sum(parts), self.report["instructions"])
        self.assertTrue(all(parts))

    def test_timestamps_alone_give_no_durations(self):
        self.load(Machine(16))
        self.assertNotIn("time", self.report)
