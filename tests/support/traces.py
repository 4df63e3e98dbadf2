"""Makes Intel PT and Arm SPE bytes, from the descriptions of the formats."""
import itertools
import random
import struct

PSB, PSBEND, OVF = b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3"
TIP, TIP_PGE, TIP_PGD, FUP = 0x0D, 0x11, 0x01, 0x1D
TAKEN = b"\x06"

LOAD, STORE, BRANCH, OTHER = b"\x49\x00", b"\x49\x01", b"\x4a\x01", b"\x48\x00"
L1D_ACCESS, L1D_REFILL, TLB_ACCESS, TLB_REFILL = 4, 8, 0x10, 0x20
MISPREDICTED, LLC_ACCESS, LLC_REFILL = 0x80, 0x100, 0x200


def tsc(ticks):
    return b"\x19" + ticks.to_bytes(7, "little")


def ip_packet(address, opcode=TIP, last=None):
    """With the last address, it is as short as that allows."""
    size = 8 if last is None else max(2, ((address ^ last).bit_length() + 15) // 16 * 2)
    return (
        bytes([opcode | {2: 1, 4: 2, 6: 4, 8: 6}[size] << 5]) + address.to_bytes(8, "little")[:size]
    )


def cyc(cycles):
    data = [(cycles & 31) << 3 | 3 | 4 * (cycles > 31)]
    cycles >>= 5
    while cycles:
        data.append((cycles & 127) << 1 | (cycles > 127))
        cycles >>= 7
    return bytes(data)


def skewed(rng, items):
    """An endless choice, in which the nth item is 1/n as likely as the first."""
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(items) + 1)))
    while True:
        yield from rng.choices(items, cum_weights=weights, k=256)


def pt_program(seed, size, sync_period=16384, cycles=False):
    """Like a program's trace, but random. With `cycles`, half of its packets are CYC."""
    rng = random.Random(seed)
    bases = (0x400000, 0x400000, 0x7F1234500000, 0xFFFFFFFF81000000)
    targets = skewed(
        rng, [rng.choice(bases) + rng.randrange(1 << 18) for _ in range(size // 9 + 1)[:20000]]
    )
    data, next_sync, last = bytearray(), 0, 0
    while len(data) < size:
        choice = rng.random()
        if len(data) >= next_sync:
            next_sync, last = len(data) + sync_period, next(targets)
            data += PSB + tsc(1000 + 3 * len(data)) + b"\x99\x01" + ip_packet(last, FUP) + PSBEND
        if cycles:
            data += cyc(int(rng.paretovariate(0.8) * 8) % (1 << 30))
        if choice < 0.75:
            data.append(rng.randrange(64, 128) << 1 if choice < 0.6 else rng.randrange(2, 64) << 1)
        elif choice < 0.96:
            data += ip_packet(target := next(targets), last=last)
            last = target
        else:
            data += bytes([0x59, rng.randrange(256)]) + bytes(rng.randrange(3))
    return bytes(data)


def spe_record(pc, operation, latency, events=0, address=None, source=None, time=None):
    data = struct.pack("<BQ", 0xB0, pc & (1 << 56) - 1 | 1 << 63) + operation
    data += struct.pack("<BHBHBH", 0x52, events | 2, 0x99, latency // 2, 0x98, latency)
    if address is not None:
        data += struct.pack("<BQBH", 0xB2, address, 0x9A, 1)
    if source is not None:
        data += struct.pack("<BH", 0x53, source)
    return data + (b"\x01" if time is None else struct.pack("<BQ", 0x71, time))


def spe_program(seed, size):
    """Random records of 64 bytes. One access in four is to a line that hardly ever comes again."""
    rng = random.Random(seed)
    count = min(size // 64 + 1, 20000)
    code = skewed(rng, [0xAAAA00000000 + 4 * rng.randrange(1 << 20) for _ in range(count)])
    lines = skewed(rng, [0xFFFF80000000 + 8 * rng.randrange(1 << 24) for _ in range(count)])
    data = bytearray()
    while len(data) < size:
        operation = rng.choice((LOAD, LOAD, STORE, BRANCH, OTHER))
        events, address, source, latency = 0, None, None, rng.randrange(1, 16)
        if operation in (LOAD, STORE):
            is_cold = rng.random() < 0.25
            address = 0xFFFE00000000 + rng.randrange(1 << 32) if is_cold else next(lines)
            events = L1D_ACCESS | TLB_ACCESS | is_cold * (L1D_REFILL | LLC_ACCESS | LLC_REFILL)
            source = 14 * is_cold if operation == LOAD else None
            latency += is_cold * rng.randrange(100, 400)
        elif operation == BRANCH:
            events = MISPREDICTED * (rng.random() < 0.05)
        record = spe_record(
            next(code), operation, latency, events, address, source, 1000 + len(data)
        )
        context = struct.pack("<BI", 0x65, 100)
        target = struct.pack("<BQ", 0xB1, next(code)) if operation == BRANCH else b""
        data += (record[:-9] + target + context).ljust(55, b"\0") + record[-9:]
    return bytes(data)


def spe_packet(header, value):
    return bytes([header]) + value.to_bytes(1 << (header >> 4 & 3), "little")


def spe_mixed(seed, size):
    """As spe_program, but each record has its own length, optional packets and padding."""
    rng = random.Random(seed)
    count = min(size // 64 + 1, 20000)
    code = skewed(rng, [0xAAAA00000000 + 4 * rng.randrange(1 << 20) for _ in range(count)])
    lines = skewed(rng, [0xFFFF80000000 + 8 * rng.randrange(1 << 24) for _ in range(count)])
    data = bytearray()
    while len(data) < size:
        operation = rng.choice((LOAD, LOAD, STORE, BRANCH, OTHER))
        events, latency, optional = 2, rng.randrange(1, 16), [(0x65, rng.randrange(100, 108))]
        if operation in (LOAD, STORE):
            is_cold = rng.random() < 0.25
            address = 0xFFFE00000000 + rng.randrange(1 << 32) if is_cold else next(lines)
            events |= L1D_ACCESS | TLB_ACCESS | is_cold * (L1D_REFILL | LLC_ACCESS | LLC_REFILL)
            events |= TLB_REFILL * (rng.random() < 0.05)
            latency += is_cold * rng.randrange(100, 400)
            optional += [(0xB2, address), (0xB3, address & 0xFFFFFFFFF), (0x9A, 1)]
            optional += [(rng.choice((0x43, 0x53)), 14 * is_cold)] * (operation == LOAD)
        elif operation == BRANCH:
            events |= MISPREDICTED * (rng.random() < 0.05)
            optional += [(0xB1, next(code)), (0xB4, next(code))]
        packets = [spe_packet(0xB0, next(code) | 1 << 63), operation, spe_packet(0x98, latency)]
        packets += [spe_packet(rng.choice((0x52, 0x62, 0x72)), events)]
        optional.append((0x99, latency // 2))
        packets += [spe_packet(*packet) for packet in optional if rng.random() < 0.8]
        packets.append(spe_packet(0x71, 1000 + len(data)) if rng.random() < 0.8 else b"\x01")
        for packet in packets:
            data += packet + bytes(rng.randrange(1, 12) if rng.random() < 0.2 else 0)
    return bytes(data)


def spe_worst(seed, size):
    """No core writes this: packets in any order, with random values and extended headers."""
    rng = random.Random(seed)
    headers = (0x42, 0x52, 0x62, 0x72, 0x43, 0x53, 0x48, 0x49, 0x4A, 0x65, 0x98, 0x99, 0xB1, 0xB2)
    data = bytearray()
    while len(data) < size:
        for header in (0xB0, *rng.sample(headers, rng.randrange(1, 10))):
            data += b"\x20" * (header >= 0x98 and rng.random() < 0.5)
            data += bytes([header]) + rng.randbytes(1 << (header >> 4 & 3))
            data += bytes(rng.randrange(1, 20) if rng.random() < 0.3 else 0)
        data += spe_packet(0x71, 1000 + len(data)) if rng.random() < 0.5 else b"\x01"
    return bytes(data)
