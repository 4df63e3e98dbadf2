"""auxcap report and convert --to folded on sampled events."""
import collections
import os
import re
import struct

from command.test_record import RecordCase
from support import perfdata, x86
from support.case import BUILD, Case

SAMPLED = BUILD / "tests/programs/sampled"
FUNCTIONS = ("count", "add", "descend", "work")
PERIOD, CALLCHAIN, BRANCH_STACK, STACK_USER = 0x100, 0x20, 0x800, 0x2000
CONTEXT_USER = 2**64 - 512


def column(event, key):
    return {row["symbol"]: row[key] for row in event["functions"] if row[key]}


class BesidePerf(RecordCase):
    def rows(self, perf, *options):
        """For each event, the columns of the program's own functions."""
        text = perf("report", "--stdio", "-g", "none", "--no-group", "-t", ",", *options).stdout
        return [
            {
                name: [float(cell.strip(" %")) for cell in cells.split(",")]
                for cells, name in re.findall(r"(?m)^([ \d.%,]+),\[\.\] (\w+) *$", part)
                if name in FUNCTIONS
            }
            for part in text.split("# Samples: ")[1:]
        ]

    def assertAgrees(self, perf, events):
        report = self.json("report")
        ours = [report, *report["other_events"]]
        theirs = self.rows(perf, "--no-children", "-F", "sample,period,sym")
        self.assertEqual((len(ours), len(theirs)), (events, events))
        for event, rows in zip(ours, theirs):
            self.assertLessEqual({"count", "add"}, set(rows))
            samples, periods = column(event, "samples"), column(event, "period")
            self.assertEqual({n: [samples[n], periods[n]] for n in FUNCTIONS if n in samples}, rows)
        return report

    def test_own_and_total_from_call_chains(self):
        self.record("-g", "-F", 5000, SAMPLED)
        for perf in self.perfs():
            report = self.assertAgrees(perf, 1)
            (theirs,) = self.rows(perf, "--children", "-s", "sym")
            for name in FUNCTIONS:
                share = 100 * column(report, "total_period")[name] / report["period"]
                self.assertAlmostEqual(share, theirs[name][0], delta=0.006)
        self.assertEqual(report["threads"], 2)
        folded = self.auxcap("convert", "--to", "folded").stdout
        self.assertRegex(folded, r"(?m)work;(descend;){4}add \d+$")
        self.assertEqual(sum(map(int, re.findall(r"(?m) (\d+)$", folded))), report["period"])

    def test_several_events_and_a_group_that_its_leader_samples(self):
        perf = self.perfs()[-1]
        for events in (
            "cpu-clock/period=200000/u,task-clock/freq=3000/u",
            "{cpu-clock,task-clock}:uS",
        ):
            perf("record", "-NB", "--no-bpf-event", "-o", "perf.data", "-e", events, SAMPLED)
            second = self.assertAgrees(perf, 2)["other_events"][0]
            chosen = self.json("report", "--event", "task-clock")
            self.assertEqual(
                (chosen["functions"], chosen["other_events"]), (second["functions"], [])
            )
        self.assertIn("--event selects", self.auxcap("convert", "--to", "folded").stderr)
        done = self.auxcap("report", "-e", "cycles", status=1)
        self.assertRegex(done.stderr, "Its events are: cpu-clock.*, task-clock")


class Generated(Case):
    IMAGE = x86.Image({name: ["nop"] * 16 for name in ("main", "outer", "inner", "next")})

    def setUp(self):
        super().setUp()
        self.builder = perfdata.Builder(None, [])
        self.builder.sample_type |= PERIOD | CALLCHAIN
        self.builder.name_event("cycles")
        self.builder.time = 1
        image = self.IMAGE
        path = self.write("program", image.elf())
        for pid in (100, 101):
            self.builder.map(path, image.base, len(image.code), x86.PAGE, pid, image.build_id)

    def sample(self, period, *stack, rest=b"", **options):
        """The outermost function comes first. Each call is its function's last instruction."""
        ip = self.IMAGE[stack[-1]]
        chain = [CONTEXT_USER, ip, *(self.IMAGE[name] + 16 for name in stack[-2::-1])]
        self.builder.time += 1000
        fields = struct.pack(f"<{len(chain) + 2}Q", period, len(chain), *chain)
        self.builder.sample(ip, rest=fields + rest, **options)

    def report(self, *options, **how):
        self.write("perf.data", self.builder.as_file())
        return self.json("report", *options, **how)

    def folded(self, *options):
        return self.auxcap("convert", "--to", "folded", *options).stdout.splitlines()

    def add_usual_samples(self):
        self.sample(10, "main", "outer", "inner")
        self.sample(10, "main", "outer", "inner", cpu=1)
        self.sample(70, "main", "outer", "outer", tid=101)
        self.sample(5, "main", "inner")

    def test_periods_weigh_and_a_recursion_counts_once(self):
        self.add_usual_samples()
        report = self.report("--tree")
        self.assertEqual((report["event"], report["samples"], report["period"]), ("cycles", 4, 95))
        self.assertEqual(list(column(report, "samples").items()), [("outer", 1), ("inner", 3)])
        self.assertEqual(column(report, "total_period"), {"main": 95, "outer": 90, "inner": 25})
        self.assertEqual(self.json("summary")["next"], "auxcap report perf.data")
        (root,) = report["tree"]
        self.assertEqual([child["total_samples"] for child in root["children"]], [3, 1])
        self.assertRegex(self.auxcap("report").stdout, r"\n +73.7% +1 +94.7% +3  program  outer\n")
        self.assertEqual(
            self.folded(), ["main;outer;outer 70", "main;outer;inner 20", "main;inner 5"]
        )

    def test_filters(self):
        self.add_usual_samples()
        for option, value, period in (
            ("--tid", "101", 70),
            ("--cpu", "1", 10),
            ("--time", "1500ns,3500ns", 80),
            ("--function", "outer", 90),
        ):
            self.assertEqual(self.report(option, value)["period"], period, option)
        self.assertEqual(self.folded("--function", "outer", "--depth", 1), ["outer 90"])
        self.assertIn('named "next"', self.report("--function", "next", status=1)["error"])
        self.assertIn("that you selected", self.report("--tid", "7", status=1)["error"])

    def test_an_address_gets_the_code_of_its_time(self):
        self.sample(1, "main")
        other = x86.Image({"replaced": ["mov"]})
        self.builder.time += 500
        path = self.write("other", other.elf())
        self.builder.map(path, other.base, 16, x86.PAGE, build_id=other.build_id)
        self.sample(2, "main")
        self.builder.time = 1
        self.sample(4, "main")
        self.assertEqual(column(self.report(), "period"), {"main": 5, "replaced": 2})

    def test_an_lbr_call_stack_replaces_the_frame_pointers(self):
        self.builder.sample_type |= BRANCH_STACK
        self.builder.attr_words[9] = 1 << 11 | 1
        calls = [self.IMAGE["outer"] + 3, 0, 0, self.IMAGE["main"] + 3, 0, 0]
        self.sample(3, "next", "inner", rest=struct.pack("<7Q", 2, *calls))
        self.report()
        self.assertEqual(self.folded(), ["main;outer;inner 3"])

    def test_what_is_missing_is_said(self):
        self.builder.sample_type |= STACK_USER
        self.sample(1, "main", rest=bytes(8))
        self.builder.add_from_kernel(perfdata.LOST, struct.pack("<2Q", 1, 9))
        (self.scratch / "program").unlink()
        self.assertEqual(column(self.report(), "samples"), {"[program]": 1})
        warnings = self.auxcap("report", "--strict", status=3).stderr
        for text in ("1 sample has no function name", "lost 9 samples", "--call-graph dwarf"):
            self.assertIn(text, warnings)

    def test_the_running_kernel_without_a_build_id(self):
        with open("/proc/kallsyms") as lines:
            found = {name: int(address, 16) for address, _, name, *_ in map(str.split, lines)}
        if not found.get("_stext"):
            self.skipTest("the kernel's addresses are hidden")
        start, features = found["_stext"], self.builder.features
        self.builder.map("[kernel.kallsyms]_stext", start, 1 << 26, start, pid=-1)
        self.builder.sample(found["vfs_read"], rest=struct.pack("<2Q", 1, 0))
        features[perfdata.FEATURE_OSRELEASE] = self.builder.string(os.uname().release)
        self.assertNotIn("vfs_read", column(self.report(), "samples"))
        features[perfdata.FEATURE_HOSTNAME] = self.builder.string(os.uname().nodename)
        self.assertEqual(column(self.report(), "samples"), {"vfs_read": 1})
        self.assertIn("may be another build", self.auxcap("report").stderr)

    def test_a_file_without_samples(self):
        self.assertEqual(self.report()["functions"], [])
        self.assertIn("there are no samples", self.auxcap("report").stderr)
        self.assertIn("needs Arm SPE", self.auxcap("report", "--sharing", status=1).stderr)

    def test_real_recordings(self):
        """Their code is not here, so only the totals are compared."""
        perf = self.perfs()[-1]
        for name in ("callgraph-3.8.data", "i686-3.4.data"):
            path = self.corpus(f"no_aux/{name}")
            report = self.json("report", path)
            ours = {}
            for event in (report, *report["other_events"]):
                ours[event["event"]] = (event["samples"], event["period"])
            theirs = collections.defaultdict(list)
            for line in perf("script", "-i", path, "-G", "-F", "event,period").stdout.splitlines():
                theirs[line.split()[1][:-1]].append(int(line.split()[0]))
            self.assertEqual(ours, {key: (len(v), sum(v)) for key, v in theirs.items()})
