"""auxcap archive, unpacked by GNU tar and read by auxcap and perf without the original files."""
import os
import pty
import random
import re
import resource
import shutil
import subprocess
import tarfile

from command.test_build_ids import BuildCase
from support import elf, perfdata, traces
from support.case import ALL_PERFS, AUXCAP, WORKLOAD, Case


class ArchiveCase(Case):
    def archive(self, *arguments, output="run.tar.zst"):
        """Returns the members by name. Sets `packed` and `missing` from the listing."""
        self.listing = self.auxcap("archive", "-o", output, *arguments).stdout
        packed, _, missing = self.listing.partition("Missing:")
        self.packed = re.findall(r"(?m)^ +[\d.]+ \w*B  (.*)", packed)
        self.missing = re.findall(r"(?m)^  (.*\.)$", missing)
        self.run_program("zstd", "-qdf", "-o", "plain.tar", "--", output)
        with tarfile.open(self.scratch / "plain.tar") as archive:
            self.assertLessEqual({member.mode for member in archive}, {0o600, 0o700})
            return {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}

    def entry(self, build_id, name="elf"):
        return f"run/.debug/.build-id/{build_id[:1].hex()}/{build_id[1:].hex()}/{name}"


class OtherMachine(ArchiveCase, BuildCase):
    def move(self):
        """Leaves nothing but the unpacked archive."""
        for path in self.scratch.iterdir():
            if path.name != "run.tar.zst":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.run_program("tar", "xf", "run.tar.zst")

    def trace(self, *command):
        if not self.json("list")["sources"]:
            self.skipTest("this build has no soft_pt")
        self.auxcap("record", "-q", "-e", "soft_pt//", *command)

    def test_every_reading_command_finds_the_code(self):
        self.trace(self.program, "spin", 1)
        commands = (["calls"], ["report"], ["convert", "--to", "folded"], ["summary", "--json"])
        before = [self.auxcap(*command).stdout for command in commands]
        self.archive()
        self.assertEqual(
            (self.packed, self.missing), (["perf.data", str(self.program), "[vdso]"], [])
        )
        self.move()
        for command, expected in zip(commands, before):
            done = self.auxcap(*command, "run/perf.data")
            self.assertEqual(done.stderr, "")
            self.assertEqual(done.stdout.count("first_one"), expected.count("first_one"))
        self.assertIn("first_one", before[0])
        shutil.rmtree(self.scratch / "run/.debug")
        self.assertNotIn("first_one", self.auxcap("calls", "run/perf.data").stdout)

    def test_the_printed_commands_work(self):
        self.record("sh", "-c", f"./program spin 20 {self.until_cached(self.id1)}; ./v2 spin 20")
        self.program.unlink()
        self.archive()
        _, ours, theirs = self.listing.split("On the other machine:\n")[1].splitlines()
        self.move()
        self.assertEqual(ours.split(), ["auxcap", "summary", "run/perf.data"])
        self.assertEqual(self.functions("run/perf.data"), {"first_one", "other_one"})
        self.assertIn(theirs.strip(), self.auxcap("summary", "run/perf.data").stdout)
        for perf in self.perfs(*ALL_PERFS):
            text = perf(*theirs.split()[1:]).stdout
            self.assertEqual(set(re.findall(r"\w+_one", text)), {"first_one", "other_one"})

    def test_a_recording_by_perf(self):
        for perf in self.perfs("6.1"):
            options = "-o perf.data --no-bpf-event -e cpu-clock:u".split()
            perf("record", *options, self.program, "spin", 20)
        self.archive()
        self.move()
        self.assertEqual(self.functions("run/perf.data"), {"first_one"})

    def test_the_debug_file_of_a_stripped_program(self):
        self.run_program("objcopy", "--only-keep-debug", "program", "program.debug")
        self.run_program("objcopy", "-S", "--add-gnu-debuglink=program.debug", "program")
        self.record(self.program, "spin", 20)
        self.assertIn(self.entry(self.id1, "debug"), self.archive())
        self.move()
        self.assertEqual(self.functions("run/perf.data"), {"first_one"})

    def test_the_vdso_of_a_recording_without_a_cache(self):
        self.record("-N", self.program)
        (vdso_id,) = perfdata.File(self.path).mapped_ids("[vdso]")
        vdso = self.write("vdso", self.archive()[self.entry(vdso_id, "vdso")])
        self.assertEqual(elf.build_id(vdso), vdso_id)


class Contents(ArchiveCase):
    def recording(self, *files):
        """Each file is a path and the build ID that the recording claims for it."""
        builder = perfdata.intel_pt()
        for number, (path, build_id) in enumerate(files):
            builder.map(path, 0x100000 * (number + 1), 0x1000, build_id=build_id)
        builder.trace(traces.PSB)
        return self.write("perf.data", builder.as_file()).read_bytes()

    def test_only_elf_files_with_the_recorded_id_are_packed(self):
        right, wrong = elf.build_id(WORKLOAD), b"\x01" * 20
        other = self.write("other", elf.file_with_id(b"\x02" * 20, True, "<"))
        os.mkfifo(self.scratch / "fifo")
        refused = [
            (self.write("secret", "not a program" * 9), wrong),
            (other, wrong),
            (self.write("anonymous", other.read_bytes()), None),
            (self.scratch / "fifo", wrong),
            (self.scratch / "gone\x1b[2J", wrong),
            ("//anon", None),
        ]
        data = self.recording(
            (WORKLOAD, right), (self.write("twin", WORKLOAD.read_bytes()), right), *refused
        )
        self.assertEqual(
            self.archive(), {"run/perf.data": data, self.entry(right): WORKLOAD.read_bytes()}
        )
        self.assertEqual(
            {sentence.split()[0] for sentence in self.missing},
            {str(path).replace("\x1b", r"\x1b") for path, _ in refused},
        )

    def test_symfs_and_another_cache(self):
        ids = [bytes([number]) * 20 for number in (1, 2)]
        files = [elf.file_with_id(each, False, ">") for each in ids]
        self.recording(("/usr/first", ids[0]), ("/usr/second", ids[1]))
        self.write("root/usr/first", files[0])
        self.write(self.entry(ids[1]).replace("run/.debug", "cache"), files[1])
        members = self.archive("--symfs", "root", "--buildid-dir", "cache")
        self.assertEqual([members[self.entry(each)] for each in ids], files)
        self.auxcap("archive", "-o", "run.tar.zst", "--symfs", "none", status=2)

    def test_a_directory_without_its_symbolic_links(self):
        parts = {"data": self.recording(), "data.0": b"", "kcore_dir/kallsyms": b"symbols"}
        for name, content in parts.items():
            self.write(f"source/{name}", content)
        self.write("source/notes", "not a part")
        (self.scratch / "source/kcore_dir/kcore").symlink_to(self.write("secret", "secret"))
        (self.scratch / "source/kcore_dir__7").symlink_to(
            self.write("own/modules", "secret").parent
        )
        self.assertEqual(
            self.archive("source"), {f"run/perf.data/{name}": data for name, data in parts.items()}
        )
        self.assertEqual([line.count("is a symbolic link") for line in self.missing], [1, 1])

    def test_the_name_of_the_directory(self):
        self.recording()
        for output, directory in (
            ("perf.data.tar.zst", "perf-data"),
            ("it's.tzst", "it's"),
            ("x" * 240 + ".tar.zst", "x" * 240),
            ("..tar.zst", "recording"),
            ("recording", "recording.d"),
        ):
            self.assertEqual(list(self.archive(output=output)), [f"{directory}/perf.data"])
            unpack, read = self.listing.split("On the other machine:\n")[1].splitlines()[:2]
            self.run_program("sh", "-ec", f"{unpack}; {read.replace('auxcap', str(AUXCAP), 1)}")
            shutil.rmtree(self.scratch / directory)

    def test_from_a_pipe_to_a_pipe(self):
        data = self.recording()[:-5]
        done = self.run_program(
            "sh", "-c", f"{AUXCAP} archive - -o - | tar xO --zstd >copy", input=data
        )
        self.assertIn("Packed:", done.stderr)
        self.assertEqual((self.scratch / "copy").read_bytes(), data)


class Output(ArchiveCase):
    def setUp(self):
        super().setUp()
        builder = perfdata.intel_pt()
        builder.trace(traces.pt_program(1, 20000))
        self.data = self.write("perf.data", builder.as_file()).read_bytes()
        self.earlier = self.write("run.tar.zst", "earlier")

    def test_the_mode(self):
        self.earlier.chmod(0o644)
        for name in ("run.tar.zst", "new.tar.zst"):
            self.auxcap("archive", "-o", name, umask=0)
            self.assertEqual((self.scratch / name).stat().st_mode & 0o777, 0o600)

    def test_a_failure_changes_no_file(self):
        def limit_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        for arguments, options, message in (
            (["-o", "run.tar.zst"], {"preexec_fn": limit_size}, "File too large"),
            (["-o", "run.tar.zst", "none.data"], {}, "No such file"),
            (["-o", "perf.data"], {}, "would replace the recording"),
            (["-o", "/dev/full"], {}, "No space left"),
            (["-o", "-"], {"stdout": terminal}, "cannot be written to a terminal"),
        ):
            done = self.auxcap("archive", *arguments, status=1, **options)
            self.assertIn(message, done.stderr)
            self.assertEqual(done.stdout, "")
            self.assertEqual(
                {path.name: path.read_bytes() for path in self.scratch.iterdir()},
                {"perf.data": self.data, "run.tar.zst": b"earlier"},
            )
        self.assertIn("-o NAME.tar.zst", self.auxcap("archive", status=2).stderr)

    def test_a_recording_of_more_than_8_gib(self):
        size = (8 << 30) + 1
        # The noise fills zstd's input buffer, so that the headers come out at once.
        self.write("perf.data", self.data + random.Random(1).randbytes(1 << 20))
        os.truncate(self.scratch / "perf.data", size)
        script = f"{AUXCAP} archive -o - | zstd -dc"
        with subprocess.Popen(
            script, shell=True, cwd=self.scratch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as run:
            archive = tarfile.open(fileobj=run.stdout, mode="r|")
            archive.next()
            self.assertEqual(archive.next().size, size)
