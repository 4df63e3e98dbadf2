"""soft_pt: the command behaves as it does untraced, and perf decodes what it did."""
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time

from support import perfdata
from support.case import AUXCAP, BUILD, TOP, WORKLOAD, Case, machine
from support.checking import CheckCase

PROGRAMS = BUILD / "tests/programs"
BEHAVIOURS = PROGRAMS / "behaviours"
RECORD = [AUXCAP, "record", "-q", "-e", "soft_pt//", "--"]


class SoftCase(Case):
    def setUp(self):
        super().setUp()
        if not self.json("list")["sources"]:
            self.skipTest("this build has no soft_pt")
        self.path = self.scratch / "perf.data"

    def eventually(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def trace(self, *command, warning=None, **options):
        """Runs it with and without auxcap, and insists on the same output and status."""
        plain = self.run_program(*command, status=None, **options)
        status = plain.returncode if plain.returncode >= 0 else 128 - plain.returncode
        traced = self.run_program(*RECORD, *command, status=status, **options)
        self.assertEqual(traced.stdout, plain.stdout)
        self.assertNotEqual(status, 99)
        if warning:
            self.assertIn(warning, traced.stderr)
            self.assertEqual(traced.stderr.count("Loss: "), 1)
        else:
            self.assertEqual(traced.stderr, plain.stderr)
        return traced

    def scripts(self, *options):
        """`perf script` of each perf. Separate debug files, which 6.12 misreads, are hidden."""
        # With a symfs, perf looks there for the cache that has the vdso.
        if not (self.scratch / "symfs").exists():
            (self.scratch / "symfs").mkdir()
            (self.scratch / "symfs/.debug").symlink_to(os.path.expanduser("~/.debug"))
        for record in perfdata.File(self.path).of_type(perfdata.MMAP2):
            name = record.body[64:].split(b"\0")[0].decode()
            link = self.scratch / f"symfs/{name}"
            if name.startswith("/") and os.path.exists(name) and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(name)
        return [perf("script", "--symfs", "symfs", *options).stdout for perf in self.perfs()]

    def assertDecodes(self, *symbols):
        texts = self.scripts("--itrace=ce", "-F", "ip,addr,sym")
        for text in texts:
            self.assertEqual(re.findall(r".*trace error.*", text)[:3], [])
            for symbol in symbols:
                self.assertTrue(re.search(rf"=> +\w+ {symbol}", text), symbol)
        self.assertEqual(len({text.count("\n") for text in texts}), 1)
        self.assertIsNone(self.json("summary")["packets"].get("BAD"))


class RealPrograms(SoftCase):
    def test_coreutils(self):
        self.trace("ls", "-l", "/usr")
        self.assertDecodes("opendir", "_IO_doallocbuf")
        for text in self.scripts("--call-trace"):
            self.assertRegex(text, r"libc\.so.*\)\s+_IO_doallocbuf")

    def test_a_shell_pipeline(self):
        self.trace("sh", "-c", "cat | sort -r | (head -2; exit 3)", input=b"a\nb\nc\n")
        self.assertEqual(self.json("summary")["records"]["COMM"], 4)
        self.assertDecodes("execve", r"\w*getopt_long")

    def test_perl(self):
        self.trace("perl", "-e", 'eval { die "x\\n" }; print $@, join(",", map { $_ * 2 } 1..5)')
        self.assertDecodes("Perl_die_sv")

    def test_python(self):
        self.trace("/usr/bin/python3", "-S", "-c", "import math; print(math.factorial(20))")
        self.assertDecodes("PyImport_")

    def test_gcc(self):
        self.write("tiny.c", "int twice(int x) { return 2 * x; }\n")
        self.trace("gcc", "-S", "-o", "-", "tiny.c")
        self.assertDecodes(r"\w*(vfork|posix_spawn)", "toplev::main")

    def test_threads_with_exceptions(self):
        self.assertEqual(self.trace(PROGRAMS / "exceptions").stdout, "20\n")
        self.assertEqual(len(self.json("summary")["threads"]), 5)
        self.assertDecodes("descend", "_Unwind_")

    def test_go(self):
        if not shutil.which("go"):
            self.skipTest("there is no Go compiler")
        environment = {**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"}
        self.run_program("go", "build", TOP / "tests/programs/goroutines.go", env=environment)
        self.assertIn("nil pointer", self.trace("./goroutines").stdout)


class Oracle(SoftCase):
    def assertStepsEqual(self, *command, period=3, terms=""):
        fixed = ["setarch", "-R"]
        status = self.run_program(
            *fixed, PROGRAMS / "stepper", "steps", *command, status=None
        ).returncode
        self.run_program(
            *fixed,
            AUXCAP,
            "record",
            "-qe",
            f"soft_pt/psb_period={period}{terms}/",
            *command,
            status=status,
        )
        steps = (self.scratch / "steps").read_text().split()
        for text in self.scripts("--itrace=i1ie", "-F", "ip"):
            self.assertSameLines(text.split(), steps)
        report = self.json("report")
        self.assertEqual((report["instructions"], report["decode_errors"]), (len(steps), 0))
        return status

    def test_every_kind_of_branch(self):
        self.assertEqual(self.assertStepsEqual(PROGRAMS / "branches", period=0), 0)

    def test_returns_are_compressed_unless_noretcomp_is_set(self):
        tips = []
        for terms in ("", ",noretcomp"):
            self.assertStepsEqual(PROGRAMS / "branches", terms=terms)
            tips.append(self.json("summary")["packets"]["TIP"])
        self.assertLess(tips[0], 10)
        self.assertGreater(tips[1], 9000)

    def test_a_dynamic_program(self):
        self.assertStepsEqual("/bin/true", period=0)

    def test_signal_handlers(self):
        self.assertEqual(self.assertStepsEqual(BEHAVIOURS, "raise_twice"), 2)


class Behaviours(SoftCase):
    def test_signals_and_processes(self):
        for name in (
            "timer_storm",
            "faults",
            "blocked_trap",
            "interrupted_calls",
            "job_control",
            "libraries",
            "spawning",
        ):
            with self.subTest(name):
                self.trace(BEHAVIOURS, name)
                self.assertDecodes(name)

    def test_vdso(self):
        self.trace(BEHAVIOURS, "clocks")
        for text in self.scripts("--itrace=be", "-F", "ip,dso"):
            self.assertIn("[vdso]", text)
            self.assertNotIn("error", text)

    def test_the_last_branch_leads_to_the_fault(self):
        self.trace(BEHAVIOURS, "crash")
        for text in self.scripts("--itrace=be", "-F", "ip,addr,sym"):
            self.assertRegex(
                text[-300:], r"crash => +(\w+) doomed\n +\1 doomed => +0 \[unknown\]\n$"
            )
        self.trace(BEHAVIOURS, "call_null")
        for text in self.scripts("--itrace=be", "-F", "ip,addr,sym"):
            self.assertRegex(text[-300:], r"call_null => +0 \[unknown\]\n$")

    def test_changing_code_leaves_a_reported_gap(self):
        done = self.trace(BEHAVIOURS, "self_modifying", warning="that can change")
        self.assertRegex(done.stdout, r"^1 2 1 2 1 2 9 1 2 \d+\n$")
        self.assertDecodes("rewrite", "twist")
        self.assertEqual(
            self.trace(BEHAVIOURS, "second_mapping", warning="that can change").stdout, "1 2 "
        )

    def test_what_cannot_be_followed_runs_on_untraced(self):
        for name, reason in (
            ("segment", "GS segment"),
            ("unknown_instruction", "does not know"),
            ("far_return", "32-bit code"),
            ("through_proc", "its own code"),
            ("debugger", "about to trace it"),
            ("sandbox", "system-call filter"),
        ):
            with self.subTest(name):
                self.trace(BEHAVIOURS, name, warning=reason)
                self.assertDecodes(name)

    def test_a_32_bit_program(self):
        self.write("tiny.s", ".globl _start\n_start: mov $1, %eax; mov $7, %ebx; int $0x80\n")
        self.run_program("sh", "-c", "as --32 -o tiny.o tiny.s && ld -m elf_i386 -o tiny tiny.o")
        if self.run_program("sh", "-c", "./tiny", status=None).returncode != 7:
            self.skipTest("this kernel runs no 32-bit code")
        self.trace("./tiny", warning="32-bit code")

    def test_a_full_cache_is_reused(self):
        self.trace(BEHAVIOURS, "huge")

    def test_the_command_inherits_nothing(self):
        self.trace("ls", "/proc/self/fd")
        self.trace("grep", "^Sig[BI]", "/proc/self/status")

    def test_a_low_address_space_limit(self):
        self.trace("sh", "-c", "ulimit -v 60000; exec echo fine")


class Endings(SoftCase):
    def start(self, *command, **options):
        process = subprocess.Popen(
            [*RECORD, *command], cwd=self.scratch, stdout=subprocess.PIPE, text=True, **options
        )
        self.addCleanup(process.stdout.close)
        return process, int(process.stdout.readline().split()[1])

    def test_ctrl_c_is_the_commands_to_handle(self):
        pid, terminal = pty.fork()
        if not pid:
            os.chdir(self.scratch)
            os.execv(AUXCAP, [*RECORD, BEHAVIOURS, "graceful"])
        with open(terminal, "r+b", buffering=0) as screen:
            screen.readline()
            screen.write(b"\x03")
            self.assertIn(b"interrupted 1 time", screen.readline())
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 5)

    def test_a_signal_reaches_the_command_once(self):
        for send in (os.kill, os.killpg):
            process, _ = self.start(BEHAVIOURS, "graceful", start_new_session=True)
            send(process.pid, signal.SIGINT)
            self.assertEqual((process.stdout.read(), process.wait()), ("interrupted 1 time\n", 5))
            self.assertTrue(self.json("summary")["complete"])

    def test_the_command_outlives_auxcap(self):
        process, command = self.start(BEHAVIOURS, "graceful")
        self.eventually(lambda: self.json("summary")["aux_bytes"])
        process.kill()
        process.wait()
        os.kill(command, signal.SIGINT)
        self.assertEqual(process.stdout.read(), "interrupted 1 time\n")
        self.assertIn("PSB", self.json("summary")["packets"])

    def test_what_outlives_the_command_runs_on(self):
        self.run_program(
            *RECORD,
            "sh",
            "-c",
            f"({WORKLOAD} threads 2 spin 700; sleep 0.1; echo on >out) >/dev/null 2>&1 & sleep 0.3",
        )
        self.eventually(lambda: (self.scratch / "out").exists())

    def test_a_write_error_lets_the_command_go(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))

        done = self.run_program(
            *RECORD, WORKLOAD, "spin", 500, "say", "done", status=125, preexec_fn=limit_size
        )
        self.assertEqual(done.stdout, "done\n")
        self.assertIn("PSB", self.json("summary")["packets"])

    def test_a_command_that_cannot_be_run(self):
        self.write("orphan", "#!/no/such/shell\n").chmod(0o755)
        self.run_program(*RECORD, "./orphan", status=127)
        self.assertFalse(self.path.exists())


class Source(SoftCase):
    def test_it_says_that_it_is_software(self):
        done = self.auxcap("record", "-p", "branches", "-e", "soft_pt//", "true")
        self.assertIn("made in software; times include the cost of tracing", done.stderr)
        self.assertTrue(self.json("summary")["software"])
        for perf in self.perfs():
            self.assertIn("software trace: times include the cost", perf("evlist").stdout)

    def test_psb_period_is_respected(self):
        for period in (0, 2):
            self.auxcap("record", "-qe", f"soft_pt/psb_period={period}/", WORKLOAD, "spin", 20)
            offsets = [
                packet["offset"]
                for packet in self.packets("--limit", 30000)
                if packet["name"] == "PSB"
            ]
            self.assertGreater(len(offsets), 3)
            for first, second in zip(offsets, offsets[1:]):
                self.assertIn(second - first - (2048 << period), range(100))

    def test_demo(self):
        done = self.run_program(
            "make", "-sC", TOP, "-o", AUXCAP, f"O={BUILD}", "demo", env={"PATH": os.environ["PATH"]}
        )
        self.assertRegex(
            done.stderr, r"(?s)Trace: complete.*demo.data: .* of Intel PT.*Functions by own"
        )


class Checks(CheckCase):
    machine = machine("cloud-vm")

    def test_it_is_never_a_silent_substitute(self):
        self.assertRefused("To trace in software, use -e soft_pt//")
        self.assertRefused("has no intel_pt", "-e", "intel_pt//")

    def test_branches_takes_the_best_that_there_is(self):
        for name, pmu in (
            ("skylake-laptop", "intel_pt"),
            ("juno-biglittle", "cs_etm"),
            ("amd-genoa", "soft_pt"),
        ):
            self.assertEqual(
                self.check("-p", "branches", on=machine(name))["events"][0]["pmu"], pmu
            )
        self.assertRefused("only on x86-64", "-e", "soft_pt//", on=machine("neoverse-n1"))

    def test_terms(self):
        self.assertEqual(self.config("-e", "soft_pt/psb_period=1/"), 0x1002401)
        self.assertEqual(self.config("-e", "soft_pt/noretcomp/"), 0x3002C01)
        self.assertRefused(
            "Invalid psb_period for soft_pt. Valid values are: 0-5", "-e", "soft_pt/psb_period=6/"
        )
        self.assertRefused("Invalid tsc", "-e", "soft_pt/tsc=0/")
        self.assertRefused("cannot trace the kernel", "-e", "soft_pt//k")
        self.assertRefused("no event can pause", "-e", "soft_pt//,cpu-clock/aux-action=pause/")
        self.assertRefused("cannot trace CPUs", "-e", "soft_pt//", "-a")

    def test_buffer_sizes(self):
        self.assertRefused("Invalid aux_size", "-e", "soft_pt//", "-S", "-m", ",0")
        self.assertRefused("Invalid aux_size", "-e", "soft_pt//", "-S", "-m", ",1024G")
        self.assertRefused("more than the trace buffer", "-e", "soft_pt//", "-S2M", "-m", ",1M")

    def test_it_is_listed_apart_from_sysfs(self):
        listed = self.json("list", "--machine", self.machine)
        self.assertEqual([source["name"] for source in listed["sources"]], ["soft_pt"])
        self.assertNotIn(
            "soft_pt", self.auxcap("list", "--export", "--machine", self.machine).stdout
        )
        self.assertIn(
            "3 = 16 KiB", self.auxcap("list", "soft_pt", "--machine", self.machine).stdout
        )
