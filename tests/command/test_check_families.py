"""auxcap check and list for the families besides Intel PT."""
import re

from support.case import machine
from support.checking import HOST, CheckCase


class Spe(CheckCase):
    machine = machine("armv9-ete-trbe")

    def test_an_event_for_each_pmu_on_its_online_cpus(self):
        path = self.edited(add=HOST.replace("0-7", "2-5"))
        events = self.check("-e", "arm_spe//", on=path)["events"]
        self.assertEqual(
            [(e["pmu"], e["cpus"], e["config"], e["period"]) for e in events[:2]],
            [("arm_spe_0", "2,3", "0x1", 16384), ("arm_spe_1", "4,5", "0x1", 16384)],
        )
        self.assertWarned("on CPUs 4,5 is not traced", "-e", "arm_spe_0//", on=path)
        self.assertEqual(self.config("-e", "arm_spe//", "--per-thread"), 0)
        self.assertEqual(self.check(on=machine("neoverse-n1"))["events"][0]["pmu"], "arm_spe_0")

    def test_pmus_can_have_their_own_sections(self):
        events = self.check(profile="[arm_spe_0]\nload_filter\n[arm_spe_1]\nsimd_filter\n")[
            "events"
        ]
        self.assertEqual([event["config"] for event in events[:2]], ["0x200000001", "0x8000000001"])
        self.assertRefused("needs a newer kernel or CPU", "-e", "arm_spe/simd_filter/")

    def test_period(self):
        n1 = machine("neoverse-n1")
        for asked, used in ((100, 1024), (5000, 4864), (1 << 33, 0xFFFFFF00)):
            result = self.check("-e", f"arm_spe/period={asked}/", on=n1)
            self.assertEqual(result["events"][0]["period"], used)
            self.assertIn(f"becomes {used}", result["problems"][0]["message"])
        self.assertEqual(self.check("-c", "2048", on=n1)["events"][0]["period"], 2048)
        self.assertWarned("below arm_spe_0's min_interval of 1024", "-e", "arm_spe_0/period=512/")
        self.assertRefused("not at a frequency", "-F", "99", on=n1)

    def test_event_filters(self):
        for arguments, profile in (
            ([], "[arm_spe]\nevent_filter = l1d-refill, TLB_REFILL\n"),
            (["-e", "arm_spe/event_filter=l1d-refill,tlb-refill,jitter/"], None),
            (["-e", "arm_spe/event_filter=8+tlb-refill/"], None),
        ):
            self.assertEqual(self.config(*arguments, profile=profile, word="config1"), 0x28)
        self.assertEqual(self.config("-e", "arm_spe_1/inv_data_src_filter=6/", word="config4"), 6)
        self.assertWarned(
            "need SPEv1.1", "-e", "arm_spe/event_filter=alignment/", on=machine("kunpeng")
        )
        self.assertRefused(
            "Invalid event_filter", "-e", "arm_spe/event_filter=not-taken/", on=machine("kunpeng")
        )

    def test_refusals(self):
        for terms, message in {
            "event_filter=llc-refill": "Invalid event_filter for arm_spe_0",
            "event_filter=1": "Invalid event_filter",
            "event_filter=retired+mispredd": "Did you mean mispred?",
            "event_filter=mispred,inv_event_filter=mispred": "the same events are in",
            "min_latency=4096": "Valid values are: 0-4095",
            "discard": "the trace is empty",
        }.items():
            self.assertRefused(message, "-e", f"arm_spe_0/{terms}/")
        self.assertWarned(
            "pa_enable needs CAP_PERFMON", "-e", "arm_spe/pa_enable/", on=self.edited(add=HOST)
        )
        self.assertWarned("ignores the bits 0x100", "-e", "arm_spe/config=0x101/")
        self.assertRefused("cannot share a recording", "-e", "arm_spe//", "-e", "cs_etm//")


class CoreSight(CheckCase):
    machine = machine("juno-biglittle")

    def without(self, pattern, add=""):
        return self.write(
            "cut.txt", re.sub(rf"(?m)^cs_etm/{pattern}.*\n", "", self.machine.read_text()) + add
        )

    def test_defaults(self):
        self.assertEqual(self.config(), 0x10004000)
        self.assertEqual(self.config("--per-thread"), 0)
        self.assertEqual(self.config(on=machine("armv9-ete-trbe")), 0x8010)
        self.assertEqual(
            self.config("-e", "cs_etm/timestamp/", "--per-thread", on=machine("armv9-ete-trbe")),
            0x10,
        )

    def test_names(self):
        for arguments, profile in (
            (["-e", "cs_etm/@tmc_etr0,autofdo,preset=9/"], None),
            ([], "[cs_etm]\nsink = tmc_etr0\nconfiguration = autofdo\npreset = 9\n"),
        ):
            self.assertEqual(
                self.config(*arguments, profile=profile, word="config2"), 0xA7C3DDDDA6509EAE
            )

    def test_refusals(self):
        for terms, message in {
            "@tmc_etr1": "Did you mean tmc_etr0? Valid values are: tmc_etf0, tmc_etr0",
            "sinkid=0x1234": "Invalid sinkid for cs_etm. Valid values are: tmc_etf0, tmc_etr0",
            "@tpiu0": "leads off the chip",
            "configid=5": "Valid values are: autofdo",
            "autofdo,preset=10": "Invalid preset for autofdo. Valid values are: 0-9",
            "contextid2": "a kernel that runs at EL2",
        }.items():
            self.assertRefused(message, "-e", f"cs_etm/{terms}/")
        self.assertRefused(
            "only CPU 3 reaches trbe3", "-e", "cs_etm/@trbe3/", on=machine("armv9-ete-trbe")
        )
        self.assertRefused("no sink that leads to memory", on=self.without("sinks/tmc"))

    def test_each_cpus_registers_count(self):
        for term, old, new in (
            ("branch_broadcast", "trcidr/trcidr0:0x28000ea1", "trcidr/trcidr0:0x28000e81"),
            ("cycacc", "trcidr/trcidr0:0x28000ea1", "trcidr/trcidr0:0x28000e21"),
            ("timestamp", "trcidr/trcidr0:0x28000ea1", "trcidr/trcidr0:0x20000ea1"),
            ("timestamp", "nr_cntr:0x2", "nr_cntr:0x0"),
            ("contextid", "trcidr/trcidr2:0x488", "trcidr/trcidr2:0x408"),
        ):
            path = self.edited((f"cpu4/{old}", f"cpu4/{new}"))
            self.assertRefused("missing on CPU 4", "-e", f"cs_etm/{term}/", on=path)
            self.check(on=path)  # a default gives way

    def test_etm3(self):
        path = self.without(
            "cpu[0-9]",
            add="cs_etm/cpu0/mgmt/etmccer:0x344008f2\ncs_etm/cpu0/mgmt/etmidr:0x410cf250\n",
        )
        self.assertEqual(self.config("-e", "cs_etm/cycacc/", on=path), 0x10001000)
        for terms in ("contextid", "branch_broadcast", "autofdo", "config=0x10000200"):
            self.assertIn("CPU 0", self.errors("-e", f"cs_etm/{terms}/", on=path)[0]["message"])

    def test_warnings(self):
        for terms, message in {
            "preset=1": "no effect without configid",
            "cc_threshold=9": "no effect without cycacc",
            "cycacc,cc_threshold=2": "raised to 4",
        }.items():
            self.assertWarned(message, "-e", f"cs_etm/{terms}/")
        self.assertWarned(
            "retstack has no effect on CPU 1",
            "-e",
            "cs_etm/retstack/",
            on=self.edited(("cpu1/trcidr/trcidr0:0x28000ea1", "cpu1/trcidr/trcidr0:0x28000ca1")),
        )
        self.assertWarned("code that runs on CPUs 6,7 is not traced", on=self.edited(add=HOST))
        self.assertWarned(
            "tmc_etr0 could not be checked", "-e", "cs_etm/@tmc_etr0/", on=self.without("sinks")
        )
        self.assertWarned(
            "cycacc could not be checked", "-e", "cs_etm/cycacc/", on=self.without("cpu[0-9]")
        )

    def test_a_section_that_is_not_used_only_warns(self):
        self.assertWarned(
            "Did you mean timestamp?",
            profile="[intel_pt]\n[cs_etm]\ntimestmap=1\nautofdo\n",
            on=machine("broadwell"),
        )

    def test_list(self):
        text = self.auxcap("list", "cs_etm", "--machine", self.machine).stdout
        self.assertRegex(text, r"sinkid .* valid tmc_etf0, tmc_etr0\n")
        self.assertRegex(text, r"contextid2 .* valid 0\n.*\n.*runs at EL2")


class Ptt(CheckCase):
    machine = machine("kunpeng")

    def test_the_filter_chooses_the_pmu(self):
        for name, pmu, value in (
            ("0000:01:00.1", "hisi_ptt0_2", 0x101),
            ("80:01.0", "hisi_ptt2_0", 0x80004),
            ("00:10.0+00:12.0", "hisi_ptt0_2", 0x80011),
            ("0x80004", "hisi_ptt2_0", 0x80004),
        ):
            result = self.check(
                "-e", f"hisi_ptt/filter={name}/", profile="[hisi_ptt]\ntype = posted, completion\n"
            )
            event, sideband = result["events"]
            self.assertEqual(
                (event["pmu"], int(event["config"], 16), event["cpus"], event["cpu_wide"]),
                (pmu, 5 << 24 | value, "0", True),
            )
            self.assertEqual(result["buffers"]["aux_size"], 16 << 20)
        self.assertEqual(len(self.errors("-e", "hisi_ptt/filter=05:00.0,type=1/")), 2)

    def test_refusals(self):
        for terms, message in {
            "type=1": "needs a filter",
            "filter=0x100": "needs a type",
            "filter=0x100,type=0": "Invalid type",
            "filter=0x100,type=8": "Valid values are: 1-7, posted",
            "filter=0x102,type=1": "Invalid filter",
            "filter=0x80003,type=1": "Invalid filter",
            "filter=0x80000,type=1": "Invalid filter",
            "filter=0x90001,type=1": "Invalid filter",
            "filter=01:00.0+01:00.1,type=1": "cannot be combined",
            "filter=0x100,type=1,direction=4": "Invalid direction",
            "filter=0x100,type=1,format=2": "Invalid format",
            "filter=0x100,type=1,format=8dw": "reserved with the 8dw format",
            "filter=0x100,type=3,direction=outbound": "one type only",
        }.items():
            self.assertRefused(message, "-e", f"hisi_ptt0_2/{terms}/")
        good = "hisi_ptt0_2/filter=0x100,type=1/"
        self.assertRefused("Leave the modifiers out", "-e", good + "u")
        self.assertRefused("cannot follow a thread", "-e", good, "--per-thread")
        self.assertRefused("from 16 MiB", "-e", good, "-m", ",8M")

    def test_older_kernels_do_not_list_their_filters(self):
        path = self.write("old.txt", re.sub(r"(?m)^.*_filters/.*\n", "", self.machine.read_text()))
        self.assertWarned(
            "filter could not be checked", "-e", "hisi_ptt0_2/filter=0x80040,type=1/", on=path
        )
        self.assertEqual(
            self.config("-e", "hisi_ptt0_2/filter=05:01.2,type=1/", on=path), 0x100050A
        )
        self.assertRefused(
            "selects no root port", "-e", "hisi_ptt0_2/filter=0x80000,type=1/", on=path
        )
        self.assertRefused("Invalid filter", "-e", "hisi_ptt0_2/filter=0x10001,type=1/", on=path)
        self.assertRefused(
            "Name the PMU that you mean", "-e", "hisi_ptt/filter=0x100,type=1/", on=path
        )


class Pmcu(CheckCase):
    machine = machine("kunpeng")

    def test_plan(self):
        result = self.check(
            profile="[hisi_pmcu]\nevents = cpu_cycles, 0x13, 8\nnr_sample=9\nsample_period_ms=max\n"
        )
        event = result["events"][0]
        self.assertEqual(
            (int(event["config"], 16), event["list"]), (85899 << 32 | 9, ["0x11", "0x13", "0x8"])
        )
        self.assertEqual(result["buffers"]["aux_size"], 16 << 20)
        self.assertWarned("already in its user_events file", "-e", "hisi_pmcu//")

    def test_refusals(self):
        for terms, message in {
            "events=cpu_cycels": "Did you mean cpu_cycles?",
            "events=0x10000": "Valid values are: 0-0xffff",
            "events=0xc000": "reserved",
            "events=": "nothing to count",
            "events=" + "+".join(["1"] * 241): "at most 240",
            "events=1,sample_period_ms=85900": "Valid values are: 0-85899",
        }.items():
            self.assertRefused(message, "-e", f"hisi_pmcu/{terms}/")
        self.assertRefused(
            "from 64 KiB", "-e", "hisi_pmcu/events=" + "+".join(["1"] * 240) + "/", "-m", ",16K"
        )


class Bts(CheckCase):
    machine = machine("geminilake-atom")

    def test_it_runs_only_when_named_and_per_thread(self):
        self.assertEqual(self.check()["events"][0]["pmu"], "intel_pt")
        self.assertFalse(self.check("-e", "intel_bts//u")["buffers"]["per_cpu"])
        self.assertRefused("needs a buffer per thread", "-e", "intel_bts//u", "--per-thread=off")
        self.assertWarned(
            "intel_bts needs CAP_PERFMON", "-e", "intel_bts//u", on=self.edited(add=HOST)
        )
