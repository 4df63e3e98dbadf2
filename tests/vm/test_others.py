"""Recording Intel BTS, HiSilicon PTT and PMCU, and samples of the kernel."""
import json
import re

from support import perfdata
from support.case import ALL_PERFS, packet_lines
from vm.scenario import X86_KERNELS, on_kernels, script

WIDE_PTT = "hisi_ptt0_2/filter=0x80001,type=1,direction=1,format=1/"
USER_EVENTS = "/sys/bus/event_source/devices/hisi_pmcu_sccl3/user_events"


@on_kernels(*X86_KERNELS)
class Bts:
    @script("auxcap record -e intel_bts//u -m ,16K -- workload trace 100000")
    def test_wraps(self):
        self.assertStatus(0)
        self.assertEqual([o.cpu for o in self.opens], [-1])
        self.assertNoLoss()
        packets = self.packets(self.path)
        self.assertCountsUp([int(packet["from"], 16) - 0x400000 for packet in packets])
        self.assertEqual([packet["predicted"] for packet in packets[:4]], [0, 1, 0, 1])

    @script("auxcap record -e intel_bts//u -m ,16K -- workload trace 100000")
    def test_perf_reads_every_branch_across_wraps(self):
        for perf in self.perfs(*ALL_PERFS):
            branches = perf("script", "--itrace=b", "-F", "ip,addr", "-fi", self.path).stdout
            sources = re.findall(r"(\w+) => +500000\n", branches)
            numbers = [int(source, 16) - 0x400000 for source in sources]
            self.assertSameLines(numbers, range(self.rings[0].made))

    @script("auxcap record -e intel_bts//u -- workload trace 20000")
    def test_perf_lists_the_same(self):
        ours = packet_lines(self.auxcap("dump", self.path).stdout)
        for perf in self.perfs():
            theirs = packet_lines(perf("report", "-D", "-fi", self.path).stdout)
            self.assertSameLines(ours, [line for line in theirs if " 0 -> 0 " not in line])

    @script("as_user auxcap record -e intel_bts//u -- true")
    def test_even_user_space_needs_perfmon(self):
        self.assertStatus(125)
        self.assertIn("intel_bts needs CAP_PERFMON", self.stderr)


@on_kernels(*X86_KERNELS)
class Ptt:
    def assertEntriesComplete(self):
        self.assertStatus(0)
        self.assertNoLoss()
        self.assertCountsUp([int(packet["dw3"], 16) for packet in self.packets(self.path)])

    @script(
        """
        printf '[hisi_ptt]\\ntype = completion\\ndirection = 3\\nformat = 8dw\\n' >pcie.ini
        # Linux 6.1 does not list a PMU's filters.
        pmu=hisi_ptt; uname -r | grep -qv '^6.1\\.' || pmu=hisi_ptt2_0
        auxcap record -p pcie.ini -e $pmu/filter=81:00.1/ -- workload trace 50000
    """
    )
    def test_the_filter_chooses_the_pmu(self):
        self.assertEqual(
            [(o.pmu, o.cpu, o.config) for o in self.opens], [("hisi_ptt2_0", 0, 0x104308101)]
        )
        self.assertEntriesComplete()
        self.assertPerfListsTheSame()

    @script(
        "auxcap record -e hisi_ptt0_2/filter=0x80001,type=posted+completion/ workload trace 50000"
    )
    def test_short_entries(self):
        self.assertEntriesComplete()

        def without_packed_fields(text):  # perf takes them from the wrong bits
            return [re.sub("Format .*", "", line) for line in packet_lines(text)]

        ours = without_packed_fields(self.auxcap("dump", self.path).stdout)
        for perf in self.perfs():
            self.assertSameLines(
                ours, without_packed_fields(perf("report", "-D", "-fi", self.path).stdout)
            )

    @script(
        f"""
        driver rate=16000
        auxcap record -q -e {WIDE_PTT} -- workload trace 20000000
    """
    )
    def test_wrap(self):
        # Linux 6.1's driver hands over nothing until it has filled the ring, and then has no room.
        if self.kernel == X86_KERNELS[0]:
            self.assertAllBytesArrived()
            self.assertEqual(self.json("summary", self.path)["verdict"], "lossy")
            return
        self.assertStatus(0)
        self.assertGreater(self.rings[0].bytes, self.rings[0].size)
        self.assertNoLoss()

    @script(
        f"""
        driver rate=16000 patient=0
        auxcap record -q -e {WIDE_PTT} -- workload overflow nap
    """
    )
    def test_a_full_ring_ends_it_with_a_report(self):
        self.assertStatus(0)
        self.assertAllBytesArrived()
        self.assertEqual(
            [aux.offset for aux in self.file.aux_records() if aux.flags & perfdata.TRUNCATED],
            [self.rings[0].bytes],
        )
        self.assertIn("cannot be restarted", self.stderr)


@on_kernels(*X86_KERNELS)
class Pmcu:
    @script(
        f"""
        echo 0x77 >{USER_EVENTS}
        cat >p.ini <<EOF
        [hisi_pmcu]
        events = 1, 2, 3, 4, 5, 6, 7, 8, 0x11
        nr_sample = 40
        sample_period_ms = 10
        EOF
        auxcap record -p p.ini -m ,32K -- cat {USER_EVENTS}
        cat {USER_EVENTS} >after
    """
    )
    def test_events_are_set_counted_and_restored(self):
        self.assertStatus(0)
        events = [*range(1, 9), 0x11]
        self.assertEqual([int(word, 16) for word in self.stdout.split()], events)
        self.assertEqual(self.text("after"), "0x0077\n")
        self.assertEqual([(o.cpu, o.config) for o in self.opens], [(1, 10 << 32 | 40)])
        self.assertNoLoss()
        self.assertGreater(len(self.file.chunks()), 2)

        expected = {hex(event): [40 * (100 * event + cpu) for cpu in range(16)] for event in events}
        expected["cycles"] = [80 * (5000 + cpu) for cpu in range(16)]
        self.assertEqual(
            {row["event"]: row["totals"] for row in self.json("summary", self.path)["counters"]},
            expected,
        )
        self.assertIn("Totals by event", self.stderr)

    @script(
        f"""
        echo 0x77 0x78 >{USER_EVENTS}
        attempt() {{
            setsid auxcap record -e "hisi_pmcu/events=$1/" -o "$2" -- $3
            echo $? $(cat {USER_EVENTS})
        }}
        attempt 1 perf.data "workload interrupt spin 60000"
        attempt 1 no/such/folder true
        attempt "$(seq -s + 30)" perf.data true
        echo >{USER_EVENTS}
        attempt 1,2,nr_sample=1 perf.data true
    """
    )
    def test_restored_after_an_interrupt_or_an_error(self):
        self.assertEqual(
            self.stdout.splitlines(),
            ["130 0x0077 0x0078", "125 0x0077 0x0078", "125 0x0077 0x0078", "0"],
        )
        self.assertIn("did not keep the 30 events", self.stderr)


@on_kernels(*X86_KERNELS)
class Samples:
    @script(
        """
        auxcap record -q -N -e cpu-clock:k -- dd if=/dev/zero of=/dev/null bs=1M count=300
        auxcap summary --json >summary
    """
    )
    def test_the_running_kernel_names_its_functions(self):
        def commonest(summary):
            return summary["events"][0]["functions"]["entries"][0]["symbol"]

        self.assertRegex(commonest(json.loads(self.text("summary"))), "clear_user|stos|read_zero")
        self.assertIsNone(commonest(self.json("summary", self.path)))
