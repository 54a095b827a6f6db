"""A sandbox that stays, through `bpfsbx start`."""

import logging
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import IO, Self, cast

from ._collect import collect
from ._command import Command
from ._events import Event, Question, Result, SandboxError, events_in, question_of
from ._process import Process
from ._review import Change, Paths, Review, Undone

Path = str | os.PathLike[str]

MAX_OUTPUT = 64 << 20
LOGGER = logging.getLogger("bpfsbx")

# A forked child, as from multiprocessing, would keep the sandboxes after this process has died.
_lifelines: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _drop_lifelines() -> None:
    for lifeline in _lifelines:
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


def _flags(name: str, values: Iterable[Path | None]) -> list[str]:
    if isinstance(values, str | os.PathLike):
        raise TypeError(f"the values for {name} must be in a list")
    return [f"{name}={os.fspath(value)}" for value in values if value is not None]


def _seconds(value: float | None) -> list[str]:
    if value is not None and value <= 0:
        raise ValueError("a time limit must be above 0")
    return [] if value is None else [f"{max(1, round(value * 1000))}ms"]


def _variables(env: Mapping[str, str] | None) -> list[str]:
    # Not through the client's own environment, where LD_PRELOAD would act outside the sandbox.
    return _flags("--env", [f"{name}={value}" for name, value in (env or {}).items()])


def _find(program: str, workspace: Path) -> str:
    """PATH may lead into the workspace, as with a virtual environment, where a task could plant another."""
    top = os.path.realpath(workspace)

    def is_in_workspace(path: str) -> bool:
        # Each step counts, since a task can redirect a symlink that now leads out.
        steps = [PurePath(path), *PurePath(path).parents]
        return any(PurePath(os.path.realpath(step)).is_relative_to(top) for step in steps)

    paths = [program]
    if "/" not in program:
        paths = [os.path.join(folder, program) for folder in os.get_exec_path() if os.path.isabs(folder)]
    for path in paths:
        if shutil.which(path) and (path == program or not is_in_workspace(path)):
            return os.path.abspath(path)
    raise SandboxError(f"cannot find {program}; install bpfsbx outside the workspace, or give `executable`")


class Sandbox:
    """Starts a sandbox, which ends with `close`, with the `with` block or with this process.

    `on_ask` decides on each connection to a name that no rule mentions, and `on_event` gets each
    line of the log. Both run on other threads. `options` are further words for `bpfsbx start`.
    """

    def __init__(
        self,
        workspace: Path = ".",
        *,
        profiles: Iterable[str] = (),
        policies: Iterable[Path] = (),
        read: Iterable[Path] = (),
        write: Iterable[Path] = (),
        deny: Iterable[Path] = (),
        net: Iterable[str] = (),
        env: Mapping[str, str] | None = None,
        name: str | None = None,
        timeout: float | None = None,
        snapshot: bool = False,
        on_ask: Callable[[Question], bool] | None = None,
        on_event: Callable[[Event], None] | None = None,
        options: Sequence[str] = (),
        executable: Path = "bpfsbx",
    ) -> None:
        self._executable = _find(os.fspath(executable), workspace)
        self._on_ask, self._on_event = on_ask, on_event
        if (on_ask or on_event) and any(word.partition("=")[0] == "--log" for word in options):
            raise ValueError("on_ask and on_event need the log for themselves; write yours from on_event")
        self._has_snapshot = snapshot
        self.workspace = os.path.abspath(workspace)
        self.report = ""
        """What bpfsbx printed, such as its summary. It is set once the sandbox has ended."""
        self.name = self._start(
            _flags("--workspace", [self.workspace])
            + _flags("--profile", profiles)
            + _flags("--policy", policies)
            + _flags("--read", read)
            + _flags("--write", write)
            + _flags("--deny", deny)
            + _flags("--net", net)
            + _flags("--name", [name])
            + _flags("--timeout", _seconds(timeout))
            + _variables(env)
            + (["--snapshot"] if snapshot else [])
            + (["--ask"] if on_ask else [])
            + list(options)
        )

    def _start(self, flags: list[str]) -> str:
        self._stderr = tempfile.TemporaryFile()
        log, log_end = os.pipe()
        self._follower = threading.Thread(target=self._follow, args=[log], daemon=True)
        self._follower.start()
        if self._on_ask or self._on_event:
            flags += ["--log", f"/dev/fd/{log_end}"]
        try:
            # It ends when its standard input closes, as that does when this process dies.
            self._launcher = subprocess.Popen(
                [self._executable, "start", "--foreground", *flags],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                pass_fds=[log_end],
                start_new_session=True,
            )
        except OSError as error:
            self._stderr.close()
            raise SandboxError(f"cannot run {self._executable}: {error.strerror}") from error
        finally:
            os.close(log_end)
        self._lifeline = cast(IO[bytes], self._launcher.stdin)
        _lifelines.add(self._lifeline)
        name = ""
        try:
            with cast(IO[bytes], self._launcher.stdout) as output:
                name = output.readline().decode().strip()
        finally:
            if not name:
                self.close()
        if not name:
            raise SandboxError(self.report.strip() or f"bpfsbx exited with {self._launcher.returncode}")
        return name

    def _follow(self, log: int) -> None:
        with open(log, "rb") as lines:
            for event in events_in(lines):
                if event["event"] == "ask" and self._on_ask:
                    threading.Thread(target=self._answer, args=[event, self._on_ask], daemon=True).start()
                try:
                    if self._on_event:
                        self._on_event(event)
                except Exception:
                    LOGGER.exception("on_event failed")

    def _answer(self, event: Event, on_ask: Callable[[Question], bool]) -> None:
        try:
            # Only True allows: a coroutine that was never awaited is truthy too.
            answer = ["allow" if on_ask(question_of(event)) is True else "deny"]
        except Exception:
            LOGGER.exception("on_ask failed, so %s is denied this once", event["target"])
            answer = ["deny", "--once"]
        # Once the sandbox has ended, another may have its name.
        if self._launcher.poll() is None:
            # This fails if the question has lapsed, which leaves nothing to do.
            line = [self._executable, "answer", self.name, str(event["id"]), *answer]
            subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, check=False)

    def _enter(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str] | None, timeout: float | None
    ) -> Command:
        if isinstance(command, str):
            raise TypeError('a command is a list; for a script, write ["bash", "-c", script]')
        if not command:
            raise ValueError("the command is empty")
        if self._launcher.poll() is not None:
            raise SandboxError(f"the sandbox {self.name} has ended")
        line = [self._executable, "exec", "--in", self.name, "--quiet"]
        line += _flags("--timeout", _seconds(timeout)) + _variables(env)
        return Command(line, command, os.path.normpath(os.path.join(self.workspace, cwd)))

    def spawn(
        self,
        command: Sequence[str],
        *,
        cwd: Path = ".",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Process:
        """Starts a command. It is held up only by a stream that has `max_output` unread bytes."""
        return Process(self._enter(command, cwd, env, timeout), max_output)

    def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path = ".",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        input: str | bytes = b"",
        max_output: int = MAX_OUTPUT,
    ) -> Result:
        """Runs a command to its end. Its background jobs go on, and their output is dropped.

        `cwd` starts at the workspace, and `timeout` is in seconds.
        """
        return collect(self._enter(command, cwd, env, timeout), input, max_output)

    def _review(self) -> Review:
        # bpfsbx would take an earlier run of the same name.
        if not self._has_snapshot:
            raise SandboxError("diff and undo need a sandbox that was started with `snapshot`")
        return Review(self._executable, self.name, self.workspace)

    def diff(self, paths: Paths = None) -> list[Change]:
        """What has changed in the workspace, or only at or below these paths."""
        return self._review().diff(paths)

    def undo(self, paths: Paths = None, *, force: bool = False, dry_run: bool = False) -> Undone:
        """Puts back what the commands changed. The sandbox must have ended."""
        return self._review().undo(paths, force, dry_run)

    def close(self) -> None:
        """Ends all that runs in the sandbox, and waits until it is cleared away."""
        self._lifeline.close()
        self._launcher.wait()
        if threading.current_thread() is not self._follower:
            self._follower.join()
        if not self._stderr.closed:
            with self._stderr:
                self._stderr.seek(0)
                self.report = self._stderr.read().decode(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
