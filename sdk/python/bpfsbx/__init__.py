"""Run commands in a bpfsbx sandbox. It drives the `bpfsbx` program, which must be installed."""

from ._async import AsyncProcess, AsyncSandbox
from ._events import Denial, Event, Exit, Question, Result, SandboxError
from ._process import Process
from ._review import Change, Left, Undone
from ._sandbox import Sandbox

__all__ = [
    "AsyncProcess",
    "AsyncSandbox",
    "Change",
    "Denial",
    "Event",
    "Exit",
    "Left",
    "Process",
    "Question",
    "Result",
    "Sandbox",
    "SandboxError",
    "Undone",
]
