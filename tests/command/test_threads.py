"""Decoding on several threads: the output is that of one, wherever the trace is cut."""
import hashlib
import random
import struct
import subprocess

from support import coresight, perfdata, pmcu, traces
from support.case import AUXCAP, Case


class Threads(Case):
    def digest(self, *arguments):
        done = subprocess.run([AUXCAP, *arguments], cwd=self.scratch, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return hashlib.sha1(done.stdout).digest()

    def assertAlike(self, builder, *streams):
        """The streams are cut into records of many sizes, and interleaved."""
        rng = random.Random(1)
        streams = list(streams)
        while any(streams):
            cpu = rng.choice([cpu for cpu, stream in enumerate(streams) if stream])
            size = rng.choice((1, 13, 4096, 50001, 400000))
            offset = builder.trace(streams[cpu][:size], cpu)
            if rng.random() < 0.1:
                builder.aux(offset, rng.choice((size, size // 2)), perfdata.TRUNCATED, cpu)
            streams[cpu] = streams[cpu][size:]
        self.write("perf.data", builder.as_file())
        for command in (["summary", "--json"], ["dump"], ["dump", "--json", "--cpu", "1"]):
            digests = {self.digest(*command, f"-j{threads}") for threads in (1, 2, 8)}
            self.assertEqual(len(digests), 1, command)

    def test_intel_pt(self):
        swallowed = b"".join(b"\x19" + traces.PSB + traces.TAKEN * 999 for _ in range(400))
        self.assertAlike(
            perfdata.intel_pt(),
            traces.pt_program(1, 700000),
            traces.pt_program(2, 100000, cycles=True),
            swallowed,
            traces.TAKEN * 400000,
        )

    def test_arm_spe(self):
        # What looks like the start of a record is an address, or comes in the middle of one.
        decoy = traces.spe_record(0x1000, traces.LOAD, 7, address=0xB001)
        late_pc = traces.STORE + b"\x00" + traces.spe_record(0x2000, b"", 9, address=0x40)
        self.assertAlike(
            perfdata.arm_spe(), traces.spe_program(1, 700000), decoy * 9000, late_pc * 20000
        )
        self.write("raw", late_pc * 20000)
        operations = self.json("summary", "-j2", "--raw", "arm_spe", "raw")["operations"]
        self.assertEqual(operations["entries"], [{"name": "store", "count": 20000}])

    def test_other_formats(self):
        rng = random.Random(2)
        branches = b"".join(
            struct.pack("<3Q", 0x1000, 0x2000 + rng.randrange(99), 0) + bytes(8 * (n % 50 == 0))
            for n in range(30000)
        )
        self.assertAlike(perfdata.Builder(2, [8]), branches, branches[:999])
        self.assertAlike(perfdata.Builder(6, [8]), rng.randbytes(300000), b"\xff" * 40000)
        self.assertAlike(perfdata.Builder(99, []), rng.randbytes(99999), rng.randbytes(50000))
        builder = perfdata.Builder(7, [8], pmu="hisi_pmcu_sccl1")
        for cpu in range(2):
            builder.trace(pmcu.stream(lambda sample, *_: sample, 1200, [1, 2], 8, 2), cpu)
        self.assertAlike(builder)

    def test_coresight(self):
        rng = random.Random(3)
        recording = coresight.Recording([coresight.etm4(0x10), coresight.etm4(0x12)])
        for size in [3000] * 20 + [100000] * 2:
            atoms = bytes(rng.choices(range(0xC0, 0x100), k=size))
            addresses = b"".join(coresight.address(rng.randrange(1 << 32)) for _ in range(2000))
            trace = coresight.SYNC + addresses + atoms
            recording.fragments(coresight.frames(rng.choice((0x10, 0x12)), trace), cpu=size % 3)
        self.assertAlike(recording)

    def test_a_failed_write_ends_all_threads(self):
        self.write("raw", traces.pt_program(1, 300000))
        with open("/dev/full", "w") as full:
            done = self.auxcap("dump", "-j4", "--raw", "intel_pt", "raw", stdout=full, status=1)
        self.assertIn("No space left", done.stderr)

    def test_the_number_is_checked(self):
        for number in ("0", "9", "two"):
            self.assertIn("from 1 to 8", self.auxcap("dump", "-j", number, status=2).stderr)
