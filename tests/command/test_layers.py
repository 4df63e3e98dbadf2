"""make lint-layers: it accepts a well-formed tree, and names each fault of a bad one."""
import sys

from support.case import TOP, Case

PURPOSE = "/* Does one job. */\n"


class Layers(Case):
    def lint(self, status):
        return self.run_program(sys.executable, TOP / "tests/lint/layers.py", status=status).stderr

    def include(self, source, header):
        return self.write(source, f'{PURPOSE}#include "{header}"\n')

    def test_includes_that_are_allowed(self):
        self.include("src/cli/list/a.c", "src/report/summary/a.h")
        self.include("src/capture/soft/a.c", "src/capture/a.h")
        self.include("src/flow/a.c", "src/trace/a.h")
        self.include("src/perfdata/a.h", "src/os/perf_event.h")
        self.include("pmu/machine/a.c", "pmu/family.h")
        self.include("pmu/family.h", "pmu/event/a.h")
        self.assertEqual(self.lint(0), "")

    def test_includes_that_are_forbidden(self):
        cases = (
            ("src/trace/a.c", "src/report/summary/a.h", "above"),
            ("config/a.h", "src/util/a.h", "above"),
            ("pmu/machine/a.c", "pmu/event/a.h", "above"),
            ("pmu/base/a.c", "pmu/family.h", "above"),
            ("src/report/a.c", "src/capture/a.h", "beside"),
            ("src/capture/perf/a.c", "src/report/a.h", "beside"),
            ("src/flow/a.c", "src/plan/a.h", "beside"),
            ("src/plan/a.c", "src/flow/a.h", "beside"),
            ("src/perfdata/a.c", "src/os/procfs.h", "beside"),
            ("src/symbols/a.c", "src/os/perf_event.h", "beside"),
            ("src/util/a.c", "src/util/../cli/a.h", "in no layer"),
            ("src/util/b.c", "tests/unit/unit.h", "in no layer"),
        )
        for source, header, _ in cases:
            self.include(source, header)
        problems = self.lint(1)
        for source, header, cause in cases:
            self.assertRegex(problems, rf"(?m)^{source}:2: .*{header}.* {cause}")

    def test_angle_brackets_hide_nothing(self):
        self.write("src/os/a.c", f"{PURPOSE}# include <src/cli/a.h>\n")
        self.assertIn("src/os/a.c:2: src/os may not include", self.lint(1))

    def test_a_folder_in_no_layer(self):
        self.write("src/utilities/a.c", PURPOSE)
        self.assertIn("src/utilities/a.c:1: the file is in no layer", self.lint(1))

    def test_a_crowded_folder(self):
        for number in range(20):
            self.write(f"src/plan/{number}.c", PURPOSE)
            self.write(f"src/plan/{number}.h", PURPOSE)
        self.lint(0)
        self.write("src/plan/20.c", PURPOSE)
        self.assertIn("src/plan: 21 .c files", self.lint(1))

    def test_files_without_a_purpose(self):
        self.write("config/a.c", f"#include <stdio.h>\n{PURPOSE}")
        self.write("config/b.h", "/* */\n")
        self.assertRegex(self.lint(1), "config/a.c:1: .* comment.*\nconfig/b.h:1: .* comment")

    def test_an_empty_tree(self):
        self.assertIn("no C file", self.lint(1))

    def test_headers_that_clash(self):
        for name in ("Makefile", "tests/tests.mk", "tests/lint/lint.mk", "tests/lint/layers.py"):
            self.write(name, (TOP / name).read_text())
        make = ("env", "-u", "MAKEFLAGS", "make", "ZYDIS=0", "lint-layers")
        self.write("src/plan/a.h", PURPOSE + "struct target { int pid; };\n")
        self.run_program(*make)
        self.write("src/trace/a.h", PURPOSE + "struct target { long address; };\n")
        self.assertRegex(self.run_program(*make, status=2).stderr, "redefinition of .*target")
