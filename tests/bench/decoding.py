"""dump and summary beside perf and libipt, and on two threads beside one."""
import json
import os
import subprocess

import inputs
from support.case import AUXCAP, BUILD
from timing import is_wanted, medians, newest_perf, scratch_folder, show

RUNS, RUNS_WITH_PERF = 5, 3
LONG_SIZE = 270 * 10**6


def digest(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE) as producer:
        return subprocess.check_output(["cksum"], stdin=producer.stdout)


def beside_perf(name, path):
    perf = [newest_perf(), "report", "-D", "-i", path]
    dump, summary, theirs = medians(
        [[AUXCAP, "dump", path], [AUXCAP, "summary", path], perf], RUNS_WITH_PERF
    )
    show(f"dump, {name}, CPU time", dump.cpu, "perf report -D", theirs.cpu, 50)
    goal = 100 if "SPE" in name else 150
    show(f"summary, {name}, CPU time", summary.cpu, "perf report -D", theirs.cpu, goal)


def into_a_file(name, path):
    perf = [newest_perf(), "report", "-D", "-i", path]
    ours, theirs = medians([[AUXCAP, "dump", path], perf], RUNS_WITH_PERF, output="text")
    show(f"dump into a file, {name}", ours.wall, "perf report -D", theirs.wall, 20)


def beside_libipt(name, path, bare):
    libipt = [BUILD / "tests/bench/libipt_count", bare]
    packets = json.loads(subprocess.check_output([AUXCAP, "summary", "--json", path]))["packets"]
    assert (
        subprocess.check_output(libipt, text=True) == f"{sum(packets.values())} packets, 0 errors\n"
    )
    ours, theirs = medians([[AUXCAP, "summary", "-j1", path], libipt], RUNS)
    show(f"summary on one thread, {name}", ours.cpu, "libipt, counting", theirs.cpu, 3)


def on_two_threads(name, path, bare):
    """The stream is made longer, or the time to start and to fault pages in would weigh much."""
    trace = bare.read_bytes()
    longer = inputs.wrapped(inputs.MAKERS[name][0](), trace * (LONG_SIZE // len(trace)))
    with open("longer.data", "wb") as file:
        file.write(longer.as_file())
        os.fsync(file.fileno())
    for command in ("summary", "dump"):
        two, one = ([AUXCAP, command, f"-j{threads}"] for threads in (2, 1))
        assert digest([*two, path]) == digest([*one, path])
        pair = ["sh", "-c", '"$@" & "$@"; wait', "sh", *one]
        on_two, on_one, apart = medians([[*each, "longer.data"] for each in (two, one, pair)], RUNS)
        show(f"{command} on two threads, {name}", on_two.wall, "on one", on_one.wall, 1.7)
        print(f"  two processes at once get {2 * on_one.wall / apart.wall:.2f} times as much done")


def coresight():
    path, _ = inputs.find("CoreSight")
    perf = [newest_perf(), "report", "-D", "-i", path]
    ours, theirs = medians([[AUXCAP, "dump", "-j2", path], perf], RUNS_WITH_PERF)
    show("dump on two threads, CoreSight", ours.wall, "perf report -D", theirs.wall, 2)


def main():
    for name in inputs.MAKERS:
        found = inputs.find(name)
        if not found:
            continue
        path, bare = found
        print(f"{name}: {bare.stat().st_size / 1e6:.1f} MB")
        if is_wanted(f"perf {name}"):
            beside_perf(name, path)
        if is_wanted(f"file {name}"):
            into_a_file(name, path)
        if is_wanted(f"libipt {name}") and "SPE" not in name:
            beside_libipt(name, path, bare)
        if is_wanted(f"threads {name}"):
            on_two_threads(name, path, bare)
    if is_wanted("CoreSight"):
        coresight()


if __name__ == "__main__":
    with scratch_folder():
        main()
