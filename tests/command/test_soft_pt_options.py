"""soft_pt takes the options of hardware trace: filters, triggers, samples and snapshots."""
import re

from command.test_soft_pt import BEHAVIOURS, PROGRAMS, SoftCase
from support.annotations import Annotations

SCENES = PROGRAMS / "scenes"


class OptionCase(SoftCase):
    def record(self, *arguments, **options):
        return self.auxcap("record", "-q", "-e", "soft_pt//", *arguments, **options)

    def instructions(self):
        """The instructions of each function, on which auxcap and perf must agree."""
        report = self.json("report")
        self.assertEqual(report["decode_errors"], 0)
        for text in self.scripts("--itrace=i1ie", "-F", "ip"):
            self.assertNotIn("error", text)
            self.assertEqual(text.count("\n"), report["instructions"])
        return {r["symbol"]: r["instructions"] for r in report["functions"] if r["instructions"]}

    def calls_of(self, name):
        return sum(r["calls"] for r in self.json("report")["functions"] if r["symbol"] == name)


class Filters(OptionCase):
    def test_they_keep_exactly_their_part_of_the_whole_trace(self):
        self.record(SCENES, "phases")
        whole = {r["symbol"]: r["instructions"] for r in self.json("report")["functions"]}
        for names in (["chosen"], ["helper", "begin_phase"]):
            self.record("--function", ",".join(names), SCENES, "phases")
            self.assertEqual(self.instructions(), {name: whole[name] for name in names})

        self.record("--binary", SCENES, SCENES, "phases")
        in_binary = self.instructions()
        self.assertEqual(in_binary["helper"], whole["helper"])
        self.assertNotIn("_dl_start", in_binary)

    def test_tracestop(self):
        filters = f"filter chosen @ {SCENES}, tracestop end_phase @ {SCENES}"
        self.record("--filter", filters, SCENES, "phases")
        self.assertEqual(self.calls_of("chosen"), 14)

    def test_a_filter_is_a_remedy_for_jit_code(self):
        self.record("--function", "twist", BEHAVIOURS, "self_modifying")
        self.assertEqual(self.json("summary")["losses"], [])
        self.assertEqual(list(self.instructions()), ["twist"])

    def test_resume_and_pause(self):
        self.record("--resume-on", "begin_phase", "--pause-on", "end_phase", SCENES, "phases")
        self.assertEqual(set(self.instructions()), {"begin_phase", "phases", "chosen", "helper"})
        self.assertEqual(self.calls_of("chosen"), 6)

    def test_a_delay(self):
        done = self.record("--delay", "1000s", SCENES, "phases")
        self.assertIn("ended before tracing began", done.stderr)
        self.assertEqual(self.json("summary")["aux_bytes"], 0)


class Triggers(OptionCase):
    def test_a_call(self):
        tid = int(self.record("-S", "--snapshot-on", "stall", SCENES, "server").stdout)
        triggers = Annotations(self.path).triggers
        self.assertEqual([(each.cause, each.tid) for each in triggers], [("call", tid)] * 2)

    def test_a_slow_call_after_one_that_never_returned(self):
        options = ["-S", "--snapshot-on", "serve", "--slower-than", "399ms"]
        tid = int(self.record(*options, SCENES, "server").stdout)
        notes = Annotations(self.path)
        self.assertEqual(notes.watched[-1].calls, 29)
        slowest = max(notes.triggers, key=lambda each: each.duration)
        self.assertEqual((slowest.cause, slowest.tid), ("slow_call", tid))
        self.assertGreater(slowest.duration, 400e6)

        # The trace has a timestamp at both ends of the call, and shows the wait in the kernel.
        dump = self.auxcap("dump").stdout
        times = sorted(int(value, 16) for value in re.findall(r"TSC (0x\w+)", dump))
        start, end = times.index(slowest.time - slowest.duration), times.index(slowest.time)
        steps = [later - time for time, later in zip(times[start:end], times[start + 1 :])]
        self.assertGreater(max(steps), 399e6)


class Crashes(OptionCase):
    def crash(self, *scene):
        done = self.record("-S", SCENES, *scene, status=139)
        return done.stdout, Annotations(self.path).end

    def test_the_crashed_thread_is_kept_among_many(self):
        for worker in (0, 99):
            tid, end = self.crash("crowd", worker)
            self.assertEqual((end.signal, end.tid), (11, int(tid)))
            self.assertEqual(len(self.json("summary")["threads"]), 101)
            for text in self.scripts("--itrace=be", "--tid", end.tid, "-F", "ip,addr,sym"):
                self.assertRegex(text[-200:], r"doomed => +0 \[unknown\]\n$")

    def test_a_wild_return_is_in_the_trace(self):
        for address in ("0x4141414141414141", "0x1000"):
            self.crash("wild_return", address)
            self.assertIn(f"TIP.PGD {address}\n", self.auxcap("dump").stdout[-500:])

    def test_a_stack_overflow(self):
        tid, end = self.crash("overflow")
        self.assertEqual(end.tid, int(tid))
        self.assertGreater(self.calls_of("recurse"), 100)


class Children(OptionCase):
    def test_a_child_that_outlives_the_command(self):
        child = ": >started; until [ -e go ]; do sleep 0.1; done; rm go"
        script = f"({child}) >&- 2>&- & until [ -e started ]; do :; done"
        self.auxcap("record", "-e", "soft_pt//", "--", "sh", "-c", script)
        self.run_program("sh", "-c", ": >go; while [ -e go ]; do sleep 0.1; done")
        self.assertIn("left_running", [note["kind"] for note in self.json("summary")["notes"]])


class Samples(OptionCase):
    def setUp(self):
        super().setUp()
        if self.auxcap("check", "-e", "cpu-clock:u", status=None).returncode:
            self.skipTest("perf events are not permitted")

    def test_they_cannot_be_overwritten(self):
        done = self.auxcap("check", "-e", "soft_pt//", "-e", "cpu-clock:u", "--overwrite", status=1)
        self.assertIn("samples cannot be overwritten", done.stderr)

    def test_those_after_the_last_snapshot_are_kept(self):
        script = "kill -USR2 $PPID; until [ -e perf.data.2 ]; do :; done"
        events = "-e", "soft_pt//", "-e", "cpu-clock:u"
        self.auxcap("record", *events, "-S", "--split", "--", "sh", "-c", script)
        self.assertEqual(self.json("summary", "perf.data.2")["verdict"], "good")

    def test_they_have_the_programs_own_addresses(self):
        self.record("-e", "cpu-clock:u", "-c", 100000, "-g", "sh", "-c", f"{SCENES} busy 60; true")
        for text in self.scripts("--no-itrace", "-G", "-F", "ip,sym,dso"):
            self.assertGreater(text.count(" helper "), 20)
            self.assertNotIn("memfd", text)
            self.assertNotRegex(text, r"(?m)^ *7e80[0-9a-f]{8} ")


class SwitchOutput(OptionCase):
    SOURCE = r"""
        #include <glob.h>
        #include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        long calls;
        void work(void) { calls++; }
        int main(void)
        {
            for (size_t files = 1; files < 4; files++) {
                glob_t found = {0};

                kill(getppid(), SIGUSR2);
                while (found.gl_pathc < files) {
                    for (int i = 0; i < 20000; i++)
                        work();
                    glob("perf.data.*", 0, NULL, &found);
                }
            }
            work();
            printf("%ld", calls);
        }
    """

    def test_the_files_have_every_instruction_once(self):
        self.run_program("gcc", "-o", "program", self.write("a.c", self.SOURCE))
        done = self.auxcap("record", "--strict", "-e", "soft_pt//", "--switch-output", "./program")
        reports = [
            self.json("report", "--strict", part) for part in self.scratch.glob("perf.data.*")
        ]
        rows = [row for each in reports for row in each["functions"] if row["symbol"] == "work"]
        rows.sort(key=lambda row: -row["calls"])
        each_call = round(rows[0]["instructions"] / rows[0]["calls"])
        self.assertEqual(len(reports), 4)
        self.assertEqual(sum(row["instructions"] for row in rows), each_call * int(done.stdout))

    def test_quiet_tells_of_an_earlier_file_that_is_not_good(self):
        self.run_program("gcc", "-o", "program", self.write("a.c", self.SOURCE))
        options = "-q", "--strict", "-e", "soft_pt//", "--switch-output", "--function", "work"
        done = self.auxcap("record", *options, "--resume-on", "printf", "./program", status=3)
        self.assertEqual(done.stderr.count(": empty, "), 3)
