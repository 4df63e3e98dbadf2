"""The flow of real programs under soft_pt: counts beside libipt's and perf's, and call stacks."""
import collections
import json
import shutil
import tempfile
from pathlib import Path

from command.test_soft_pt import RECORD, SoftCase
from support import elf, flow
from support.case import BUILD, TOP

BUILDS = {
    "plain": ["-Wl,-z,lazy"],
    "retpoline": ["-mindirect-branch=thunk", "-mfunction-return=thunk", "-fcf-protection=none"],
    "ibt": ["-fcf-protection=full", "-Wl,-z,ibtplt", "-no-pie"],
}


class Counts(SoftCase):
    def assertPeersAgree(self, *command):
        self.run_program(*RECORD, *command)
        report = self.json("report")
        self.assertEqual(report["gaps"], [])
        self.assertEqual(
            report["instructions"], sum(row["instructions"] for row in report["functions"])
        )

        arguments = flow.libipt_arguments(self.path)
        text = self.run_program(BUILD / "tests/bench/libipt_flow", "insn", *arguments).stdout
        branches = self.auxcap("calls", "--branches").stdout
        calls = collections.Counter(
            (int(words[1], 16), int(words[words.index("=>") + 1], 16))
            for words in map(str.split, branches.splitlines())
            if words[:1] == ["call"]
        )
        self.assertEqual(text, f"{report['instructions']} {sum(calls.values())} 0\n")
        for text in self.scripts("--itrace=c", "-F", "ip,addr"):
            pairs = [
                tuple(int(word, 16) for word in line.split("=>")) for line in text.splitlines()
            ]
            self.assertEqual(collections.Counter(pair for pair in pairs if all(pair)), calls)

    def test_ls(self):
        self.assertPeersAgree("ls", "-l", "/usr")

    def test_perl(self):
        self.assertPeersAgree("perl", "-e", 'eval { die "x" }; print sort map { $_ * 7 % 5 } 1..50')

    def test_processes_that_fork_and_exec(self):
        self.run_program(*RECORD, "sh", "-c", "echo a | cat | sort; exec true")
        report = self.json("report")
        self.assertEqual((report["gaps"], report["threads"]), ([], 4))
        for text in self.scripts("--itrace=i1i", "-F", "tid"):
            for tid, count in collections.Counter(text.split()).items():
                self.assertEqual(self.json("report", "--tid", tid)["instructions"], count)
        texts = {self.auxcap("calls", "-j", threads).stdout for threads in (1, 2, 5)}
        self.assertEqual(len(texts), 1)


class Stacks(SoftCase):
    @classmethod
    def setUpClass(cls):
        cls.programs = Path(tempfile.mkdtemp(prefix="auxcap-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.programs)

    def program(self, build):
        path = self.programs / build
        if not path.exists():
            source = TOP / "tests/programs/stacks.cc"
            self.run_program(
                "g++", "-O2", "-g1", "-Wl,--build-id", *BUILDS[build], "-o", path, source
            )
        return path

    def stacks(self, program, case, symbol="marker", root="main"):
        """How often each stack led from main() to the function."""
        self.run_program(*RECORD, program, case)
        done = self.auxcap("calls", "--json", "--function", root, "--strict")
        return collections.Counter(stack[1:-1] for stack in flow.stacks_at(done.stdout, symbol))

    def check(self, case, *stack):
        for build in BUILDS:
            with self.subTest(build):
                self.assertEqual(self.stacks(self.program(build), case), {(case, *stack): 100})

    def calls(self):
        return {row["symbol"]: row["calls"] for row in self.json("report")["functions"]}

    def test_exceptions(self):
        self.check("catcher")

    def test_longjmp(self):
        self.check("jumper")

    def test_longjmp_out_of_a_signal_handler(self):
        self.check("faulter")

    def test_an_exception_or_longjmp_within_a_recursion(self):
        self.check("interpreter", "evaluate")
        self.check("parser", "parse")

    def test_a_computed_goto_in_a_recursion_is_no_longjmp(self):
        self.check("threaded", *["interpret"] * 3)

    def test_coroutines(self):
        self.check("scheduler")

    def test_a_long_chain_of_tail_calls(self):
        self.check("chain", "link2", "link3", "link4", "tail_first", "tail_second")

    def test_tail_calls(self):
        self.check("tail_first", "tail_second")
        self.assertEqual(self.calls()["tail_second"], 100)
        self.assertIn(
            "tail_second [tail call] {", self.auxcap("calls", "--function", "main").stdout
        )

    def test_a_loop_of_tail_calls(self):
        self.check("rally")
        self.assertEqual(self.calls()["pong"], 5000)
        self.assertLessEqual(max(map(len, self.stacks(self.program("plain"), "rally", "pong"))), 2)

    def test_the_plt(self):
        self.check("library")
        for build in BUILDS:
            self.assertEqual(
                self.stacks(self.program(build), "library", "free"), {("library",): 100}
            )
            self.assertEqual(
                [name for name in self.calls() if "plt" in name or "thunk" in name], []
            )

    def test_signal_handlers(self):
        stacks = self.stacks(self.program("plain"), "signaller")
        self.assertEqual(
            [(s[0], s[1], s[-1], n) for s, n in stacks.items()],
            [("signaller", "raise", "handler", 100)],
        )
        self.assertEqual(self.calls()["handler"], 100)

    def test_recursion_counts_once_in_the_total(self):
        self.check("recursion", *["recursive"] * 10)
        rows = {row["symbol"]: row for row in self.json("report")["functions"]}
        self.assertEqual(
            rows["recursive"]["total_instructions"],
            rows["recursive"]["instructions"] + rows["marker"]["instructions"],
        )

    def test_a_recursion_past_the_limit_of_a_stack(self):
        self.assertEqual(self.stacks(self.program("plain"), "abyss"), {("abyss",): 100})
        self.assertEqual(self.calls()["deep"], 30001)
        self.assertIn("nested too deeply", self.auxcap("report").stderr)

    def test_the_vdso(self):
        self.check("clock_reader")
        rows = self.json("report")["functions"]
        self.assertIn(100, [row["calls"] for row in rows if row["file"] == "[vdso]"])

    def test_a_stripped_program(self):
        program = self.program("plain")
        self.run_program("strip", "-o", "bare", program)

        def name(function):
            return f"bare+{elf.address_of(program, function):#x}"

        for case in ("catcher", "jumper", "rally"):
            stacks = self.stacks("./bare", case, name("marker"), name("main"))
            self.assertEqual(stacks, {(name(case),): 100})

    def test_a_recursion_through_the_cold_part_of_a_stripped_function(self):
        program = self.program("plain")
        self.assertIn("nested.cold", elf.tool("nm", program))
        self.run_program("strip", "-o", "bare", program)
        main, marker, chilly, nested, detour = (
            f"bare+{elf.address_of(program, name):#x}"
            for name in ("main", "marker", "chilly", "nested", "detour")
        )
        expected = {(chilly, nested): 100, (chilly, nested, detour, nested): 100}
        self.assertEqual(self.stacks("./bare", "chilly", marker, main), expected)

    def test_source_lines(self):
        lines = (TOP / "tests/programs/stacks.cc").read_text().splitlines()
        start = lines.index("KEEP void tail_second()") + 1
        call = lines.index("    marker();", start) + 1
        self.run_program(*RECORD, self.program("plain"), "tail_first")
        options = "--lines", "--function", "tail_second"
        self.assertIn(f" marker at stacks.cc:{call}\n", self.auxcap("calls", *options).stdout)
        self.assertIn(f" at stacks.cc:{call} => ", self.auxcap("calls", "-b", *options).stdout)
        line = json.loads(self.auxcap("calls", "--json", *options).stdout.splitlines()[1])
        self.assertEqual((line["source"], line["line"]), (f"{TOP}/tests/programs/stacks.cc", call))
        rows = {row["symbol"]: row for row in self.json("report", *options)["functions"]}
        self.assertEqual(rows["tail_second"]["line"], start + 1)
        self.assertIn(
            f"tail_second at stacks.cc:{start + 1}\n", self.auxcap("report", *options).stdout
        )

    def test_cpp_names(self):
        self.run_program(*RECORD, self.program("plain"), "overloads")
        for text, names in (
            (
                "app::Server::handle",
                {"app::Server::handle(int)", "app::Server::handle(char const*)"},
            ),
            ("app::Server::handle(int)", {"app::Server::handle(int)"}),
            ("_ZN3app6Server6handleEi", {"app::Server::handle(int)"}),
        ):
            lines = self.auxcap("calls", "--json", "--function", text, "--depth", 1).stdout
            self.assertEqual({json.loads(line)["symbol"] for line in lines.splitlines()}, names)


class SmallPrograms(SoftCase):
    def record(self, source, *flags, options=()):
        self.run_program(
            "gcc", "-Wl,--build-id", *flags, "-o", "program", self.write("a.c", source)
        )
        self.auxcap("record", "-q", "-e", "soft_pt//", *options, "--", "./program")

    def test_a_signal_handler_behind_a_call_that_never_returns(self):
        self.record(
            """
            #include <signal.h>
            #include <stdlib.h>
            void die(void) { abort(); }
            void handler(int signal) { _Exit(0); }
            int main(void) { signal(SIGABRT, handler); die(); }
            """
        )
        (stack,) = flow.stacks_at(self.auxcap("calls", "--json").stdout, "handler")
        self.assertIn("abort", stack)

    def test_function_selects_the_compilers_copies(self):
        self.record(
            """
            int part(int) __asm__("f.part.0"), copy(int) __asm__("f.constprop.0.isra.0");
            int part(int x) { return x; }
            int copy(int x) { return x; }
            int f2(int x) { return x; }
            int main(void) { return part(0) + copy(0) + f2(0); }
            """
        )
        rows = self.json("report", "--function", "f")["functions"]
        self.assertCountEqual([row["symbol"] for row in rows], ["f.part.0", "f.constprop.0.isra.0"])
        done = self.auxcap("check", "-e", "soft_pt//", "--function", "f", "./program", status=1)
        self.assertRegex(done.stderr, r"Did you mean f\.(part|constprop)")

    def test_function_warns_of_an_ifunc_resolver(self):
        self.record(
            """
            int chosen(void) { return 0; }
            void *resolve(void) { return chosen; }
            int f(void) __attribute__((ifunc("resolve")));
            int main(void) { return f(); }
            """
        )
        self.assertIn("f is an IFUNC resolver", self.auxcap("report", "--function", "f").stderr)
        self.assertEqual(self.auxcap("report", "--function", "chosen").stderr, "")

    def test_a_missing_program_is_the_cause_of_all_gaps(self):
        source = "int rand(void); int main(void) { for (int i = 0; i < 9; i++) rand(); }"
        self.record(source, options=["-N"])
        (self.scratch / "program").unlink()
        self.assertEqual([gap["cause"] for gap in self.json("report")["gaps"]], ["no_code"])

    def test_threads_counts_only_those_that_ran_the_selected_part(self):
        self.record("int fork(), wait(int *); int f() {} int main() { fork() ? wait(0) : f(); }")
        threads = [
            self.json("report", *options)["threads"] for options in ([], ["--function", "f"])
        ]
        self.assertEqual(threads, [2, 1])

    def test_a_resumed_trace_is_no_signal_handler(self):
        source = """
            void begin(void) {} void work(void) {} void end(void) {}
            void request(void) { begin(); work(); end(); }
            int main(void) { for (int i = 0; i < 9; i++) request(); }
        """
        self.record(source, options=["--resume-on", "begin", "--pause-on", "end"])
        stacks = flow.stacks_at(self.auxcap("calls", "--json").stdout, "work")
        self.assertEqual(collections.Counter(stacks), {("request", "work"): 9})

    def test_a_recording_that_its_size_limit_has_ended(self):
        source = "int main(void) { for (volatile int i = 0; i < 1 << 30; i++) ; }"
        self.record(source, options=["--max-size", "20K"])
        self.assertIn("reached --max-size", self.auxcap("report", "--strict", status=3).stderr)
