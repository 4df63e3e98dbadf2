"""Makes CoreSight recordings: from bytes that the tests invent, or from OpenCSD's snapshots."""
import configparser
import re

from support import perfdata

ETM3, ETM4, ETE = 0x3030303030303030, 0x4040404040404040, 0x5050505050505050
RAW = 0x100
SYNC = bytes(11) + b"\x80\x01\x00\x04"  # ASYNC, TRACE_INFO, TRACE_ON


def listed_lines(text):
    return re.findall(r"(?m)^\tIdx:.*$", text)


def etm4(trace_id):
    return ETM4, [0, trace_id, 0x28000EA1, 0x4100F403, 0x488, 0, 0xCC]


def address(value):
    return b"\x9d" + (value << 16).to_bytes(8, "little")


def frames(trace_id, data):
    data += b"\xf6" * (-len(data) % 14)  # atoms
    result = bytearray()
    for at in range(0, len(data), 14):
        frame = bytearray([trace_id << 1 | 1, *data[at : at + 14], 0])
        for even in range(2, 15, 2):
            frame[15] |= (frame[even] & 1) << even // 2
            frame[even] &= 0xFE
        result += frame
    return bytes(result)


class Recording(perfdata.Builder):
    def __init__(self, tracers, version=1, snapshots=False):
        """`tracers` has a (magic, registers) pair for each CPU."""
        words = [version, self.PMU_TYPE << 32 | len(tracers), int(snapshots)]
        for cpu, (magic, registers) in enumerate(tracers):
            words += [magic, cpu, *([len(registers)] if version else []), *registers]
        super().__init__(3, words, pmu="cs_etm", arch="aarch64")

    def announce(self, cpu, trace_id, sink=None):
        value = trace_id | (0 if sink is None else 1 << 56 | sink << 8)
        self.add_from_kernel(perfdata.HW_ID, self.pack("Q", value), cpu)

    def fragments(self, *fragments, cpu=0, flags=0, per_thread=False):
        """One AUXTRACE record, with an AUX record for each fragment."""
        offset = self.trace(b"".join(fragments), -1 if per_thread else cpu)
        for fragment in fragments:
            self.aux(offset, len(fragment), flags, cpu)
            offset += len(fragment)


def read_ini(path):
    parser = configparser.ConfigParser(strict=False, delimiters="=", interpolation=None)
    parser.optionxform = str
    parser.read(path)
    return parser


def tracer_of(device):
    kind = device["device"]["type"]
    values = {re.match(r"\w+", key)[0]: int(value, 0) for key, value in device["regs"].items()}
    if kind.startswith(("ETM3", "PTM", "PFT")):
        magic, names = ETM3, "ETMCR ETMTRACEIDR ETMCCER ETMIDR"
    else:
        magic, names = ETM4, "TRCCONFIGR TRCTRACEIDR TRCIDR0 TRCIDR1 TRCIDR2 TRCIDR8 TRCAUTHSTATUS"
        if kind == "ETE":
            magic, names = ETE, names + " TRCDEVARCH"
    return magic, [values.get(name, 0) for name in names.split()]


def read_snapshot(buffer_path):
    """The tracers that fed one buffer of a snapshot, and the AUX flags for its format."""
    if not (buffer_path.parent / "trace.ini").exists():
        return [etm4(0x10)], 0
    trace = read_ini(buffer_path.parent / "trace.ini")
    (buffer,) = (s for s in trace.values() if s.get("file") == buffer_path.name)
    devices = [read_ini(path) for path in sorted(buffer_path.parent.glob("*.ini"))]
    tracers = [
        tracer_of(device)
        for device in devices
        if device.has_section("device")
        and re.match("ET|PTM|PFT", device["device"]["type"])
        and trace["source_buffers"].get(device["device"]["name"]) == buffer["name"]
    ]
    return tracers, 0 if buffer["format"] == "coresight" else RAW
