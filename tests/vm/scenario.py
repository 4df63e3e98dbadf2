"""A VM test is a shell script for the guest, and a method that judges what the script left.

Each kernel boots once, for the scripts of all the tests that were selected.
"""
import collections
import concurrent.futures
import functools
import os
import sys
import textwrap
import types
import zlib

from support import perfdata
from support.case import Case, packet_lines
from vm.guest import HOST_CLOCK, INSTRUCTION_CLOCK, Guest

X86_KERNELS = ("6.1-amd64", "6.12-amd64")
ARM_KERNEL = "6.12-arm64"
OLD_KERNEL = "5.10-amd64"

# If this is set, only the tests of the last x86 kernel run, and on this kernel in its place.
OTHER_KERNEL = os.environ.get("AUXCAP_KERNEL")
CLOCK = HOST_CLOCK if os.environ.get("AUXCAP_HOST_CLOCK") else INSTRUCTION_CLOCK

PRELUDE = """\
driver() { for each; do echo "${each#*=}" >"/sys/module/fake_trace/parameters/${each%=*}"; done; }
reload() { rmmod linux_$1 && insmod /drivers/linux_$1.ko && cp /drivers/linux_$1.ko /reloaded; }
paranoid() { echo "$1" >/proc/sys/kernel/perf_event_paranoid; }
as_user() { /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups "$@"; }
made() { cat /sys/module/fake_trace/parameters/bytes; }
# Stops a process, and returns once all of its threads have stopped.
halt() { kill -STOP $1; while grep -qv ') T ' /proc/$1/task/*/stat; do usleep 1000; done; }
await_trace() { goal=$(($(made) + $1)); while [ "$(made)" -lt $goal ]; do usleep 5000; done; }
# Starts auxcap in the background as $recorder, and returns once it traces. tell() steers it.
start() {
    rm -f ctl ack ready; mkfifo -m 666 ctl ack ready; exec 4<>ack
    $AS auxcap record --control fifo:ctl,ack --ready-fd 3 "$@" 3>ready 4>&- &
    recorder=$!
    read -r _ <ready
}
tell() { echo "$1" >ctl; dd bs=5 count=1 <&4 2>/dev/null | grep -q ack; }
"""

selected = collections.defaultdict(dict)


def script(text):
    def attach(method):
        method.script = PRELUDE + textwrap.dedent(text)
        return method

    return attach


def on_kernels(*kernels):
    """Makes a test class for each kernel out of a class of tests."""
    if OTHER_KERNEL:
        kernels = [OTHER_KERNEL] if X86_KERNELS[-1] in kernels else []

    def make(tests):
        for kernel in kernels:
            name = f"{tests.__name__}_{kernel.replace('.', '_').replace('-', '_')}"
            members = {"kernel": kernel, "__module__": tests.__module__}
            setattr(sys.modules[tests.__module__], name, type(name, (tests, Scenario), members))
        return tests

    return make


def run_guest(kernel):
    guest = Guest(kernel, clock=CLOCK)
    guest.run(selected[kernel])
    return guest.results


@functools.lru_cache(maxsize=None)
def guests():
    """Starts the guests of all selected tests. Each keeps one of the host's CPUs busy."""
    pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    busiest_first = sorted(selected, key=lambda kernel: -len(selected[kernel]))
    return {kernel: pool.submit(run_guest, kernel) for kernel in busiest_first}


def parse_log_line(line):
    kind, *fields = line.split()
    pairs = (field.split("=") for field in fields)
    return types.SimpleNamespace(
        kind=kind, **{key: value if key == "pmu" else int(value, 0) for key, value in pairs}
    )


class Scenario(Case):
    kernel = None

    def __init__(self, method_name="runTest"):
        super().__init__(method_name)
        method = getattr(self, method_name, None)
        if method:
            self.name = method.__qualname__
            selected[self.kernel][self.name] = method.script

    def setUp(self):
        super().setUp()
        self.folder = guests()[self.kernel].result() / self.name
        self.path = self.folder / "perf.data"
        self.status = int(self.text("status"))
        self.stdout = self.text("stdout")
        self.stderr = self.text("stderr")
        self.read_log("driver")

    def read_log(self, name):
        log = list(map(parse_log_line, self.text(name).splitlines()))
        self.opens = [line for line in log if line.kind == "open"]
        self.rings = [line for line in log if line.kind == "ring"]
        self.filters = [line for line in log if line.kind == "filter"]

    def text(self, name):
        return (self.folder / name).read_text()

    @functools.cached_property
    def file(self):
        return perfdata.File(self.path)

    def assertStatus(self, status):
        self.assertEqual(self.status, status, self.stderr)

    def assertAllBytesArrived(self):
        """The file has exactly what the driver put in each ring: by length and by checksum."""
        self.assertTrue(any(ring.bytes for ring in self.rings))
        for number, ring in enumerate(sorted(self.rings, key=lambda ring: ring.pmu)):
            stream = self.file.stream(ring.cpu if ring.cpu >= 0 else number)
            self.assertFalse(ring.overran)
            self.assertIn(len(stream) - ring.bytes, range(8))
            self.assertEqual(zlib.crc32(stream[: ring.bytes]), ring.crc)

    def assertNoLoss(self):
        self.assertAllBytesArrived()
        self.assertEqual([ring.stalls for ring in self.rings], [0] * len(self.rings))
        summary = self.json("summary", self.path)
        self.assertTrue(summary["complete"])
        self.assertEqual((summary["truncated"], summary["packets"].get("BAD")), (0, None))

    def losses(self):
        """The kinds of loss, without sink_flush, which a kernel thread can cause by chance."""
        self.assertStatus(0)
        kinds = [loss["kind"] for loss in self.json("summary", self.path)["losses"]]
        return [kind for kind in kinds if kind != "sink_flush"]

    def assertCountsUp(self, numbers):
        self.assertSameLines(numbers, range(len(numbers)))

    def assertPerfListsTheSame(self):
        ours = packet_lines(self.auxcap("dump", self.path).stdout)
        for perf in self.perfs():
            self.assertSameLines(ours, packet_lines(perf("report", "-D", "-fi", self.path).stdout))
