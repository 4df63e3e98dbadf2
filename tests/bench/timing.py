"""Runs commands in turn, and prints their medians side by side."""
import collections
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile

from support.case import BUILD, find_perfs

Cost = collections.namedtuple("Cost", "wall cpu peak_kib")
WARM_MIB = 2500


def newest_perf():
    perfs = find_perfs()
    return perfs[max(perfs, key=lambda version: list(map(int, version.split("."))))]


def is_wanted(name):
    """The script's arguments are parts of the names to run."""
    return len(sys.argv) < 2 or any(part in name for part in sys.argv[1:])


def cost(command, output=os.devnull):
    if output != os.devnull and os.path.exists(output):
        os.unlink(output)
    with open(output, "wb") as out, tempfile.NamedTemporaryFile("r") as report:
        subprocess.run(
            [BUILD / "tests/bench/measure", report.name, *command],
            stdout=out,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        return Cost(*map(float, report.read().split()))


def warm_up(path):
    """A hypervisor may take free memory away, and whoever touches it next pays to get it back."""
    with open(path, "wb") as file:
        for _ in range(WARM_MIB):
            file.write(bytes(1 << 20))


def turn(command, output):
    """The mean of as many runs as fill a second, since a machine's speed changes within one."""
    if output != os.devnull:
        warm_up(output)
    costs = [cost(command, output)]
    while sum(each.wall for each in costs) < 1:
        costs.append(cost(command, output))
    return Cost(*map(statistics.mean, zip(*costs)))


def medians(commands, runs, output=os.devnull):
    """They take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[turn(command, output) for command in commands] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*rounds)]


def show(work, ours, peer, theirs, goal):
    ratio = theirs / ours
    print(
        f"{work:<42} {ours * 1000:8.1f} ms   {peer:<16} {theirs * 1000:8.1f} ms {ratio:7.2f} times"
        f"   goal {goal}{'' if ratio >= goal else ', MISSED'}",
        flush=True,
    )


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        os.environ.update(HOME=scratch, DEBUGINFOD_URLS="")
        os.chdir(scratch)
        yield
        os.chdir(BUILD)
