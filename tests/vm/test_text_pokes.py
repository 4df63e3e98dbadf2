"""With --per-thread, a trace of the kernel has the text pokes that other tasks cause."""

from vm.numbers import PT, Sequences
from vm.scenario import ARM_KERNEL, on_kernels, script

TEXT_POKE = 20

# The shell that patches the kernel is not traced.
ATTACHED = """
    workload say here await go trace 9000 >started &
    until [ -s started ]; do usleep 10000; done
    start -e %s --per-thread --pid $!
    echo 1 >/proc/sys/kernel/sched_schedstats
    echo 0 >/proc/sys/kernel/sched_schedstats
    touch go
    wait $recorder
"""


@on_kernels("6.12-amd64")
class PerThreadTextPokes(Sequences):
    @script(ATTACHED % "intel_pt//")
    def test_intel_pt(self):
        numbers = self.assertWholeRecording(PT)
        self.assertTrue(self.file.of_type(TEXT_POKE))
        for lines in self.decoded_by_perf():
            self.assertEqual(lines, [("workload", lines[0][1], number) for number in numbers])


@on_kernels(ARM_KERNEL)
class PerThreadTextPokesOnArm(Sequences):
    @script(ATTACHED % "cs_etm/@tmc_etr0/")
    def test_coresight(self):
        self.assertStatus(0)
        self.assertAllBytesArrived()
        self.assertGreater(self.json("summary", self.path)["packets"]["I_ADDR_L_64IS0"], 500)
        # An arm64 kernel accepts attr.text_poke, but writes no such record yet.
        self.assertTrue(any(attr[44] & 2 for attr in self.file.attrs))
