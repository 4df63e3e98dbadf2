"""What the build says about libraries that are missing or old, and about other distributions."""
import os
import shutil

from support.case import TOP, Case

OPTIONAL = ("LIBPFM", "OPENCSD", "ZSTD", "ZYDIS")


class Libraries(Case):
    def make(self, *arguments, status=0):
        environment = {"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": str(self.scratch)}
        argv = ("make", "-s", "-C", TOP, f"O={self.scratch}/build", *arguments)
        return self.run_program(*argv, env=environment, status=status)

    def test_old_versions_turn_their_features_off(self):
        self.assertNotIn(" off ", self.make("features").stdout)
        self.write(
            "Zydis/Zydis.h", "#define ZYDIS_VERSION (unsigned long long)0x0003000200010000\n"
        )
        self.write("libopencsd.pc", "Name: OpenCSD\nDescription: old\nVersion: 0.14.4\n")
        features = self.make("features", f"CPPFLAGS=-I{self.scratch}").stdout
        self.assertRegex(features, "off +Software tracing .*needs Zydis 4")
        self.assertRegex(features, "off +CoreSight .*needs OpenCSD 1.0")
        self.assertRegex(features, "on +Compression")

    def test_a_build_without_any_optional_library_says_what_it_lacks(self):
        self.make(f"-j{os.cpu_count()}", "CFLAGS=-O0 -Werror", *(f"{name}=0" for name in OPTIONAL))
        auxcap = self.scratch / "build/auxcap"
        self.run_program(auxcap, "record", "-q", "-e", "cpu-clock:u", "--", "true")
        self.run_program(auxcap, "summary")
        for arguments, remedy in (
            (("check", "-e", "INST_RETIRED.ANY_P"), "libpfm4.* build auxcap again"),
            (("check", "-e", "soft_pt//"), "Zydis"),
            (("archive", "-o", "run.tar.zst"), "zstd"),
        ):
            self.assertRegex(self.run_program(auxcap, *arguments, status=1).stderr, remedy)

    def test_missing_libraries_are_named_before_anything_is_compiled(self):
        done = self.make("PKG_CONFIG=false", status=2)
        self.assertIn('inih libcap libelf libdw zlib. Run "make deps all"', done.stderr)
        self.assertFalse(list(self.scratch.rglob("*.o")))

    def test_other_package_managers_are_told_what_to_install_but_never_run(self):
        for manager, package in (("dnf", "inih-devel"), ("pacman", "libinih"), ("apk", "inih-dev")):
            program = self.write(f"{manager}/{manager}", "#!/bin/sh\nexit 1\n")
            program.chmod(0o755)
            program.with_name("dirname").symlink_to(shutil.which("dirname"))
            done = self.run_program(TOP / ".ci/install-deps", "all", env={"PATH": program.parent})
            self.assertIn("only apt is tested", done.stdout)
            self.assertRegex(done.stdout, f"sudo {manager} .* {package} ")
