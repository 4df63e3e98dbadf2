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
RECORD = [BUILD / "auxcap", "record", "-e", "soft_pt//", "--"]


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def compare(label, command, other_label, prefix, runs):
    pairs = [(seconds([*RECORD, *command]), seconds([*prefix, *command])) for _ in range(runs)]
    ours, theirs = (statistics.median(column) for column in zip(*pairs))
    ratio = f"{ours / theirs:.1f} times" if ours > theirs else f"1/{theirs / ours:.0f}"
    print(f"{label:<22} {ours:7.3f} s   {other_label:<15} {theirs:7.3f} s   {ratio}", flush=True)


def main():
    rng = random.Random(1)
    words = [rng.randbytes(rng.randrange(1, 5)).hex() for _ in range(20000)]
    Path("text").write_text(" ".join(rng.choices(words, k=1000000))[: 4 << 20])
    Path("binary").write_bytes(Path(shutil.which("perf")).read_bytes()[: 4 << 20])

    compare("ls /", ["ls", "/"], "single-stepped", [BUILD / "tests/programs/stepper", "steps"], 3)
    compare("gzip, 4 MiB of text", ["gzip", "-c", "text"], "native", [], 7)
    compare("gzip, 4 MiB of code", ["gzip", "-c", "binary"], "native", [], 7)
    compare("ls /", ["ls", "/"], "native", [], 7)
    compare("python3 -c pass", ["/usr/bin/python3", "-c", "pass"], "native", [], 7)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
