"""Parts of the attr and of the command's environment that only a real kernel can judge."""
import bisect
import re

from support import perfdata
from vm.numbers import PT, Sequences
from vm.scenario import ARM_KERNEL, on_kernels, script


@on_kernels("6.12-amd64")
class OnX86(Sequences):
    @script("as_user auxcap record -g -e cpu-clock -- workload spin 100")
    def test_call_graphs_for_an_ordinary_user(self):
        self.assertStatus(0)
        for perf in self.perfs():
            text = perf("script", "-F", "ip", "-fi", self.path).stdout
            self.assertRegex(text, r"\n\t +[0-9a-f]+\n")

    @script(
        """
        for event in intel_pt//u intel_bts//u cpu-clock:u; do
            auxcap record -qe $event -- sh -c 'echo ${JITDUMP_USE_ARCH_TIMESTAMP:-unset}'
        done
    """
    )
    def test_a_jit_is_told_to_use_the_tsc(self):
        self.assertEqual(self.stdout.split(), ["1", "1", "unset"])

    @script(
        """
        auxcap record -e intel_pt//u -e cpu-clock/aux-sample-size=1024,period=5000000/u \\
            -e task-clock/period=5000000/u -- workload trace 20000 spin 100
    """
    )
    def test_aux_sample_size_applies_to_its_own_event(self):
        self.assertStatus(0)
        for perf in self.perfs():
            dump = perf("report", "-D", "-fi", self.path).stdout
            sizes = re.findall(r"Intel Processor Trace data: size (\d+) bytes", dump)
            events = perf("script", "--no-itrace", "-F", "event", "-fi", self.path).stdout
            self.assertEqual(set(sizes), {"1024"})
            self.assertLessEqual(len(sizes), events.count("cpu-clock"))
            self.assertIn("task-clock", events)

    @script(
        f"""
        start -e {PT.event} -e cpu-clock/period=1000000/u --overwrite --switch-output -m 1,16K \\
            -- taskset 2 workload trace 99000000
        await_trace 100000; kill -USR2 $recorder; tell ping; tell ping
        await_trace 100000; tell stop; wait $recorder
    """
    )
    def test_overwrite_and_switch_output_with_a_trace(self):
        self.assertStatus(0)
        first, second = sorted(self.folder.glob("perf.data*"))
        older, newer = (max(self.snapshots(PT, path), key=len) for path in (first, second))
        self.assertTrue(0 < older[0] < older[-1] < newer[0] - 1)
        for path in (first, second):
            self.assertIn(len(perfdata.File(path).of_type(perfdata.SAMPLE)), range(1, 2 * 86))
            for lines in self.decoded_by_perf(path):
                self.assertEqual(lines[-1][0], "workload")

    @script(
        """
        # The code segment is made to start 16 bytes into its page, much as lld lays it out.
        cp /usr/bin/workload app
        for field in 128 136 144; do printf '\\020' | dd of=app bs=1 seek=$field conv=notrunc; done
        ./app say here await go trace 20000 >started &
        until [ -s started ]; do usleep 10000; done
        start -e intel_pt//u --binary ./app --pid $!
        touch go; wait $recorder
    """
    )
    def test_code_that_a_filter_cannot_cover_is_a_gap(self):
        self.assertStatus(0)
        summary = self.json("summary", self.path)
        self.assertEqual([loss["kind"] for loss in summary["losses"]], ["filter_cut"])
        self.assertIn("the first 4081 bytes of ./app", summary["losses"][0]["message"])


@on_kernels("6.1-amd64")
class OnLinux6_1:
    @script("auxcap record -e cpu-clock/config4=1/u -- true")
    def test_the_field_that_the_kernel_lacks_is_named(self):
        self.assertStatus(125)
        self.assertIn("too old for config4.", self.stderr)
        self.assertNotIn("config3", self.stderr)


@on_kernels(ARM_KERNEL)
class OnArm:
    @script("auxcap record -e arm_spe//u -- workload fork 1 trace 20000 nap trace 20000")
    def test_spe_has_cpu_wide_switch_records(self):
        self.assertStatus(0)
        self.assertTrue(self.file.of_type(perfdata.SWITCH_CPU_WIDE))
        self.assertFalse(self.file.of_type(perfdata.SWITCH))

    @script(
        """
        unshare -r auxcap record -e arm_spe//u -m ,1M -- \\
            taskset 1 sh -c 'workload spin 300 & workload spin 300; wait'
    """
    )
    def test_perf_names_the_thread_without_context_packets_or_privileges(self):
        self.assertStatus(0)
        for perf in self.perfs():
            options = ("--ns", "--itrace=f", "--show-switch-events", "-F", "tid,time,event")
            text = perf("script", *options, "-fi", self.path).stdout
            switches = re.findall(r"(\d+) +([\d.]+): PERF_RECORD_SWITCH IN", text)
            starts = [float(time) for _, time in switches]
            samples = [
                (tid, switches[bisect.bisect(starts, float(time)) - 1][0])
                for tid, time in re.findall(r"(-?\d+) +([\d.]+): +l1d-miss", text)
                if float(time) > starts[0]
            ]
            self.assertGreaterEqual(len({tid for tid, _ in samples}), 2)
            self.assertSameLines([tid for tid, _ in samples], [tid for _, tid in samples])
