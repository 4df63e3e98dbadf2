"""Names of functions in every command: demangling, aliases, debug files and stripped code."""
import re

from support import elf, perfdata
from support.case import Case, machine
from support.traces import FUP, PSB, PSBEND, TIP_PGD, TIP_PGE, ip_packet

LONG = "a_namespace_whose_name_is_longer_than_any_column_of_a_table"
NAMES = {
    "_ZN3app6Server6handleEi": "app::Server::handle(int)",
    "_ZN3app6Server5closeEii": "app::Server::close(int, int)",
    "_ZN3app6Server5closeEv": "app::Server::close()",
    "_ZN3app6ServerD0Ev": "app::Server::~Server() [deleting]",
    "_ZN3app6ServerD1Ev": "app::Server::~Server()",
    f"_ZN{len(LONG)}{LONG}3oneEv": f"{LONG}::one()",
    f"_ZN{len(LONG)}{LONG}3twoEv": f"{LONG}::two()",
    "_ZN4shop4cart3add17h0123456789abcdefE": "shop::cart::add::h0123456789abcdef",
    "_RNvNtCs1234_4shop4cart6remove": "shop::cart::remove",
    "_ZZ4mainENKUlvE_clEv": "main::{lambda()#1}::operator()() const",
    "_RNCNvCs1234_4shop3pay0B3_": "shop::pay::{closure#0}",
}
ALIASES = """
int __libc_release(int x) { return x + 1; }
int release(int) __attribute__((weak, alias("__libc_release")));
int old(int) __attribute__((alias("__libc_release")));
__asm__(".symver old, crel@OLD, remove");
static __attribute__((noinline, used)) int inner(int x) { return x * x * x; }
"""


class SymbolCase(Case):
    def build(self, source, *options):
        self.write("code.c", source)
        self.run_program("cc", "-shared", "-Wl,--build-id", "-o", "code.so", "code.c", *options)
        self.library = self.scratch / "code.so"

    def build_names(self):
        self.build(
            "".join(
                f'int f{number}(void) __asm__("{name}"); int f{number}(void) {{ return {number}; }}'
                for number, name in enumerate(NAMES)
            )
        )

    def save(self, builder):
        builder.map(
            self.library, *elf.code_segment(self.library), build_id=elf.build_id(self.library)
        )
        return self.write("perf.data", builder.as_file())

    def sampled(self, *addresses):
        builder = perfdata.Builder(None, [])
        for address in addresses:
            builder.sample(address)
        entries = self.json("summary", self.save(builder))["events"][0]["functions"]["entries"]
        return [entry["symbol"] for entry in entries]


class Names(SymbolCase):
    def test_they_are_demangled_and_never_cut(self):
        self.build_names()
        addresses = [elf.address_of(self.library, name) for name in NAMES]
        self.assertCountEqual(self.sampled(*addresses), NAMES.values())
        self.sampled(*addresses[5:7])
        self.assertRegex(self.auxcap("summary").stdout, rf"{LONG}::one\(\).*\n.*{LONG}::two\(\)")

    def test_they_may_be_typed_demangled(self):
        self.build_names()
        check = "check", "--machine", machine("skylake-laptop"), "--function"
        names = list(NAMES)
        for typed, name in (
            ("app::Server::handle", names[0]),
            (names[0], names[0]),
            ("app::Server::close(int, int)", names[1]),
            ("app::Server::close#2", names[2]),
            ("shop::cart::add", names[7]),
            ("shop::cart::remove", names[8]),
            ("main::{lambda()#1}::operator()", names[9]),
            ("shop::pay::{closure#0}#1", names[10]),
        ):
            (found,) = self.json(*check, f"{typed}@code.so")["filters"]
            self.assertEqual(int(found["start"], 16), elf.address_of(self.library, name), typed)
        refusal = self.auxcap(*check, "app::Server::close@code.so", status=1).stderr
        self.assertRegex(
            refusal, r"#1 \(app::Server::close\(int, int\), .*#2 \(app::Server::close\(\)"
        )

    def test_the_public_alias_is_preferred(self):
        self.write("versions", "OLD { };")
        self.build(ALIASES, "-Wl,--version-script=versions")
        self.assertIn(" crel@OLD", elf.tool("nm", "-D", self.library))
        self.assertEqual(self.sampled(elf.address_of(self.library, "__libc_release")), ["release"])


class Stripped(SymbolCase):
    def strip(self):
        self.write("versions", "OLD { };")
        self.build(ALIASES, "-g", "-Wl,--version-script=versions")
        self.inner = elf.address_of(self.library, "inner")
        self.run_program("objcopy", "--only-keep-debug", "code.so", "code.debug")
        self.run_program("objcopy", "--strip-all", "--add-gnu-debuglink=code.debug", "code.so")

    def test_a_separate_debug_file_counts_only_for_its_own_build(self):
        self.strip()
        self.assertEqual(self.sampled(self.inner), ["inner"])
        debug = (self.scratch / "code.debug").read_bytes()
        self.write("code.debug", debug.replace(elf.build_id(self.library), bytes(range(20))))
        self.assertEqual(self.sampled(self.inner), [None])
        self.write(".debug/code.debug", debug)
        self.assertEqual(self.sampled(self.inner), ["inner"])

    def test_eh_frame_gives_the_bounds_that_readelf_shows(self):
        self.strip()
        (self.scratch / "code.debug").unlink()
        frames = elf.tool("readelf", "--debug-dump=frames", self.library)
        end = int(re.search(rf"pc=0*{self.inner:x}\.\.(\w+)", frames)[1], 16)
        for address, is_inside in ((self.inner, True), (end - 1, True), (self.inner - 1, False)):
            builder = perfdata.intel_pt()
            trace = ip_packet(address, TIP_PGE) + ip_packet(address, FUP) + bytes([TIP_PGD])
            builder.trace(PSB + b"\x99\x01" + PSBEND + trace, cpu=-1)
            (function,) = self.json("report", self.save(builder))["functions"]
            self.assertEqual(function["symbol"] == f"code.so+{self.inner:#x}", is_inside)
