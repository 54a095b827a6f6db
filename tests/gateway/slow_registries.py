"""Real package managers against private mock registries, with --registries and nothing else."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

from launcher import Gateway
from support import API, SECRET, GatewayTest, certificates, request
from test_clients import FORWARDER, ClientTest

BASE = f"https://{API}/private"
BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
PACKAGES = Path(os.environ["BPFSBX_BUILD"], "gateway-npm/node_modules")
UV = Path(os.environ["BPFSBX_BUILD"], "gateway-uv/bin/uv")
RUSTUP = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
NETRC = {".netrc": f"machine {API} login me password {SECRET}\n"}


def tar_of(files):
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return made.getvalue()


def zip_of(files):
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return made.getvalue()


def write_all(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class RegistryTest(ClientTest):
    def setUp(self):
        GatewayTest.setUp(self)
        self.real_home, self.home = (Path(self.enterContext(tempfile.TemporaryDirectory())) for _ in "12")

    def install(self, profile, settings, login, served, script):
        """The script's tool is told the registry, as the carried settings would, but no token."""

        def answer(seen):
            body = served.get(seen.path.removeprefix("/private"))
            if seen.headers["Authorization"] != login:
                return 401, {}, b""
            kind = {"Content-Type": "text/html" if "simple" in seen.path else "application/json"}
            return (404, {}, b"") if body is None else (200, kind, body)

        write_all(self.real_home, settings)
        self.server = self.web(answer=answer)
        env = {"HOME": self.real_home, "SSL_CERT_FILE": certificates.ca, "TOKEN": SECRET}
        self.gateway = Gateway({}, env, ["--profile", profile, "--registries"])
        self.addCleanup(self.gateway.stop)
        websocket = request("GET /private/demo", "Connection: Upgrade", "Upgrade: websocket")
        for refused in (request("PUT /private/demo"), request("GET /private/demo", body=b"data"), websocket):
            self.assertEqual(self.send(refused).status, 403)
        self.send(request("GET /elsewhere"))
        self.assertEqual([each.headers["Authorization"] for each in self.server.requests], [None])
        self.place = self.gateway.route(self.gateway.look_up(API)[1], 443)
        self.serve(self.forward, address=FORWARDER)
        self.set_hosts(f"{FORWARDER} {API}\n")
        done = self.run_client(script, self.gateway.variables)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertNotIn(SECRET, str(self.gateway.variables))

    def install_with_node(self, tool, settings=None):
        manifest = {"name": "demo", "version": "1.0.0"}
        package = tar_of({"package/package.json": json.dumps(manifest)})
        manifest["dist"] = {"tarball": f"{BASE}/demo.tgz", "shasum": hashlib.sha1(package).hexdigest()}
        index = {"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
        public = f"registry={BASE}/\nupdate-notifier=false\naudit=false\n"
        project = {"package.json": '{"dependencies": {"demo": "1.0.0"}}'}
        write_all(self.home, {**project, ".npmrc": f"{public}//{API}/private/:_authToken=unset\n"})
        settings = settings or {".npmrc": f"{public}//{API}/private/:_authToken=${{TOKEN}}\n"}
        served = {"/demo": json.dumps(index).encode(), "/demo.tgz": package}
        script = f"{tool} install; test -f node_modules/demo/package.json"
        self.install("node", settings, f"Bearer {SECRET}", served, script)

    def test_npm(self):
        self.install_with_node("npm")

    def test_pnpm(self):
        self.install_with_node("pnpm")

    def test_yarn_1(self):
        self.install_with_node(f"node {PACKAGES}/yarn/bin/yarn.js")

    def test_yarn_4(self):
        public = f"npmRegistryServer: {BASE}\nnodeLinker: node-modules\nenableTelemetry: false\n"
        write_all(self.home, {".yarnrc.yml": public + "npmMinimalAgeGate: 0\n", "yarn.lock": ""})
        settings = {".yarnrc.yml": f"{public}npmAuthToken: {SECRET}\n"}
        self.install_with_node(f"node {PACKAGES}/berry/bin/yarn.js", settings)

    def install_with_python(self, settings, script):
        info = {"METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\n", "RECORD": ""}
        wheel = zip_of({f"demo-1.dist-info/{name}": text for name, text in info.items()})
        name = "demo-1-py3-none-any.whl"
        served = {"/simple/demo/": f'<a href="../../files/{name}">a</a>'.encode(), f"/files/{name}": wheel}
        self.install("python", {**settings, **NETRC}, BASIC, served, f"{script} demo; ls -d demo-1*")

    def test_pip(self):
        pip = "/usr/bin/python3 -m pip --isolated --disable-pip-version-check download"
        self.install_with_python({".config/pip/pip.conf": f"[global]\nindex-url = {BASE}/simple\n"}, f"{pip} -i {BASE}/simple")

    def test_uv(self):
        settings = {".config/uv/uv.toml": f'[[index]]\nurl = "{BASE}/simple"\ndefault = true\n'}
        write_all(self.home, settings)
        self.install_with_python(settings, f"{UV} pip install --python /usr/bin/python3 --target .")

    def test_go(self):
        module = "module example.test/m\n"
        parts = {"info": b'{"Version": "v1.0.0"}', "mod": module.encode()}
        parts["zip"] = zip_of({"example.test/m@v1.0.0/go.mod": module})
        served = {f"/example.test/m/@v/v1.0.0.{kind}": body for kind, body in parts.items()}
        settings = {".config/go/env": f"GOPROXY={BASE}\nGOSUMDB=off\n", **NETRC}
        script = f"GOSUMDB=off GOPROXY={BASE} go mod download -modcacherw example.test/m@v1.0.0"
        self.install("go", settings, BASIC, served, script)

    def test_cargo(self):
        package = '[package]\nname = "%s"\nversion = "1.0.0"\n'
        crate = tar_of({"demo-1.0.0/Cargo.toml": package % "demo", "demo-1.0.0/src/lib.rs": ""})
        entry = {"name": "demo", "vers": "1.0.0", "deps": [], "features": {}}
        entry["cksum"] = hashlib.sha256(crate).hexdigest()
        served = {"/index/config.json": json.dumps({"dl": f"{BASE}/dl"}).encode()}
        served |= {"/index/de/mo/demo": json.dumps(entry).encode(), "/dl/demo/1.0.0/download": crate}
        public = {".cargo/config.toml": f'[registries.my-own]\nindex = "sparse+{BASE}/index/"\n'}
        needs = '[dependencies]\ndemo = {version = "1", registry = "my-own"}\n'
        write_all(self.home, {**public, "Cargo.toml": package % "app" + needs, "src/lib.rs": ""})
        settings = {**public, ".cargo/credentials.toml": f'[registries.my-own]\ntoken = "{SECRET}"\n'}
        self.install("rust", settings, SECRET, served, f"RUSTUP_HOME={RUSTUP} cargo fetch")

    def test_maven(self):
        place = "<groupId>t</groupId><artifactId>%s</artifactId><version>1</version>"
        pom = "<project><modelVersion>4.0.0</modelVersion>%s<packaging>pom</packaging></project>"
        mirror = f"<mirrors><mirror><url>{BASE}</url><id>m</id><mirrorOf>*</mirrorOf></mirror></mirrors>"
        server = "<server><password>%s</password><id>%s</id><username>me</username></server>"
        servers = f"<servers>{server % ('other', 'o')}{server % ('${env.TOKEN}', 'm')}</servers>"
        child = pom % f"<parent>{place % 'parent'}</parent>{place % 'app'}"
        write_all(self.home, {"pom.xml": child, "s.xml": f"<settings>{mirror}</settings>"})
        settings = {".m2/settings.xml": f"<settings>{servers}{mirror}</settings>"}
        served = {"/t/parent/1/parent-1.pom": (pom % (place % "parent")).encode()}
        self.install("java", settings, BASIC, served, "mvn -B -s s.xml -Dmaven.repo.local=$PWD/r validate")


class DefaultTest(GatewayTest):
    """Each real tool tells its own default. Only the number of hosts is known here."""

    def count_hosts(self, profile, tools, **env):
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        write_all(home, {"work/yarn.lock": "", **{f"bin/{name}": f'#!/bin/sh\nexec {words} "$@"\n' for name, words in tools.items()}})
        for name in tools:
            (home / "bin" / name).chmod(0o755)
        words = [Path(os.environ["BPFSBX_BUILD"], "bpfsbx"), "check", "--json", "--portable", "--profile", profile, "--registries"]
        done = subprocess.run(words, cwd=home / "work", env={"HOME": home, "PATH": f"{home}/bin:/usr/bin:/bin", **env},
                              check=True, capture_output=True, timeout=120)
        return sum("requests" in rule for rule in json.loads(done.stdout)["rules"])

    def test_node(self):
        self.assertEqual(self.count_hosts("node", {"yarn": "false"}), 1)
        for yarn in "yarn", "berry":
            tools = {"npm": "false", "pnpm": "false", "yarn": f"{shutil.which('node')} {PACKAGES}/{yarn}/bin/yarn.js"}
            self.assertEqual(self.count_hosts("node", tools), 1)

    def test_python(self):
        self.assertEqual(self.count_hosts("python", {}), 2)
        self.assertEqual(self.count_hosts("python", {"python3": "false", "uv": UV}, UV_PYTHON="/usr/bin/python3"), 2)
        self.assertEqual(self.count_hosts("python", {"python3": "false", "uv": UV}, UV_PYTHON="/bin/false"), 1)

    def test_rust(self):
        self.assertEqual(self.count_hosts("rust", {"cargo": shutil.which("cargo"), "rustc": shutil.which("rustc")}, RUSTUP_HOME=RUSTUP), 1)

    def test_go_and_java(self):
        self.assertEqual([self.count_hosts(profile, {}) for profile in ("go", "java")], [2, 1])
