"""Trace that the kernel's records do not report as missing, and the verdict on it."""
import random
import re
import zlib

from support import perfdata
from support.annotations import Annotations
from vm.numbers import BTS, PT, Sequences, numbers_in
from vm.scenario import X86_KERNELS, on_kernels, script

ONLINE = "/sys/devices/system/cpu/cpu1/online"


def with_cpu_1(before, arguments, meanwhile):
    """The command runs on CPU 1 after `meanwhile`, once the recorder has looked at the CPUs."""
    return script(
        f"""
        {before}
        start -e {PT.event} -e cpu-clock:u {arguments} -- \\
            workload threads 2 await go cpu 1 trace 20000 spin 20
        {meanwhile}
        tell ping; tell ping; touch go
        wait $recorder
    """
    )


@on_kernels(*X86_KERNELS)
class Hotplug(Sequences):
    def assertCpu1IsTraced(self, gaps):
        self.assertStatus(0)
        self.assertAllBytesArrived()
        stored = Annotations(self.path).gaps
        self.assertEqual([(gap.kind, gap.cpu) for gap in stored], [(kind, 1) for kind in gaps])
        self.assertTrue(all(0 < gap.start <= gap.end for gap in stored))
        self.assertEqual([loss["kind"] for loss in self.json("summary", self.path)["losses"]], gaps)
        last = numbers_in(PT, self.file.stream(1))[-1]
        for perf in self.perfs():
            lines = perf("script", "--itrace=w", "-F", "comm,cpu,event", "-fi", self.path).stdout
            self.assertRegex(lines, r"workload +\[001\] +cpu-clock")
            self.assertRegex(lines, r"workload +\[001\] +ptwrite")
        self.assertGreater(last, 1000)

    @with_cpu_1(f"echo 0 >{ONLINE}", "", f"echo 1 >{ONLINE}")
    def test_a_new_cpu_for_a_command(self):
        self.assertCpu1IsTraced(["cpu_online"])

    @with_cpu_1(f"echo 0 >{ONLINE}", "-a", f"echo 1 >{ONLINE}")
    def test_a_new_cpu_for_all_tasks(self):
        self.assertCpu1IsTraced(["cpu_online"])

    @with_cpu_1("", "-a", f"echo 0 >{ONLINE}; echo 1 >{ONLINE}")
    def test_off_and_on_for_all_tasks(self):
        self.assertCpu1IsTraced(["cpu_offline"])

    @with_cpu_1("", "", f"echo 0 >{ONLINE}; echo 1 >{ONLINE}")
    def test_off_and_on_loses_nothing_of_a_command(self):
        self.assertCpu1IsTraced([])


@on_kernels("6.12-amd64")
class Children(Sequences):
    @script(
        f"""
        driver opens=0
        workload say ready opened fork 1 await go trace 20000 >said &
        until [ -s said ]; do usleep 10000; done
        start -e {PT.event} --pid $!
        touch go
        wait $recorder
    """
    )
    def test_a_child_that_is_forked_while_auxcap_attaches(self):
        numbers = self.assertWholeRecording(PT)
        for lines in self.decoded_by_perf():
            self.assertCountEqual([n for name, _, n in lines if name == "workload"], numbers)

    @script(
        """
        mkdir own; mount -t tmpfs none own; cp /usr/bin/workload own; chmod u+s own/workload
        AS=as_user
        start -e intel_pt//u -- sh -c 'own/workload say running await go; :' >said
        until [ -s said ]; do usleep 10000; done
        tell stop; touch go; wait $recorder
        as_user auxcap record -e intel_pt//u -o brief.data -- own/workload
        umount -l own
    """
    )
    def test_a_set_user_id_program(self):
        for path in (self.path, self.folder / "brief.data"):
            stored = Annotations(path).gaps
            self.assertEqual([(gap.kind, gap.count) for gap in stored], [("privileged_exec", 1)])


@on_kernels("6.12-amd64")
class OtherGaps:
    def assertLoses(self, kind):
        self.assertIn(kind, [gap.kind for gap in Annotations(self.path).gaps])
        self.assertIn(kind, [loss["kind"] for loss in self.json("summary", self.path)["losses"]])

    @script(f"paranoid 0; as_user auxcap record -a -e {PT.event} -- workload trace 2000")
    def test_the_maps_of_other_users(self):
        self.assertLoses("hidden_maps")

    @script("auxcap record -e hisi_pmcu/events=1,nr_sample=1000,sample_period_ms=1000/ -- true")
    def test_samples_that_pmcu_has_not_handed_over(self):
        self.assertLoses("unflushed_samples")


PIECE = 6000
MODES = {
    "per_cpu": f"-e {PT.event}",
    "per_thread": f"-e {PT.event} --per-thread",
    "bts": f"-e {BTS.event}",
}
TASKS = {"": 1, "fork 1": 1, "threads 1": 1, "fork 2": 2, "threads 2": 2}
# What precedes the recorder, its options, and the steps between the workload's first two pieces.
EVENTS = {
    "nothing": ("", "", ""),
    "brief_stall": ("", "", "kill 19 nap emit 100 resume"),
    "full_ring": ("", "", "kill 19 nap emit 200000 resume"),
    "far_limit": ("ulimit -f 8000;", "--max-size 4M --duration 100", ""),
    "size_limit": ("", "--max-size 5K", "await never"),
    "file_limit": ("ulimit -f 20;", "", f"emit {PIECE}"),
    "kill": ("", "", "kill 9"),
}


def random_cases(seed, rounds):
    """Every event is combined with random modes and tasks, and half of the tasks are followed."""
    choose = random.Random(seed).choice
    for event in list(EVENTS) * rounds:
        mode = choose(["per_cpu", *MODES])
        yield event, mode, choose(["", "", *TASKS])


CASES = list(random_cases(seed=12, rounds=4))


def case_script(number, event, mode, tasks):
    before, options, steps = EVENTS[event]
    return f"""
        ({before} auxcap record -qN {MODES[mode]} -m ,64K {options} -o {number}.data -- \\
            workload emit {PIECE} {steps} {tasks} emit {PIECE})
        while pidof workload; do usleep 10000; done
        cat /proc/fake_trace >{number}.log; : >/proc/fake_trace; driver rate=0
    """


@on_kernels("6.12-amd64")
class Verdicts:
    def has_everything(self, number, tasks):
        """The workload got to its last pieces, the driver traced each, and the file has them."""
        self.read_log(f"{number}.log")
        pieces = re.findall(rf"emit asked={PIECE} bytes=(\d+)", self.text(f"{number}.log"))
        file = perfdata.File(self.folder / f"{number}.data")
        return (
            len(pieces) > TASKS[tasks]
            and "0" not in pieces
            and not any(ring.stalls for ring in self.rings)
            and all(
                zlib.crc32(file.stream(max(ring.cpu, 0))[: ring.bytes]) == ring.crc
                for ring in self.rings
            )
        )

    @script("driver rate=0\n" + "".join(case_script(n, *case) for n, case in enumerate(CASES)))
    def test_the_verdict_is_good_exactly_when_nothing_is_missing(self):
        outcomes = []
        for number, case in enumerate(CASES):
            with self.subTest(case):
                path = self.folder / f"{number}.data"
                outcomes.append(self.has_everything(number, tasks=case[2]))
                self.auxcap("repair", path, "-o", f"{number}.repaired")
                for each in (path, f"{number}.repaired"):
                    self.assertEqual(self.json("summary", each)["verdict"] == "good", outcomes[-1])
        self.assertGreaterEqual(min(outcomes.count(True), outcomes.count(False)), 5)
