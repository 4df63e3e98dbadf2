"""Usage: run.py command|vm [PATTERN...]

Runs the tests of one folder, or those whose names contain a pattern.
"""
import os
import sys
import tempfile
import unittest
from pathlib import Path


def exception_of(trace):
    """The first line after a traceback's indented lines."""
    return next((line for line in trace.splitlines()[1:] if line[:1].strip()), "")[:200]


def main(folder, *patterns):
    top = Path(__file__).resolve().parent
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns] or None
    suite = loader.discover(str(top / folder), top_level_dir=str(top))
    result = unittest.TextTestRunner(stream=sys.stdout).run(suite)

    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    traces = {
        getattr(test, "test_case", test).id(): trace
        for test, trace in result.failures + result.errors
    }
    # A log that is cut to its last lines still tells what failed.
    for name, trace in traces.items():
        print(f"failed {name}: {exception_of(trace)}")
    failed = len(traces)
    skipped = len(result.skipped)
    passed = max(result.testsRun - failed - skipped, 0)
    print(f"{folder}: {passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    # perf reads its standard input instead of perf.data if that is a pipe, as under make -j.
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    # auxcap and perf keep copies of code in ~/.debug.
    os.environ.setdefault("GOCACHE", str(Path.home() / ".cache/go-build"))
    with tempfile.TemporaryDirectory(prefix="auxcap-home-") as os.environ["HOME"]:
        sys.exit(main(*sys.argv[1:]))
