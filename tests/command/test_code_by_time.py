"""The summary names the code that a process had at an address at the time when the address ran."""
import subprocess
import tempfile
from pathlib import Path

from support import elf, perfdata
from support.case import Case
from support.traces import LOAD, PSB, PSBEND, ip_packet, spe_record, tsc

EXEC, SWITCH_OUT, MMAP_BUILD_ID = 1 << 13, 1 << 13, 1 << 14
TIME_CONV = 79


class CodeByTime(Case):
    """Two programs have the functions `first` and `second` at one address."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.programs = {}
        for name in ("first", "second"):
            path = cls.programs[name] = Path(folder.name, name)
            command = ["cc", "-xc", "-", "-nostdlib", "-static", "-Wl,--build-id", "-e", name]
            source = f"void {name}(void) {{}}"
            subprocess.run([*command, "-o", path], input=source, text=True, check=True)
        (cls.address,) = {elf.address_of(path, name) for name, path in cls.programs.items()}

    def map(self, builder, name, time, pid=100, path=None):
        program, builder.time = self.programs[name], time
        start, size, offset = elf.code_segment(program)
        body = builder.pack(
            "ii3QB3x20s2I", pid, pid, start, size, offset, 20, elf.build_id(program), 5, 2
        )
        body += builder.string(str(path or program))[4:]
        builder.add_from_kernel(perfdata.MMAP2, body, tid=pid, misc=MMAP_BUILD_ID)

    def exec(self, builder, name, time, pid=100):
        builder.time = time
        comm = builder.pack("ii8s", pid, pid, name.encode())
        builder.add_from_kernel(perfdata.COMM, comm, tid=pid, misc=EXEC)
        self.map(builder, name, time + 1, pid)

    def switch(self, builder, pid, start, end):
        for builder.time, misc in ((start, 0), (end, SWITCH_OUT)):
            builder.add_from_kernel(perfdata.SWITCH, b"", tid=pid, misc=misc)

    def calls(self, count, start, end=None):
        trace = PSB + tsc(start) + PSBEND + ip_packet(self.address) * count
        return trace + (tsc(end) if end else b"")

    def counts(self, builder, table="targets"):
        self.summary = self.json("summary", self.write("perf.data", builder.as_file()))
        rows = self.summary["events"][0][table] if table == "functions" else self.summary[table]
        return {entry["symbol"]: entry["count"] for entry in rows["entries"]}

    def test_exec(self):
        builder = perfdata.intel_pt()
        self.exec(builder, "first", 10)
        self.exec(builder, "second", 50)
        builder.trace(self.calls(3, 20, 40) + self.calls(2, 60), cpu=-1)
        self.assertEqual(self.counts(builder), {"first": 3, "second": 2})
        self.assertEqual(
            [target["symbol"] for target in self.summary["last_targets"]],
            ["first"] * 3 + ["second"] * 2,
        )

    def test_a_library_at_the_address_of_a_closed_one(self):
        builder = perfdata.intel_pt()
        for name, time in (("first", 10), ("second", 50), ("first", 90)):
            self.map(builder, name, time)
        builder.trace(self.calls(1, 20, 40) + self.calls(2, 60, 80) + self.calls(4, 95), cpu=-1)
        self.assertEqual(self.counts(builder), {"first": 5, "second": 2})

    def test_trace_that_can_lie_on_either_side_of_a_change_gets_no_name(self):
        builder = perfdata.intel_pt()
        self.exec(builder, "first", 10)
        self.exec(builder, "second", 50)
        builder.trace(self.calls(3, 20) + self.calls(2, 60), cpu=-1)
        self.assertEqual(self.counts(builder), {None: 3, "second": 2})

    def test_a_child_keeps_the_code_that_its_parent_replaces(self):
        builder = perfdata.intel_pt()
        self.exec(builder, "first", 10)
        builder.time = 20
        builder.add_from_kernel(perfdata.FORK, builder.pack("4iQ", 200, 100, 200, 100, 20))
        self.exec(builder, "second", 30)
        builder.trace(self.calls(3, 60), cpu=-1, tid=200)
        builder.trace(self.calls(2, 60), cpu=-1, tid=100)
        self.assertEqual(self.counts(builder), {"first": 3, "second": 2})

    def test_two_builds_at_one_path(self):
        path = self.write("program", self.programs["second"].read_bytes())
        first = elf.build_id(self.programs["first"]).hex()
        self.write(
            f"home/.debug/.build-id/{first[:2]}/{first[2:]}/elf",
            self.programs["first"].read_bytes(),
        )
        builder = perfdata.intel_pt()
        self.map(builder, "first", 10, 100, path)
        self.map(builder, "second", 10, 200, path)
        builder.trace(self.calls(3, 60), cpu=-1, tid=100)
        builder.trace(self.calls(2, 60), cpu=-1, tid=200)
        data = self.write("perf.data", builder.as_file())
        for home, name in ((self.scratch / "home", "first"), (self.scratch / "other", None)):
            entries = self.json("summary", data, env={"HOME": str(home)})["targets"]["entries"]
            self.assertEqual([entry["symbol"] for entry in entries], [name, "second"])

    def share_a_cpu(self, builder):
        self.exec(builder, "first", 1, 100)
        self.exec(builder, "second", 1, 200)
        for pid, start in ((100, 10), (200, 30), (100, 50)):
            self.switch(builder, pid, start, start + 10)

    def test_context_switches_divide_a_cpus_trace(self):
        builder = perfdata.intel_pt()
        self.share_a_cpu(builder)
        builder.trace(self.calls(1, 11) + self.calls(2, 31) + self.calls(4, 51))
        self.assertEqual(self.counts(builder), {"first": 5, "second": 2})

    def test_spe_records(self):
        builder = perfdata.arm_spe()
        builder.add(TIME_CONV, builder.pack("3Q", 0, 1, 0))
        self.share_a_cpu(builder)
        builder.trace(
            b"".join(spe_record(self.address, LOAD, 4, time=t) for t in (11, 31, 32, 51, 52))
        )
        self.assertEqual(self.counts(builder, "instructions"), {"first": 3, "second": 2})

    def test_samples(self):
        builder = perfdata.Builder(None, [])
        self.exec(builder, "first", 10)
        self.exec(builder, "second", 50)
        for builder.time in (20, 30, 49, 52, 70):
            builder.sample(self.address)
        self.assertEqual(self.counts(builder, "functions"), {"first": 3, "second": 2})
