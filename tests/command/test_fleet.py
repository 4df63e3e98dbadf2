"""One profile for many machines, and machine files as people paste them."""
import shutil

from support.case import MACHINES, WORKLOAD, machine
from support.checking import SKYLAKE, CheckCase

EVERYWHERE = """
[record]
scope = user

[intel_pt]
cyc = max

[cs_etm]

[arm_spe]

[fallback cycles]
freq = 999

[fallback cpu-clock]
period = 500000
"""
NAMES = sorted(path.stem for path in MACHINES.iterdir())


class Fallback(CheckCase):
    def test_one_profile_works_on_every_machine(self):
        result = self.check(profile=EVERYWHERE, on=MACHINES)
        chosen = {name: each["events"][0] for name, each in zip(NAMES, result["machines"])}
        self.assertEqual(len(chosen), 11)
        self.assertEqual(
            {
                n: (e["name"], e["period"], e["frequency"])
                for n, e in chosen.items()
                if e["role"] != "trace"
            },
            {
                "amd-genoa": ("cycles/freq=999/u", 0, 999),
                "cloud-vm": ("cpu-clock/period=500000/u", 500000, 0),
            },
        )
        for each in result["machines"]:
            roles = {event["role"] for event in each["events"]}
            self.assertEqual(len(roles & {"trace", "sample"}), 1)

    def test_max_means_on_where_supported(self):
        for name, cyc in (("skylake-laptop", 2), ("broadwell", 0)):
            self.assertEqual(self.config(profile=EVERYWHERE, on=machine(name)) & 2, cyc)

    def test_the_user_is_told(self):
        on = machine("cloud-vm")
        self.assertWarned("fallback event is sampled instead", profile=EVERYWHERE, on=on)
        misspelt = EVERYWHERE.replace("cycles", "cylces")
        self.assertWarned("Did you mean cycles?", profile=misspelt, on=machine("amd-genoa"))

    def test_refusals(self):
        on = machine("cloud-vm")
        self.assertRefused("no core PMU", profile="[intel_pt]\n[fallback cycles]\n", on=on, line=2)
        self.assertRefused("has no intel_pt", "-e", "intel_pt//", profile=EVERYWHERE, on=on)
        self.assertRefused("Write [soft_pt]", profile="[fallback soft_pt]\n", line=1)
        self.assertRefused("names one sampled event", profile="[fallback]\n", line=1)

    def test_it_is_emitted(self):
        path = self.write("all.ini", EVERYWHERE)
        text = self.auxcap("check", "--emit-profile", "--machine", SKYLAKE, "-p", path).stdout
        event = self.check(profile=text, on=machine("cloud-vm"))["events"][0]
        self.assertEqual((event["period"], event["scope"]), (500000, "user"))

    def test_it_records(self):
        path = self.write("p.ini", "[cpum_sf]\n[fallback cpu-clock:u]\n")
        if self.auxcap("check", "-e", "cpu-clock:u", status=None).returncode:
            self.skipTest("perf events are not allowed here")
        self.auxcap("record", "-p", path, "--", WORKLOAD, "spin", 50)
        for perf in self.perfs("6.1"):
            self.assertIn("cpu-clock:u:", perf("script", "-F", "event").stdout)


class ManyMachines(CheckCase):
    def names(self, *arguments):
        return [each["name"] for each in self.json("check", *arguments, status=None)["machines"]]

    def test_a_directory_or_a_shell_pattern(self):
        paths = [str(machine(name)) for name in NAMES]
        self.assertEqual(self.names("--machine", MACHINES), paths)
        self.assertEqual(self.names("--machine", *paths, "-p", "branches"), paths)

    def test_a_command_can_follow_the_pattern(self):
        paths = (SKYLAKE, machine("geminilake-atom"))
        result = self.json("check", "--function", "main", "--machine", *paths, WORKLOAD, "-x")
        self.assertEqual(
            [each["filters"][0]["file"] for each in result["machines"]], [str(WORKLOAD)] * 2
        )

    def test_a_directory_with_other_files(self):
        for name in ("README.md", ".hidden", "old.txt~", "fleet.ini"):
            self.write(f"fleet/{name}", "not a machine")
        self.write("fleet/copy/intel_pt/type", "8\n")
        self.assertEqual(self.names("--machine", "fleet/"), ["fleet/copy"])
        shutil.copy(SKYLAKE, self.scratch / "fleet/a.txt")
        self.assertEqual(self.names("--machine", "fleet"), ["fleet/a.txt", "fleet/copy"])
        self.assertEqual(self.check(on="fleet/copy")["events"][0]["type"], 8)

    def test_a_broken_link_in_a_directory_fails(self):
        self.write("fleet/a.txt", SKYLAKE.read_text())
        (self.scratch / "fleet/b.txt").symlink_to("gone")
        self.assertRegex(
            self.auxcap("check", "--machine", "fleet", status=1).stdout, "b.txt +failed"
        )

    def test_a_row_has_the_event_of_each_core_type(self):
        rows = self.auxcap("check", "-e", "cycles", "--machine", MACHINES, status=None).stdout
        self.assertRegex(rows, r"cpu_atom/cycles/\S* cpu_core/cycles/")

    def test_every_error_is_shown(self):
        self.write("p.ini", "[intel_pt]\ncyc = on\nptw = on\npsb_period = 9\n")
        self.write("bad.txt", "a/type:1\nb/type:x\n")
        paths = (machine("broadwell"), "bad.txt", SKYLAKE)
        rows = self.auxcap("check", "-p", "p.ini", "--machine", *paths, status=1).stdout
        self.assertRegex(
            rows,
            r"^\S+broadwell.txt +failed  line 2: cyc .*\n +line 3: ptw .*\n +line 4: Invalid .*\n"
            r"bad.txt +failed  line 2 of the machine file: .*\n"
            r"\S+laptop.txt +failed  line 3: .*\n +line 4: .*\n$",
        )


class Pasted(CheckCase):
    def test_only_format_files(self):
        devices = "/sys/bus/event_source/devices/intel_pt"
        path = self.write(
            "m.txt", f"{devices}/format/cyc:config:1\n{devices}/format/tsc:config:10\n"
        )
        done = self.auxcap("list", "intel_pt", "--machine", path)
        self.assertRegex(done.stdout, r"(?s)type unknown.*cyc .*tsc ")
        self.assertIn("intel_pt/type and its caps are missing", done.stderr)
        self.assertIsNone(self.json("list", "--machine", path)["pmus"][0]["type"])
        self.assertEqual(self.config("-e", "intel_pt/cyc/", on=path), 0x402)

    def test_caps_quoted_from_a_bug_report(self):
        lines = (
            "```",
            "me@box:~$ grep . /sys/devices/intel_pt/caps/*",
            "/sys/devices/intel_pt/caps/mtc:1",
            "/sys/devices/intel_pt/caps/mtc_periods:249",
            "```",
        )
        path = self.write("m.txt", "".join(f"> {line}\n" for line in lines))
        (pmu,) = self.json("list", "intel_pt", "--machine", path)["pmus"]
        self.assertEqual(pmu["caps"], {"mtc": "1", "mtc_periods": "249"})

    def test_invisible_characters_are_named(self):
        for character, name in (
            ("\u00a0", "a non-breaking space (U+00A0)"),
            ("\u200b", "a zero-width character (U+200B)"),
            ("\ufeff", "a byte-order mark (U+FEFF)"),
            ("\033[01;35m", "a terminal colour code (U+001B)"),
        ):
            profile = f"; {character}\n[intel_pt]\ncyc{character}= 1\n"
            self.assertRefused(f"{name} in column 4", profile=profile, line=3)
            self.assertRefused(name, profile=f"\n[{character}intel_pt]\ncyc = 1\n", line=2)
            path = self.write("m.txt", f"a/type:8 # {character}\nb/{character}type:9\n")
            self.assertRefused(f"{name} in column 3", on=path, line=2)
        self.assertRefused("non-breaking space", profile=b"[intel_pt]\ncyc =\xa01\n", line=2)

    def test_an_invisible_character_inside_a_value_is_kept_and_named(self):
        profile = "[event cpu-clock]\nname = a\u00a0b\n"
        self.assertEqual(self.check(profile=profile)["events"][0]["name"], "a\u00a0b")
        self.assertWarned("a non-breaking space (U+00A0) in column 9", profile=profile)

    def test_other_characters_and_quoted_ones_are_kept(self):
        for label, written in (
            ("\u00e0\u0160", "{}"),
            ("\U0001f469\u200d\U0001f4bb", "{}"),
            ("a\u00a0b", '"{}"'),
        ):
            profile = f"[event cpu-clock]\nname = {written.format(label)}\n"
            self.assertEqual(self.check(profile=profile)["events"][0]["name"], label)

    def test_an_empty_profile(self):
        for text in ("", "\n; nothing\n"):
            self.assertWarned("this profile is empty", profile=text)
