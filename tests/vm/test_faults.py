"""Whatever goes wrong, the file is readable and its gaps are reported."""

import random

from support import perfdata
from vm.numbers import BTS, ETM, PT, PTT, SPE
from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script
from vm.test_intel_pt import Numbers

KILLS = 20
SIZES = 6


def kills(family, seed):
    """Most come while it records, and some while it starts or finishes the file."""
    rng = random.Random(seed)
    delays = " ".join(str(rng.randrange(600000)) for _ in range(KILLS))
    return script(
        f"""
        n=0
        for delay in {delays}; do
            n=$((n + 1))
            if [ $((n % 5)) = 0 ]; then
                auxcap record -qe {family.event} -m ,16K -o $n.data workload spin 60000 &
                recorder=$!
                usleep $((delay / 3))
            else
                start -qe {family.event} -m ,16K -o $n.data -- workload spin 60000
                usleep $delay
                [ $((n % 5)) != 1 ] || {{ kill -TERM $recorder; usleep $((delay / 100)); }}
            fi
            kill -KILL $recorder; wait $recorder
            killall -q -KILL workload auxcap
            while pidof workload >/dev/null; do usleep 1000; done
        done 2>/dev/null
        :
    """
    )


def full_disks(family, seed):
    sizes = " ".join(map(str, random.Random(seed).sample(range(12, 160, 4), SIZES)))
    return script(
        f"""
        mkdir disk
        for size in {sizes}; do
            mount -t tmpfs -o size=${{size}}k none disk
            auxcap record -qe {family.event} -m ,16K -o disk/perf.data -- \\
                workload spin $((size * 2 + 500)) say survived >$size.said 2>&1
            echo status $? >>$size.said
            cp disk/perf.data $size.data; umount disk
        done
    """
    )


class Survival(Numbers):
    def assertReadable(self, family, path):
        numbers = self.assertUnbroken(family, path)
        self.assertEqual(
            self.json("summary", path)["aux_bytes"],
            sum(len(c.data) for c in perfdata.File(path).chunks()),
        )
        if numbers:
            self.assertPerfLists(family, numbers, path)
        return numbers

    def assertKillsSurvived(self, family):
        with_trace = unfinished = 0
        for path in self.folder.glob("*.data"):
            if path.stat().st_size < 104 or not path.read_bytes()[48:56].strip(b"\0"):
                self.assertLess(path.stat().st_size, 8192)  # it has no trace yet
                continue
            before = path.read_bytes()
            unfinished += not self.json("summary", path)["complete"]
            if family is not ETM:
                self.assertReadable(family, path)
            repaired = self.scratch / path.name
            self.auxcap("repair", path, "-o", repaired)
            self.assertEqual(path.read_bytes(), before)
            self.assertTrue(self.json("summary", repaired)["complete"])
            with_trace += bool(self.assertReadable(family, repaired))
        self.assertGreater(min(with_trace, unfinished), KILLS // 4)

    def assertFullDisksSurvived(self, family):
        paths = list(self.folder.glob("*.data"))
        self.assertEqual(len(paths), SIZES)
        for path in paths:
            self.assertRegex(self.text(f"{path.stem}.said"), r"(?s)No space left.*status 125")
            self.assertIn("survived", self.text(f"{path.stem}.said"))
        self.assertTrue(any([self.assertReadable(family, path) for path in paths]))


@on_kernels("6.12-amd64")
class Kills(Survival):
    @kills(PT, 1)
    def test_intel_pt(self):
        self.assertKillsSurvived(PT)

    @kills(BTS, 2)
    def test_bts(self):
        self.assertKillsSurvived(BTS)

    # The driver hands over 4 MiB at a time.
    @script(
        f"""
        driver rate=64000
        start -qe {PTT.event} -- workload spin 60000
        await_trace 4200000; driver rate=0
        until [ $(stat -c %s perf.data) -gt 4194304 ]; do usleep 10000; done
        usleep 500000; kill -KILL $recorder
    """
    )
    def test_ptt(self):
        self.assertFalse(self.json("summary", self.path)["complete"])
        self.assertGreaterEqual(len(self.assertUnbroken(PTT)), (4 << 20) // 32)
        for perf in self.perfs():
            self.assertRegex(perf("report", "--stats", "-fi", self.path).stdout, r"AUXTRACE events")


@on_kernels(ARM_KERNEL)
class FaultsOnArm(Survival):
    @kills(SPE, 3)
    def test_kills_with_spe(self):
        self.assertKillsSurvived(SPE)

    @kills(ETM, 4)
    def test_kills_with_coresight(self):
        self.assertKillsSurvived(ETM)

    @full_disks(ETM, 7)
    def test_a_full_disk_leaves_room_for_coresights_index(self):
        self.assertFullDisksSurvived(ETM)


@on_kernels(*X86_KERNELS)
class Faults(Survival):
    @full_disks(PT, 6)
    def test_a_full_disk(self):
        self.assertFullDisksSurvived(PT)

    @script(
        """
        driver patient=0
        workload threads 2 spin 60000 &
        start -e intel_pt//u -m ,32K --pid $!
        for pause in 1000 200000 30000 400000; do
            kill -STOP $recorder; usleep $pause; kill -CONT $recorder; await_trace 40000
        done
        kill -HUP $recorder; wait $recorder
    """
    )
    def test_a_recorder_that_is_stopped_and_continued(self):
        self.assertStatus(0)
        self.assertGapsReported(1)

    @script(
        "auxcap record -e intel_pt//u -m ,16K -- workload threads 2 trace 50000 crash; [ $? = 139 ]"
    )
    def test_a_command_that_crashes(self):
        self.assertWholeRecording(PT)

    @script(
        """
        for level in -1 0 1 2 3; do
            paranoid $level
            for target in -q -qa; do
                name=at$level$target
                as_user auxcap record $target -o $name.data -- workload trace 9000 2>$name.said
                echo $? >$name.status
            done
        done
    """
    )
    def test_a_user_at_each_paranoid_level(self):
        for level in range(-1, 4):
            for target, highest in (("-q", 2), ("-qa", 0)):
                name = f"at{level}{target}"
                path = self.folder / f"{name}.data"
                self.assertEqual(
                    self.text(f"{name}.status"), "0\n" if level <= highest else "125\n"
                )
                if level <= highest:
                    self.assertTrue(self.assertReadable(PT, path))
                else:
                    self.assertIn(f"perf_event_paranoid is {level}", self.text(f"{name}.said"))
                    self.assertFalse(path.exists())
