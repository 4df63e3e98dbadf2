"""Filters, probes and modes, as `check` plans them. binutils says where the functions are."""

import re

from support.case import Case, machine

FIRST = """
static __attribute__((noinline, used)) int twin(int x) { return x + 1; }
static __attribute__((noinline, used)) int hidden(int x) { return x * 3; }
int other_twin(int), from_library(int);
int handle_request(int x) { return twin(x) + hidden(x); }
int main(int count) { return handle_request(count) + other_twin(count) + from_library(count); }
"""
SECOND = """
int twin(int x) { return x - 7; }
int other_twin(int x) { return twin(x); }
"""
LIBRARY = """
static __attribute__((noinline)) int inner(int x) { return x * x; }
int from_library(int x) { return inner(x) + 1; }
"""


class Planning(Case):
    def check(self, *arguments, on="skylake-laptop", status=0):
        return self.json("check", "--machine", machine(on), *arguments, status=status)

    def refusal(self, *arguments, **options):
        problems = self.check(*arguments, status=1, **options)["problems"]
        return "\n".join(p["message"] for p in problems if p["severity"] == "error")

    def warnings(self, *arguments, **options):
        return "\n".join(
            problem["message"] for problem in self.check(*arguments, **options)["problems"]
        )


class Filters(Planning):
    def setUp(self):
        super().setUp()
        sources = [self.write("first.c", FIRST), self.write("second.c", SECOND)]
        self.run_program(
            "gcc", "-shared", "-fPIC", "-o", "libpart.so", self.write("part.c", LIBRARY)
        )
        for name, *options in (("pie", "-pie", "-fPIE"), ("fixed", "-no-pie")):
            self.run_program(
                "gcc", "-w", *options, "-o", name, *sources, "-L.", "-lpart", "-Wl,-rpath,$ORIGIN"
            )

    def places(self, name, file):
        """The file offset and size of each function of that name, in order."""
        offsets = re.findall(
            rf"<{name}> \(File Offset: (\w+)\):", self.run_program("objdump", "-dF", file).stdout
        )
        sizes = re.findall(
            rf"(?m)^\w+ (\w+) [tT] {name}$", self.run_program("nm", "-nS", file).stdout
        )
        path = str((self.scratch / file).resolve())
        return [(path, int(offset, 16), int(size, 16)) for offset, size in zip(offsets, sizes)]

    def ranges(self, *arguments, **options):
        return [
            (f["file"], int(f["start"], 16), f["size"])
            for f in self.check(*arguments, **options)["filters"]
        ]

    def test_functions_become_file_offsets(self):
        for file in ("pie", "fixed"):
            expected = self.places("handle_request", file) + self.places("hidden", file)
            self.assertEqual(len(expected), 2)
            for arguments in (
                ["--function", "handle_request", "--function", "hidden", "--", f"./{file}"],
                ["--function", f"handle_request@{file}, hidden @ {file}"],
                ["--filter", f"filter handle_request @ {file} tracestop hidden@{file}"],
                [
                    "-p",
                    self.write(
                        "p.ini", f"[record]\nfunction = handle_request@{file},hidden@{file}"
                    ),
                ],
            ):
                self.assertEqual(self.ranges(*arguments), expected)

    def test_libraries_of_the_command(self):
        for name in ("inner", "inner@libpart", "inner@libpart.so"):
            self.assertEqual(
                self.ranges("--function", name, "--", "./pie"), self.places("inner", "libpart.so")
            )
        self.assertRegex(self.ranges("--function", "qsort", "--", "./pie")[0][0], r"/libc[.-]")
        self.assertRegex(self.ranges("--binary", "libc")[0][0], r"/libc[.-]")
        self.assertIn("is an IFUNC resolver", self.refusal("--function", "strlen@libc"))

    def test_a_binary_is_all_its_code(self):
        ((_, start, size),) = self.ranges("--binary", "fixed")
        segments = self.run_program("readelf", "-lW", "fixed").stdout
        offset, length = re.search(r"LOAD +(\w+) \w+ \w+ (\w+) \w+ R E", segments).groups()
        self.assertEqual((start, size), (int(offset, 16), int(length, 16)))
        self.assertEqual(
            self.ranges("--filter", "filter * @ fixed"), self.ranges("--binary", "fixed")
        )

    def test_spans_and_numbers(self):
        ((path, start, _),), ((_, last, size),) = self.places("hidden", "pie"), self.places(
            "main", "pie"
        )
        self.assertEqual(
            self.ranges("--filter", "filter hidden / main @ pie"),
            [(path, start, last + size - start)],
        )
        self.assertEqual(
            self.ranges("--filter", "filter 0x1100/0x20@pie,filter 0xffffffff81000000 / 64"),
            [(path, 0x1100, 0x20), (None, 0xFFFFFFFF81000000, 64)],
        )
        self.assertIn("comes before", self.refusal("--filter", "filter main / hidden @ pie"))

    def test_duplicates(self):
        local, exported = self.places("twin", "pie")
        self.assertRegex(
            self.refusal("--function", "twin@pie"),
            r"2 functions named twin.*twin#1 \(local.*twin#2 \(global",
        )
        self.assertEqual(self.ranges("--function", "twin#1@pie,twin#g@pie"), [local, exported])
        self.assertEqual(self.ranges("--filter", "filter twin #2 @ pie"), [exported])

    def test_stripped(self):
        expected = self.places("from_library", "libpart.so")
        self.run_program("strip", "libpart.so")
        self.assertEqual(self.ranges("--function", "from_library@libpart.so"), expected)
        self.assertIn(
            "is stripped: install its debug symbols", self.refusal("--function", "inner@libpart.so")
        )

    def test_near_misses(self):
        self.assertIn(
            "Did you mean handle_request?",
            self.refusal("--function", "handle_reqest", "--", "./pie"),
        )
        source = self.write("m.cc", "namespace shop { int checkout(int x) { return x; } }")
        self.run_program("g++", "-shared", "-o", "m.so", source)
        self.assertIn(
            "Did you mean shop::checkout(int)?", self.refusal("--function", "checkout@m.so")
        )

    def test_what_the_pmu_cannot_take(self):
        main = "main@pie"
        self.write("a b", (self.scratch / "pie").read_bytes())
        for on, arguments, message in (
            ("broadwell", ["--function", main], "intel_pt has no address filters"),
            (
                "skylake-laptop",
                ["--function", f"{main},hidden@pie,twin#1@pie"],
                "takes 2 filters here",
            ),
            (
                "skylake-laptop",
                ["--filter", f"start {main}"],
                "Valid values are: filter, tracestop",
            ),
            ("skylake-laptop", ["--filter", "filter 0x1100@pie"], "needs a size"),
            ("skylake-laptop", ["--filter", main], "cannot read the filter"),
            ("skylake-laptop", ["--function", main, "-a"], "only when particular tasks"),
            ("skylake-laptop", ["--function", main, "--scope", "kernel"], "which is not traced"),
            ("skylake-laptop", ["--binary", "a b"], "a space or a comma"),
            ("skylake-laptop", ["--binary", "first.c"], "not an ELF file"),
            ("juno-biglittle", ["--filter", f"filter {main}, start {main}"], "cannot mix ranges"),
            (
                "juno-biglittle",
                ["--function", ",".join([main] * 5)],
                "5 pairs of comparators, and CPU 0 has 4",
            ),
            ("juno-biglittle", ["--filter", f"tracestop {main}"], "filter, start, stop"),
            ("kunpeng", ["-e", "arm_spe//", "--function", main], "arm_spe has no address filters"),
        ):
            self.assertIn(message, self.refusal(*arguments, on=on))
        filters = self.check("--filter", f"start {main} stop hidden@pie", on="juno-biglittle")[
            "filters"
        ]
        self.assertEqual([(f["kind"], f["size"]) for f in filters], [("start", 0), ("stop", 0)])

    def test_check_shows_them(self):
        ((path, start, size),) = self.places("main", "pie")
        text = self.auxcap(
            "check",
            "--machine",
            machine("skylake-laptop"),
            "-e",
            "intel_pt//u",
            "--function",
            "main@pie",
        ).stdout
        self.assertIn(f"filter main: {size} bytes from {start:#x} in {path}", text)


class Modes(Planning):
    def test_spellings_of_a_snapshot(self):
        for arguments, ring, size in (
            (["-S"], 4 << 20, 4 << 20),
            (["-p", "flight-recorder"], 4 << 20, 4 << 20),
            (["--split"], 4 << 20, 4 << 20),
            (["-S100K"], 128 << 10, 100 << 10),
            (["--snapshot=e1M", "-m", ",8M"], 8 << 20, 1 << 20),
        ):
            plan = self.check(*arguments)
            self.assertEqual(
                (plan["mode"], plan["buffers"]["aux_size"], plan["snapshot_size"]),
                ("snapshot", ring, size),
            )
        self.assertEqual(self.check("-p", "flight-recorder", "--mode", "full")["mode"], "full")

    def test_too_small_for_the_sync_period(self):
        self.assertIn(
            "may hold no sync point, because sync points are 16 KiB apart", self.warnings("-S16K")
        )
        self.assertNotIn("sync point", self.warnings("-S17K"))
        self.assertNotIn("sync point", self.warnings("-S8K", on="broadwell"))

    def test_hybrid_cpus(self):
        def planned(*arguments):
            events = self.check("-e", "cycles:u", *arguments, on="alderlake-hybrid")["events"]
            return [
                (e["pmu"], int(e["config"], 16) >> 32, e["cpus"])
                for e in events
                if e["role"] == "sample"
            ]

        pmus = self.json("list", "--machine", machine("alderlake-hybrid"))["pmus"]
        cores = {pmu["name"]: pmu for pmu in pmus if pmu["core"]}
        self.assertEqual(
            sorted(planned("-a")),
            sorted((name, pmu["type"], pmu["cpus"]) for name, pmu in cores.items()),
        )
        self.assertEqual(planned("-C", "1"), [("cpu_core", cores["cpu_core"]["type"], "1")])

    def test_refusals(self):
        ptt = ["-e", "hisi_ptt/filter=0x80001,type=1/"]
        for on, arguments, message in (
            ("kunpeng", ["-p", "pmcu", "-S"], "cannot overwrite the buffer"),
            ("kunpeng", [*ptt, "--pid", "1"], "traces a device and cannot follow a task"),
            (
                "kunpeng",
                ["-e", "arm_spe//", "-e", "cpu-clock", "--aux-sample"],
                "cannot copy its trace",
            ),
            ("kunpeng", ["-e", "arm_spe/aux-action=start-paused/"], "arm_spe cannot pause"),
            ("geminilake-atom", ["-e", "intel_bts//", "-a"], "cannot trace CPUs"),
            ("broadwell", ["--per-thread", "-C", "0"], "cannot trace CPUs"),
            ("broadwell", ["-a", "--pid", "1"], "exclude each other"),
            ("broadwell", ["--pid", "one"], "is not a process or thread ID"),
            ("broadwell", ["--aux-sample"], "needs an event whose samples"),
            ("broadwell", ["-e", "intel_pt//,cpu-clock", "--aux-sample=64K"], "up to 60 KiB"),
            (
                "broadwell",
                ["-e", "intel_pt/aux-action=pause/"],
                "start-paused belongs on the trace",
            ),
            ("broadwell", ["-S8M", "-m", ",4M"], "more than the trace buffer's 4 MiB"),
            ("broadwell", ["-e", "cpu-clock", "-S"], "needs a trace"),
            ("broadwell", ["--slower-than", "5ms"], "needs a function"),
            ("broadwell", ["--slower-than", "5"], "a time with a unit"),
            ("broadwell", ["-D", "-1"], "Add --control"),
            ("broadwell", ["--control", "ctl"], "fifo:CTL[,ACK]"),
            ("broadwell", ["--duration", "99999999999h"], "needs seconds"),
        ):
            self.assertIn(message, self.refusal(*arguments, on=on))

    def test_a_profile_has_every_mode(self):
        flags = [
            "--pid",
            "7",
            "--pid",
            "8",
            "-D",
            "1.5s",
            "--duration",
            "2min",
            "--max-size",
            "1G",
            "-Se1M",
            "--split",
        ]
        on = ["check", "--machine", machine("broadwell"), "-e", "intel_pt//"]
        profile = self.write("all.ini", self.auxcap(*on, *flags, "--emit-profile").stdout)
        text = self.auxcap(*on, *flags).stdout
        self.assertEqual(self.auxcap(*on, "-p", profile).stdout, text)
        for part in (
            "process 7,8",
            "after: 1.5 s",
            "after: 120 s",
            "at: 1 GiB",
            "1 MiB of each buffer, each snapshot in its own file",
        ):
            self.assertIn(part, text)
