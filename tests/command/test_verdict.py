"""auxcap summary: each verdict, each kind of loss, and what a full decoder will lack."""
import errno
import os
import re
import shutil
import struct

from support import annotations, coresight, perfdata
from support.case import WORKLOAD, Case
from support.elf import build_id, file_with_id
from support.traces import LOAD, OVF, PSB, PSBEND, TAKEN, ip_packet, spe_record, tsc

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
        options.setdefault("status", 0 if summary["verdict"] == "good" else 3)
        self.text = self.auxcap("summary", "-v", "--strict", **options).stdout
        word = summary["verdict"].replace("good", "complete")
        self.assertIn(f"Trace: {word}. {summary['message']}", self.text)
        self.assertIn(f"\nNext: {summary['next']}\n", self.text)
        for finding in summary["losses"] + summary["notes"]:
            self.assertIn(f": {finding['message']}.", self.text)
        return summary

    def assertVerdict(self, builder, verdict, reason, **options):
        summary = self.judge(builder, **options)
        self.assertEqual((summary["verdict"], summary["reason"]), (verdict, reason))
        self.assertEqual(summary["remedy"] is None, verdict == "good")
        return summary


class Verdicts(VerdictCase):
    def test_a_trace_that_began_in_an_earlier_file(self):
        builder = perfdata.intel_pt()
        builder.trace(TAKEN * 8 + SOUND, skip=4096)
        summary = self.assertVerdict(builder, "lossy", "loss")
        self.assertEqual([loss["kind"] for loss in summary["losses"]], ["cut_start"])

    def test_good(self):
        summary = self.assertVerdict(sound(), "good", "no_loss")
        self.assertEqual((summary["losses"], summary["notes"]), ([], []))
        self.assertEqual(summary["next"], "perf script --call-trace -i perf.data")

    def test_the_next_command_can_be_pasted(self):
        for name in ("it's $a.data", "-a.data", "-a\tb\n%s\\'.data", "caf\udce9.data"):
            self.write(name, sound().as_file())
            shown = self.auxcap("summary", "--", name).stdout.split("Next: ")[1].splitlines()[0]
            self.assertEqual(shown, self.json("summary", "--", name)["next"])
            self.run_program(
                "sh", "-c", "cksum " + re.sub(r"^(auxcap \w+|perf .*? -i) ", "", shown)
            )

    def test_samples_and_spe_are_sent_to_report(self):
        samples, spe = perfdata.Builder(None, []), perfdata.arm_spe()
        samples.sample(0x1000)
        spe.trace(spe_record(0x1000, LOAD, 5))
        for builder in (samples, spe):
            commands = self.assertVerdict(builder, "good", "no_loss")["next_commands"]
            self.assertEqual(commands[0], "auxcap report perf.data")
            for command in commands:
                self.auxcap(*command.split()[1:])

    def test_a_trace_without_branches_is_not_sent_to_a_branch_decoder(self):
        builder = perfdata.intel_pt(config=0x1401)
        builder.trace(PSB + PSBEND + b"\x02\x12" + bytes(range(1, 5)))
        self.assertEqual(
            self.assertVerdict(builder, "good", "no_loss")["next"], "auxcap dump perf.data"
        )

    def test_repair_is_suggested_for_an_index_without_its_count(self):
        data = bytearray(sound().as_file())
        table = len(data) - 24
        entry = data.index(struct.pack("<2Q", table, 24))
        data[entry : entry + 16] = struct.pack("<2Q", table + 8, 16)
        self.write("repaired.data", "another file")
        summary = self.assertVerdict(bytes(data), "good", "no_loss")
        self.assertEqual([note["kind"] for note in summary["notes"]], ["bad_index"])
        self.auxcap(*summary["next"].split()[1:])
        self.assertEqual(self.json("summary", "repaired-2.data")["notes"], [])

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


class EmptyWithACause(VerdictCase):
    def test_a_tracer_that_is_fused_off(self):
        magic, registers = coresight.etm4(0x10)
        disabled = [*registers[:6], 0x88]
        for tracers, reason in (
            ([(magic, disabled)], "tracer_disabled"),
            ([(magic, disabled), coresight.etm4(0x12)], "no_trace"),
            ([(coresight.ETE, [*disabled, 0x47705A13])], "no_trace"),
        ):
            summary = self.assertVerdict(coresight.Recording(tracers), "empty", reason)
            self.assertEqual("TRCAUTHSTATUS" in summary["message"], reason == "tracer_disabled")

    def test_vmx(self):
        builder = perfdata.intel_pt()
        for _ in range(3):
            builder.aux(0, 0, perfdata.PARTIAL)
        summary = self.assertVerdict(builder, "empty", "no_trace")
        self.assertIn("cannot trace while VMX is on", summary["message"])
        self.assertIn("unload kvm_intel", summary["remedy"])
        self.assertEqual(self.text.count("VMX"), 1)

    def test_a_known_gap_is_blamed_before_the_filter(self):
        builder = perfdata.intel_pt()
        builder.name_event("intel_pt//u [filtered]")
        builder.trace(PSB + tsc(5) + PSBEND)
        annotations.add_gap(builder, "untraced_thread", "a thread was not traced", "Trace per CPU")
        summary = self.assertVerdict(builder, "empty", "no_trace")
        self.assertEqual(
            (summary["message"], summary["remedy"]),
            ("The trace is empty: a thread was not traced", "Trace per CPU"),
        )


class Unchecked(VerdictCase):
    TRACE = coresight.SYNC + coresight.address(1)

    def test_bytes_under_an_unknown_trace_id(self):
        for known in (b"", coresight.frames(0x10, self.TRACE)):
            recording = coresight.Recording([coresight.etm4(0x10)])
            padding = coresight.frames(0, bytes(14)) + b"\xff\xff\xff\x7f" * 4
            recording.fragments(known + padding + coresight.frames(0x22, self.TRACE * 2))
            message = self.assertVerdict(recording, "unchecked", "unknown_trace_id")["message"]
            self.assertRegex(message, "^64 bytes .* 0x22, .*: 0x10$")

    def test_conflicting_or_damaged_metadata(self):
        for tracers, cause in (
            ([coresight.etm4(0x10)] * 2, "both CPU 0 and CPU 1"),
            ([(1, [0])], "unknown kind"),
        ):
            recording = coresight.Recording(tracers)
            recording.fragments(coresight.frames(0x10, self.TRACE))
            summary = self.assertVerdict(recording, "unchecked", "undecodable", status=1)
            self.assertIn(cause, summary["message"])

    def test_raw_trace_of_a_thread_needs_no_trace_ids(self):
        recording = coresight.Recording([coresight.etm4(0x10)] * 2)
        recording.fragments(self.TRACE, flags=coresight.RAW, cpu=1, per_thread=True)
        self.assertVerdict(recording, "good", "no_loss")

    def test_a_format_without_a_decoder(self):
        builder = perfdata.Builder(5, [8])
        builder.trace(b"12345678")
        self.assertVerdict(builder, "unchecked", "no_decoder")


class Ends(VerdictCase):
    def test_another_tools_file_has_none(self):
        self.assertIsNone(self.judge(sound())["end"])

    def test_only_an_early_end_is_a_loss(self):
        for end, first_line, loss in (
            (dict(reason="exit", status=3), "exited with status 3", None),
            (dict(reason="signal", signal=11, tid=100), "died of SIGSEGV", None),
            (dict(reason="stopped", signal=2), "stopped by SIGINT", None),
            (dict(reason="limit", limit="duration"), "limit of --duration", None),
            (dict(reason="limit", limit="size"), "limit of --max-size", "size_limit"),
            (dict(reason="write_error", error=errno.ENOSPC), "write error", "write_error"),
            (dict(reason="killed"), "did not store", "killed"),
        ):
            builder = sound()
            annotations.add_end(builder, **end)
            summary = self.judge(builder)
            self.assertIn(first_line, self.text.splitlines()[0])
            self.assertEqual([found["kind"] for found in summary["losses"]], [loss] * bool(loss))
            self.assertEqual(summary["verdict"], "lossy" if loss else "good")
            for key in ("reason", "status", "signal", "tid"):
                self.assertEqual(summary["end"][key], end.get(key))

    def test_a_full_disk_is_named_however_little_was_written(self):
        builder = perfdata.intel_pt()
        annotations.add_end(builder, "write_error", error=errno.ENOSPC)
        builder.aux(0, 4096)
        summary = self.assertVerdict(builder, "empty", "no_trace")
        self.assertEqual([loss["kind"] for loss in summary["losses"]], ["write_error"])
        self.assertIn("No space left", summary["message"])
        builder.trace(SOUND)
        data = builder.as_file()
        summary = self.assertVerdict(data[: data.index(SOUND) + 20], "unfinished", "incomplete")
        self.assertIn("No space left", summary["message"])
        self.assertIn("incomplete: it could not be written in full", self.auxcap("dump").stderr)


class Losses(VerdictCase):
    def assertLoss(self, builder, kind, count, verdict="lossy"):
        summary = self.judge(builder)
        self.assertEqual(
            (summary["verdict"], [(loss["kind"], loss["count"]) for loss in summary["losses"]]),
            (verdict, [(kind, count)]),
        )
        self.assertIn(summary["losses"][0]["remedy"], " ".join(self.text.split()))

    def test_flags_of_aux_records(self):
        for flag, kind in ((perfdata.TRUNCATED, "buffer_full"), (perfdata.PARTIAL, "partial")):
            builder = sound()
            builder.aux(0, len(SOUND), flag)
            self.assertLoss(builder, kind, 1)

    def test_known_gaps_of_one_kind_share_a_line(self):
        builder = sound()
        for cpu in (1, 2):
            annotations.add_gap(builder, "cpu_offline", f"CPU {cpu} was offline", "Wait", 2, cpu)
        self.assertLoss(builder, "cpu_offline", 4)

    def test_one_gap_counts_once(self):
        builder = perfdata.intel_pt()
        cut = SOUND + ip_packet(0x0505050505)[:5]
        builder.aux(builder.trace(cut), len(cut), perfdata.TRUNCATED)
        for _ in range(5):
            builder.aux(len(cut), 0, perfdata.TRUNCATED)
        builder.aux(builder.trace(SOUND), len(SOUND))
        self.assertLoss(builder, "buffer_full", 1)
        summary = self.json("summary")
        self.assertEqual((summary["gaps"], summary["truncated"]), (1, 6))
        self.assertEqual(summary["packets"]["BAD"], 5)

    def test_a_cut_spe_record_is_one_loss_and_no_virtual_machine(self):
        builder, record = perfdata.arm_spe(), spe_record(0x1000, LOAD, 5)
        builder.trace(record + record[:1])
        builder.aux(0, len(record) + 1, perfdata.TRUNCATED | perfdata.PARTIAL)
        self.assertLoss(builder, "partial", 1)
        self.assertNotIn("virtual", self.text)

    def test_a_busy_sink_is_no_full_buffer(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        for _ in range(50):
            recording.aux(0, 0, perfdata.TRUNCATED)
        recording.fragments(coresight.frames(0x10, coresight.SYNC))
        self.assertLoss(recording, "driver_failed", 1)
        self.assertIn("Another session may hold the sink", self.text)

    def test_a_full_trbe_buffer(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        recording.fragments(coresight.SYNC, flags=coresight.RAW)
        recording.aux(len(coresight.SYNC), 0, perfdata.TRUNCATED)
        self.assertLoss(recording, "buffer_full", 1)

    def test_the_gap_of_an_etr_lies_before_its_data(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        data = coresight.frames(0x10, coresight.SYNC)
        recording.time = 1024
        recording.add_from_kernel(perfdata.ITRACE_START, recording.pack("2i", 100, 100))
        recording.time = 2047
        recording.aux(0, len(data), perfdata.TRUNCATED)
        recording.trace(data)
        self.assertLoss(recording, "buffer_full", 1)
        self.assertIn("overwrote its oldest trace", self.text)
        summary = self.json("summary")
        self.assertEqual(summary["timeline"]["losses"], [1] + [0] * 63)
        self.assertEqual(summary["timeline"]["volume"], [0] * 63 + [len(data)])
        self.assertEqual(summary["time_start"], 2047)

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

    def test_trbe_flags_a_collision_at_every_interrupt(self):
        recording = coresight.Recording([coresight.etm4(0x10)])
        recording.fragments(*[coresight.SYNC] * 3, flags=coresight.RAW | perfdata.COLLISION)
        self.assertEqual(self.notes(recording), {"sink_paused": 3})
        self.assertNotIn("period", self.text)
        self.assertFalse(any(self.json("summary")["timeline"]["losses"]))

    def test_spe_that_is_nearly_all_padding(self):
        record = spe_record(0x1000, LOAD, 5)
        for size, notes in ((64, {}), (4096, {"mostly_padding": 8 * (4096 - len(record))})):
            builder = perfdata.arm_spe()
            builder.trace(record.ljust(size, b"\0") * 8)
            self.assertEqual(self.notes(builder), notes)
        self.assertIn("99% of the bytes are padding", self.text)

    def test_sideband_past_the_limit(self):
        """auxcap keeps 4 MiB of the kernel's changes to its code, which is 128 of these."""
        text_poke, size = 20, 32768
        builder = sound()
        for number in range(131):
            head = struct.pack("<QHH", 0xFFFFFFFFC0000000 + number * size, 0, size)
            builder.add_from_kernel(text_poke, head + bytes(size + 4))
        self.write("perf.data", builder.as_file())
        notes = self.json("summary")["notes"]
        self.assertEqual({note["kind"]: note["count"] for note in notes}, {"too_many_records": 3})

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
