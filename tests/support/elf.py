"""What binutils says about a program, and files that have nothing but a build ID."""
import hashlib
import re
import struct
import subprocess


def tool(*argv):
    return subprocess.check_output(argv, text=True)


def build_id(path):
    # readelf 2.40 lists the notes of a recent kernel's module, but then exits with 1.
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    return bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])


def address_of(path, function):
    return int(re.search(rf"(?m)^(\w+) [Tt] {function}$", tool("nm", path))[1], 16)


def code_segment(path):
    """Its address, size and offset."""
    pattern = r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E"
    offset, address, size = re.search(pattern, tool("readelf", "-lW", path)).groups()
    return int(address, 16), int(size, 16), int(offset, 16)


def other_build(path, old_name, new_name):
    """The bytes of a program, as if it had been rebuilt with one function renamed."""
    old_id = build_id(path)
    new_id = hashlib.sha1(old_id + new_name.encode()).digest()
    content = path.read_bytes().replace(old_id, new_id)
    return content.replace(f"{old_name}\0".encode(), f"{new_name:{len(old_name)}}\0".encode())


def file_with_id(value, wide, order):
    word, header_size, entry_size = ("Q", 64, 56) if wide else ("I", 52, 32)
    note = struct.pack(f"{order}3I", 4, len(value), 3) + b"GNU\0" + value
    place = (header_size + entry_size, 0, 0, len(note), 0)
    return (
        struct.pack("4s3B9x", b"\x7fELF", 1 + wide, 1 + (order == ">"), 1)
        + struct.pack(f"{order}2HI3{word}I", 2, 0, 1, 0, header_size, 0, 0)
        + struct.pack(f"{order}6H", header_size, entry_size, 1, 0, 0, 0)
        + struct.pack(order + ("I4x6Q" if wide else "6I4xI"), 4, *place, 4)
        + note
    )
