"""Attaching, tracing all tasks, limits and control."""

import struct

from support import perfdata
from vm.numbers import BTS, ETM, PT, PTT, SPE, Sequences
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script

TEXT_POKE = 20


def attach(family, options="--pid $target", then=""):
    return script(
        f"""
        workload threads 2 say here await go trace 30000 >started &
        target=$!
        until [ "$(wc -l <started)" = 2 ]; do usleep 10000; done
        echo $target >pid; ls /proc/$target/task >tids
        start -e {family.event} {options}
        touch go
        {then}
        wait $recorder
    """
    )


def attach_while(steps, options=""):
    """The steps make 60 threads."""
    return script(
        f"""
        driver opens=0
        workload {steps} await go spin 25 &
        target=$!
        start -e intel_pt//u {options} --pid $target
        until [ "$(ls /proc/$target/task | wc -l)" = 61 ]; do usleep 10000; done
        ls /proc/$target/task >tids
        touch go
        wait $recorder
    """
    )


@on_kernels(*X86_KERNELS)
class Attaching(Sequences):
    def mapped_paths(self):
        return {r.body[64:].split(b"\0")[0] for r in self.file.of_type(perfdata.MMAP2)}

    def assertPerfNames(self, tids):
        for lines in self.decoded_by_perf():
            self.assertEqual({name for name, _, _ in lines}, {"workload"})
            self.assertLessEqual(set(tids), {tid for _, tid, _ in lines})
            self.assertEqual(len(lines), sum(ring.made for ring in self.rings))

    def workers(self):
        return sorted(map(int, self.text("tids").split()))[1:]

    @attach(PT)
    def test_a_process(self):
        self.assertWholeRecording(PT)
        self.assertIn(b"/usr/bin/workload", self.mapped_paths())
        self.assertPerfNames(self.workers())
        for perf in self.perfs():
            perf("inject", "--itrace=w", "-fi", self.path, "-o", "injected")
            samples = self.json("summary", "injected")["records"]["SAMPLE"]
            self.assertEqual(samples, sum(ring.made for ring in self.rings))

    @attach(PT, "--pid $target --per-thread")
    def test_a_buffer_for_each_thread(self):
        self.assertStatus(0)
        self.assertEqual(len(self.rings), 3)
        self.assertEqual(len(self.assertUnbroken(PT)), sum(ring.made for ring in self.rings))
        self.assertPerfNames(self.workers())

    @attach(PT, "-t $(sort -n tids | tail -1)")
    def test_one_thread_alone(self):
        self.assertWholeRecording(PT)
        for lines in self.decoded_by_perf():
            self.assertEqual({tid for _, tid, _ in lines}, {self.workers()[-1]})

    @attach(BTS, "-t $(sort -n tids | tail -1)")
    def test_bts(self):
        self.assertWholeRecording(BTS)

    def assertNoThreadIsLeftOut(self):
        self.rings = self.rings[-2:]  # the others are of attempts that were given up
        self.assertWholeRecording(PT)
        self.assertPerfNames(self.workers())
        exits = {struct.unpack_from("<8xI", r.body)[0] for r in self.file.of_type(perfdata.EXIT)}
        self.assertEqual(exits, set(map(int, self.text("tids").split())))

    def assertEachIsSampledOnce(self):
        count = self.file.most_events_sampling_a_thread()
        self.assertTrue(count == 1 or "may have a sample or a probe twice" in self.stderr, count)

    @attach_while("breed 60", "-e cpu-clock:u -c 2000000")
    def test_threads_that_come_from_each_other(self):
        self.assertNoThreadIsLeftOut()
        self.assertEachIsSampledOnce()

    @attach_while("opened threads 60")
    def test_threads_that_come_as_their_parent_gets_its_events(self):
        self.assertNoThreadIsLeftOut()

    @attach_while("opened threads 60", "-e cpu-clock:u -c 2000000")
    def test_threads_that_inherit_a_part_are_sampled_once(self):
        self.assertNoThreadIsLeftOut()
        self.assertEachIsSampledOnce()

    @script(
        """
        workload spin 60000 &
        target=$!
        auxcap record -e intel_pt//u --pid $target --duration 300ms && kill -0 $target
    """
    )
    def test_a_limit_leaves_the_target_running(self):
        self.assertWholeRecording(PT)

    @script(
        """
        workload await never &
        as_user auxcap record --pid $!
    """
    )
    def test_another_users_process(self):
        self.assertStatus(125)
        self.assertIn("another user's, so tracing it needs CAP_PERFMON", self.stderr)

    @attach(PT, "-a -- workload await done", then="wait $target; touch done")
    def test_all_tasks(self):
        self.assertWholeRecording(PT)
        self.assertLessEqual({b"/usr/bin/workload", b"/bin/busybox"}, self.mapped_paths())
        for lines in self.decoded_by_perf():
            self.assertLessEqual(
                {("workload", tid) for tid in self.workers()}, {line[:2] for line in lines}
            )

    @script("taskset 1 auxcap record -e intel_pt//u -C 1 -- workload cpu 1 trace 30000")
    def test_one_cpu_has_the_sideband_of_all(self):
        self.assertWholeRecording(PT)
        self.assertEqual([o.cpu for o in self.opens], [1])
        maps = [r.body for r in self.file.of_type(perfdata.MMAP2) if b"workload" in r.body]
        self.assertEqual([struct.unpack("<i", body[-16:-12])[0] for body in maps], [0])

    @script(
        """
        echo 0 >/sys/devices/system/cpu/cpu1/online
        auxcap record -C 1 true 2>refused
        auxcap record -e intel_pt//u -a -- workload trace 10000
        echo 1 >/sys/devices/system/cpu/cpu1/online
    """
    )
    def test_an_offline_cpu(self):
        self.assertWholeRecording(PT)
        self.assertIn("CPU 1 is offline or absent. Valid values are: 0", self.text("refused"))

    @script(f"auxcap record -e {PTT.event} -a --duration 0.3")
    def test_a_device_needs_no_command(self):
        self.assertWholeRecording(PTT)


@on_kernels(ARM_KERNEL)
class AttachingOnArm(Sequences):
    @attach(SPE)
    def test_spe(self):
        self.assertWholeRecording(SPE)

    @attach(ETM)
    def test_coresight(self):
        self.assertWholeRecording(ETM)

    @script("auxcap record -e arm_spe//u -C 1 -- workload trace 30000")
    def test_the_other_kind_of_core_is_left_out(self):
        self.assertWholeRecording(SPE)
        self.assertEqual([o.pmu for o in self.opens], ["arm_spe_1"])

    @script("auxcap record -e cs_etm//u -a -- workload trace 30000")
    def test_coresight_for_all_tasks(self):
        self.assertWholeRecording(ETM)

    @script("auxcap record -e cs_etm//u -m ,16K -o - -- workload trace 100000 >piped")
    def test_coresight_through_a_pipe(self):
        self.assertIn("perf cannot decode cs_etm from a pipe", self.stderr)
        self.assertIntactThroughAPipe(ETM)


@on_kernels(*X86_KERNELS)
class Steering(Sequences):
    @script("auxcap record -e intel_pt//u -m ,64K --max-size 200K -- workload spin 60000")
    def test_max_size(self):
        self.assertWholeRecording(PT)
        self.assertIn(
            (self.file.data_end - self.file.data_start) >> 10, range(200, 200 + 2 * 64 + 32)
        )

    @script("auxcap record -e intel_pt//u -D 300 -- workload say started trace 5000")
    def test_delay(self):
        self.assertWholeRecording(PT)
        (started,) = [r for r in self.file.of_type(perfdata.COMM) if b"workload" in r.body]
        times = [
            struct.unpack("<Q", r.body[-24:-16])[0]
            for r in (started, *self.file.of_type(perfdata.ITRACE_START))
        ]
        self.assertGreater(min(times[1:]) - times[0], 250e6)

    @script(
        """
        start -e intel_pt//u -D -1 -- workload spin 60000
        made >before; usleep 100000; made >>before
        tell ping && tell enable && await_trace 20000 && tell disable
        made >during; usleep 100000; made >>during
        tell enable && await_trace 20000 && tell stop
        auxcap summary --json >at_the_reply
        wait $recorder
    """
    )
    def test_control(self):
        self.assertWholeRecording(PT)
        for name in ("before", "during"):
            self.assertEqual(len(set(self.text(name).split())), 1)
        self.assertIn('"complete": true', self.text("at_the_reply"))

    @script(
        "auxcap record -e intel_pt//u -m ,16K -o - -- workload say hello trace 100000 | cat >piped"
    )
    def test_pipe(self):
        self.assertIn("hello", self.stderr)
        self.assertIntactThroughAPipe(PT)
        for perf in self.perfs():
            done = perf(
                "script", "--itrace=w", "-i", "-", input=(self.folder / "piped").read_bytes()
            )
            self.assertEqual(done.stdout.count("payload"), sum(ring.made for ring in self.rings))

    @script(
        """
        driver patient=0
        auxcap record -m ,32K -o - -- workload overflow trace 1000 >/dev/null
    """
    )
    def test_loss_is_told_without_a_file(self):
        self.assertIn("a trace buffer was full", self.stderr)

    @script(
        """
        export HOME=$PWD
        auxcap record --kcore -- \\
            sh -c 'echo 1 >/proc/sys/kernel/sched_schedstats; workload trace 9000'
        status=$?
        echo 0 >/proc/sys/kernel/sched_schedstats
        grep -E ' (_stext|_etext|schedule|tick)($|\t)' /proc/kallsyms >symbols
        auxcap record --kcore -e cpu-clock true 2>again
        exit $status
    """
    )
    def test_kcore_and_changes_to_the_kernels_code(self):
        directory, self.path = self.path, self.path / "data"
        self.assertWholeRecording(PT)
        self.assertIn("replaces only regular files", self.text("again"))
        self.assertTrue(list(self.folder.glob(".debug/*kernel.kallsyms*/*/kallsyms")))

        kcore = (directory / "kcore_dir/kcore").read_bytes()
        count = struct.unpack_from("<H", kcore, 56)[0]
        segments = [struct.unpack_from("<8x2Q8xQ", kcore, 64 + 56 * i) for i in range(count)]

        def code_at(address, size):
            ((offset, start),) = [(o, s) for o, s, length in segments if s <= address < s + length]
            return kcore[offset + address - start :][:size]

        self.assertIn("[fake_trace]", self.text("symbols"))
        for line in self.text("symbols").splitlines():
            self.assertTrue("_etext" in line or any(code_at(int(line.split()[0], 16), 16)), line)
        pokes = {}
        for record in self.file.of_type(TEXT_POKE):
            address, size = struct.unpack_from("<QH", record.body)
            pokes.setdefault(address, record.body[12 : 12 + size])
        self.assertTrue(pokes)
        self.assertEqual(
            {address: code_at(address, len(old)) for address, old in pokes.items()}, pokes
        )
        for perf in self.perfs():
            done = perf("script", "-v", "--itrace=w", "--show-text-poke-events", "-fi", directory)
            self.assertRegex(done.stderr, r"Using \S+/kcore_dir/kcore for kernel")
            self.assertRegex(done.stdout, r"PERF_RECORD_TEXT_POKE \w+ \w+\+0x")
