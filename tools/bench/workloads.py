"""A made-up project with a source tree, C files and npm packages, and an hour's work on it."""

import base64
import hashlib
import io
import json
import random
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
FILES_IN_FOLDER, FILES_IN_PACKAGE = 8, 100
MAKEFILE = """CFLAGS = -O2 -D_GNU_SOURCE -Iuser
all: $(patsubst %.c,%.o,$(wildcard user/*/*.c))
"""
NPM = "npm --offline --silent --no-audit --no-fund --no-update-notifier --cache=../npm-cache"
NPM_CI = f"cd js && {NPM} ci"
TESTS = """const assert = require("node:assert");
for (const part in require("./package.json").dependencies)
  assert.equal(Object.keys(require(`${part}/lib/0/0.js`)).length, 100);
console.log("passed with", Object.keys(require(process.argv[2])).length, "names");
"""
# With fixed dates, the same work gives the same commit.
COMMIT = (
    "GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' "
    "git -c user.name=dev -c user.email=dev@example.test -c maintenance.auto=false commit"
)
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


@dataclass(frozen=True)
class Size:
    files: int
    packages: int


# The hour makes and removes a copy for each sandbox, and must end within three minutes.
LARGE, SMALL = Size(8000, 85), Size(2000, 40)


def source_text(seed: int) -> bytes:
    """About 4 KiB, and different for each seed."""
    numbers = random.Random(seed)
    lines = (f"exports.name{n} = {numbers.getrandbits(64)};\n" for n in range(100))
    return "".join(lines).encode()


def write_tree(top: Path, files: int) -> None:
    for number in range(files):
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


def write_packages(top: Path, packages: int) -> None:
    (top / "packed").mkdir(parents=True)
    names = [f"part{number}" for number in range(packages)]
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


def write_all(top: Path, size: Size) -> None:
    write_tree(top / "tree", size.files)
    write_packages(top / "js", size.packages)
    shutil.copytree(CHECKOUT / "user/base", top / "c/user/base")
    (top / "c/Makefile").write_text(MAKEFILE)
    (top / "js/test.js").write_text(TESTS)
    (top / ".gitignore").write_text("/*\n!/tree\n")


def one_change(number: int) -> list[tuple[str, str]]:
    folder = f"tree/0/{number}/0"
    file = f"{folder}/file{number * 10 * FILES_IN_FOLDER}.js"
    return [
        ("searches", f"rg --files tree | grep file1{number}0 | sort"),
        ("searches", f"rg -l 'name7 = 1{number}1' tree | sort"),
        ("searches", f"grep -rn 'name{number} = 99' tree | sort"),
        ("searches", f"find tree -name '*{number}7.js' | sort"),
        ("reads and edits", f"ls {folder}"),
        ("reads and edits", f"cat {file}"),
        ("reads and edits", "sed -n 1,60p c/user/base/path.c"),
        ("reads and edits", "wc -l c/user/base/*.h"),
        ("reads and edits", f"sed -i 's/name1 =/renamed =/' {file}"),
        ("reads and edits", f"echo 'int added{number};' >>c/user/base/path.c"),
        ("reads and edits", f"head -5 {file}"),
        ("builds", "make -s -j2 -C c && cksum c/user/base/path.o"),
        ("tests", f"node js/test.js ../{file}"),
        ("git", "git status --short"),
        ("git", "git diff"),
        ("git", f"git add {file}"),
        ("git", f"{COMMIT} --quiet --message='Rename in {folder}'"),
        ("git", "git show --stat"),
        ("git", "git log --oneline -5"),
    ]


def hour() -> list[tuple[str, str]]:
    """200 commands, each with its kind: getting to know the project, and then ten changes."""
    return [
        ("reads and edits", "ls"),
        ("git", "git status --short --branch"),
        ("git", "git log --oneline"),
        ("git", "git ls-files | wc -l"),
        ("reads and edits", "cat js/package.json"),
        ("reads and edits", "cat c/Makefile"),
        ("searches", "rg -c include c/user --no-ignore | sort"),
        ("the install", f"{NPM_CI} && ls node_modules"),
        ("builds", "make -s -j2 -C c && cksum c/user/base/*.o"),
        ("tests", "node js/test.js ../tree/0/0/0/file0.js"),
        *(command for number in range(10) for command in one_change(number)),
    ]
