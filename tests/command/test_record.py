"""auxcap record on this machine's kernel, with sampled events."""
import os
import pty
import re
import resource
import shutil
import signal

from support import perfdata
from support.case import ALL_PERFS, AUXCAP, WORKLOAD, Case


class RecordCase(Case):
    def setUp(self):
        super().setUp()
        self.path = self.scratch / "perf.data"
        probe = self.auxcap("record", "-o", "/dev/null", "-e", "cpu-clock:u", "true", status=None)
        if re.search("perf_event_paranoid is|perf_event_open is blocked", probe.stderr):
            self.skipTest("perf events are not allowed here")

    def record(self, *arguments, **options):
        return self.auxcap("record", "-e", "cpu-clock:u", *arguments, **options)

    def in_namespace(self, script):
        if self.run_program("unshare", "-Urm", "true", status=None).returncode:
            self.skipTest("user namespaces are not allowed here")
        return ["unshare", "-Urm", "sh", "-c", script]


class FromPerf(RecordCase):
    def test_the_directory_of_perfs_threads(self):
        for perf in self.perfs():
            for packing in ([], ["-z"]):
                shutil.rmtree(self.scratch / "perf.data", ignore_errors=True)
                options = ["--threads", "-N", "--no-bpf-event", "-e", "cpu-clock:u", *packing]
                perf(
                    "record",
                    "-o",
                    "perf.data",
                    *options,
                    "--",
                    WORKLOAD,
                    "threads",
                    "2",
                    "spin",
                    "50",
                )
                summary = self.json("summary")
                samples = len(perf("script", "-F", "ip").stdout.splitlines())
                self.assertEqual(
                    (summary["verdict"], summary["events"][0]["samples"]), ("good", samples)
                )
        part = max(self.scratch.glob("perf.data/data.*"), key=lambda path: path.stat().st_size)
        part.write_bytes(part.read_bytes() + b"\x09")
        self.assertEqual([loss["kind"] for loss in self.json("summary")["losses"]], ["cut_part"])


class Files(RecordCase):
    def test_perf_reports_symbols(self):
        for options in ([], ["--per-thread"], ["-g", "-c", "200000"]):
            done = self.record(*options, "--", WORKLOAD, "spin", 200)
            samples = self.json("summary")["records"]["SAMPLE"]
            self.assertIn(f"perf.data: {samples} samples", done.stderr)
            for perf in self.perfs(*ALL_PERFS):
                report = perf("report", "--stdio", "--no-children", "-g", "none")
                self.assertRegex(
                    report.stdout, r"(?m)^ +(9\d|100)\.\d+% +workload +workload .* busy_loop"
                )
                self.assertEqual(report.stderr, "")
                self.assertEqual(perf("script", "-G").stdout.count("cpu-clock:u"), samples)

    def test_features_and_build_ids(self):
        self.record("-q", WORKLOAD, "spin", 1)
        notes = self.run_program("readelf", "-n", WORKLOAD).stdout
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        for perf in self.perfs(*ALL_PERFS):
            self.assertIn(f"{build_id} {WORKLOAD}", perf("buildid-list").stdout)
            header = perf("report", "--header-only").stdout
            for part in (
                f"arch : {os.uname().machine}",
                f"os release : {os.uname().release}",
                "name = cpu-clock:u",
                "software = 1",
                "record -e cpu-clock:u -q",
            ):
                self.assertIn(part, header)

    def test_the_topology_is_the_one_that_perf_records(self):
        def topology(perf, path):
            header = perf("report", "--header-only", "-I", "-i", path).stdout
            return re.findall(
                r"(?m)^# (node\d+ cpu list.*|node\d+ meminfo.*?kB| +\d+ \[.*)", header
            )

        self.record("true")
        for perf in self.perfs(*ALL_PERFS):
            perf("record", "-NB", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "theirs", "true")
            theirs = topology(perf, "theirs")
            self.assertEqual(topology(perf, "perf.data")[: len(theirs)], theirs)
            self.assertIn("node0 cpu list", "".join(topology(perf, "perf.data")))
            self.assertIn("Total records", perf("c2c", "report", "--stats").stdout)

    def test_perf_5_10_passes_over_what_it_does_not_know(self):
        self.record(WORKLOAD, "spin", 20)
        with open(self.scratch / "piped", "wb") as file:
            self.record("-o", "-", WORKLOAD, "spin", 20, stdout=file)
        self.assertLessEqual(len(perfdata.File(self.path).attrs[0]), 112)
        for perf in self.perfs("5.10"):
            for command in (["script"], ["report", "--stdio"], ["report", "-D"]):
                for source in ("perf.data", "-"):
                    done = perf(*command, "-i", source, input=(self.scratch / "piped").read_bytes())
                    self.assertEqual(done.stderr, "")
                    self.assertIn("workload", done.stdout)

    def test_no_sample_is_lost_or_repeated_across_wraps(self):
        self.record("-m", "4", "-F", "1000", WORKLOAD, "fork", 2, "spin", 600)
        samples = [record.body for record in perfdata.File(self.path).of_type(perfdata.SAMPLE)]
        self.assertGreater(sum(map(len, samples)), 2 * 16384)
        self.assertEqual(len(set(samples)), len(samples))
        lost = self.json("summary")["lost_records"]
        self.assertAlmostEqual(len(samples) + lost, 1200, delta=600)

    def test_lost_records_are_counted_even_at_the_very_end(self):
        done = self.auxcap("record", "-e", "dummy:u", "-qm1", WORKLOAD, "flood", 1000, "resume")
        summary = self.json("summary")
        self.assertGreaterEqual(summary["records"]["COMM"] + summary["lost_records"], 1000)
        self.assertIn("Loss: the kernel dropped", done.stderr)

    def test_old_file_and_mode(self):
        self.write("perf.data", "earlier")
        self.write("perf.data.old", "oldest")
        self.record("true", umask=0o277)
        self.assertEqual(sorted(os.listdir(self.scratch)), ["perf.data", "perf.data.old"])
        self.assertEqual((self.scratch / "perf.data.old").read_text(), "earlier")
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o600)

    def test_a_link_keeps_its_meaning(self):
        self.path.symlink_to(self.write("disk/big.data", "earlier"))
        self.record("true")
        self.assertTrue(self.path.is_symlink() and self.json("summary")["complete"])
        self.assertEqual((self.scratch / "disk/big.data.old").read_text(), "earlier")

    def test_nothing_is_touched_when_it_cannot_start(self):
        self.write("perf.data", "earlier")
        self.write("perf.data.old", "oldest")
        self.write("plain", "")
        self.write("orphan", "#!/no/such/shell\n").chmod(0o755)
        for arguments, status, message in (
            (["-e", "no-such-event", "touch", "ran"], 125, "has no event"),
            (
                ["-e", "software/config=999/", "touch", "ran"],
                125,
                "cannot open software/config=999/",
            ),
            (["-o", "missing/file", "touch", "ran"], 125, "cannot create it"),
            (["-o", "/dev/full", "touch", "ran"], 125, "No space left"),
            (["no-such-command"], 127, "no such command"),
            (["./plain"], 126, "Permission denied"),
            (["./orphan"], 127, "cannot run"),
        ):
            self.assertIn(message, self.record(*arguments, status=status).stderr)
            self.assertEqual(len(os.listdir(self.scratch)), 4)
            self.assertEqual((self.scratch / "perf.data.old").read_text(), "oldest")
            self.assertEqual(self.path.read_text(), "earlier")

    def test_a_write_error_leaves_a_readable_file_and_the_command_alive(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

        done = self.record(
            "-m", "2", WORKLOAD, "spin", 700, "say", "done", preexec_fn=limit_size, status=125
        )
        self.assertEqual(done.stdout, "done\n")
        self.assertIn("File too large", done.stderr)
        for perf in self.perfs():
            self.assertIn("busy_loop", perf("script").stdout)

    def test_a_killed_recorder_leaves_a_readable_file(self):
        self.record("-m", "2", WORKLOAD, "spin", 400, "kill", 9, status=-9)
        summary = self.json("summary")
        self.assertEqual((summary["complete"], summary["arch"]), (False, os.uname().machine))
        self.assertEqual(
            [(event["name"], event["pmu"]) for event in summary["events"]],
            [("cpu-clock:u", "software"), ("dummy:u", "software")],
        )
        for perf in self.perfs():
            self.assertIn("busy_loop", perf("report", "--stdio").stdout)


class Commands(RecordCase):
    def test_streams_and_status_are_the_commands(self):
        done = self.record("-q", "sh", "-c", "cat; echo err >&2; exit 7", input=b"in", status=7)
        self.assertEqual((done.stdout, done.stderr), ("in", "err\n"))
        self.record("sh", "-c", "kill -SEGV $$", status=139)
        self.record(
            "sh",
            "-c",
            "exit 3",
            status=3,
            preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        )

    def test_the_command_inherits_nothing_of_auxcaps(self):
        def lower_limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000))

        for command in (
            ["ls", "/proc/self/fd"],
            ["cat", "/proc/self/limits"],
            ["grep", "^Sig[BI]", "/proc/self/status"],
        ):
            self.assertEqual(
                self.record(*command, preexec_fn=lower_limit).stdout,
                self.run_program(*command, preexec_fn=lower_limit).stdout,
            )

    def test_stop_signals_finish_the_file(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self.record(
                WORKLOAD,
                "spin",
                50,
                "kill",
                int(number),
                "spin",
                60000,
                status=128 + number,
                preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
            )
            self.assertTrue(self.json("summary")["complete"])

    def test_a_command_that_ignores_the_interrupt_is_terminated(self):
        self.record("sh", "-c", f"trap '' INT; exec {WORKLOAD} kill 2 spin 60000", status=143)

    def test_ctrl_c_on_a_terminal(self):
        pid, terminal = pty.fork()
        if not pid:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.execl(
                AUXCAP,
                "auxcap",
                "record",
                "-e",
                "cpu-clock:u",
                "-o",
                self.path,
                WORKLOAD,
                "spin",
                "20",
                "say",
                "ready",
                "threads",
                "4",
                "spin",
                "60000",
            )
        with open(terminal, "r+b", buffering=0) as screen:
            while b"ready" not in screen.readline():
                pass
            screen.write(b"\x03")
            self.assertIn(b"stopped by SIGINT", screen.readline())
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 130)
        self.assertTrue(self.json("summary")["complete"])
