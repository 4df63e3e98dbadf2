"""Usage: run.py command|vm [PATTERN...]

Runs the tests of one folder, or those whose names contain a pattern.
"""
import os
import sys
import tempfile
import unittest
from pathlib import Path


def main(folder, *patterns):
    top = Path(__file__).resolve().parent
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns] or None
    suite = loader.discover(str(top / folder), top_level_dir=str(top))
    result = unittest.TextTestRunner(stream=sys.stdout).run(suite)

    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    failed = len(
        {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    )
    skipped = len(result.skipped)
    passed = max(result.testsRun - failed - skipped, 0)
    print(f"{folder}: {passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    # auxcap and perf keep copies of code in ~/.debug.
    os.environ.setdefault("GOCACHE", str(Path.home() / ".cache/go-build"))
    with tempfile.TemporaryDirectory(prefix="auxcap-home-") as os.environ["HOME"]:
        sys.exit(main(*sys.argv[1:]))
