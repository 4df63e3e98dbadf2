"""The flight recorder, and trace in samples."""

import struct

from support import perfdata
from vm.numbers import BTS, ETM, PT, SPE, Sequences, numbers_in
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script

RING = 32 << 10


def three_snapshots(family):
    """One before the first wrap, one after many, and one soon after that."""
    return script(
        f"""
        driver rate=200
        AS="taskset 2"
        start -e {family.event} -S -m ,32K -- \\
            workload await a trace 6000 say 1 await b trace 150000 say 2 \\
            await c trace 6000 say 3 await d >said
        for step in a:1 b:2 c:3; do
            touch ${{step%:*}}
            until grep -q ${{step#*:}} said; do usleep 10000; done
            tell disable && tell snapshot && tell enable
        done
        touch d
        wait $recorder
    """
    )


class Wraps(Sequences):
    def assertThreeSnapshots(self, family, least=RING):
        self.assertStatus(0)
        first, second, third = self.snapshots(family)
        sizes = [len(chunk.data) - 24 * (family is BTS) for chunk in self.file.chunks()]
        self.assertEqual(first[0], 0)
        self.assertGreater(second[0], first[-1] + 1000)
        self.assertIn(sizes[1], range(least - 24, RING + 1))
        self.assertIn(third[0], range(second[-1] - 250, second[-1] + 2))
        self.assertLess(max(sizes[0], sizes[2]), RING * 3 // 4)
        self.assertPerfLists(family, first + second + third)
        return first + second + third

    def assertEndsWithTheNewest(self, family, count=1):
        snapshots = self.snapshots(family)
        self.assertEqual(len(snapshots), count)
        self.assertEqual(snapshots[-1][-1] + 1, max(ring.made for ring in self.rings))
        self.assertPerfLists(family, sum(snapshots, []))


@on_kernels(*X86_KERNELS)
class Snapshots(Wraps):
    @three_snapshots(PT)
    def test_intel_pt(self):
        numbers = self.assertThreeSnapshots(PT)
        self.assertEqual(self.file.info()[9], 1)
        for lines in self.decoded_by_perf():
            self.assertSameLines([number for _, _, number in lines], sorted(set(numbers)))

    @three_snapshots(BTS)
    def test_bts(self):
        self.assertThreeSnapshots(BTS)

    @script(f"taskset 2 auxcap record -e {PT.event} -S10K -- workload trace 100000 crash")
    def test_a_crash_and_a_limit(self):
        self.assertStatus(139)
        self.assertEndsWithTheNewest(PT)
        self.assertEqual([len(chunk.data) for chunk in self.file.chunks()], [10 << 10])
        self.assertEqual(self.rings[0].size, 16 << 10)

    @script(
        """
        taskset 2 workload await go trace 100000 crash &
        start -p flight-recorder --pid $!
        touch go
        wait $recorder
    """
    )
    def test_the_crash_of_a_process_that_is_attached_to(self):
        self.assertStatus(0)
        self.assertEndsWithTheNewest(PT)

    @script(
        f"""
        AS="taskset 2"
        for at_exit in "" e; do
            start -e {PT.event} -S${{at_exit}}16K -- workload spin 60000
            await_trace 50000; kill -USR2 $recorder; tell ping; await_trace 50000; tell stop
            wait $recorder
        done
    """
    )
    def test_a_signal_and_the_exit(self):
        self.assertStatus(0)
        for name, count in (("perf.data.old", 1), ("perf.data", 2)):
            chunks = perfdata.File(self.folder / name).chunks()
            self.assertEqual(sum(chunk.cpu == 1 for chunk in chunks), count)

    @script(
        f"""
        AS="taskset 2"
        start -e {PT.event} --split -m ,16K -- sh -c 'workload spin 60000; :'
        for i in 1 2 3; do
            await_trace 100000; tell snapshot
            auxcap summary --json perf.data.$i >at_reply.$i
        done
        tell stop; wait $recorder
    """
    )
    def test_split(self):
        self.assertStatus(0)
        self.assertEqual(
            sorted(path.name for path in self.folder.glob("perf.data*")),
            [f"perf.data.{i}" for i in (1, 2, 3)],
        )
        last = -1
        for number in (1, 2, 3):
            path = self.folder / f"perf.data.{number}"
            self.assertIn('"complete": true', self.text(f"at_reply.{number}"))
            self.assertIn(f"snapshot {number} is in perf.data.{number}", self.stderr)
            numbers = self.snapshots(PT, path)[-1]
            self.assertGreater(numbers[0], last)
            last = numbers[-1]
            self.assertIn(
                b"/usr/bin/workload",
                b"".join(r.body for r in perfdata.File(path).of_type(perfdata.MMAP2)),
            )
            for lines in self.decoded_by_perf(path):
                self.assertSameLines(
                    [n for name, _, n in lines if name == "workload"][-500:], numbers[-500:]
                )

    @script(
        """
        auxcap record -e '{intel_pt//u,cpu-clock:u}' -c 20000000 --aux-sample=6K -- \\
            workload cpu 1 trace 200000
    """
    )
    def test_trace_in_samples(self):
        self.assertStatus(0)
        self.assertEqual(({o.config >> 24 for o in self.opens}, self.file.chunks()), ({0}, []))
        samples = [record.body for record in self.file.of_type(perfdata.SAMPLE)]
        self.assertEqual({struct.unpack_from("<Q", body, 40)[0] for body in samples}, {6 << 10})
        found = [numbers_in(PT, body[48:]) for body in samples][2:]
        self.assertTrue(found)
        for numbers in found:
            self.assertSameLines(numbers, range(numbers[0], numbers[-1] + 1))
        self.assertPerfLists(PT, sum(found, []))
        for lines in self.decoded_by_perf():
            self.assertLessEqual(set(found[-1]), {number for _, _, number in lines})


@on_kernels(ARM_KERNEL)
class SnapshotsOnArm(Wraps):
    @three_snapshots(SPE)
    def test_spe_starts_with_a_record(self):
        self.assertThreeSnapshots(SPE, least=RING // 2)

    @three_snapshots(ETM)
    def test_coresight(self):
        self.assertThreeSnapshots(ETM)
        self.assertEqual(self.file.info()[3], 1)
        for perf in self.perfs():
            self.assertNotIn("Couldn't find", perf("report", "-D", "-fi", self.path).stderr)

    @script("taskset 2 auxcap record -e cs_etm/@tmc_etr0/u -S16K -- workload trace 100000")
    def test_frames(self):
        (ring,) = [ring for ring in self.rings if ring.made]
        # A frame has one address, and up to 4 KiB of frames lie before the first sync point.
        self.assertPerfLists(ETM, range(ring.made - (12 << 10) // 16 + 8, ring.made))


@on_kernels(ARM_KERNEL)
class SplitOnArm(Sequences):
    @script(
        """
        AS="taskset 2"
        start -e cs_etm//u --split -m ,16K -- workload spin 60000
        for i in 1 2; do await_trace 50000; tell snapshot; done
        tell stop; wait $recorder
    """
    )
    def test_each_file_has_the_trace_ids(self):
        path = self.folder / "perf.data.2"
        self.assertIn(
            0x12, [record.body[0] for record in perfdata.File(path).of_type(perfdata.HW_ID)]
        )
        self.assertPerfLists(ETM, self.snapshots(ETM, path)[-1], path)


def on_call(user, options, steps):
    """Nothing but a probe can take a snapshot that has its successor at the exit."""
    return script(
        f"""
        AS="{user}"
        $AS taskset 2 auxcap record -e {PT.event} -Se16K {options} -- workload {steps}
        status=$?
        mkdir t; mount -t tracefs none t; cat t/uprobe_events t/kprobe_events >left; umount t
        exit $status
    """
    )


AROUND = "trace 60000 {} call 400 trace 60000"


@on_kernels(*X86_KERNELS)
class Triggers(Wraps):
    def assertTriggered(self, times):
        self.assertStatus(0)
        self.assertEndsWithTheNewest(PT, times + 1)
        self.assertEqual(self.text("left"), "")

    @on_call("", "--snapshot-on landmark", "fork 1 threads 1 " + AROUND.format("mark"))
    def test_a_uprobe_follows_forks_and_threads(self):
        self.assertTriggered(1)

    @on_call("as_user", "--snapshot-on landmark", "fork 1 threads 1 " + AROUND.format("mark"))
    def test_a_breakpoint_needs_no_privilege(self):
        self.assertTriggered(1)

    @on_call("", "--snapshot-on __x64_sys_sched_setaffinity@kernel", AROUND.format("cpu 1"))
    def test_a_function_of_the_kernel(self):
        self.assertTriggered(1)

    @on_call(
        "",
        "--snapshot-on timed_call --slower-than 1s",
        "trace 60000 call 0 call 100 trace 60000 call 1100 call 400 trace 60000",
    )
    def test_only_a_slow_call(self):
        self.assertTriggered(1)
        self.assertGreater(self.snapshots(PT)[0][-1], 120000 // 12)

    @script(
        f"""
        AS=as_user
        as_user taskset 2 workload say here await go {AROUND.format("mark")} >started &
        until [ -s started ]; do usleep 10000; done
        start -e {PT.event} -Se16K --snapshot-on landmark --pid $(pidof workload)
        touch go left
        wait $recorder
    """
    )
    def test_a_breakpoint_in_a_running_process(self):
        self.assertTriggered(1)
