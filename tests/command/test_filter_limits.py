"""More address filters than any hardware has are refused without looking each name up."""

import re

from support.case import WORKLOAD, Case, machine

COUNT = 20000


class ManyFilters(Case):
    def messages(self, setting, on=machine("skylake-laptop")):
        profile = self.write("many.ini", f"[record]\n{setting}\n[intel_pt]\n")
        document = self.json("check", "--machine", on, "-p", profile, "--", WORKLOAD, status=1)
        return [p["message"] for p in document["problems"]]

    def test_only_the_first_names_are_looked_up(self):
        forms = {
            "function": "absent{}",
            "binary": "absent{}",
            "filter": "filter absent{} @ workload",
        }
        for key, form in forms.items():
            with self.subTest(key):
                messages = self.messages(f"{key} = " + ",".join(map(form.format, range(COUNT))))
                names = set(re.findall(r"absent\d+", str(messages)))
                self.assertEqual(names, {f"absent{number}" for number in range(16)})
                self.assertIn(
                    f"takes 2 filters here (nr_addr_filters), not {COUNT}.", str(messages)
                )

    def test_no_filter_is_dropped_on_a_machine_that_claims_more(self):
        text = machine("skylake-laptop").read_text()
        roomy = self.write("m.txt", text.replace("nr_addr_filters:2", "nr_addr_filters:99"))
        messages = self.messages("function = " + ",".join(["main"] * 17), on=roomy)
        self.assertIn("auxcap takes at most 16 filters, not 17. Use fewer", messages)
