"""Assembles the operations of x86.py as A64 code, so that the same programs run on both models."""
import struct

from support import x86

# By operation: the instruction, and the lowest bit and the width of its distance to the target.
ENCODINGS = {
    "nop": (0xD503201F,),
    "nop5": (0xD503201F,),
    "mov": (0xD2800020,),
    "xbegin": (0xD5233060,),  # tstart x0
    "xend": (0xD503307F,),  # tcommit
    "jmp": (0x14000000, 0, 26),
    "call": (0x94000000, 0, 26),
    "jmp*": (0xD61F0220,),
    "call*": (0xD63F0000,),
    "ret": (0xD65F03C0,),
    "syscall": (0xD4000001,),
    "sysret": (0xD69F03E0,),
    "iret": (0xD69F03E0,),
}
CONDITIONALS = ((0x54000001, 5, 19), (0xB5000000, 5, 19), (0x37000000, 5, 14))  # b.ne, cbnz, tbnz


class Image(x86.Image):
    MACHINES = {True: 183, False: 40}

    @staticmethod
    def size_of(operation):
        return 4

    @staticmethod
    def encode(address, operation, targets):
        word, *field = (
            CONDITIONALS[address // 4 % 3] if operation == "jcc" else ENCODINGS[operation]
        )
        if field:
            word |= (targets[0] - address) // 4 % (1 << field[1]) << field[0]
        return struct.pack("<I", word)
