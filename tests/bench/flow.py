"""Times calls, report and convert beside perf and libipt, on soft_pt traces of three programs."""
import json
import os
import random
import subprocess
from pathlib import Path

from support import flow
from support.case import AUXCAP, BUILD, TOP, find_perfs
from timing import cost, is_wanted, medians, scratch_folder, show

PYTHON = """
import json, random, re
rng = random.Random(1)
words = ["%x" % rng.getrandbits(24) for _ in range(12000)]
sorted(re.findall("[a-f]+", " ".join(json.loads(json.dumps({w: len(w) for w in words})))))
"""
MEMORY_GOAL_MIB = 150
RUNS = int(os.environ.get("RUNS", 3))


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def programs():
    rng = random.Random(1)
    words = [rng.randbytes(rng.randrange(1, 5)).hex() for _ in range(20000)]
    Path("text").write_text(" ".join(rng.choices(words, k=200000))[: 1 << 20])
    output("gcc", "-E", "-D_GNU_SOURCE", "-I", TOP, TOP / "pmu/event/apply_terms.c", "-o", "in.i")
    return {
        "gzip": ["/usr/bin/gzip", "-9", "-c", "text"],
        "python3": ["/usr/bin/python3", "-c", PYTHON],
        "cc1": [output("gcc", "-print-prog-name=cc1"), "-quiet", "-O2", "in.i", "-o", "out.s"],
    }


def record(*command):
    Path("perf.data").unlink(missing_ok=True)
    subprocess.run(
        [AUXCAP, "record", "-q", "-e", "soft_pt//", "--", *command],
        stdout=subprocess.DEVNULL,
        check=True,
    )


def compare(name, command):
    perf, binary = find_perfs()["6.1"], os.path.realpath(command[0])
    record(*command)
    libipt = [BUILD / "tests/bench/libipt_flow", "block", *flow.libipt_arguments(Path("perf.data"))]
    groups = {
        ("perf script", perf, "script", "--call-trace"): [
            ("calls", 15, [AUXCAP, "calls"]),
            ("report --tree", 25, [AUXCAP, "report", "--tree"]),
            ("convert --to perfetto", 20, [AUXCAP, "convert", "--to", "perfetto"]),
        ],
        ("perf inject", perf, "inject", "--itrace=i1000il", "-i", "perf.data", "-o", "injected"): [
            ("convert --to llvm", 12, [AUXCAP, "convert", "--to", "llvm", "--binary", binary])
        ],
        ("libipt blocks", *map(str, libipt)): [
            ("the walk alone", 10, [BUILD / "tests/bench/flow_walk", "perf.data"])
        ],
    }
    for (peer, *peer_command), rows in groups.items():
        theirs, *ours = medians([peer_command, *(row[2] for row in rows)], RUNS)
        for (work, goal, _), measured in zip(rows, ours):
            show(f"{work}, {name}", measured.cpu, peer, theirs.cpu, goal)
    calls = sum(row["calls"] for row in json.loads(output(AUXCAP, "report", "--json"))["functions"])
    output(AUXCAP, "convert", "--to", "perfetto", "-o", f"{name}.pftrace")
    print(
        f"{name}: {os.path.getsize('perf.data') / 1e6:.1f} MB, {calls} calls, "
        f"{os.path.getsize(f'{name}.pftrace') / calls:.1f} bytes of timeline for each, goal 30"
    )


def repeat(command, times, operator):
    record("sh", "-c", f'for i in $(seq {times}); do "$@" {operator} done; wait', "sh", *command)


def measure_memory(command):
    for times in (1, 10):
        repeat(command, times, ";")
        for work in (["calls"], ["report", "--tree"], ["convert", "--to", "perfetto"]):
            mib = cost([AUXCAP, *work]).peak_kib / 1024
            print(
                f"{' '.join(work)}, cc1 {times} times: {mib:.0f} MiB"
                f"   goal {MEMORY_GOAL_MIB}{', MISSED' * (mib > MEMORY_GOAL_MIB)}"
            )


def measure_threads(name, command):
    repeat(command, 4, "&")
    commands = [[AUXCAP, "report", "--tree", f"-j{threads}"] for threads in (1, 2)]
    assert output(*commands[0], "-n0") == output(*commands[1], "-n0")
    one, two = medians(commands, 5)
    show(f"report --tree -j2, wall time, 4 of {name}", two.wall, "-j1", one.wall, 1.6)


def main():
    commands = programs()
    for name, command in commands.items():
        if is_wanted(f"peers {name}"):
            compare(name, command)
        if is_wanted(f"threads {name}"):
            measure_threads(name, command)
    if is_wanted("memory"):
        measure_memory(commands["cc1"])


if __name__ == "__main__":
    with scratch_folder():
        main()
