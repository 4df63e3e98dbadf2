"""What a recording says about its machine, and moving it to another machine."""
import re
import struct

from support import perfdata
from support.annotations import Annotations
from support.case import BUILD
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script


@on_kernels(ARM_KERNEL)
class Board:
    @script(
        """
        cp /usr/bin/workload program
        export HOME=$PWD
        auxcap record -q -e cpu-clock -F 500 -- ./program spin 300 swarm 100
        rm program
        auxcap archive -o board.tar.zst
        status=$?
        rm -r perf.data .debug
        exit $status
    """
    )
    def test_an_archive_decodes_on_the_host(self):
        self.assertStatus(0)
        self.assertNotIn("Missing", self.stdout)
        self.run_program("tar", "xf", self.folder / "board.tar.zst")
        (copy,) = self.scratch.glob("board/.debug/.build-id/*/*/elf")
        self.assertEqual(copy.read_bytes(), (BUILD / "arm64/tests/workload").read_bytes())
        (kallsyms,) = self.scratch.glob("board/.debug/*kernel*/*/kallsyms")
        in_kernel = {line.split()[2] for line in kallsyms.read_text().splitlines()}

        text = self.auxcap("summary", "--json", "board/perf.data").stdout
        ours = set(re.findall(r'"symbol": *"(\w+)', text))
        self.assertIn("busy_loop", ours)
        self.assertTrue(ours & in_kernel)
        for perf in self.perfs():
            text = perf(*self.stdout.splitlines()[-1].split()[1:], "--stdio").stdout
            self.assertIn("[.] busy_loop", text)
            self.assertTrue(set(re.findall(r"\[k\] (\w+)", text)) & in_kernel)

    @script(
        """
        auxcap record -q -e arm_spe// -- workload cpu 0 trace 20000 cpu 1 trace 20000
        echo 0 >/sys/devices/system/cpu/cpu0/online
        auxcap record -q -e arm_spe// -o second -- workload trace 2000
        echo 1 >/sys/devices/system/cpu/cpu0/online
        cat /sys/devices/system/cpu/cpu1/regs/identification/midr_el1
    """
    )
    def test_spe_has_each_cpus_midr_and_opens_in_perf_c2c(self):
        midr = int(self.stdout, 16)
        self.assertEqual(Annotations(self.path).midrs, {0: midr, 1: midr})
        self.assertEqual(Annotations(self.folder / "second").midrs, {1: midr})
        cpuid = perfdata.File(self.folder / "second").features[perfdata.FEATURE_CPUID]
        self.assertEqual(int(struct.unpack_from("4x18s", cpuid)[0], 16), midr)
        operations = self.json("summary", self.path)["operations"]["count"]
        for perf in self.perfs():
            text = perf("c2c", "report", "--stats", "-fi", self.path).stdout
            self.assertRegex(text, rf"Total records +: +{operations}\n")


class OtherPerfs:
    def outputs(self, *command, name="perf.data"):
        """What an older or a newer perf prints, each paired with what perf 6.1 prints."""
        self.assertStatus(0)
        reference, *others = (
            perf(*command, "-fi", self.folder / name)
            for perf in self.perfs("6.1") + self.perfs("5.10", "6.12")
        )
        for other in others:
            self.assertNotRegex(other.stderr, "perf tool|failed to process")
            yield other.stdout, reference.stdout

    def assertAllListTheSame(self, name="perf.data"):
        packet = r"(?m)^\.  [0-9a-f]{8}: (?: \w\w\b)+|Idx:\d+; ID:\w+;\t\w+"
        for texts in self.outputs("report", "-D", name=name):
            self.assertSameLines(*(sorted(re.findall(packet, text)) for text in texts))


@on_kernels(X86_KERNELS[1])
class OtherPerfsOnIntel(OtherPerfs):
    @script(
        """
        auxcap record -q -e intel_pt// -- workload trace 9000 &&
        auxcap record -q -e intel_bts//u --per-thread -o bts -- workload trace 9000
    """
    )
    def test_pt_and_bts(self):
        self.assertAllListTheSame()
        self.assertAllListTheSame("bts")


@on_kernels(ARM_KERNEL)
class OtherPerfsOnArm(OtherPerfs):
    @script("auxcap record -q -e arm_spe// -- workload cpu 0 trace 9000")
    def test_spe(self):
        self.assertAllListTheSame()
        for other, reference in self.outputs("script", "--itrace=f", "-Fip"):
            # perf 5.10 skips the first record.
            self.assertEqual(set(other.split()) | {"0"}, set(reference.split()))

    @script(
        """
        driver framed=1
        auxcap record -q -e cs_etm//u -- workload cpu 0 trace 9000 cpu 1 trace 9000 &&
        auxcap record -q -e cs_etm//u --per-thread -o thread -- workload trace 9000
    """
    )
    def test_etm4(self):
        self.assertAllListTheSame()
        self.assertAllListTheSame("thread")

    @script(
        """
        driver framed=1 trace_id=0x10
        auxcap record -q -e cs_etm//u -- workload cpu 0 trace 9000 cpu 1 trace 9000
    """
    )
    def test_one_unusual_trace_id_brings_back_every_hw_id_record(self):
        ids = {record.body[0] for record in self.file.of_type(perfdata.HW_ID)}
        self.assertEqual(ids, {0x10, 0x01})
        self.assertEqual(self.losses(), [])
        summary = self.json("summary", self.path)
        self.assertEqual(summary["verdict"], "lossy" if summary["losses"] else "good")
        self.assertEqual(len(summary["cpus"]), 2)
