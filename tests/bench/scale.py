"""Time and peak memory of summary and dump, from 400 MB to 4 GB of trace in 256 streams."""
import os

import inputs
from support.case import AUXCAP
from timing import cost, is_wanted, scratch_folder

STREAMS = 256
RECORD_SIZE = 32 << 10  # as from the buffers of a user without privileges
MEMORY_GOAL_MIB = 64


def write_recording(name, size):
    """Each stream is the input's trace from its start, as far as the size allows."""
    builder = inputs.MAKERS[name][0]()
    trace = inputs.find(name)[1].read_bytes()
    with open("perf.data", "wb") as file:
        file.write(builder.as_pipe())
        for at in range(0, size // STREAMS, RECORD_SIZE):
            builder.records.clear()
            for cpu in range(STREAMS):
                builder.trace(trace[at : at + RECORD_SIZE], cpu)
            file.writelines(builder.records)
        os.fsync(file.fileno())
    return os.path.getsize("perf.data")


def main():
    for name in filter(lambda name: is_wanted(f"scale {name}"), ("CYC-heavy PT", "SPE")):
        for wanted in (400 * 10**6, 4 * 10**9):
            size = write_recording(name, wanted)
            for command in (["summary"], ["dump"], ["dump", "-j8"]):
                wall, cpu, peak_kib = cost([AUXCAP, *command])
                print(
                    f"{' '.join(command) + ', ' + name:<24} {size / 1e6:5.0f} MB {wall:6.2f} s, "
                    f"{cpu / size * 1e9:5.2f} s of CPU per GB, {peak_kib / 1024:5.1f} MiB"
                    f"   goal {MEMORY_GOAL_MIB}{', MISSED' * (peak_kib > MEMORY_GOAL_MIB * 1024)}",
                    flush=True,
                )


if __name__ == "__main__":
    with scratch_folder():
        main()
