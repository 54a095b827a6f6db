"""Boots a guest, and relays its command's output and status."""

import os
import platform
import secrets
import selectors
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from . import GuestError, initramfs
from .initramfs import Job
from .kernels import Kernel, cache_folder, locked

HOST_ROOT = "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
KVM_TRIAL_SECONDS = 10
STATUS_DIGITS = 3


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    lsm: str | None
    icount: bool
    cpus: int
    memory: str
    append: str
    timeout: float
    kvm: bool = False


class Stream:
    """Copies one of the command's streams, up to the mark that carries the exit status."""

    def __init__(self, sink: BinaryIO, end_mark: str) -> None:
        self.ours, self.theirs = socket.socketpair()
        self.sink = sink
        self.mark = b"\0" + end_mark.encode()
        self.held = b""
        self.status: int | None = None

    def feed(self, data: bytes) -> None:
        data = self.held + data
        cut = data.find(self.mark)
        if cut < 0:
            cut = data.rfind(b"\0")
            if cut < 0 or not self.mark.startswith(data[cut:]):
                cut = len(data)
        self.sink.write(data[:cut])
        self.sink.flush()
        self.held = data[cut:]
        digits = self.held[len(self.mark) :][:STATUS_DIGITS]
        if len(digits) == STATUS_DIGITS:
            self.status = int(digits)


def host_tsc_khz() -> int:
    """On x86 the kernel gives twice the counter's rate in MHz as its bogomips."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return round(500 * next(float(line.split()[-1]) for line in lines if "bogomips" in line))


def kernel_arguments(machine: Machine) -> str:
    console = "ttyAMA0" if machine.kernel.is_arm64 else "ttyS0"
    words = [f"console={console}", "quiet", "panic=-1", "oops=panic", "no_timer_check"]
    words += ["cryptomgr.notests", "tsc=reliable"]
    if not machine.icount:
        # Counts are taken with the defaults that users run; tests only need to be quick.
        # With fixed addresses QEMU reuses its translations, which halves the cost of an exec.
        words += ["mitigations=off", "init_on_alloc=0", "nowatchdog", "norandmaps"]
    if not machine.icount and not machine.kvm and not machine.kernel.is_arm64:
        # The guest reads the host's counter. On a busy host it can misjudge the rate twentyfold.
        words.append(f"tsc_early_khz={host_tsc_khz()}")
    if machine.lsm is not None:
        words.append(f"lsm={machine.lsm}")
    return " ".join([*words, machine.append])


def emulator(machine: Machine) -> str:
    return "qemu-system-aarch64" if machine.kernel.is_arm64 else "qemu-system-x86_64"


def processor_arguments(machine: Machine) -> list[str]:
    if machine.kernel.is_arm64:
        # It runs 32-bit programs too, and has no pointer authentication, which is slow to emulate.
        return ["-machine", "virt", "-accel", "tcg", "-cpu", "neoverse-n1", "-smp", str(machine.cpus)]
    if machine.icount:
        return ["-accel", "tcg", "-cpu", "max", "-smp", "1", "-icount", "shift=0,sleep=off"]
    if machine.kvm:
        return ["-accel", "kvm", "-cpu", "host", "-smp", str(machine.cpus)]
    # With ERMS the kernel and libc copy with `rep movsb`, which QEMU emulates a byte at a time.
    return ["-accel", "tcg", "-cpu", "max,la57=off,erms=off,fsrm=off", "-smp", str(machine.cpus)]


def command_line(machine: Machine, work: Path, streams: dict[str, Stream]) -> list[str]:
    # The guest must see the root that this user unpacked as root's.
    words = ["unshare", "--map-root-user"] if machine.kernel.is_arm64 and os.geteuid() else []
    words += ["setpriv", "--pdeathsig", "KILL", emulator(machine), *processor_arguments(machine)]
    words += ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"]
    words += ["-m", machine.memory, "-serial", f"file:{work}/console"]
    words += ["-kernel", str(machine.kernel.image), "-initrd", f"{work}/initramfs"]
    words += ["-append", kernel_arguments(machine)]
    words += ["-virtfs", HOST_ROOT]
    words += ["-device", "virtio-serial-pci,max_ports=4"]
    for name, stream in streams.items():
        words += ["-chardev", f"socket,id={name},fd={stream.theirs.fileno()}"]
        words += ["-device", f"virtserialport,chardev={name},name={name}"]
    return words


def relay(streams: list[Stream], timeout: float) -> int:
    deadline = time.monotonic() + timeout
    with selectors.DefaultSelector() as selector:
        for stream in streams:
            stream.theirs.close()
            selector.register(stream.ours, selectors.EVENT_READ, stream)
        while time.monotonic() < deadline:
            for key, _ in selector.select(deadline - time.monotonic()):
                if not (data := key.data.ours.recv(1 << 16)):
                    raise GuestError("the guest stopped before its command ended")
                key.data.feed(data)
                if key.data.status is not None:
                    selector.unregister(key.fileobj)
                if not selector.get_map():
                    return int(key.data.status)
    raise GuestError(f"the guest did not finish in {timeout:g} seconds")


def boot(machine: Machine, job: Job) -> int:
    if not shutil.which(emulator(machine)):
        group = "arm64" if machine.kernel.is_arm64 else "vm"
        raise GuestError(f"{emulator(machine)} is missing; run tools/deps {group}")
    end_mark = secrets.token_hex(16)
    streams = {
        "stdout": Stream(sys.stdout.buffer, end_mark),
        "stderr": Stream(sys.stderr.buffer, end_mark),
    }
    with tempfile.TemporaryDirectory(prefix="bpfsbx-vm-") as folder:
        work = Path(folder)
        (work / "initramfs").write_bytes(initramfs.build(job, machine.kernel, end_mark))
        (work / "console").touch()
        with open(work / "qemu", "wb") as messages:
            qemu = subprocess.Popen(
                command_line(machine, work, streams),
                stdin=subprocess.DEVNULL,
                stdout=messages,
                stderr=messages,
                pass_fds=[stream.theirs.fileno() for stream in streams.values()],
            )
        try:
            return relay(list(streams.values()), machine.timeout)
        except GuestError as error:
            said = "".join((work / log).read_text(errors="replace") for log in ("console", "qemu"))
            raise GuestError(f"{error}. Its console:\n{said}") from None
        finally:
            qemu.kill()
            qemu.wait()


def kvm_works(machine: Machine) -> bool:
    """Some machines offer /dev/kvm and then hang, so try it, once for each boot of the host."""
    if platform.machine() != "x86_64" or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    this_boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    verdict = cache_folder() / "kvm"
    with locked("kvm"):
        if not verdict.exists() or not verdict.read_text().startswith(this_boot):
            trial = replace(machine, kvm=True, append="", timeout=KVM_TRIAL_SECONDS)
            try:
                works = boot(trial, Job(["true"], [], Path("/nonexistent"))) == 0
            except GuestError:
                works = False
            verdict.write_text(f"{this_boot} {'works' if works else 'fails'}")
        return verdict.read_text().endswith("works")
