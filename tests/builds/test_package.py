"""The Debian package, as dpkg-buildpackage builds it from a clone."""
import re
import shutil

from command.test_installation import NewUserCase


class Package(NewUserCase):
    def test_it_is_hardened_passes_lintian_and_works(self):
        self.run_program("make", "-C", "clone", "deb", env=self.environment, timeout=1200)
        (package,) = (self.scratch / "clone/build").glob("*.deb")
        (changes,) = (self.scratch / "clone/build/deb").glob("*.changes")
        self.assertIn(".dsc", changes.read_text())
        lintian = ("lintian", "--allow-root", "--fail-on=error,warning", changes)
        done = self.run_program(*lintian, timeout=600, status=None)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

        version = self.run_program("dpkg-deb", "-f", package, "Version").stdout.split("-")[0]
        depends = self.run_program("dpkg-deb", "-f", package, "Depends").stdout
        for library in ("libc6", "libcap2", "libinih1", "libpfm4", "libdw1", "libopencsd"):
            self.assertIn(library, depends)
        self.run_program("dpkg-deb", "-x", package, "root")
        shutil.rmtree(self.scratch / "clone")

        program = self.scratch / "root/usr/bin/auxcap"
        self.assertEqual(self.run_program(program, "--version").stdout, f"auxcap {version}\n")
        headers = self.run_program("readelf", "-W", "-l", "-d", "--dyn-syms", program).stdout
        for sign in ("GNU_RELRO", "NOW PIE", "__stack_chk_fail", "printf_chk"):
            self.assertIn(sign, headers)
        self.assertEqual(re.findall(r"GNU_STACK.* (R\w+) ", headers), ["RW"])
        self.use(self.scratch / "root/usr")
