"""The shipped profiles, written profiles, and files as people save them."""
import os

from support.case import MACHINES, TOP, Case, machine

PT = {"alderlake-hybrid", "geminilake-atom", "sapphirerapids-2s", "skylake-laptop", "broadwell"}
ETM = {"armv9-ete-trbe", "juno-biglittle"}
SPE = {"armv9-ete-trbe", "kunpeng", "neoverse-n1"}
WORKS_ON = {
    "branches": PT | ETM,
    "flight-recorder": PT | ETM,
    "autofdo": PT | ETM,
    "timing": (PT | ETM) - {"broadwell"},
    "ptwrite": PT - {"broadwell", "skylake-laptop"},
    "memory-latency": SPE,
    "cache-misses": SPE,
    "branch-misses": SPE,
    "pmcu": {"kunpeng"},
    "pcie": set(),
}
SKYLAKE = machine("skylake-laptop")


class Shipped(Case):
    def test_each_against_every_machine(self):
        self.assertEqual({path.stem for path in (TOP / "profiles").iterdir()}, set(WORKS_ON))
        for path in MACHINES.iterdir():
            for row in self.json("list", "--profiles", "--machine", path)["profiles"]:
                with self.subTest(machine=path.stem, profile=row["name"]):
                    self.assertTrue(row["purpose"])
                    in_hardware = row["ok"] and row["pmu"] != "soft_pt"
                    self.assertEqual(in_hardware, path.stem in WORKS_ON[row["name"]])
                    check = ("check", "-p", row["name"], "--machine", path)
                    self.auxcap(*check, status=0 if row["ok"] else 1)

    def test_pcie_with_a_device(self):
        event = "hisi_ptt/filter=0000:01:00.0/"
        plan = self.json("check", "-p", "pcie", "-e", event, "--machine", machine("kunpeng"))
        self.assertEqual(int(plan["events"][0]["config"], 16) & 0xFFFFF, 0x100)

    def test_the_users_own_comes_first(self):
        self.write("auxcap/branches.ini", "; Mine. More.\n[event cpu-clock:u]\n")
        environment = {**os.environ, "XDG_CONFIG_HOME": str(self.scratch)}
        rows = self.json("list", "--profiles", env=environment)["profiles"]
        self.assertEqual([row["purpose"] for row in rows if row["name"] == "branches"], ["Mine"])


class Emitted(Case):
    def test_it_plans_the_same(self):
        for name, options in (
            ("skylake-laptop", "-e intel_pt/cyc,mtc_period=3/u --aux-size 1M"),
            ("skylake-laptop", "-e intel_pt/psb_period=2/k -e cycles:up -c 9000 -m 8,16"),
            ("skylake-laptop", "-p timing -e intel_pt/noretcomp/ --per-thread"),
            ("skylake-laptop", "-e cpu/event=0x3c,period=5000/u"),
            ("skylake-laptop", "--all-kernel"),
            ("juno-biglittle", "-e cs_etm/@tmc_etr0,timestamp/u"),
            ("neoverse-n1", "-p cache-misses"),
            ("kunpeng", "-p pmcu"),
        ):
            with self.subTest(options):
                target = ("--machine", machine(name))
                text = self.auxcap("check", "--emit-profile", *target, *options.split()).stdout
                ours = self.json("check", *target, "-p", self.write("emitted.ini", text))
                theirs = self.json("check", *target, *options.split())
                for event in ours["events"] + theirs["events"]:
                    del event["name"]
                self.assertEqual(ours["events"], theirs["events"])
                self.assertEqual(ours["buffers"], theirs["buffers"])


def as_saved(text):
    yield text.replace("\n", "\r\n").encode()
    yield text.rstrip().encode("utf-8-sig")
    yield ("\ufeff# \u00e9 \u20ac \U0001f600\n" + text).encode("utf-16-le")
    yield ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-be")
    yield "".join(f"\t  {line}  # {'x' * 5000}\n" for line in text.splitlines()).encode()


class AsSaved(Case):
    def plan(self, content):
        plan = self.json("check", "--machine", SKYLAKE, "-p", self.write("p.ini", content))
        return plan["events"], plan["buffers"]

    def listing(self, content):
        return self.json("list", "intel_pt", "--machine", self.write("m.txt", content))

    def test_profiles(self):
        clean = "[record]\naux_size=2M\n[intel_pt]\ncyc=on\npsb_period=2\n"
        loose = "[ Record ]\nAUX_SIZE = '2 MiB' ; big\n[INTEL_PT]\nCyc=on\npsb_period = \"2\""
        for content in (*as_saved(clean), loose):
            self.assertEqual(self.plan(content), self.plan(clean))

    def test_utf_16_keeps_its_characters_or_is_refused(self):
        name = "\u00e9\u20ac\U0001f600"
        path = self.write("p.ini", f"[record]\n{name}=1\n".encode("utf-16"))
        self.assertIn(name, self.json("check", "-p", path, status=1)["problems"][0]["message"])
        for damage in (b"x", b"\0\0", b"\0\xd8", b"\0\xdc"):
            self.write("p.ini", "\ufeff[record]\n".encode("utf-16-le") + damage)
            self.assertIn("UTF-16", self.auxcap("check", "-p", path, status=1).stderr)

    def test_machine_files(self):
        lines = [line for line in SKYLAKE.read_text().splitlines() if line and line[0] != "#"]
        clean = "\n".join(lines) + "\n"
        pasted = (
            "me@box:~$ grep -r . /sys/bus/event_source/devices/*/\n"
            "grep: /sys/bus/event_source/devices/cpu/rdpmc: Permission denied\n"
            + "".join(f"/sys/bus/event_source/devices/{x.replace('/', '//', 1)}\n" for x in lines)
            + "me@box:~$ "
        )
        for content in (*as_saved(clean), pasted, clean + clean):
            self.assertEqual(self.listing(content), self.listing(clean))

    def test_suspect_machine_files(self):
        for line in (
            "a/type:9",
            "b/type:-1",
            "b/type:4294967296",
            "b/type:8 junk",
            "a/cpus:0-x",
            "intel_pt/caps/mtc:-1",
            ".host/page_size:big",
        ):
            path = self.write("m.txt", f"a/type:8\n{line}\n")
            self.assertIn("m.txt:2: error", self.auxcap("list", "--machine", path, status=1).stderr)
