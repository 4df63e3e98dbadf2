"""The traces that the benchmarks read. They are made once, and kept in the build folder."""
import os
import random
import subprocess
from pathlib import Path

from support import coresight, perfdata, traces
from support.case import AUXCAP, BUILD

FOLDER = BUILD / "bench-inputs"
CORPUS = Path(os.environ.get("AUXCAP_CORPUS", "no-corpus"))
SIZE = 32 << 20
RECORD_SIZE = 1 << 20  # a quarter of perf's usual buffer, at which it wakes up


def real_pt():
    """Its two CPUs' trace, over and over, each time from a sync point."""
    path = CORPUS / "intel_pt/skylake-4.14.data"
    if not path.exists():
        return None
    once = b"".join(chunk.data for chunk in perfdata.File(path).chunks())
    return once * (SIZE // len(once))


def soft_pt():
    """Python, as it sorts and joins random words."""
    script = "import random; ' '.join(sorted(str(random.random()) for _ in range(60000)))"
    path = FOLDER / "recorded.data"
    command = [
        AUXCAP,
        "record",
        "-qN",
        "-e",
        "soft_pt/noretcomp/",
        "-o",
        path,
        "/usr/bin/python3",
        "-c",
        script,
    ]
    if subprocess.run(command).returncode:
        return None
    recording = perfdata.File(path)
    path.unlink()
    return recording.stream(recording.chunks()[0].index)


def random_etm():
    rng = random.Random(1)
    data = bytearray()
    while len(data) < SIZE // 256:
        data += coresight.SYNC + coresight.address(0x40)
        for _ in range(1000):
            data.append(rng.randrange(0xF6, 0x100))  # atoms
            if rng.random() < 0.5:
                data += bytes([0x95, rng.randrange(128, 256), rng.randrange(256)])
    return coresight.frames(0x10, bytes(data))


def wrapped(builder, data):
    for at in range(0, len(data), RECORD_SIZE):
        builder.trace(data[at : at + RECORD_SIZE])
    return builder


def etm_recording():
    """OpenCSD's capture from a Juno board if the corpus is there, in fragments of 64 KiB."""
    path = CORPUS / "cs_etm4/juno-uname-001/uname_trace.bin"
    tracers, data = [coresight.etm4(0x10)], None
    if path.exists():
        tracers, data = coresight.read_snapshot(path)[0], path.read_bytes()
    data = data or random_etm()[: 64 << 10]
    recording = coresight.Recording(tracers)
    for _ in range(4):
        recording.fragments(*[data] * 16)
    return recording


MAKERS = {
    "real PT": (perfdata.intel_pt, real_pt),
    "soft_pt": (perfdata.intel_pt, soft_pt),
    "CYC-heavy PT": (perfdata.intel_pt, lambda: traces.pt_program(1, SIZE, cycles=True)),
    "SPE": (perfdata.arm_spe, lambda: traces.spe_program(1, 4 * SIZE)),  # as many packets
    "mixed SPE": (perfdata.arm_spe, lambda: traces.spe_mixed(1, 2 * SIZE)),
    "worst SPE": (perfdata.arm_spe, lambda: traces.spe_worst(1, SIZE)),
}


def find(name):
    """The paths of a perf.data with one stream and of its bare bytes; None if it cannot be made."""
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{name.replace(' ', '-')}.data"
    if name == "CoreSight":
        path.write_bytes(etm_recording().as_file())
    elif not path.exists():
        builder, make = MAKERS[name]
        data = make()
        if not data:
            print(f"{name}: skipped, since it cannot be made here")
            return None
        path.with_suffix(".bin").write_bytes(data)
        path.write_bytes(wrapped(builder(), data).as_file())
    return path, path.with_suffix(".bin")
