"""A summary that takes long: its progress, and Ctrl-C after a capture."""
import contextlib
import os
import pty
import re
import select
import signal
import subprocess

from support.case import AUXCAP, Case
from support.terminal import PATIENCE


class SlowSummaries(Case):
    def test_progress_shows_on_a_terminal_alone(self):
        with (self.scratch / "raw").open("wb") as sparse:
            sparse.truncate(1 << 40)
        command = [AUXCAP, "summary", "--raw", "intel_pt", "raw"]
        screen, terminal = pty.openpty()
        with contextlib.ExitStack() as stack:
            summaries = [
                stack.enter_context(subprocess.Popen(command, cwd=self.scratch, stderr=where))
                for where in (subprocess.PIPE, terminal)
            ]
            os.close(terminal)
            stack.callback(os.close, screen)
            for summary in summaries:
                stack.callback(summary.kill)
            text = b""
            while len(re.findall(rb"\rReading: +\d+% of \d", text)) < 3:
                self.assertTrue(select.select([screen], [], [], PATIENCE)[0], text)
                text += os.read(screen, 1000)
            summaries[0].kill()
            self.assertEqual(summaries[0].stderr.read(), b"")

    def test_ctrl_c_skips_the_summary_and_keeps_the_file(self):
        if self.auxcap("check", "-e", "soft_pt//", status=None).returncode:
            self.skipTest("this build has no soft_pt")
        command = "record --dump=all -e soft_pt// -- sh -c".split() + ["seq 9999 >list; exit 7"]
        with subprocess.Popen(
            [AUXCAP, *command],
            cwd=self.scratch,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as recorder:
            # The pipe holds only a small part of the packets, so the summary cannot be over.
            self.assertIn(b"The command exited", recorder.stderr.readline())
            recorder.send_signal(signal.SIGINT)
            rest = recorder.stderr.read().decode()
        summary = self.json("summary")
        self.assertEqual((recorder.returncode, summary["verdict"]), (7, "good"))
        self.assertRegex(rest, r"skipped the \w+\. perf.data is kept")
        self.assertLess(rest.count("\n"), sum(summary["packets"].values()) / 2)
