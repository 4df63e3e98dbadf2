"""Runs the examples of a Markdown file: each command of a `console` block, which starts with `$`.

The lines under a command must appear in its output, in that order; `...` stands for other lines.
Commands that need hardware or another machine are in `sh` blocks, and are not run.
"""
import os
import re
import subprocess

from support.case import AUXCAP, BUILD, TOP, Case

# Thread IDs, addresses, sizes and times differ between runs, and so can their units.
FIGURE = re.compile(r"0x[0-9a-f]+|\b\d+(?:\.\d+)?(?: (?:[KM]iB|M|[mu]?s)\b)?")
# The names of these functions depend on the CPU, on glibc's version and on its debug symbols.
INSIDE_LIBC = re.compile(r"\b__\w+|libc\.so\.6\+\w+")
SOURCE_LINE = re.compile(r"(\w\.c:\d+)")
FAILURE = re.compile(r"error:| failed |died of")


def examples(path):
    """For each heading that has any: the commands, each with the lines that it should print."""
    found = {}
    for section in re.split(r"(?m)^##? ", (TOP / path).read_text()):
        for block in re.findall(r"(?ms)^```console\n(.*?)^```", section):
            for text in re.split(r"(?m)^\$ ", block.replace("\\\n", ""))[1:]:
                command, *lines = text.splitlines()
                found.setdefault(section.split("\n")[0], []).append((command, lines))
    return found


GUIDE = examples("docs/guide.md")


def without_figures(line):
    parts = SOURCE_LINE.split(INSIDE_LIBC.sub("libc", line))
    parts[::2] = [FIGURE.sub("N", part) for part in parts[::2]]
    return " ".join("".join(parts).split())


class DocumentCase(Case):
    """The scratch folder stands for the top of the source tree, and is the home folder too."""

    def setUp(self):
        super().setUp()
        if "soft_pt" not in self.auxcap("check", "-p", "branches", status=None).stdout:
            self.skipTest("the documents show the output of soft_pt, which is not in use here")
        (self.scratch / "build").mkdir()
        (self.scratch / "build/auxcap").symlink_to(AUXCAP)
        for name in ("docs", "tests"):
            (self.scratch / name).symlink_to(TOP / name)
        self.folder = self.scratch
        self.suggestions = {}

    def run_examples(self, commands):
        for command, shown in commands:
            if command.startswith("cd "):
                self.folder /= command[3:]
                continue
            # A reader copies a suggested command from the output, with that run's figures.
            command = self.suggestions.get(without_figures(command), command)
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=self.folder,
                env={**os.environ, "HOME": self.scratch, "PATH": f"{BUILD}:{os.environ['PATH']}"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )
            self.compare(command, shown, done)
            for suggested in re.findall(r"(?m)^Next: (.*)", done.stdout):
                self.suggestions[without_figures(suggested)] = suggested

    def compare(self, command, shown, done):
        transcript = f"\n$ {command}\n{done.stdout}"
        self.assertIn(
            done.returncode, (1, 139) if any(map(FAILURE.search, shown)) else (0,), transcript
        )

        # What a machine file gives is the same in every run.
        simplify = str.rstrip if "--machine" in command else without_figures
        printed = map(simplify, done.stdout.splitlines())
        # Each search consumes `printed` up to its match, which checks the order.
        for line in shown:
            if line.strip() != "...":
                self.assertTrue(simplify(line) in printed, f"{line!r} is not in{transcript}")
