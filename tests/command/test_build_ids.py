"""The build IDs that record stores, and the copies that it keeps in ~/.debug."""
import collections
import json
import os
import re
import resource
import shlex
import subprocess

from command.test_record import RecordCase
from support import elf, perfdata
from support.case import ALL_PERFS, AUXCAP, WORKLOAD, strace_environment


class BuildCase(RecordCase):
    """v1 and v2 are two builds, which spend their time in first_one() and other_one()."""

    def setUp(self):
        super().setUp()
        self.scratch = self.scratch.resolve()
        self.addCleanup(os.environ.update, HOME=os.environ["HOME"])
        self.home = self.scratch / "home"
        self.home.mkdir()
        os.environ["HOME"] = str(self.home)
        self.v1 = self.install("v1", elf.other_build(WORKLOAD, "busy_loop", "first_one"))
        self.v2 = self.install("v2", elf.other_build(WORKLOAD, "busy_loop", "other_one"))
        self.id1, self.id2 = elf.build_id(self.v1), elf.build_id(self.v2)
        self.program = self.install("program", self.v1.read_bytes())

    def install(self, name, content):
        path = self.write(name, content)
        path.chmod(0o755)
        return path

    def cached(self, build_id):
        return self.home / f".debug/.build-id/{build_id[:1].hex()}/{build_id[1:].hex()}/elf"

    def until_cached(self, build_id):
        """A step of the workload that keeps it running until auxcap has copied it."""
        return f"await {self.cached(build_id)}"

    def functions(self, path="perf.data"):
        return set(re.findall(r"first_one|other_one", json.dumps(self.json("summary", path))))

    def assertFunctions(self, *expected, versions=ALL_PERFS, path="perf.data"):
        self.assertEqual(self.functions(path), set(expected))
        for perf in self.perfs(*versions):
            text = perf("script", "-i", path, "-F", "ip,sym").stdout
            self.assertEqual(set(re.findall(r"first_one|other_one", text)), set(expected))


class Identification(BuildCase):
    def both_builds(self, replace):
        first = f"./program spin 20 {self.until_cached(self.id1)}"
        return ["sh", "-c", f"{first}; {replace}; ./program spin 20"]

    def assertBothBuildsDecode(self):
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id1, self.id2])
        self.assertFunctions("first_one", "other_one")
        for perf in self.perfs(*ALL_PERFS):
            threads = collections.defaultdict(set)
            for pid, name in re.findall(
                r"(\d+) +\w+ (\w+_one)", perf("script", "-Fpid,ip,sym").stdout
            ):
                threads[pid].add(name)
            self.assertEqual(list(threads.values()), [{"first_one"}, {"other_one"}])

    def test_a_program_that_is_overwritten(self):
        self.record(*self.both_builds("cp v2 program"))
        self.assertBothBuildsDecode()

    def test_a_program_that_is_replaced(self):
        self.record(*self.both_builds("cp v2 new; mv new program"))
        self.assertBothBuildsDecode()

    def test_a_program_that_is_replaced_after_it_ran(self):
        self.record("sh", "-c", f"./program spin 20 {self.until_cached(self.id1)}; cp v2 program")
        self.assertFunctions("first_one")

    def test_a_container_with_another_file_at_the_path(self):
        run = f"./program spin 20 {self.until_cached(self.id2)}"
        self.record(*self.in_namespace(f"mount --bind v2 program && {run}"))
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id2])
        self.assertFunctions("other_one")

    def test_a_short_program_in_a_container_that_lives_on(self):
        wait = f"./v1 {self.until_cached(self.id2)}"
        self.record(*self.in_namespace(f"mount --bind v2 program && ./program spin 5; {wait}"))
        self.assertFunctions("other_one")

    def test_a_chroot_whose_code_cannot_be_copied(self):
        self.install(f"root{self.program}", self.v2.read_bytes())
        self.record("-N", *self.in_namespace(f"exec /usr/sbin/chroot root {self.program} spin 20"))
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id2])
        self.assertFunctions()

    def attach(self, *command, then=lambda: None):
        with subprocess.Popen(
            list(map(str, command)), cwd=self.scratch, stdout=subprocess.PIPE
        ) as process:
            try:
                process.stdout.readline()
                then()
                self.record("--pid", process.pid, "--duration", "100ms")
            finally:
                process.kill()

    def test_attaching_to_a_program_that_was_replaced(self):
        steps = ["say", "ready", "spin", 60000]
        self.attach(self.program, *steps, then=lambda: self.v2.rename(self.program))
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program (deleted)"), [self.id1])
        self.assertFunctions("first_one")

    def test_attaching_to_a_container(self):
        self.attach(
            *self.in_namespace("mount --bind v2 program && exec ./program say ready spin 60000")
        )
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id2])
        self.assertFunctions("other_one")

    def test_soft_pt(self):
        if not self.json("list")["sources"]:
            self.skipTest("this build has no soft_pt")
        script = f"./program {self.until_cached(self.id1)}; cp v2 program; ./program"
        self.auxcap("record", "-e", "soft_pt//", "sh", "-c", script)
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id1, self.id2])

    def test_a_pipe(self):
        with open(self.scratch / "piped", "wb") as file:
            self.record("-o", "-", self.program, "spin", 20, stdout=file)
        self.program.write_bytes(self.v2.read_bytes())
        self.assertFunctions("first_one", path="piped", versions=())

    def test_a_killed_recorder(self):
        first, last = self.until_cached(self.id1), self.until_cached(self.id2)
        self.record("sh", "-c", f"./program {first}; ./v2 {last}; kill -9 $PPID", status=-9)
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id1])


class WithoutBuildId(BuildCase):
    def setUp(self):
        super().setUp()
        for path in (self.v1, self.v2, self.program):
            # As in a real rebuild, the sizes differ.
            padding = ["--add-symbol", "added=0"] if path == self.v2 else []
            self.run_program("objcopy", "-R", ".note.gnu.build-id", *padding, path)

    def trace(self, *command):
        if not self.json("list")["sources"]:
            self.skipTest("this build has no soft_pt")
        self.auxcap("record", "-q", "-e", "soft_pt//", *command)

    def functions(self, *options):
        return set(
            re.findall(r"first_one|other_one", self.auxcap("report", "--json", *options).stdout)
        )

    def test_the_file_at_the_path_is_used_until_it_is_rebuilt(self):
        self.trace(self.program, "spin", 1)
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [None])
        self.assertEqual(self.functions(), {"first_one"})
        self.program.write_bytes(self.v2.read_bytes())
        self.assertEqual(self.functions(), set())

    def test_of_two_builds_only_the_build_that_is_there_decodes(self):
        self.trace("sh", "-c", "./program spin 1; cp v2 program; ./program")
        self.assertEqual(self.functions(), set())
        self.program.write_bytes(self.v1.read_bytes())
        self.assertEqual(self.functions(), {"first_one"})

    def test_a_containers_file_comes_from_symfs_and_not_from_the_host(self):
        self.trace(*self.in_namespace("mount --bind v2 program && ./program spin 1"))
        self.assertEqual(self.functions(), set())
        self.install(f"root{self.program}", self.v2.read_bytes())
        self.assertEqual(self.functions("--symfs", "root"), {"other_one"})

    def test_a_file_that_was_replaced_unseen_is_marked_as_lost(self):
        self.record("sh", "-c", "kill -STOP $PPID; ./program; mv v2 program; kill -CONT $PPID")
        records = perfdata.File(self.path).of_type(perfdata.MMAP2)
        (body,) = [record.body for record in records if b"/program\0" in record.body]
        self.assertEqual(body[52:56], b"\xff" * 4)


class OldKernel(BuildCase):
    """strace refuses attr.build_id, as Linux does before 5.12."""

    def strace(self, options, arguments):
        """Returns for each perf_event_open() whether it asked for build IDs."""
        strace = ["strace", "-v", "-o", "calls", "-e", "trace=perf_event_open", *options]
        environment = strace_environment()
        self.run_program(
            *strace, AUXCAP, "record", "-e", "cpu-clock:u", *arguments, env=environment
        )
        calls = re.findall(r"(?m)^perf_event_open.*", (self.scratch / "calls").read_text())
        return ["build_id=1" in call for call in calls]

    def record(self, *arguments):
        number = self.strace([], ["true"]).index(True) + 1
        refusal = f"inject=perf_event_open:error=EINVAL:when={number}"
        self.assertEqual(self.strace(["-e", refusal], arguments).count(True), 1)

    def test_each_file_is_opened_when_it_is_mapped(self):
        runs = [f"./program spin 20 {self.until_cached(each)}" for each in (self.id1, self.id2)]
        self.record("sh", "-c", "; cp v2 program; ".join(runs))
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id1, self.id2])
        self.assertFunctions("first_one", "other_one")

    def test_a_file_that_changed_unseen_gets_no_id(self):
        hidden_runs = [
            "./program; cp v2 program",
            "./program; cp v2 new; mv new program",
            "./program; rm program; cp v2 program",
            shlex.join(self.in_namespace("mount --bind v2 program && ./program")),
        ]
        for script in hidden_runs:
            self.install("program", self.v1.read_bytes())
            self.record("sh", "-c", f"kill -STOP $PPID; {script}; kill -CONT $PPID")
            file = perfdata.File(self.path)
            self.assertEqual(file.mapped_ids("/program"), [None], script)
            self.assertNotIn(str(self.program), dict(file.listed_ids()))

    def test_an_unchanged_file_gets_its_id_after_the_process_has_gone(self):
        self.record("sh", "-c", "kill -STOP $PPID; ./program; kill -CONT $PPID")
        self.assertEqual(perfdata.File(self.path).mapped_ids("/program"), [self.id1])


class Cache(BuildCase):
    def test_overwriting_a_program_leaves_its_copy_alone(self):
        self.record(self.program, "spin", 20)
        self.program.write_bytes(self.v2.read_bytes())
        self.assertEqual(self.cached(self.id1).read_bytes(), self.v1.read_bytes())
        self.assertFunctions("first_one")

    def test_a_bad_entry_is_replaced(self):
        self.record(self.program)
        entry, good = self.cached(self.id1), self.v1.read_bytes()
        for bad in (self.v2.read_bytes(), good[:-1], good[:4096], b"", bytes(len(good))):
            entry.write_bytes(bad)
            self.record(self.program)
            self.assertEqual(entry.read_bytes(), good)
        self.assertEqual(os.listdir(entry.parent), ["elf"])

    def test_a_sound_entry_is_not_copied_again(self):
        self.record(self.program)
        inode = self.cached(self.id1).stat().st_ino
        self.record(self.program)
        self.assertEqual(self.cached(self.id1).stat().st_ino, inode)

    def test_perfs_hard_link_becomes_a_copy(self):
        for perf in self.perfs("6.1"):
            perf("buildid-cache", "-a", self.program)
        self.assertEqual(self.program.stat().st_nlink, 2)
        self.record(self.program)
        self.assertEqual(self.program.stat().st_nlink, 1)
        self.assertEqual(self.cached(self.id1).read_bytes(), self.v1.read_bytes())

    def test_the_copy_with_symbols_wins(self):
        self.run_program("strip", "-o", "stripped", self.v1)
        for program in ("./stripped", "./v1", "./stripped"):
            self.record(program)
        self.assertEqual(self.cached(self.id1).read_bytes(), self.v1.read_bytes())

    def test_a_copy_that_fails_leaves_no_entry(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

        done = self.record(self.program, preexec_fn=limit_size)
        self.assertIn("cannot copy the traced code to ~/.debug: File too large", done.stderr)
        self.assertEqual(os.listdir(self.cached(self.id1).parent), [])

    def test_the_copies_leave_half_of_a_small_disk(self):
        record = f"{AUXCAP} record -e cpu-clock:u"
        size = 5 * self.v1.stat().st_size // 2
        script = f"""
            mount -t tmpfs -o size={size} none home &&
            {record} ./v1 && {record} ./v2 && {record} ./v1
            find home -name elf -size {self.v1.stat().st_size}c | wc -l
        """
        done = self.run_program(*self.in_namespace(script))
        self.assertEqual(done.stderr.count("the traced code to ~/.debug: No space left"), 1)
        self.assertEqual(done.stdout, "1\n")
