"""What a flight recorder stores of its triggers, and how it times calls."""
import re
import signal

from support import perfdata
from support.annotations import Annotations
from vm.numbers import ETM, PT, Sequences
from vm.scenario import ARM_KERNEL, on_kernels, script

SECOND = 10**9
TIMED = "-m ,16K --slower-than 1s --snapshot-on"


def tests_for(family):
    record = f"auxcap record -q -e {family.event}"

    class Tests(Sequences):
        def stored(self, name="perf.data"):
            for perf in self.perfs():
                self.assertNotIn("rror", perf("report", "-D", "-fi", self.folder / name).stderr)
            return Annotations(self.folder / name)

        def assertOneSlowCall(self, calls, name="perf.data", may_not_return=0):
            stored = self.stored(name)
            (trigger,), (watched,) = stored.triggers, stored.watched
            self.assertEqual((trigger.cause, trigger.snapshot), ("slow_call", 1))
            self.assertGreaterEqual(trigger.duration, 1.1 * SECOND)
            self.assertEqual((watched.threshold, watched.slowest), (SECOND, trigger.duration))
            self.assertEqual((watched.calls, watched.fired, watched.missed_calls), (calls, 1, 0))
            self.assertLessEqual(watched.unreturned, may_not_return)
            return trigger

        @script(
            f"""
            auxcap check -e {family.event} {TIMED} handle -- timed_calls >plan
            {record} {TIMED} handle -- timed_calls abandon >breakpoints
            {record} {TIMED} handle@timed_calls -o uprobes.data -- env timed_calls abandon >uprobes
        """
        )
        def test_calls_that_end_in_an_exception_a_longjmp_or_a_tail_call(self):
            self.assertStatus(0)
            self.assertIn("a hardware breakpoint", self.text("plan"))
            for output, name in (("breakpoints", "perf.data"), ("uprobes", "uprobes.data")):
                trigger = self.assertOneSlowCall(3, name)
                self.assertEqual(self.text(output), f"1 caught, 3 returned, thread {trigger.tid}\n")
                self.assertEqual(trigger.function, "handle")

        @script(f"{record} {TIMED} main.handle -- timed_goroutines")
        def test_a_go_program(self):
            self.assertStatus(0)
            self.assertEqual(self.stdout, "[0 201 201 201 201 201 201 201]\n")
            # The call that panicked stays open, unless a later goroutine takes its place.
            self.assertOneSlowCall(7, may_not_return=1)

        @script(f"{record} {TIMED} handle --split -- timed_calls stall")
        def test_the_calls_of_one_stall_share_a_snapshot(self):
            self.assertStatus(0)
            self.assertEqual([path.name for path in self.folder.glob("perf.*")], ["perf.data.1"])
            stored = self.stored("perf.data.1")
            self.assertCountEqual(
                [(each.cause, each.snapshot, each.tid) for each in stored.triggers],
                [("slow_call", 1, int(tid)) for tid in self.stdout.split()],
            )
            self.assertEqual((stored.end.reason, stored.end.status), ("exit", 0))

        @script(
            f"""
            AS="taskset 2"
            start -e {family.event} -S16K -- workload await go threads 1 trace 30000 crash
            kill -USR2 $recorder; tell ping; touch go
            wait $recorder
        """
        )
        def test_a_crash_after_a_snapshot(self):
            self.assertStatus(128 + signal.SIGSEGV)
            stored = self.stored()
            first, second = stored.triggers
            self.assertEqual((first.cause, first.snapshot), ("signal", 1))
            self.assertEqual((second.cause, second.snapshot), ("crash", 2))
            (fork,) = self.file.of_type(perfdata.FORK)
            thread = int.from_bytes(fork.body[8:12], "little")
            forked_at = int.from_bytes(fork.body[16:24], "little")
            self.assertEqual((stored.end.signal, stored.end.tid), (signal.SIGSEGV, thread))
            self.assertEqual(second.tid, thread)
            self.assertTrue(0 < first.time < forked_at < second.time < forked_at + 60 * SECOND)
            self.assertEqual(self.snapshots(family)[-1][-1] + 1, max(r.made for r in self.rings))

        @script(
            f"""
            driver rate=400
            for each in 100 1000; do
                taskset 2 {record} --switch-events -S8K -o $each.data -- workload swarm $each
            done
        """
        )
        def test_sideband_does_not_grow_with_the_duration(self):
            self.assertStatus(0)
            short, long = (perfdata.File(self.folder / f"{each}.data") for each in (100, 1000))
            self.assertLess(len(long.records), 2 * len(short.records) + 100)
            self.assertLess(len(long.of_type(perfdata.FORK)), 500)
            path = self.folder / "1000.data"
            numbers = self.snapshots(family, path)[-1]
            self.assertPerfLists(family, numbers, path)
            for lines in self.decoded_by_perf(path) if family is PT else []:
                self.assertSameLines([n for name, _, n in lines if name == "workload"], numbers)

    return Tests


@on_kernels("6.12-amd64")
class Triggers(tests_for(PT)):
    @script(
        f"""
        as_user auxcap record -q -e {PT.event} {TIMED} timed_call -- workload call 0 call 20 call 0
    """
    )
    def test_a_trigger_that_never_fired_without_privilege(self):
        self.assertStatus(0)
        stored = self.stored()
        self.assertEqual([trigger.cause for trigger in stored.triggers], ["end"])
        (watched,) = stored.watched
        self.assertEqual((watched.function, watched.calls, watched.fired), ("timed_call", 3, 0))
        self.assertIn(watched.slowest, range(SECOND // 50, SECOND))

    @script(
        f"""
        auxcap record -q -e {PT.event} {TIMED} __x64_sys_clock_nanosleep@kernel -- \\
            workload call 1 call 1100 call 1
    """
    )
    def test_a_slow_call_in_the_kernel(self):
        self.assertStatus(0)
        self.assertOneSlowCall(3)

    @script(
        f"""
        taskset 2 auxcap record -e {PT.event} -m ,16K --snapshot-on landmark --split \\
            --max-snapshots 2 -- workload repeat trace 2000 mark call 100
    """
    )
    def test_max_snapshots(self):
        self.assertStatus(0)
        names = sorted(path.name for path in self.folder.glob("perf.*"))
        self.assertEqual(names, ["perf.data.1", "perf.data.2"])
        first, second = map(self.stored, names)
        self.assertEqual((first.end.reason, second.end.limit), ("stopped", "snapshots"))
        self.assertEqual({(t.cause, t.snapshot) for t in second.triggers}, {("call", 2)})

    @script(
        f"""
        as_user auxcap record -e {PT.event} -m ,16K --snapshot-on landmark --max-snapshots 1 -- \\
            workload again repeat mark call 20
    """
    )
    def test_a_breakpoint_is_set_again_after_an_exec(self):
        self.assertStatus(0)
        stored = self.stored()
        self.assertEqual((stored.triggers[0].cause, stored.watched[0].missed_calls), ("call", 1))
        self.assertIn("an exec removed the breakpoints", self.stderr)

    @script(
        f"""
        taskset 2 workload await first threads 1 trace 20000 crash &
        first=$!
        taskset 2 workload await second trace 20000 &
        start -e {PT.event} -m ,16K --split --pid $first,$!
        touch first
        until [ -e perf.data.2 ]; do usleep 10000; done
        touch second
        wait $recorder
    """
    )
    def test_each_attached_process_gets_a_snapshot_at_its_end(self):
        self.assertStatus(0)
        (crash,), (end,) = (self.stored(f"perf.data.{number}").triggers for number in (1, 2))
        self.assertEqual((crash.cause, end.cause), ("crash", "end"))
        (fork,) = perfdata.File(self.folder / "perf.data.1").of_type(perfdata.FORK)
        self.assertEqual(crash.tid, int.from_bytes(fork.body[8:12], "little"))

    @script(
        """
        mkdir t; mount -t tracefs none t
        auxcap record --snapshot-on landmark@workload -- env workload kill 9
        echo p:auxcap_1/probe0 /usr/bin/workload:0x1000 >>t/uprobe_events
        echo p:other/probe0 /usr/bin/workload:0x1000 >>t/uprobe_events
        cat t/uprobe_events >stale
        auxcap record -e cpu-clock -- true
        cat t/uprobe_events >left; echo >t/uprobe_events; umount t
    """
    )
    def test_the_next_run_removes_what_a_killed_recorder_left(self):
        self.assertEqual(self.text("stale").count("auxcap_"), 2)
        self.assertEqual(re.findall(r"p:(\w+)", self.text("left")), ["other"])


@on_kernels(ARM_KERNEL)
class TriggersOnArm(tests_for(ETM)):
    pass
