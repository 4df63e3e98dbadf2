"""perf's --overwrite and --switch-output, checked by reading the files with perf."""
import os
import re
import signal
import subprocess
import time

from command.test_control import ControlCase
from support.case import WORKLOAD, machine

SAMPLES = ("-N", "-k", "mono", "-e", "cpu-clock:u", "-c", 100000)
SAMPLE_SIZE = 40  # per thread: the header, the ID, the IP, the task and the time


class SwitchCase(ControlCase):
    def samples(self, path="perf.data"):
        """The time and the function of each sample, on which all versions of perf agree."""
        runs = [perf("script", "--ns", "-F", "time,ip,sym", "-i", path) for perf in self.perfs()]
        self.assertEqual({(done.stdout, done.stderr) for done in runs}, {(runs[0].stdout, "")})
        found = re.findall(r"([\d.]+): +\w+ (\S+)", runs[0].stdout)
        return [(float(when), name) for when, name in found]

    def parts(self):
        return sorted(path.name for path in self.scratch.glob("perf.data.2*"))

    def let_run(self, pid, ticks):
        """A jump of the CPU time counts as one tick, because a hypervisor may have taken it."""

        def used():
            with open(f"/proc/{pid}/stat") as file:
                return int(file.read().rsplit(")", 1)[1].split()[11])

        for _ in range(ticks):
            before = used()
            while used() == before:
                time.sleep(0.003)

    def switch(self, recorder, tell):
        """Returns once the recorder has begun its next file."""
        count = len(self.parts())
        recorder.send_signal(signal.SIGUSR2)
        while len(self.parts()) == count:
            self.assertEqual(tell(b"ping\n"), b"ack\n\0")
        tell(b"ping\n")

    def record_three_parts(self, *options):
        """Returns the time just before each of the two signals, and the samples of each part."""
        target = self.background(WORKLOAD, "say", "here", "spin", 60000, stdout=subprocess.PIPE)
        target.stdout.readline()
        recorder, tell = self.start(*SAMPLES, *options, "--per-thread", "-t", target.pid)
        signals = []
        for _ in range(2):
            self.let_run(target.pid, 10)
            signals.append(time.monotonic())
            self.switch(recorder, tell)
        self.let_run(target.pid, 10)
        tell(b"stop\n")
        if recorder.wait():
            summaries = self.auxcap("summary", *self.parts(), status=None).stdout
            self.fail(f"auxcap exited with {recorder.returncode}:\n{summaries}")
        self.assertEqual(len(self.parts()), 3)
        return signals, [self.samples(name) for name in self.parts()]

    def assertInOrder(self, parts):
        times = [when for part in parts for when, _ in part]
        self.assertEqual(times, sorted(set(times)))
        for part in parts:
            self.assertIn("busy_loop", {name for _, name in part})


class SwitchOutput(SwitchCase):
    def test_each_signal_finishes_a_file(self):
        self.write("perf.data.1", "of another recording")
        # The default ring would lose samples if the recorder stalled for a second.
        signals, parts = self.record_three_parts("--switch-output=signal", "--strict", "-m", "4M")
        self.assertInOrder(parts)
        for number, sent in enumerate(signals):
            self.assertLess(parts[number][0][0], sent)
            self.assertGreater(parts[number + 1][0][0], sent)
        for name in self.parts():
            self.assertRegex(name, r"^perf\.data\.\d{16}$")
            self.assertEqual(self.json("summary", name)["verdict"], "good")
        self.assertEqual(sorted(os.listdir(self.scratch)), ["perf.data.1", *self.parts()])

    def test_a_trace_continues_in_the_next_file(self):
        if not self.json("list")["sources"]:
            self.skipTest("this build has no soft_pt")
        command = ("-N", "-e", "soft_pt//", "--switch-output", WORKLOAD, "spin", 60000)
        recorder, tell = self.start(*command)
        for _ in range(2):
            while (self.scratch / "perf.data").stat().st_size < 100000:
                tell(b"ping\n")
            self.switch(recorder, tell)
        tell(b"stop\n")
        self.assertEqual(recorder.wait(), 0)
        for perf in self.perfs("6.12"):
            text = perf("script", "--itrace=i10000i", "-F", "ip,sym", "-i", self.parts()[1]).stdout
            self.assertIn("busy_loop", text)


class Overwrite(SwitchCase):
    def test_only_the_newest_samples_are_kept(self):
        script = f"exec {WORKLOAD} spin 150"
        self.auxcap("record", *SAMPLES, "--overwrite", "-m", 1, "--per-thread", "sh", "-c", script)
        samples = self.samples()
        self.assertEqual(len(samples), os.sysconf("SC_PAGESIZE") // SAMPLE_SIZE)
        self.assertInOrder([samples])
        for perf in self.perfs():
            self.assertIn("write_backward: 1", perf("evlist", "-v").stdout)
            text = perf("script", "--ns", "-F", "time", "--show-task-events").stdout
            start = float(re.findall(r"([\d.]+): PERF_RECORD_COMM exec: workload", text)[-1])
            self.assertGreater(samples[0][0], start + 0.05)

    def test_samples_of_a_process_that_has_ended_keep_their_symbols(self):
        script = f"{WORKLOAD} spin 20; sleep 0.5"
        self.auxcap("record", *SAMPLES, "--overwrite", "sh", "-c", script)
        self.assertInOrder([self.samples()])
        self.assertEqual(self.json("summary")["events"][0]["samples"], len(self.samples()))

    def test_a_flight_recorder(self):
        _, parts = self.record_three_parts("--overwrite", "--switch-output", "-m", 1)
        self.assertInOrder(parts)
        for part in parts:
            self.assertIn(os.sysconf("SC_PAGESIZE") // SAMPLE_SIZE - len(part), (0, 1))

    def test_switching_drops_no_sample_while_the_ring_has_room(self):
        target = self.background(WORKLOAD, "say", "here", "spin", 60000, stdout=subprocess.PIPE)
        target.stdout.readline()
        options = ("--overwrite", "--switch-output", "-m", "4M", "--per-thread", "-t", target.pid)
        recorder, tell = self.start(*SAMPLES[:-1], 50000, *options)
        for _ in range(15):
            self.let_run(target.pid, 3)
            self.switch(recorder, tell)
        self.let_run(target.pid, 3)  # or the last file would be empty
        tell(b"stop\n")
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual({self.json("summary", name)["verdict"] for name in self.parts()}, {"good"})

    def test_no_sample_is_saved_twice(self):
        self.assertInOrder(self.record_three_parts("--overwrite", "--switch-output")[1])

    def test_for_a_trace_it_means_snapshots(self):
        check = ("check", "--overwrite", "--machine")
        self.assertEqual(self.json(*check, machine("skylake-laptop"))["mode"], "snapshot")
        done = self.auxcap(*check, machine("kunpeng"), "-p", "pmcu", status=1)
        self.assertIn("Leave overwrite out", done.stderr)
