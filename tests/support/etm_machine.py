"""Runs the programs of pt_machine.py on a model of ETMv4 and ETE, from Arm's specifications."""
import dataclasses
import struct

from support import a64, coresight, perfdata, pt_machine, x86
from support.pt_cpu import KERNEL_START
from support.pt_machine import PID

ASYNC, TRACE_INFO, TRACE_ON, OVERFLOW = bytes(11) + b"\x80", b"\x01\x00", b"\x04", b"\x00\x05"
BARRIER = b"\xff\xff\xff\x7f" * 4
CALL, IRQ, TRANSACTION_FAILURE = 2, 14, 24
TIME_CONV = 79
FOREIGN_EPOCH = 7 << 40  # of a timestamp counter that is not the CPU's


@dataclasses.dataclass
class Unit:
    ete: bool = False
    context_id: str = "el1"  # or "el2", or None
    clock: str = None  # or "virtual", or "foreign"
    shared_sink: bool = False  # formatted, as an ETR is; otherwise a raw TRBE for each CPU

    def registers(self, cpu, return_stack):
        config = {"el1": 1 << 6, "el2": 1 << 7 | 1 << 15, None: 0}[self.context_id]
        config |= bool(self.clock) << 11 | return_stack << 12
        source = 1 if self.clock == "virtual" else (1 << 64) - 1
        if self.ete:
            ids = [0x2801CEA1, 0x4100FFF0, 0x50001088, 0, 0, 0x47705A13]
        else:
            ids = [0x28000EA1, 0x4100F403, 0x20001088, 0, 0xCC]
        return coresight.ETE if self.ete else coresight.ETM4, [config, 16 + 2 * cpu, *ids, source]


def address_bytes(address):
    return (
        struct.pack("<2B", address >> 2 & 0x7F, address >> 9 & 0x7F)
        + struct.pack("<Q", address)[2:]
    )


def format_frames(pieces):
    """From (trace ID, bytes) pairs. An ID that falls on an odd byte is written a byte early."""
    items = [(source, byte) for source, data in pieces for byte in data]
    items += [(0, 0)] * 32
    result, current, at = bytearray(), None, 0
    while at < len(items) - 32:
        frame = bytearray(16)
        for even in range(0, 15, 2):
            (source, byte), (next_source, _) = items[at : at + 2]
            if source != current or (len(result) + even) % 128 == 0:
                frame[even], current = source << 1 | 1, source
            elif next_source != current and even < 14:
                frame[even], current = next_source << 1 | 1, next_source
                frame[15] |= 1 << even // 2
            else:
                frame[even] = byte & 0xFE
                frame[15] |= (byte & 1) << even // 2
                at += 1
            if even < 14:
                frame[even + 1] = items[at][1]
                at += 1
        result += frame
    return bytes(result)


class Tracer:
    """It has the interface of pt_cpu.Tracer. Set `time` and `tid` before each call."""

    def __init__(self, features, unit=Unit()):
        self.features, self.unit = features, unit
        self.data, self.atoms, self.returns = bytearray(), [], []
        self.is_on = self.owes_time = False
        self.time = self.stamp_time = self.next_sync = self.last_address = 0
        self.tid = self.shown_tid = PID
        self.block = None  # the address after the last branch
        self.unproven = []  # the functions of the instructions since the last branch

    def traces(self, address):
        ranges = self.features.ranges
        if address >= KERNEL_START:
            return self.features.kernel
        return not ranges or any(start <= address < end for start, end in ranges)

    def flush(self):
        while len(self.atoms) >= 3:
            self.data.append(
                0xF8 | self.atoms.pop(0) | self.atoms.pop(0) << 1 | self.atoms.pop(0) << 2
            )
        self.data += bytes(0xF6 | atom for atom in self.atoms)
        self.atoms = []

    def _put(self, packet):
        self.flush()
        self.data += packet

    def _stamp(self):
        """The first timestamp of a run comes only after the run's first branch."""
        if self.unit.clock and (self.owes_time or self.time > self.stamp_time + 30):
            ticks = self.time if self.unit.clock == "virtual" else FOREIGN_EPOCH + self.time // 8
            self._put(bytes([2, *(0x80 | ticks >> 7 * i & 0x7F for i in range(8)), 0]))
            self.stamp_time, self.owes_time = self.time, False

    def _address(self, address):
        if address >> 17 == self.last_address >> 17:
            self._put(bytes([0x95, 0x80 | address >> 2 & 0x7F, address >> 9 & 0xFF]))
        else:
            self._put(b"\x9d" + address_bytes(address))
        self.last_address = address

    def _place(self, address):
        info = (
            0x30
            | (address >= KERNEL_START)
            | {"el1": 0x80, "el2": 0x40, None: 0}[self.unit.context_id]
        )
        tid = struct.pack("<I", self.tid) if self.unit.context_id else b""
        self._put(b"\x85" + address_bytes(address) + bytes([info]) + tid)
        self.last_address, self.shown_tid = address, self.tid

    def _sync(self):
        self._put(ASYNC + TRACE_INFO)
        self.next_sync, self.returns = len(self.data) + self.features.psb_bytes, []

    def synchronize(self, address):
        if not self.is_on or address != self.block or self.unproven:
            return
        is_due = len(self.data) >= self.next_sync
        if is_due:
            self._sync()
        if is_due or (self.tid != self.shown_tid and self.unit.context_id):
            self._place(address)

    def start(self, address):
        self.is_on, self.next_sync = False, 0
        self._arrive(address)

    def stop(self, address):
        self.flush()
        self.is_on = False

    def _arrive(self, address):
        """After a change of the exception level, or when the trace was off."""
        was_on, self.is_on = self.is_on, self.traces(address)
        if self.is_on and not was_on:
            if len(self.data) >= self.next_sync:
                self._sync()
            self._put(TRACE_ON)
            self.returns, self.owes_time = [], True
        if self.is_on:
            self._place(address)
        self.block, self.unproven = address, []

    def _exception(self, kind, address):
        self._put(bytes([6, kind << 1 | 1]))
        self._address(address)
        self._stamp()

    def branch(self, instruction, target):
        operation = instruction.operation
        if self.is_on and operation == "syscall":
            self._exception(CALL, instruction.end)
        elif self.is_on:
            self.atoms.append(operation != "jcc" or target != instruction.end)
            if operation in ("iret", "sysret") and not self.unit.ete:
                self._put(b"\x07")
            self._stamp()
        if operation in ("syscall", "iret", "sysret") or not (self.is_on and self.traces(target)):
            self._arrive(target)
            return
        if (
            operation == "ret"
            and self.features.compressed_returns
            and self.returns[-1:] == [target]
        ):
            self.returns.pop()
        elif operation in ("ret", "jmp*", "call*"):
            self._address(target)
        if operation in ("call", "call*"):
            self.returns = self.returns[-14:] + [instruction.end]
        self.block, self.unproven = target, []

    def interrupt(self, address, target, is_abort=False):
        if is_abort:
            self._put(bytes([6, TRANSACTION_FAILURE << 1 | 1, 0x70]))
        elif self.is_on:
            self._exception(IRQ, address)
        self._arrive(target)

    def transaction(self, address, begins):
        if begins:
            self.atoms.append(True)
            self.block, self.unproven = address + 4, []
        self._put(b"\x0a" if begins else b"\x0b")

    def overflow(self, lost_from, address):
        self.atoms = []
        self.data[lost_from:] = OVERFLOW
        self.start(address)


class Machine(pt_machine.Machine):
    Image = a64.Image

    def __init__(self, seed, *arguments, unit=Unit(), **options):
        super().__init__(seed, *arguments, **options)
        self.unit = unit
        self.tracers = [Tracer(self.features, unit) for _ in self.tracers]
        self.taken = [0] * len(self.tracers)
        self.enabled = set()  # the CPUs that use the shared sink
        self.sink = []  # (trace ID, bytes) that a shared sink holds
        self.fragments = []  # (CPU, tid, time, bytes)
        self.thread_cpu = 0  # of a per-thread trace, which moves between two CPUs

    def _drain(self, cpu):
        tracer = self.tracers[cpu]
        tracer.flush()
        data, self.taken[cpu] = bytes(tracer.data[self.taken[cpu] :]), len(tracer.data)
        return data

    def _end_fragment(self, cpu, tid):
        data, source = self._drain(cpu), cpu if self.is_per_cpu else self.thread_cpu
        if self.unit.shared_sink:
            self.sink.append((16 + 2 * source, data))
            if self.enabled:
                return
            data, self.sink = format_frames(self.sink), []
        if data:
            self.fragments.append((source, tid, self.time + 1, data))

    def _count(self, thread, instruction):
        super()._count(thread, instruction)
        self.tracer.unproven.append(instruction.function)

    def _start(self, cpu, thread):
        self.tracers[cpu].tid = thread.tid
        super()._start(cpu, thread)

    def _step(self, thread, tracer):
        self.tracer, tracer.tid = tracer, thread.tid
        unproven, abort, time = tracer.unproven, thread.abort, self.time
        super()._step(thread, tracer)
        if abort and not thread.abort and self.time == time:
            self.own.subtract(unproven)  # a failure does not tell how far its transaction came
        cpu = self.tracers.index(tracer)
        if self.unit.shared_sink and self.is_per_cpu and self.rng.random() < 0.2:
            self.sink.append((16 + 2 * cpu, self._drain(cpu)))
        is_away = thread.address == self.kernel["work"] and not tracer.is_on and not self.is_lost
        if is_away and not self.is_per_cpu and self.rng.random() < 0.1:
            self._end_fragment(0, thread.tid)
            self.thread_cpu, tracer.next_sync = 1 - self.thread_cpu, 0

    def _switch(self, cpu, old, new):
        """A task's event stops just after the record of the switch-out."""
        if old:
            super()._switch(cpu, old, None)
            self.time -= pt_machine.SWITCH_TICKS
            if not self.tracers[cpu].is_on:
                self.enabled.discard(cpu)
                self._end_fragment(cpu, old.tid)
        if new:
            self.enabled |= {cpu} if self.is_per_cpu else set()
            super()._switch(cpu, None, new)

    def _record(self, kind, body, cpu, tid, misc=0):
        if kind == perfdata.SWITCH_CPU_WIDE:
            kind, body = perfdata.SWITCH, b""
        super()._record(kind, body, cpu, tid, misc)

    def make_builder(self, path):
        cpus = range(max(len(self.tracers), 2))
        builder = coresight.Recording(
            [self.unit.registers(cpu, self.features.compressed_returns) for cpu in cpus]
        )
        builder.add(TIME_CONV, builder.pack("3Q", 0, 1, 0))
        builder.excludes_kernel = not self.features.kernel
        builder.time = 1
        return builder

    def add_trace(self, builder, cut):
        """Each buffer is one AUXTRACE record, so the file's order is not the order of time."""
        flags = (0 if self.unit.shared_sink else coresight.RAW) | bool(cut) * perfdata.OVERWRITE
        for buffer in range(len(self.tracers))[::-1] if self.is_per_cpu else [-1]:
            own = [fragment for fragment in self.fragments if buffer in (-1, fragment[0])]
            if not own:
                continue
            data = b"".join(data for *_, data in own)[cut:]
            builder.trace(data, buffer, PID if buffer < 0 else -1, skip=cut)
            offset = 0
            for cpu, tid, builder.time, data in own:
                builder.aux(offset + bool(cut) * len(data), len(data), flags, cpu, tid)
                offset += len(data)


def follow(image, start, targets, return_stack=False):
    """The trace of one path. `targets` names where each indirect or conditional branch leads."""
    tracer, targets = Tracer(pt_machine.pt_cpu.Features(return_stack)), list(targets)
    address = image[start]
    tracer.start(address)
    while tracer.is_on:
        instruction = image.instructions[address]
        address = instruction.end
        if instruction.operation in ("jmp", "call"):
            address = instruction.targets[0]
        elif instruction.operation == "syscall":
            address = KERNEL_START
        elif instruction.operation not in ("nop", "mov"):
            address = image[targets.pop(0)]
        else:
            continue
        tracer.branch(instruction, address)
    return bytes(tracer.data)


def recording_of(folder, image, *fragments, tracer=Unit().registers(0, False), flags=coresight.RAW):
    """A per-thread recording of the image, which it writes into the folder."""
    builder = coresight.Recording([tracer])
    (folder / "program").write_bytes(image.elf())
    builder.add_from_kernel(perfdata.COMM, builder.pack("ii8s", PID, PID, b"model"))
    builder.map(folder / "program", image.base, len(image.code), x86.PAGE, PID, image.build_id)
    builder.fragments(*fragments, flags=flags, per_thread=True)
    return builder
