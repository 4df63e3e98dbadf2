"""The base of the tests of auxcap check."""
import re

from support.case import Case, machine

SKYLAKE = machine("skylake-laptop")
HOST = (
    ".host/online_cpus:0-7\n.host/page_size:4096\n.host/perf_event_paranoid:2\n"
    ".host/perf_event_mlock_kb:516\n.host/memlock_limit:65536\n"
)


def parse_attrs(text):
    """What -v prints: for each event's name, its attr as a dictionary of texts."""
    blocks = re.findall(r"(?m)^perf_event_attr of (.*):\n((?:  \w+ +\S+\n)+)", text)
    attrs = {}
    for name, block in blocks:
        attrs.setdefault(name, dict(line.split() for line in block.splitlines()))
    return attrs


class CheckCase(Case):
    machine = SKYLAKE

    def check(self, *arguments, profile=None, on=None, status=0):
        if profile is not None:
            arguments += ("-p", self.write("p.ini", profile).name)
        result = self.json("check", "--machine", on or self.machine, *arguments, status=status)
        self.assertEqual(result["ok"], status == 0)
        return result

    def config(self, *arguments, word="config", **options):
        return int(self.check(*arguments, **options)["events"][0][word], 16)

    def attrs(self, *arguments, on=None):
        done = self.auxcap("check", "-v", "--machine", on or self.machine, *arguments)
        return parse_attrs(done.stdout)

    def errors(self, *arguments, **options):
        problems = self.check(*arguments, status=1, **options)["problems"]
        return [problem for problem in problems if problem["severity"] == "error"]

    def assertRefused(self, message, *arguments, line=None, **options):
        (error,) = self.errors(*arguments, **options)
        self.assertIn(message, error["message"])
        self.assertEqual(error["line"], line)

    def assertWarned(self, message, *arguments, **options):
        problems = self.check(*arguments, **options)["problems"]
        self.assertIn(message, "\n".join(problem["message"] for problem in problems))

    def edited(self, *changes, add=""):
        text = self.machine.read_text()
        for old, new in changes:
            self.assertIn(old, text)
            text = text.replace(old, new)
        return self.write("edited.txt", text + add)
