"""Perfetto's own trace processor loads timelines, and finds in them what auxcap reports."""
import json
import os
import subprocess
from pathlib import Path

from command.test_convert import ConvertCase, add_trigger
from support.case import TOP
from support.perfetto import fields, message, repeated
from support.pt_machine import PID, Machine

APPEND, FINALIZE, QUERY = 1, 2, 3


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def query_all(path, queries):
    """The rows of each query, by the messages of Perfetto's trace_processor.proto."""
    requests = [field(2, APPEND) + field(101, path.read_bytes()), field(2, FINALIZE)]
    for columns, rest in queries:
        sql = (
            f"select json_group_array(json(row)) from (select json_array({columns}) as row {rest})"
        )
        requests.append(field(2, QUERY) + field(103, field(1, sql.encode())))
    stream = b"".join(field(1, field(1, at + 1) + body) for at, body in enumerate(requests))
    (engine,) = (TOP / ".cache/perfetto").glob("lib/python3.[0-9][0-9]/**/engine_bundle.js")
    argv = ["node", Path(__file__).with_name("trace_processor.js"), engine.parent]
    replies = subprocess.run(argv, input=stream, capture_output=True, check=True).stdout
    results = [message(reply[203]) for reply in repeated(replies, 1) if 203 in reply]
    assert not any(2 in result for result in results), results
    return [json.loads(dict(fields(result[3]))[5].rstrip(b"\0")) for result in results]


class TraceProcessor(ConvertCase):
    def check(self, *options):
        """Perfetto must find the slices that the tests' own reader finds. Returns that reading."""
        timeline = self.timeline(*options)
        on_threads = "from slice s join thread_track t on track_id = t.id join thread using (utid)"
        problems, slices, threads, arguments = query_all(
            self.scratch / "timeline",
            [
                ("name, value", "from stats where severity != 'info' and value"),
                ("tid, ts, ts + dur, depth, s.name, category", on_threads),
                ("tid, pid, t.name, p.name", "from thread t join process p using (upid) where tid"),
                ("key, string_value", "from slice join args using (arg_set_id) order by slice.id"),
            ],
        )
        self.assertEqual(problems, [])
        self.assertSameLines(
            sorted((*row[:5], row[5] or "") for row in slices),
            sorted(
                ((track.parent or track).tid, *item[:5])
                for track in timeline.tracks.values()
                for item in track.slices
            ),
        )
        self.assertCountEqual(
            threads,
            [
                [tid, track.pid, track.name, timeline.processes[track.pid]]
                for tid, track in timeline.threads.items()
            ],
        )
        self.assertEqual(arguments.count(["debug.cause", "overflow"]), len(timeline.marks("gap")))
        return timeline

    def test_a_real_program_with_threads(self):
        self.write("text", os.urandom(30000))
        self.auxcap("record", "-e", "soft_pt//", "--", "zstd", "-q", "-T2", "text")
        timeline = self.check()
        self.assertGreater(len(timeline.threads), 1)
        report = self.json("report")
        tracks = timeline.threads.values()
        lines = [line for line in self.calls() if line["kind"] in ("call", "running")]
        self.assertEqual(sum(len(track.calls) for track in tracks), len(lines))
        self.assertEqual(
            sum(
                item.end - item.start for track in tracks for item in track.calls if not item.depth
            ),
            report["instructions"],
        )

    def test_time_gaps_values_and_triggers(self):
        machine = Machine(1, ("syscall", "ptwrite"), cpus=2, threads=3, mtc=True, cyc=True)
        machine.overflow_chance = 0.01
        machine.run().write(self.scratch)
        call = self.timeline().threads[PID].calls[5]
        add_trigger(machine, "slow_call", PID, call.end, call.end - call.start, call.name)
        add_trigger(machine, "crash", PID + 1, call.end)
        machine.write(self.scratch)
        for options in ([], ["--min-duration", "50ns"]):
            timeline = self.check(*options)
            self.assertEqual(len(timeline.marks("trigger")), 2)
            self.assertTrue(timeline.marks("gap") and timeline.marks("ptwrite"))

    def test_a_recursion_past_the_greatest_depth(self):
        self.auxcap(
            "record",
            "-e",
            "soft_pt//",
            "--",
            "sh",
            "-c",
            "f() { [ $1 = 0 ] || f $(($1 - 1)); }; f 200",
        )
        (track,) = self.check().threads.values()
        self.assertEqual(max(item.depth for item in track.slices), 253)
