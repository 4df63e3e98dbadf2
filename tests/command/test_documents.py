"""The examples of the README and the guide work as written, and no link is broken."""
import random
import re
import struct

from support import elf, perfdata, traces
from support.case import TOP, Case
from support.documents import GUIDE, DocumentCase, examples

NEOVERSE_N1, PEER_CORE = "0x00000000410fd0c0", 9


def counters_recording(program):
    """SPE records for the loads and stores of docs/examples/counters.c, as on two cores."""
    pid, shift, rng = 4100, 0xAAAA00000000, random.Random(1)
    builder = perfdata.arm_spe()
    builder.features[perfdata.FEATURE_CPUID] = builder.string(NEOVERSE_N1)
    start, size, offset = elf.code_segment(program)
    builder.map(program, shift + start, size, offset, pid, elf.build_id(program))

    code = elf.tool("objdump", "-d", program)
    accesses = re.findall(r"(?m)^ +(\w+):.*\tmov +(%?).*# (\w+) <totals(\+0x8)?>", code)
    for cpu, tid in enumerate((pid, pid + 1)):
        builder.add_from_kernel(perfdata.COMM, builder.pack("ii16s", pid, tid, b"counters"))
        own = [access for access in accesses if bool(access[3]) == (tid == pid)]
        data = b""
        for pc, is_store, address, _ in rng.choices(own, k=1000):
            events = traces.L1D_ACCESS | traces.L1D_REFILL
            operation, source = (traces.STORE, None) if is_store else (traces.LOAD, PEER_CORE)
            fields = operation, rng.randrange(60, 120), events, shift + int(address, 16), source
            record = traces.spe_record(shift + int(pc, 16), *fields)
            data += record[:-1] + struct.pack("<BI", 0x65, tid) + record[-1:]
        builder.aux(builder.trace(data, cpu, -1), len(data), cpu=cpu)
    return builder.as_file()


class Readme(DocumentCase):
    def test_examples(self):
        sections = examples("README.md")
        self.assertTrue(sections)
        for commands in sections.values():
            self.run_examples(commands)


class Guide(DocumentCase):
    def setUp(self):
        super().setUp()
        self.run_examples(GUIDE["Before you start"])

    def test_every_section_has_a_test(self):
        tested = "".join(path.read_text() for path in TOP.glob("tests/c*/test_*.py"))
        self.assertEqual(set(GUIDE), set(re.findall(r'GUIDE\["(.*?)"\]', tested)))

    def test_a_crash(self):
        self.run_examples(GUIDE["A crash"])

    def test_a_slow_request(self):
        self.run_examples(GUIDE["A slow request"])

    def test_false_sharing(self):
        *preparation, report = GUIDE["False sharing"]
        self.run_examples(preparation)
        (self.folder / "perf.data").write_bytes(counters_recording(self.folder / "counters"))
        self.run_examples([report])

    def test_a_board(self):
        self.run_examples(GUIDE["A board"])

    def test_a_fleet(self):
        self.run_examples(GUIDE["A fleet"])


class Links(Case):
    def test_files_and_headings_exist(self):
        for page in (TOP / "README.md", *TOP.glob("docs/*.md")):
            links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text())
            for name, anchor in links:
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                        anchors = [re.sub(r"[^\w -]", "", text) for text in headings]
                        self.assertIn(anchor, [text.replace(" ", "-") for text in anchors])
