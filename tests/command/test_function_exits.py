"""Where --slower-than puts its probes, in assembly code that marks its own exits."""
import os
import re
import shutil
import struct

from support.case import Case, machine

MACROS = r"""
    .macro exit
    .pushsection .exits, "a"; .quad 1f - _start; .popsection
1:
    .endm
    .macro function name
    .type \name, %function
\name:
    .endm
    .macro end name
    .size \name, . - \name
    .endm
    .globl _start
    function _start; ret; end _start
    function lone_return; ret; end lone_return
"""
X86 = """
    function timed
    mov $0xc3c3c3c3, %eax
    jz timed.cold; jc tail; js 2f
    exit; rep ret
2:  add %rdx, %rax; jmp *%rax
    notrack jmp *%rax
    jmp *(%rdx, %rax, 8)
    call unrelated
    exit; jmp *8(%rdi)
    end timed
    function timed.cold; exit; ret $8; end timed.cold
    function tail; jz timed; jmp further; end tail
    function further; nop; exit; ret; end further
    function unrelated; ret; end unrelated
    function has_data; jmp 3f; .byte 0xb8; 3: ret; nop; nop; nop; end has_data
"""
ARM64 = """
    function timed
    cbz x0, timed.cold; tbnz x0, 3, tail; b.eq 2f
    exit; ret
2:  add x1, x2, w1, sxtb 2; br x1
    bl unrelated
    exit; br x16
    end timed
    function timed.cold; exit; .inst 0xd65f0bff; end timed.cold
    function tail; b.ne timed; b further; end tail
    function further; nop; exit; ret; end further
    function unrelated; ret; end unrelated
"""


class Exits(Case):
    def build(self, architecture, source):
        self.prefix = f"{architecture}-linux-gnu-"
        if not shutil.which(self.prefix + "as"):
            self.skipTest(f"there is no assembler for {architecture}")
        self.write("program.s", MACROS + source)
        self.run_program(self.prefix + "as", "-o", "program.o", "program.s")
        self.run_program(self.prefix + "ld", "-o", "program", "program.o")

    def check(self, function, **options):
        probe = ("--snapshot-on", function, "--slower-than", "1ms")
        on = ("--machine", machine("skylake-laptop"), "-e", "intel_pt//u")
        done = self.auxcap("check", *on, *probe, "--", "./program", **options)
        return done.stdout + done.stderr

    def assertExitsAreTheMarked(self):
        self.run_program(self.prefix + "objcopy", "-Obinary", "-j.exits", "program", "exits")
        marked = [
            each for (each,) in struct.iter_unpack("<Q", (self.scratch / "exits").read_bytes())
        ]
        listing = self.run_program(self.prefix + "objdump", "-dF", "program").stdout
        start = int(re.search(r"<_start> \(File Offset: (\w+)", listing)[1], 16)
        text = self.check("timed")
        found = [int(offset, 16) - start for offset in re.findall(r"was slow, at (\w+)", text)]
        self.assertCountEqual(found, marked)
        self.assertIn("the time after that jump does not count", text)
        self.assertIn("need 5 hardware breakpoints, and there are 4", text)
        self.assertIn("cannot be timed", self.check("lone_return", status=1))

    def test_x86(self):
        if os.uname().machine != "x86_64":
            self.skipTest("a build for another architecture may lack Zydis")
        self.build("x86_64", X86)
        self.assertExitsAreTheMarked()
        self.assertIn("has bytes that are not instructions", self.check("has_data", status=1))

    def test_arm64(self):
        self.build("aarch64", ARM64)
        self.assertExitsAreTheMarked()
