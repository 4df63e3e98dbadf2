"""The models' numbered packets, as found without auxcap and as perf lists them."""

import collections
import re

from support import perfdata

LONGEST_PACKET = 40
PSB = b"\x02\x82" * 8

# `mark` is where a decoder can begin. `packet` matches the driver's packets, with their number.
Family = collections.namedtuple("Family", "event mark packet shift base in_perf")

PT = Family(
    "intel_pt/psb_period=0/u",
    PSB,
    rb"(?:\x02\x82){8}|\x19.{7}|\x99.|\x02\x03..|\x02\x23|\x02\x32(.{8})|\0",
    0,
    0,
    r"PTWRITE (\w+)",
)
BTS = Family(
    "intel_bts//u",
    b"",
    rb"(?:\0{8}|(.{8}))\0\0\x50\0{5}.\0{7}|[\0\x10]\0{7}",
    0,
    0x400000,
    r" (\w+) -> 500000",
)
SPE = Family(
    "arm_spe//u", b"", rb"\xb0(.{7})\x80\x49.{16}(?:\x01|\x71.{8})|\0", 0, 0, r"PC (\w+) el0"
)
ETM = Family(
    "cs_etm//u",
    bytes(11) + b"\x80",
    rb"\0{11}\x80\x01\x00\x04|\x9d(.{8})|\x70|\0",
    16,
    0,
    r"I_ADDR_L_64IS0.*Addr=(\w+)",
)
PTT = Family(
    "hisi_ptt0_2/filter=0x80001,type=1,direction=1,format=1/",
    b"",
    rb"\xff{4}.{16}(.{4}).{8}",
    0,
    0,
    None,
)


def parse(family, data, at=0):
    """The numbers for as long as packets follow each other, and the offset at which they end."""
    packet = re.compile(family.packet, re.DOTALL)
    numbers = []
    while at >= 0 and (match := packet.match(data, at)):
        if match[1]:
            numbers.append((int.from_bytes(match[1], "little") >> family.shift) - family.base)
        at = match.end()
    return numbers, at


def numbers_in(family, data):
    """From the first sync point on."""
    return parse(family, data, data.find(family.mark))[0]


class Sequences:
    def snapshots(self, family, path=None):
        """The numbers in each AUXTRACE record, which must count up by one."""
        found = [
            numbers_in(family, chunk.data) for chunk in perfdata.File(path or self.path).chunks()
        ]
        for numbers in filter(None, found):
            self.assertSameLines(numbers, range(numbers[0], numbers[-1] + 1))
        return [numbers for numbers in found if numbers]

    def assertUnbroken(self, family, path=None):
        """Each buffer's numbers count up from 0. Returns them all."""
        file = perfdata.File(path or self.path)
        streams = [
            numbers_in(family, file.stream(index))
            for index in {chunk.index for chunk in file.chunks()}
        ]
        for numbers in filter(None, streams):
            self.assertCountsUp(numbers)
        return [number for numbers in streams for number in numbers]

    def assertEveryGapIsReported(self, family):
        """Numbers never repeat, and jump only at a TRUNCATED record. Returns the jumps' count."""
        self.assertAllBytesArrived()
        jumps = 0
        for index, cpu in {(chunk.index, chunk.cpu) for chunk in self.file.chunks()}:
            stream, last = self.file.stream(index), -1
            cuts = {
                aux.offset + aux.size
                for aux in self.file.aux_records()
                if aux.flags & perfdata.TRUNCATED and cpu in (-1, aux.cpu)
            }
            bounds = sorted({0, *cuts, len(stream)})
            for start, end in zip(bounds, bounds[1:]):
                numbers, parsed = parse(family, stream[start:end])
                self.assertLess(end - start - parsed, LONGEST_PACKET)
                if numbers:
                    self.assertGreater(numbers[0], last)
                    self.assertSameLines(numbers, range(numbers[0], numbers[0] + len(numbers)))
                    jumps += numbers[0] > last + 1
                    last = numbers[-1]
        return jumps

    def assertPerfLists(self, family, numbers, path=None, perfs=None):
        for perf in perfs or self.perfs():
            text = perf("report", "-D", "-fi", path or self.path).stdout
            if not family.in_perf:
                self.assertEqual(text.count("Header DW3"), len(numbers))
                continue
            theirs = {
                (int(n, 16) >> family.shift) - family.base for n in re.findall(family.in_perf, text)
            }
            self.assertEqual(set(numbers) - theirs, set())

    def decoded_by_perf(self, path=None):
        """For each perf, the command, thread and number of each PTWRITE that it decodes."""
        for perf in self.perfs():
            done = perf(
                "script", "--itrace=we", "-F", "comm,tid,event,synth", "-fi", path or self.path
            )
            self.assertNotIn("trace error", done.stdout)
            lines = re.findall(r"(?m)^ *(\S+) +(-?\d+) .*payload: (\S+)", done.stdout)
            yield [(name, int(tid), int(number, 16)) for name, tid, number in lines]

    def assertWholeRecording(self, family):
        self.assertStatus(0)
        self.assertNoLoss()
        numbers = self.assertUnbroken(family)
        self.assertEqual(len(numbers), sum(ring.made for ring in self.rings))
        self.assertPerfLists(family, numbers)
        return numbers

    def assertIntactThroughAPipe(self, family):
        self.path = self.scratch / "whole.data"
        self.auxcap("repair", self.folder / "piped", "-o", self.path)
        self.assertWholeRecording(family)
