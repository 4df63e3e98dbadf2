"""The kernel's modules in a recording, also when they are loaded, rebuilt or replaced."""
import json
import lzma

from support import elf, perfdata
from support.case import ALL_PERFS, TOP
from vm.scenario import X86_KERNELS, on_kernels, script

MODULE = "kernel/drivers/block/virtio-blk.ko"
SPIN = "echo 1 >/sys/module/spinner/parameters/spin"
LOAD_OLD = "insmod /old_spinner.ko; grep spinner /proc/modules >>loaded"
LOAD_NEW = LOAD_OLD.replace("old", "new")
RECORD = "auxcap record -q -e cpu-clock:k -F 1000"
UNLOADED = "[spinner] was unloaded or replaced"


@on_kernels(X86_KERNELS[1])
class Modules:
    def busiest(self, name):
        """The function with the most samples, and its file."""
        row = json.loads(self.text(name))["functions"][0]
        self.assertGreater(row["samples"], 20)
        return row["symbol"], row["file"]

    def require_one_address(self):
        if len({line.split()[5] for line in self.text("loaded").splitlines()}) > 1:
            self.skipTest("the kernel has loaded the second build at another address")

    @script(
        f"""
        mkdir -p /lib/modules/$(uname -r)
        echo '{MODULE}: kernel/virtio.ko' >/lib/modules/$(uname -r)/modules.dep
        auxcap record -q -e cpu-clock -o - -- true >piped
        auxcap record -q -e cpu-clock -- true
        rm -r /lib/modules/$(uname -r)
        uname -r
    """
    )
    def test_paths_and_build_ids(self):
        (source,) = (TOP / ".cache/kernels" / self.kernel).rglob("virtio_blk.ko*")
        content = source.read_bytes()
        module = self.write(
            "module", lzma.decompress(content) if source.suffix == ".xz" else content
        )
        path, build_id = f"/lib/modules/{self.stdout.strip()}/{MODULE}", elf.build_id(module)
        mapped = [r.body[32:].split(b"\0")[0].decode() for r in self.file.of_type(perfdata.MMAP)]
        self.assertLessEqual({path, "[fake_trace]"}, set(mapped))
        self.assertLessEqual(set(mapped[1:]), set(dict(self.file.listed_ids())))
        self.assertIn(build_id + bytes([20]), (self.folder / "piped").read_bytes())
        for perf in self.perfs(*ALL_PERFS):
            self.assertIn(f"{build_id.hex()} {path}", perf("buildid-list", "-fi", self.path).stdout)

    @script(
        f"""
        export HOME=$PWD
        {LOAD_OLD}
        {RECORD} -o old.data -- sh -c '{SPIN}'
        rmmod spinner
        {LOAD_NEW}
        {RECORD} -o new.data -- sh -c '{SPIN}'
        auxcap report --json old.data >old
        auxcap report --json new.data >new
        HOME=/nowhere auxcap report --json new.data >new_without_cache
        HOME=/nowhere auxcap report --json old.data >old_without_cache
        HOME=/nowhere auxcap archive old.data -o old.tar.zst
        rmmod spinner
        rm -r .debug
    """
    )
    def test_each_build_has_its_own_symbols(self):
        self.require_one_address()
        self.assertEqual(self.busiest("old"), ("old_loop", "[spinner]"))
        self.assertEqual(self.busiest("new"), ("new_loop", "[spinner]"))
        self.assertEqual(self.busiest("new_without_cache"), ("new_loop", "[spinner]"))
        self.assertNotIn("new_loop", self.text("old_without_cache"))
        self.assertIn(UNLOADED, self.stderr)

        self.run_program("tar", "xf", self.folder / "old.tar.zst")
        from_archive = self.auxcap("report", "old/perf.data")
        self.assertNotIn("new_loop", from_archive.stdout)
        self.assertIn(UNLOADED, from_archive.stderr)

    @script(
        f"""
        export HOME=$PWD
        {RECORD} -- sh -c '{LOAD_OLD}; {SPIN}'
        rmmod spinner
        auxcap report --json >report
        rm -r .debug
    """
    )
    def test_a_module_that_is_loaded_during_the_recording(self):
        self.assertEqual(self.busiest("report"), ("old_loop", "[spinner]"))
        for perf in self.perfs(*ALL_PERFS):
            self.assertIn(
                "[spinner]", perf("script", "--show-mmap-events", "-fi", self.path).stdout
            )

    @script(
        f"""
        {RECORD} -- sh -c '{LOAD_OLD}; {SPIN}; rmmod spinner'
        auxcap report --json >report
    """
    )
    def test_a_module_that_comes_and_goes_gets_no_other_name(self):
        self.assertRegex(self.busiest("report")[0], r"^\[unknown")

    @script(
        f"""
        export HOME=$PWD
        {LOAD_OLD}
        {RECORD} -- sh -c 'rmmod spinner; dd if=/dev/zero of=/dev/null bs=1M count=200'
        rm .debug/*kernel*/*/kallsyms
    """
    )
    def test_the_kernels_names_outlast_an_unloaded_module_and_the_boot(self):
        report = self.json("report", "--buildid-dir", self.folder / ".debug", self.path)
        names = [row["symbol"] for row in report["functions"] if "kernel" in (row["file"] or "")]
        self.assertRegex(names[0], r"^\w")

    @script(
        f"""
        for option in -q --kcore; do
            {LOAD_OLD}
            {RECORD} $option -o data$option -- sh -c '{SPIN}; rmmod spinner; {LOAD_NEW}; {SPIN}'
            auxcap report data$option >report$option 2>&1
            rmmod spinner
            rm -r data$option
        done
    """
    )
    def test_a_module_that_is_replaced_during_the_recording_has_no_names(self):
        self.require_one_address()
        for name in ("report-q", "report--kcore"):
            self.assertNotRegex(self.text(name), "old_loop|new_loop")
            self.assertIn(UNLOADED, self.text(name))
