"""Attaching, limits, control, snapshots and repair on this machine's kernel."""

import os
import pty
import re
import resource
import signal
import subprocess
import tarfile

from command.test_record import RecordCase
from support import perfdata
from support.case import AUXCAP, BUILD, WORKLOAD


class ControlCase(RecordCase):
    def background(self, *argv, **options):
        process = subprocess.Popen(list(map(str, argv)), cwd=self.scratch, **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def start(self, *arguments):
        """A recorder that is live, and a function that gives it a command and returns the reply."""
        (ready, ready_end), (commands_end, commands), (replies, replies_end) = (
            os.pipe() for _ in range(3)
        )
        ends = (ready_end, commands_end, replies_end)
        recorder = self.background(
            AUXCAP,
            "record",
            "--ready-fd",
            ready_end,
            "--control",
            f"fd:{commands_end},{replies_end}",
            *arguments,
            pass_fds=ends,
            stderr=subprocess.DEVNULL,
        )
        for fd in ends:
            os.close(fd)
        for fd in (ready, commands, replies):
            self.addCleanup(os.close, fd)
        self.assertEqual(os.read(ready, 99), b"ready\n")
        self.assertEqual(os.read(ready, 99), b"")  # the command has no copy

        def tell(command):
            os.write(commands, command)
            return os.read(replies, 99)

        return recorder, tell


class Targets(ControlCase):
    def test_attaching_gives_symbols_and_leaves_the_target(self):
        target = self.background(
            WORKLOAD, "say", "here", "threads", 2, "spin", 60000, stdout=subprocess.PIPE
        )
        target.stdout.readline()
        self.record("--pid", target.pid, "--max-size", "30K")
        self.assertIsNone(target.poll())
        for perf in self.perfs():
            self.assertRegex(
                perf("report", "--stdio").stdout,
                r"9\d\.\d+% +workload +workload .* busy_loop|100.00%",
            )

    def test_a_thread_has_each_event_once_or_there_is_a_known_gap(self):
        target = self.background(WORKLOAD, "say", "here", "churn", stdout=subprocess.PIPE)
        target.stdout.readline()
        counts = set()
        for _ in range(20):
            # So small a ring loses some of the records that tell who has inherited what.
            done = self.record("-qNm2", "-c", 20000, "--pid", target.pid, "--duration", "30ms")
            if "may have been sampled twice" not in done.stderr:
                counts.add(perfdata.File(self.path).most_events_sampling_a_thread())
        self.assertLessEqual(counts, {0, 1})

    def test_more_descriptors_than_the_soft_limit(self):
        target = self.background(
            WORKLOAD, "threads", 60, "say", "here", "await", "go", stdout=subprocess.PIPE
        )
        for _ in range(60):
            target.stdout.readline()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        done = self.record(
            "--pid",
            target.pid,
            "sh",
            "-c",
            "ulimit -n",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, hard)),
        )
        self.assertEqual(done.stdout, "40\n")
        self.assertEqual(self.json("summary")["records"]["COMM"], 61)

    def test_what_cannot_be_attached_to(self):
        self.assertIn(
            "there is no process 4194303", self.record("--pid", 4194303, status=125).stderr
        )
        self.assertIn("there is no process", self.record("-p", 4194303, status=125).stderr)
        self.assertIn(
            "descriptor 77 is not open", self.record("--ready-fd", 77, "true", status=125).stderr
        )
        self.assertIn(
            "Create it with mkfifo", self.record("--control", "fifo:x", "true", status=125).stderr
        )
        self.assertEqual(os.listdir(self.scratch), [])

    def test_a_limit_ends_the_command_and_gives_0(self):
        script = "trap 'echo terminated; exit 9' TERM; while :; do :; done"
        for limit in (["--duration", "0.5"], ["--max-size", "40K"]):
            self.assertEqual(self.record(*limit, "sh", "-c", script).stdout, "terminated\n")
            self.assertTrue(self.json("summary")["complete"])

    def test_control_in_perfs_words(self):
        recorder, tell = self.start("-e", "cpu-clock:u", "-D", "-1", WORKLOAD, "spin", 60000)
        self.assertEqual([tell(word) for word in (b"ping\n", b"ping\0", b"ping")], [b"ack\n\0"] * 3)
        self.assertEqual([tell(word) for word in (b"snapshot\n", b"dance\n")], [b"error\n\0"] * 2)
        self.assertEqual(tell(b"stop\n"), b"ack\n\0")
        self.assertNotIn("SAMPLE", self.json("summary")["records"])
        self.assertEqual(recorder.wait(), 0)

    def test_the_status_line_is_for_a_terminal(self):
        arguments = ["record", "-e", "cpu-clock:u", "-o", self.path, WORKLOAD, "spin", "60000"]
        pid, terminal = pty.fork()
        if not pid:
            os.execve(AUXCAP, ["auxcap", *arguments], {**os.environ, "TERM": "xterm"})
        screen = b""
        while not re.search(
            rb"\[0:\d\d  [\d.]+ .?i?B  [\d.]+ .?i?B/s  (no loss|\d+ lost)\]", screen
        ):
            screen += os.read(terminal, 999)
        os.kill(pid, signal.SIGTERM)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 143)
        os.close(terminal)
        self.assertNotIn(
            "\033", self.auxcap(*arguments[:5], "--duration", "1.3", *arguments[5:]).stderr
        )


class ForPerf(ControlCase):
    def test_a_pipe(self):
        os.mkfifo(self.scratch / "fifo")
        reader = self.background("sh", "-c", "cat fifo >by_fifo")
        self.record("-o", "fifo", WORKLOAD, "spin", 100)
        reader.wait()
        with open(self.scratch / "by_stdout", "wb") as file:
            done = self.record("-o", "-", WORKLOAD, "say", "hello", "spin", 100, stdout=file)
        self.assertEqual(done.stderr, "hello\n")
        for name in ("by_fifo", "by_stdout"):
            for perf in self.perfs():
                text = perf("script", "-i", "-", input=(self.scratch / name).read_bytes()).stdout
                self.assertEqual(
                    text.count("cpu-clock:u"), self.json("summary", name)["records"]["SAMPLE"]
                )
                self.assertIn("busy_loop", text)

    def test_a_reader_that_leaves(self):
        done = self.run_program(
            "sh",
            "-c",
            f"({AUXCAP} record -e cpu-clock:u -o - {WORKLOAD} spin 900 say alive;"
            " echo $? >&2) | head -c20000 >/dev/null",  # until the command runs
        )
        self.assertRegex(done.stderr, r"(?s)Broken pipe.*125\n$")
        self.assertIn("alive", done.stderr)

    def test_archive_has_the_code_after_it_is_gone(self):
        home = {**os.environ, "HOME": str(self.scratch), "DEBUGINFOD_URLS": ""}
        program = self.write("program", WORKLOAD.read_bytes())
        program.chmod(0o755)
        self.record("-N", program, "spin", 1, env=home)
        self.assertFalse((self.scratch / ".debug").exists())
        self.record(program, "spin", 100, env=home)
        program.unlink()
        (perf,) = self.perfs("6.1")
        self.assertIn("busy_loop", perf("script", env=home).stdout)
        perf("archive", env=home)
        with tarfile.open(self.scratch / "perf.data.tar.bz2") as archive:
            files = {
                re.sub(r"/\w{40}/", "/ID/", m.name): archive.extractfile(m).read()
                for m in archive
                if m.isfile()
            }
        self.assertEqual(files[f"{str(program.resolve())[1:]}/ID/elf"], WORKLOAD.read_bytes())
        vdso = self.write("vdso", next(self.scratch.glob(".debug/*vdso*/*/vdso")).read_bytes())
        self.assertIn("clock_gettime", self.run_program("nm", "-D", vdso).stdout)


class SoftwareSnapshots(ControlCase):
    def setUp(self):
        super().setUp()
        if not (BUILD / "tests/programs/stepper").exists():
            self.skipTest("this build has no soft_pt")

    def branches(self, path):
        for perf in self.perfs():
            text = perf("script", "--itrace=be", "-F", "ip,addr,sym", "-i", path).stdout
            self.assertNotIn("trace error", text)
            yield text

    def test_the_last_moments_before_a_crash(self):
        self.auxcap(
            "record", "-e", "soft_pt//", "-S64K", WORKLOAD, "spin", 200, "mark", "crash", status=139
        )
        self.assertEqual(self.json("summary")["aux_bytes"], 64 << 10)
        for text in self.branches("perf.data"):
            self.assertRegex(text[-20000:], r"(?s)busy_loop.*landmark.*crash")
            self.assertNotIn("__libc_start_main", text)
        for perf in self.perfs():
            perf("inject", "--itrace=i1000il", "--strip", "-i", "perf.data", "-o", "injected")
            self.assertIn("busy_loop", perf("script", "-i", "injected").stdout)

    def test_split(self):
        recorder, tell = self.start("-e", "soft_pt//", "--split", "-S32K", WORKLOAD, "spin", 60000)
        number = 0
        while number < 2 or self.json("summary", f"perf.data.{number}")["aux_bytes"] < 32 << 10:
            self.assertEqual(tell(b"snapshot\n"), b"ack\n\0")
            number += 1
        tell(b"stop\n")
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual(len(os.listdir(self.scratch)), number)
        for text in self.branches(f"perf.data.{number}"):
            self.assertIn("busy_loop", text)
