"""auxcap summary: each verdict, each kind of loss, and what a full decoder will lack."""
import os
import shutil
import struct

from support import coresight, perfdata
from support.case import WORKLOAD, Case
from support.elf import build_id, file_with_id
from support.traces import LOAD, OVF, PSB, PSBEND, TAKEN, spe_record, tsc

SOUND = PSB + PSBEND + TAKEN * 6


def sound(**options):
    builder = perfdata.intel_pt(**options)
    builder.trace(SOUND)
    return builder


class VerdictCase(Case):
    def judge(self, builder, **options):
        data = builder if isinstance(builder, bytes) else builder.as_file()
        self.write("perf.data", data)
        summary = self.json("summary", **options)
        status = 0 if summary["verdict"] == "good" else 3
        self.text = self.auxcap("summary", "--strict", status=status, **options).stdout
        self.assertTrue(
            self.text.startswith(f"Verdict: {summary['verdict']}. {summary['message']}")
        )
        self.assertTrue(self.text.endswith(f"\nNext: {summary['next']}\n"))
        for remark in summary["losses"] + summary["notes"]:
            self.assertIn(f": {remark['message']}.", self.text)
        return summary

    def assertVerdict(self, builder, verdict, reason):
        summary = self.judge(builder)
        self.assertEqual((summary["verdict"], summary["reason"]), (verdict, reason))
        self.assertEqual(summary["remedy"] is None, verdict == "good")
        return summary


class Verdicts(VerdictCase):
    def test_good(self):
        summary = self.assertVerdict(sound(), "good", "no_loss")
        self.assertEqual((summary["losses"], summary["notes"]), ([], []))
        self.assertEqual(summary["next"], "perf script --call-trace -i perf.data")

    def test_the_next_command_can_be_pasted(self):
        for name in ("it's $a.data", "-a.data"):
            self.write(name, sound().as_file())
            words = self.json("summary", "--", name)["next"].split(" -i ")[1]
            self.run_program("sh", "-c", f"cksum {words}")

    def test_empty(self):
        self.assertVerdict(perfdata.intel_pt(), "empty", "no_trace")
        builder = perfdata.Builder(None, [])
        builder.add(perfdata.FINISHED_ROUND, b"")
        self.assertVerdict(builder, "empty", "no_samples")
        builder = perfdata.intel_pt()
        builder.trace(bytes(64))
        self.assertVerdict(builder, "empty", "no_trace")

    def test_bytes_but_no_sync_point(self):
        for snapshots in (False, True):
            builder = perfdata.intel_pt(snapshots)
            builder.trace(TAKEN * 100)
            self.assertVerdict(builder, "empty", "no_sync")
        recording = coresight.Recording([coresight.etm4(0x10)])
        recording.fragments(coresight.frames(0x10, b"\xf6" * 100))
        self.assertVerdict(recording, "empty", "no_sync")

    def test_a_filter_that_never_matched(self):
        by_name, by_info = perfdata.intel_pt(), perfdata.intel_pt(more_words=[0] * 6 + [7, 1, 0])
        by_name.name_event("intel_pt//u [filtered]")
        for builder in (by_name, by_info):
            self.assertVerdict(builder, "empty", "filter_never_matched")
            builder.trace(PSB + tsc(5) + PSBEND)
            self.assertVerdict(builder, "empty", "filter_never_matched")
            builder.trace(TAKEN)
            self.assertVerdict(builder, "good", "no_loss")

    def test_unfinished(self):
        data = sound().as_file()
        end = data.index(SOUND) + 20
        summary = self.assertVerdict(data[:end], "unfinished", "incomplete")
        self.assertEqual((summary["intact_bytes"], summary["packets"]["TNT"]), (end, 2))
        self.assertIn(f"intact up to byte {end}", self.text)
        self.auxcap(*summary["next"].split()[1:])
        self.assertTrue(self.json("summary", "repaired.data")["complete"])


class Losses(VerdictCase):
    def assertLoss(self, builder, kind, count, verdict="lossy"):
        summary = self.judge(builder)
        self.assertEqual(
            (summary["verdict"], [(loss["kind"], loss["count"]) for loss in summary["losses"]]),
            (verdict, [(kind, count)]),
        )
        self.assertIn(summary["losses"][0]["remedy"], self.text)

    def test_flags_of_aux_records(self):
        for flag, kind in ((perfdata.TRUNCATED, "buffer_full"), (perfdata.PARTIAL, "partial")):
            builder = sound()
            builder.aux(0, len(SOUND), flag)
            self.assertLoss(builder, kind, 1)

    def test_a_driver_that_did_not_start(self):
        builder = perfdata.intel_pt()
        builder.aux(0, 0, perfdata.TRUNCATED)
        self.assertLoss(builder, "driver_failed", 1, "empty")

    def test_collisions(self):
        builder = perfdata.arm_spe()
        builder.aux(builder.trace(spe_record(0x1000, LOAD, 5)), 8, perfdata.COLLISION)
        self.assertLoss(builder, "collisions", 1)

    def test_overflow_inside_the_cpu(self):
        builder = sound()
        builder.trace(OVF * 2)
        self.assertLoss(builder, "overflow", 2)
        recording = coresight.Recording([coresight.etm4(0x10)])
        recording.fragments(coresight.SYNC + b"\x00\x05\xf6", flags=coresight.RAW)
        self.assertLoss(recording, "overflow", 1)

    def test_lost_sideband(self):
        builder = sound()
        builder.add_from_kernel(perfdata.LOST_SAMPLES, builder.pack("Q", 9))
        self.assertLoss(builder, "samples", 9)
        builder.add_from_kernel(perfdata.LOST, builder.pack("2Q", 1, 7))
        self.assertLoss(builder, "sideband", 7)

    def test_undecodable_bytes(self):
        builder = sound()
        builder.trace(b"\x05" * 3)
        self.assertLoss(builder, "undecodable", 3)

    def test_one_stream_without_a_sync_point(self):
        builder = sound()
        builder.trace(TAKEN, cpu=1)
        self.assertLoss(builder, "no_sync", 1)

    def test_aux_records_without_their_data(self):
        builder = sound()
        builder.aux(0, len(SOUND) + 100)
        self.assertLoss(builder, "missing", 100)

    def test_bytes_without_aux_records_are_padding_unless_records_were_lost(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        recording.aux(recording.trace(coresight.frames(0x10, coresight.SYNC) + bytes(64)), 32)
        self.assertEqual([note["kind"] for note in self.judge(recording)["notes"]], ["padding"])
        recording.add_from_kernel(perfdata.LOST, recording.pack("2Q", 1, 1))
        self.assertEqual(
            [(loss["kind"], loss["count"]) for loss in self.judge(recording)["losses"]],
            [("sideband", 1), ("undescribed", 64)],
        )

    def test_compressed_records_that_cannot_be_read(self):
        builder = sound()
        builder.add(perfdata.COMPRESSED, b"not zstd")
        self.assertLoss(builder, "compressed", 1)


class Notes(VerdictCase):
    def notes(self, builder):
        summary = self.judge(builder, env={**os.environ, "HOME": str(self.scratch)})
        self.assertEqual(summary["verdict"], "good")
        return {note["kind"]: note["count"] for note in summary["notes"]}

    def test_jit_code(self):
        builder = sound()
        for number, name in enumerate(("//anon", "/memfd:jit (deleted)", "[vdso]")):
            builder.map(name, number << 20, 4096)
        self.assertEqual(self.notes(builder), {"jit_code": 2})

    def test_kernel_code(self):
        builder = sound()
        builder.excludes_kernel = False
        self.assertEqual(self.notes(builder), {"kernel_code": 1})
        self.write("folder/data", builder.as_file())
        self.write("folder/kcore_dir/kallsyms", "")
        self.assertEqual(self.json("summary", "folder")["notes"], [])

    def test_a_binary_that_has_changed_or_gone(self):
        program, recorded = self.scratch / "program", build_id(WORKLOAD)
        builder = sound()
        builder.map(program, 0x400000, 4096, build_id=recorded)
        self.assertEqual(self.notes(builder), {"binary_missing": 1})
        os.mkfifo(program)
        self.assertEqual(self.notes(builder), {"binary_missing": 1})
        program.unlink()
        program.symlink_to("/proc/version")  # regular but without a size, like /proc/kmsg
        self.assertEqual(self.notes(builder), {"binary_missing": 1})
        program.unlink()
        shutil.copy(WORKLOAD, program)
        self.assertEqual(self.notes(builder), {})
        program.write_bytes(WORKLOAD.read_bytes().replace(recorded, bytes(range(20))))
        self.assertEqual(self.notes(builder), {"binary_changed": 1})
        cached = f".debug/.build-id/{recorded[:1].hex()}/{recorded[1:].hex()}/elf"
        self.write(cached, WORKLOAD.read_bytes())
        self.assertEqual(self.notes(builder), {})

    def test_a_binary_of_any_class_and_byte_order(self):
        for wide in (False, True):
            for order in "<>":
                program = self.write("program", file_with_id(b"12345678", wide, order))
                self.assertEqual(build_id(program), b"12345678")
                for recorded, notes in ((b"12345678", {}), (b"12345679", {"binary_changed": 1})):
                    builder = sound()
                    builder.map(program, 0x400000, 4096, build_id=recorded)
                    self.assertEqual(self.notes(builder), notes)

    def test_throttling(self):
        builder = sound()
        builder.add_from_kernel(perfdata.THROTTLE, struct.pack("<3Q", 5, 1, 1))
        self.assertEqual(self.notes(builder), {"throttled": 1})
