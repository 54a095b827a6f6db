"""A made-up project for bench_rootless.py: a source tree, C files and npm packages."""

import base64
import hashlib
import io
import json
import random
import shutil
import tarfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
FILES, FILES_IN_FOLDER = 8000, 8
PACKAGES, FILES_IN_PACKAGE = 85, 100
MAKEFILE = """CFLAGS = -O2 -D_GNU_SOURCE -Iuser
all: $(patsubst %.c,%.o,$(wildcard user/*/*.c))
"""
NPM = "npm --offline --silent --no-audit --no-fund --no-update-notifier --cache=../npm-cache"
NPM_CI = f"cd js && {NPM} ci"
# Git rereads every file that is as new as its index, hence the sleep.
PREPARE = f"""
    tar -cf tree.tar tree
    (cd js && {NPM} cache add ./packed/*.tgz)
    sleep 1
    git init --quiet
    git add .
    git -c user.name=dev -c user.email=dev@example.test -c maintenance.auto=false -c gc.auto=0 \\
        commit --quiet --message=files
"""


def source_text(seed: int) -> bytes:
    """About 4 KiB, and different for each seed."""
    numbers = random.Random(seed)
    lines = (f"exports.name{n} = {numbers.getrandbits(64)};\n" for n in range(100))
    return "".join(lines).encode()


def write_tree(top: Path) -> None:
    for number in range(FILES):
        folder = number // FILES_IN_FOLDER
        file = top / f"{folder // 100}/{folder // 10 % 10}/{folder % 10}/file{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(source_text(number))


def pack(name: str, first_seed: int, path: Path) -> str:
    """Gives the archive's integrity, by which npm finds it in its cache."""
    files = {f"lib/{n // 10}/{n}.js": source_text(first_seed + n) for n in range(FILES_IN_PACKAGE)}
    files["package.json"] = json.dumps({"name": name, "version": "1.0.0"}).encode()
    with tarfile.open(path, "w:gz") as archive:
        for file, content in files.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return "sha512-" + base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()


def write_packages(top: Path) -> None:
    (top / "packed").mkdir(parents=True)
    names = [f"part{number}" for number in range(PACKAGES)]
    manifest = {"name": "app", "dependencies": dict.fromkeys(names, "1.0.0")}
    locked: dict[str, object] = {"": manifest}
    for number, name in enumerate(names):
        locked[f"node_modules/{name}"] = {
            "version": "1.0.0",
            "resolved": f"https://registry.example.test/{name}-1.0.0.tgz",
            "integrity": pack(name, number * FILES_IN_PACKAGE, top / f"packed/{name}.tgz"),
        }
    (top / "package.json").write_text(json.dumps(manifest))
    (top / "package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": locked}))


def write_all(top: Path) -> None:
    write_tree(top / "tree")
    write_packages(top / "js")
    shutil.copytree(CHECKOUT / "user/base", top / "c/user/base")
    (top / "c/Makefile").write_text(MAKEFILE)
    (top / ".gitignore").write_text("/*\n!/tree\n")
