"""Recording Arm SPE and CoreSight, with the cross-built auxcap on arm64."""
import re

from support import perfdata
from support.annotations import Annotations
from support.coresight import listed_lines
from vm.scenario import ARM_KERNEL, on_kernels, script

RAW = 0x100
ON_BOTH_CPUS = "workload cpu 0 trace 60000 cpu 1 trace 60000"


@on_kernels(ARM_KERNEL)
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
        self.assertIn("Try again without filters", self.stderr)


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
        return (blocks[4], blocks[3 + blocks[2] + 4]) if version else (blocks[3], blocks[9 + 3])


@on_kernels(ARM_KERNEL)
class CoreSight(Addresses):
    @script(f"auxcap record -e cs_etm//u -m ,16K -- {ON_BOTH_CPUS}")
    def test_raw(self):
        self.assertEqual({(o.config, o.config2) for o in self.opens}, {(0x10004000, 0)})
        self.assertEqual(
            {aux.flags for aux in self.file.aux_records()}, {RAW, RAW | perfdata.COLLISION}
        )
        self.assertAddressesComplete()

    @script(
        f"""
        driver framed=1 hw_id=0
        cat /sys/bus/event_source/devices/cs_etm/sinks/tmc_etr0 >sink
        auxcap record -e cs_etm/@tmc_etr0,autofdo,preset=2/u -- {ON_BOTH_CPUS}
    """
    )
    def test_framed_through_a_named_sink(self):
        config2 = 0xA7C3DDDD << 32 | int(self.text("sink"), 16)
        self.assertEqual({(o.config, o.config2) for o in self.opens}, {(0x10004002, config2)})
        self.assertEqual(self.trace_ids(), (0x10, 0x12))
        self.assertAddressesComplete()

    @script(f"auxcap record -e cs_etm/@tmc_etr0/u --per-thread -- {ON_BOTH_CPUS}")
    def test_per_thread(self):
        self.assertEqual([(o.cpu, o.config) for o in self.opens], [(-1, 0)])
        self.assertAddressesComplete()

    @script(f"auxcap record -e cs_etm//u --per-thread -m ,16K -- {ON_BOTH_CPUS}")
    def test_raw_per_thread(self):
        self.assertEqual({aux.cpu for aux in self.file.aux_records()}, {-1})
        self.assertAddressesComplete()

    @script(f"driver hw_id=0; auxcap record -e cs_etm//u --per-thread -- {ON_BOTH_CPUS}")
    def test_raw_per_thread_from_a_kernel_without_hw_id_records(self):
        self.assertEqual(len(self.file.of_type(perfdata.HW_ID)), 1)
        self.assertAddressesComplete()

    @script(
        """
        driver broken=1
        auxcap record -e cs_etm//u -- workload spin 300
    """
    )
    def test_a_sink_that_fails_at_every_start(self):
        self.assertStatus(0)
        self.assertIn("a tracer failed to start", self.stderr)
        self.assertLess(len(self.file.aux_records()), 2000)


# The patient model stops at a quarter of the buffer, so the workload ends only if auxcap flushes.
@on_kernels(ARM_KERNEL)
class SinksWithoutInterrupts(Addresses):
    @script(f"driver framed=1; auxcap record -e cs_etm//u -m ,64K -a -- {ON_BOTH_CPUS}")
    def test_an_etr_for_all_tasks(self):
        self.assertAddressesComplete()

    @script("auxcap record -e cs_etm/@tmc_etf0/u -- workload threads 2 " + ON_BOTH_CPUS[9:])
    def test_an_etf_for_busy_threads(self):
        self.assertAddressesComplete()

    @script(f"auxcap record -e cs_etm/@tmc_etr0/u -m ,64K --per-thread -- {ON_BOTH_CPUS}")
    def test_an_etr_for_one_thread(self):
        self.assertAddressesComplete()

    @script(f"taskset 1 auxcap record -e cs_etm/@tmc_etr0/u -m ,64K -a -- {ON_BOTH_CPUS}")
    def test_a_flush_from_another_cpu_is_a_gap(self):
        self.assertAddressesComplete()
        gap, *_ = [g for g in Annotations(self.path).gaps if (g.kind, g.cpu) == ("sink_flush", 1)]
        deliveries = self.file.of_type(perfdata.AUX)
        self.assertIn(gap.start, [int.from_bytes(aux.body[32:40], "little") for aux in deliveries])


def racing(setting, options="", steps="doze 50 swarm 100"):
    """Two processes keep falling asleep and waking up, each at its own pace."""
    return script(
        f"""
        driver framed=1 racing={setting}
        auxcap record -e cs_etm//u {options} -- \\
            sh -c 'taskset 1 workload doze 150 & taskset 2 workload {steps}; wait'
    """
    )


NO_RACE, RACE_WITH_STOP, RACE_WITH_START = range(3)


@on_kernels(ARM_KERNEL)
class SinkRace:
    def assertRace(self, has_race):
        self.assertStatus(0)
        ours = [p["text"] for p in self.packets(self.path) if p["name"] == "I_ADDR_L_64IS0"]
        numbers = [int(re.search(r"Addr=(\w+)", text)[1], 16) >> 16 for text in ours]
        made = [number for ring in self.rings for number in range(ring.made)]
        self.assertEqual(
            (sorted(numbers) != sorted(made), self.losses()), (has_race, ["sink_race"] * has_race)
        )

    @racing(RACE_WITH_STOP)
    def test_two_tracers_that_stop_together(self):
        self.assertRace(True)

    @racing(RACE_WITH_STOP, "-S4M")
    def test_two_tracers_that_stop_together_before_a_snapshot(self):
        self.assertRace(True)

    @racing(RACE_WITH_START)
    def test_a_tracer_that_starts_as_another_stops(self):
        self.assertRace(True)

    @racing(RACE_WITH_START, "-S4M")
    def test_a_tracer_that_starts_as_another_stops_before_a_snapshot(self):
        self.assertRace(True)

    @racing(RACE_WITH_STOP, "-a")
    def test_cpu_wide_tracers_do_not_race(self):
        self.assertRace(False)

    @racing(NO_RACE, steps="doze 150")
    def test_tracers_that_take_turns(self):
        self.assertRace(False)


@on_kernels(ARM_KERNEL)
class AnnouncedIds(Addresses):
    @script(
        f"""
        driver hw_id=1 trace_id=0x21
        auxcap record -e cs_etm/@tmc_etr0/u -- {ON_BOTH_CPUS}
    """
    )
    def test_version_0(self):
        self.assertEqual(len(self.file.of_type(perfdata.HW_ID)), 2)
        self.assertEqual(self.trace_ids(), (0x21, 0x01))
        self.assertAddressesComplete()

    @script(f"driver trace_id=1; auxcap record -e cs_etm//u -- {ON_BOTH_CPUS}")
    def test_trbes_may_share_an_id(self):
        self.assertNotIn("share a trace ID", self.stderr)
        self.assertEqual(len(set(self.trace_ids())), 2)
        self.assertAddressesComplete()

    @script(
        f"""
        driver framed=2 trace_id=0x21
        auxcap record -e cs_etm//u -- {ON_BOTH_CPUS}
    """
    )
    def test_two_sinks_share_an_id(self):
        self.assertIn("share a trace ID", self.stderr)
        self.assertEqual(len(set(self.trace_ids())), 2)
        self.assertAddressesComplete(["6.12"])
        for perf in self.perfs("6.1"):
            self.assertIn("I_ADDR_L_64IS0", perf("report", "-D", "-fi", self.path).stdout)


@on_kernels(ARM_KERNEL)
class Flags:
    """What auxcap makes of the flags that each driver sets."""

    def flags(self):
        return {aux.flags for aux in self.file.aux_records()}

    @script("auxcap record -e cs_etm//u -m ,16K -- workload trace 60000")
    def test_trbes_collision_at_a_watermark_is_no_loss(self):
        self.assertIn(RAW | perfdata.COLLISION, self.flags())
        self.assertEqual(self.losses(), [])
        self.assertNotIn("period", self.stderr)

    @script(
        """
        driver framed=1 patient=0 rate=0
        auxcap record -e cs_etm/@tmc_etf0/u --per-thread -- workload emit 100000 nap emit 1000
    """
    )
    def test_a_sink_that_has_wrapped_keeps_the_newest_trace(self):
        self.assertEqual(self.losses(), ["buffer_full"])
        self.assertIn(perfdata.TRUNCATED, self.flags())

    @script(
        """
        start -qe cs_etm/@tmc_etr0/u -C 0 -o other.data; halt $recorder
        auxcap record -e cs_etm/@tmc_etr0/u -C 1 -- workload call 300
    """
    )
    def test_a_sink_that_another_session_holds(self):
        self.assertEqual(self.losses(), ["driver_failed"])
        self.assertIn("Another session may hold the sink", self.stderr)

    @script("driver collisions=1; auxcap record -e arm_spe//u -m ,16K -- workload trace 60000")
    def test_spe_samples_that_collide(self):
        self.assertEqual(self.losses(), ["collisions"])
        self.assertIn("period", self.stderr)

    @script("driver split=1; auxcap record -e arm_spe//u -m ,16K -- workload trace 60000")
    def test_an_spe_record_that_is_cut(self):
        self.assertIn(perfdata.TRUNCATED | perfdata.PARTIAL, self.flags())
        self.assertEqual(self.losses(), ["partial"])
        self.assertNotIn("virtual machine", self.stderr)
