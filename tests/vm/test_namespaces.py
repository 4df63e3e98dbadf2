"""Address filters on a process in a chroot or in another mount namespace."""

import re

from vm.numbers import PT, Sequences
from vm.scenario import on_kernels, script

# fill() makes a root directory with the workload as /bin/app. trace_it() attaches to the last job.
HELPERS = """
    fill() { mkdir -p $1/bin $1/sys; cp -a /lib* $1; cp /usr/bin/workload $1/bin/app; }
    steps="say here await go trace 20000"
    trace_it() {
        until [ -s started ]; do usleep 10000; done
        target=$!
        start -e intel_pt//u "$@" --pid $target
        touch /proc/$target/cwd/go
        wait $recorder
    }
"""


@on_kernels("6.12-amd64")
class OtherRoots(Sequences):
    def assertFilterMatched(self, path):
        """The driver traced, and perf finds `path` both in the filter and in an MMAP2 record."""
        self.assertWholeRecording(PT)
        for perf in self.perfs():
            dump = perf("report", "-D", "-fi", self.path).stdout
            self.assertEqual(re.findall(r"Filter string +filter \S+@(\S+)", dump), [path])
            self.assertRegex(dump, rf"PERF_RECORD_MMAP2 .* r-xp {path}\n")

    @script(
        HELPERS
        + """
        fill /jail; mount -t sysfs sysfs /jail/sys
        chroot /jail /bin/app $steps >started &
        trace_it --function busy_loop
    """
    )
    def test_a_chroot(self):
        self.assertFilterMatched("/jail/bin/app")

    @script(
        HELPERS
        + """
        mkdir /box; cp /bin/busybox /box/app
        unshare -m sh -c "mount -t tmpfs none /box; cp /usr/bin/workload /box/app
            exec /box/app $steps" >started &
        trace_it --function busy_loop@/box/app
    """
    )
    def test_a_mount_namespace_where_the_path_means_another_file(self):
        self.assertFilterMatched("/box/app")

    @script(
        HELPERS
        + """
        fill /image; mkdir /cell
        unshare -m sh -c "mount -o bind /image /cell; mount -t sysfs sysfs /cell/sys
            exec chroot /cell /bin/app $steps" >started &
        trace_it --function busy_loop
    """
    )
    def test_a_chroot_in_a_mount_namespace(self):
        self.assertFilterMatched("/cell/bin/app")
