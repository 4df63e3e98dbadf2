"""`check` without a profile: why a machine cannot trace, from the evidence alone."""
import ctypes
import errno
import platform
import struct

from support.case import Case, machine

INTEL = {"arch": "x86_64", "cpu_vendor": "GenuineIntel"}
ARM = {"arch": "aarch64"}
PTI = {"meltdown": "Mitigation: PTI"}


def forbid_perf_events():
    """Puts this process under a seccomp filter like a container's."""
    load, jump_if, give = 0x20, 0x15, 0x06
    refuse, allow = 0x50000 | errno.EPERM, 0x7FFF0000
    no_new_privileges, set_seccomp = 38, 22
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    rules = [(load, 0, 0, 0), (jump_if, 0, 1, number), (give, 0, 0, refuse), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, 2, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0


class Diagnosis(Case):
    def machine_with(self, properties, base="cpu/type:4\n"):
        return self.write(
            "m.txt", base + "".join(f".host/{k}:{v}\n" for k, v in properties.items())
        )

    def findings(self, path):
        found = self.json("check", "--machine", path, status=None)["findings"]
        return {each["subject"]: f"{each['state']}: {each['detail']}" for each in found}

    def test_each_cause_is_named_by_check_and_for_an_event(self):
        for family, properties, cause in (
            ("intel_pt", {**INTEL, "cpu_flags": "hypervisor"}, "its hypervisor does not show"),
            ("intel_pt", {**INTEL, "cpu_flags": "bts"}, "this CPU lacks the feature"),
            ("intel_pt", {**INTEL, "cpu_flags": "intel_pt", **PTI}, "has not registered"),
            ("intel_pt", {**INTEL, "cpu_vendor": "AuthenticAMD"}, "only Intel CPUs"),
            ("intel_bts", {**INTEL, "cpu_flags": "bts", **PTI}, " pti=off"),
            ("arm_spe", INTEL, "only Arm CPUs"),
            ("arm_spe", {**ARM, "devices": "none"}, "firmware describes no such unit"),
            ("arm_spe", {**ARM, "devices": "spe", **PTI}, "kpti=off"),
            ("arm_spe", {**ARM, "devices": "spe", "modules": "none"}, "modprobe arm_spe_pmu"),
            ("cs_etm", {**ARM, "devices": "coresight", "modules": "none"}, "modprobe coresight"),
        ):
            with self.subTest(cause):
                path = self.machine_with(properties)
                self.assertIn(cause, self.findings(path)[family])
                done = self.auxcap("check", "--machine", path, "-e", f"{family}//", status=1)
                self.assertIn(cause, done.stderr)
                self.assertNotIn("syntax", done.stderr)

    def test_no_cause_without_evidence(self):
        found = self.findings(self.machine_with({}))
        self.assertEqual(found["intel_pt"], "no: the kernel shows no such PMU")
        self.assertRegex(found["perf events"], "^unknown")

    def test_rights_memory_and_cpus(self):
        exported = self.auxcap("list", "--export").stdout
        for name in ("perf_event_paranoid", "memlock_limit", "online_cpus", "present_cpus"):
            self.assertIn(f".host/{name}:", exported)
        properties = {
            "perf_event_paranoid": 3,
            "perf_event_mlock_kb": 516,
            "memlock_limit": 65536,
            "page_size": 4096,
            "online_cpus": "0-3",
            "present_cpus": "0-7",
        }
        found = self.findings(self.machine_with(properties, machine("skylake-laptop").read_text()))
        self.assertRegex(found["intel_pt"], "^yes")
        self.assertRegex(found["perf events"], "^no: .*CAP_SYS_ADMIN")
        self.assertRegex(found["full-size buffers"], "^no: .*ulimit -l")
        self.assertRegex(found["every CPU"], "^no: .*4-7")

    def test_a_system_call_filter(self):
        done = self.auxcap("check", status=1, preexec_fn=forbid_perf_events)
        self.assertRegex(" ".join(done.stdout.split()), "perf events no .*seccomp profile")
        record = ("record", "-e", "cpu-clock:u", "--", "true")
        done = self.auxcap(*record, status=125, preexec_fn=forbid_perf_events)
        self.assertIn("seccomp profile", done.stderr)
