"""Runs the fuzzers: briefly and from a fixed seed, or each for a time.

Each starts from seeds.py and from the inputs in regressions/, which once showed a fault. A long run
keeps what it learns in the build folder, and goes on from there the next time.
"""
import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from seeds import SEEDS
from support.case import BUILD, TOP

SHORT_RUN = ["-seed=1", "-runs=500"]
LIMITS = [
    "-timeout=20",
    "-max_len=4096",
    "-len_control=0",
    "-malloc_limit_mb=200",
    "-print_final_stats=1",
]


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(name, folder, options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (folder / f"seed-{number}").write_bytes(seed)
    command = [BUILD / f"tests/fuzz/fuzz_{name}", *LIMITS, f"-artifact_prefix={BUILD}/{name}-"]
    regressions = TOP.glob(f"tests/fuzz/regressions/{name}")
    wall, cpu = time.monotonic(), cpu_seconds()
    done = subprocess.run(
        [*command, *options, folder, *regressions],
        cwd=TOP,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    if done.returncode:
        print(done.stderr[-6000:])
    runs = re.search(r"number_of_executed_units: (\d+)", done.stderr)
    print(
        f"fuzz {name}: {'FAILED' if done.returncode else 'ok'}, {runs[1] if runs else 0} inputs, "
        f"{time.monotonic() - wall:.0f} s, {cpu_seconds() - cpu:.0f} s of CPU",
        flush=True,
    )
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("names", nargs="*", metavar="|".join(SEEDS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        top, options = Path(scratch), SHORT_RUN
        if arguments.seconds:
            top, options = BUILD / "learnt", [f"-max_total_time={arguments.seconds}"]
        return not all([fuzz(name, top / name, options) for name in arguments.names or SEEDS])


if __name__ == "__main__":
    sys.exit(main())
