"""One command, through `bpfsbx exec --in`."""

import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, cast

from ._events import Exit, SandboxError, exit_of


class Command:
    def __init__(self, line: Sequence[str], command: Sequence[str], cwd: str) -> None:
        self._lock = threading.Lock()
        self._lines: list[bytes] = []
        with ExitStack() as files:
            self._log = files.enter_context(tempfile.TemporaryFile())
            # Readable once the client has gone, while background jobs may still hold the streams.
            # Not a pipe, which a script that mentions its /dev/fd/N would be handed.
            self.ended, held = socket.socketpair()
            files.push(self.ended)
            files.push(held)
            try:
                self._client = subprocess.Popen(
                    [*line, f"--log=/dev/fd/{self._log.fileno()}", "--", *command],
                    bufsize=0,
                    cwd=cwd,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=(self._log.fileno(), held.fileno()),
                    start_new_session=True,
                )
            except OSError as error:
                raise SandboxError(f"cannot run bpfsbx in {cwd}: {error.strerror}") from error
            held.close()
            self._files = files.pop_all()
        self.stdin = cast(IO[bytes], self._client.stdin)
        self.stdout = cast(IO[bytes], self._client.stdout)
        self.stderr = cast(IO[bytes], self._client.stderr)

    def send_signal(self, number: int) -> None:
        self._client.send_signal(number)

    def kill(self) -> None:
        """The sandbox ends a command whose client has gone, with its descendants."""
        self._client.kill()

    def wait(self, timeout: float | None = None) -> Exit:
        try:
            returncode = self._client.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError("the command is still running") from None
        with self._lock:
            if not self._log.closed:
                with self._files:
                    self._log.seek(0)
                    self._lines = self._log.readlines()
        return exit_of(self._lines, returncode)
