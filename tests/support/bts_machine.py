"""Runs the programs of pt_machine.py on a model of Intel BTS."""
import struct

from support import perfdata, pt_machine
from support.pt_cpu import KERNEL_START


class Tracer:
    """It has the interface of pt_cpu.Tracer. A branch is stored if it ends at a traced level."""

    def __init__(self, features):
        self.features = features
        self.data = bytearray()
        self.is_on = False

    def traces(self, address):
        return address < KERNEL_START or self.features.kernel

    def interrupt(self, address, target):
        self.is_on = self.traces(target)
        if self.is_on:
            self.data += struct.pack("<3Q", address, target, 0)

    def branch(self, instruction, target):
        if instruction.operation != "jcc" or target != instruction.end:
            self.interrupt(instruction.address, target)

    def start(self, *_):
        pass

    stop = flush = synchronize = start


class Machine(pt_machine.Machine):
    Tracer = Tracer

    def _step(self, thread, tracer):
        """An interrupt before a system call has the same record as the call, but for its target."""
        chance = self.interrupt_chance
        if self._fetch(thread.address).operation == "syscall":
            self.interrupt_chance = 0
        super()._step(thread, tracer)
        self.interrupt_chance = chance

    def make_builder(self, path):
        builder = perfdata.Builder(2, [perfdata.Builder.PMU_TYPE, 0, 1, 0, 0, 0], pmu="intel_bts")
        builder.excludes_kernel = not self.features.kernel
        builder.time = 1
        return builder
