"""A program is traced with soft_pt, and built again through the tools that read its profile."""
import itertools
import re
from pathlib import Path

from support.case import TOP, Case
from support.documents import GUIDE, DocumentCase

SOURCE = TOP / "tests/programs/training.c"
CALLS = {"step": 10000, "common": 9900, "rare": 100, "callback": 1}

# Each gives the code another address and another offset, and so tests a format's base address.
LAYOUTS = (["-pie"], ["-no-pie"], ["-pie", "-fuse-ld=lld"], ["-no-pie", "-fuse-ld=lld"])


class Optimizers(Case):
    def llvm_folders(self, *tools):
        folders = sorted(Path("/usr/lib").glob("llvm-*/bin"))
        folders = [path for path in folders if all((path / tool).exists() for tool in tools)]
        self.assertTrue(folders, f"no LLVM has {tools}; run `make deps test-optimizers`")
        return folders

    def train(self, format_name, *build):
        """Returns what the program prints."""
        self.run_program(*build, "-o", "app", SOURCE)
        printed = self.auxcap("record", "-e", "soft_pt//", "--", "./app").stdout
        done = self.auxcap("convert", "--to", format_name, "--strict", "-o", "branches")
        self.assertIn(f"is for {self.scratch}/app.", done.stderr)
        return printed

    def head_counts(self, path):
        """The calls of each function, in LLVM's text format."""
        heads = re.findall(r"(?m)^(\w+):\d+:(\d+)$", (self.scratch / path).read_text())
        return {name: int(count) for name, count in heads}

    def test_llvm_profgen_and_clang(self):
        folders = self.llvm_folders("clang", "llvm-profgen")
        for folder, layout in itertools.product(folders, LAYOUTS):
            with self.subTest(folder=folder, layout=layout):
                clang = [folder / "clang", "-O2", "-g", "-fdebug-info-for-profiling"]
                printed = self.train("llvm", *clang, *layout)
                self.run_program(
                    folder / "llvm-profgen",
                    *("--binary=app", "--unsymbolized-profile=branches"),
                    *("--format=text", "--output=app.prof"),
                )
                self.assertEqual(self.head_counts("app.prof"), {"main": 1, **CALLS})

                clang += ["-fprofile-sample-use=app.prof", SOURCE]
                code = self.run_program(*clang, "-S", "-emit-llvm", "-o", "-").stdout
                weights = re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', code)
                shares = [round(100 * int(a) / (int(a) + int(b))) for a, b in weights]
                self.assertIn(1, shares)
                self.run_program(*clang, "-o", "better")
                self.assertEqual(self.run_program("./better").stdout, printed)

    def test_bolt(self):
        for folder, layout in itertools.product(self.llvm_folders("llvm-bolt"), LAYOUTS):
            with self.subTest(folder=folder, layout=layout):
                printed = self.train("bolt", "clang", "-O2", "-Wl,-q", *layout)
                profile = ("app", "--pa", "-p", "branches")
                log = self.run_program(folder / "perf2bolt", *profile, "-o", "app.fdata").stdout
                self.assertIn("mismatching disassembled function contents: 0 ", log)
                calls = re.findall(
                    r"(?m)^\d \S+ \w+ 1 (\w+)\S* 0 0 (\d+)$",
                    (self.scratch / "app.fdata").read_text(),
                )
                self.assertLessEqual(CALLS.items(), {(name, int(count)) for name, count in calls})

                order = ("-reorder-blocks=ext-tsp", "-reorder-functions=exec-count")
                self.run_program(folder / "llvm-bolt", *profile, *order, "-o", "better")
                self.assertEqual(self.run_program("./better").stdout, printed)
                names = self.run_program("nm", "-n", "-j", "better").stdout.split()
                by_calls = ["step", "common", "rare"]
                self.assertEqual([name for name in names if name in by_calls], by_calls)

    def test_autofdo(self):
        for layout in LAYOUTS:
            with self.subTest(layout=layout):
                self.train("autofdo", "gcc", "-O2", "-gdwarf-4", *layout)
                profile = ("--binary=app", "--profiler=text", "--profile=branches")
                self.run_program("create_gcov", *profile, "--gcov=app.gcov", "--gcov_version=1")
                done = self.run_program("dump_gcov", "--gcov_version=1", "app.gcov")
                heads = dict(re.findall(r"(\w+) total:\d+ head:(\d+)", done.stdout + done.stderr))
                for name in ("step", "common", "rare"):
                    self.assertEqual(int(heads[name]), CALLS[name])


class Guide(DocumentCase):
    def test_a_profile_guided_build(self):
        self.run_examples(GUIDE["Before you start"] + GUIDE["A profile-guided build"])
