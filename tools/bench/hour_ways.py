"""The ways to run a shell command that bench_hour.py compares.

Each sandbox may write its workspace, with .git, and a /tmp. It may read the system but not ~/.ssh,
and has no network.
"""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from bench_rootless import DEFAULT, ENV, HOME, SECRET, TOP
from bench_start import BUBBLEWRAP

PACKAGES = {"@anthropic-ai/sandbox-runtime": "0.0.84", "@openai/codex": "0.177.4"}
PEERS = TOP / "peers"
SRT_DRIVER = "hour_srt.mjs"

# Gives the command's status and output.
Runner = Callable[[str], tuple[int, str]]


def under(prefix: list[str], workspace: Path) -> Runner:
    def run(script: str) -> tuple[int, str]:
        done = subprocess.run(
            [*prefix, "/bin/bash", "-c", script],
            cwd=workspace,
            env=ENV,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        return done.returncode, done.stdout

    return run


@contextmanager
def bare(workspace: Path) -> Iterator[Runner]:
    yield under([], workspace)


@contextmanager
def bpfsbx(workspace: Path) -> Iterator[Runner]:
    yield under(DEFAULT, workspace)


@contextmanager
def staying(workspace: Path) -> Iterator[Runner]:
    def ask(*words: str) -> str:
        return subprocess.check_output([DEFAULT[0], *words], cwd=workspace, env=ENV, text=True)

    name = ask("start", "--quiet").strip()
    try:
        yield under([*DEFAULT[:-1], "--in", name, "--"], workspace)
    finally:
        ask("kill", name)


@contextmanager
def bubblewrap(workspace: Path) -> Iterator[Runner]:
    hidden = ["--tmpfs", "/tmp", "--tmpfs", str(HOME)]
    yield under([*BUBBLEWRAP, *hidden, "--bind", str(workspace), str(workspace)], workspace)


@contextmanager
def sandbox_runtime(workspace: Path) -> Iterator[Runner]:
    files = {"denyRead": [str(SECRET.parent)], "allowWrite": [".", "/tmp"], "denyWrite": []}
    settings = {"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files}
    with subprocess.Popen(
        ["node", PEERS / SRT_DRIVER, json.dumps(settings)],
        cwd=workspace,
        env={**ENV, "CLAUDE_CODE_TMPDIR": "/tmp"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as driver:

        def run(script: str) -> tuple[int, str]:
            assert driver.stdin and driver.stdout
            print(json.dumps(script), file=driver.stdin, flush=True)
            status, output = json.loads(driver.stdout.readline())
            return status, output

        yield run


@contextmanager
def codex(workspace: Path) -> Iterator[Runner]:
    """Its own program, without the Node script that npm puts before it."""
    (program,) = PEERS.glob("node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
    access = {":root": "read", ":slash_tmp": "write", str(SECRET.parent): "deny"}
    access |= {str(workspace): "write", str(workspace / ".git"): "write"}
    lines = ['default_permissions = "hour"', "[permissions.hour.filesystem]"]
    lines += [f'"{path}" = "{right}"' for path, right in access.items()]
    (HOME / ".codex").mkdir()
    (HOME / ".codex/config.toml").write_text("\n".join(lines))
    yield under([str(program), "sandbox", "--permission-profile", "hour", "--"], workspace)


BARE, OURS, STAYING = "No sandbox", "bpfsbx exec", "bpfsbx start, then exec --in"
WAYS: dict[str, Callable[[Path], AbstractContextManager[Runner]]] = {
    BARE: bare,
    OURS: bpfsbx,
    STAYING: staying,
    "bubblewrap": bubblewrap,
    "Codex": codex,
    "sandbox-runtime": sandbox_runtime,
}
