"""Reads `auxcap calls`, and gives libipt what it needs to follow a soft_pt recording."""
import json
import struct
from pathlib import Path

from support import perfdata


def stacks_at(text, symbol):
    """The stack, outermost first, at each call of the function in the JSON of `calls`."""
    stacks, found = {}, []
    for line in map(json.loads, text.splitlines()):
        if line["kind"] in ("call", "running"):
            stack = stacks[line["tid"]] = stacks.get(line["tid"], [])[: line["depth"]]
            stack.append(line["symbol"])
            if line["symbol"] == symbol:
                found.append(tuple(stack))
    return found


def libipt_arguments(path):
    """For a recording of one thread. It writes the bare trace beside the recording."""
    file = perfdata.File(path)
    arguments = [path.with_suffix(".pt")]
    arguments[0].write_bytes(b"".join(chunk.data for chunk in file.chunks()))
    for record in file.of_type(perfdata.MMAP2):
        start, size, offset = struct.unpack_from("<8x3Q", record.body)
        name = record.body[64:].split(b"\0")[0].decode()
        if name == "[vdso]":
            name = next(Path.home().glob(".debug/?vdso?/*/vdso"))
        if Path(name).exists():
            arguments += [name, offset, size, start]
    return arguments
