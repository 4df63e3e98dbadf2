"""A CPU-wide trace never stops, so its aux_head would move only at the watermark."""
import re

from vm.numbers import PT, Sequences
from vm.scenario import X86_KERNELS, on_kernels, script


@on_kernels(*X86_KERNELS)
class CpuWide(Sequences):
    @script(
        """
        driver rate=0
        start -e intel_pt//u -a
        workload emit 3000
        for try in $(seq 100); do
            auxcap dump 2>/dev/null | grep -q PTWRITE && break
            usleep 100000
        done
        kill -KILL $recorder; wait
    """
    )
    def test_a_kill_keeps_trace_that_is_below_the_watermark(self):
        self.assertGreater(len(self.assertUnbroken(PT)), 200)

    @script(
        """
        driver rate=100
        auxcap record -qe intel_pt//u -a -o - -- workload fork 3 doze 300 >piped
    """
    )
    def test_sideband_does_not_overtake_the_trace_in_a_pipe(self):
        def decoded(perf, *source, **options):
            done = perf("script", "--itrace=w", "-F", "cpu,tid,synth", *source, **options)
            return sorted(re.findall(r"(-?\d+) +\[(\d+)\] .*payload: (\S+)", done.stdout))

        piped = self.folder / "piped"
        self.auxcap("repair", piped, "-o", "whole.data")
        for perf in self.perfs():
            self.assertSameLines(
                decoded(perf, "-i", "-", input=piped.read_bytes()),
                decoded(perf, "-fi", "whole.data"),
            )

    @script(
        """
        start -e intel_pt//u -C 1 -m ,16K
        await_trace 50000
        grep -h Cpus_allowed_list /proc/$recorder/task/*/status
        tell stop; wait $recorder
    """
    )
    def test_no_drain_thread_moves_onto_the_traced_cpu(self):
        self.assertWholeRecording(PT)
        allowed = [line.split()[1] for line in self.stdout.splitlines()]
        self.assertGreater(len(allowed), 1)
        self.assertNotIn("1", allowed)
