"""dump --tid and --last."""
from support import coresight, perfdata, traces
from support.case import Case, packet_lines
from support.traces import LOAD, PSB, PSBEND, ip_packet, spe_record, tsc

SWITCH_OUT, TIME_CONV = 1 << 13, 79


def take_turns(builder, *turns):
    """Each turn is a CPU, a thread and the time of its start, and lasts 10 ns."""
    for cpu, tid, start in turns:
        for builder.time, misc in ((start, 0), (start + 10, SWITCH_OUT)):
            builder.add_from_kernel(perfdata.SWITCH, b"", cpu, tid, misc)


class Selection(Case):
    def values(self, builder, key, *options):
        packets = self.packets(*options, self.write("perf.data", builder.as_file()))
        return [int(packet[key], 16) for packet in packets if key in packet]

    def test_the_last_packets_are_the_end_of_the_whole_list(self):
        pt, spe, bts = (
            perfdata.intel_pt(),
            perfdata.arm_spe(),
            perfdata.Builder(2, [8, 0, 1, 0, 0, 0]),
        )
        data = traces.pt_program(1, 100000, sync_period=40000)
        for part, cpu in (
            (data[:90001], 0),
            (data[:70000], 1),
            (data[90001:], 0),
            (data[70000:70009], 1),
        ):
            pt.trace(part, cpu)
        spe.trace(traces.spe_program(1, 100000))
        bts.trace(b"".join(bts.pack("3Q", 0x1000 + n, 0x2000, 0) for n in range(4000)))
        for builder in (pt, spe, bts):
            self.write("perf.data", builder.as_file())
            whole = [line for line in packet_lines(self.auxcap("dump").stdout) if "PAD" not in line]
            for count in (1, 50, len(whole) - 1, len(whole) + 1):
                lines = packet_lines(self.auxcap("dump", "--last", count).stdout)
                self.assertSameLines([line for line in lines if "PAD" not in line], whole[-count:])

    def test_the_buffers_of_threads(self):
        builder = perfdata.intel_pt()
        for tid in (100, 101, 102):
            builder.trace(PSB + PSBEND + ip_packet(tid), -1, tid)
        self.assertEqual(self.values(builder, "ip", "--tid", "100,102"), [100, 102])
        self.assertEqual(self.values(builder, "ip", "--tid", "101", "--last", 1), [101])
        self.assertIn("no packet", self.auxcap("dump", "--tid", 7, status=1).stderr)
        self.auxcap("dump", "--tid", "x", status=2)
        self.auxcap("dump", "--last", 0, status=2)

    def test_context_switches_divide_the_trace_of_cpus(self):
        builder = perfdata.intel_pt()
        turns = (0, 100, 10), (0, 101, 30), (0, 100, 70), (1, 100, 40)
        take_turns(builder, *turns)
        for cpu, _, start in turns:
            builder.trace(PSB + tsc(start + 1) + PSBEND + ip_packet(start), cpu, -1)
        self.assertEqual(self.values(builder, "ip", "--tid", 100), [10, 70, 40])
        self.assertEqual(self.values(builder, "ip", "--tid", 100, "--last", 1), [70])
        self.assertEqual(
            [packet["name"] for packet in self.packets("--tid", 101)],
            ["PSB", "TSC", "PSBEND", "TIP"],
        )

    def test_an_spe_record_has_the_thread_of_its_own_timestamp(self):
        builder = perfdata.arm_spe()
        builder.add(TIME_CONV, builder.pack("3Q", 0, 1, 0))
        take_turns(builder, (0, 100, 10), (0, 101, 30), (0, 100, 50))
        builder.trace(b"".join(spe_record(time, LOAD, 4, time=time) for time in (11, 31, 32, 51)))
        self.assertEqual(self.values(builder, "address", "--tid", 101), [31, 32])

    def test_coresight_tells_its_threads_by_context_id(self):
        recording, data = coresight.Recording([coresight.etm4(0x10)]), coresight.SYNC
        for tid in (100, 101, 100):
            data += b"\x81\xb0" + tid.to_bytes(4, "little") + coresight.address(tid)
        recording.fragments(coresight.frames(0x10, data))
        self.assertEqual(self.values(recording, "address", "--tid", 100), [100 << 16] * 2)
