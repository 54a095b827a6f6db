"""Tests of names: a guest with the gateway tests' made-up internet, and mock services in it."""

import base64
import hashlib
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
import urllib.parse
from pathlib import Path

from harness import CHECKOUT, IN_GUEST, SandboxTest, native, one_cpu

sys.path.append(str(CHECKOUT / "tests/gateway"))
from mocks import FAR, RESOLVER, Certificates, Internet, Resolver, Server, Web, describe

API, FILES = "api.example.test", "files.example.test"
LINK_LOCAL, PRIVATE = "169.254.77.1", "10.77.0.1"
TOKEN = "made-up-token-4be1"


@native
@one_cpu
class EgressTest(SandboxTest):
    @classmethod
    def setUpClass(cls):
        if IN_GUEST:
            subprocess.run(["modprobe", "veth"], check=True)
        cls.internet = Internet([LINK_LOCAL, PRIVATE])
        cls.addClassCleanup(cls.internet.close)
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(dir="/usr/local/share"))
        os.chmod(folder, 0o755)
        cls.certificates = Certificates(folder, [API, FILES])
        cls.resolver = Resolver(cls.internet, {})
        trusting = ("SSL_CERT_FILE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile")
        cls.trust = dict.fromkeys(trusting, cls.certificates.ca)

    def setUp(self):
        super().setUp()
        self.resolver.records = {API: [FAR], FILES: [FAR]}
        self.resolver.asked.clear()
        self.replace("/etc/resolv.conf", f"nameserver {RESOLVER}\n")

    def replace(self, path, text):
        self.addCleanup(Path(path).write_text, Path(path).read_text())
        Path(path).write_text(text)

    def web(self, port=443, answer=describe, address=FAR):
        tls = self.certificates.context if port == 443 else None
        web = Web(self.internet.bind(address, port), tls, answer)
        self.addCleanup(web.close)
        return web

    def run_passed(self, command, destination=API, **options):
        """The mock CA stands in for a public one, so the command is told of it."""
        flags = ["--net", destination, *(f"--env={name}" for name in self.trust)]
        return self.run_sandboxed(flags, command, env=self.trust, **options)

    def run_inspected(self, command, requests, credential=None, flags=(), **options):
        rule, policy = {"host": API, "requests": requests}, {}
        if credential:
            rule["credential"] = "api"
            policy["credentials"] = {"api": {"env": "API_KEY", **credential}}
        file = self.write_policy({**policy, "network": {"allow": [rule]}})
        env = {"SSL_CERT_FILE": self.certificates.ca, "API_KEY": TOKEN}
        return self.run_sandboxed(["-p", file, *flags], command, env=env, **options)

    def serve_program(self, port, command, **popen):
        """As inetd would."""

        def serve(connection: socket.socket):
            subprocess.run(command, stdin=connection, stdout=connection, **popen)

        self.addCleanup(Server(self.internet.bind(FAR, port), serve).close)


def git_server(root, login=None):
    """An `answer` that runs git's own CGI program."""
    wanted = login and "Basic " + base64.b64encode(login.encode()).decode()

    def answer(request):
        if request.headers["Authorization"] != wanted:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        path, _, query = request.path.partition("?")
        env = {"GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "dev"}
        env |= {"REQUEST_METHOD": request.method, "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"CONTENT_TYPE": request.headers.get("Content-Type", "")}
        env |= {"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")}
        backend = ["/usr/bin/git", "http-backend"]
        owner = os.stat(root).st_uid
        output = subprocess.check_output(backend, env=env, input=request.body, user=owner, cwd="/")
        head, _, body = output.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().splitlines()), body

    return answer


class Registry:
    """An `answer` for npm."""

    def __init__(self, token=None):
        self.files, self.published = {}, []
        self.authorization = token and f"Bearer {token}"

    def add(self, folder):
        """Packs the folder, with those of its dependencies that lie beside it."""
        manifest = json.loads((folder / "package.json").read_text())
        name = manifest["name"]
        if f"/{name}" in self.files:
            return
        packed = io.BytesIO()
        with tarfile.open(
            fileobj=packed, mode="w:gz", dereference=True, compresslevel=1
        ) as archive:
            archive.add(folder, "package")
        digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
        path = f"/{name}/-/package.tgz"
        dist = {"tarball": f"https://{API}{path}", "integrity": f"sha512-{digest}"}
        needs = dict.fromkeys(manifest.get("dependencies", {}), "*")
        versions = {manifest["version"]: {**manifest, "dependencies": needs, "dist": dist}}
        document = {
            "name": name,
            "dist-tags": {"latest": manifest["version"]},
            "versions": versions,
        }
        self.files |= {path: packed.getvalue(), f"/{name}": json.dumps(document).encode()}
        for needed in needs:
            self.add(folder.parent / needed)

    def __call__(self, request):
        path = urllib.parse.unquote(request.path)
        if request.headers["Authorization"] != self.authorization:
            return 401, {}, b"{}"
        if request.method == "PUT":
            self.published.append(path)
            return 201, {}, b"{}"
        return (200, {}, self.files[path]) if path in self.files else (404, {}, b"{}")
