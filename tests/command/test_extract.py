"""auxcap extract: its files, and what libipt and OpenCSD's trc_pkt_lister make of them."""
import collections
import os
import re
import resource
import shutil

from support import coresight, perfdata, traces
from support.case import BUILD, Case


class ExtractCase(Case):
    def extract(self, recording, status=0):
        if isinstance(recording, perfdata.Builder):
            recording = self.write("perf.data", recording.as_file())
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        self.done = self.auxcap("extract", recording, "-o", "out", status=status)
        self.summary = self.json("summary", recording)
        return {path.name: path.read_bytes() for path in self.scratch.glob("out/*")}


class IntelPt(ExtractCase):
    def assertLibiptAgrees(self):
        rows = [(f"cpu{row['cpu']}", row) for row in self.summary["cpus"]]
        rows += [(f"thread{row['tid']}", row) for row in self.summary["threads"]]
        self.assertTrue(rows)
        for name, row in rows:
            done = self.run_program(BUILD / "tests/bench/libipt_count", f"out/{name}.bin")
            self.assertEqual(done.stdout, f"{sum(row['packets'].values())} packets, 0 errors\n")

    def test_each_cpu_gets_its_stream_without_padding(self):
        builder = perfdata.intel_pt(more_words=[0x200, 0x3C000, 126, 2, 2, 24], config=0xE601)
        builder.features[perfdata.FEATURE_CPUID] = builder.string("GenuineIntel,6,142,10")
        streams = {cpu: traces.pt_program(cpu, 5000, cycles=True) + bytes(8) for cpu in (0, 12)}
        for at in range(0, 5500, 501):
            for cpu, stream in streams.items():
                builder.trace(stream[at : at + 501], cpu)
        files = self.extract(builder)
        self.assertEqual(
            files.pop("ptdump.args"),
            b"--cpu 6/142/10 --mtc-freq 3 --nom-freq 24 --cpuid-0x15.eax 2 --cpuid-0x15.ebx 126\n",
        )
        self.assertEqual(
            {name: data.rstrip(b"\0") for name, data in files.items()},
            {f"cpu{cpu}.bin": stream.rstrip(b"\0") for cpu, stream in streams.items()},
        )
        self.assertLibiptAgrees()

    def test_snapshots_start_at_sync_points_and_gaps_are_listed(self):
        builder = perfdata.intel_pt(snapshots=True)
        trace = traces.PSB + traces.TAKEN * 8
        builder.trace(bytes(range(8)) + trace, cpu=-1)
        builder.trace(bytes(range(8)) + trace, cpu=-1, skip=999)
        files = self.extract(builder)
        self.assertEqual(
            (files["thread100.bin"], files["gaps.txt"]), (trace * 2, b"thread100.bin 0x18\n")
        )

    def test_real_captures(self):
        for name in ("skylake-4.14", "auxsample-ptwrite-5.5"):
            self.extract(self.corpus(f"intel_pt/{name}.data"))
            self.assertLibiptAgrees()

    def test_refusals(self):
        self.assertIn("-o DIR", self.auxcap("extract", status=2).stderr)
        self.assertEqual(self.extract(perfdata.intel_pt(), status=1), {})
        self.assertIn("holds no trace", self.done.stderr)
        builder = perfdata.intel_pt()
        builder.trace(traces.PSB)
        path = self.write("cpu0.bin", builder.as_file())
        self.assertIn("the recording itself", self.auxcap("extract", path, "-o.", status=1).stderr)
        self.assertIn("this directory", self.auxcap("extract", path, "-o", path, status=1).stderr)
        (self.scratch / "out").mkdir()
        (self.scratch / "out/cpu0.bin").symlink_to(self.write("precious", "kept"))
        self.auxcap("extract", path, "-o", "out")
        self.assertEqual((self.scratch / "precious").read_text(), "kept")
        self.assertEqual(path.read_bytes(), builder.as_file())


class Folder(Case):
    def recording(self, cpus, with_gap=False, size=8):
        builder = perfdata.intel_pt(snapshots=with_gap)
        for cpu in cpus:
            for skip in (0, 999)[: 1 + with_gap]:
                builder.trace(traces.PSB + traces.TAKEN * size, cpu, skip=skip)
        return self.write("perf.data", builder.as_file())

    def extract(self, recording, **options):
        self.done = self.auxcap("extract", recording, "-o", "out", **options)
        return {path.name: path.read_bytes() for path in self.scratch.glob("out/*")}

    def test_the_users_files_stay(self):
        own = {"gaps.txt": b"mind the gap\n", "trace.ini": b"[intel_pt]\n", "cpu.bin": b"mine"}
        for name, content in own.items():
            self.write(f"out/{name}", content)
        self.assertLessEqual(own.items(), self.extract(self.recording([0])).items())
        files = self.extract(self.recording([0], with_gap=True))
        self.assertEqual(
            (files["gaps.txt"], files["gaps.txt.old"]), (b"cpu0.bin 0x18\n", own["gaps.txt"])
        )
        self.assertIn("out/gaps.txt.old: renamed, since its name was needed", self.done.stdout)

    def test_another_recordings_files_are_set_aside(self):
        self.write("out/cpu0.bin.old", "older")
        first = self.extract(self.recording([0, 1], with_gap=True))
        second = self.extract(self.recording([0]))
        self.assertEqual(second.pop("cpu0.bin"), traces.PSB + traces.TAKEN * 8)
        self.assertEqual(
            second,
            {
                "cpu0.bin.old": b"older",
                "cpu1.bin.old": first["cpu1.bin"],
                "gaps.txt.old": first["gaps.txt"],
                "ptdump.args": first["ptdump.args"],
            },
        )

    def test_another_familys_files_are_set_aside(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        recording.fragments(coresight.frames(0x10, coresight.SYNC), cpu=0)
        first = self.extract(self.write("perf.data", recording.as_file()))
        self.assertIn("snapshot.ini", first)
        self.assertEqual(
            set(self.extract(self.recording([1]))),
            {"cpu1.bin", "ptdump.args", *(f"{name}.old" for name in first)},
        )

    def test_a_failure_changes_nothing(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        before = self.extract(self.recording([0, 1], with_gap=True))
        large = self.recording([1, 2], size=2000)
        self.assertEqual(self.extract(large, status=1, preexec_fn=limit_size), before)
        self.assertIn("File too large", self.done.stderr)


class CoreSight(ExtractCase):
    def assertOpenCsdAgrees(self, recording):
        if not shutil.which("trc_pkt_lister") and not os.environ.get("CI"):
            self.skipTest("no trc_pkt_lister; run `make deps`")
        buffers = [name for name in self.extract(recording) if name.endswith(".bin")]
        command = self.done.stdout.split("Next: ")[1]
        counts = collections.Counter()
        for name in buffers:
            text = self.run_program("sh", "-c", re.sub(r"\S+\.bin", name, command)).stdout
            counts.update(re.findall(r"(?m)^Idx:\d+; ID:\w+;\t([^ :\[]+)", text))
        theirs, ours = (
            {name: n for name, n in found.items() if not re.search("NOT_?SYNC|EOT|RESERVED", name)}
            for found in (counts, self.summary["packets"])
        )
        self.assertTrue(ours)
        self.assertEqual(theirs, ours)

    def test_frames_of_shared_sinks_and_raw_trace(self):
        recording = coresight.Recording([coresight.etm4(0x10)] * 3)
        trace = coresight.SYNC + coresight.address(1) + b"\xf7\xf8"
        for cpu in range(3):
            recording.announce(cpu, 0x20 + cpu, sink=cpu // 2)
        recording.fragments(coresight.frames(0x20, trace), coresight.frames(0x21, trace), cpu=1)
        recording.fragments(trace, cpu=1, flags=coresight.RAW)
        recording.fragments(trace, trace, cpu=2, flags=coresight.RAW)
        self.assertOpenCsdAgrees(recording)
        self.assertEqual(self.summary["packets"]["I_ASYNC"], 5)

    def test_real_captures(self):
        for name in ("etm4-user", "etm4-kernel", "ete-raw-hwid-v0"):
            self.assertOpenCsdAgrees(self.corpus(f"cs_etm/{name}.data"))
        for name in ("cs_etm3_ptm/TC2/cstrace.bin", "cs_ete/tme_test/session1.bin"):
            tracers, flags = coresight.read_snapshot(self.corpus(name))
            recording = coresight.Recording(tracers)
            recording.fragments(self.corpus(name).read_bytes(), flags=flags)
            self.assertOpenCsdAgrees(recording)
