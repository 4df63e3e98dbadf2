"""On Debian 11's kernel, each newer part of the attr has a fallback, or is refused by name."""
from support import perfdata
from vm.numbers import PT
from vm.scenario import OLD_KERNEL, on_kernels, script
from vm.test_intel_pt import Numbers
from vm.test_snapshots import Wraps


@on_kernels(OLD_KERNEL)
class OldKernel(Numbers, Wraps):
    @script("as_user auxcap record -e intel_pt//u -- workload fork 1 trace 60000")
    def test_without_lost_counts_and_build_ids_from_the_kernel(self):
        self.assertStatus(0)
        self.assertNoLoss()
        self.assertPerfDecodesAll()
        self.assertTrue(self.file.of_type(perfdata.MMAP2))
        for perf in self.perfs():
            listed = perf("buildid-list", "-fi", self.path).stdout
            self.assertRegex(listed, r"[0-9a-f]{40} /usr/bin/workload")

    @script(
        f"""
        taskset 2 auxcap record -e {PT.event} -p flight-recorder --snapshot-on landmark -- \\
            workload trace 30000 mark nap trace 30000
    """
    )
    def test_root_gets_a_uprobe_in_place_of_a_breakpoint(self):
        self.assertStatus(0)
        self.assertEqual(self.json("summary", self.path)["triggers"][0]["function"], "landmark")

    @script("as_user auxcap record -e soft_pt// -- sh -c 'workload threads 2; ls /'")
    def test_soft_pt(self):
        self.assertStatus(0)
        self.assertEqual(self.json("summary", self.path)["verdict"], "good")

    @script(
        """
        as_user auxcap record -p flight-recorder --snapshot-on landmark -- workload mark
        auxcap record -e cpu-clock/config3=1/u -- true
        auxcap record -e intel_pt/aux-action=start-paused/u -- true
        auxcap record -e intel_pt/event/u -- true
    """
    )
    def test_what_has_no_fallback_is_refused_by_name(self):
        errors = [line for line in self.stderr.splitlines() if "error" in line]
        self.assertEqual(len(errors), 4, self.stderr)
        for error, cause in zip(
            errors, ("5.13", "config3, which needs Linux 6.3", "6.13", "event")
        ):
            self.assertIn(cause, error)
        self.assertFalse(self.path.exists())
