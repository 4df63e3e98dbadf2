"""The command line itself."""
from support.case import Case


class Usage(Case):
    def test_bad_usage(self):
        for arguments, status, message in (
            ([], 2, "Usage"),
            (["lsit"], 2, "Did you mean list?"),
            (["list", "--jsno"], 2, "Did you mean --json?"),
            (["list", "a", "b"], 2, 'does not expect "b"'),
            (["list", "--json=1"], 2, "--json takes no value"),
            (["check", "-p"], 2, "--profile needs a value"),
            (["dump", "--limit", "x"], 2, "--limit needs a number"),
            (["dump", "--raw", "x"], 2, "Valid values are: intel_pt"),
            (["record", "--nonsense", "true"], 125, "no option --nonsense"),
            (["record", "-e", "cpu-clock"], 125, "needs a command"),
        ):
            done = self.auxcap(*arguments, status=status)
            self.assertIn(message, done.stderr)
            self.assertEqual(done.stdout, "")

    def test_help(self):
        self.assertIn("summary", self.auxcap("--help").stdout)
        self.assertIn("-m, --mmap-pages", self.auxcap("record", "--help").stdout)
        self.assertEqual(self.auxcap("help", "dump").stdout, self.auxcap("dump", "-h").stdout)
        self.assertRegex(self.auxcap("--version").stdout, r"^auxcap \d+\.\d+\.\d+\n$")

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            self.assertIn("No space left", self.auxcap("list", stdout=full, status=1).stderr)
