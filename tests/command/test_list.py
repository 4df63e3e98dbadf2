"""auxcap list, and the scanner behind it."""
import os
import re

from support.case import AUXCAP, MACHINES, Case, machine

SPR = machine("sapphirerapids-2s")


class List(Case):
    def names(self, path, *arguments):
        return [pmu["name"] for pmu in self.json("list", "--machine", path, *arguments)["pmus"]]

    def as_directory(self, path):
        """The machine as sysfs has it: a folder of symbolic links."""
        for line in path.read_text().splitlines():
            if not line.startswith("#"):
                name, content = line.split(":", 1)
                self.write(f"real/{name}", content + "\n")
        (self.scratch / "devices").mkdir()
        for pmu in (self.scratch / "real").iterdir():
            (self.scratch / "devices" / pmu.name).symlink_to(pmu)
            (pmu / "subsystem").symlink_to(self.scratch / "devices")
        return self.scratch / "devices"

    def test_every_pmu_of_every_machine_is_listed_with_its_type(self):
        for path in MACHINES.iterdir():
            expected = dict(re.findall(r"(?m)^([^/\n]+)/type:(\d+)$", path.read_text()))
            pmus = self.json("list", "--machine", path)["pmus"]
            self.assertEqual({pmu["name"]: str(pmu["type"]) for pmu in pmus}, expected)
            cores = [pmu["core"] for pmu in pmus]
            self.assertEqual(cores, sorted(cores, reverse=True))

    def test_this_machine(self):
        self.assertEqual(
            {pmu["name"] for pmu in self.json("list")["pmus"]},
            set(os.listdir("/sys/bus/event_source/devices")),
        )

    def test_order(self):
        names = self.names(SPR)
        self.assertEqual(
            [name for name in names if "_cha_" in name], [f"uncore_cha_{n}" for n in range(56)]
        )
        self.assertEqual(
            [name for name in names if "imc" in name],
            [f"uncore_imc_{n}" for n in range(8)]
            + [f"uncore_imc_free_running_{n}" for n in range(4)],
        )
        self.assertEqual(self.names(machine("alderlake-hybrid"))[:2], ["cpu_atom", "cpu_core"])

    def test_core_and_aux(self):
        pmus = self.json("list", "--machine", machine("kunpeng"))["pmus"]
        self.assertEqual([pmu["name"] for pmu in pmus if pmu["core"]], ["armv8_pmuv3_0"])
        self.assertEqual(
            [pmu["name"] for pmu in pmus if pmu["aux"]],
            ["arm_spe_0", "hisi_pmcu_sccl3", "hisi_ptt0_2", "hisi_ptt2_0"],
        )

    def test_folding(self):
        folded = self.auxcap("list", "--machine", SPR).stdout
        self.assertRegex(folded, r"(?m)^uncore_cha_\[0-55\] +13-68 +0,56 +56 PMUs$")
        self.assertEqual(folded.count("uncore_imc"), 2)
        self.assertEqual(self.auxcap("list", "--all", "--machine", SPR).stdout.count("_cha_"), 56)
        self.assertRegex(
            self.auxcap("list", "--machine", machine("neoverse-n1")).stdout,
            r"(?m)^arm_dmc620_\* .* 3 PMUs$",
        )

    def test_finding(self):
        for wanted, expected in {
            "uncore_cha_1": ["uncore_cha_1"],
            "cha_1": ["uncore_cha_1"],
            "uncore_type_0_2": ["uncore_cha_2"],
            "imc": [f"uncore_imc_{n}" for n in range(8)],
            "uncore_m2m": [f"uncore_m2m_{n}" for n in range(4)],
            "upi_[12]": ["uncore_upi_1", "uncore_upi_2"],
            "11": ["intel_pt"],
            "Intel_PT": ["intel_pt"],
        }.items():
            self.assertEqual(self.names(SPR, wanted), expected)
        self.assertEqual(self.names(machine("alderlake-hybrid"), "atom"), ["cpu_atom"])
        self.assertIn(
            "Did you mean intel_pt?",
            self.auxcap("list", "intel_tp", "--machine", SPR, status=1).stderr,
        )

    def test_terms_of_intel_pt(self):
        text = self.auxcap("list", "intel_pt", "--machine", machine("skylake-laptop")).stdout
        self.assertIn("default config: 0x300e601", text)
        self.assertRegex(text, r"psb_period +config:24-27 +default 3 +valid 0-5\n.*sync points")
        self.assertIn("3 = 16 KiB", text)
        self.assertRegex(text, r"mtc_period .* valid 0,3,6,9\n")
        self.assertRegex(text, r"ptw .* valid 0\n.*\n.*caps/ptwrite is 0")

    def test_events(self):
        def events(name, pmu):
            listed = self.json("list", pmu, "--machine", machine(name))["pmus"][0]["events"]
            names = [event["name"] for event in listed]
            self.assertEqual(names, sorted(set(names)))
            return dict(zip(names, listed))

        power = events("skylake-laptop", "power")
        self.assertEqual(len(power), 5)
        self.assertEqual(
            (power["energy-pkg"]["unit"], float(power["energy-pkg"]["scale"])), ("Joules", 2**-32)
        )
        self.assertTrue(events("skylake-laptop", "msr")["cpu_thermal_margin"]["snapshot"])
        self.assertEqual(
            events("neoverse-n1", "arm_cmn_0")["watchpoint_up"]["parameters"],
            ["wp_dev_sel", "wp_chn_sel", "wp_grp", "wp_val", "wp_mask"],
        )

    def test_export_lists_the_same(self):
        for source in [[], *(["--machine", path] for path in MACHINES.iterdir())]:
            copy = self.write("copy", self.auxcap("list", "--export", *source).stdout)
            for view in (["--all"], ["*", "--all"], ["*", "--json"]):
                self.assertEqual(
                    self.auxcap("list", *view, "--machine", copy).stdout,
                    self.auxcap("list", *view, *source).stdout,
                )

    def test_only_this_machine_exports_this_host(self):
        self.assertIn(
            f".host/page_size:{os.sysconf('SC_PAGESIZE')}\n", self.auxcap("list", "--export").stdout
        )
        self.assertNotIn(".host/", self.auxcap("list", "--export", "--machine", SPR).stdout)

    def test_a_directory_lists_as_its_machine_file(self):
        self.assertEqual(
            self.json("list", "*", "--machine", self.as_directory(SPR)),
            self.json("list", "*", "--machine", SPR),
        )

    def test_only_the_needed_files_are_read(self):
        self.run_program(
            "strace",
            "-o",
            "log",
            "-e",
            "trace=openat",
            "-E",
            "ASAN_OPTIONS=" "detect_leaks=0",
            AUXCAP,
            "check",
            "-e",
            "intel_pt//",
            "--machine",
            self.as_directory(SPR),
        )
        touched = set(re.findall(r'devices/([^/"]+)/', (self.scratch / "log").read_text()))
        # The first PMU is read to see that this is a tree of PMUs at all.
        self.assertEqual(touched, {"intel_pt", ".host", "breakpoint"})

    def test_odd_trees(self):
        path = self.write(
            "odd",
            b"a/alias:x\nb/type:7\nb/format/new:config9:0\n"
            b'b/caps/evil:\x1b[2J\xff"\nc\x07/type:8\n',
        )
        self.assertEqual(self.names(path), ["b", "c\x07"])
        text = self.auxcap("list", "*", "--machine", path).stdout
        self.assertIn(r'\x1b[2J\xff"', text)
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f]")
        self.assertEqual(
            self.json("list", "b", "--machine", path)["pmus"][0]["caps"], {"evil": '\x1b[2J\ufffd"'}
        )
        self.assertIn(
            "cannot set", self.auxcap("check", "-e", "b/new=1/", "--machine", path, status=1).stderr
        )

    def test_bad_machine_files(self):
        for content, message in (
            ("cpu/type:4\nnonsense\n", "bad:2: error: expected PMU/FILE"),
            ("# nothing\n", "no PMU is described"),
            ("a\0b", "NUL bytes"),
        ):
            self.write("bad", content)
            self.assertIn(message, self.auxcap("list", "--machine", "bad", status=1).stderr)
        self.assertIn("No such file", self.auxcap("list", "--machine", "none", status=1).stderr)
