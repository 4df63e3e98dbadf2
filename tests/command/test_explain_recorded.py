"""Crashes and slow calls of real programs under soft_pt, on the screen after `record`."""
import json
import re
import shutil

from command.test_explain import symbols
from command.test_soft_pt import SoftCase
from support.case import BUILD, TOP, packet_lines

CRASHES = BUILD / "tests/programs/crashes"
RECORD = "record", "-p", "flight-recorder"
GO = """
package main

import ("runtime"; "time")

var sink int

//go:noinline
func busy() { for i := 0; i < 100000; i++ { sink += i } }

//go:noinline
func nap() { time.Sleep(150 * time.Millisecond) }

//go:noinline
func large(index int) { var cells [8000]int; cells[index] = 1; sink += cells[sink & 1] }

func main() {
    runtime.GOMAXPROCS(1)
    large(1)
    go busy()
    nap()
}
"""


def line_of(comment):
    lines = (TOP / "tests/programs/crashes.c").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if f"/* {comment} */" in line)


class Recorded(SoftCase):
    def crash(self, way, signal, *options, lines=25):
        """`record` must show what `summary` shows later from the file alone."""
        done = self.auxcap(*RECORD, *options, "--", CRASHES, way, status=128 + signal)
        self.text = self.auxcap("summary").stdout
        self.assertTrue(done.stderr.endswith(self.text))
        self.assertLessEqual(self.text.count("\n"), lines)
        end = self.json("summary")["end"]
        self.assertEqual((end["reason"], end["signal"]), ("signal", signal))
        return end

    def assertStack(self, frames, *expected):
        self.assertEqual(
            [(frame["symbol"], frame["line"]) for frame in frames[: len(expected)]],
            [(symbol, line_of(comment)) for symbol, comment in expected],
        )

    def test_a_smashed_stack(self):
        end = self.crash("smash", 11)
        self.assertStack(
            end["stack"],
            ("parse", "return from parse"),
            ("dispatch", "call parse"),
            ("main", "call dispatch"),
        )
        self.assertEqual(end["stack"][0]["source"], str(TOP / "tests/programs/crashes.c"))
        self.assertEqual(end["branches"][-1]["to"]["address"], "0x4141414141414141")
        self.assertRegex(
            self.text, rf"^The command died of SIGSEGV .* in thread {end['tid']} \(crashes\)"
        )
        self.assertIn("\nparse returned to 0x4141414141414141, ", self.text)
        self.assertIn("0x4141414141414141", packet_lines(self.text)[-1])

    def test_an_abort_shows_the_programs_frames(self):
        own = [frame for frame in self.crash("abort", 6)["stack"] if frame["file"] == str(CRASHES)]
        self.assertStack(own, ("check", "call abort"), ("dispatch", "call check"))
        self.assertRegex(self.text, r"(?s)abort.*check\S* at crashes.c.*main\S* at crashes.c")

    def test_a_call_through_a_null_pointer(self):
        self.assertEqual(self.crash("null", 11)["stack"][0]["symbol"], "dispatch")
        self.assertIn("\ndispatch called 0x0, ", self.text)

    def test_a_recursion_is_folded(self):
        stack = self.crash("deep", 11)["stack"]
        self.assertStack(stack, ("descend", "store"))
        self.assertEqual(symbols(stack).count("descend"), 101)
        self.assertRegex(self.text, r"#1 +descend.*, 100 times\n +#101 dispatch")

    def test_one_thread_of_several(self):
        stack = self.crash("thread", 11)["stack"]
        self.assertEqual(symbols(stack[:2]), ["descend", "work"])

    def test_a_stack_that_is_too_deep_to_keep(self):
        end = self.crash("abyss", 6, lines=28)
        own = [frame for frame in end["stack"] if frame["file"] == str(CRASHES)]
        self.assertStack(own, ("check", "call abort"))
        self.assertIn(len(end["stack"]) + end["omitted_frames"], range(20000, 20020))
        self.assertIn(f"and at least {end['omitted_frames']} more frames", self.text)

    def test_a_handler_that_raises_the_signal_again(self):
        end = self.crash("again", 11)
        self.assertStack(end["stack"], ("descend", "store"))
        self.assertTrue(end["stack_is_at_signal"])

    def test_a_call_into_code_that_has_been_unmapped(self):
        end = self.crash("unmapped", 11)
        self.assertEqual(end["stack"][0]["symbol"], "dispatch_more")
        self.assertIsNone(end["branches"][-1]["to"]["symbol"])
        self.assertIn("where no code is mapped", self.text)

    def test_a_loop_without_a_conditional_branch(self):
        end = self.crash("spin", 14)
        self.assertEqual((end["stack"][0]["symbol"], end["stack_is_at_signal"]), ("spin", False))

    def test_a_crash_after_the_trace_has_stopped(self):
        for option, function, reason in (
            ("--function", "dispatch", "led to code that is not traced"),
            ("--pause-on", "descend", "may have been paused"),
        ):
            self.assertFalse(self.crash("deep", 11, option, function)["stack_is_at_signal"])
            self.assertIn(reason, self.text)

    def slow_calls(self, function, *command, options=()):
        trigger = "--snapshot-on", function, "--slower-than", "100ms"
        self.text = self.auxcap(*RECORD, *trigger, *options, "--", *command, status=None).stderr
        return self.json("summary")["triggers"]

    def test_a_loop_without_calls_in_another_thread(self):
        (slow,) = self.slow_calls("nap", CRASHES, "loop")
        self.assertIn("compute", symbols(slow["meanwhile"][0]["top"]))

    def test_the_inner_call_of_a_recursion(self):
        inner = self.slow_calls("walk", CRASHES, "walk")[0]
        self.assertIn("nap", symbols(inner["top"]))
        self.assertNotIn("compact", symbols(inner["top"]))

    def test_time_outside_a_filter_is_not_called_waiting(self):
        self.slow_calls("serve", CRASHES, "stall", options=["--function", "serve"])
        self.assertIn("or was in code that is not traced", self.text)

    def test_a_call_that_switches_stacks_and_a_crash_after_it(self):
        (slow,) = self.slow_calls("consume", CRASHES, "consume")
        self.assertEqual((slow["resumed"], symbols(slow["top"])[0]), (True, "compact"))
        summary = self.json("summary")
        self.assertStack(summary["end"]["stack"][2:], ("dispatch", "call more"))

    def test_a_call_that_never_returns(self):
        self.assertEqual(self.slow_calls("dispatch", CRASHES, "spin"), [])
        (watched,) = self.json("summary")["watched"]
        self.assertEqual((watched["calls"], watched["unreturned"]), (0, 1))
        self.assertGreater(watched["longest_unreturned"], 9e8)
        self.assertIn("1 call of dispatch did not return", self.text)

    def test_goroutines(self):
        if not shutil.which("go"):
            self.skipTest("there is no Go compiler")
        self.run_program("go", "build", "-o", "program", self.write("program.go", GO))
        (slow,) = self.slow_calls("main.nap", "./program")
        self.assertTrue(slow["resumed"])
        self.assertNotIn("main.busy", symbols(slow["top"]))
        self.assertNotRegex(self.auxcap("convert", "--to", "folded").stdout, "main.nap;.*main.busy")

        # The call grows its goroutine's stack, and so starts twice.
        self.slow_calls("main.large", "./program")
        self.assertEqual(self.json("summary")["watched"][0]["unreturned"], 0)
        self.auxcap(*RECORD, "--snapshot-on", "main.large", "--", "./program")
        self.assertEqual(self.json("summary")["watched"][0]["calls"], 1)

    def test_a_slow_call_of_a_real_program(self):
        trigger = "--snapshot-on", "serve", "--slower-than", "100ms"
        done = self.auxcap("record", "-p", "flight-recorder", *trigger, "--", CRASHES, "stall")
        self.assertTrue(done.stderr.endswith(self.auxcap("summary").stdout))
        slow = max(self.json("summary")["triggers"], key=lambda found: found["instructions"] or 0)
        self.assertEqual((slow["covered"], symbols(slow["top"])[0]), (True, "compact"))
        self.assertGreaterEqual(slow["waited"], 100000000)
        self.assertNotIn("compact", symbols(slow["typical"]["top"]))

    def test_a_command_that_ends_well_fits_on_a_screen(self):
        text = self.auxcap("record", "-e", "soft_pt//", "--", "ls").stderr
        order = (
            "The command exited",
            "Trace: complete",
            "Functions",
            "Threads: ls",
            "First packets",
            "Next",
        )
        self.assertRegex(text, "(?s)^" + ".*\n".join(map(re.escape, order)))
        self.assertLessEqual(text.count("\n"), 24)

    def test_each_part_of_a_split_recording_has_a_row(self):
        script = "kill -USR2 $PPID; while [ ! -e perf.data.2 ]; do :; done"
        text = self.auxcap(
            "record", "-e", "soft_pt//", "-Se", "--split", "--", "sh", "-c", script
        ).stderr
        self.assertRegex(text, r"(?m)^perf.data.1: complete, .* Cause: SIGUSR2")

    def test_json_and_strict(self):
        record = "record", "-e", "soft_pt//", "--json", "--strict"
        done = self.auxcap(*record, "--", "true")
        self.assertEqual((json.loads(done.stdout), done.stderr), (self.json("summary"), ""))
        self.auxcap(*record, "--", "sh", "-c", "exit 7", status=7)
        done = self.auxcap(*record, "--max-size", "8K", "--", "sleep", 60, status=3)
        self.assertEqual(json.loads(done.stdout)["losses"][0]["kind"], "size_limit")
        self.assertFalse(
            json.loads(self.auxcap(*record, "-o", "-", "--", "true", status=125).stdout)["ok"]
        )
