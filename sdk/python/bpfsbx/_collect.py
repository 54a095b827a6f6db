"""Feeds a command and gathers its output, for `run`."""

import os
import selectors
import threading
from collections.abc import Sequence
from typing import IO

from ._command import Command
from ._events import Result

# By default Linux lets no ordinary user make a pipe hold more.
PIPE_CAPACITY = 1 << 20


def _discard(stream: IO[bytes]) -> None:
    """A background job still holds the pipe, and would get SIGPIPE or block if no one read it."""
    with stream:
        os.set_blocking(stream.fileno(), True)
        while os.read(stream.fileno(), 1 << 16):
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
        # The first read empties the pipe, and the second shows whether anything still holds it.
        if self.read() and self.read():
            threading.Thread(target=_discard, args=[self.stream], daemon=True).start()
        else:
            self.stream.close()


def _feed(stdin: IO[bytes], rest: memoryview) -> memoryview:
    try:
        return rest[os.write(stdin.fileno(), rest) :]
    except BlockingIOError:
        return rest
    except BrokenPipeError:
        return rest[:0]


def _pump(command: Command, rest: memoryview, outputs: Sequence[_Output]) -> None:
    os.set_blocking(command.stdin.fileno(), False)
    with selectors.DefaultSelector() as waits:
        waits.register(command.ended, selectors.EVENT_READ)
        waits.register(command.stdin, selectors.EVENT_WRITE)
        for output in outputs:
            waits.register(output.stream, selectors.EVENT_READ, output)
        while True:
            for key, _ in waits.select():
                if key.fileobj is command.ended:
                    return
                if key.fileobj is command.stdin:
                    if not (rest := _feed(command.stdin, rest)):
                        waits.unregister(command.stdin)
                        command.stdin.close()
                elif not key.data.read():
                    waits.unregister(key.fileobj)


def collect(command: Command, data: str | bytes, max_output: int) -> Result:
    out, err = _Output(command.stdout, max_output), _Output(command.stderr, max_output)
    try:
        _pump(command, memoryview(data.encode() if isinstance(data, str) else data), (out, err))
    except BaseException:
        command.kill()
        command.wait()
        raise
    finally:
        command.stdin.close()
        out.finish()
        err.finish()
    end = command.wait()
    truncated = max(out.size, err.size) > max_output
    return Result(end.status, end.reason, end.denials, end.lost, bytes(out.kept), bytes(err.kept), truncated)
