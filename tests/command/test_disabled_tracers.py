"""`check` warns of a CoreSight tracer that a fuse or the firmware has disabled."""

from support.case import Case, machine


class DisabledTracers(Case):
    def warnings(self, path, *options):
        problems = self.json("check", "--machine", path, "-e", "cs_etm//u", *options)["problems"]
        return [p["message"] for p in problems if "TRCAUTHSTATUS" in p["message"]]

    def juno_with(self, values):
        text = machine("juno-biglittle").read_text()
        for cpu, value in values.items():
            path = f"cpu{cpu}/mgmt/trcauthstatus"
            text = text.replace(f"{path}:0xcc", f"{path}:{value:#x}")
        return self.write("machine.txt", text)

    def test_the_warning_names_the_disabled_cpus(self):
        (warning,) = self.warnings(self.juno_with({1: 0x88, 2: 0xC8}))
        self.assertIn("non-secure trace is disabled on CPUs 1,2,", warning)

    def test_disabled_secure_trace_does_not_matter(self):
        self.assertEqual(self.warnings(self.juno_with({1: 0x8C, 2: 0})), [])

    def test_a_cpu_that_is_not_traced_does_not_matter(self):
        self.assertEqual(self.warnings(self.juno_with({1: 0x88}), "-C", "0"), [])

    def test_ete_works_with_the_same_value(self):
        self.assertIn("trcauthstatus:0x88", machine("armv9-ete-trbe").read_text())
        self.assertEqual(self.warnings(machine("armv9-ete-trbe")), [])
