"""What `check` knows of the limits of Linux's drivers, which sysfs does not state."""
import json
import os
import re
import subprocess
from pathlib import Path

from support.case import AUXCAP, Case, machine
from support.checking import HOST, CheckCase, parse_attrs

JUNO = machine("juno-biglittle")
ARMV9 = machine("armv9-ete-trbe")
N1 = machine("neoverse-n1")
EXPORTED = ".host/modules:none\n"


def at_level(level):
    return HOST.replace("paranoid:2", f"paranoid:{level}")


class Variants(CheckCase):
    def variant(self, path, without=None, add=""):
        text = re.sub(rf"(?m)^{without}.*\n", "", path.read_text()) if without else path.read_text()
        return self.write("variant.txt", text + add)

    def messages(self, *arguments, **options):
        return " ".join(each["message"] for each in self.check(*arguments, **options)["problems"])


class SpeThreads(Variants):
    def switches(self, *arguments, **options):
        events = self.check("-e", "arm_spe//u", *arguments, **options)["events"]
        return [event["cpu_wide"] for event in events if event["context_switch"]]

    def test_switch_records_are_cpu_wide_where_permitted(self):
        for level, cpu_wide in ((0, True), (1, False), (2, False)):
            self.assertEqual(self.switches(on=self.variant(N1, add=at_level(level))), [cpu_wide])


class CoreSight(Variants):
    def test_without_a_tracer_or_a_sink_it_does_not_hide_spe(self):
        self.assertEqual(
            self.check(on=self.variant(ARMV9, add=EXPORTED))["events"][0]["pmu"], "cs_etm"
        )
        for part, cause in (("cpu[0-9]", "no CPU has a tracer"), ("sinks", "no sink that leads")):
            on = self.variant(ARMV9, f"cs_etm/{part}", EXPORTED)
            result = self.check(on=on)
            self.assertEqual(result["events"][0]["pmu"], "arm_spe_0")
            (finding,) = (each for each in result["findings"] if each["subject"] == "cs_etm")
            self.assertEqual(finding["state"], "no")
            self.assertIn(cause, finding["detail"])
            result = self.check(profile="[cs_etm]\n[arm_spe]\n", on=on)
            self.assertEqual(result["events"][0]["pmu"], "arm_spe_0")
            self.assertRefused(cause, "-e", "cs_etm//", on=on)

    def test_a_pasted_listing_may_just_lack_those_files(self):
        on = self.variant(ARMV9, "cs_etm/(cpu[0-9]|sinks)")
        self.assertEqual(self.check(on=on)["events"][0]["pmu"], "cs_etm")

    def with_cpus(self, count, sinks):
        tracer = re.findall(r"(?m)^cs_etm/cpu0/(.*)", JUNO.read_text())
        lines = [f"cs_etm/cpu{cpu}/{line}\n" for cpu in range(count) for line in tracer]
        lines += [f"cs_etm/sinks/{name}:{number + 1:#x}\n" for number, name in enumerate(sinks)]
        return self.variant(JUNO, "cs_etm/(cpu[0-9]|sinks)", "".join(lines))

    def test_a_sink_has_111_trace_ids(self):
        self.check(on=self.with_cpus(111, ["tmc_etr0"]))
        on = self.with_cpus(112, ["tmc_etr0"])
        for event in ("cs_etm//u", "cs_etm/@tmc_etr0/u"):
            self.assertRefused("with -C 0-110", "-e", event, on=on)
            self.check("-e", event, "-C", "1-111", on=on)
            self.assertWarned("taskset -c 0-110", "-e", event, "--per-thread", on=on)
        self.check(on=self.with_cpus(112, ["tmc_etr0", "tmc_etr1"]))
        self.check(on=self.with_cpus(112, [f"trbe{cpu}" for cpu in range(112)]))

    def test_threads_cannot_share_a_sink_per_thread(self):
        for event in ("cs_etm//u", "cs_etm/@tmc_etf0/u"):
            arguments = ("-e", event, "-t", "10,11")
            self.assertRefused("2 threads would share a sink", *arguments, "--per-thread", on=JUNO)
            self.check(*arguments, on=JUNO)
        self.check("--per-thread", "-t", "10", on=JUNO)
        self.check("-e", "cs_etm//u", "--per-thread", "-t", "10,11", on=ARMV9)


class Buffers(Variants):
    def test_an_overwritten_ring_in_one_block_has_at_most_4_mib(self):
        for event, name in (("intel_bts//u", "geminilake-atom"), ("intel_pt//u", "broadwell")):
            on = machine(name)
            self.assertRefused("Use a size of 4 MiB or less", "-e", event, "-S8M", on=on)
            self.assertRefused("contiguous", "-e", event, "-S", "-m", ",8M", on=on)
            self.check("-e", event, "-S", "-m", ",4M", on=on)
            self.check("-e", event, "-m", ",8M", on=on)
        self.check("-e", "intel_pt//u", "-S8M")

    def test_the_largest_ring_depends_on_the_page_size(self):
        self.check("--aux-size", "2G", "--data-size", "1G")
        self.assertRefused("to 2 GiB", "--aux-size", "4G")
        self.assertRefused("to 1 GiB", "--data-size", "2G")
        self.check("--aux-size", "4G", on=self.variant(N1, add=".host/page_size:65536\n"))


class Intel(Variants):
    def test_pt_off_ignores_branch_off(self):
        self.assertWarned("traces branches", "-e", "intel_pt/pt=0,branch=0/")
        self.assertNotIn("traces branches", self.messages("-e", "intel_pt/config=0x400/"))

    def test_guests_are_excluded_in_kvms_host_guest_mode(self):
        for mode, expected in (("0", None), ("1", "1")):
            attrs = self.attrs(
                "-e", "intel_pt//u", on=self.edited(add=f".host/kvm_pt_mode:{mode}\n")
            )
            self.assertEqual(attrs["intel_pt//u"].get("exclude_guest"), expected)


class Diagnosis(Variants):
    def test_kaslr_can_force_page_table_isolation(self):
        host = "arch:aarch64", "devices:spe", "modules:arm_spe_pmu", "meltdown:Not affected"
        on = self.variant(N1, "arm_spe", "".join(f".host/{line}\n" for line in host))
        (error,) = self.errors("-e", "arm_spe//", on=on)
        self.assertRegex(error["message"], "KASLR turns on.*kpti=off.*easier to defeat")


# A libpfm4 that knows one event for each kind of core. The types are those of HYBRID.
LIBPFM = r"""
#include <linux/perf_event.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>
int pfm_get_os_event_encoding(const char *name, int levels, pfm_os_t os, void *request)
{
    struct perf_event_attr *attr = ((pfm_perf_encode_arg_t *)request)->attr;
    attr->type = strstr(name, "atom::") ? 4000 : PERF_TYPE_RAW;
    attr->config = 0xc0;
    attr->exclude_kernel = strstr(name, ":u=1") != NULL;
    return PFM_SUCCESS;
}
int pfm_initialize(void) { return PFM_SUCCESS; }
void pfm_terminate(void) {}
const char *pfm_strerror(int code) { return ""; }
"""
UNUSED = "get_event_attr_info", "get_event_info", "get_event_next", "get_pmu_info"
HYBRID = {"cpu_core": (4, "0"), "cpu_atom": (4000, "1")}
BIG_LITTLE = {"armv8_big": (4001, "0"), "armv8_little": (4002, "1")}


class OnThisKernel(Case):
    """auxcap asks the kernel and libpfm4 only about this machine, so sysfs is mounted over."""

    def check(self, cores, *arguments, status=0):
        for name, (number, cpus) in cores.items():
            self.write(f"devices/{name}/type", f"{number}\n")
            self.write(f"devices/{name}/cpus", f"{cpus}\n")
        script = 'mount --bind devices /sys/bus/event_source/devices && exec "$@"'
        inside = ("unshare", "-rm", "sh", "-c", script, "sh")
        if self.run_program(*inside, AUXCAP, "check", "-e", "cs:u", status=None).returncode:
            self.skipTest("user namespaces or perf events are not allowed here")
        environment = {**os.environ, "LD_LIBRARY_PATH": str(self.scratch)}
        return self.run_program(
            *inside, AUXCAP, "check", *arguments, status=status, env=environment
        )

    def samples(self, cores, event):
        result = json.loads(self.check(cores, "--json", "-e", event).stdout)
        events = [each for each in result["events"] if each["role"] == "sample"]
        return [(each["pmu"], each["type"], each["config"]) for each in events], result["problems"]

    def test_root_in_a_user_namespace_is_an_ordinary_user(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
            self.skipTest("every user may trace the kernel here")
        plan = json.loads(self.check(HYBRID, "--json", "-e", "cpu-clock").stdout)
        self.assertEqual(plan["events"][0]["scope"], "user")

    def test_generic_events_where_the_kernel_has_no_extended_type(self):
        events, _ = self.samples(BIG_LITTLE, "instructions:u")
        self.assertEqual(events, [("armv8_big", 0, "0x1"), ("armv8_little", 0, "0x1")])
        done = self.check(BIG_LITTLE, "-e", "instructions:u", "--per-thread", status=1)
        self.assertIn("on only one kind of core", done.stderr)

    def test_a_libpfm_event_goes_to_the_core_pmu_that_it_was_encoded_for(self):
        unused = [f"-Wl,--defsym,pfm_{name}=pfm_terminate" for name in UNUSED]
        compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libpfm.so.4", *unused]
        subprocess.run(compiler, input=LIBPFM.encode(), cwd=self.scratch, check=True)
        self.assertEqual(self.samples(HYBRID, "atom::INST:u"), ([("cpu_atom", 4000, "0xc0")], []))
        events, (warning,) = self.samples(HYBRID, "INST_RETIRED:u")
        self.assertEqual(events, [("cpu_core", 4, "0xc0")])
        self.assertIn("only on CPUs 0", warning["message"])
        attr, *_ = parse_attrs(self.check(HYBRID, "-v", "-e", "INST:u=1:ANY").stdout).values()
        self.assertEqual((attr.get("exclude_user"), attr["exclude_kernel"]), (None, "1"))
