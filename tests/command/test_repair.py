"""auxcap repair: what it copies, what it says that it changed, and what perf makes of the copy."""
import os
import resource
import signal
import struct
import subprocess

from command.test_record import RecordCase
from support import coresight, perfdata, traces
from support.annotations import Annotations
from support.case import AUXCAP, WORKLOAD, Case


class RepairCase(Case):
    def repair(self, source, **options):
        """The changes that it lists."""
        if isinstance(source, bytes):
            source = self.write("source", source)
        self.copy = self.scratch / "repaired"
        return self.auxcap("repair", source, "-o", self.copy, **options).stderr.splitlines()[1:]

    def trace(self):
        builder = perfdata.intel_pt()
        for _ in range(3):
            builder.trace(traces.PSB + traces.PSBEND + traces.TAKEN * 6)
        return builder


class Changes(RepairCase):
    def test_a_complete_file_keeps_every_section(self):
        builder = self.trace()
        builder.features.update({15: b"", 40: b"a later feature", 200: b"simpleperf's"})
        self.assertEqual(
            self.repair(builder.as_file()), [f"{self.scratch}/source was complete already."]
        )
        self.assertLessEqual(builder.features.items(), perfdata.File(self.copy).features.items())
        self.assertEqual(self.json("summary", self.copy)["verdict"], "good")

    def test_the_pipe_form(self):
        self.assertEqual(
            self.repair(self.trace().as_pipe()),
            [
                "Converted the pipe format to the file format.",
                "Added an index of the 3 AUXTRACE records.",
                "Made 3 feature sections from records.",
            ],
        )

    def test_the_copy_of_a_cut_or_damaged_file_is_not_good(self):
        whole = self.write("whole", self.trace().as_file())
        last = perfdata.File(whole).records[-1].offset
        data = whole.read_bytes()
        for broken in (data[: last + 20], data[:last], data[:last] + bytes(8) + data[last + 8 :]):
            self.assertIn("Noted in the file that records are missing.", self.repair(broken))
            summary = self.json("summary", self.copy)
            self.assertEqual((summary["verdict"], summary["packets"]["PSB"]), ("lossy", 2))
            self.assertEqual([gap.kind for gap in Annotations(self.copy).gaps], ["cut"])

    def test_a_file_that_lacks_only_the_end_of_its_sections_has_no_gap(self):
        self.assertIn("Corrected the header", self.repair(self.trace().as_file()[:-8])[0])
        self.assertEqual(Annotations(self.copy).gaps, [])

    def test_an_index_as_simpleperf_writes_it(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        for _ in range(2):
            recording.fragments(coresight.frames(0x10, coresight.SYNC + b"\xf7"), cpu=0)
        file = perfdata.File(self.write("source", recording.as_file()))
        data = bytearray(file.bytes)
        for record in file.of_type(perfdata.AUXTRACE):
            entry = data.rindex(struct.pack("<2Q", record.offset, 48))
            struct.pack_into("<Q", data, entry + 8, 48 + len(record.payload))
            struct.pack_into("<Q", data, record.offset + 24, 0)
        self.assertEqual(
            self.repair(bytes(data)),
            [
                "Rebuilt the faulty index of the 2 AUXTRACE records.",
                "Gave 2 AUXTRACE records a reference, which perf needs to tell them apart.",
            ],
        )
        for perf in self.perfs():
            self.assertNotIn("I_ASYNC", perf("report", "-D", "-i", "source", status=None).stdout)
            self.assertEqual(perf("report", "-D", "-i", self.copy).stdout.count("I_ASYNC"), 2)

    def test_real_captures(self):
        source = self.corpus("intel_pt/skylake-4.14.data")
        self.assertEqual(self.repair(source), [f"{source} was complete already."])
        self.assertEqual(
            self.json("summary", self.copy)["cpus"], self.json("summary", source)["cpus"]
        )
        self.assertIn(
            "Rebuilt the faulty index", self.repair(self.corpus("cs_etm/etm4-user.data"))[0]
        )
        for perf in self.perfs():
            self.assertEqual(perf("report", "-D", "-i", self.copy).stdout.count("I_ATOM"), 12)

    def test_a_directory_keeps_its_kernel(self):
        self.write("source/data", self.trace().as_pipe())
        self.write("source/kcore_dir/kallsyms", "symbols")
        (self.scratch / "source/kcore_dir/kcore").symlink_to(self.write("private", "secret"))
        self.assertIn("kcore_dir/kcore is left out", self.repair("source")[-1])
        self.assertEqual(os.listdir(self.copy / "kcore_dir"), ["kallsyms"])
        self.assertEqual(self.json("summary", self.copy)["packets"]["PSB"], 3)


class Failures(RepairCase):
    def setUp(self):
        super().setUp()
        self.earlier = {"repaired": b"earlier", "repaired.old": b"oldest"}
        for name, content in self.earlier.items():
            self.write(name, content)

    def outputs(self):
        return {path.name: path.read_bytes() for path in self.scratch.glob("repaired*")}

    def test_the_input_is_never_changed(self):
        for source in self.earlier:
            done = self.auxcap("repair", source, "-o", "./repaired", status=1)
            self.assertIn("would change", done.stderr)
        self.auxcap("repair", status=2)
        self.assertEqual(self.outputs(), self.earlier)

    def test_a_failed_write(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

        self.repair(self.trace().as_file(), status=1, preexec_fn=limit_size)
        self.assertEqual(self.outputs(), self.earlier)

    def test_an_interrupt(self):
        source = self.write("source", self.trace().as_file())
        strace = "strace -o calls -e trace=pwritev -e inject=pwritev:signal=TERM:when=2".split()
        command = [*strace, AUXCAP, "repair", source, "-o", "repaired"]
        self.run_program(*command, status=-signal.SIGTERM, stderr=subprocess.DEVNULL)
        self.assertEqual(self.outputs(), self.earlier)


class KilledPerf(RepairCase, RecordCase):
    def record_and_kill(self, perf, name, *options):
        # On one CPU, the maps are in the ring that the samples fill, and so they reach the file.
        # The sleep lets perf finish its write, so that no record is torn but the test's own.
        cpu = min(os.sched_getaffinity(0))
        steps = ["taskset", "-c", cpu, WORKLOAD, "spin", 400, "call", 200, "kill", 9]
        perf(
            "record",
            "-m2",
            "--no-bpf-event",
            "-e",
            "cpu-clock:u",
            "-o",
            name,
            *options,
            *steps,
            status=-9,
        )

    def assertPerfReads(self, perf, source):
        text = perf("script", "-i", self.copy).stdout
        self.assertIn("busy_loop", text)
        self.assertEqual(
            text.count("cpu-clock:u"), self.json("summary", source)["records"]["SAMPLE"]
        )

    def test_a_file(self):
        for perf in self.perfs():
            self.record_and_kill(perf, "cut")
            with open(self.scratch / "cut", "ab") as file:
                file.write(struct.pack("<IHH", perfdata.SAMPLE, 0, 48) + b"torn")
            before = (self.scratch / "cut").read_bytes()
            self.assertNotIn("busy_loop", perf("script", "-i", "cut", status=None).stdout)
            self.assertEqual(
                self.repair("cut"),
                [
                    "Completed the header, which the recorder never finished.",
                    "Left out the last 12 bytes, which are not whole records.",
                    "Noted in the file that the recorder was killed.",
                ],
            )
            self.assertEqual((self.scratch / "cut").read_bytes(), before)
            self.assertEqual(Annotations(self.copy).end.reason, "killed")
            self.assertEqual(self.json("summary", self.copy)["verdict"], "lossy")
            self.assertPerfReads(perf, "cut")

    def test_the_directory_of_its_threads(self):
        for perf in self.perfs("6.12"):
            self.record_and_kill(perf, "cut", "--threads")
            with open(self.scratch / "cut/data.0", "ab") as file:
                file.write(b"torn")
            self.assertIn("Left out the last 4 bytes", self.repair("cut")[1])
            self.assertPerfReads(perf, "cut")
