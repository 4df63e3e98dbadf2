"""A model of a CPU's Intel PT unit, from Intel's manual. It turns branches into packets."""
import dataclasses
import struct

from support.traces import FUP, OVF, PSB, PSBEND, TIP, TIP_PGD, TIP_PGE, cyc, ip_packet, tsc

KERNEL_START = 1 << 63
TSC_PER_CTC, MTC_SHIFT = 6, 2  # the crystal's ratio, and the term mtc_period
MTC_TICKS = TSC_PER_CTC << MTC_SHIFT
NOMINAL_RATIO, CORE_RATIO = 20, 40


@dataclasses.dataclass
class Features:
    compressed_returns: bool = True
    deferred_tips: bool = False
    tnt_bits: int = 6
    psb_bytes: int = 512
    mtc: bool = False
    cyc: bool = False
    kernel: bool = False
    ranges: tuple = ()  # of the address filter
    is_64_bit: bool = True
    erratum_skl014: bool = False  # a direct branch that leaves the ranges reports no target


class Tracer:
    """Set `time` before each call. The trace is off until start()."""

    def __init__(self, features):
        self.features = features
        self.data = bytearray()
        self.time = self.reported_time = self.cycle_time = 0
        self.bits, self.deferred, self.returns = [], [], []
        self.is_on = False
        self.last_ip = self.next_psb = 0

    def traces(self, address):
        ranges = self.features.ranges
        if address >= KERNEL_START and not self.features.kernel:
            return False
        return not ranges or any(start <= address < end for start, end in ranges)

    def _ip(self, opcode, address):
        if address is None:
            self.data.append(opcode)
        else:
            self.data += ip_packet(address, opcode, self.last_ip)
            self.last_ip = address

    def flush(self):
        if self.bits:
            payload = int("1" + "".join(map(str, self.bits)), 2)
            is_short = len(self.bits) <= 6
            self.data += (
                bytes([payload << 1]) if is_short else b"\x02\xa3" + payload.to_bytes(6, "little")
            )
        for target in self.deferred:
            self._ip(TIP, target)
        self.bits, self.deferred = [], []

    def _cycles(self, until):
        if self.features.cyc and until > self.cycle_time:
            self.data += cyc((until - self.cycle_time) * CORE_RATIO // NOMINAL_RATIO)
        self.cycle_time = until

    def _pass_time(self):
        """Comes before every packet that is not a TNT bit."""
        self.flush()
        for period in range(self.reported_time // MTC_TICKS, self.time // MTC_TICKS):
            if self.features.mtc:
                self._cycles((period + 1) * MTC_TICKS)
                self.data += bytes([0x59, (period + 1) & 0xFF])
        self._cycles(self.time)
        self.reported_time = self.time

    def _is_mtc_due(self):
        return self.features.mtc and self.time // MTC_TICKS > self.reported_time // MTC_TICKS

    def _bit(self, taken):
        if self._is_mtc_due():
            self._pass_time()
        self.bits.append(int(taken))
        if len(self.bits) == self.features.tnt_bits:
            self.flush()

    def _mode(self):
        self.data += b"\x99\x01" if self.features.is_64_bit else b"\x99\x02"

    def _timestamp(self):
        self.data += tsc(self.time)
        if self.features.mtc:
            ctc, fast = divmod(self.time, TSC_PER_CTC)
            self.data += struct.pack("<2sHxH", b"\x02\x73", ctc & 0xFFFF, fast)
        self.data += bytes([2, 3, CORE_RATIO, 0])
        self.reported_time = self.cycle_time = self.time

    def synchronize(self, address):
        """Writes PSB+ if it is due, before the instruction at this address."""
        if len(self.data) < self.next_psb:
            return
        self.flush()
        self.next_psb = len(self.data) + self.features.psb_bytes
        self.data += PSB
        self.last_ip = 0
        self.returns = [None] * len(self.returns)
        self._timestamp()
        if self.is_on:
            self._mode()
            self._ip(FUP, address)
        self.data += PSBEND

    def start(self, address):
        """The driver sets TraceEn."""
        self.synchronize(address)
        self.returns = []
        self._timestamp()
        self._arrive(address)

    def _arrive(self, address):
        if self.traces(address):
            self._pass_time()
            self._mode()
            self._ip(TIP_PGE, address)
            self.is_on = True

    def _leave(self, target):
        self._ip(TIP_PGD, target if target < KERNEL_START or self.features.kernel else None)
        self.is_on = False

    def stop(self, address):
        """The driver clears TraceEn."""
        if self.is_on:
            self._pass_time()
            self._ip(FUP, address)
            self._ip(TIP_PGD, None)
        self.is_on = False

    def branch(self, instruction, target):
        operation, is_compressed = instruction.operation, False
        if operation in ("call", "call*"):
            self.returns = self.returns[-63:] + [instruction.end if self.is_on else None]
        elif operation == "ret" and self.returns:
            is_compressed = self.returns.pop() == target and self.features.compressed_returns
        if not self.is_on:
            self._arrive(target)
        elif not self.traces(target):
            self._pass_time()
            is_direct = operation in ("jmp", "call")
            self._leave(KERNEL_START if is_direct and self.features.erratum_skl014 else target)
        elif operation == "jcc" or is_compressed:
            self._bit(is_compressed or target != instruction.end)
        elif operation in ("jmp*", "call*") and self.bits and self.features.deferred_tips:
            self.deferred.append(target)
        elif operation not in ("jmp", "call"):
            self._pass_time()
            self._ip(TIP, target)

    def interrupt(self, address, target, is_abort=False):
        if not self.is_on:
            self._arrive(target)
            return
        self._pass_time()
        self.data += b"\x99\x22" * is_abort
        self._ip(FUP, address)
        if self.traces(target):
            self._ip(TIP, target)
        else:
            self._leave(target)

    def transaction(self, address, begins):
        self._pass_time()
        self.data += b"\x99\x21" if begins else b"\x99\x20"
        self._ip(FUP, address)

    def ptwrite(self, address, value, with_fup):
        self._pass_time()
        self.data += struct.pack("<2BI", 2, 0x12 | 0x80 * with_fup, value)
        if with_fup:
            self._ip(FUP, address)

    def overflow(self, lost_from, address):
        """Drops the bytes from `lost_from` on, and resumes at the address."""
        self.bits, self.deferred = [], []
        self.data[lost_from:] = OVF
        self.returns = [None] * len(self.returns)
        self.last_ip = None
        if self.is_on:
            self._ip(FUP, address)
