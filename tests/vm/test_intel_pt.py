"""Recording Intel PT: what the driver is given, and that all it gives arrives."""
import collections
import json
import re
import struct

from support import perfdata
from vm.numbers import PT, Sequences
from vm.scenario import X86_KERNELS, on_kernels, script


class Numbers(Sequences):
    """The model's PTW packets, as auxcap and as perf find them."""

    def numbered(self):
        """The offset and number of each packet, by CPU; -1 for a thread."""
        streams = collections.defaultdict(list)
        for packet in self.packets(self.path):
            if packet["name"] == "PTWRITE":
                streams[packet.get("cpu", -1)].append(
                    (packet["offset"], int(packet["payload"], 16))
                )
        return streams

    def assertNumbersComplete(self):
        streams = self.numbered()
        self.assertTrue(streams)
        for packets in streams.values():
            self.assertCountsUp([number for _, number in packets])

    def assertPerfDecodesAll(self):
        """perf's real decoder, which needs the sideband, finds each number in order."""
        ours = {cpu: [n for _, n in packets] for cpu, packets in self.numbered().items()}
        for perf in self.perfs():
            done = perf("script", "--itrace=we", "-fi", self.path)
            theirs = collections.defaultdict(list)
            for line in done.stdout.splitlines():
                self.assertRegex(line, r"^ *workload .* ptwrite")
                cpu = re.search(r"\[(\d+)\]", line)
                theirs[int(cpu[1]) if cpu else -1].append(
                    int(re.search(r"payload: (\S+)", line)[1], 16)
                )
            self.assertEqual(theirs.keys(), ours.keys())
            for cpu in ours:
                self.assertSameLines(theirs[cpu], ours[cpu])
            # The guest's kernel is not the one that runs here.
            self.assertEqual(re.sub(r"No kallsyms or vmlinux .*\n", "", done.stderr), "")

    def assertGapsReported(self, count):
        """Numbers are missing only where the file says that a ring was full."""
        self.assertGreaterEqual(self.assertEveryGapIsReported(PT), count)
        self.assertPerfLists(
            PT, [number for packets in self.numbered().values() for _, number in packets]
        )
        self.assertIn("Loss: a trace buffer was full", self.stderr)


@on_kernels(*X86_KERNELS)
class Configuring(Numbers):
    @script(
        """
        cat >fast.ini <<EOF
        [record]
        scope = user
        aux_size = 256K

        [cpum_sf]
        [intel_pt]
        psb_period = 1
        cyc = on
        cyc_thresh = max
        ptw
        EOF
        auxcap check -p fast.ini --json >plan
        auxcap record -p fast.ini -- workload trace 50000
    """
    )
    def test_driver_gets_the_profile(self):
        self.assertStatus(0)
        config = 0x0100F603 | 5 << 19
        self.assertEqual(
            [(o.cpu, o.error, o.config, o.user, o.kernel) for o in self.opens],
            [(0, 0, config, 1, 0), (1, 0, config, 1, 0)],
        )
        self.assertEqual([ring.size for ring in self.rings], [256 << 10] * 2)
        planned = [
            (e["type"], int(e["config"], 16)) for e in json.loads(self.text("plan"))["events"]
        ]
        self.assertEqual(planned, [struct.unpack_from("<I4xQ", attr) for attr in self.file.attrs])
        self.assertIn("tracing with intel_pt (fast.ini:6)", self.stderr)
        self.assertNoLoss()
        self.assertPerfDecodesAll()

    @script("auxcap record -- workload cpu 0 trace 20000 cpu 1 trace 20000")
    def test_defaults(self):
        self.assertStatus(0)
        self.assertEqual({(o.config, o.user, o.kernel) for o in self.opens}, {(0x300E601, 1, 1)})
        self.assertEqual([ring.size for ring in self.rings], [4 << 20] * 2)
        kind, _, _, _, _, *words = self.file.info()
        self.assertEqual(
            (kind, words), (1, [1, 0x400, 0x800, 3, 0, 1, 0x200, 0x3C000, 100, 2, 2, 20, 0, 0])
        )
        self.assertTrue(self.file.of_type(perfdata.SWITCH_CPU_WIDE))
        names = b" ".join(record.body for record in self.file.of_type(perfdata.MMAP))
        self.assertIn(b"[kernel.kallsyms]_text", names)
        self.assertIn(b"[fake_trace]", names)
        self.assertNoLoss()
        self.assertPerfDecodesAll()
        for perf in self.perfs():
            perf("script", "--itrace=w", "-F", "ip,addr", "-fi", self.path)  # needs the index

    @script("auxcap record -e intel_pt/noretcomp/k -- workload trace 2000")
    def test_kernel_alone(self):
        self.assertStatus(0)
        self.assertEqual({(o.config, o.user, o.kernel) for o in self.opens}, {(0x300EE01, 0, 1)})

    @script(
        """
        echo precious >perf.data
        auxcap record -e intel_pt/psb_period=9,pwr_evt/ -- touch ran
    """
    )
    def test_bad_settings_never_reach_the_driver(self):
        self.assertStatus(125)
        self.assertIn("Invalid psb_period for intel_pt. Valid values are: 0-5", self.stderr)
        self.assertIn("pwr_evt needs power event trace", self.stderr)
        self.assertEqual(self.opens, [])
        self.assertEqual(self.text("perf.data"), "precious\n")
        self.assertFalse((self.folder / "ran").exists())

    @script(
        """
        echo precious >second.data
        auxcap record -q -- auxcap record -o second.data -- touch ran
    """
    )
    def test_busy_pmu_touches_nothing(self):
        self.assertStatus(125)
        self.assertIn("allows only one user at a time", self.stderr)
        self.assertEqual(self.text("second.data"), "precious\n")
        self.assertFalse((self.folder / "ran").exists())

    @script(
        """
        auxcap record -- workload trace 5000 2>default
        auxcap record -q -- workload trace 5000 2>quiet
        auxcap record --dump=3 -- workload trace 5000 2>three
        auxcap record -v --dump=all -- workload trace 5000 2>all
    """
    )
    def test_quick_look(self):
        self.assertEqual(self.stdout + self.text("quiet"), "")
        summary = self.json("summary", self.path)
        for name, count in (
            ("default", 10),
            ("three", 3),
            ("all", sum(summary["packets"].values())),
        ):
            shown = re.findall(r"(?m)^\.  [0-9a-f]{8}:.{50}(?!PAD)", self.text(name))
            self.assertEqual(len(shown), count)
        for cpu in summary["cpus"]:
            self.assertRegex(
                self.text("all"),
                rf"(?m)^ +{cpu['cpu']} +{cpu['aux_bytes']} +"
                rf"{sum(cpu['packets'].values())} +0( |$)",
            )
        self.assertIn("No loss was reported", self.text("all"))


@on_kernels(*X86_KERNELS)
class Draining(Numbers):
    @script(
        "auxcap record -e intel_pt//u -m ,16K -- workload cpu 0 trace 200000 cpu 1 trace 200000"
    )
    def test_wraps_and_odd_sizes(self):
        self.assertStatus(0)
        self.assertTrue(all(ring.bytes > 10 * ring.size for ring in self.rings))
        self.assertGreater(len({chunk.offset % 8 for chunk in self.file.chunks()}), 2)
        self.assertNoLoss()
        self.assertNumbersComplete()
        self.assertPerfListsTheSame()
        self.assertPerfDecodesAll()

    @script(
        """
        driver split=1 rate=997
        taskset 1 auxcap record -e intel_pt//u --per-thread -m ,16K -- workload cpu 1 trace 200000
    """
    )
    def test_packets_that_straddle_records(self):
        self.assertStatus(0)
        starts = {chunk.offset for chunk in self.file.chunks()}
        self.assertGreater(
            sum(
                at + inside in starts
                for packets in self.numbered().values()
                for at, _ in packets
                for inside in range(1, 10)
            ),
            10,
        )
        self.assertNoLoss()
        self.assertNumbersComplete()

    @script("auxcap record -e intel_pt//u -m 16,32K -- workload fork 5 nap threads 2 trace 200000")
    def test_forks_and_threads(self):
        self.assertStatus(0)
        self.assertEqual(len(self.file.of_type(perfdata.FORK)), 15)
        self.assertTrue(self.file.of_type(perfdata.SWITCH))
        self.assertNoLoss()
        self.assertNumbersComplete()
        self.assertPerfListsTheSame()
        self.assertPerfDecodesAll()

    @script("auxcap record --per-thread -m ,16K -- workload cpu 0 trace 50000 cpu 1 trace 50000")
    def test_per_thread(self):
        self.assertStatus(0)
        self.assertEqual([o.cpu for o in self.opens], [-1])
        summary = self.json("summary", self.path)
        self.assertEqual((len(summary["threads"]), summary["cpus"]), (1, []))
        self.assertNoLoss()
        self.assertNumbersComplete()
        self.assertPerfListsTheSame()
        self.assertPerfDecodesAll()

    @script("auxcap record -e intel_pt//u,cpu-clock:u -F 500 -- workload trace 300000")
    def test_samples_beside_the_trace(self):
        self.assertStatus(0)
        self.assertNoLoss()
        samples = len(self.file.of_type(perfdata.SAMPLE))
        self.assertGreater(samples, 0)
        for perf in self.perfs():
            self.assertEqual(perf("script", "-fi", self.path).stdout.count("cpu-clock:u"), samples)

    @script(
        """
        driver patient=0
        again="overflow trace 30000"
        auxcap record -m ,32K -- workload cpu 0 $again $again $again cpu 1 $again $again $again
    """
    )
    def test_restart_after_a_full_ring(self):
        self.assertStatus(0)
        self.assertTrue(all(ring.stalls >= 3 for ring in self.rings))
        self.assertGapsReported(6)
        for perf in self.perfs():
            self.assertIn("Lost trace data", perf("script", "--itrace=e", "-fi", self.path).stdout)

    @script(
        """
        driver patient=0
        auxcap record -m ,32K -- workload cpu 1 fork 1 threads 1 overflow trace 30000
    """
    )
    def test_restart_reaches_inherited_events(self):
        self.assertStatus(0)
        self.assertGapsReported(1)

    @script(
        """
        driver patient=0
        auxcap record -m 1,256K -- workload cpu 1 flood 200 overflow trace 30000
    """
    )
    def test_full_ring_whose_record_was_lost(self):
        self.assertStatus(0)
        self.assertGapsReported(1)
        self.assertIn("Loss: the kernel dropped", self.stderr)

    @script(
        """
        driver patient=0 rate=8000
        auxcap record -q -m ,16K -- workload threads 4 trace 1000000 interrupt spin 60000
    """
    )
    def test_interrupt_under_full_load(self):
        self.assertStatus(130)
        self.assertAllBytesArrived()
        self.assertTrue(self.json("summary", self.path)["complete"])
        self.assertEveryGapIsReported(PT)

    @script("taskset 2 auxcap record -e intel_pt//u -m ,16K -- workload trace 100000 kill 9")
    def test_killed_recorder_leaves_a_readable_file(self):
        self.assertStatus(137)
        self.assertEqual(self.file.features, {})
        self.assertGreater(len(self.file.stream(1)), 60000)
        summary = self.json("summary", self.path)
        self.assertEqual((summary["complete"], summary["arch"]), (False, "x86_64"))
        self.assertEqual(summary["events"][0]["pmu"], "intel_pt")
        self.assertNumbersComplete()
        self.assertPerfListsTheSame()
        self.assertPerfDecodesAll()
