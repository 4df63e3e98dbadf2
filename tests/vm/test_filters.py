"""Address filters, and pausing. The driver traces only where the kernel says that a range lies."""

import re

from support.case import WORKLOAD
from vm.numbers import ETM, PT, Sequences
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script

STOP, START, FILTER = range(3)
LINKED_AT = 0x400000
PAUSING = """
    auxcap record -e intel_pt//u --resume-on timed_call --pause-on landmark -- \\
        workload spin 200 say 0 await a call 0 trace 9000 mark say 1 await b spin 200 >said &
    await() { until grep -q $1 said || ! kill -0 $!; do usleep 10000; done; made; }
    made >paused; await 0 >>paused; touch a; await 1 >paused_again; touch b
    wait $!; status=$?; made >>paused_again; exit $status
"""


@on_kernels(*X86_KERNELS)
class Filters(Sequences):
    def place_of(self, name):
        symbols = self.run_program("nm", "-S", WORKLOAD).stdout
        address, size = re.search(rf"(?m)^(\w+) (\w+) . {name}$", symbols).groups()
        return int(address, 16) - LINKED_AT, int(size, 16)

    def given(self):
        return {(f.action, f.offset, f.size, f.in_file) for f in self.filters}

    @script("auxcap record -e intel_pt//u --function busy_loop -- workload fork 1 trace 20000")
    def test_a_function_that_runs(self):
        self.assertWholeRecording(PT)
        offset, size = self.place_of("busy_loop")
        self.assertEqual(self.given(), {(FILTER, offset, size, 1)})
        for perf in self.perfs():
            self.assertRegex(
                perf("report", "-D", "-fi", self.path).stdout,
                rf"Filter string +filter {offset:#x}/{size:#x}@/usr/bin/workload\n",
            )
        for lines in self.decoded_by_perf():
            self.assertTrue(lines)

    @script(
        "auxcap record --filter 'filter flood @ workload, tracestop schedule' -- workload spin 200"
    )
    def test_one_that_does_not(self):
        self.assertStatus(0)
        self.assertEqual(
            {(action, in_file) for action, _, _, in_file in self.given()}, {(FILTER, 1), (STOP, 0)}
        )
        self.assertEqual(sum(ring.bytes for ring in self.rings), 0)

    @script(PAUSING)
    def test_pause_and_resume(self):
        if self.kernel.startswith("6.1-"):
            self.assertStatus(125)
            self.assertIn("this kernel's driver cannot pause", self.stderr)
            return
        self.assertWholeRecording(PT)
        for name in ("paused", "paused_again"):
            self.assertEqual(len(set(self.text(name).split())), 1)


@on_kernels(ARM_KERNEL)
class FiltersOnArm(Sequences):
    @script(
        """
        workload say here await go trace 20000 >started &
        until [ -s started ]; do usleep 10000; done
        start -e cs_etm//u --binary workload --pid $!
        touch go
        wait $recorder
    """
    )
    def test_a_binary_of_a_running_process(self):
        self.assertWholeRecording(ETM)
        self.assertEqual({f.action for f in self.filters}, {FILTER})


@on_kernels("6.12-amd64")
class Pausing(Sequences):
    @script(
        """
        auxcap record -e intel_pt/aux-action=start-paused/u -o idle.data -- workload spin 200
        auxcap record -e intel_pt/aux-action=start-paused/u -e cpu-clock/aux-action=resume/u \\
            workload trace 9000
    """
    )
    def test_perfs_spelling(self):
        self.assertStatus(0)
        self.assertEqual(self.json("summary", self.folder / "idle.data")["aux_bytes"], 0)
        self.assertPerfLists(PT, self.assertUnbroken(PT))
        self.assertGreater(len(self.assertUnbroken(PT)), 500)
