"""Usage: capture.py [start] [memory] [cpu] [rate] [scale]

Recording beside perf's: medians, with the runs interleaved. The last three run in the test VM.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.case import AUXCAP, WORKLOAD, find_perfs  # noqa: E402
from vm.guest import Guest  # noqa: E402
from vm.scenario import PRELUDE  # noqa: E402

LEAN = ["record", "-N", "-B", "--no-bpf-event"]
# perf 5.10 is a script with libraries of its own, which the guest lacks.
PERFS = {version: path for version, path in find_perfs().items() if version != "5.10"}
RECORDERS = {
    "auxcap": [AUXCAP, "record"],
    **{f"perf {v}": [path, *LEAN] for v, path in PERFS.items()},
}
IN_GUEST = {
    "auxcap": "auxcap record -q -N",
    **{f"perf {v}": f"perf-{v} {' '.join(LEAN)} -q" for v in PERFS},
}
USERS = {"root": "", "a user": "as_user"}

# Bytes for each millisecond on each CPU. That is one tick of the driver, so 128 KiB is the limit.
RATES = [round(2048 * 2 ** (step / 2)) for step in range(12)]
TRIES = 3


def show(label, unit, results, more_is_better=False):
    """Against the better perf."""
    ours = results.pop("auxcap")
    best = (max if more_is_better else min)(results.values())
    ratio = (ours / best if best else float("inf")) if more_is_better else best / ours
    peers = "   ".join(f"{name} {value:.3g}" for name, value in results.items())
    print(f"{label:<58} auxcap {ours:.3g} {unit}   {peers}   {ratio:.1f} times", flush=True)


def medians(measure, runs):
    rows = [[measure(command) for command in RECORDERS.values()] for _ in range(runs)]
    return dict(zip(RECORDERS, map(statistics.median, zip(*rows))))


def start():
    def milliseconds(command):
        # The kernel takes a grace period over the first event after a second without any.
        time.sleep(pause)
        begin = time.perf_counter()
        subprocess.run(
            [*command, "-e", "cpu-clock:u", "--", "true"], capture_output=True, check=True
        )
        return 1000 * (time.perf_counter() - begin)

    for pause, label in ((0, "one after another"), (1.2, "after a pause")):
        show(
            f"record -- true, wall time, {label}",
            "ms",
            medians(milliseconds, 21 if not pause else 5),
        )


def memory():
    def mebibytes(command):
        timed = ["/usr/bin/time", "-o", "peak", "-f", "%M", *command, "-m8", "-e", "cpu-clock:u"]
        subprocess.run([*timed, "--", WORKLOAD, "spin", "300"], capture_output=True, check=True)
        return int(Path("peak").read_text()) / 1024

    show("record, peak memory with rings of 32 KiB", "MiB", medians(mebibytes, 5))


def run_in_guest(scripts):
    guest = Guest("6.12-amd64", {f"perf-{version}": path for version, path in PERFS.items()})
    guest.run({name: PRELUDE + text for name, text in scripts.items()})
    return guest.results


def rings_of(log):
    return [
        tuple(map(int, ring))
        for ring in re.findall(r"(?m)^ring .* bytes=(\d+) .* stalls=(\d+)", log)
    ]


def cpu():
    """A short run is taken from a long one, which leaves out each recorder's start."""
    sizes, runs = (8, 264), range(7)
    scripts = {
        f"{run}-{size}-{name}".replace(
            " ", "_"
        ): f"""
            driver blank=1 rate=262144
            mkdir disk; mount -t tmpfs none disk
            taskset 2 workload await go trace {size << 20} &
            mkfifo ctl ack
            taskset 1 time -o time -f '%U %S' {command} -e intel_pt//u -m ,4M -o disk/data \\
                --control fifo:ctl,ack {'--pid' if name == 'auxcap' else '-p'} $! &
            exec 4<>ack; tell ping; touch go; wait
            umount disk
        """
        for run in runs
        for size in sizes
        for name, command in IN_GUEST.items()
    }
    # The host pays for the first touch of the guest's memory, and the guest counts that time too.
    scripts[
        "0"
    ] = "mkdir disk; mount -t tmpfs -o size=1500m none disk; cp /dev/zero disk; umount disk"
    results = run_in_guest(scripts)

    def cost(run, name):
        folders = [results / f"{run}-{size}-{name}".replace(" ", "_") for size in sizes]
        times = [sum(map(float, (folder / "time").read_text().split()[-2:])) for folder in folders]
        made = [
            sum(size for size, _ in rings_of((folder / "driver").read_text())) for folder in folders
        ]
        return (times[1] - times[0]) / (made[1] - made[0]) * 1e9

    show(
        "VM: recorder's CPU time per GB",
        "s",
        {name: statistics.median(cost(run, name) for run in runs) for name in IN_GUEST},
    )


def rate():
    """The highest rate at which, like at all below it, most tries lose nothing."""

    def name_of(user, name):
        return f"{user}-{name}".replace(" ", "_")

    scripts = {
        f"{step:02}-{name_of(user, name)}": f"""
            [ ! -e /{name_of(user, name)} ] || exit
            driver blank=1 patient=0 rate={bytes_per_tick}
            mkdir disk; mount -t tmpfs none disk
            for try in $(seq {TRIES}); do
                before=$(cat /sys/module/fake_trace/parameters/stalls)
                {prefix} {command} -e intel_pt//u -m 64,128K -o disk/data -- \\
                    sh -c 'workload cpu 0 spin 1000 & workload cpu 1 spin 1000; wait'
                [ $? = 0 ] &&
                    [ $before = $(cat /sys/module/fake_trace/parameters/stalls) ] && echo >>clean
                rm -f disk/data
            done
            umount disk
            touch clean
            [ $(wc -l <clean) -gt {TRIES // 2} ] && touch passed || touch /{name_of(user, name)}
        """
        for step, bytes_per_tick in enumerate(RATES)
        for user, prefix in USERS.items()
        for name, command in IN_GUEST.items()
    }
    results = run_in_guest(scripts)

    def reached(user, name):
        """What the driver really made in each of the workload's seconds, in MiB."""
        passed = sorted(results.glob(f"*-{name_of(user, name)}/passed"))
        rings = rings_of((passed[-1].parent / "driver").read_text()) if passed else [(0, 0)]
        return statistics.median(size for size, stalls in rings if not stalls) / 2**20

    for user in USERS:
        show(
            f"VM: rate per CPU without loss, 128 KiB, CPUs busy, as {user}",
            "MiB/s",
            {name: reached(user, name) for name in IN_GUEST},
            True,
        )


def scale():
    """Into /dev/null. Rings are read straight into the file, so none of them counts here."""
    cases = {
        "400 MB": ("400M", 1, ""),
        "4 GB": ("4G", 1, ""),
        "4 GB from 256 buffers": ("4G", 64, "--per-thread -m 8,1M"),
    }
    scripts = {
        str(
            number
        ): f"""
            driver blank=1 rate=262144
            for process in 1 2 3 4; do
                workload threads {threads} say here await go spin 100000 &
            done >started
            until [ $(wc -l <started) = {4 * threads} ]; do usleep 100000; done
            mkfifo ready; (read -r _ <ready; touch go) &
            time -o time -f '%M %U %S' auxcap record -e intel_pt//u {options} --max-size {size} \\
                --ready-fd 3 -o /dev/null --pid "$(pidof workload)" 3>ready
        """
        for number, (size, threads, options) in enumerate(cases.values())
    }
    results = run_in_guest(scripts)
    for number, label in enumerate(cases):
        peak, user, system = map(float, (results / f"{number}/time").read_text().split())
        print(
            f"VM: record, {label:<46} auxcap {peak / 1024:.1f} MiB at the peak,"
            f" {user + system:.2f} s of CPU time"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["HOME"] = scratch
        for benchmark in (start, memory, cpu, rate, scale):
            if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                benchmark()
