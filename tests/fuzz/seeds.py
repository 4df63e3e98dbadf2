"""Sound inputs for each fuzzer to start from."""
import re
import struct

from support import bts_machine, coresight, etm_machine, perfdata, pmcu, pt_machine, traces, x86
from support.case import MACHINES, TOP

EVENTS = (
    "intel_pt/cyc,psb_period=2,config=0x2001/uk",
    "intel_bts//u,cycles:upp,cpu-clock/freq=99/",
    "arm_spe/event_filter=l1d-refill+tlb-refill,period=4096,min_latency=max/",
    "cs_etm/@tmc_etr0,autofdo,preset=3/k",
    "hisi_ptt/filter=0000:01:00.1,type=posted+completion,format=8dw/",
    "hisi_pmcu/events=cpu_cycles+0x13,nr_sample=100/",
    "cpu_core/event=0x3c,umask=1,name='x'/H,r1a8:u,L1-dcache-load-misses",
)
PERIOD, CALLCHAIN, CONTEXT_USER = 1 << 8, 1 << 5, 2**64 - 512
FUZZED_BINARY = "/proc/self/fd/100"
BRANCHES = struct.pack("<7Q", 0x401000, 0x402000, 0x10, 0, 0x402005, 0x401005, 0) * 3
TLPS = struct.pack("<12I", 0x94208768, 0x40, 0x1000000, 0, 0xFFFFFFFF, 0, 0x60000001, *range(5))


def profiles():
    texts = [path.read_text() for path in sorted(TOP.glob("profiles/*.ini"))]
    texts.append("[record]\r\naux_size = 1M\r\nfreq=99\r\n[event cycles:u]\r\nperiod = 9 ; x\r\n")
    return [text.encode() for text in texts] + [texts[-1].encode("utf-16")]


def machines():
    """Each PMU of interest as a file of its own, since small inputs are searched much faster."""
    for path in sorted(MACHINES.glob("*.txt")):
        for prefix in ("intel_", "arm_spe", "cs_etm", "hisi_p", "cpu"):
            lines = re.findall(rf"(?m)^(?:{prefix}|\.host).*\n", path.read_text())
            if any(line.startswith(prefix) for line in lines):
                yield "".join(lines[:80]).encode()


def busy_recording(order):
    builder = perfdata.intel_pt(True, [0x200, 0x3C000, 100, 2, 2, 20, 0], 0xE601, order=order)
    builder.name_event("intel_pt//u")
    builder.map("/no/such/file", 0x400000, 0x10000, build_id=bytes(range(20)))
    builder.map("[kernel.kallsyms]_text", 1 << 63, 1 << 30, pid=-1)
    builder.add_from_kernel(perfdata.FORK, builder.pack("4iQ", 101, 100, 101, 100, 5))
    builder.add_from_kernel(perfdata.ITRACE_START, builder.pack("2i", 100, 100))
    builder.add_from_kernel(perfdata.LOST, builder.pack("2Q", 1, 7))
    trace = traces.pt_program(1, 300, sync_period=100)
    builder.trace(trace[5:203])
    builder.trace(trace[150:], skip=-53)
    builder.aux(0, 46, perfdata.TRUNCATED | perfdata.PARTIAL)
    builder.sample(0x400100, tid=101, trace=trace[90:])
    return builder


def recordings():
    for order in "<>":
        yield busy_recording(order).as_file()
        yield busy_recording(order).as_pipe()
    for kind in (perfdata.COMPRESSED, perfdata.COMPRESSED2):
        builder = busy_recording("<")
        builder.compress(-2, kind, perfdata.stored_zstd, 128)
        yield builder.as_pipe()
    for builder, trace in (
        (perfdata.arm_spe([2, 4, 8, 1, 0, 0, 3, 0x410FD0C0, 8, 1024]), traces.spe_program(1, 300)),
        (perfdata.Builder(2, [8, 0, 1, 0, 0, 1]), BRANCHES),
        (perfdata.Builder(6, [8]), TLPS),
        (perfdata.Builder(7, [8], pmu="hisi_pmcu_sccl1"), counter_streams()[0]),
        (perfdata.Builder(99, []), TLPS),
    ):
        builder.trace(trace[:43], cpu=-1)
        builder.trace(trace[43:], cpu=-1)
        yield builder.as_pipe()


def coresight_recordings():
    ete = coresight.ETE, [0, 0x10, 0x2801CEA1, 0x4100FFF0, 0xD0001088, 0, 0, 0x47705A13]
    etm3, ptm = ((coresight.ETM3, [0x1000, 0x10, 0, idr]) for idr in (0x410CF250, 0x411CF312))
    for tracer in (coresight.etm4(0x10), ete, etm3, ptm):
        trace = coresight.SYNC + coresight.address(1) + bytes(range(0xC0, 0xFF, 5))
        recording = coresight.Recording([tracer, coresight.etm4(0x12)])
        recording.announce(0, 0x10, sink=1)
        recording.fragments(coresight.frames(0x10, trace), coresight.frames(0x10, trace))
        recording.fragments(trace, flags=coresight.RAW)
        yield recording.as_pipe()


def counter_streams():
    return [
        pmcu.stream(lambda *_: 1, 3, [1, 2, 3], 8, 2, compatible, 2048)
        for compatible in (False, True)
    ]


def with_binary(binary, builder):
    return struct.pack("<H", len(binary)) + binary + builder.as_pipe()


def flows():
    for seed, options in enumerate(
        ({}, {"deferred_tips": True}, {"cpus": 2, "threads": 2, "mtc": True})
    ):
        machine = pt_machine.Machine(
            seed, ("syscall", "ptwrite", "xbegin"), psb_bytes=100, **options
        )
        machine.interrupt_chance = 0.02
        program, builder = machine.run().program, machine.make_builder(FUZZED_BINARY)
        builder.map(FUZZED_BINARY, program.base, len(program.code), 0x140)
        builder.records += machine.records[:8]
        for cpu, tracer in enumerate(machine.tracers):
            builder.trace(bytes(tracer.data[:300]), cpu if machine.is_per_cpu else -1)
        yield with_binary(program.elf(offset=0x140), builder)
    yield from bts_flows()
    yield from coresight_flows()


def recording_start(machine):
    program, builder = machine.run().program, machine.make_builder(FUZZED_BINARY)
    builder.map(FUZZED_BINARY, program.base, len(program.code), 0x140)
    builder.records += machine.records[:8]
    return program.elf(offset=0x140), builder


def bts_flows():
    machine = bts_machine.Machine(1)
    binary, builder = recording_start(machine)
    builder.trace(bytes(machine.tracers[0].data[:600]), -1)
    yield with_binary(binary, builder)


def coresight_flows():
    for seed, (unit, cpus) in enumerate(
        (
            (etm_machine.Unit(ete=True), 0),
            (etm_machine.Unit(ete=True, clock="virtual", context_id=None), 2),
            (etm_machine.Unit(clock="foreign", shared_sink=True), 2),
        )
    ):
        operations = ("syscall", "xbegin") if unit.ete else ("syscall",)
        machine = etm_machine.Machine(seed, operations, cpus, cpus or 1, unit=unit, psb_bytes=100)
        binary, builder = recording_start(machine)
        machine.fragments = [(*place, data[:208]) for *place, data in machine.fragments[:3]]
        machine.add_trace(builder, 0)
        yield with_binary(binary, builder)
    for idr, trace in (
        (0x411CF312, b"\x08\0\x10\x40\0\x21"),
        (0x410CF250, b"\x08\x21\0\x10\x40\0"),
    ):
        builder = coresight.Recording([(coresight.ETM3, [0, 16, 0, idr])])
        builder.map(FUZZED_BINARY, machine.program.base, len(machine.program.code), 0x140)
        builder.fragments(bytes(5) + b"\x80" + trace + b"\x84\x88\x05" * 9, flags=coresight.RAW)
        yield with_binary(binary, builder)


def samples():
    image = x86.Image({name: ["nop"] * 16 for name in ("main", "outer", "inner")})
    sampled, spe = perfdata.Builder(None, []), perfdata.arm_spe()
    sampled.sample_type |= PERIOD | CALLCHAIN
    sampled.name_event("cycles")
    for builder in (sampled, spe):
        builder.map(FUZZED_BINARY, image.base, len(image.code), 0x140)
    for tid, names in enumerate((("inner", "outer", "main"), ("outer", "outer"), ("main",)), 100):
        chain = [CONTEXT_USER, *(image[name] + 4 for name in names)]
        fields = struct.pack(f"<{len(chain) + 2}Q", 10, len(chain), *chain)
        sampled.sample(chain[1], tid=tid, rest=fields)
    for cpu, operation in enumerate((traces.LOAD, traces.STORE)):
        record = traces.spe_record(image["inner"], operation, 90, 0x1E, 0x5000 + 8 * cpu, 9, 5)
        record = record[:-9] + struct.pack("<BI", 0x65, 100 + cpu) + record[-9:]
        spe.aux(spe.trace(record * 3, cpu, -1), len(record) * 3, cpu=cpu)
    return [with_binary(image.elf(offset=0x140), builder) for builder in (sampled, spe)]


SEEDS = {
    "flow": flows,
    "samples": samples,
    "perfdata": recordings,
    "intel_pt": lambda: [traces.pt_program(seed, 500, 200, cycles=seed % 2) for seed in range(4)],
    "intel_bts": lambda: [BRANCHES],
    "arm_spe": lambda: [traces.spe_program(seed, 500) for seed in range(4)],
    "cs_etm": coresight_recordings,
    "hisi_ptt": lambda: [TLPS],
    "hisi_pmcu": counter_streams,
    "profile": profiles,
    "event": lambda: [event.encode() for event in EVENTS],
    "machine": machines,
}
