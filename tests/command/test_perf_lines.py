"""Command lines that were written for perf record."""
import os
import re
import shlex
import subprocess
import time

from support.case import WORKLOAD, machine
from support.checking import CheckCase, parse_attrs

ATOM = "geminilake-atom"
SKYLAKE = "skylake-laptop"
N1 = "neoverse-n1"
JUNO = "juno-biglittle"
NEWEST_PT = "newest"  # a CPU with Event Trace and TNT disabling

# The arguments of each AUX example in perf-intel-pt(1), perf-arm-spe(1), perf's intel-bts.txt and
# the kernel's pages on CoreSight and PTT, as of Linux 6.12. With each come a machine, and the
# trace's config, followed by other parts of the plan as "KEY=VALUE", or the error.
EXAMPLES = [
    (SKYLAKE, "-e intel_pt//", "0x300e601"),
    (SKYLAKE, "-e intel_pt//u ls", "0x300e601 scope=user"),
    (SKYLAKE, "-e intel_pt//u ./sort 3000", "0x300e601 target=command"),
    (SKYLAKE, "-vv -e intel_pt//u uname", "0x300e601"),
    (SKYLAKE, "-o pt_ls --kcore -e intel_pt// -- ls", "0x300e601 scope=both"),
    (SKYLAKE, "--kcore -e intel_pt/cyc/ -- ./tsc_msrs_test", "0x300e603"),
    (SKYLAKE, "-e intel_pt/tsc,noretcomp=0/", "0x300e601"),
    (SKYLAKE, "-e intel_pt/tsc=1,noretcomp=0/", "0x300e601"),
    (SKYLAKE, "-e intel_pt/noretcomp=0/", "0x300e601"),
    (SKYLAKE, "-e intel_pt/tsc=0/", "0x300e201"),
    (SKYLAKE, "-e intel_pt/config=0x400/", "0x400"),
    (SKYLAKE, "-e intel_pt/psb_period=15/u uname", "Valid values are: 0-5"),
    (SKYLAKE, "-e intel_pt/mtc_period=15/u uname", "Valid values are: 0,3,6,9"),
    (SKYLAKE, "-e intel_pt/cyc,cyc_thresh=15/u uname", "Valid values are: 0-13"),
    (NEWEST_PT, "-e intel_pt/event/u uname", "0x8300e601"),
    (NEWEST_PT, "-e intel_pt/notnt/u uname", "0x8000000300e601"),
    (ATOM, "-e intel_pt/ptw/u ./eg_ptw 0x1234567890abcdef", "0x300f601"),
    (SKYLAKE, "-v -e intel_pt//u -S ./loopy 1000000000", "0x300e601 mode=snapshot"),
    (SKYLAKE, "--control fifo:c,a -S -e intel_pt//u -- sleep 60", "0x300e601 mode=snapshot"),
    (SKYLAKE, "--aux-sample -e '{intel_pt//u,branch-misses:u}' -- ls", "0xe601 mode=samples"),
    (SKYLAKE, "--aux-sample -e intel_pt//u -e branch-misses:u", "0xe601 mode=samples"),
    (SKYLAKE, "-e '{intel_pt//u,branch-misses/aux-sample-size=8192/u}'", "0xe601 mode=samples"),
    (SKYLAKE, "-e intel_pt//u -e branch-misses/aux-sample-size=8192/u", "0xe601 mode=samples"),
    (
        SKYLAKE,
        "-e intel_pt//u --filter 'filter * @/bin/ls' -e branch-misses/aux-sample-size=8192/u -- ls",
        "0xe601 mode=samples",
    ),
    (ATOM, "-c 10000 -e '{intel_pt/branch=0/,cycles/aux-output/ppp}' uname", "0x300c601"),
    (SKYLAKE, "--kcore -e intel_pt/cyc=1/k -p 16998", "0x300e603 scope=kernel target=processes"),
    (SKYLAKE, "--kcore -e intel_pt/tsc=0,mtc=0,cyc=1/k -p 1430 --per-thread", "0x300e003"),
    (SKYLAKE, "-o host.data -m,64M --kcore -a -e intel_pt/cyc/", "0x300e603 target=all"),
    (
        SKYLAKE,
        "-o guest.data --sample-identifier --buildid-all --switch-events --kcore -a -e dummy",
        "0x9 target=all",
    ),
    (ATOM, "--per-thread -e intel_bts//", "0x0 pmu=intel_bts"),
    (N1, "-e arm_spe// -- ./mybench", "0x1 pmu=arm_spe_0"),
    (N1, "-e arm_spe/event_filter=2/ -- ./mybench", "0x1 config1=0x2"),
    (N1, "-e arm_spe/event_filter=0x80/ -- ./mybench", "0x1 config1=0x80"),
    (JUNO, "-e cs_etm//u testbinary", "0x10004000"),
    (JUNO, "-e cs_etm/@tmc_etr0/u --per-thread taskset -c 2 ./sort", "0x0 config2=0xa6509eae"),
    ("armv9-ete-trbe", "-e cs_etm/contextid1,contextid2/u -- vm", "0xc010"),
    (JUNO, "-e cs_etm/autofdo/ myapp", "0x10004000 config2=0xa7c3dddd00000000"),
    (JUNO, "-e cs_etm/autofdo/u --per-thread myapp", "0x0 config2=0xa7c3dddd00000000"),
    (JUNO, "-e cs_etm/autofdo,preset=1/u --per-thread myapp", "0x1"),
    (
        "kunpeng",
        "-e hisi_ptt0_2/filter=0x80001,type=1,direction=1,format=1/ -- sleep 5",
        "0x101180001",
    ),
]


class Manuals(CheckCase):
    def test_every_aux_example(self):
        newest = self.edited(("event_trace:0", "event_trace:1"), ("tnt_disable:0", "tnt_disable:1"))
        for name, line, expected in EXAMPLES:
            with self.subTest(line):
                on = newest if name == NEWEST_PT else machine(name)
                if not expected.startswith("0x"):
                    self.assertRefused(expected, *shlex.split(line), on=on)
                    continue
                plan = self.check(*shlex.split(line), on=on)
                wanted = dict(part.split("=") for part in f"config={expected}".split())
                found = {**plan, **plan["events"][0]}
                self.assertEqual({key: found[key] for key in wanted}, wanted)


class Refusals(CheckCase):
    def test_every_option_of_perf_record_is_taken_or_has_an_alternative(self):
        ours = set(
            re.findall(
                r"--?[\w-]+",
                " ".join(
                    re.findall(r"(?m)^ +((?:-\w, )?--[\w-]+)", self.auxcap("record", "-h").stdout)
                ),
            )
        )
        theirs = set()
        for perf in self.perfs():
            done = perf("record", "-h", status=None)
            for pair in re.findall(r"(?m)^ +(?:(-\w),? )?(--[\w-]+)?", done.stdout + done.stderr):
                theirs.update(filter(None, pair))
        self.assertGreater(len(theirs), 90)
        for option in sorted(theirs - ours):
            done = self.auxcap("record", option, "true", status=125)
            self.assertRegex(done.stderr, f"{option} is an option of perf record .*\\. [A-Z]")

    def test_check_takes_every_option_of_record(self):
        record, check = (
            set(re.findall(r"(?m)^ +((?:-\w, )?--[\w-]+)", self.auxcap(command, "-h").stdout))
            for command in ("record", "check")
        )
        self.assertEqual(record - check, set())
        self.assertRefused("cannot be used with -o -", "-o", "-", "--split")
        for word in ("timing", "mine.ini"):
            self.assertIn("To name a profile, use -p", self.auxcap("check", word, status=2).stderr)

    def test_each_gets_one_true_message(self):
        for line, message in {
            "-e sched:sched_switch": "is a tracepoint",
            "-e syscalls:sys_enter_* -e intel_pt//u": "is a tracepoint",
            "-e mem:0x1000/8:w": "is a breakpoint event",
            "-e cycles/max-stack=4/": "perf's term max-stack. Use --call-graph fp,DEPTH",
            "-e intel_pt/no-inherit/": "perf's term no-inherit. Use --per-thread",
            "-e cycles:uD": "perf's modifier D",
            "-e cpu/event=1/S": "perf's modifier S",
            "-e cycles --call-graph dwarf": "for dwarf, use perf record",
            "-e cpu-clock --call-graph lbr": "Use fp",
            "-e {cycles,intel_pt//}": "must be the leader",
            "-e intel_pt// -k mono": "cannot be converted to another clock",
            "-e cycles -k 99": "needs monotonic",
            "--switch-output=10M": "send SIGUSR2 from a script",
            "-e intel_pt/aux-output/": "applies to a sampled event",
            "-e intel_pt//,cycles/aux-output/": "needs a PEBS event",
            "-e cycles/aux-sample-size=512/": "needs a trace",
            "-e intel_pt//,cycles/aux-sample-size=65536/": "up to 60 KiB",
            "-S -e intel_pt//,cycles/aux-sample-size=512/": "exclude each other",
            f"--filter 'filter .* @ {WORKLOAD}'": '"filter * @ FILE", or use --binary',
        }.items():
            with self.subTest(line):
                self.assertRefused(message, *shlex.split(line))
        self.assertRefused(
            "cannot hold the samples", "-e", "intel_bts//,cycles/aux-output/p", on=machine(ATOM)
        )

    def test_a_tracepoint_on_this_machine(self):
        done = self.auxcap("record", "-e", "sched:sched_switch", "true", status=125)
        self.assertRegex(done.stderr, r"^-e: error: sched:sched_switch is a tracepoint.*\n$")


class Attrs(CheckCase):
    """Settings that need a hardware PMU, and so can be checked only in the attr."""

    def test_lbr_call_stacks(self):
        attr = self.attrs("-e", "cycles:u", "--call-graph", "lbr", "-g")["cycles:u"]
        self.assertLessEqual({"CALLCHAIN", "BRANCH_STACK"}, set(attr["sample_type"].split("|")))
        self.assertEqual(attr["branch_sample_type"], "USER|CALL_STACK|NO_FLAGS|NO_CYCLES|HW_INDEX")
        self.assertWarned("from frame pointers", "-e", "cycles:k", "--call-graph", "lbr")

    def test_aux_output_and_aux_sample_size(self):
        events = "intel_pt//u,cycles/aux-output,name=a/pp,cs/name=b/,cs/aux-sample-size=512,name=c/"
        for options, size in (([], None), (["--aux-sample=2K"], "2048")):
            attrs = self.attrs("-e", events, *options)
            self.assertEqual(
                [
                    (attrs[name].get("aux_output"), attrs[name].get("aux_sample_size"))
                    for name in "abc"
                ],
                [("1", None), (None, size), (None, "512")],
            )

    def test_the_most_precise_level(self):
        for name, level in ((SKYLAKE, "3"), (N1, None)):
            attr, *_ = self.attrs("-e", "cycles:P", on=machine(name)).values()
            self.assertEqual(attr.get("precise_ip"), level)

    def test_a_hybrid_cpu_gets_a_group_for_each_kind_of_core(self):
        on = machine("alderlake-hybrid")
        text = self.auxcap("check", "--machine", on, "-e", "{cycles,instructions}:u").stdout
        self.assertEqual(
            re.findall(r"(?m)^  (\S+) \(sample\): user(?:, in the group of (\S+),)?", text),
            [
                ("cpu_atom/cycles:u/", ""),
                ("cpu_atom/instructions:u/", "cpu_atom/cycles:u/"),
                ("cpu_core/cycles:u/", ""),
                ("cpu_core/instructions:u/", "cpu_core/cycles:u/"),
            ],
        )
        event, _ = self.check("-e", "cpu_atom/cycles/u", on=on)["events"]
        self.assertEqual(
            (event["type"], event["config"], event["cpus"]), (0, "0xa00000000", "16-23")
        )

    def test_a_profile_keeps_groups_and_options(self):
        line = ("-e", "{cycles/period=9/P,cs:k}:u,cs", "-dW", "-k1", "--call-graph=fp,9", "-Fmax")
        text = self.auxcap("check", "--emit-profile", "--machine", self.machine, *line).stdout
        plan = self.auxcap("check", "-v", "--machine", self.machine, *line).stdout
        self.assertIn("in the group of cycles/period=9/uppp", plan)
        path = self.write("p.ini", text)
        self.assertEqual(
            self.auxcap("check", "-v", "--machine", self.machine, "-p", path).stdout, plan
        )


class Recorded(CheckCase):
    """Each option is checked by reading the recording with perf."""

    def setUp(self):
        super().setUp()
        if self.auxcap("check", "-e", "cpu-clock:u", status=None).returncode:
            self.skipTest("perf events are not allowed here")

    def record(self, line, *steps):
        return self.auxcap("record", "-N", *shlex.split(line), WORKLOAD, *(steps or ("spin", 30)))

    def outputs(self, *arguments):
        return [perf(*arguments).stdout for perf in self.perfs()]

    def test_verbose_shows_the_attr_that_perf_finds_in_the_file(self):
        done = self.record("-v -dW -k raw --sample-cpu --call-graph fp,5 -e cpu-clock:uP -c 99999")
        ours = parse_attrs(done.stderr)["cpu-clock:uppp"]
        for text in self.outputs("evlist", "-v"):
            line = text.splitlines()[0].replace("{ sample_period, sample_freq }", "sample_period")
            theirs = dict(re.findall(r"(\w+): ([\w|]+)", line.split(": ", 1)[1]))
            # The file has the smallest attr that old perf reads. Only a newer perf shows a 0.
            for attr in (ours, theirs):
                for key in ("size", "read_format", "config"):
                    attr.pop(key, None)
                attr["sample_type"] = "|".join(sorted(attr["sample_type"].split("|")))
            self.assertEqual(ours, theirs)

    def test_data_addresses_are_resolved(self):
        self.record("-d -e page-faults:u -c 1")
        for text in self.outputs("report", "--stdio", "--mem-mode", "--sort", "dso_daddr"):
            self.assertIn(WORKLOAD.name, text)
        for text in self.outputs("script", "-F", "addr", "--show-mmap-events"):
            self.assertRegex(text, rf"MMAP2 .* rw-p {WORKLOAD}\n")

    def test_data_mappings_of_a_running_process(self):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdin.write(b"started\n")
            process.stdin.flush()
            process.stdout.readline()
            for option, expected in (("-d", True), ("-q", False)):
                self.auxcap("record", "-N", option, "-e", "cs:u", "-p", process.pid, "true")
                for text in self.outputs("script", "--show-mmap-events"):
                    self.assertIn("r-xp", text)
                    self.assertEqual("rw-p [stack]" in text, expected)

    def test_weights_and_cpus(self):
        self.record("-W --sample-cpu --per-thread -e cpu-clock:u")
        for text in self.outputs("script", "-F", "cpu,weight"):
            self.assertRegex(text, r"^(\[\d+\] +0\s*\n)+$")

    def test_physical_addresses(self):
        if self.auxcap("check", "-e", "cs:k", status=None).returncode:
            self.skipTest("physical addresses need the right to trace the kernel")
        self.record("-d --phys-data -e page-faults:u -c 1")
        for text in self.outputs("script", "-F", "phys_addr"):
            self.assertRegex(text, "[1-9a-f]")

    def test_clocks(self):
        for name, clock in (
            ("CLOCK_MONOTONIC", time.CLOCK_MONOTONIC),
            ("real", time.CLOCK_REALTIME),
        ):
            start = time.clock_gettime(clock)
            self.record(f"-k {name} -e cpu-clock:u")
            end = time.clock_gettime(clock)
            for text in self.outputs("script", "-F", "time"):
                times = [float(line.strip(" :")) for line in text.splitlines()]
                self.assertTrue(start <= min(times) <= max(times) <= end)
            for text in self.outputs("script", "-F", "tod"):
                stamp = time.mktime(time.strptime(text.split(".")[0].strip(), "%Y-%m-%d %H:%M:%S"))
                self.assertLessEqual(
                    abs(time.time() - stamp), time.clock_gettime(clock) - start + 2
                )

    def test_call_graph_by_event(self):
        self.record("-g -e \"cpu-clock/call-graph=no,name='a,b/c'/u,task-clock/name=deep/u\"")
        for text in self.outputs("evlist", "-v"):
            lines = dict(line.split(": ", 1) for line in text.splitlines())
            self.assertEqual([name for name in lines if "CALLCHAIN" in lines[name]], ["deep"])
            self.assertIn("a,b/c", lines)
        for text in self.outputs("script", "-F", "event,ip,sym"):
            self.assertRegex(text, r"deep: *\n\t +[0-9a-f]+ \w+\n")

    def test_a_group_with_a_modifier(self):
        self.record("-e '{cpu-clock,page-faults/period=1/}:u,task-clock:u'")
        for text in self.outputs("evlist", "-g"):
            self.assertEqual(
                text.split()[:2], ["{cpu-clock:u,page-faults/period=1/u}", "task-clock:u"]
            )
        for text in self.outputs("script", "-F", "event"):
            self.assertEqual(len(set(text.split())), 3)

    def test_options_that_are_always_on(self):
        self.record("--sample-identifier --no-bpf-event --buildid-all -e cs:u -c 99999")
        for text in self.outputs("evlist", "-v"):
            self.assertEqual(text.count("IDENTIFIER"), 2)
            self.assertNotIn("bpf_event", text)
        for text in self.outputs("buildid-list"):
            self.assertIn(str(WORKLOAD), text)  # although it has no samples

    def test_no_build_ids(self):
        environment = {**os.environ, "HOME": str(self.scratch)}
        self.auxcap("record", "-Be", "cpu-clock:u", WORKLOAD, "spin", 30, env=environment)
        self.assertFalse((self.scratch / ".debug").exists())
        for text in self.outputs("report", "--header-only"):
            self.assertRegex(text, "missing features:.* BUILD_ID")
        for text in self.outputs("script", "--show-mmap-events"):
            self.assertNotRegex(text, "<[0-9a-f]{16}")
            self.assertIn("busy_loop", text)
