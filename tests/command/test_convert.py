"""convert: each format against what a modelled CPU ran, and the care that -o takes."""
import collections
import json
import os
import pty
import re
import resource
import signal
import struct
import subprocess

from command.test_flow_commands import LIBRARY, PROGRAM, FlowCase, start, stop
from support import annotations, perfdata, x86
from support.case import AUXCAP
from support.perfetto import Timeline
from support.pt_machine import PID, Machine
from support.traces import TAKEN, ip_packet, tsc

NOT_TAKEN = b"\x04"


def add_trigger(machine, cause, tid, time, duration=0, function=""):
    builder = perfdata.Builder(None, ())
    body = struct.pack("<2Q", annotations.PREFIX + 4, 1)
    body += struct.pack("<QQIIi", time, duration, annotations.CAUSES.index(cause), 1, tid)
    machine.records.append(
        builder.record(annotations.EVENT_UPDATE, body + builder.string(function))
    )


class ConvertCase(FlowCase):
    def convert(self, name, *options, **settings):
        return self.auxcap("convert", "--to", name, *options, **settings)

    def timeline(self, *options):
        self.warnings = self.convert("perfetto", "-o", "timeline", *options).stderr
        return Timeline(self.scratch / "timeline")

    def calls(self, *options):
        return list(map(json.loads, self.auxcap("calls", "--json", *options).stdout.splitlines()))


class Timelines(ConvertCase):
    def shape(self, *options):
        return [item[:4] for item in self.timeline(*options).threads[100].slices]

    def test_without_fine_timestamps_the_axis_counts_instructions(self):
        self.record_program()
        slices = [(0, 11, 0, "_start"), (1, 11, 1, "main"), (3, 7, 2, "first")]
        slices += [(5, 7, 3, "second"), (8, 10, 2, "second")]
        self.assertEqual(self.shape(), slices)
        self.assertEqual(self.shape("--min-instructions", 4), slices[:3])
        self.assertEqual(self.shape("--min-instructions", 5), slices[:2])
        self.assertEqual(self.shape("--depth", 1), slices[:1])
        self.assertEqual(
            self.shape("--function", "first"), [(3, 7, 0, "first"), (5, 7, 1, "second")]
        )
        done = self.convert("perfetto", "--min-duration", "1us", status=1)
        self.assertIn("Use --min-instructions", done.stderr)

    def test_threads_that_move_between_cpus(self):
        machine = Machine(1, ("syscall", "ptwrite"), cpus=2, threads=3, mtc=True, cyc=True)
        machine.run().write(self.scratch)
        timeline, lines = self.timeline(), self.calls()
        self.assertEqual(timeline.processes, {PID: "model"})
        self.assertEqual(len(timeline.threads), 3)
        for thread in machine.threads:
            track = timeline.threads[thread.tid]
            own = [line for line in lines if line["tid"] == thread.tid]
            self.assertEqual((track.pid, track.name), (PID, "model"))
            self.assertSameLines([item.name for item in track.calls[1:]], thread.calls)
            self.assertSameLines(
                [item.name for item in track.slices if item.category == "ptwrite"],
                [f"ptwrite {value:#x}" for value in thread.values],
            )
            self.assertSameLines(
                sorted(edge for item in track.calls for edge in item[:2]),
                [line["time"] for line in own if line["kind"] != "ptwrite"],
            )

    def test_a_least_duration_keeps_exactly_the_long_calls(self):
        Machine(2, mtc=True, cyc=True).run().write(self.scratch)
        every = self.timeline().threads[PID].slices
        size = (self.scratch / "timeline").stat().st_size
        self.assertLess(size / len(every), 30)
        long = [item for item in every if item.end - item.start >= 20]
        self.assertLess(len(long), len(every))
        self.assertSameLines(self.timeline("--min-duration", "20ns").threads[PID].slices, long)
        by_instructions = self.timeline("--instructions").threads[PID].slices
        self.assertEqual(by_instructions[0][:2], (0, self.json("report")["instructions"]))

    def test_gaps_are_marked_within_their_calls(self):
        machine = Machine(3, mtc=True)
        machine.overflow_chance = 0.05
        machine.run().write(self.scratch)
        self.assertGreater(machine.overflows, 1)
        timeline = self.timeline("--min-duration", "1s")
        self.assertEqual(
            [(gap.name, gap.arguments["cause"], gap.depth > 0) for gap in timeline.marks("gap")],
            [("gap: the CPU dropped packets", "overflow", True)] * machine.overflows,
        )
        self.assertIn(f"{machine.overflows} gaps", self.warnings)

    def test_the_depth_is_what_perfetto_can_show(self):
        image = x86.Image(
            {"_start": ["call f", "end:", "nop"], "f": ["jcc out", "call f", "out:", "ret"]}
        )
        trace = start(image["_start"]) + NOT_TAKEN * 299 + TAKEN + ip_packet(image["out"]) * 299
        self.record(trace + ip_packet(image["end"]) + stop(image["end"]), ("program", image))
        self.assertEqual([item[2] for item in self.shape()], list(range(254)))
        self.assertIn("lacks 47 calls below the 254 levels", self.warnings)

    def test_names_are_valid_utf8_and_stay_one_frame(self):
        self.record_program(
            {
                **PROGRAM,
                "main": ["call a;\udcff\x1b", *PROGRAM["main"][2:]],
                "a;\udcff\x1b": ["ret"],
            }
        )
        self.assertIn("a;\\xff\\x1b", [item[3] for item in self.shape()])
        self.assertIn("_start;main;a\\x3b\\xff\\x1b 1\n", self.convert("folded").stdout)

    def test_each_trigger_marks_its_call(self):
        machine = Machine(4, cpus=1, threads=2, mtc=True, cyc=True).run()
        machine.write(self.scratch)
        tracks = self.timeline().threads
        calls = [item for item in tracks[PID + 1].calls if item.depth == 2]
        name = collections.Counter(item.name for item in calls).most_common(1)[0][0]
        _, slow, _, other, *_ = [item for item in calls if item.name == name]
        duration = slow.end - slow.start - 2
        add_trigger(machine, "slow_call", PID + 1, slow.end - 1, duration, name)
        add_trigger(machine, "call", PID + 1, other.start, 0, name)
        add_trigger(machine, "call", PID, slow.end + 10**9, 0, name)  # it is not in the trace
        add_trigger(machine, "crash", PID, slow.end + 10**9)
        machine.write(self.scratch)
        timeline = self.timeline("--min-duration", "1s")
        marks = {
            track.parent.tid: [(item.start, item.end, item.name) for item in track.slices]
            for track in timeline.tracks.values()
            if track.name == "Triggers"
        }
        self.assertEqual(
            marks[PID + 1],
            [(*slow[:2], f"slow call: {name} ({duration} ns)"), (*other[:2], f"call: {name}")],
        )
        self.assertEqual(marks[PID], [(tracks[PID].time, tracks[PID].time, "crash")])

    def test_a_trigger_finds_the_slow_call_where_the_clock_stands_still(self):
        image = x86.Image(
            {"_start": ["call f"] * 3 + ["end:", "nop"], "f": ["again:", "jcc again", "ret"]}
        )
        quick = NOT_TAKEN + TAKEN
        trace = start(image["_start"]) + quick + TAKEN * 9 + quick + quick + tsc(9000)
        machine = Machine(0)
        machine.program, machine.tracers[0].data = image, bytearray(trace + stop(image["end"]))
        for as_typed in ("f", "f#2"):
            add_trigger(machine, "slow_call", PID, 4000, 3000, as_typed)
            machine.write(self.scratch)
            self.assertEqual([item[:2] for item in self.timeline().marks("trigger")], [(4, 15)])
            machine.records.pop()


class FoldedStacks(ConvertCase):
    def weights(self, *options):
        own = collections.Counter()
        for line in self.convert("folded", *options).stdout.splitlines():
            path, weight = line.rsplit(" ", 1)
            own[path.split(";")[-1]] += int(weight)
        return own

    def test_lines(self):
        self.record_program()
        self.assertEqual(
            self.convert("folded").stdout,
            "_start 1\n_start;main 4\n_start;main;first 2\n_start;main;first;second 2\n"
            "_start;main;second 2\n",
        )
        self.assertEqual(self.convert("folded", "--depth", 2).stdout, "_start 1\n_start;main 10\n")

    def test_weights_are_time_or_instructions(self):
        machine = Machine(5, cpus=2, threads=2, mtc=True, cyc=True).run()
        machine.write(self.scratch)
        self.assertEqual(self.weights("--instructions"), machine.own)
        rows = self.json("report")["functions"]
        self.assertEqual(
            self.weights(), {row["symbol"]: row["time"] for row in rows if row["time"]}
        )


class CountingMachine(Machine):
    """Counts the program's taken branches, and the ranges between them."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.ranges, self.branches, self.starts = collections.Counter(), collections.Counter(), {}

    def _execute(self, thread, tracer):
        source = thread.address
        instruction = self._fetch(source)
        operation = super()._execute(thread, tracer)
        falls_through = operation == "jcc" and thread.address == instruction.end
        if source in self.program.instructions and re.match("j|call|ret", operation):
            if not falls_through:
                self.ranges[self.starts.get(thread, self.program["_start"]), source] += 1
                self.branches[source, thread.address] += 1
                self.starts[thread] = thread.address
        return operation


class BranchProfiles(ConvertCase):
    def sections(self, name, base):
        lines = iter(self.convert(name).stdout.splitlines())
        return [
            {
                (int(first, 16) + base, int(last, 16) + base): int(count)
                for first, last, count in (
                    re.split("->|-|:", next(lines)) for _ in range(int(size))
                )
                if len(first) < 16
            }
            for size in lines
        ]

    def test_counts_are_exact_however_the_program_was_interrupted(self):
        for seed, features in enumerate(({}, {"cpus": 2, "threads": 3, "kernel": True})):
            machine = CountingMachine(seed, deferred_tips=True, **features)
            machine.interrupt_chance = 0.05
            (self.scratch / "perf.data").unlink(missing_ok=True)
            machine.run().write(self.scratch)
            base = machine.program.base
            self.assertGreater(len(machine.ranges), 50)
            self.assertEqual(self.sections("llvm", base), [machine.ranges, machine.branches])
            self.assertEqual(self.sections("autofdo", base), [machine.ranges, {}, machine.branches])

    def record_with_library(self):
        program = x86.Image(
            {"_start": ["nop", "call* _start", "back:", "jmp end", "nop", "end:", "nop"]}
        )
        library = x86.Image(LIBRARY, base=0x700000)
        trace = start(program["_start"]) + ip_packet(library["outside"]) + TAKEN
        self.record(trace + stop(program["end"]), ("program", program), ("library", library))

    def test_branches_between_binaries(self):
        self.record_with_library()
        for name, text in (
            ("llvm", "2\n0-1:1\n3-3:1\n2\n3->9:1\nffffffffffbff001->3:1\n"),
            ("autofdo", "2\n0-1:1\n3-3:1\n0\n1\n3->9:1\n"),
            (
                "bolt",
                "B 401001 X:0 1 0\nB 401003 401009 1 0\nB X:0 401003 1 0\n"
                "F 401000 401001 1\nf 401003 401003 1\n",
            ),
        ):
            self.assertEqual(self.convert(name, "--binary", "program").stdout, text)

    def test_choice_of_the_binary(self):
        self.record_with_library()
        self.assertRegex(self.convert("bolt", status=1).stderr, r"--binary: .*program \(67%\), ")
        library = self.scratch / "library"
        expected = self.convert("bolt", "--binary", "library").stdout
        self.assertIn("F 700000 700001 1\n", expected)

        library.write_bytes(library.read_bytes().replace(b"\2\0\x3e\0", b"\3\0\x3e\0", 1))
        self.assertRegex(self.convert("bolt").stderr, "the profile is for .*/program")

        (self.scratch / "moved").mkdir()
        library.rename(self.scratch / "moved/library")
        self.assertEqual(self.convert("bolt", "--binary", "moved/library").stdout, expected)
        self.convert("bolt", "--symfs", "moved", "--binary", "nothing", status=1)
        self.write("rebuilt", x86.Image(PROGRAM).elf())
        self.assertIn("did not run", self.convert("bolt", "--binary", "rebuilt", status=1).stderr)

    def test_no_range_spans_a_gap(self):
        machine = CountingMachine(6)
        machine.overflow_chance = 0.05
        machine.run().write(self.scratch)
        ranges, _ = self.sections("llvm", machine.program.base)
        self.assertTrue(ranges and machine.overflows)
        ran = collections.Counter(
            address
            for (first, last), count in machine.ranges.items()
            for address in list(range(first, last + 1)) * count
        )
        ran.subtract(
            address
            for (first, last), count in ranges.items()
            for address in list(range(first, last + 1)) * count
        )
        self.assertGreaterEqual(min(ran.values()), 0)
        self.convert("llvm", "--strict", status=3)


class Output(ConvertCase):
    def setUp(self):
        super().setUp()
        self.record_program()
        self.earlier = self.write("out", "earlier")

    def assertNothingChanged(self):
        self.assertEqual(self.earlier.read_text(), "earlier")
        self.assertEqual(list(self.scratch.glob(".auxcap*")), [])

    def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(self):
        self.earlier.chmod(0o640)
        (self.scratch / "link").symlink_to("out")
        for name in ("link", "new"):
            self.assertEqual(self.convert("folded", "-o", name).stdout, "")
        self.assertEqual(self.earlier.read_text(), self.convert("folded").stdout)
        self.assertEqual(self.earlier.stat().st_mode & 0o777, 0o640)
        self.assertEqual((self.scratch / "new").stat().st_mode & 0o777, 0o600)

    def test_a_failure_keeps_the_earlier_file(self):
        def limit_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

        self.convert("folded", "-o", "out", "missing.data", status=1)
        self.convert("perfetto", "-o", "out", "--function", "absent", status=1)
        self.convert("folded", "-o", "out", "--tid", "x", status=2)
        done = self.convert("perfetto", "-o", "out", preexec_fn=limit_size, status=1)
        self.assertIn("File too large. Nothing was changed", done.stderr)
        self.assertNothingChanged()

    def test_a_signal_keeps_the_earlier_file(self):
        argv = [AUXCAP, "convert", "--to", "folded", "-o", "out", "-"]
        with subprocess.Popen(argv, cwd=self.scratch, stdin=subprocess.PIPE) as child:
            child.stdin.write(bytes(1 << 20))  # more than a pipe holds, so auxcap is reading
            child.terminate()
            self.assertEqual(child.wait(), -signal.SIGTERM)
        self.assertNothingChanged()

    def test_recordings_and_binaries_are_never_replaced(self):
        recording = (self.scratch / "perf.data").read_bytes()
        os.link(self.scratch / "perf.data", self.scratch / "alias")
        self.write("directory/data", recording)
        for arguments, reason in (
            (["-o", "./perf.data"], "the recording that is to be read"),
            (["-o", "alias"], "the recording that is to be read"),
            (["-o", self.write("directory/kcore_dir/kallsyms", "x"), "directory"], "the recording"),
            (["-o", self.write("directory/data.1", "x"), "directory"], "the recording"),
            (["-o", "directory/data"], "a recording"),
            (["-o", "program"], "a program or a library"),
        ):
            done = self.convert("folded", *arguments, status=1)
            self.assertIn(f"would replace {reason}", done.stderr)
        with open(self.scratch / "perf.data", "ab") as file:
            self.convert("folded", stdout=file, status=1)
        self.assertEqual((self.scratch / "perf.data").read_bytes(), recording)

    def test_places_that_cannot_be_written(self):
        (self.scratch / "dangling").symlink_to("nowhere")
        for path in ("", ".", "absent/out", "dangling", "/dev/full"):
            self.assertIn("cannot write it", self.convert("folded", "-o", path, status=1).stderr)

    def test_standard_output_by_name_is_appended_to(self):
        with open(self.earlier, "a") as file:
            self.convert("folded", "-o", "/dev/stdout", "--depth", 1, stdout=file)
        self.assertEqual(self.earlier.read_text(), "earlier_start 11\n")

    def test_no_binary_data_for_a_terminal(self):
        controller, terminal = pty.openpty()
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, terminal)
        for done in (
            self.convert("perfetto", stdout=terminal, status=1),
            self.convert("perfetto", "-o", os.ttyname(terminal), status=1),
        ):
            self.assertIn("cannot be written to a terminal", done.stderr)
        self.convert("folded", stdout=terminal)
        self.assertTrue(os.read(controller, 100).startswith(b"_start 1"))

    def test_a_closed_pipe_ends_it_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for name in ("perfetto", "folded"):
            done = self.convert(name, stdout=writer, restore_signals=False)
            self.assertEqual(done.stderr, "")

    def test_usage_and_completion(self):
        for arguments, message in (
            ([], "needs --to FORMAT. Valid values are: perfetto, folded"),
            (["--to", "svg"], 'no format "svg"'),
            (["--to", "llvm", "--min-duration", "1us"], "to --to llvm, only to: perfetto"),
            (["--to", "folded", "--binary", "program"], "only to: llvm, autofdo, bolt"),
            (["--to", "perfetto", "--min-duration", "10"], "needs a time such as 10us"),
        ):
            self.assertIn(message, self.auxcap("convert", *arguments, status=2).stderr)
        self.assertIn("\nfolded\t", self.auxcap("complete", "auxcap convert --to f").stdout)
