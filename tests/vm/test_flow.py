"""The static arm64 program, which has OpenCSD linked in, follows CoreSight trace."""
import base64
import json

from support import a64, coresight, etm_machine
from vm.scenario import ARM_KERNEL, on_kernels, script

PROGRAM = a64.Image({"main": ["call work", "done:", "syscall"], "work": ["nop", "mov", "ret"]})
CODE_OFFSET = 0x140


def recording():
    builder = coresight.Recording([etm_machine.Unit().registers(0, False)])
    builder.map("/program", PROGRAM.base, len(PROGRAM.code), CODE_OFFSET, build_id=PROGRAM.build_id)
    trace = etm_machine.format_frames([(16, etm_machine.follow(PROGRAM, "main", ["done"]))])
    builder.fragments(trace, per_thread=True)
    return builder.as_file()


@on_kernels(ARM_KERNEL)
class Flow:
    @script(
        f"""
        echo {base64.b64encode(PROGRAM.elf(offset=CODE_OFFSET)).decode()} | base64 -d >program
        echo {base64.b64encode(recording()).decode()} | base64 -d >perf.data
        auxcap report --json --strict --symfs .
    """
    )
    def test_coresight_in_the_static_build(self):
        self.assertStatus(0)
        rows = json.loads(self.stdout)["functions"]
        self.assertEqual(
            [(row["symbol"], row["instructions"], row["total_instructions"]) for row in rows],
            [("work", 3, 3), ("main", 2, 5)],
        )
