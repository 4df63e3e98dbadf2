"""Usage: flight_recorder.py [soft_pt] [intel_pt]

What a flight recorder holds while it waits: after a time, and after ten times as long.
"""
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.timing import is_wanted, scratch_folder  # noqa: E402
from support.case import AUXCAP, WORKLOAD  # noqa: E402
from vm.guest import Guest  # noqa: E402

SECONDS = 5
LOAD = "threads 4 repeat nap swarm 1"


def script(auxcap, options, command):
    """Prints the file's bytes and the recorder's KiB of memory twice, then takes a snapshot."""
    return f"""
        {auxcap} record -qN -S {options} -- {command} &
        for pause in {SECONDS} {9 * SECONDS}; do
            sleep $pause
            echo $(stat -c %s perf.data) $(awk '/RssAnon/ {{print $2}}' /proc/$!/status)
        done
        kill $!; wait
        stat -c %s perf.data; rm perf.data
    """


def show(label, output):
    early_size, early_memory, late_size, late_memory, final_size = map(int, output.split())
    print(
        f"{label:<32} file {early_size} -> {late_size} bytes   memory {early_memory} -> "
        f"{late_memory} KiB   with a snapshot {final_size // 1024} KiB",
        flush=True,
    )


def main():
    if is_wanted("soft_pt"):
        text = script(AUXCAP, "-e soft_pt// -m ,16K", f"{WORKLOAD} {LOAD}")
        show("soft_pt", subprocess.check_output(["sh", "-c", text]))
    if is_wanted("intel_pt"):
        guest = Guest("6.12-amd64")
        guest.run({"waiting": script("auxcap", "-e intel_pt//u -m ,256K", f"workload {LOAD}")})
        show("intel_pt in the VM", (guest.results / "waiting/stdout").read_text())


if __name__ == "__main__":
    with scratch_folder():
        main()
