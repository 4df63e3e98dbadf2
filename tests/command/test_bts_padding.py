"""The padding that Linux's BTS driver writes is no branch."""
import struct

from support import perfdata
from support.case import Case


class Padding(Case):
    def test_the_end_of_an_old_record_in_the_padding(self):
        for stale in ([0, 0x409000, 0x10], [0, 0x409000, 0], [0, 0, 0x10]):
            recording = perfdata.Builder(2, [perfdata.Builder.PMU_TYPE, *[0] * 5], pmu="intel_bts")
            words = [0x401000, 0x402000, 0, *[0] * 504, *stale, 0, 0, 0, 0x403000, 0x404000, 0]
            recording.trace(struct.pack(f"<{len(words)}Q", *words))
            packets = self.packets(self.write("perf.data", recording.as_file()))
            self.assertEqual(
                [(packet["from"], packet["to"]) for packet in packets],
                [("0x401000", "0x402000"), ("0x403000", "0x404000")],
            )
