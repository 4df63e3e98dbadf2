"""A trace of the kernel is planned with text-poke records, also per thread."""

from support.case import Case, machine

SAMPLE_TIME = 4


class TextPokes(Case):
    def plan(self, *arguments, paranoid=0):
        host = f".host/online_cpus:0-3\n.host/perf_event_paranoid:{paranoid}\n"
        path = self.write("machine.txt", machine("skylake-laptop").read_text() + host)
        return self.json("check", "--machine", path, "--per-thread", *arguments)

    def cpu_wide_events(self, plan):
        return [(e["role"], e["cpus"]) for e in plan["events"] if e["cpu_wide"]]

    def test_every_cpu_gets_an_event_and_a_data_ring(self):
        plan = self.plan("-e", "intel_pt//k")
        self.assertEqual(self.cpu_wide_events(plan), [("sideband", "0-3")])
        self.assertEqual((plan["buffers"]["aux_rings"], plan["buffers"]["data_rings"]), (1, 5))
        self.assertTrue(all(int(e["sample_type"], 16) & SAMPLE_TIME for e in plan["events"]))

    def test_user_space_needs_none(self):
        plan = self.plan("-e", "intel_pt//u")
        self.assertEqual((self.cpu_wide_events(plan), plan["buffers"]["data_rings"]), ([], 1))

    def test_none_without_the_permission(self):
        self.assertEqual(self.cpu_wide_events(self.plan("-e", "intel_pt//k", paranoid=1)), [])
