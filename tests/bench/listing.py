"""list and one completion beside perf list, on the sysfs tree of a Sapphire Rapids server."""
import os
import subprocess
from pathlib import Path

from support.case import AUXCAP, machine
from timing import is_wanted, medians, newest_perf, scratch_folder, show

RUNS = 21


def unpack(machine_file, devices):
    for line in machine_file.read_text().splitlines():
        name, _, content = line.partition(":")
        if "/" in name and not line.startswith("#"):
            (devices / name).parent.mkdir(parents=True, exist_ok=True)
            with (devices / name).open("a") as file:
                print(content, file=file)


def main():
    devices = Path("sys/bus/event_source/devices").resolve()
    unpack(machine("sapphirerapids-2s"), devices)
    os.environ["SYSFS_PATH"] = str(devices.parents[2])
    commands = {
        "list": ([AUXCAP, "list", "--machine", devices], "uncore_imc"),
        "one completion": (
            [AUXCAP, "complete", f"auxcap check --machine {devices} -e "],
            "intel_pt",
        ),
        "perf": ([newest_perf(), "list"], "uncore_imc"),
    }
    for command, word in commands.values():
        assert word in subprocess.run(command, capture_output=True, text=True).stdout, command
    *ours, theirs = medians([command for command, _ in commands.values()], RUNS)
    for work, own in zip(commands, ours):
        show(f"{work}, Sapphire Rapids", own.wall, "perf list", theirs.wall, 5)


if __name__ == "__main__" and is_wanted("list"):
    with scratch_folder():
        main()
