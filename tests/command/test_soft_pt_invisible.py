"""soft_pt changes nothing for the program: not by signals, limits, attaching, or being killed."""
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

from command.test_soft_pt import PROGRAMS, RECORD, SoftCase
from support.case import AUXCAP

MIXER = PROGRAMS / "mixer"
SCENES = PROGRAMS / "scenes"
NOBODY = 65534

# `make test-soft-pt` raises these.
SEEDS = int(os.environ.get("SOFT_PT_SEEDS", 2))
KILLS = int(os.environ.get("SOFT_PT_KILLS", 4))


class UserCase(SoftCase):
    def users(self):
        """The options for running as this user and, if that is root, as an ordinary user too."""
        for program in (AUXCAP, MIXER, SCENES):
            shutil.copy(program, self.scratch)
        self.scratch.chmod(0o777)
        yield {}
        if os.geteuid() == 0:
            for name in self.scratch.glob("perf.data*"):
                name.unlink()
            environment = {**os.environ, "HOME": str(self.scratch)}
            yield {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": environment}

    def output(self, *command, **options):
        return self.run_program(*command, **options).stdout

    def traced_output(self, *command, **options):
        return self.output("./auxcap", *RECORD[1:], *command, **options)

    def start(self, *command, **options):
        process = subprocess.Popen(
            list(map(str, command)), cwd=self.scratch, stdout=subprocess.PIPE, text=True, **options
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        self.addCleanup(process.stdout.close)
        return process


class Differential(UserCase):
    def test_random_mixes(self):
        for number, user in enumerate(self.users()):
            for seed in range(number * SEEDS, (number + 1) * SEEDS):
                with self.subTest(seed=seed):
                    command = ["./mixer", seed, 40]
                    self.assertEqual(
                        self.traced_output(*command, **user), self.output(*command, **user)
                    )
                    files = {gap["file"] for gap in self.json("report")["gaps"]}
                    self.assertLessEqual(files, {"//anon"})
                    kinds = {loss["kind"] for loss in self.json("summary")["losses"]}
                    self.assertLessEqual(kinds, {"jit_code"})

    def test_killing_auxcap_changes_nothing(self):
        rng = random.Random(1)
        for seed in range(KILLS):
            with self.subTest(seed=seed):
                expected = self.output(MIXER, seed, 30)
                recorder = self.start(*RECORD, MIXER, seed, 30, stderr=subprocess.DEVNULL)
                lines = rng.randrange(1, expected.count("\n"))
                seen = "".join(recorder.stdout.readline() for _ in range(lines))
                time.sleep(rng.random() / 200)
                recorder.kill()
                self.assertEqual(seen + recorder.stdout.read(), expected)


class Limits(UserCase):
    def test_mlockall_counts_only_the_programs_memory(self):
        for user in self.users():
            # The program has about 3.5 MiB, and soft_pt more than 1 MiB.
            for kib in (1024, 4096):
                command = ["./scenes", "lock_memory", kib]
                expected = self.output(*command, **user)
                self.assertEqual(self.traced_output(*command, **user), expected)
                if user:
                    self.assertEqual(expected == "locked\n", kib == 4096)

    def test_an_address_space_limit_is_inherited_unchanged(self):
        script = "ulimit -v 9000; sh -c 'ulimit -v; ulimit -Hv'"
        for user in self.users():
            self.assertEqual(self.traced_output("sh", "-c", script, **user), "9000\n9000\n")
            self.assertEqual(self.json("summary")["losses"], [])

    def test_many_mappings(self):
        self.assertEqual(self.trace(SCENES, "many_mappings", 2000).stdout, "2000\n")
        self.assertGreater(self.json("summary")["records"]["MMAP2"], 2000)

    def test_a_newline_in_the_programs_name(self):
        shutil.copy(SCENES, self.scratch / "two\nlines")
        self.trace("./two\nlines", "phases")
        calls = {row["symbol"]: row["calls"] for row in self.json("report")["functions"]}
        self.assertEqual(calls["chosen"], 30)

    def test_no_tracer_is_attached(self):
        self.assertEqual(self.trace("grep", "TracerPid", "/proc/self/status").stdout[-3:], "\t0\n")


class JobControl(UserCase):
    def test_signals_to_the_group_are_the_commands(self):
        self.trace(SCENES, "signal_group", start_new_session=True)
        self.assertDecodes("chosen")

    def test_a_script_that_ends_its_own_children(self):
        script = "trap '' TERM; kill 0; sleep 0.3; exit 3"
        self.trace("sh", "-c", script, start_new_session=True)
        self.assertEqual(self.json("summary")["end"]["reason"], "exit")

    def test_auxcap_stops_only_after_the_command(self):
        recorder = self.start(*RECORD, SCENES, "pager", preexec_fn=os.setpgrp)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        os.killpg(recorder.pid, signal.SIGTSTP)
        status = os.waitpid(recorder.pid, os.WUNTRACED)[1]
        self.assertEqual(os.WSTOPSIG(status), signal.SIGTSTP)
        self.assertEqual(recorder.stdout.readline(), "restored\n")
        os.killpg(recorder.pid, signal.SIGCONT)
        self.assertEqual((recorder.stdout.read(), recorder.wait()), ("continued\n", 0))


class Attach(UserCase):
    def start_daemon(self, **user):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if (user or os.geteuid()) and scope.exists() and int(scope.read_text()):
            self.skipTest("Yama forbids attaching")
        daemon = self.start("./scenes", "daemon_loop", stdin=subprocess.PIPE, **user)
        self.addCleanup(daemon.stdin.close)
        self.answers = 1
        self.assertEqual(daemon.stdout.readline(), "1 1 -1\n")
        return daemon

    def ask(self, daemon):
        os.write(daemon.stdin.fileno(), b"x")
        self.answers += 1
        self.assertEqual(daemon.stdout.readline(), f"{self.answers} 1 -1\n")

    def attach(self, *target, **user):
        reply, replies = os.pipe()
        commands, command = os.pipe()
        recorder = self.start(
            *("./auxcap", *RECORD[1:-1], *target, f"--control=fd:{commands},{replies}"),
            pass_fds=(commands, replies),
            **user,
        )
        os.close(commands)
        os.close(replies)
        os.write(command, b"ping\n")
        self.assertTrue(os.read(reply, 99))
        self.addCleanup(os.close, reply)
        self.addCleanup(os.close, command)
        return recorder

    def stop(self, recorder):
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(), 0)

    def finish(self, daemon):
        self.ask(daemon)
        daemon.stdin.close()
        self.assertEqual((daemon.stdout.read(), daemon.wait()), ("wrote 1048576\n", 0))

    def calls_of(self, name):
        report = self.json("report")
        self.assertEqual(report["decode_errors"], 0)
        return sum(row["calls"] for row in report["functions"] if row["symbol"] == name)

    def test_the_process_runs_on_as_before(self):
        for user in self.users():
            daemon = self.start_daemon(**user)
            # The second recording finds all threads still waiting in the first one's runtime.
            for requests in (3, 2):
                recorder = self.attach("--pid", daemon.pid, **user)
                for _ in range(requests):
                    self.ask(daemon)
                self.stop(recorder)
                self.assertEqual(self.calls_of("chosen"), requests)
                self.assertEqual(self.calls_of("count"), requests)
            self.finish(daemon)

    def test_the_process_outlives_auxcap(self):
        next(self.users())
        daemon = self.start_daemon()
        for _ in range(2):
            recorder = self.attach("--pid", daemon.pid)
            self.ask(daemon)
            recorder.kill()
            recorder.wait()
            self.ask(daemon)
        self.finish(daemon)

    def test_one_thread(self):
        next(self.users())
        daemon = self.start_daemon()
        (writer,) = {int(name) for name in os.listdir(f"/proc/{daemon.pid}/task")} - {daemon.pid}
        recorder = self.attach("-t", writer)
        self.finish(daemon)
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual([row["tid"] for row in self.json("summary")["threads"]], [writer])

    def test_a_second_recording_is_refused(self):
        next(self.users())
        daemon = self.start_daemon()
        recorder = self.attach("--pid", daemon.pid)
        self.ask(daemon)
        done = self.auxcap(*RECORD[1:-1], "-o", "second", "--pid", daemon.pid, status=125)
        self.assertIn("another recording", done.stderr)
        self.stop(recorder)
        self.finish(daemon)
