"""The screen after `record` and `summary`: a crash, a slow call, and the functions that ran."""
import collections
import re
import shlex
import tempfile
from pathlib import Path

from support import annotations, etm_machine, perfdata, pt_machine, x86
from support.case import AUXCAP, Case, packet_lines
from support.pt_cpu import KERNEL_START, MTC_SHIFT, TSC_PER_CTC, Features, Tracer

SERVER = {
    "_start": ["call handle", "jmp _start"],
    "handle": ["call parse", "call store", "nop", "ret"],
    "parse": ["nop", "ret"],
    "store": ["jcc lock", "call wait", "lock:", "jcc stored", "call compact", "stored:", "ret"],
    "wait": ["syscall", "ret"],
    "compact": ["nop", "jmp sort"],
    "sort": ["call compare", "jcc sort", "ret"],
    "compare": ["nop", "ret"],
}
IMAGE = x86.Image(SERVER)


def symbols(functions):
    return [function["symbol"] for function in functions]


def calls(trigger):
    return {function["symbol"]: function["calls"] for function in trigger["top"]}


class Thread:
    """Runs SERVER under the model of Intel PT. An instruction takes 10 ns."""

    def __init__(self, time=1000, **features):
        self.tracer = Tracer(Features(mtc=True, cyc=True, **features))
        self.address, self.returns = IMAGE["_start"], []
        self.tracer.time = time
        self.tracer.start(self.address)

    def request(self, wait=0, comparisons=0):
        """Returns the end and the duration of the call of `handle`."""
        taken = [not wait, not comparisons, *[True] * (comparisons - 1), False]
        start = self.tracer.time + 10
        while self._step(taken, wait) != "jmp" or self.returns:
            end = self.tracer.time
        return end, end - start

    def _step(self, taken, wait):
        instruction = IMAGE.instructions[self.address]
        operation = instruction.operation
        self.tracer.synchronize(self.address)
        self.tracer.time += 10
        self.address = instruction.end
        if operation == "call":
            self.returns.append(instruction.end)
        if operation == "ret":
            self.address = self.returns.pop()
        elif operation in ("call", "jmp") or (operation == "jcc" and taken.pop(0)):
            self.address = instruction.targets[0]
        if operation == "syscall":
            self.tracer.branch(instruction, 1 << 63)
            self.tracer.time = self.tracer.reported_time = self.tracer.time + wait
            self.tracer.start(self.address)
        elif operation != "nop":
            self.tracer.branch(instruction, self.address)
        return operation

    def trace(self):
        self.tracer.stop(self.address)
        return bytes(self.tracer.data)


class GeneratedCase(Case):
    def begin(self, snapshots=True):
        words = [0x200, 0x3C000, TSC_PER_CTC, 1, 2, 20]
        builder = perfdata.intel_pt(snapshots, words, config=0x2603 | MTC_SHIFT << 14)
        builder.time = 1
        path = self.write("server", IMAGE.elf())
        builder.map(path, IMAGE.base, len(IMAGE.code), x86.PAGE, build_id=IMAGE.build_id)
        for tid in (100, 101):
            builder.add_from_kernel(perfdata.COMM, builder.pack("ii8s", 100, tid, b"server"))
        return builder

    def summarize(self, builder):
        self.write("perf.data", builder.as_file())
        self.text = self.auxcap("summary").stdout
        summary = self.json("summary")
        for command in summary["next_commands"]:
            self.run_program(AUXCAP, *shlex.split(command)[1:])
        return summary


class SlowCalls(GeneratedCase):
    def record(self, cut=0, as_typed="handle"):
        """Thread 100 compacts, and thread 101 waits for it a little longer."""
        first, second = Thread(), Thread()
        for _ in range(5):
            first.request()
            second.request()
        self.compaction = first.request(comparisons=1000)
        self.wait = second.request(wait=self.compaction[1] + 100)
        first.request()
        builder = self.begin()
        for tid, call in ((100, self.compaction), (101, self.wait)):
            annotations.add_trigger(builder, "slow_call", 1, tid, *call, as_typed)
        trace = first.trace()
        self.size = len(trace)
        builder.trace(trace[int(cut * len(trace)) :], -1, 100, skip=int(cut * len(trace)))
        builder.trace(second.trace(), -1, 101)
        return self.summarize(builder)["triggers"]

    def test_where_the_time_went_beside_a_typical_call(self):
        slow, _ = self.record()
        self.assertEqual(
            [slow[key] for key in ("cause", "tid", "function", "time", "duration", "covered")],
            ["slow_call", 100, "handle", *self.compaction, True],
        )
        self.assertEqual(symbols(slow["top"])[:3], ["store", "compact", "sort"])
        self.assertEqual(calls(slow), dict(store=1, compact=1, sort=1, compare=1000, parse=1))
        self.assertEqual((slow["instructions"], slow["waited"]), (4013, 0))
        self.assertAlmostEqual(slow["top"][1]["total_time"], 40030, delta=50)
        self.assertEqual((slow["typical"]["instructions"], slow["typical"]["calls"]), (9, 11))
        self.assertCountEqual(symbols(slow["typical"]["top"]), ["store", "parse"])
        self.assertRegex(self.auxcap("summary", "-v").stdout, r"40.\d us +not called +compact\n")

    def test_a_wait_and_what_the_other_threads_ran_meanwhile(self):
        _, slow = self.record()
        self.assertEqual((slow["waited"], slow["waited_in"]), (self.compaction[1] + 100, "wait"))
        (other,) = slow["meanwhile"]
        self.assertEqual((other["tid"], symbols(other["top"])[3]), (100, "compact"))
        self.assertIn("handle took 40.4 us in thread 101 (server)", self.text)
        self.assertIn("for 40.2 us, the longest in wait", self.text)
        self.assertRegex(self.text, r"Meanwhile thread 100 \(server\) .* handle > store > compact")
        self.assertLessEqual(self.text.count("\n"), 25)

    def test_a_function_that_was_selected_by_its_number(self):
        self.assertEqual(calls(self.record(as_typed="handle#2")[0])["compare"], 1000)
        self.assertRegex(self.text, r"Meanwhile .* in handle > store > compact")
        self.assertIn(" --function handle ", self.text)

    def test_a_snapshot_that_starts_within_the_call(self):
        slow, waiting = self.record(cut=0.7)
        self.assertEqual((slow["covered"], waiting["covered"]), (False, True))
        self.assertTrue(self.size <= slow["needed_size"] < 4 * self.size)
        # The tail call has left no frame of `compact`, but its call site still names it.
        self.assertEqual(symbols(slow["top"])[:3], ["store", "compact", "sort"])
        self.assertIn("A snapshot of 1 MiB would (-m ,1M)", self.auxcap("summary", "-v").stdout)

    def test_a_call_that_began_in_the_snapshot_before(self):
        thread, builder = Thread(), self.begin()
        call = thread.request(comparisons=1000)
        trace = thread.trace()
        annotations.add_trigger(builder, "signal", 1)
        builder.trace(trace[:3001], -1)
        annotations.add_trigger(builder, "slow_call", 2, 100, *call, "handle")
        builder.trace(trace[3001:], -1)
        slow = self.summarize(builder)["triggers"][1]
        self.assertEqual((slow["covered"], calls(slow)["compare"]), (True, 1000))

    def test_the_packets_end_at_the_trigger(self):
        thread, builder = Thread(), self.begin()
        call = thread.request(comparisons=100)
        size = len(thread.tracer.data)
        thread.request(comparisons=200)
        later = Thread(time=1000000)
        later.request(comparisons=1000)
        annotations.add_trigger(builder, "slow_call", 1, 100, *call, "handle")
        builder.trace(thread.trace() + later.trace() * 1100, -1)
        self.assertEqual(calls(self.summarize(builder)["triggers"][0])["compare"], 100)
        self.assertAlmostEqual(int(packet_lines(self.text)[-1][3:11], 16), size, delta=16)


class Snapshots(GeneratedCase):
    def test_each_has_a_row(self):
        builder = self.begin()
        for number, cause in ((1, "signal"), (2, "call"), (3, "control")):
            thread = Thread(time=number * 100000)
            end, _ = thread.request(comparisons=10)
            annotations.add_trigger(
                builder, cause, number, 100, end, 0, "parse" * (cause == "call")
            )
            if cause != "control":
                builder.trace(thread.trace(), -1, skip=1000)
        summary = self.summarize(builder)
        self.assertEqual([t["cause"] for t in summary["triggers"]], ["signal", "call", "control"])
        self.assertRegex(
            self.text,
            r"Snapshot 1: \d+ B over 5\d\d ns. Cause: SIGUSR2\n"
            r"Snapshot 2: \d+ B over 5\d\d ns. Cause: parse was called in thread 100 \(server\)\n"
            r"Snapshot 3: no new trace. Cause: the control command\n",
        )

    def test_a_trigger_that_never_fired(self):
        builder = self.begin()
        annotations.add_watched(builder, "handle", 3000000, 1500, 0, 1250000)
        self.assertEqual(self.summarize(builder)["watched"][0]["slowest"], 1250000)
        self.assertIn(
            "never fired: handle had 1500 calls. The slowest took 1.25 ms, "
            "and --slower-than is 3.00 ms",
            self.text,
        )


class Screen(GeneratedCase):
    def record(self, copies=1):
        thread, builder = Thread(), self.begin(snapshots=False)
        thread.request(comparisons=1000)
        builder.trace(thread.trace() * copies, -1)
        return builder

    def test_the_functions_are_those_of_report(self):
        summary = self.summarize(self.record())
        keys = "symbol", "instructions", "time"
        self.assertEqual(
            *(
                [[function[key] for key in keys] for function in source["functions"]]
                for source in (summary["flow"], self.json("report"))
            )
        )
        self.assertEqual(summary["next"], "auxcap report perf.data")
        self.assertNotRegex(self.text, "Packets:|Records:|in the last")
        self.assertRegex(self.auxcap("summary", "-v").stdout, "(?s)Packets:.*Records:")

    def test_only_a_stated_part_of_a_large_trace_is_decoded(self):
        self.write("perf.data", self.record(copies=600).as_file())
        summary = self.json("summary")
        self.assertGreater(summary["aux_bytes"], 3 << 20)
        self.assertEqual(summary["flow"]["decoded_bytes"], 2 << 20)
        share = summary["flow"]["instructions"] / (600 * 4015)
        self.assertAlmostEqual(share, (2 << 20) / summary["aux_bytes"], delta=0.01)
        self.assertIn("in the last 2 MiB of the trace", self.auxcap("summary").stdout)

    def test_the_code_may_lie_under_symfs(self):
        self.write("perf.data", self.record().as_file())
        (self.scratch / "server").unlink()
        self.assertEqual(
            [note["kind"] for note in self.json("summary")["notes"]], ["binary_missing"]
        )
        self.write(f"root{self.scratch}/server", IMAGE.elf())
        summary = self.json("summary", "--symfs", "root")
        self.assertEqual((summary["notes"], summary["flow"]["instructions"]), ([], 4015))

    def test_many_threads_are_folded(self):
        builder = self.record()
        for tid in range(200, 300):
            builder.add_from_kernel(perfdata.COMM, builder.pack("ii8s", 100, tid, b"worker"))
            builder.trace(Thread().trace()[:40], -1, tid)
        self.assertEqual(len(self.summarize(builder)["thread_names"][1]["tids"]), 100)
        self.assertIn("\nThreads: server (100), worker (100 threads)\n", self.text)

    def test_several_files(self):
        builder = self.record()
        self.write("one", builder.as_file())
        annotations.add_end(builder, "killed")
        self.write("two", builder.as_file())
        text = self.auxcap("summary", "--strict", "one", "two", status=3).stdout
        self.assertRegex(text, r"^one: complete, .*\ntwo: lossy, .*\n  Loss: the recorder was")
        files = self.json("summary", "one", "absent", "two", status=1)["files"]
        self.assertEqual(
            [(f["file"], f["verdict"]) for f in files], [("one", "good"), ("two", "lossy")]
        )

    def test_a_crash_of_an_unknown_thread_is_marked_as_a_guess(self):
        builder = self.record()
        thread = Thread(time=1000000)
        thread.request()
        builder.trace(thread.trace(), -1, 101)
        annotations.add_end(builder, "signal", signal=11)
        end = self.summarize(builder)["end"]
        self.assertEqual(
            (end["tid"], end["stack_tid"], symbols(end["stack"])), (None, 101, ["_start"])
        )
        self.assertIn("does not say which thread got the signal", self.text)


class Models(Case):
    """Random programs on the modelled CPUs, whose threads move between CPUs."""

    VARIANTS = (
        (pt_machine.Machine, dict(mtc=True)),
        (pt_machine.Machine, dict(mtc=True, cpus=2, threads=3)),
        (pt_machine.Machine, dict(mtc=True, cpus=2, threads=3, kernel=True)),
        (etm_machine.Machine, dict(unit=etm_machine.Unit(ete=True, clock="virtual"))),
        (etm_machine.Machine, dict(unit=etm_machine.Unit(clock="virtual"), cpus=2, threads=3)),
    )

    def summarize(self, machine, annotate):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        make_builder = machine.make_builder
        machine.make_builder = lambda path: annotate(builder := make_builder(path)) or builder
        return self.json("summary", machine.write(folder))

    def test_the_stack_of_a_crash_is_the_models(self):
        for seed, (model, options) in enumerate(self.VARIANTS):

            class Crashing(model):
                def _execute(self, thread, tracer):
                    operation = super()._execute(thread, tracer)
                    if thread.tid == 100 and operation == "jcc" and thread.address < KERNEL_START:
                        thread.has_exited = len(thread.calls) > 100 and len(thread.stack) > 3
                    return operation

            machine = Crashing(seed, **options).run()
            end = self.summarize(machine, lambda b: annotations.add_end(b, "signal", -1, 11, 100))[
                "end"
            ]
            expected = [name for names, _ in machine.threads[0].stack for name in names]
            self.assertGreater(len(expected), 3)
            self.assertEqual((end["tid"], symbols(end["stack"])), (100, expected[::-1]), options)

    def test_a_slow_call_has_the_models_calls(self):
        for seed, (model, options) in enumerate(self.VARIANTS):
            machine = model(seed, **options).run()
            span = machine.time, machine.time - pt_machine.START_TIME

            def annotate(builder):
                annotations.add_trigger(builder, "slow_call", 1, 100, *span, "main")

            (slow,) = self.summarize(machine, annotate)["triggers"]
            called = [name for name in machine.threads[0].calls if re.fullmatch(r"f\d+|leaf", name)]
            own = {name: count for name, count in calls(slow).items() if name in called}
            self.assertEqual((slow["covered"], own), (True, collections.Counter(called)), options)
