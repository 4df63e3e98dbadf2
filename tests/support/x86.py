"""Assembles small x86 programs, and writes them as ELF files, on any host."""
import collections
import hashlib
import struct

# By operation: the opcode bytes, and whether a 32-bit displacement to the target follows.
ENCODINGS = {
    "nop": (b"\x90", False),
    "nop5": (b"\x0f\x1f\x44\x00\x00", False),
    "mov": (b"\xb8\xc3\xe8\xe9\x74", False),  # its operand looks like branches
    "inc32": (b"\x40", False),  # a prefix in 64-bit code
    "ptwrite": (b"\xf3\x0f\xae\xe0", False),
    "xbegin": (b"\xc7\xf8", True),
    "xend": (b"\x0f\x01\xd5", False),
    "jcc": (b"\x0f\x85", True),
    "jmp": (b"\xe9", True),
    "call": (b"\xe8", True),
    "jmp*": (b"\xff\xe0", False),
    "call*": (b"\xff\xd0", False),
    "ret": (b"\xc3", False),
    "syscall": (b"\x0f\x05", False),
    "sysret": (b"\x48\x0f\x07", False),
    "eretu": (b"\xf3\x0f\x01\xca", False),
    "iret": (b"\x48\xcf", False),
}
PAGE = 0x1000

Instruction = collections.namedtuple("Instruction", "address end operation targets function")


class Image:
    """`functions` maps each name to its lines: "label:", or an operation and its targets.

    A function named .plt becomes that section of a dynamic program.
    """

    MACHINES = {True: 62, False: 3}  # by is_64_bit

    def __init__(self, functions, base=0x401000, is_64_bit=True):
        self.base, self.is_64_bit = base, is_64_bit
        self.labels, self.sizes, placed = {}, {}, []
        address = base
        for name, lines in functions.items():
            self.labels[name] = address = (address + 15) & -16
            for line in lines:
                if line.endswith(":"):
                    self.labels[line[:-1]] = address
                    continue
                operation, *targets = line.split()
                placed.append((address, self.size_of(operation), operation, targets, name))
                address += placed[-1][1]
            self.sizes[name] = address - self.labels[name]
        self.code = bytearray(b"\xcc" * (address - base))
        self.instructions = {}
        for address, size, operation, targets, name in placed:
            self.put(address, size, operation, targets, name)

    def __getitem__(self, label):
        return self.labels[label]

    @staticmethod
    def size_of(operation):
        opcode, is_relative = ENCODINGS[operation]
        return len(opcode) + 4 * is_relative

    @staticmethod
    def encode(address, operation, targets):
        opcode, is_relative = ENCODINGS[operation]
        end = address + len(opcode) + 4
        return opcode + (struct.pack("<i", targets[0] - end) if is_relative else b"")

    def put(self, address, size, operation, targets, function):
        targets = [self.labels[target] for target in targets]
        data = self.encode(address, operation, targets)
        assert len(data) == size
        self.code[address - self.base : address - self.base + size] = data
        self.instructions[address] = Instruction(
            address, address + size, operation, targets, function
        )

    @property
    def build_id(self):
        return hashlib.sha1(self.code).digest()

    def kallsyms(self):
        names = {"_text": self.base, **{name: self[name] for name in self.sizes}}
        return "".join(f"{address:016x} T {name}\n" for name, address in names.items())

    def _symbols(self):
        names, table = b"\0.text\0.symtab\0.strtab\0.note.gnu.build-id\0", b""
        for name, size in self.sizes.items():
            info = 0x12 * (name != ".plt")
            if self.is_64_bit:
                table += struct.pack("<IBxHQQ", len(names), info, 1, self[name], size)
            else:
                table += struct.pack("<IIIBxH", len(names), self[name], size, info, 1)
            names += name.encode(errors="surrogateescape") + b"\0"
        entry_size = 24 if self.is_64_bit else 16
        return bytes(entry_size) + table, entry_size, names

    def _segment(self, kind, flags, offset, address, size, alignment):
        if self.is_64_bit:
            return struct.pack("<2I6Q", kind, flags, offset, address, 0, size, size, alignment)
        return struct.pack("<8I", kind, offset, address, 0, size, size, flags, alignment)

    def elf(self, is_core=False, offset=PAGE):
        """The code lies at `offset`. A core file is what /proc/kcore looks like."""
        word, sizes = ("Q", (64, 56, 64)) if self.is_64_bit else ("I", (52, 32, 40))
        note = struct.pack("<3I", 4, 20, 3) + b"GNU\0" + self.build_id
        symbols, symbol_size, names = self._symbols()
        note_at, symbols_at = 0x100, (offset + len(self.code) + 7) & -8
        names_at = symbols_at + len(symbols)
        sections_at = (names_at + len(names) + 7) & -8
        sections = [
            (0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
            (1, 1, 6, self.base, offset, len(self.code), 0, 0, 16, 0),
            (7, 2, 0, 0, symbols_at, len(symbols), 3, 1, 8, symbol_size),
            (15, 3, 0, 0, names_at, len(names), 0, 0, 1, 0),
            (23, 7, 0, 0, note_at, len(note), 0, 0, 4, 0),
        ]
        has_plt = ".plt" in self.sizes
        if has_plt:
            start, name = self[".plt"], names.index(b".plt")
            place = (start, offset + start - self.base, self.sizes[".plt"])
            sections.append((name, 1, 6, *place, 0, 0, 16, 0))
        header = struct.pack("4s3B9x", b"\x7fELF", 1 + self.is_64_bit, 1, 1)
        header += struct.pack("<2HI", 4 if is_core else 2, self.MACHINES[self.is_64_bit], 1)
        header += struct.pack(f"<3{word}I", self.labels.get("_start", 0), sizes[0], sections_at, 0)
        header += struct.pack("<6H", sizes[0], sizes[1], 2 + has_plt, sizes[2], len(sections), 3)
        header += self._segment(1, 5, offset, self.base, len(self.code), PAGE)
        header += self._segment(4, 4, note_at, 0, len(note), 4)
        header += self._segment(2, 4, 0, 0, 0, 8) * has_plt
        data = (header.ljust(note_at, b"\0") + note).ljust(offset, b"\0") + self.code
        data = (data.ljust(symbols_at, b"\0") + symbols + names).ljust(sections_at, b"\0")
        return data + b"".join(struct.pack(f"<2I4{word}2I2{word}", *row) for row in sections)
