"""Boots one of Debian's kernels in QEMU, with the test driver, and runs shell scripts in it."""
import collections
import lzma
import os
import re
import shutil
import subprocess
import tarfile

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

Architecture = collections.namedtuple("Architecture", "build make qemu console")
ARCHITECTURES = {
    # Nehalem, because perf records Intel PT only where the CPU says that it is Intel's.
    "amd64": Architecture(BUILD, [], ["qemu-system-x86_64", "-cpu", "Nehalem"], "ttyS0"),
    "arm64": Architecture(
        BUILD / "arm64",
        ["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"],
        ["qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1"],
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
    def __init__(self, name, more_programs=None):
        self.more_programs = more_programs or {}
        self.name = name
        self.architecture = ARCHITECTURES[name.split("-")[1]]
        self.packages = TOP / ".cache/kernels" / name
        self.work = BUILD / "vm" / name
        self.root = self.work / "root"
        self.results = self.work / "results"
        if not self.packages.exists():
            raise RuntimeError(f"there is no kernel in {self.packages}; run `make deps test-vm`")

    def only(self, pattern):
        (path,) = self.packages.glob(pattern)
        return path

    def build_module(self):
        source = self.work / "module"
        shutil.copytree(HERE / "module", source, dirs_exist_ok=True)
        # The calling make's variables, such as O, mean other things to the kernel's.
        call(
            "make",
            f"-j{os.cpu_count()}",
            "-C",
            self.only("usr/src/linux-headers-*64"),
            f"M={source}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            *self.architecture.make,
            "modules",
            env={"PATH": os.environ["PATH"]},
        )
        return source / "fake_trace.ko"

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
        for number, path in enumerate(paths + [self.build_module()]):
            data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            (self.root / f"modules/{number}.ko").write_bytes(data)

    def make_initramfs(self, scripts):
        shutil.rmtree(self.root, ignore_errors=True)
        for folder in ("proc", "sys", "dev", "modules", "results", "scenarios"):
            (self.root / folder).mkdir(parents=True)
        self.install(HERE / "init", "/init")
        self.install(self.only("**/bin/busybox"), "/bin/busybox")
        self.install_program(self.architecture.build / "auxcap", "/usr/bin/auxcap")
        self.install_program(self.architecture.build / "tests/workload", "/usr/bin/workload")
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
        options = "-accel tcg,thread=multi -smp 2 -m 2048 -nodefaults -nic none -display none"
        kernel_options = "quiet panic=-1 oops=panic maxcpus=1 tsc=reliable"
        call(
            *self.architecture.qemu,
            *options.split(),
            "-no-reboot",
            "-serial",
            f"file:{self.work}/console",
            "-kernel",
            self.only("boot/vmlinuz-*"),
            "-initrd",
            self.work / "initramfs",
            "-drive",
            f"file={disk},format=raw,if=virtio",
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
