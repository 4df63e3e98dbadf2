"""Profiles with very many errors or warnings."""
from support.case import Case, machine

SKYLAKE = ("--machine", machine("skylake-laptop"))
BROADWELL = ("--machine", machine("broadwell"))
BAD_TRACE = "[intel_pt]\nno_such_term = 1\n"


def unused_section(terms):
    """Each unknown term is a warning, because these machines have no Arm SPE."""
    return "[arm_spe]\n" + "".join(f"{term} = 1\n" for term in terms)


class ManyProblems(Case):
    def check(self, profile, status):
        path = self.write("many.ini", profile)
        problems = self.json("check", "-p", path, *SKYLAKE, status=status)["problems"]
        errors = [problem for problem in problems if problem["severity"] == "error"]
        return errors, [problem for problem in problems if problem["severity"] == "warning"]

    def test_an_error_is_shown_after_many_warnings(self):
        errors, warnings = self.check(unused_section(f"t{n}" for n in range(300)) + BAD_TRACE, 1)
        self.assertEqual([error["term"] for error in errors], ["no_such_term"])
        self.assertEqual(len(warnings), 201)
        # The machine file has no host properties, which is one more warning.
        self.assertIn("101 more warnings are not shown", warnings[-1]["message"])
        rows = self.auxcap("check", "-p", "many.ini", *SKYLAKE, *BROADWELL, status=1).stdout
        self.assertEqual(rows.count("failed  line 303: "), 2)

    def test_a_repeated_warning_is_shown_once_with_a_count(self):
        errors, warnings = self.check(unused_section(["unknown"] * 300) + "[intel_pt]\n", 0)
        lines = [warning["line"] for warning in warnings if warning["term"]]
        self.assertEqual((errors, lines), ([], [2]))
        self.assertTrue(warnings[0]["message"].endswith("(also on 299 more lines)"))

    def test_every_error_is_shown_up_to_the_limit(self):
        errors, _ = self.check("[intel_pt]\n" + "bad line\n" * 1000, 1)
        self.assertEqual([error["line"] for error in errors], list(range(2, 1002)))

    def test_errors_past_the_limit_are_counted(self):
        errors, _ = self.check("[intel_pt]\n" + "bad line\n" * 20000, 1)
        self.assertEqual(len(errors), 1001)
        self.assertIn("19000 more errors are not shown", errors[-1]["message"])
