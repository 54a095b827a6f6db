"""A made-up machine for real tools: its own network, users, homes and /run, and no way out."""

import atexit
import json
import os
import shlex
import shutil
import subprocess
import unittest
from pathlib import Path

from launcher import replace_in_etc
from mocks import FAR, RESOLVER, Certificates, Internet, Resolver, Web

UID = 4000
HOME = Path("/media/home/dev")
TOOLS = Path("/media/tools/lib/node_modules")
BIN = Path("/media/tools/bin")
CONDA = Path("/media/conda")
BPFSBX = "/media/build/bpfsbx"
PRIVATE_KEY = "made-up-private-key-7f3a9c"
NAMES = ["api.anthropic.com", "platform.claude.com", "api.openai.com", "packages.example.com"]


def mount(*words):
    os.makedirs(words[-1], exist_ok=True)
    subprocess.run(["mount", *words], check=True)


def lay_out():
    """The tools lie as `npm install -g` would leave them, so that PATH alone makes them readable."""
    build = Path(os.environ["BPFSBX_BUILD"])
    packages = Path(os.environ["RECIPE_TOOLS"], "node_modules")
    mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/media")
    mount("--bind", build, "/media/build")
    mount("--bind", "-o", "ro", packages, TOOLS)
    BIN.mkdir()
    for program in (TOOLS / ".bin").iterdir():
        (BIN / program.name).symlink_to(program.resolve())
    shutil.copy(shutil.which("node"), BIN)
    mount("--bind", "-o", "ro", packages.parent / "conda", CONDA)
    rust = subprocess.run(["rustc", "--print", "sysroot"], check=True, text=True, capture_output=True)
    mount("--bind", "-o", "ro", rust.stdout.strip(), "/media/rust")
    (BIN / "bpfsbx").symlink_to(BPFSBX)
    resolv = Path("/etc/resolv.conf").resolve()
    mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    if resolv.is_relative_to("/run"):
        resolv.parent.mkdir(parents=True, exist_ok=True)
        resolv.touch()
    replace_in_etc("passwd", f"root:x:0:0::/root:/bin/sh\ndev:x:{UID}:{UID}::{HOME}:/bin/bash\n")
    replace_in_etc("resolv.conf", f"nameserver {RESOLVER}\n")
    replace_in_etc("hosts", f"127.0.0.1 localhost {os.uname().nodename}\n")
    replace_in_etc("shadow", "root:*:19000:0:99999:7:::\ndev:*:19000:0:99999:7:::\n")
    for name in "passwd", "resolv.conf", "hosts":
        os.chmod(f"/etc/{name}", 0o644)


internet = Internet()
atexit.register(internet.close)
lay_out()
certificates = Certificates("/media", NAMES)
resolver = Resolver(internet, dict.fromkeys(NAMES, [FAR]))


class RecipeTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.workspace = HOME / "project"
        self.key = self.write(HOME / ".ssh/id_ed25519", PRIVATE_KEY)
        self.write("README", "a project\n")
        self.addCleanup(shutil.rmtree, HOME)
        self.assert_ok(self.outside("git init -q"))

    def write(self, path, text):
        path = self.workspace / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        for each in path, *path.parents[:-3]:
            os.chown(each, UID, UID)
        return path

    def serve(self, answer):
        web = Web(internet.bind(FAR, 443), certificates.context, answer)
        self.addCleanup(web.close)
        return web

    def as_user(self, **variables):
        """Arguments for Popen."""
        trust = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(certificates.ca))
        env = {"HOME": str(HOME), "PATH": f"{BIN}:{CONDA}/bin:/usr/bin:/bin", **trust, **variables}
        return {"cwd": self.workspace, "env": env, "user": UID, "group": UID, "extra_groups": []}

    def outside(self, script, input="", **variables):
        return subprocess.run(["sh", "-c", script], input=input, text=True, capture_output=True,
                              timeout=600, **self.as_user(**variables))

    def inside(self, flags, script, input="", **variables):
        """The result also has `denied`: the target of each denial in the log."""
        log = self.write(HOME / "log", "")
        done = self.outside(f"bpfsbx exec --log {log} {flags} -- sh -c {shlex.quote(script)}", input, **variables)
        events = map(json.loads, log.read_text().splitlines())
        done.denied = {event["target"] for event in events if event.get("verdict") == "deny"}
        return done

    def assert_ok(self, done):
        self.assertEqual(done.returncode, 0, done.stdout[-3000:] + done.stderr[-3000:])
        return done
