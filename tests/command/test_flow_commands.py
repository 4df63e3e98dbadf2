"""calls and report: their text, their options, missing code, and hostile input."""
import json
import os
import re
import subprocess

from support import perfdata, x86
from support.case import AUXCAP, Case
from support.pt_machine import Machine
from support.traces import FUP, PSB, PSBEND, TAKEN, TIP, TIP_PGD, TIP_PGE, ip_packet, tsc

PROGRAM = {
    "_start": ["call main", "end:", "nop"],
    "main": ["nop", "call first", "call* second", "back:", "ret"],
    "first": ["mov", "jmp second"],
    "second": ["nop", "ret"],
}
LIBRARY = {"outside": ["nop", "ret"]}
HEADING = "Thread 100 (unknown), from 0.000001000\n  Instructions  Function\n"


def start(address, time=1000):
    return PSB + tsc(time) + b"\x99\x01" + PSBEND + ip_packet(address, TIP_PGE)


def stop(address):
    return ip_packet(address, FUP) + bytes([TIP_PGD])


class FlowCase(Case):
    def record(self, trace, *images):
        """Each image is the name of its file, and the image."""
        builder = perfdata.intel_pt()
        builder.time = 1
        for name, image in images:
            path = self.write(name, image.elf())
            builder.map(path, image.base, len(image.code), x86.PAGE, build_id=image.build_id)
        builder.trace(trace, cpu=-1)
        self.write("perf.data", builder.as_file())

    def record_program(self, functions=PROGRAM):
        image = x86.Image(functions)
        trace = start(image["_start"]) + TAKEN + ip_packet(image["second"]) + TAKEN * 2
        self.record(trace + stop(image["end"]), ("program", image))
        return image


class Text(FlowCase):
    def test_calls(self):
        self.record_program()
        self.assertEqual(
            self.auxcap("calls").stdout,
            HEADING + "                _start [already running] {\n"
            "                  main {\n"
            "                    first {\n"
            "             2        second [tail call]\n"
            "             4      }\n"
            "             2      second\n"
            "            10    }\n"
            "            11  } _start [still running]\n",
        )

    def test_depth_function_and_last(self):
        self.record_program()
        for options, lines in (
            (["--function", "main", "--depth", 1], "            10  main\n"),
            (
                ["--function", "second"],
                "             2  second [tail call]\n             2  second\n",
            ),
            (
                ["--last", 1],
                "             2      second\n"
                "            10    }\n"
                "            11  } _start [still running]\n",
            ),
        ):
            self.assertEqual(self.auxcap("calls", *options).stdout, HEADING + lines)

    def test_branches(self):
        self.record_program()
        self.assertEqual(
            self.auxcap("calls", "--branches", "--last", 3).stdout.splitlines()[1:],
            [
                "  call        0x401016 main+0x6 => 0x401030 second",
                "  return      0x401031 second+0x1 => 0x401018 main+0x8",
                "  return      0x401018 main+0x8 => 0x401005 _start+0x5",
            ],
        )

    def test_report(self):
        self.record_program()
        rows = [line.split() for line in self.auxcap("report", "-n", 2).stdout.splitlines()]
        self.assertEqual(rows[3], ["36.4%", "4", "90.9%", "10", "1", "program", "main"])
        self.assertEqual(rows[4], ["36.4%", "4", "36.4%", "4", "2", "program", "second"])
        self.assertEqual(rows[5][:3], ["2", "more", "functions."])

    def test_tree(self):
        def shape(node):
            return node["symbol"], node["total_instructions"], list(map(shape, node["children"]))

        self.record_program()
        main = ("main", 10, [("first", 4, [("second", 2, [])]), ("second", 2, [])])
        self.assertEqual(
            list(map(shape, self.json("report", "--tree")["tree"])), [("_start", 11, [main])]
        )
        text = self.auxcap("report", "--tree", "-n", 3).stdout
        self.assertEqual(re.findall(r"program  (.*)", text), ["_start", " main", "  first"])
        self.assertIn("2 more call paths", text)

    def test_a_name_stays_text(self):
        image = x86.Image(PROGRAM)
        image.labels["\x1b[2J\n\udcff" + "x" * 5000] = image["first"]
        image.sizes["\x1b[2J\n\udcff" + "x" * 5000] = image.sizes.pop("first")
        self.record(start(image["_start"]) + TAKEN, ("program", image))
        for command in (["calls"], ["calls", "-b"], ["report"], ["report", "--tree"]):
            self.assertIn(r"\x1b[2J\x0a\xff" + "x" * 5000, self.auxcap(*command).stdout)
        names = [row["symbol"] for row in self.json("report")["functions"]]
        self.assertIn("\x1b[2J\n\ufffd" + "x" * 5000, names)


class Refusals(FlowCase):
    def test_bad_options(self):
        self.record_program()
        for options, status, message in (
            (["--tid", "1,x"], 2, "--tid needs a list"),
            (["--time", "5"], 2, "--time needs a start and a later end"),
            (["--time", "5,4"], 2, "--time needs a start and a later end"),
            (["--depth", "0"], 2, "--depth needs a number from 1"),
            (["--symfs", "nowhere"], 2, "--symfs needs a directory"),
            (["--tid", "7"], 1, "no instructions of the threads"),
            (["--cpu", "0"], 1, "recorded for each thread"),
            (["--function", "mian"], 1, 'no function named "mian" ran'),
            (["--time", "1s,2s"], 1, "no instructions in the span"),
            (["absent.data"], 1, "No such file"),
        ):
            for command in ("calls", "report"):
                self.assertIn(message, self.auxcap(command, *options, status=status).stderr)
                self.assertIn(message, self.json(command, *options, status=status)["error"])

    def test_a_trace_without_flow(self):
        self.write("perf.data", perfdata.Builder(6, [8]).as_file())
        self.assertIn("does not tell which calls", self.auxcap("calls", status=1).stderr)

    def test_a_closed_pipe_is_quiet(self):
        Machine(1).run().write(self.scratch)
        reader, writer = os.pipe()
        os.close(reader)
        for command in ("calls", "report"):
            done = subprocess.run(
                [AUXCAP, command], cwd=self.scratch, stdout=writer, stderr=subprocess.PIPE
            )
            self.assertEqual(done.stderr, b"")
        os.close(writer)


class MissingCode(FlowCase):
    def setUp(self):
        super().setUp()
        self.image, self.library = x86.Image(PROGRAM), x86.Image(LIBRARY, base=0x7F0000001000)
        trace = start(self.image["_start"]) + TAKEN + ip_packet(self.library["outside"])
        trace += ip_packet(self.image["back"]) + ip_packet(self.image["end"])
        self.record(
            trace + stop(self.image["end"]), ("program", self.image), ("library", self.library)
        )

    def assertGap(self, message):
        report = self.json("report", "--strict", status=3)
        self.assertEqual((report["instructions"], report["decode_errors"]), (9, 1))
        self.assertIn(message, report["gaps"][0]["text"])
        text = self.auxcap("calls").stdout
        self.assertRegex(
            text, r"--- gap at 0x7f0000001000 in \S+/library: the code is not available"
        )
        self.assertIn("             8    }\n             9  } _start", text)

    def assertNoGap(self, *options):
        self.assertEqual(self.json("report", "--strict", *options)["instructions"], 11)

    def test_a_missing_file(self):
        self.assertNoGap()
        content = (self.scratch / "library").read_bytes()
        (self.scratch / "library").unlink()
        self.assertGap("library is not on this machine")
        self.write(f"root/{self.scratch}/library", content)
        self.write(f"root/{self.scratch}/program", self.image.elf())
        self.assertNoGap("--symfs", "root")

    def test_another_build(self):
        self.write("library", x86.Image({"other": ["ret"]}, self.library.base).elf())
        self.assertGap("library has changed since the recording")
        text = self.library.build_id.hex()
        self.write(f"cache/.build-id/{text[:2]}/{text[2:]}/elf", self.library.elf())
        self.assertNoGap("--buildid-dir", "cache")

    def test_a_file_without_a_recorded_build_id_is_unverified(self):
        builder = perfdata.intel_pt()
        builder.map(self.scratch / "program", self.image.base, len(self.image.code), x86.PAGE)
        builder.trace(start(self.image["_start"]) + TAKEN, cpu=-1)
        self.write("perf.data", builder.as_file())
        done = self.auxcap("report")
        self.assertIn("program has no build ID in the recording", done.stderr)
        self.assertIn(" second\n", done.stdout)


class Unusual(FlowCase):
    def test_a_probed_instruction(self):
        """The kernel runs a copy of the call in its own page, and single-steps the first nop."""
        image, slot = x86.Image(PROGRAM), 0x7FFFFFFFE080
        trace = start(image["_start"]) + stop(image["main"]) + ip_packet(slot, TIP_PGE)
        trace += stop(slot + 1) + ip_packet(image["main"] + 1, TIP_PGE)
        trace += stop(image["second"] + 1) + ip_packet(slot, TIP_PGE) + TAKEN
        trace += stop(image["back"] - 2) + ip_packet(image["back"] - 2, TIP_PGE)
        trace += ip_packet(image["second"]) + TAKEN * 2 + stop(image["end"])
        self.record_program()
        expected = self.auxcap("calls").stdout

        builder = perfdata.intel_pt()
        builder.map(
            self.scratch / "program", image.base, len(image.code), x86.PAGE, build_id=image.build_id
        )
        builder.map("[uprobes]", slot & -x86.PAGE, x86.PAGE)
        builder.trace(trace, cpu=-1)
        self.write("perf.data", builder.as_file())
        self.assertEqual(self.auxcap("calls", "--strict").stdout, expected)

    def test_a_return_with_fred(self):
        image = x86.Image({"_start": ["nop", "eretu", "nop", "end:", "nop"]})
        self.record(
            start(image["_start"]) + ip_packet(image["end"]) + stop(image["end"]),
            ("program", image),
        )
        self.assertEqual(self.json("report", "--strict")["instructions"], 2)

    def test_an_overflow_that_an_erratum_hides(self):
        image = x86.Image(PROGRAM)
        trace = start(image["_start"]) + ip_packet(image["second"], FUP) + stop(image["second"] + 1)
        self.record(trace, ("program", image))
        report = self.json("report")
        self.assertEqual((report["instructions"], report["gaps"][0]["cause"]), (1, "overflow"))

    def test_code_that_loops_without_packets(self):
        for functions in ({"_start": ["nop", "jmp _start"]}, {"_start": ["call _start"]}):
            image = x86.Image(functions)
            self.record((start(image["_start"]) + TAKEN) * 1000, ("program", image))
            report = self.json("report")
            self.assertEqual(
                (report["gaps"][0]["cause"], report["decode_errors"]), ("mismatch", 1000)
            )
            self.assertLess(report["instructions"], 10000)

    def test_a_stack_that_only_grows(self):
        image = x86.Image({"_start": ["call* _start"]})
        self.record(
            start(image["_start"]) + bytes([TIP | 0x20, 0, 0x10]) * 200000, ("program", image)
        )
        done = self.auxcap("calls", "--json", "--last", 1)
        self.assertLessEqual(json.loads(done.stdout.splitlines()[0])["depth"], 16384)
        self.assertIn("nested too deeply", done.stderr)
        self.assertEqual(self.json("report")["functions"][0]["calls"], 200000)
