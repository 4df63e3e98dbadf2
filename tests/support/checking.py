"""The base of the tests of auxcap check."""
from support.case import Case, machine

SKYLAKE = machine("skylake-laptop")
HOST = (
    ".host/online_cpus:0-7\n.host/page_size:4096\n.host/perf_event_paranoid:2\n"
    ".host/perf_event_mlock_kb:516\n.host/memlock_limit:65536\n"
)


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
