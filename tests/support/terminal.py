"""A real shell on a pseudo-terminal, to type into."""
import os
import pty
import re
import select
import shutil
import signal
import time

PATIENCE = 60

# What makes Ctrl-T write the command line to the file "line" and clear it, in each shell.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        ". /usr/share/bash-completion/bash_completion; "
        """bind -x '"\\C-t": echo "$READLINE_LINE" >part; mv part line; READLINE_LINE='""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        "fpath=($XDG_DATA_DIRS/zsh/*(N) $fpath); autoload -U compinit; compinit -u -D; bindkey -e; "
        "tell() { print -r -- $BUFFER >part; mv part line; BUFFER= }; zle -N tell; bindkey ^T tell",
    ),
    "fish": (
        ["fish", "-i"],
        "set fish_autosuggestion_enabled 0; "
        """bind \\ct 'commandline >part; mv part line; commandline ""'""",
    ),
}


class Shell:
    """It finds auxcap and its completion under `prefix`, as after an installation."""

    def __init__(self, case, name, prefix):
        if not shutil.which(name) and not os.environ.get("CI"):
            case.skipTest(f"no {name}; run `make deps`")
        argv, setup = SHELLS[name]
        self.folder, self.screen = case.scratch, ""
        environment = {
            "HOME": str(self.folder),
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "XDG_DATA_DIRS": f"{prefix}/share",
            "TERM": "xterm",
            "LANG": "C.UTF-8",
            "COLUMNS": "200",
            "LINES": "50",
        }
        # Or fish would start to make completions from every manual page.
        (self.folder / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
        self.pid, self.fd = pty.fork()
        if not self.pid:
            os.chdir(self.folder)
            os.execvpe(argv[0], argv, environment)
        case.addCleanup(self.close)
        os.write(self.fd, f"{setup}; echo >line\n".encode())
        self.await_line()

    def close(self):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.fd)

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen[-2000:]
            if select.select([self.fd], [], [], 0.02)[0]:
                self.screen += os.read(self.fd, 65536).decode(errors="replace")

    def await_line(self):
        path = self.folder / "line"
        self.wait(lambda: path.exists() and path.stat().st_size)
        line = path.read_text().rstrip("\n")
        path.unlink()
        return line

    def type(self, keys):
        """The command line after these keys."""
        self.screen = ""
        os.write(self.fd, keys.encode() + b"\x14")
        return self.await_line()

    def shows(self, keys, pattern):
        """Types, and waits for the pattern to be on the screen."""
        self.screen = ""
        os.write(self.fd, keys.encode())
        self.wait(lambda: re.search(pattern, re.sub(r"\x1b(\[[\d;?]*\w|\(B)", "", self.screen)))
