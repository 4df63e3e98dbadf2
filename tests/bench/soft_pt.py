"""How much soft_pt slows a command down: medians of wall time, with the runs interleaved."""
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ["AUXCAP_BUILD"])
RECORD = [BUILD / "auxcap", "record", "-e", "soft_pt//"]


def seconds(command):
    """The wall time, and the CPU time of the command and its children."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def compare(label, command, other_label="native", prefix=(), runs=7, options=()):
    rows = [
        seconds([*RECORD, *options, "--", *command]) + seconds([*prefix, *command])
        for _ in range(runs)
    ]
    ours, our_cpu, theirs, their_cpu = (statistics.median(column) for column in zip(*rows))
    ratio = f"{ours / theirs:.1f} times" if ours > theirs else f"1/{theirs / ours:.0f}"
    print(
        f"{label:<28} {ours:7.3f} s   {other_label:<15} {theirs:7.3f} s   {ratio:<11}"
        f"   CPU time: {our_cpu / their_cpu:.1f} times",
        flush=True,
    )


def main():
    rng = random.Random(1)
    words = [rng.randbytes(rng.randrange(1, 5)).hex() for _ in range(20000)]
    Path("text").write_text(" ".join(rng.choices(words, k=1000000))[: 4 << 20])
    Path("binary").write_bytes(Path(shutil.which("perf")).read_bytes()[: 4 << 20])

    compare("ls /", ["ls", "/"], "single-stepped", [BUILD / "tests/programs/stepper", "steps"], 3)
    compare("gzip, 4 MiB of text", ["gzip", "-c", "text"])
    compare("gzip, 4 MiB of code", ["gzip", "-c", "binary"])
    compare("gzip of text, --function", ["gzip", "-c", "text"], options=["--function", "write"])
    compare("ls /", ["ls", "/"])
    compare("python3 -c pass", ["/usr/bin/python3", "-c", "pass"])
    compare("python3 -c pass, -q", ["/usr/bin/python3", "-c", "pass"], options=["-q"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
