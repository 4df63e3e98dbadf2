"""Recording Arm SPE and CoreSight, on x86 kernels and with the cross-built auxcap on arm64."""
import re

from support import perfdata
from support.coresight import listed_lines
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script

ON_BOTH_CPUS = "workload cpu 0 trace 60000 cpu 1 trace 60000"


@on_kernels(*X86_KERNELS, ARM_KERNEL)
class Spe:
    def assertSamplesComplete(self):
        self.assertNoLoss()
        numbers = [int(p["address"], 16) for p in self.packets(self.path) if p["name"] == "PC"]
        counts = [numbers.count(number) for number in range(100)]
        self.assertEqual(counts, [len(self.rings)] * 100)
        for perf in self.perfs():
            self.assertEqual(
                perf("script", "--itrace=f", "-fi", self.path).stdout.count("l1d-miss"),
                len(numbers),
            )

    @script(
        f"""
        cat >loads.ini <<EOF
        [arm_spe]
        load_filter
        event_filter = l1d-refill, tlb-refill
        min_latency = 30
        period = 512
        EOF
        auxcap record -p loads.ini -m ,16K -- {ON_BOTH_CPUS}
    """
    )
    def test_each_kind_of_core_gets_its_own_event(self):
        self.assertStatus(0)
        self.assertEqual(
            [(o.pmu, o.cpu, o.config, o.config1, o.config2, o.period) for o in self.opens],
            [
                ("arm_spe_0", 0, 0x200000001, 0x28, 30, 1024),
                ("arm_spe_1", 1, 0x200000001, 0x28, 30, 512),
            ],
        )
        self.assertIn("the period 512 becomes 1024", self.stderr)
        self.assertEqual(len(self.file.info()), 3)  # the type, and the two words of version 1
        for cpu in (0, 1):
            packets = self.packets("--cpu", cpu, self.path)
            self.assertCountsUp([int(p["address"], 16) for p in packets if p["name"] == "PC"])
        self.assertSamplesComplete()
        self.assertPerfListsTheSame()

    @script(f"auxcap record -e arm_spe//u --per-thread -m ,16K -- {ON_BOTH_CPUS}")
    def test_per_thread(self):
        self.assertStatus(0)
        self.assertEqual([(o.cpu, o.config, o.period) for o in self.opens], [(-1, 0, 16384)] * 2)
        self.assertSamplesComplete()
        self.assertPerfListsTheSame()

    @script(
        """
        echo 0 >/sys/devices/system/cpu/cpu1/online
        auxcap record -e arm_spe// -- workload trace 10000
        echo 1 >/sys/devices/system/cpu/cpu1/online
    """
    )
    def test_a_pmu_whose_cpus_are_offline_is_left_out(self):
        self.assertEqual([o.pmu for o in self.opens], ["arm_spe_0"])
        self.assertNoLoss()

    @script("auxcap record -e arm_spe_0/event_filter=alignment/ -- true")
    def test_what_sysfs_does_not_show_is_explained(self):
        self.assertStatus(125)
        self.assertIn("need SPEv1.1", self.stderr)
        self.assertIn("Try it without filters", self.stderr)


class Addresses:
    def assertAddressesComplete(self, perf_versions=()):
        self.assertStatus(0)
        self.assertNoLoss()
        found = {0: [], 1: []}
        for packet in self.packets(self.path):
            if packet["name"] == "I_ADDR_L_64IS0":
                found[packet["cpu"]].append(
                    int(re.search(r"Addr=(\w+)", packet["text"])[1], 16) >> 16
                )
        self.assertTrue(all(found.values()))
        for numbers in found.values() if len(self.rings) > 1 else [found[0] + found[1]]:
            self.assertCountsUp(sorted(numbers) if len(self.rings) == 1 else numbers)
        self.assertEqual(
            {
                cpu["cpu"]: cpu["packets"]["I_ADDR_L_64IS0"]
                for cpu in self.json("summary", self.path)["cpus"]
            },
            {cpu: len(numbers) for cpu, numbers in found.items()},
        )

        def lines(done):  # perf 6.1 decodes every raw buffer with the first CPU's registers
            is_raw = self.file.aux_records()[0].flags
            return sorted(
                re.sub(r"ID:\w+|INFO=.*", "", line) if is_raw else line
                for line in listed_lines(done.stdout)
            )

        ours = lines(self.auxcap("dump", self.path))
        for perf in self.perfs(*perf_versions):
            self.assertSameLines(ours, lines(perf("report", "-D", "-fi", self.path)))

    def trace_ids(self):
        _, version, _, _, *blocks = self.file.info()
        self.assertEqual(version, 1)
        return blocks[4], blocks[11 + 4]


@on_kernels(*X86_KERNELS, ARM_KERNEL)
class CoreSight(Addresses):
    @script(f"auxcap record -e cs_etm//u -m ,16K -- {ON_BOTH_CPUS}")
    def test_raw(self):
        self.assertEqual({(o.config, o.config2) for o in self.opens}, {(0x10004000, 0)})
        self.assertEqual({aux.flags for aux in self.file.aux_records()}, {0x100})
        self.assertAddressesComplete()

    @script(f"auxcap record -e cs_etm/@tmc_etr0,autofdo,preset=2/u -m ,16K -- {ON_BOTH_CPUS}")
    def test_framed_through_a_named_sink(self):
        self.assertEqual(
            {(o.config, o.config2) for o in self.opens}, {(0x10004002, 0xA7C3DDDD00001111)}
        )
        self.assertEqual(self.trace_ids(), (0x10, 0x12))
        self.assertAddressesComplete()

    @script(f"auxcap record -e cs_etm/@tmc_etr0/u --per-thread -m ,16K -- {ON_BOTH_CPUS}")
    def test_per_thread(self):
        self.assertEqual([(o.cpu, o.config) for o in self.opens], [(-1, 0)])
        self.assertAddressesComplete()

    @script(
        """
        driver broken=1
        auxcap record -e cs_etm//u -- workload spin 300
    """
    )
    def test_a_sink_that_fails_at_every_start(self):
        self.assertStatus(0)
        self.assertIn("the driver failed to start", self.stderr)
        self.assertLess(len(self.file.aux_records()), 2000)


# Linux 6.1 does not let a module write these records.
@on_kernels("6.12-amd64", ARM_KERNEL)
class AnnouncedIds(Addresses):
    @script(
        f"""
        driver hw_id=1
        auxcap record -e cs_etm/@tmc_etr0/u -m ,16K -- {ON_BOTH_CPUS}
    """
    )
    def test_version_0(self):
        self.assertEqual(len(self.file.of_type(perfdata.HW_ID)), 2)
        self.assertEqual(self.trace_ids(), (0x21, 0x22))
        self.assertAddressesComplete()

    @script(
        f"""
        driver hw_id=2 framed=1
        auxcap record -e cs_etm//u -m ,16K -- {ON_BOTH_CPUS}
    """
    )
    def test_two_sinks_share_an_id(self):
        self.assertIn("share a trace ID", self.stderr)
        self.assertEqual(len(set(self.trace_ids())), 2)
        self.assertAddressesComplete(["6.12"])
        for perf in self.perfs("6.1"):
            self.assertIn("I_ADDR_L_64IS0", perf("report", "-D", "-fi", self.path).stdout)
