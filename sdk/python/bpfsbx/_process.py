"""One command, through `bpfsbx exec --in`."""

import os
import select
import selectors
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from typing import IO, cast

from ._events import Exit, Result, exit_of

CHUNK = 1 << 16
# Linux lets no ordinary user make a pipe hold more.
PIPE_CAPACITY = 1 << 20


def _discard(stream: IO[bytes]) -> None:
    """A background job still holds the pipe, and would get SIGPIPE or block if no one read it."""
    with stream:
        os.set_blocking(stream.fileno(), True)
        while os.read(stream.fileno(), CHUNK):
            pass


class _Output:
    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self.stream, self.limit = stream, limit
        self.kept = bytearray()
        self.size = 0
        os.set_blocking(stream.fileno(), False)

    def read(self) -> bool:
        """False at the stream's end."""
        try:
            chunk = os.read(self.stream.fileno(), PIPE_CAPACITY)
        except BlockingIOError:
            return True
        self.size += len(chunk)
        self.kept += chunk[: self.limit - len(self.kept)]
        return bool(chunk)

    def finish(self) -> None:
        if self.read() and self.read():
            threading.Thread(target=_discard, args=[self.stream], daemon=True).start()
        else:
            self.stream.close()


class Process:
    """A running command. Read `stdout` and `stderr`, or it blocks once they are full."""

    def __init__(self, line: Sequence[str], command: Sequence[str], cwd: str) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # Only the client holds the other end, while background jobs may hold the streams.
        ended, held = os.pipe()
        self._ended = open(ended, "rb", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._log_bytes: bytes | None = None
        try:
            self._client = subprocess.Popen(
                [*line, "--log", f"/dev/fd/{self._log.fileno()}", "--", *command],
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=(self._log.fileno(), held),
                start_new_session=True,
            )
        except BaseException:
            self._log.close()
            self._ended.close()
            raise
        finally:
            os.close(held)
        self.stdin = cast(IO[bytes], self._client.stdin)
        self.stdout = cast(IO[bytes], self._client.stdout)
        self.stderr = cast(IO[bytes], self._client.stderr)

    def send_signal(self, number: int) -> None:
        self._client.send_signal(number)

    def kill(self) -> None:
        """Ends the command and all its descendants."""
        self._client.kill()

    def wait(self, timeout: float | None = None) -> Exit:
        """Raises TimeoutError, and leaves the command running, if it has not ended by then."""
        try:
            returncode = self._client.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError("the command is still running") from None
        with self._lock:
            if self._log_bytes is None:
                with self._log, self._ended:
                    self._log.seek(0)
                    self._log_bytes = self._log.read()
        return exit_of(self._log_bytes, returncode)

    def _feed(self, rest: memoryview) -> memoryview:
        try:
            return rest[os.write(self.stdin.fileno(), rest[: select.PIPE_BUF]) :]
        except BrokenPipeError:
            return rest[:0]

    def _pump(self, rest: memoryview, outputs: Sequence[_Output]) -> None:
        with selectors.DefaultSelector() as waits:
            waits.register(self._ended, selectors.EVENT_READ)
            waits.register(self.stdin, selectors.EVENT_WRITE)
            for output in outputs:
                waits.register(output.stream, selectors.EVENT_READ, output)
            while True:
                for key, _ in waits.select():
                    if key.fileobj is self._ended:
                        return
                    if key.fileobj is self.stdin:
                        if not (rest := self._feed(rest)):
                            waits.unregister(self.stdin)
                            self.stdin.close()
                    elif not key.data.read():
                        waits.unregister(key.fileobj)

    def _collect(self, data: str | bytes, max_output: int) -> Result:
        out, err = _Output(self.stdout, max_output), _Output(self.stderr, max_output)
        try:
            self._pump(memoryview(data.encode() if isinstance(data, str) else data), (out, err))
        except BaseException:
            self.kill()
            self.wait()
            raise
        finally:
            self.stdin.close()
            out.finish()
            err.finish()
        end = self.wait()
        truncated = max(out.size, err.size) > max_output
        return Result(end.status, end.reason, end.denials, bytes(out.kept), bytes(err.kept), truncated)
