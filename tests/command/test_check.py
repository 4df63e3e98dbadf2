"""auxcap check: profiles, event strings, the validator and the plan."""
import os

from support.case import machine
from support.checking import HOST, SKYLAKE, CheckCase


class IntelPt(CheckCase):
    def test_defaults(self):
        self.assertEqual(self.config(), 0x300E601)
        self.assertEqual(self.config(on=machine("broadwell")), 0x2401)
        for mask, period in (("7", 2), ("33", 1), ("30", 4)):
            path = self.edited(("psb_periods:3f", f"psb_periods:{mask}"))
            self.assertEqual(self.config(on=path) >> 24, period)

    def test_all_problems_come_at_once(self):
        self.write(
            "fast.ini",
            "[record]\nscope = user\n\n\n[intel_pt]\npsb_period = 9\nptw = on\n" "cyc_tresh = 2\n",
        )
        done = self.auxcap("check", "-p", "fast.ini", "--machine", SKYLAKE, status=1)
        self.assertEqual(done.stdout, "")
        self.assertEqual(
            done.stderr.splitlines()[:3],
            [
                "fast.ini:6: error: Invalid psb_period for intel_pt. Valid values are: 0-5",
                "fast.ini:7: error: ptw needs PTWRITE, which this CPU lacks (caps/ptwrite is 0)",
                'fast.ini:8: error: intel_pt has no term "cyc_tresh". Did you mean cyc_thresh?',
            ],
        )

    def test_refusals(self):
        for terms, message in {
            "mtc_period=1": "Invalid mtc_period for intel_pt. Valid values are: 0,3,6,9",
            "psb_period=99": "Invalid psb_period for intel_pt. Valid values are: 0-5",
            "cyc=2": "Invalid cyc for intel_pt. Valid values are: 0,1",
            "psb_period": "psb_period needs a value",
            "psb_period=-1": 'cannot read "-1"',
            "config=0x2405": "reserved bits (0x4)",
            "config=0x9002401": "Invalid psb_period",
            "pt=0": "pt=0 cannot be used with branch=1",
            "cyc=1,cyc=0": "Keep one of them",
        }.items():
            self.assertRefused(message, "-e", f"intel_pt/{terms}/")
        self.assertRefused(
            "fup_on_ptw needs ptw", "-e", "intel_pt/fup_on_ptw/", on=machine("geminilake-atom")
        )
        self.assertRefused("Leave branch on", "-e", "intel_pt/branch=0/", on=machine("broadwell"))
        self.assertRefused(
            "Valid values are: 3,6,9",
            "-e",
            "intel_pt/mtc_period=0/",
            on=self.edited(("mtc_periods:249", "mtc_periods:248")),
        )

    def test_values(self):
        self.assertEqual(self.config("-e", "intel_pt/mtc_period=max,psb_period=min,cyc/"), 0x26603)
        self.assertEqual(self.config("-e", "intel_pt/mtc=off,tsc=YES/"), 0x300E401)
        self.assertEqual(self.config("-e", "intel_pt/cyc,config=0x2001/"), 0x2003)

    def test_warnings(self):
        self.assertWarned("no effect without cyc", "-e", "intel_pt/cyc_thresh=2/")
        self.assertWarned("cannot tell which thread", "-e", "intel_pt/tsc=0/")
        self.assertWarned(
            "ptw could not be checked",
            "-e",
            "intel_pt/ptw/",
            on=self.edited(("intel_pt/caps/ptwrite:0\n", "")),
        )


class Profiles(CheckCase):
    def test_first_section_that_the_machine_has(self):
        result = self.check(profile="[cs_etm]\ntimestamp=on\n[intel_pt]\n[soft_pt]\n")
        self.assertEqual(result["events"][0]["pmu"], "intel_pt")
        self.assertRefused(
            "has no intel_pt", profile="\n[intel_pt]\n", on=machine("amd-genoa"), line=2
        )

    def test_flags_override_the_profile(self):
        result = self.check(
            "-e",
            "intel_pt/psb_period=1/",
            "--per-thread=off",
            "--all-kernel",
            profile="[record]\nper_thread\nscope=user\n" "[intel_pt]\npsb_period=9\ncyc=1\n",
        )
        event = result["events"][0]
        self.assertEqual((event["config"], event["scope"]), ("0x100e603", "kernel"))
        self.assertTrue(result["buffers"]["per_cpu"])

    def test_forms_of_one_profile(self):
        for text in (
            "[intel_pt]\r\ncyc = 1\r\npsb_period = 2\r\n",
            "[intel_pt]\rcyc = 1\rpsb_period = 2",
            "\ufeff[ Intel_PT ]\n  CYC = On\n\n  psb_period: 2\n",
            "\ufeff[intel_pt]\n\ufeffcyc = 1\n\ufeff[intel_pt]\npsb_period = 2\n",
            '[intel_pt] ; note\ncyc ; note\npsb_period = "2" # note\n',
            "[intel_pt]\ncyc=1;note\n[record]\n[intel_pt]\npsb_period=2\ncyc=1\n",
            "[intel_pt]\n;" + "x" * 198 + "ptw=1\ncyc=1\npsb_period=" + " " * 500 + "2\n",
            "[intel_pt]\ncyc=1\npsb_period=" + "0" * 1000 + "2\n",
        ):
            self.assertEqual(self.config(profile=text), 0x200E603, text)

    def test_each_bad_line_is_reported_with_its_number(self):
        errors = self.errors(
            profile="cyc=1\n;" + "x" * 1000 + "\n[record]\nscope=all\nwhat is this\n"
            "aux_sise=4M\n=3\n[intel_pt\n[recrod]\n[intel_pt]\ncyc=1\ncyc=0\n"
            "mtc=\n"
        )
        self.assertEqual([error["line"] for error in errors], [1, 4, 5, 6, 7, 8, 9, 12, 13])
        self.assertIn("Did you mean aux_size?", errors[3]["message"])
        self.assertIn("Did you mean record?", errors[6]["message"])
        self.assertEqual((errors[1]["file"], errors[1]["term"]), ("p.ini", "scope"))

    def test_files_that_are_no_profile(self):
        self.assertRefused("Is a directory", "-p", ".")
        self.assertRefused("NUL bytes", profile=b"[intel_pt]\ncyc\0=0\n")
        self.assertRefused("the limit of 1 MiB", "-p", "/dev/zero")
        self.assertRefused("no file or installed profile", "--profile", "1234")


class SampledEvents(CheckCase):
    def samples(self, *arguments, keys=("pmu", "type", "config"), **options):
        return [
            tuple(event[key] for key in keys)
            for event in self.check(*arguments, **options)["events"]
            if event["role"] == "sample"
        ]

    def test_spellings(self):
        for text, expected in {
            "cpu-clock:u": ("software", 1, "0x0"),
            "branch-misses": ("cpu", 0, "0x5"),
            "dTLB-store-misses:k": ("cpu", 3, "0x10103"),
            "r1a8": ("cpu", 4, "0x1a8"),
            "cpu/event=0xa8,umask=1,inv,cmask=2/u": ("cpu", 4, "0x28001a8"),
            "mem-stores:p": ("cpu", 4, "0x82d0"),
        }.items():
            self.assertEqual(self.samples("-e", text), [expected])
        self.assertEqual(
            self.samples("-e", "cpu/ldlat=30,mem-loads/", keys=("config", "config1")),
            [("0x1cd", "0x1e")],
        )
        self.assertEqual(
            self.samples("-e", "cpu/event=0x120/", on=machine("amd-genoa")),
            [("cpu", 4, "0x100000020")],
        )

    def test_trace_comes_first(self):
        events = self.check("-e", "cycles,intel_pt/cyc,mtc=0/u")["events"]
        self.assertEqual([event["role"] for event in events], ["trace", "sample", "sideband"])

    def test_an_event_for_each_kind_of_core(self):
        self.assertEqual(
            self.samples(
                "-e",
                "instructions",
                on=machine("alderlake-hybrid"),
                keys=("type", "config", "cpus"),
            ),
            [(0, "0xa00000001", "16-23"), (0, "0x400000001", "0-15")],
        )

    def test_rates(self):
        profile = "[record]\nfreq = 99\n[event cycles:u]\nperiod = 5000\n[event cpu-clock]\n"
        keys = ("period", "frequency", "scope")
        self.assertEqual(
            self.samples(profile=profile, keys=keys), [(5000, 0, "user"), (0, 99, "both")]
        )
        self.assertEqual(self.samples("-c", "7", profile=profile, keys=keys)[1], (7, 0, "both"))

    def test_refusals(self):
        for text, message in {
            "cylces": "Did you mean cycles?",
            "cycles:z": "unknown modifier 'z'",
            "intel_pt//z": "unknown modifier 'z'",
            "intel_pt/cyc": "lacks its closing slash",
            "{cycles,{instructions}}": "cannot be nested",
            "cycles,": "names no event",
            "cpu/event=256/": "Valid values are: 0-255",
            "uncore_imc/data_reads/": "cannot sample a command",
            "intel_pt//,intel_pt/cyc/": "given twice",
        }.items():
            self.assertRefused(message, "-e", text)
        self.assertRefused("no core PMU", "-e", "cycles", on=machine("cloud-vm"))
        errors = self.errors("-e", "arm_cmn_0/watchpoint_up,wp_val=1/", on=machine("neoverse-n1"))
        self.assertEqual(
            [error["term"] for error in errors if "parameter" in error["message"]],
            ["wp_dev_sel", "wp_chn_sel", "wp_grp", "wp_mask"],
        )

    def test_libpfm_names(self):
        self.assertWarned("could not be checked: libpfm4", "-e", "INST_RETIRED.ANY_P:u")
        (event, _) = self.json("check", "-e", "PERF_COUNT_SW_PAGE_FAULTS:u")["events"]
        self.assertEqual((event["type"], event["config"], event["scope"]), (1, "0x2", "user"))
        done = self.auxcap(
            "check",
            "-e",
            "skl::INST_RETIRED:NO_SUCH",
            status=1,
            env={**os.environ, "LIBPFM_ENCODE_INACTIVE": "1"},
        )
        self.assertIn("libpfm4 cannot encode", done.stderr)


class Plans(CheckCase):
    def sizes(self, *arguments, **options):
        buffers = self.check(*arguments, **options)["buffers"]
        return buffers["data_size"] >> 10, buffers["aux_size"] >> 10

    def test_sizes(self):
        self.assertEqual(self.sizes(), (512, 4096))
        self.assertEqual(self.sizes("-m", "8,64"), (32, 256))
        self.assertEqual(self.sizes("-m", ",3M"), (512, 4096))
        self.assertEqual(
            self.sizes("-m", "1M", profile="[record]\naux_size = 16 MiB"), (1024, 16384)
        )
        self.assertWarned("rounded up to 4 MiB", "-m", ",3M")
        self.assertRefused("Use 2 MiB or 4 MiB", profile="[record]\naux_size = 3M", line=2)
        self.assertRefused("from 8 KiB to 2 GiB", "-m", ",1")
        self.assertRefused("from 4 KiB to 1 GiB", "-m", "0x7fffffffffffffff")

    def test_unknown_host_properties_are_never_this_hosts(self):
        result = self.check()
        self.assertIn("could not be checked", result["problems"][0]["message"])
        self.assertEqual(
            (result["events"][0]["cpus"], result["buffers"]["locked_bytes"]), (None, None)
        )

    def test_host_properties_shape_the_plan(self):
        path = self.edited(add=HOST)
        result = self.check(on=path)
        self.assertEqual(result["problems"], [])
        self.assertEqual(
            (result["events"][0]["cpus"], result["events"][0]["scope"]), ("0-7", "user")
        )
        self.assertEqual(result["buffers"]["locked_bytes"], 8 * (4 + 256 + 256) << 10)
        self.assertWarned("without CAP_IPC_LOCK", "-m", ",4M", on=path)
        self.assertWarned("needs CAP_PERFMON", "--scope", "both", on=path)

    def test_text(self):
        text = self.auxcap(
            "check", "-e", "intel_pt/cyc/", "--machine", self.edited(add=HOST)
        ).stdout
        for part in (
            "intel_pt, type 8, config 0x300e603",
            "CPUs: 0-7",
            "trace: 8 x 256 KiB",
            "context switches",
            "Locked memory: 4.0 MiB, of 4.1 MiB allowed",
        ):
            self.assertIn(part, text)

    def test_several_machines(self):
        arguments = ("-e", "intel_pt/ptw/", "--machine", machine("geminilake-atom"))
        result = self.check(*arguments, status=1)
        self.assertEqual(
            [(each["name"], each["ok"]) for each in result["machines"]],
            [(str(SKYLAKE), False), (str(machine("geminilake-atom")), True)],
        )
        rows = self.auxcap("check", *arguments, "--machine", SKYLAKE, status=1).stdout
        self.assertRegex(rows, r"geminilake-atom.txt +ok .*\n.*laptop.txt +failed +ptw needs")
