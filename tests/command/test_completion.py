"""Completion: the candidates that the program gives, and what real shells make of them."""
import os
import shutil

from support.case import AUXCAP, TOP, WORKLOAD, Case, machine
from support.terminal import Shell


class Candidates(Case):
    def candidates(self, line, name="skylake-laptop"):
        command, rest = line.split(" ", 1)
        typed = f"auxcap {command} --machine {machine(name)} {rest}"
        lines = self.auxcap("complete", typed).stdout.splitlines()
        return [line.split("\t")[0] for line in lines[1:]]

    def endings(self, event, name="skylake-laptop"):
        return [found[len(event) :] for found in self.candidates(f"check -e {event}", name)]

    def test_only_valid_values(self):
        self.assertEqual(self.endings("intel_pt/mtc_period="), ["0", "3", "6", "9"])
        self.assertEqual(self.endings("cycles,intel_pt/cyc,psb_period="), list("012345"))
        self.assertNotIn("ptw=", self.endings("intel_pt/"))
        self.assertIn("ptw=", self.endings("intel_pt/", "geminilake-atom"))
        self.assertNotIn("cyc=", self.endings("intel_pt/", "broadwell"))
        self.assertNotIn("cyc=", self.endings("intel_pt/cyc,"))

    def test_names(self):
        self.assertIn("tmc_etr0", self.endings("cs_etm/@", "juno-biglittle"))
        self.assertIn("tlb-refill", self.endings("arm_spe/event_filter=", "neoverse-n1"))
        self.assertRegex(self.endings("hisi_ptt0_2/filter=", "kunpeng")[0], r"^0000:\w\w:\w\w\.\d$")
        self.assertEqual(self.endings("intel_pt//"), ["k", "u", "uk"])
        self.assertEqual(self.candidates("list intel_p"), ["intel_pt"])
        self.assertEqual(self.candidates("check -p bra"), ["branch-misses", "branches"])
        self.assertEqual(self.candidates("check --scope=k"), ["--scope=kernel"])

    def test_running_tasks(self):
        pid = str(os.getpid())
        for option in ("--pid ", "-t ", "-p ", "--pid=1,"):
            found = self.candidates(f"check {option}{pid[:-1] or pid}")
            self.assertIn(pid if " " in option else option + pid, found)

    def test_functions_of_the_target(self):
        def functions(before, after=""):
            lines = self.auxcap("complete", before, before + after).stdout.splitlines()
            return [line.split("\t")[0] for line in lines[1:]]

        typed = "auxcap record --function busy_l"
        self.assertEqual(functions(typed), [])
        for rest in (f" -- {WORKLOAD} spin", f" {WORKLOAD}", f" --binary {WORKLOAD}"):
            self.assertEqual(functions(typed, rest), ["busy_loop"])
        self.assertIn(
            "getppid", functions(f"auxcap record --pid {os.getpid()} --snapshot-on getpp")
        )

    def test_every_value_offered_passes_the_check(self):
        for term in ("mtc_period", "psb_period", "cyc_thresh"):
            for event in self.candidates(f"check -e intel_pt/cyc,{term}="):
                self.auxcap("check", "--machine", machine("skylake-laptop"), "-e", f"{event}/")

    def test_any_cut_of_a_line_gets_an_answer(self):
        line = "auxcap record -qe 'a/b=@,c/u:\\' --dump=\"x -o\\  -- ls"
        for end in range(len(line) + 1):
            self.assertEqual(self.auxcap("complete", line[:end]).stderr, "")


class Shells(Case):
    def shell(self, name):
        for source, place in (
            (AUXCAP, "bin/auxcap"),
            ("profiles/timing.ini", "share/auxcap/profiles/timing.ini"),
            ("completions/auxcap.bash", "share/bash-completion/completions/auxcap"),
            ("completions/_auxcap", "share/zsh/site-functions/_auxcap"),
            ("completions/auxcap.fish", "share/fish/vendor_completions.d/auxcap.fish"),
        ):
            shutil.copy(TOP / source, self.write(f"prefix/{place}", ""))
        for short, full in (
            ("x86", "skylake-laptop"),
            ("arm", "juno-biglittle"),
            ("hi", "kunpeng"),
        ):
            shutil.copy(machine(full), self.scratch / short)
        self.write("odd", "cpu/type:4\ncpu/events/zz$(touch${IFS}ran):event=1\ncpu/events/zzz:a\n")
        self.write("recorded.data", "")
        return Shell(self, name, self.scratch / "prefix")

    def type_into(self, name, listing):
        shell = self.shell(name)
        for typed, added in (
            ("reco", "rd"),
            ("record --per-th", "read"),
            ("record -p tim", "ing"),
            ("record --scope=ker", "nel"),
            ("summary recorded.d", "ata"),
            ("summary odd recorded.d", "ata"),
            ("check --machine x86 -e intel_p", "t/"),
            ("check --machine x86 -e intel_pt/cyc=1,mtc_p", "eriod="),
            ("check --machine x86 --event=intel_pt/cyc=1,psb_p", "eriod="),
            ("check --machine arm -e cs_etm/@tmc_etr", "0"),
            ("check --machine hi -e hisi_ptt0_2/filter=0000:00:10", ".0"),
            ("check --machine odd -e cpu/zz", "z"),
            ("record -p timing -- sha256su", "m"),
            (f"record --binary {WORKLOAD} --function busy_l", "oop"),
        ):
            with self.subTest(typed):
                line = shell.type(f"auxcap {typed}\t")
                self.assertEqual(line.rstrip(), f"auxcap {typed}{added}")
                if "/" in line.split()[-1]:
                    self.assertFalse(line.endswith(" "))
        if name != "fish":  # fish hides the text after the cursor from a completion
            rest = f" -- {WORKLOAD}"
            back = "\002" * len(rest)  # Ctrl-B moves the cursor to the left
            line = shell.type(f"auxcap record --function busy_l{rest}{back}\t\005")
            self.assertEqual(line.split(), f"auxcap record --function busy_loop{rest}".split())
        shell.shows("auxcap check --machine x86 -e intel_pt/mtc_period=\t\t", listing)
        self.assertFalse(os.path.exists(self.scratch / "ran"))

    def test_bash(self):
        self.type_into("bash", r"0 +3 +6 +9")

    def test_zsh(self):
        self.type_into("zsh", r"9 +-- 512 ticks")

    def test_fish(self):
        self.type_into("fish", r"9 +\(512 ticks\)")
