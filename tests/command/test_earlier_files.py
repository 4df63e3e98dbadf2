"""What record --split does with the files of earlier runs."""
from support import perfdata
from support.case import WORKLOAD, Case


class Split(Case):
    def setUp(self):
        super().setUp()
        if not self.json("list")["sources"]:
            self.skipTest("this build has no soft_pt")
        (self.scratch / "parts").mkdir()

    def earlier(self, *suffixes):
        """Writes a different recording for each suffix."""
        for suffix in suffixes:
            self.write(f"parts/out{suffix}", perfdata.intel_pt().as_file() + suffix.encode())
        return self.files()

    def files(self):
        return {path.name[3:]: path.read_bytes() for path in self.scratch.glob("parts/out*")}

    def record(self, *command, **options):
        self.auxcap("record", "-e", "soft_pt//", "--split", "-o", "parts/out", *command, **options)

    def test_the_numbered_files_are_those_of_one_run(self):
        self.write("parts/out.7", "notes")
        before = self.earlier(".1", ".1.old", ".2", ".2.old", ".4", ".2026010112000000", "x.1")
        self.record(WORKLOAD)
        after = self.files()
        self.assertNotIn(after.pop(".1"), before.values())
        self.assertEqual(
            after,
            {
                ".1.old": before[".1"],
                ".2.old": before[".2"],
                ".2.old.2": before[".2.old"],
                ".4.old": before[".4"],
                **{name: before[name] for name in (".7", ".2026010112000000", "x.1")},
            },
        )

    def test_a_last_part_without_a_snapshot_replaces_nothing(self):
        before = self.earlier(".2.old")
        self.write("parts/out.2", "notes")
        self.record(WORKLOAD, "kill", 12, "await", "parts/out.1", "spin", 300)
        self.assertLessEqual({before[".2.old"], b"notes"}, set(self.files().values()))

    def test_a_failed_exec_changes_nothing(self):
        before = self.earlier(".1", ".1.old", ".2")
        self.write("orphan", "#!/no/such/shell\n").chmod(0o755)
        self.record("./orphan", status=127)
        self.assertEqual(self.files(), before)
