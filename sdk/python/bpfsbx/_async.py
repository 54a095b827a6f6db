"""The same for asyncio."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from typing import IO, Self, TypeVar

from ._collect import collect
from ._command import Command
from ._events import Event, Exit, Question, Result, SandboxError
from ._review import Change, Paths, Undone
from ._sandbox import MAX_OUTPUT, Path, Sandbox

T = TypeVar("T")


def _in_thread(function: Callable[[], T]) -> asyncio.Future[T]:
    """Not in the loop's own pool, which a few long commands would fill."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return asyncio.wrap_future(future)


async def _reader(pipe: IO[bytes], max_output: int) -> asyncio.StreamReader:
    # It stops reading ahead at twice its limit.
    reader = asyncio.StreamReader(limit=max(max_output // 2, 1))
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    return reader


async def _writer(pipe: IO[bytes]) -> asyncio.StreamWriter:
    loop = asyncio.get_running_loop()
    protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
    transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
    return asyncio.StreamWriter(transport, protocol, None, loop)


class AsyncProcess:
    """A running command."""

    def __init__(
        self,
        command: Command,
        stdin: asyncio.StreamWriter,
        stdout: asyncio.StreamReader,
        stderr: asyncio.StreamReader,
    ) -> None:
        self._command = command
        self._exit = _in_thread(command.wait)
        self.stdin, self.stdout, self.stderr = stdin, stdout, stderr

    def send_signal(self, number: int) -> None:
        self._command.send_signal(number)

    def kill(self) -> None:
        """Ends the command and all its descendants."""
        self._command.kill()

    async def wait(self) -> Exit:
        """Cancelling it leaves the command running."""
        return await asyncio.shield(self._exit)


class AsyncSandbox:
    """As Sandbox, for `async with`. `on_ask` may be a coroutine function. Both callbacks run in the loop."""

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
        on_ask: Callable[[Question], bool | Awaitable[bool]] | None = None,
        on_event: Callable[[Event], None] | None = None,
        options: Sequence[str] = (),
        executable: Path = "bpfsbx",
    ) -> None:
        async def decide(question: Question) -> bool:
            answer = on_ask(question) if on_ask else False
            return (await answer if inspect.isawaitable(answer) else answer) is True

        def start(loop: asyncio.AbstractEventLoop) -> Sandbox:
            def ask(question: Question) -> bool:
                try:
                    return asyncio.run_coroutine_threadsafe(decide(question), loop).result()
                except CancelledError:
                    return False

            def tell(event: Event) -> None:
                if on_event:
                    loop.call_soon_threadsafe(on_event, event)

            return Sandbox(
                workspace,
                profiles=profiles,
                policies=policies,
                read=read,
                write=write,
                deny=deny,
                net=net,
                env=env,
                name=name,
                timeout=timeout,
                snapshot=snapshot,
                on_ask=ask if on_ask else None,
                on_event=tell if on_event else None,
                options=options,
                executable=executable,
            )

        self._start = start
        self._started: Sandbox | None = None

    @property
    def _sandbox(self) -> Sandbox:
        if not self._started:
            raise SandboxError("the sandbox has not been started; use `async with`")
        return self._started

    @property
    def name(self) -> str:
        return self._sandbox.name

    @property
    def workspace(self) -> str:
        return self._sandbox.workspace

    @property
    def report(self) -> str:
        return self._sandbox.report

    async def spawn(
        self,
        command: Sequence[str],
        *,
        cwd: Path = ".",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> AsyncProcess:
        started = self._sandbox._enter(command, cwd, env, timeout)
        try:
            stdout, stderr = await _reader(started.stdout, max_output), await _reader(started.stderr, max_output)
            return AsyncProcess(started, await _writer(started.stdin), stdout, stderr)
        except asyncio.CancelledError:
            started.kill()
            raise

    async def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path = ".",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        input: str | bytes = b"",
        max_output: int = MAX_OUTPUT,
    ) -> Result:
        """Cancelling it kills the command."""
        started = self._sandbox._enter(command, cwd, env, timeout)
        try:
            return await _in_thread(lambda: collect(started, input, max_output))
        except asyncio.CancelledError:
            started.kill()
            raise

    async def diff(self, paths: Paths = None) -> list[Change]:
        return await _in_thread(lambda: self._sandbox.diff(paths))

    async def undo(self, paths: Paths = None, *, force: bool = False, dry_run: bool = False) -> Undone:
        """Cancelling it does not stop it."""
        return await _in_thread(lambda: self._sandbox.undo(paths, force=force, dry_run=dry_run))

    async def close(self) -> None:
        await _in_thread(self._sandbox.close)

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        starting = _in_thread(lambda: self._start(loop))
        try:
            self._started = await asyncio.shield(starting)
        except asyncio.CancelledError:
            await _in_thread((await starting).close)
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
