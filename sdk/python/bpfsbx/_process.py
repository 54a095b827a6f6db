"""A running command and its streams, for `spawn`."""

import io
import sys
import threading
from typing import IO, Any

from ._command import Command
from ._events import Exit


class _ReadAhead(io.RawIOBase):
    """Drains a pipe, so that a caller who waits, or reads only the other stream, holds nothing up."""

    def __init__(self, pipe: IO[bytes], limit: int) -> None:
        self._unread = bytearray()
        self._has_ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._fill, args=[pipe, limit], daemon=True).start()

    def _fill(self, pipe: IO[bytes], limit: int) -> None:
        with pipe:
            while not self._has_ended:
                chunk = pipe.read(1 << 16)
                with self._changed:
                    self._changed.wait_for(lambda: self.closed or len(self._unread) <= limit)
                    if not self.closed:
                        self._unread += chunk
                    self._has_ended = not chunk
                    self._changed.notify_all()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._unread or self._has_ended)
            size = min(len(buffer), len(self._unread))
            buffer[:size] = self._unread[:size]
            del self._unread[:size]
            self._changed.notify_all()
        return size

    def close(self) -> None:
        """What the command writes from now on is dropped."""
        # At exit the other thread may have been stopped while it held the lock.
        if sys.is_finalizing():
            return
        with self._changed:
            super().close()
            self._unread.clear()
            self._changed.notify_all()


class Process:
    """A running command. Its streams carry bytes."""

    def __init__(self, command: Command, max_output: int) -> None:
        self._command = command
        self.stdin = command.stdin
        self.stdout = io.BufferedReader(_ReadAhead(command.stdout, max_output))
        self.stderr = io.BufferedReader(_ReadAhead(command.stderr, max_output))

    def send_signal(self, number: int) -> None:
        self._command.send_signal(number)

    def kill(self) -> None:
        """Ends the command and all its descendants."""
        self._command.kill()

    def wait(self, timeout: float | None = None) -> Exit:
        """Raises TimeoutError, and leaves the command running, if it has not ended by then."""
        end = self._command.wait(timeout)
        self.stdin.close()
        return end
