"""A recorder that falls behind stores no byte twice, reports each gap, and goes on tracing."""
import os
import random

from support import perfdata
from support.annotations import Annotations
from vm.numbers import BTS, ETM, PT, SPE, Sequences
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script

BATCHES = int(os.environ.get("STALL_BATCHES", 0))
RUNS = 10 if BATCHES else 2

# On a busy host, every random stall can be too short to fill a ring.
CERTAIN_STALL = """
stalls() { cat /sys/module/fake_trace/parameters/stalls; }
await_trace 4096; halt $recorder; before=$(stalls)
for _ in $(seq 100); do [ "$(stalls)" = "$before" ] || break; usleep 10000; done
usleep 50000; kill -CONT $recorder
"""


@on_kernels(*X86_KERNELS)
class FullRings(Sequences):
    # With regions of 16 KiB, the tail ends up in the first page of the second region, and the trace
    # starts again in the first region, at a larger offset in its page.
    @script(
        """
        driver rate=0
        mkfifo halted resumed restarted
        start -e intel_pt//u -m ,64K -- workload cpu 1 emit 0x4200 nap drained block halted \\
            emit 0xc600 nap emit 0x6000 block resumed block restarted emit 0x3000
        until grep -q 'asked=16896' /proc/fake_trace; do usleep 1000; done
        until [ "$(cat /sys/module/fake_trace/parameters/unread)" = 0 ]; do usleep 1000; done
        halt $recorder; : >halted; : >resumed; kill -CONT $recorder
        usleep 300000; tell ping; : >restarted
        wait $recorder
    """
    )
    def test_pt_never_writes_past_the_tail(self):
        self.assertStatus(0)
        self.assertEqual(self.assertEveryGapIsReported(PT), 1)
        self.assertEqual(Annotations(self.path).gaps, [])

    # The sleeper is switched in while the ring is full, and next runs long after the restart. The
    # kernel then disables its event at its first sleep.
    @script(
        """
        driver patient=0
        mkfifo go full asleep restarted untraced
        taskset 2 workload block go fill &
        filler=$!
        taskset 2 workload block full block asleep block restarted \\
            call 100 spin 100 block untraced trace 30000 &
        sleeper=$!
        start -e intel_pt//u -m ,32K --pid $filler,$sleeper
        halt $recorder; : >go; wait $filler; : >full; : >asleep
        until grep -q ') S ' /proc/$sleeper/stat; do usleep 1000; done
        kill -CONT $recorder; usleep 700000; tell ping
        halt $recorder; : >restarted; : >untraced; kill -CONT $recorder
        wait $sleeper && wait $recorder
    """
    )
    def test_a_task_that_met_a_full_ring_stays_traced(self):
        self.assertStatus(0)
        self.assertEveryGapIsReported(PT)
        (gap,) = Annotations(self.path).gaps
        self.assertEqual((gap.kind, gap.cpu), ("task_untraced", 1))
        self.assertGreater(gap.end - gap.start, 90e6)


def random_stalls(family, seed):
    """Each run halts the recorder three times, and then waits until trace flows again."""
    rng = random.Random(f"{family.event} {seed}")
    lines = []
    for run in range(RUNS):
        size = rng.choice([16, 32, 64, 128])
        steps = "doze" if family is BTS else f"{rng.choice(['fork', 'threads'])} 3 doze"
        target = "" if family is BTS else rng.choice(["", "", "-a"])
        lines += [
            f"driver patient=0 rate={size * rng.randrange(30, 90)}",
            f"start -qe {family.event} -m ,{size}K {target} -o {run}.data workload {steps} 60000",
            *(
                f"usleep {rng.randrange(30000)}; kill -STOP $recorder; "
                f"usleep {rng.randrange(120000)}; kill -CONT $recorder"
                for _ in range(3)
            ),
            *([CERTAIN_STALL] if run == 0 else []),
            f"await_trace {size << 10}; tell stop; wait $recorder; killall -q -KILL workload",
            "while pidof workload >/dev/null; do usleep 1000; done",
            f"cat /proc/fake_trace >{run}.driver; : >/proc/fake_trace",
        ]
    return "\n".join(lines)


def stall_tests(**families):
    """Adds a test for each family and batch. `make test-stalls` sets the number of batches."""

    def add(tests):
        for name, family in families.items():
            for batch in range(BATCHES * (3 if family is PT else 1) or 1):

                def test(self, family=family):
                    jumps = 0
                    for run in range(RUNS):
                        self.file = perfdata.File(self.folder / f"{run}.data")
                        self.read_log(f"{run}.driver")
                        jumps += self.assertEveryGapIsReported(family)
                    self.assertGreater(jumps, 0)

                test.__name__ = f"test_{name}_{batch}"
                test.__qualname__ = f"{tests.__name__}.{test.__name__}"
                setattr(tests, test.__name__, script(random_stalls(family, batch))(test))
        return tests

    return add


@on_kernels(*X86_KERNELS)
@stall_tests(intel_pt=PT, bts=BTS)
class RandomStalls(Sequences):
    pass


@on_kernels(ARM_KERNEL)
@stall_tests(spe=SPE, trbe=ETM)
class RandomStallsOnArm(Sequences):
    pass
