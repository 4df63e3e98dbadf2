"""What binutils says about a program."""
import re
import subprocess


def tool(*argv):
    return subprocess.check_output(argv, text=True)


def build_id(path):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1])


def address_of(path, function):
    return int(re.search(rf"(?m)^(\w+) [Tt] {function}$", tool("nm", path))[1], 16)


def code_segment(path):
    """Its address, size and offset."""
    pattern = r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E"
    offset, address, size = re.search(pattern, tool("readelf", "-lW", path)).groups()
    return int(address, 16), int(size, 16), int(offset, 16)
