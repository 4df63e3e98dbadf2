"""The manuals, and auxcap as a new user gets it."""
import os
import re
import shutil

from support.case import BUILD, TOP, Case, machine
from support.terminal import Shell


def manual(name):
    """Its source, with the flags spelt as they are typed."""
    return (TOP / "man" / name).read_text().replace("Fl ", "-")


class Manuals(Case):
    def options(self, command):
        return set(re.findall(r"(?m)^ +(?:(-\w), )?(--[\w-]+)", self.auxcap(command, "-h").stdout))

    def test_help_manuals_and_completion_have_the_same_options(self):
        commands = re.findall(r"(?m)^  (\w+) ", self.auxcap("--help").stdout)
        self.assertIn("record", commands)
        for command in commands:
            options = self.options(command)
            shared = {pair for pair in self.options("record") if pair[1] != "--json"}
            own = options - shared if command == "check" else options
            page = manual(f"auxcap-{command}.1")
            if re.search(r"are described in\n.Xr auxcap-calls 1", page):
                page += manual("auxcap-calls.1").split(".Ss Options that")[1]
            items = " ".join(re.findall(r"(?m)^\.It .*", page))
            documented = set(re.findall(r"(?<= )--?\w[\w-]*", items))
            self.assertEqual(documented, {name for pair in own for name in pair if name})
            offered = self.auxcap("complete", f"auxcap {command} --").stdout
            self.assertEqual(
                set(re.findall(r"(?m)^--[\w-]+", offered)), {name for _, name in options}
            )
            self.assertIn(f"Xr auxcap-{command} 1", manual("auxcap.1"))

    def test_every_key_and_profile_is_in_the_manual(self):
        flags = {name[2:].replace("-", "_") for _, name in self.options("record")}
        names = flags - {"profile", "event", "output", "json", "help"}
        names |= {path.stem for path in (TOP / "profiles").iterdir()}
        self.assertLessEqual(names, set(manual("auxcap-profile.5").split()))


class NewUserCase(Case):
    def setUp(self):
        super().setUp()
        if BUILD.name == "sanitized":
            self.skipTest("it makes a build of its own, which the first run has tested")
        if not (TOP / ".git").exists():
            self.skipTest("this is no git checkout")
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.scratch)}
        self.run_program("git", "clone", "-q", TOP, "clone")

    def make(self, folder, *goals):
        jobs = f"-j{os.cpu_count()}"
        self.run_program("make", "-C", folder, jobs, "CFLAGS=-O0", *goals, env=self.environment)

    def use(self, prefix):
        self.environment["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
        if self.json("list")["sources"]:
            record = ("auxcap", "record", "-p", "branches", "--", "ls")
            self.assertIn("packets", self.run_program(*record, env=self.environment).stderr)
        page = self.run_program("man", "-M", prefix / "share/man", "auxcap", env=self.environment)
        self.assertIn("Coming from perf", page.stdout)
        shutil.copy(machine("skylake-laptop"), self.scratch / "m")
        typed = "auxcap check --machine m -e intel_pt/mtc_p"
        for name in ("bash", "zsh", "fish"):
            self.assertEqual(Shell(self, name, prefix).type(f"{typed}\t"), f"{typed}eriod=")


class NewUser(NewUserCase):
    def test_from_a_clone(self):
        self.make("clone", "install", f"PREFIX={self.scratch}/local")
        shutil.rmtree(self.scratch / "clone")
        self.use(self.scratch / "local")

    def test_from_the_tarball_and_uninstall(self):
        prefix = self.scratch / "local"
        self.make("clone", "dist")
        self.run_program("sh", "-c", "tar xf clone/build/*.tar.gz && rm -rf clone")
        (source,) = self.scratch.glob("auxcap-*")
        self.make(source, "install", f"PREFIX={prefix}")
        moved = source.rename(self.scratch / "elsewhere")
        self.use(prefix)
        self.make(moved, "uninstall", f"PREFIX={prefix}")
        self.assertEqual([path for path in prefix.rglob("*") if path.is_file()], [])
