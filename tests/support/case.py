"""The base of every test: a scratch folder, and ways to run auxcap and perf."""
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AUXCAP_BUILD", TOP / "build"))
AUXCAP = BUILD / "auxcap"
WORKLOAD = BUILD / "tests/workload"
MACHINES = TOP / "tests/machines"

USUAL_PERFS = ("6.1", "6.12")
ALL_PERFS = ("5.10", *USUAL_PERFS)

PACKET_LINE = re.compile(r"^\.  [0-9a-f]{8}:.*$", re.MULTILINE)

# A sanitizer's finding must not look like one of auxcap's own exit statuses.
os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = "exitcode=111"
os.environ["LSAN_OPTIONS"] = f"suppressions='{TOP}/tests/support/leaks.txt':print_suppressions=0"


def strace_environment():
    """LeakSanitizer uses ptrace, and so cannot run under strace."""
    return {**os.environ, "ASAN_OPTIONS": "detect_leaks=0:exitcode=111"}


def machine(name):
    return MACHINES / f"{name}.txt"


def packet_lines(text):
    return PACKET_LINE.findall(text)


@functools.lru_cache(maxsize=None)
def find_perfs():
    """The system's perf and those that `make deps` unpacks, by version, where they run."""
    found = {}
    unpacked = [TOP / ".cache/perf/usr/bin/perf", TOP / ".cache/old-perf/perf"]
    for path in (shutil.which("perf"), *unpacked):
        if path and Path(path).exists():
            version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
            for number in re.findall(r"version (\d+\.\d+)", version):
                found[number] = path
    return found


class Case(unittest.TestCase):
    maxDiff = 4000

    def setUp(self):
        self.scratch = Path(tempfile.mkdtemp(prefix="auxcap-test-"))
        self.addCleanup(shutil.rmtree, self.scratch)

    def write(self, name, content):
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run_program(self, *argv, status=0, **options):
        """Runs it in the scratch folder. A status of None accepts any."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options}
        done = subprocess.run(list(map(str, argv)), cwd=self.scratch, **options)
        done.stdout = (done.stdout or b"").decode(errors="backslashreplace")
        done.stderr = (done.stderr or b"").decode(errors="backslashreplace")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{argv}\n{done.stderr[-2000:]}")
        return done

    def auxcap(self, *arguments, **options):
        return self.run_program(AUXCAP, *arguments, **options)

    def json(self, command, *arguments, **options):
        document = json.loads(self.auxcap(command, "--json", *arguments, **options).stdout)
        self.assertEqual(document["version"], 1)
        return document

    def packets(self, *arguments):
        return list(map(json.loads, self.auxcap("dump", "--json", *arguments).stdout.splitlines()))

    def perfs(self, *versions):
        """A function for each perf that runs it. CI insists on every version that is wanted.

        Without versions, any perf from 6.1 on will do. AUXCAP_PERF names a perf to use instead.
        """
        wanted = versions or USUAL_PERFS
        found = {
            version: path
            for version, path in find_perfs().items()
            if (version in versions if versions else version != "5.10")
        }
        if os.environ.get("AUXCAP_PERF") and wanted[-1] == USUAL_PERFS[-1]:
            found = {"other": os.environ["AUXCAP_PERF"]}
        elif os.environ.get("CI"):
            self.assertLessEqual(set(wanted), set(found))
        if not found:
            self.skipTest(f"no perf {' or '.join(wanted)}; run `make deps`")
        environment = {**os.environ, "DEBUGINFOD_URLS": ""}
        return [
            functools.partial(self.run_program, path, env=environment) for path in found.values()
        ]

    def corpus(self, name):
        path = Path(os.environ.get("AUXCAP_CORPUS", "no-corpus")) / name
        if not path.exists():
            self.skipTest("the corpus of real captures is not there")
        return path

    def references(self, pattern):
        """The corpus's own table: each matching file, and the counts in its last column."""
        table = self.corpus("README.md").read_text()
        rows = re.findall(rf"(?m)^\| `({pattern})` .*\| ([^|]+) \|$", table)
        self.assertTrue(rows)
        for name, text in rows:
            text = re.split(r";|\. perf", text.replace('"Bad packet!"', "BAD"))[0]
            counts = re.findall(r"([A-Z][\w.*-]*) (\d+)", text)
            yield self.corpus(name), {key: int(count) for key, count in counts}

    def assertSameLines(self, ours, theirs):
        """Like assertEqual, but quick on long lists."""
        for number, (our_line, their_line) in enumerate(zip(ours, theirs)):
            self.assertEqual(our_line, their_line, f"at item {number}")
        self.assertEqual(len(ours), len(theirs))
        self.assertTrue(ours)
