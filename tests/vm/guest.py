"""Boots one of Debian's kernels in QEMU, with its trace drivers on models, and runs scripts."""
import collections
import lzma
import os
import re
import shutil
import subprocess
import tarfile

from support import elf
from support.case import BUILD, TOP

HERE = TOP / "tests/vm"
VIRTIO_MODULES = [
    "virtio_ring",
    "virtio",
    "virtio_pci_legacy_dev",
    "virtio_pci_modern_dev",
    "virtio_pci",
    "virtio_blk",
]
HOST_PROGRAMS = ["/usr/bin/setpriv", "/usr/sbin/setcap"]
RESULT_DISK_SIZE = 1 << 30

# Each pci-testdev plays a PTT. The first sees the root port 00:10.0, the second also 81:00.1.
PCI_DEVICES = """
    -device pci-testdev,addr=2.0 -device pci-testdev,addr=3.0
    -device pcie-root-port,addr=10.0,chassis=1
    -device pxb-pcie,id=second,bus_nr=0x80,addr=4.0
    -device pcie-root-port,id=bridge,bus=second,chassis=2
    -device pvpanic-pci,bus=bridge,addr=0.0,multifunction=on -device pvpanic-pci,bus=bridge,addr=0.1
"""

# The CPUs run side by side, and the guest loses time whenever the host is busy.
HOST_CLOCK = "-accel tcg,thread=multi"
# The CPUs take turns, and each instruction takes 2 ns however busy the host is.
INSTRUCTION_CLOCK = "-accel tcg,thread=single -icount shift=1,sleep=off"

Architecture = collections.namedtuple("Architecture", "build make qemu console")
ARCHITECTURES = {
    # Nehalem, because perf records Intel PT only where the CPU says that it is Intel's.
    "amd64": Architecture(
        BUILD, "", f"qemu-system-x86_64 -M q35 -cpu Nehalem {PCI_DEVICES}", "ttyS0"
    ),
    "arm64": Architecture(
        BUILD / "arm64",
        "ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-",
        "qemu-system-aarch64 -M virt -cpu neoverse-n1",
        "ttyAMA0",
    ),
}


def call(*argv, **options):
    done = subprocess.run(
        list(map(str, argv)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        raise RuntimeError(f"{argv} failed:\n{done.stdout}")
    return done.stdout


class Guest:
    def __init__(self, name, more_programs=None, clock=HOST_CLOCK):
        self.clock = clock
        self.more_programs = more_programs or {}
        self.name = name
        self.architecture = ARCHITECTURES[name.split("-")[1]]
        self.packages = TOP / ".cache/kernels" / name
        self.drivers = TOP / ".cache/drivers" / name.split("-")[0]
        self.work = BUILD / "vm" / name
        self.root = self.work / "root"
        self.results = self.work / "results"
        for path in (self.packages, self.drivers):
            if not path.exists():
                raise RuntimeError(f"{path} is missing; run `make deps test-vm`")

    def only(self, pattern):
        (path,) = {path.resolve() for path in self.packages.glob(pattern)}
        return path

    def build_modules(self):
        """Returns the models, then Linux's drivers in the order in which they must be loaded."""
        source = self.work / "module"
        shutil.copytree(HERE / "module", source, dirs_exist_ok=True)
        shutil.copytree(self.drivers, source / "linux", dirs_exist_ok=True)
        # The calling make's variables, such as O, mean other things to the kernel's.
        call(
            next(self.packages.glob("make"), "make"),  # some kernels need another compiler
            f"-j{os.cpu_count()}",
            "-C",
            self.only("usr/src/linux-headers-*64"),
            f"M={source}",
            f"MO={source}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            *self.architecture.make.split(),
            "modules",
            env={"PATH": os.environ["PATH"]},
        )
        return source / "fake_trace.ko", sorted(source.glob("linux_*.ko"))

    def install(self, source, path):
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)

    def install_program(self, source, path):
        self.install(source, path)
        libraries = subprocess.run(["ldd", source], capture_output=True, text=True).stdout
        for library in re.findall(r"(/\S+) \(0x", libraries):
            self.install(library, library)

    def install_modules(self):
        paths = [path for name in VIRTIO_MODULES for path in self.packages.rglob(f"{name}.ko*")]
        models, drivers = self.build_modules()
        for path in drivers:
            self.install(path, f"/drivers/{path.name}")
        for number, path in enumerate(paths + [models]):
            data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            (self.root / f"modules/{number}.ko").write_bytes(data)
        self.install_spinners(models.with_name("spinner.ko"))

    def install_spinners(self, path):
        """Two builds of one module, which differ in a function's name and in their build IDs."""
        old, build_id = path.read_bytes(), elf.build_id(path)
        new = old.replace(b"old_loop", b"new_loop").replace(build_id, build_id[::-1])
        (self.root / "old_spinner.ko").write_bytes(old)
        (self.root / "new_spinner.ko").write_bytes(new)

    def make_initramfs(self, scripts):
        shutil.rmtree(self.root, ignore_errors=True)
        for folder in ("proc", "sys", "dev", "modules", "reloaded", "results", "scenarios"):
            (self.root / folder).mkdir(parents=True)
        self.install(HERE / "init", "/init")
        self.install(self.only("**/bin/busybox"), "/bin/busybox")
        self.install_program(self.architecture.build / "auxcap", "/usr/bin/auxcap")
        for name in ("workload", "open_events", "timed_calls", "timed_goroutines"):
            self.install_program(self.architecture.build / "tests" / name, f"/usr/bin/{name}")
        for program in HOST_PROGRAMS if self.architecture.build == BUILD else []:
            self.install_program(program, program)
        for name, program in self.more_programs.items():
            self.install_program(program, f"/usr/bin/{name}")
        shutil.copytree(TOP / "profiles", self.root / "usr/share/auxcap/profiles")
        self.install_modules()
        for name, script in scripts.items():
            (self.root / "scenarios" / name).write_text(script)
        call("chmod", "-R", "a+rX", self.root)
        call("sh", "-c", "find . | cpio -o -H newc -R 0:0 --quiet >../initramfs", cwd=self.root)

    def boot(self, disk):
        options = f"{self.clock} -smp 2 -m 2048 -nodefaults -nic none -display none"
        if self.name.startswith("5."):
            # On a busy host this kernel has calibrated its TSC against the PIT 50 times too low.
            options += " -M pit=off"
        kernel_options = "quiet panic=-1 oops=panic maxcpus=1 tsc=reliable"
        call(
            *self.architecture.qemu.split(),
            *options.split(),
            "-no-reboot",
            "-serial",
            f"file:{self.work}/console",
            "-kernel",
            self.only("**/vmlinuz*"),
            "-initrd",
            self.work / "initramfs",
            "-drive",
            f"file={disk},format=raw,if=none,id=results",
            "-device",
            "virtio-blk-pci,drive=results,bus=pcie.0",
            "-append",
            f"console={self.architecture.console} {kernel_options}",
            stdin=subprocess.DEVNULL,
            timeout=1500,
        )

    def run(self, scripts):
        """Runs each script in a folder of its name, which then appears under `self.results`."""
        disk = self.work / "disk"
        self.make_initramfs(scripts)
        with open(disk, "wb") as file:
            file.truncate(RESULT_DISK_SIZE)
        self.boot(disk)

        console = (self.work / "console").read_text(errors="replace")
        if "results written" not in console:
            raise RuntimeError(f"the {self.name} guest did not finish:\n{console[-4000:]}")
        shutil.rmtree(self.results, ignore_errors=True)
        with tarfile.open(disk) as archive:
            archive.extractall(self.results)
        disk.unlink()
        if re.search(r"WARNING: CPU|BUG:", (self.results / "dmesg").read_text()):
            raise RuntimeError(f"the kernel complained; see {self.results}/dmesg")
