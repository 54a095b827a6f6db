"""What every kernel test starts from. See docs/testing.md."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import textwrap
import unittest
from dataclasses import dataclass, field
from pathlib import Path

import container

# The tests import the marks and the setting from here.
from marks import CHANGES_HOOKS, each_kernel, guest_only, mark_of, native, one_cpu, only_if, only_on, quick, runs, sampled, slow, slow_on
from service import Service
from setting import CAN_COPY_FDS, ENGINE, HAS_NAMESPACES, HAS_PRIVATE_TEMP, IN_CONTAINER, IN_GUEST, IS_LOGGED, SETTING, set_other_processors

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BPFSBX_BUILD"])
BPFSBX = str(BUILD / "bpfsbx")
SECRET = "made-up-private-key-7f3a9c"
TIMEOUT = 120
USER_PATH = f"{BUILD}:{BUILD}/tests:/usr/local/bin:/usr/bin:/bin"


def by_engine(*, bpf, landlock):
    """What a test expects of the engine under test, where the two differ."""
    return {"bpf": bpf, "landlock": landlock}[ENGINE]


def require_guest(what):
    assert IN_GUEST, f"{what} would change this machine, so the test must be marked @guest_only"


class NeedsLog(Exception):
    """Ends a test that reads a log which it did not ask for, in the setting that gives none."""


def helper(name):
    """The program built from tests/kernel/NAME.c. It is on the user's PATH too."""
    return str(BUILD / "tests" / name)


def drop_caches():
    """Outside a guest the caches are not ours to drop, and the test goes on with warm ones."""
    if IN_GUEST:
        os.sync()
        Path("/proc/sys/vm/drop_caches").write_text("3")


class UsersProcess(subprocess.Popen):
    """Its pipes are open to it from its start, as from the user's own shell. Otherwise /dev/stdout could not be opened."""

    def _execute_child(self, *arguments):
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            os.fchmod(stream.fileno(), 0o666)
        super()._execute_child(*arguments)


def read_log(path, is_growing=True):
    """A log grows a page at a time, so while it does its last line may be cut."""
    text = Path(path).read_bytes() if Path(path).exists() else b""
    return [json.loads(line) for line in (text.split(b"\n")[:-1] if is_growing else text.splitlines())]


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    home: Path
    is_privileged: bool = False

    @classmethod
    def add(cls, name, uid, sudo=False):
        """Writes the databases directly, which is much quicker than useradd under emulation."""
        entries = {
            "/etc/passwd": f"{name}:x:{uid}:{uid}::/home/{name}:/bin/bash\n",
            "/etc/group": f"{name}:x:{uid}:\n",
            "/etc/shadow": f"{name}:*:19000:0:99999:7:::\n",
        }
        for path, entry in entries.items():
            kept = Path(path).read_text().splitlines(keepends=True)
            kept = [line for line in kept if not line.startswith(f"{name}:")]
            Path(path).write_text("".join(kept) + entry)
        user = cls(name, uid, Path("/home", name))
        if sudo and IN_GUEST:
            user.add_to_sudoers()
        return user

    @property
    def login(self):
        path = f"{USER_PATH}:/usr/sbin:/sbin" if self.is_privileged else USER_PATH
        return {"HOME": self.home, "USER": self.name, "LOGNAME": self.name, "LANG": "C.UTF-8", "PATH": path}

    def add_to_sudoers(self):
        file = Path("/etc/sudoers.d", self.name)
        file.write_text(f"{self.name} ALL=(ALL:ALL) NOPASSWD: ALL\n")
        file.chmod(0o440)
        return file


ROOT = User("root", 0, Path("/root"), is_privileged=True)
CONTAINER_ROOT = User("root", 0, ROOT.home)
DEV = CONTAINER_ROOT if SETTING == "container-root" else User.add("dev", 4000, sudo=ENGINE == "bpf")


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str
    events: list | None = field(default_factory=list)

    @property
    def log(self):
        if self.events is None:
            raise NeedsLog
        return self.events

    @property
    def denials(self):
        return [event for event in self.log if event.get("verdict") in ("deny", "would-deny")]

    def __str__(self):
        denials = "".join(f"{json.dumps(event)}\n" for event in self.denials[:30]) if self.events else ""
        return (
            f"status {self.returncode}\n--- stdout\n{self.stdout[-3000:]}"
            f"--- stderr\n{self.stderr[-3000:]}--- denials\n{denials}"
        )


def argv(command):
    """A string is a bash script; anything else is a list of arguments."""
    return ["bash", "-c", command] if isinstance(command, str) else [str(w) for w in command]


def empty(folder):
    """Spares the checkout, which may be in root's home."""
    for entry in os.scandir(folder):
        if not CHECKOUT.is_relative_to(entry.path):
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry)


def end(process):
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            stream.close()


class SandboxTest(unittest.TestCase):
    """Each test gets a new home for `dev`, who may use sudo on the bpf engine. It holds `key` and `workspace`.
    `scratch` is a folder of dev's outside the home, which no default rule covers."""

    user = DEV
    by_root = False
    maxDiff = None

    def setUp(self):
        if mark_of(self, "runs") in CHANGES_HOOKS:
            # QEMU can keep the breakpoint with which the kernel patches a hook on another processor, and the guest panics.
            set_other_processors(online=False)
            # After an unload the kernel detaches in the background, so the last tests leave them off.
            self.addCleanup(set_other_processors, online=mark_of(self, "runs") != "last")
        self.home = self.mkdir(self.user.home)
        self.addCleanup(empty if self.home == ROOT.home else shutil.rmtree, self.home)
        self.workspace = self.mkdir(self.home / "project")
        self.key = self.write(self.home / ".ssh/id_ed25519", SECRET, mode=0o600)
        self.scratch = Path(tempfile.mkdtemp(dir="/home", prefix="scratch-"))
        self.addCleanup(shutil.rmtree, self.scratch)
        self.scratch.chmod(0o755)
        self.give(self.scratch)
        self.logs_made = 0
        self.service = Service(BPFSBX)
        self.addCleanup(self.service.close)

    @property
    def has_namespaces(self):
        """Root gets them in every setting."""
        return HAS_NAMESPACES or (ENGINE == "landlock" and self.by_root)

    def allow_sudo(self):
        require_guest("sudo")
        if ENGINE == "landlock":
            self.addCleanup(self.user.add_to_sudoers().unlink, missing_ok=True)

    # Fixtures. A relative path starts at the workspace, and what is made belongs to the user.

    def give(self, path):
        """Hands a tree to the user."""
        os.lchown(path, self.user.uid, self.user.uid)
        if Path(path).is_dir() and not Path(path).is_symlink():
            for child in Path(path).iterdir():
                self.give(child)

    def mkdir(self, path):
        path = Path(path) if Path(path).is_absolute() else self.workspace / path
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir()
            self.give(path)
        return path

    def write(self, path, text="", mode=0o644):
        path = self.workspace / path
        self.mkdir(path.parent)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        self.give(path)
        path.chmod(mode)
        return path

    def write_policy(self, policy, name="policy.yaml"):
        """Takes YAML text or a dict, less `version`. Returns a path in `scratch`, for -p."""
        if isinstance(policy, dict):
            text = json.dumps({"version": 1, **policy}, default=str, indent=1)
        else:
            text = "version: 1\n" + textwrap.dedent(policy)
        return self.write(self.scratch / name, text)

    def mount(self, kind, path=None):
        """Mounts a new, empty tmpfs, ext4, xfs or btrfs until the test ends."""
        path = self.mkdir(path or self.scratch / kind)
        if kind == "overlay":
            return self.mount_overlay(path)
        if kind == "tmpfs":
            return self.mount_with(["-t", "tmpfs", "-o", "mode=755", "tmpfs"], path)
        require_guest("a loop device")
        with tempfile.NamedTemporaryFile(dir="/run") as image:
            image.truncate(320 << 20)
            self.as_root([f"mkfs.{kind}", "-q", image.name])
            return self.mount_with(["-t", kind, "-o", "loop", image.name], path)

    def mount_overlay(self, path, lower=None):
        """Files that the test put in `lower` beforehand show through."""
        layers = Path(tempfile.mkdtemp(dir=self.scratch, prefix="layers-"))
        lower = lower or self.mkdir(layers / "lower")
        upper, work = self.mkdir(layers / "upper"), self.mkdir(layers / "work")
        options = f"lowerdir={lower},upperdir={upper},workdir={work}"
        return self.mount_with(["-t", "overlay", "-o", options, "overlay"], path)

    def mount_bind(self, source, path):
        return self.mount_with(["--bind", source], path, give=False)

    def mount_with(self, arguments, path, give=True):
        path = self.mkdir(path)
        self.as_root(["mount", *arguments, path])
        self.addCleanup(self.as_root, ["umount", "--lazy", path])
        if give:
            os.chown(path, self.user.uid, self.user.uid)
        return path

    # Commands. They start in the workspace; `env` adds to a login's variables.

    def start_outside(self, command, user=None, cwd=None, env=None, **popen):
        """Returns a Popen with text pipes, which is killed when the test ends."""
        user = user or self.user
        if user != ROOT and IN_CONTAINER:
            popen["preexec_fn"] = container.imitate(user.uid, popen.get("preexec_fn"))
        elif user != ROOT:
            popen = {"user": user.uid, "group": user.uid, "extra_groups": [], **popen}
        process = UsersProcess(
            argv(command),
            cwd=cwd or self.workspace,
            env={name: str(value) for name, value in {**user.login, **(env or {})}.items()},
            errors="backslashreplace",
            start_new_session=True,
            **{**dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), **popen},
        )
        self.addCleanup(end, process)
        process.log_path, process.is_unlogged = None, False
        return process

    def start_sandboxed(self, flags, command, sudo=False, by_root=False, user=None, **options):
        """The user types `bpfsbx exec`. For the bpf engine a daemon runs, unless `sudo` is given.
        With `by_root`, root types it, with --user. `flags` is a list, or a string to split."""
        user = user or self.user
        by_root = by_root or self.by_root or user == ROOT
        flags = shlex.split(flags) if isinstance(flags, str) else [str(flag) for flag in flags]
        if "--engine" not in flags:
            flags += ["--engine", ENGINE]
        if "--log" not in flags and IS_LOGGED:
            flags += ["--log", str(self.next_log(user))]
        if by_root:
            flags += ["--user", user.name]
            options["env"] = {"PATH": USER_PATH, **(options.get("env") or {})}
        elif sudo:
            self.service.stop()
        elif ENGINE == "bpf":
            self.start_service()
        line = [BPFSBX, "exec", *flags, "--", *argv(command)]
        process = self.start_outside(line, user=ROOT if by_root else user, **options)
        process.is_unlogged = "--log" not in flags
        if not process.is_unlogged:
            process.log_path = Path(options.get("cwd") or self.workspace, flags[flags.index("--log") + 1])
        return process

    def start_service(self):
        require_guest("the daemon")
        self.service.start()

    def next_log(self, user):
        self.logs_made += 1
        log = self.mkdir(self.scratch / "logs") / f"{self.logs_made}.jsonl"
        if user not in (self.user, ROOT):
            log.touch(0o600)
            os.chown(log, user.uid, user.uid)
        return log

    def finish(self, process, input=None, timeout=TIMEOUT):
        try:
            stdout, stderr = process.communicate(input, timeout)
        except subprocess.TimeoutExpired as late:
            raise self.failureException(f"{late}\n{late.stdout!r}\n{late.stderr!r}") from None
        logged = process.log_path and process.log_path.is_file()
        log = read_log(process.log_path, is_growing=False) if logged else []
        return Result(process.returncode, stdout or "", stderr or "", None if process.is_unlogged else log)

    def run_outside(self, command, input=None, timeout=TIMEOUT, **options):
        return self.finish(self.start_outside(command, **options), input, timeout)

    def run_sandboxed(self, flags, command, input=None, timeout=TIMEOUT, **options):
        return self.finish(self.start_sandboxed(flags, command, **options), input, timeout)

    def as_root(self, command, **options):
        """For set-up: it must succeed."""
        return self.assert_ok(self.run_outside(command, user=ROOT, **{"cwd": "/", **options}))

    # Assertions. Each returns the result that it was given.

    def assert_ok(self, result):
        self.assertEqual(result.returncode, 0, result)
        return result

    def assert_logged(self, result, expected=True, /, **fields):
        """Some line of the log has these fields, or none has if that is `expected`.
        The `unlogged` setting leaves this check to the others."""
        if result.events is None:
            return result
        wanted = {k: str(v) if isinstance(v, Path) else v for k, v in fields.items()}
        found = any(wanted.items() <= event.items() for event in result.log)
        self.assertEqual(found, expected, f"whether a log line has {wanted}\n{result}")
        return result
