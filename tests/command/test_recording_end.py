"""How a recording ends, and what its file then stores. The tests read the bytes themselves."""
import errno
import fcntl
import os
import resource
import signal
import subprocess

from command.test_record import RecordCase
from support import annotations
from support.annotations import End
from support.case import AUXCAP, WORKLOAD, strace_environment


class Ends(RecordCase):
    def end(self, name="perf.data"):
        return annotations.Annotations(self.scratch / name).end

    def test_the_commands_end(self):
        self.record("sh", "-c", "exit 7", status=7)
        self.assertEqual(self.end(), End("exit", status=7))
        self.record("sh", "-c", "kill -SEGV $$", status=139)
        self.assertEqual(self.end()._replace(tid=-1), End("signal", signal=signal.SIGSEGV))

    def test_a_signal_to_auxcap(self):
        self.record(WORKLOAD, "kill", 15, "spin", 60000, status=143)
        self.assertEqual(self.end(), End("stopped", signal=signal.SIGTERM))

    def test_limits(self):
        self.record("--duration", "10ms", WORKLOAD, "spin", 60000)
        self.assertEqual(self.end(), End("limit", limit="duration"))
        self.record("--max-size", "4K", WORKLOAD, "spin", 60000)
        self.assertEqual(self.end(), End("limit", limit="size"))

    def test_a_write_error(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

        self.record("-c", 100000, WORKLOAD, "spin", 100, preexec_fn=limit_size, status=125)
        self.assertEqual((self.end().reason, self.end().error), ("write_error", errno.EFBIG))

    def test_a_full_disk(self):
        (self.scratch / "disk").mkdir()
        for event in [
            "cpu-clock:u",
            *(source["name"] + "//" for source in self.json("list")["sources"]),
        ]:
            record = f"{AUXCAP} record -Ne {event} -o disk/out {WORKLOAD} spin 800 say done"
            script = (
                f"mount -t tmpfs -o size=64k none disk; {record}; echo $?; cp disk/out perf.data"
            )
            done = self.run_program(*self.in_namespace(script))
            self.assertEqual(done.stdout, "done\n125\n")
            self.assertNotIn("killed", done.stderr)
            self.assertEqual((self.end().reason, self.end().error), ("write_error", errno.ENOSPC))
            self.assertIn("No space left", self.auxcap("summary", "--strict", status=3).stdout)

    def test_a_kill_outlasts_repair(self):
        self.record(WORKLOAD, "kill", 9, status=-9)
        self.auxcap("repair", "perf.data", "-o", "repaired")
        self.assertEqual((self.end(), self.end("repaired")), (End("killed"), End("killed")))

    def test_a_pipe(self):
        for steps, status, end in (
            ([], 0, End("exit", status=0)),
            (["kill", 9], -9, End("killed")),
        ):
            with open(self.scratch / "piped", "wb") as piped:
                self.record("-o", "-", WORKLOAD, "spin", 20, *steps, stdout=piped, status=status)
            self.assertEqual(self.end("piped"), end)
            for perf in self.perfs():
                perf("script", "-i", "piped")

    def test_the_thread_of_a_crash_is_named_only_if_it_is_known(self):
        done = self.record("sh", "-c", "echo $$; kill -SEGV $$", status=139)
        self.assertEqual(self.end().tid, int(done.stdout))
        self.record(WORKLOAD, "threads", 1, "crash", status=139)
        self.assertEqual(self.end(), End("signal", signal=signal.SIGSEGV))

    def test_the_crash_of_an_attached_process(self):
        """The test reaps the process only afterwards, so that every kernel still has its status."""
        with subprocess.Popen([WORKLOAD, "await", self.scratch / "go", "crash"]) as target:
            self.record("--pid", target.pid, "--", "sh", "-c", "touch go; exec sleep 60")
        self.assertEqual(self.end(), End("signal", signal=signal.SIGSEGV, tid=target.pid))

    def test_a_stop_signal_ends_the_wait_for_a_stalled_reader(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            reader, writer = os.pipe()
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
            done = self.record(
                *("-o", "-", "-c", 50000, WORKLOAD, "spin", 100, "kill", int(number)),
                stdout=writer,
                status=125,
                preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
            )
            self.assertIn("the program that reads the pipe has stopped reading", done.stderr)
            self.assertTrue(os.get_blocking(writer))
            os.close(reader)
            os.close(writer)


class Gaps(RecordCase):
    def test_tasks_that_per_thread_does_not_follow(self):
        for steps, gaps in (
            (["threads", 3], [("untraced_thread", 3)]),
            (["fork", 2], [("untraced_process", 2)]),
            ([], []),
        ):
            self.record("--per-thread", WORKLOAD, *steps, "spin", 20)
            stored = annotations.Annotations(self.path).gaps
            self.assertEqual([(gap.kind, gap.count) for gap in stored], gaps)
            self.assertEqual(self.json("summary")["verdict"] == "good", not gaps)

    def test_threads_that_start_while_per_thread_attaches(self):
        """strace holds auxcap up each time that it has listed the threads."""
        environment = strace_environment()
        for steps, is_missed in ((["churn"], True), (["spin", "60000"], False)):
            with subprocess.Popen(
                [WORKLOAD, "say", "up", *steps], stdout=subprocess.PIPE
            ) as target:
                target.stdout.readline()
                strace = (
                    f"strace -o calls -P /proc/{target.pid}/task -e inject=close:delay_exit=200000"
                )
                record = f"record -Nqm1 -e dummy:u --per-thread --pid {target.pid} true"
                try:
                    self.run_program(*strace.split(), AUXCAP, *record.split(), env=environment)
                finally:
                    target.kill()
            kinds = [gap.kind for gap in annotations.Annotations(self.path).gaps]
            self.assertEqual("missed_threads" in kinds, is_missed)

    def test_a_pipe_has_no_summary_and_so_warns(self):
        done = self.record("--per-thread", "-o", "-", WORKLOAD, "threads", 1, "nap")
        self.assertIn("new threads were not recorded", done.stderr)


class TakenOutput(RecordCase):
    def record_while(self, command, **options):
        return self.record("sh", "-c", f"{WORKLOAD} spin 30; {command}; exit 3", **options)

    def assertIsTheRecording(self, name, done):
        summary = self.json("summary", name)
        self.assertEqual((summary["verdict"], summary["end"]["status"]), ("good", 3))
        self.assertIn(f"{name}: {summary['records']['SAMPLE']} samples", done.stderr)
        self.assertEqual((self.scratch / name).stat().st_mode & 0o777, 0o600)

    def test_a_removed_file_is_saved_again(self):
        self.assertIsTheRecording("perf.data", self.record_while("rm perf.data", status=3))

    def test_a_replaced_file_is_saved_beside_the_other(self):
        done = self.record_while("rm perf.data; echo other >perf.data", status=3)
        (saved,) = self.scratch.glob("perf.data.saved-*")
        self.assertIsTheRecording(saved.name, done)
        self.assertEqual(self.path.read_text(), "other\n")

    def test_another_recorder_renames_the_file(self):
        done = self.record_while(f"{AUXCAP} record -qe dummy:u true", status=3)
        self.assertIsTheRecording("perf.data.old", done)
        self.assertEqual(self.json("summary")["end"]["status"], 0)

    def test_a_file_that_cannot_be_saved_is_a_failure(self):
        self.assertIn("overwrote the file", self.record_while(": >perf.data", status=125).stderr)
        (self.scratch / "folder").mkdir()
        done = self.record("-o", "folder/perf.data", "rm", "-r", "folder", status=125)
        self.assertIn("cannot be saved again", done.stderr)


class FlightRecorder(RecordCase):
    def setUp(self):
        super().setUp()
        if "soft_pt" not in self.auxcap("list").stdout:
            self.skipTest("this build has no soft_pt")

    def test_a_crash_that_a_shell_reports_gets_a_snapshot(self):
        first = "kill -USR2 $PPID; until [ -e perf.data.2 ]; do sleep 0.01; done"
        for command, status, causes in (("crash", 139, ["end"]), ("nap", 0, [])):
            script = f"{first}; {WORKLOAD} {command}; exit $?"
            self.auxcap("record", "-qe", "soft_pt//", "--split", "sh", "-c", script, status=status)
            parts = [
                annotations.Annotations(path) for path in sorted(self.scratch.glob("perf.*.?"))
            ]
            self.assertEqual([part.triggers[0].cause for part in parts], ["signal", *causes])
            self.assertEqual(parts[-1].end, End("exit", status=status))

    def test_the_file_does_not_grow_while_nothing_happens(self):
        size = "sleep 0.3; stat -c %s perf.data"
        script = f"{size}; {WORKLOAD} swarm 20; {size}"
        done = self.auxcap("record", "-qe", "soft_pt//", "-S", "sh", "-c", script)
        before, after = done.stdout.split()
        self.assertEqual(before, after)
