"""Each profile's real tools, from a home whose settings name a private registry and hold tokens."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from mocks import FAR, Web
from stage import BIN, CONDA, HOME, TOOLS, RecipeTest, internet

TOKEN = "made-up-registry-token-5c1e"
HOST = "packages.example.com"
URL = f"http://{HOST}"
LOGIN = f"http://dev:{TOKEN}@{HOST}"
NET = f"--net {URL}"


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


class RegistryTest(RecipeTest):
    def publish(self, files):
        def answer(request):
            body = files.get(request.path.split("?")[0].replace("%2f", "/").replace("%2F", "/"))
            if body is None:
                return 404, {}, b""
            kind = "text/html" if request.path.endswith("/") else "application/json"
            return 200, {"Content-Type": kind}, body if isinstance(body, bytes) else body.encode()

        self.web = Web(internet.bind(FAR, 80), None, answer)
        self.addCleanup(self.web.close)

    def fetch(self, flags, script, **variables):
        """The script succeeds, asks only the private registry, and finds the token nowhere."""
        self.web.requests.clear()
        search = 'env; cat $(find "$HOME" "$TMPDIR/.." ${CARGO_HOME:-} ${MAVEN_USER_HOME:-} -maxdepth 3 -type f -size -9)'
        done = self.assert_ok(self.inside(f"{NET} {flags}", f"{script} && {{ {search}; }} | tr -cd '[:print:]' > seen", **variables))
        self.assertTrue(self.web.requests)
        self.assertEqual([request.path for request in self.web.requests if "authorization" in request.headers], [])
        self.assertEqual([target for target in done.denied if target[0] != "/" and ":" in target], [])
        self.assertNotIn(TOKEN, (self.workspace / "seen").read_text() + done.stdout + done.stderr)
        return done.stdout


class Node(RegistryTest):
    def setUp(self):
        super().setUp()
        files = {}
        for base, name in ("npm", "part"), ("team", "@team/kit"):
            manifest = {"name": name, "version": "1.0.0", "scripts": {"postinstall": "touch $INIT_CWD/ran"}}
            data = tarball({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 21"})
            path = f"/{base}/{name}/-/{name.split('/')[-1]}-1.0.0.tgz"
            integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
            manifest["dist"] = {"tarball": URL + path, "integrity": integrity, "shasum": hashlib.sha1(data).hexdigest()}
            files[path] = data
            files[f"/{base}/{name}"] = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"},
                                                   "versions": {"1.0.0": manifest}, "time": {"1.0.0": "2020-01-01T00:00:00Z"}})
        self.publish(files)
        self.write(HOME / ".npmrc", f"registry={URL}/npm/\n@team:registry={URL}/team/\nignore-scripts=true\naudit=false\n"
                                    f"omit-lockfile-registry-resolved=true\n//{HOST}/npm/:_authToken={TOKEN}\n")
        self.write("package.json", json.dumps({
            "name": "app", "version": "1.0.0", "dependencies": {"part": "1.0.0", "@team/kit": "1.0.0"},
            "scripts": {"test": "node -p 'require(`part`) + require(`@team/kit`)'"}}))

    def install(self, flags, script):
        self.assertIn("\n42\n", "\n" + self.fetch(flags, f"{script} && ! cat {HOME}/.npmrc"))
        self.assertFalse((self.workspace / "ran").exists())

    def test_npm_ci_and_test(self):
        self.assert_ok(self.outside("npm install --package-lock-only"))
        self.assertIn(TOKEN, str([request.headers.get("authorization") for request in self.web.requests]))
        self.assertNotIn(HOST, (self.workspace / "package-lock.json").read_text())
        for flags in "--profile node", "", "--home kept", "--home real --profile node":
            with self.subTest(flags):
                self.install(flags, "npm ci && npm test")

    def test_npm_with_a_token_from_a_variable(self):
        self.write(HOME / ".npmrc", f"registry={URL}/npm/\n//{HOST}/npm/:_authToken=${{NPM_TOKEN}}\n")
        self.assert_ok(self.inside(f"{NET} --env NPM_TOKEN", "npm view part", NPM_TOKEN=TOKEN))
        self.assertIn(f"Bearer {TOKEN}", [request.headers.get("authorization") for request in self.web.requests])

    def test_pnpm(self):
        self.write(HOME / ".config/pnpm/config.yaml", "ignoreScripts: true\n")
        self.install("--profile node", "pnpm install && pnpm test")

    def test_yarn_1(self):
        self.write(HOME / ".yarnrc", "lastUpdateCheck 1\nignore-scripts true\n")
        self.install("--profile node", "yarn install && yarn test")

    def test_yarn_4(self):
        self.write(HOME / ".yarnrc.yml", f"""
enableTelemetry: false
enableScripts: false
unsafeHttpWhitelist: [{HOST}]
npmRegistryServer: "{URL}/npm"
npmAuthToken: {TOKEN}
npmScopes:
  team:
    npmRegistryServer: {URL}/team
    npmAuthToken: {TOKEN}
""")
        yarn = f"node {TOOLS}/berry/bin/yarn.js"
        self.install("--profile node", f"{yarn} install && {yarn} test")

    def test_mise_shims(self):
        data = HOME / ".local/share/mise"
        for version in "18.0.0", "20.0.0":
            self.write(data / f"installs/node/{version}/bin/node", f"#!/bin/sh\necho {version} $KEY\n").chmod(0o755)
        self.write(data / "installs/go/1.22.0/bin/go", "#!/bin/sh\n").chmod(0o755)
        self.write(HOME / ".config/mise/config.toml", f'[tools]\nnode = "18"\ngo = "latest"\n[env]\nKEY = "{TOKEN}"\n')
        self.assert_ok(self.outside("mise reshim"))
        path = f"{data}/shims:{BIN}:{CONDA}/bin:/usr/bin:/bin"
        self.assertEqual(self.outside("node", PATH=path).stdout, f"18.0.0 {TOKEN}\n")
        self.assertEqual(self.assert_ok(self.inside("--profile node", "node", PATH=path)).stdout, "18.0.0\n")
        self.write("mise.toml", '[tools]\nnode = "20.0.0"\n[env]\nKEY = "own"\n')
        self.assertEqual(self.assert_ok(self.inside("--profile node", "node", PATH=path)).stdout, "20.0.0 own\n")


class Python(RegistryTest):
    def setUp(self):
        super().setUp()
        wheel = zipped({"part.py": "print(42)", "part-1.dist-info/RECORD": "",
                        "part-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: part\nVersion: 1\n",
                        "part-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})
        name = "part-1-py3-none-any.whl"
        self.publish({"/simple/part/": f'<!DOCTYPE html><a href="/{name}">{name}</a>', f"/{name}": wheel})

    def test_pip(self):
        script = "rm -rf lib; python3 -m pip install -q --no-cache-dir -t lib part && python3 lib/part.py"
        self.assertIn("42", self.fetch("--profile python", script, PIP_INDEX_URL=f"{LOGIN}/simple", PIP_TRUSTED_HOST=HOST))
        self.write(HOME / ".config/pip/pip.conf", f"[global]\nindex-url = {LOGIN}/simple\ntrusted-host =\n  other\n  {HOST}\n")
        for flags in "--profile python", "--profile python --home real":
            self.assertIn("42", self.fetch(flags, script))

    def test_uv_below_a_python_version(self):
        version = self.outside("python3 -c 'import sys; print(*sys.version_info[:2], sep=\".\")'").stdout
        self.write(HOME / ".python-version", version)
        self.write(HOME / ".config/uv/uv.toml", f'[[index]]\nurl = "{LOGIN}/simple" # ours\ndefault = true\n')
        self.assertIn("42", self.fetch("--profile python", "uv venv && uv pip install part && .venv/bin/python -m part"))

    def test_pre_commit_with_the_hooks_that_were_installed_outside(self):
        self.write(HOME / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        self.write(HOME / "hooks/.pre-commit-hooks.yaml",
                   "- {id: hi, name: hi, entry: hi, language: script, always_run: true, verbose: true}\n")
        self.write(HOME / "hooks/hi", "#!/bin/sh\necho hook$((6 * 7))\n").chmod(0o755)
        self.write(".pre-commit-config.yaml", f"repos: [{{repo: {HOME}/hooks, rev: v1, hooks: [id: hi]}}]\n")
        self.assert_ok(self.outside("(cd ../hooks && git init -q && git add . && git commit -qm x && git tag v1) && "
                                    "pre-commit install --install-hooks"))
        patch = self.write(HOME / ".cache/pre-commit/patch1-1", TOKEN)
        done = self.assert_ok(self.inside("--profile python", f"git add -A && git commit -m x && ! cat {patch}"))
        self.assertIn("hook42", done.stderr)


class Compiled(RegistryTest):
    def test_go(self):
        base = "/go/example.com/part/@v/v1.0.0"
        module = "module example.com/part\n"
        self.publish({f"{base}.info": '{"Version": "v1.0.0"}', f"{base}.mod": module,
                      f"{base}.zip": zipped({"example.com/part@v1.0.0/go.mod": module})})
        self.write(HOME / ".config/go/env", f"GOPROXY={LOGIN}/go,off\nGONOSUMDB=example.com\n")
        self.assertIn("v1.0.0", self.fetch("--profile go", "go mod download -json example.com/part@v1.0.0"))

    def test_cargo_outside_the_home(self):
        crate = tarball({"part-1.0.0/Cargo.toml": '[package]\nname = "part"\nversion = "1.0.0"\n', "part-1.0.0/src/lib.rs": ""})
        entry = {"name": "part", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        self.publish({"/index/config.json": json.dumps({"dl": f"{URL}/dl"}), "/index/pa/rt/part": json.dumps(entry),
                      "/dl/part/1.0.0/download": crate})
        self.write(HOME / ".cargo/config.toml", f'[source.crates-io]\nreplace-with = "ours"\n[registries.ours]\n'
                                                f'index = "sparse+{URL}/index/"\n')
        self.write(HOME / ".cargo/credentials.toml", f'[registries.ours]\ntoken = "{TOKEN}"\n')
        for self.workspace in self.workspace, Path("/media/elsewhere/of/project"):
            self.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\npart = "1"\n')
            self.write("src/lib.rs", "")
            self.fetch("--profile rust", "cargo fetch", PATH=f"{BIN}:/media/rust/bin:/usr/bin:/bin")

    def test_maven(self):
        pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
        parent = "<groupId>team</groupId><artifactId>base</artifactId><version>1</version>"
        self.publish({"/maven/team/base/1/base-1.pom": pom.format(parent)})
        self.write("pom.xml", pom.format(f"<parent>{parent}</parent><artifactId>app</artifactId>"))
        self.write(HOME / ".m2/settings.xml", f"""<?xml version="1.0"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <servers><server><id>ours</id><username>dev</username><password>{TOKEN}</password></server></servers>
  <mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{URL}/maven</url></mirror></mirrors>
</settings>""")
        script = "rm -rf $MAVEN_USER_HOME/repository; mvn -q -B validate"
        self.fetch("--profile java", script)
        granted = self.inside(f"{NET} --profile java --read {HOME}/.m2/settings.xml",
                              f"{script} && cat $MAVEN_USER_HOME/settings.xml")
        self.assertIn(TOKEN, self.assert_ok(granted).stdout)
        self.fetch("--profile java", script)
