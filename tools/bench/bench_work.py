"""Real tools, timed from within the sandbox, so that its start is left out."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from rig import AS_DEV, ROOT, SECRET, WORKSPACE, Rig
from rows import Figure, Peers, Row

CHECKOUT = Path(__file__).resolve().parents[2]
SOURCES = [f"user/base/{name}.c" for name in ("buffer", "path", "text", "tree")]
FLAGS = ["-D_GNU_SOURCE", "-Iuser"]
MAKEFILE = f"""CFLAGS = {" ".join(FLAGS)}
CC = gcc
all.o: {" ".join(source[:-1] + "o" for source in SOURCES)}
\tld -r -o $@ $^
"""
GIT = ["/usr/bin/git", "-C", "repository"]
GIT_FILES = 20_000
ROUNDS = 3


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True, cwd=CHECKOUT)


def pack(data: Path) -> None:
    """On the host: one archive reaches a guest far sooner than its files would."""
    programs = [f"/usr/bin/{name}" for name in ("git", "tar", "gzip", "make", "gcc", "as", "ld")]
    programs.append(output_of("gcc", "-print-prog-name=cc1").strip())
    libraries = re.findall(r"(/\S+) \(0x", output_of("ldd", *programs))
    needed = set(re.findall(r"\S+\.[ch]\b", output_of("gcc", "-M", *FLAGS, *SOURCES)))
    with tarfile.open(data / "tools.tar", "w", dereference=True) as tools:
        for path in sorted({*programs, *libraries, *(n for n in needed if n.startswith("/"))}):
            tools.add(path, re.sub("^/lib", "/usr/lib", path))
    with tarfile.open(data / "project.tar", "w") as project:
        for path in sorted(n for n in needed if not n.startswith("/")):
            project.add(CHECKOUT / path, path)
    with tarfile.open(data / "headers.tar.gz", "w:gz") as headers:
        headers.add("/usr/include/linux", "linux")


def time_all(rig: Rig, under: list[str], proof: list[str]) -> Peers:
    def run(count: int, *command: str) -> Figure:
        return rig.measure(*proof, "run", str(count), *command, under=under)

    unpacked = []
    for _ in range(ROUNDS):
        unpacked.append(int(run(1, "/usr/bin/tar", "-xzf", "headers.tar.gz").median))
        rig.run(["/usr/bin/busybox", "rm", "-r", "linux"])
    return {
        f"git status, {GIT_FILES:,} files": run(ROUNDS, *GIT, "status", "--short"),
        "Unpacking a tarball": Figure.of(unpacked),
        "A C build": run(ROUNDS, "/usr/bin/make", "--silent", "--always-make"),
    }


def before(rig: Rig) -> Peers:
    tools = ["tar", "--skip-old-files", "-xf", rig.settings.data / "tools.tar", "-C", ROOT]
    subprocess.run([str(word) for word in tools], check=True)
    for name in ("project.tar", "headers.tar.gz"):
        shutil.copyfile(rig.settings.data / name, f"{ROOT}{rig.write(f'{WORKSPACE}/{name}')}")
    rig.run([*AS_DEV, "/usr/bin/tar", "-xf", "project.tar"])
    rig.write(f"{WORKSPACE}/Makefile", MAKEFILE)
    rig.make_files(f"{WORKSPACE}/repository", GIT_FILES)
    # Git rereads every file that is as new as its index.
    rig.run(["/usr/bin/busybox", "sleep", "1"])
    git = [*AS_DEV, *GIT, "-c", "user.name=dev", "-c", "user.email=dev@example.test"]
    for words in ("init -q --template=", "add .", "-c maintenance.auto=false commit -qm files"):
        rig.run([*git, *words.split()])
    return time_all(rig, AS_DEV, [])


def measure(rig: Rig, bare: Peers) -> list[Row]:
    ours = time_all(rig, rig.sandbox(), ["refused", SECRET])
    return [Row(work, ours[work], "Unsandboxed", bare[work], 1.03, 1.01) for work in bare]
