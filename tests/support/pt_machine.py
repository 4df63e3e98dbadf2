"""Runs random programs and a small kernel on modelled CPUs, and notes what really ran."""
import collections
import random
import struct

from support import perfdata, pt_cpu, x86
from support.pt_cpu import KERNEL_START

PID = 100
START_TIME = 1000000
SWITCH_TICKS = 200
TEXT_POKE = 20
KERNEL_MODE, USER_MODE, SWITCH_OUT = 1, 2, 1 << 13
CONTEXT_SWITCH_BIT = 26

KERNEL = {
    "entry_syscall": ["nop", "call work", "jcc leave", "call schedule", "leave:", "sysret"],
    "entry_interrupt": ["mov", "call work", "jcc back", "call schedule", "back:", "iret"],
    "work": ["again:", "nop", "site:", "nop5", "jcc again", "ret"],
    "hook": ["mov", "ret"],
    "schedule": ["nop", "call __switch_to_asm", "ret"],
    "__switch_to_asm": ["mov", "jmp __switch_to"],
    "__switch_to": ["nop", "ret"],
    "ret_from_fork": ["nop", "forked:", "nop", "iret"],
}


def random_function(rng, name, callees, operations):
    lines = ["nop"]
    for number in range(rng.randrange(2, 7)):
        label, callee = f"{name}.{number}", rng.choice(callees)
        lines += rng.choice(
            [
                [f"{label}:", "mov", f"jcc {label}"],
                [f"jcc {label}", "nop", "mov", f"{label}:"],
                [f"jmp {label}", "nop", f"{label}:"],
                [f"jmp* {label}a {label}b", f"{label}a:", "nop", f"{label}b:"],
                [f"call {callee}"],
                [f"call* {callee} {rng.choice(callees)}"],
                [f"jcc {label}", f"jcc {label}", f"call {name}", f"{label}:"],
                *(
                    [f"xbegin {label}", "mov", "call leaf", "xend", "nop", f"{label}:"]
                    if operation == "xbegin"
                    else [operation]
                    for operation in operations
                ),
            ]
        )
    return lines + ["nop", rng.choice(["ret", "ret", "jmp leaf"])]


def random_program(rng, operations, is_64_bit, image):
    names = [f"f{number}" for number in range(12)] + ["leaf"]
    functions = {
        "_start": ["nop", "call main", "nop", "exit:", "syscall"],
        "main": ["nop", *(f"call {rng.choice(names[:6])}" for _ in range(60)), "ret"],
    }
    for index, name in enumerate(names[:-1]):
        functions[name] = random_function(rng, name, names[index + 1 :], operations)
    functions["leaf"] = ["nop", "jcc done", "mov", "done:", "ret"]
    return image(functions, is_64_bit=is_64_bit)


def set_mode(builder, cpumode):
    """perf looks for a mapping by the privilege level in the header of its record."""
    record = builder.records[-1]
    builder.records[-1] = record[:4] + struct.pack("<H", cpumode) + record[6:]


class Thread:
    """Its stack has a list of function names for each call, and the call's return address."""

    def __init__(self, tid, address, stack):
        self.tid, self.address, self.stack = tid, address, stack
        self.abort = None  # the address and the stack to which a transaction would roll back
        self.successor = None  # the thread that the kernel is about to switch to
        self.has_exited = False
        self.calls = []  # the functions whose calls the trace shows
        self.values = []


class Machine:
    """With `cpus`, the trace is per CPU, and the threads move between the CPUs."""

    Image, Tracer = x86.Image, pt_cpu.Tracer

    def __init__(self, seed, operations=("syscall",), cpus=0, threads=1, traced=(), **features):
        self.rng = random.Random(seed)
        self.features = pt_cpu.Features(**features)
        self.program = random_program(self.rng, operations, self.features.is_64_bit, self.Image)
        self.kernel = self.Image(KERNEL, base=0xFFFFFFFF81000000)
        self.features.ranges = [
            (self.program[name], self.program[name] + self.program.sizes[name]) for name in traced
        ]
        self.is_per_cpu = cpus > 0
        self.tracers = [self.Tracer(self.features) for _ in range(cpus or 1)]
        self.threads = [self._new_thread(PID + number) for number in range(threads)]
        self.waiting = list(self.threads)
        self.interrupt_chance = self.overflow_chance = self.poke_chance = 0
        self.time = START_TIME
        self.is_lost = False  # during an overflow
        self.own, self.total = collections.Counter(), collections.Counter()
        self.total_time = collections.Counter()
        self.call_instructions = self.overflows = 0
        self.records = []

    def _new_thread(self, tid):
        stack = [[["_start"], None], [["ret_from_fork"], self.program["_start"]]]
        stack.append([["__switch_to"], self.kernel["forked"]])
        return Thread(tid, self.kernel["__switch_to"], stack)

    def make_builder(self, path):
        features = self.features
        config = 0x2401 | 0x800 * (not features.compressed_returns) | 2 * features.cyc
        config |= features.mtc * (0x200 | pt_cpu.MTC_SHIFT << 14)
        text = ",".join(
            f"filter {start - self.program.base + x86.PAGE:#x}/{end - start:#x}@{path}"
            for start, end in features.ranges
        ).encode()
        padded = text and text + bytes(8 - len(text) % 8)
        words = [perfdata.Builder.PMU_TYPE, 0, 1, 0, 1, 0x400, 0x800, 3 * self.is_per_cpu, 0]
        words += [self.is_per_cpu, 0x200, 0x3C000, pt_cpu.TSC_PER_CTC, 1, 2, pt_cpu.NOMINAL_RATIO]
        words += [len(text), *memoryview(padded).cast("Q")]
        builder = perfdata.Builder(1, words, config=config, pmu="intel_pt")
        builder.attr_words[5] = 1 << 18 | 1 << CONTEXT_SWITCH_BIT | (not features.kernel) << 5
        builder.time = 1
        return builder

    def _record(self, kind, body, cpu, tid, misc=0):
        body += struct.pack("<iiQi4xQ", PID, tid, self.time, cpu, 1)
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def _fetch(self, address):
        return (self.kernel if address >= KERNEL_START else self.program).instructions[address]

    def _enter(self, thread, tracer, target, return_address):
        function = self._fetch(target).function
        if return_address:
            thread.stack.append([[], return_address])
        thread.stack[-1][0] = [*thread.stack[-1][0], function]
        is_near = (target >= KERNEL_START) == (thread.address >= KERNEL_START)
        if not self.is_lost and (tracer.traces(target) or (tracer.is_on and is_near)):
            thread.calls.append(function)

    def _choose_target(self, thread, tracer, instruction):
        operation = instruction.operation
        if operation in ("ret", "iret", "sysret"):
            return thread.stack.pop()[1]
        if operation == "syscall":
            target = self.kernel["entry_syscall"]
        elif instruction.targets[0] in (self.kernel["leave"], self.kernel["back"]):
            thread.successor = (
                self.waiting.pop(0) if self.waiting and self.rng.random() < 0.5 else None
            )
            target = instruction.end if thread.successor else instruction.targets[0]
        else:
            target = self.rng.choice(instruction.targets + [instruction.end] * (operation == "jcc"))
        if operation in ("call", "call*", "syscall"):
            self._enter(thread, tracer, target, instruction.end)
        elif self._fetch(target).function != instruction.function:
            self._enter(thread, tracer, target, None)
        return target

    def _count(self, thread, instruction):
        self.own[instruction.function] += 1
        self.total.update({name for names, _ in thread.stack for name in names})
        self.call_instructions += instruction.operation in ("call", "call*")

    def _execute(self, thread, tracer):
        instruction = self._fetch(thread.address)
        operation, target = instruction.operation, instruction.end
        if tracer.is_on and not self.is_lost:
            self._count(thread, instruction)
        self.total_time.update({name for names, _ in thread.stack for name in names})
        self.time = tracer.time = self.time + 1
        thread.has_exited = thread.address == self.program["exit"]
        if operation in ("xbegin", "xend"):
            tracer.transaction(thread.address, operation == "xbegin")
            thread.abort = instruction.targets and (instruction.targets[0], len(thread.stack))
        elif operation == "ptwrite":
            thread.values.append(self.rng.getrandbits(32))
            tracer.ptwrite(thread.address, thread.values[-1], self.rng.random() < 0.5)
        elif operation not in ("nop", "nop5", "mov", "inc32"):
            target = self._choose_target(thread, tracer, instruction)
            tracer.branch(instruction, target)
        thread.address = target
        return operation

    def _step(self, thread, tracer):
        tracer.time = self.time
        in_user = thread.address < KERNEL_START
        if not self.is_lost and not thread.abort:
            tracer.synchronize(thread.address)
        if thread.abort and self.rng.random() < 0.1:
            (target, depth), thread.abort = thread.abort, None
            tracer.interrupt(thread.address, target, is_abort=True)
            thread.address, thread.stack = target, thread.stack[:depth]
        elif in_user and not thread.abort and self.rng.random() < self.interrupt_chance:
            target = self.kernel["entry_interrupt"]
            self._enter(thread, tracer, target, thread.address)
            tracer.interrupt(thread.address, target)
            thread.address = target
        elif self._execute(thread, tracer) == "jcc" and in_user and not self.is_lost:
            if self.rng.random() < self.overflow_chance and len(thread.stack) > 3:
                self._overflow(thread, tracer)
            if self.rng.random() < self.poke_chance:
                self._poke(thread)

    def _overflow(self, thread, tracer):
        tracer.flush()
        lost_from, self.is_lost = len(tracer.data), True
        while len(thread.stack) > 2 or self._fetch(thread.address).operation == "ret":
            self._step(thread, tracer)
        tracer.overflow(lost_from, thread.address)
        self.is_lost = False
        self.overflows += 1
        if self._fetch(thread.address).function == "_start":
            self.overflow_chance = 0

    def _poke(self, thread):
        site = self.kernel["site"]
        old = bytes(self.kernel.code[site - self.kernel.base :][:5])
        change = ("call", ["hook"]) if self._fetch(site).operation == "nop5" else ("nop5", [])
        self.kernel.put(site, 5, *change, "work")
        new = bytes(self.kernel.code[site - self.kernel.base :][:5])
        self.time += SWITCH_TICKS
        self._record(
            TEXT_POKE, struct.pack("<QHH12s", site, 5, 5, old + new), 0, thread.tid, KERNEL_MODE
        )
        self.time += SWITCH_TICKS

    def _switch(self, cpu, old, new):
        for thread, other, misc in ((old, new, SWITCH_OUT), (new, old, 0)):
            self.time += SWITCH_TICKS
            if thread and self.is_per_cpu:
                body = struct.pack("<ii", *((PID, other.tid) if other else (0, 0)))
                self._record(perfdata.SWITCH_CPU_WIDE, body, cpu, thread.tid, misc)

    def _start(self, cpu, thread):
        self._record(perfdata.ITRACE_START, struct.pack("<ii", PID, thread.tid), cpu, thread.tid)
        self.tracers[cpu].time = self.time = self.time + 1
        self.tracers[cpu].start(thread.address)

    def run(self):
        """Runs until every thread has come to its last system call."""
        waiting, running = self.waiting, {}
        while waiting or running:
            cpu = self.rng.randrange(len(self.tracers))
            tracer, thread = self.tracers[cpu], running.get(cpu)
            if not thread and waiting:
                running[cpu] = waiting.pop(0)
                self._switch(cpu, None, running[cpu])
                self._start(cpu, running[cpu])
            for _ in range(20 if thread else 0):
                self._step(thread, tracer)
                if thread.has_exited:
                    tracer.stop(thread.address)
                    self._switch(cpu, running.pop(cpu), None)
                    break
                if thread.address == self.kernel["__switch_to"]:
                    waiting.append(thread)
                    tracer.flush()
                    self._switch(cpu, thread, thread.successor)
                    thread = running[cpu] = thread.successor
                    if not self.features.kernel:
                        tracer.time = self.time
                        tracer.start(thread.address)
        return self

    def add_trace(self, builder, cut):
        for cpu, tracer in enumerate(self.tracers):
            tracer.flush()
            place = (cpu, -1) if self.is_per_cpu else (-1, PID)
            builder.trace(bytes(tracer.data[cut:]), *place)
            if cut:
                builder.aux(len(tracer.data), len(tracer.data), perfdata.OVERWRITE, *place)

    def write(self, folder, cut=0):
        """Writes perf.data and its code, and returns its path. `cut` bytes make it a snapshot."""
        builder, path = self.make_builder(folder / "program"), folder / "perf.data"
        (folder / "program").write_bytes(self.program.elf())
        for thread in self.threads:
            builder.add_from_kernel(perfdata.COMM, builder.pack("ii8s", PID, thread.tid, b"model"))
        size = len(self.program.code)
        builder.map(
            folder / "program", self.program.base, size, x86.PAGE, PID, self.program.build_id
        )
        set_mode(builder, USER_MODE)
        if self.features.kernel:
            base = self.kernel.base
            builder.map("[kernel.kallsyms]_text", base, len(self.kernel.code), base, pid=-1)
            set_mode(builder, KERNEL_MODE)
            (path / "kcore_dir").mkdir(parents=True)
            (path / "kcore_dir/kcore").write_bytes(self.kernel.elf(is_core=True))
            (path / "kcore_dir/kallsyms").write_text(self.kernel.kallsyms())
            (path / "kcore_dir/modules").write_text("")
        builder.records += self.records
        self.add_trace(builder, cut)
        (path / "data" if self.features.kernel else path).write_bytes(builder.as_file())
        return path
