"""The shipped profiles are compiled in, so a binary that is copied alone has them."""
import json
import os
import shutil

from support.case import AUXCAP, TOP, Case, machine

SHIPPED = sorted((TOP / "profiles").glob("*.ini"), key=lambda path: path.stem)
SKYLAKE = machine("skylake-laptop")


class BuiltinProfiles(Case):
    def setUp(self):
        super().setUp()
        self.program = self.scratch / "prefix/bin/auxcap"
        self.program.parent.mkdir(parents=True)
        shutil.copy(AUXCAP, self.program)

    def copy(self, *arguments, **options):
        environment = {**os.environ, "XDG_CONFIG_HOME": str(self.scratch / "config")}
        return self.run_program(self.program, *arguments, env=environment, **options)

    def listed(self):
        done = self.copy("list", "--profiles", "--json", "--machine", SKYLAKE)
        return {row["name"]: row for row in json.loads(done.stdout)["profiles"]}

    def test_each_gives_the_same_result_as_its_file(self):
        for path in SHIPPED:
            with self.subTest(profile=path.stem):
                check = ("check", "--json", "--machine", SKYLAKE, "-p")
                from_file = self.copy(*check, path, status=None)
                builtin = self.copy(*check, path.stem, status=from_file.returncode)
                expected = from_file.stdout.replace(str(path.parent), "<built-in>")
                self.assertEqual(json.loads(builtin.stdout), json.loads(expected))

    def test_list_and_completion_have_them(self):
        rows = self.listed()
        self.assertEqual(list(rows), [path.stem for path in SHIPPED])
        self.assertTrue(all(row["purpose"] for row in rows.values()))
        lines = self.copy("complete", "auxcap record -p ").stdout.splitlines()[1:]
        self.assertEqual(lines, [f"{name}\t{row['purpose']}" for name, row in rows.items()])

    def test_installed_and_user_profiles_take_precedence(self):
        self.assertEqual(self.listed()["timing"]["file"], "<built-in>/timing.ini")
        self.write("prefix/share/auxcap/profiles/timing.ini", "; Installed.\n[intel_pt]\n")
        self.assertEqual(self.listed()["timing"]["purpose"], "Installed")
        self.write("config/auxcap/timing.ini", "; Mine.\n[intel_pt]\n")
        self.assertEqual(self.listed()["timing"]["purpose"], "Mine")

    def test_a_program_of_the_same_name_does_not_hide_a_profile(self):
        self.write("timing", b"\x7fELF\0")
        self.write("timing.ini", "[intel_pt]\nno_such_term = 1\n")
        self.copy("check", "--machine", SKYLAKE, "-p", "timing")
        done = self.copy("check", "--machine", SKYLAKE, "-p", "timing.ini", status=1)
        self.assertIn("no_such_term", done.stderr)
