"""Usage: layers.py [TOP]

Checks the layout of the product's source, which docs/architecture.md describes: no include points
up a layer or sideways, no folder is crowded, and every file opens with its purpose.
"""
import collections
import os
import re
import sys
from pathlib import Path

# A folder may include itself and the lines below its own.
LAYERS = [
    ["src/cli"],
    ["src/report", "src/capture"],
    ["src/flow", "src/plan"],
    ["src/trace"],
    ["src/decode", "src/perfdata", "src/symbols", "src/os"],
    ["src/util", "src/version.h"],
    ["config"],
    ["pmu/families"],
    ["pmu/event"],
    ["pmu/machine"],
    ["pmu/base"],
]
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
# The family interface names the types of the levels of pmu/, and all but pmu/base may use it.
ALIASES = {"pmu/family.c": "pmu/families", "pmu/family.h": "pmu/families"}
EXCEPTIONS = {
    ("src/perfdata", "src/os/perf_event.h"),
    ("pmu/event", "pmu/family.h"),
    ("pmu/machine", "pmu/family.h"),
}
ROOTS = ("pmu", "config", "src")
FOLDER_LIMIT = 20
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<((?:pmu|config|src)/[^>]+)>)')


def part_of(path):
    """The entry of LAYERS that holds the file, or None."""
    path = ALIASES.get(path, path)
    return next((part for part in DEPTHS if f"{path}/".startswith(f"{part}/")), None)


def include_problem(part, header):
    other = part_of(header)
    if other is None or os.path.normpath(header) != header:
        return f"{header} is in no layer; name a header by its path from the top"
    if other == part or (part, header) in EXCEPTIONS or DEPTHS[other] > DEPTHS[part]:
        return None
    direction = "beside" if DEPTHS[other] == DEPTHS[part] else "above"
    return f"{part} may not include {header}, because {other} is {direction} it"


def file_problems(name, text):
    if not re.match(r"(/\*|//)[\s*]*\w", text):
        yield f"{name}:1: the file must open with a comment that gives its purpose"
    part = part_of(name)
    if part is None:
        yield f"{name}:1: the file is in no layer; add its folder to tests/lint/layers.py"
        return
    for number, line in enumerate(text.splitlines(), 1):
        match = INCLUDE.match(line)
        problem = match and include_problem(part, match[1] or match[2])
        if problem:
            yield f"{name}:{number}: {problem}"


def tree_problems(top):
    paths = sorted(path for root in ROOTS for path in (top / root).rglob("*.[ch]"))
    if not paths:
        yield f"{top}: there is no C file in {', '.join(ROOTS)}"
    for path in paths:
        yield from file_problems(str(path.relative_to(top)), path.read_text())
    counts = collections.Counter(path.parent for path in paths if path.suffix == ".c")
    for folder, count in counts.items():
        if count > FOLDER_LIMIT:
            yield f"{folder.relative_to(top)}: {count} .c files, but the limit is {FOLDER_LIMIT}"


def main(top="."):
    problems = list(tree_problems(Path(top)))
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
