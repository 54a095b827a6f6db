"""Real clients, with no proxy variable, passed through and inspected."""

import json
from pathlib import Path

from egress import API, TOKEN, EgressTest, Registry, git_server
from harness import slow, slow_on

URL = f"https://{API}/v1/x"
LONG = 1200
GIT = "git -c user.name=Dev -c user.email=dev@example.com"
COMMIT = f"{GIT} commit -q --allow-empty -m"
FETCH_ONLY = ["GET /*/info/refs", "POST /*/git-upload-pack"]


class ClientsTest(EgressTest):
    def assert_posts(self, command):
        self.web()
        for result in (self.run_passed(command), self.run_inspected(command, ["POST /v1/*"])):
            self.assertEqual(
                json.loads(self.assert_ok(result).stdout), {"path": "/v1/x", "size": 5}
            )
            self.assertNotIn("bpfsbx:", result.stderr, result)

    def test_curl(self):
        self.assert_posts(["curl", "-sS", "-d", "hello", URL])

    @slow_on("bpf")
    def test_node_fetch(self):
        fetch = f"fetch('{URL}', {{method: 'POST', body: 'hello'}})"
        self.assert_posts(["node", "-e", f"{fetch}.then(r => r.text()).then(console.log)"])

    @slow
    def test_python_urllib(self):
        script = f"import urllib.request as r; print(r.urlopen('{URL}', b'hello').read().decode())"
        self.assert_posts(["/usr/bin/python3", "-c", script])

    @slow
    def test_go(self):
        files = {"list": b"v1.2.3\n", "v1.2.3.info": b'{"Version": "v1.2.3"}'}
        files["v1.2.3.mod"] = b"module example.test/module\n"
        self.web(answer=lambda request: (200, {}, files[Path(request.path).name]))
        # Go allows a handshake 10 seconds, in which it would also parse all of /etc/ssl/certs.
        variables = f"SSL_CERT_DIR=/nonexistent GOSUMDB=off GOPROXY=https://{API}"
        script = f"{variables} go list -m -versions example.test/module"
        result = self.run_inspected(script, ["GET /**"], flags=["--profile", "go"], timeout=LONG)
        self.assertIn("v1.2.3", self.assert_ok(result).stdout)


class GitTest(EgressTest):
    def setUp(self):
        super().setUp()
        self.remote = self.scratch / "team.git"
        first = f"{GIT} commit-tree -m first $(git mktree </dev/null)"
        script = f"git init -q --bare -b main team.git; cd team.git; git branch main $({first})"
        self.assert_ok(self.run_outside(script, cwd=self.scratch))

    def last_pushed(self):
        return self.run_outside(["git", "-C", self.remote, "log", "-1", "--format=%s"]).stdout

    def clone_and_push(self, url):
        return f"git clone -q {url} copy && cd copy && {COMMIT} second && git push -q"

    @slow
    def test_https_passed_through(self):
        self.web(answer=git_server(self.scratch))
        self.assert_ok(self.run_passed(self.clone_and_push(f"https://{API}/team.git")))
        self.assertEqual(self.last_pushed(), "second\n")

    def test_https_with_the_token_outside_fetches_and_cannot_push(self):
        self.web(answer=git_server(self.scratch, f"dev:{TOKEN}"))
        script = self.clone_and_push(f"https://dev:$API_KEY@{API}/team.git")
        result = self.run_inspected(script, FETCH_ONLY, {"format": "basic"})
        self.assert_logged(result, verdict="deny", target=f"POST {API}/team.git/git-receive-pack")
        self.assertEqual(self.last_pushed(), "first\n")
        push = ["git", "-C", "copy", "push", "-q", f"https://dev:{TOKEN}@{API}/team.git"]
        self.assert_ok(self.run_outside(push, env=self.trust))
        self.assertEqual(self.last_pushed(), "second\n")

    @slow
    def test_cargo_trusts_the_sandboxs_ca(self):
        self.web(answer=git_server(self.scratch))
        manifest = '[package]\nname = "{}"\nversion = "1.0.0"\n[lib]\npath = "lib.rs"\n'
        self.write("tool/Cargo.toml", manifest.format("tool"))
        publish = (
            f"git init -q && git add . && {COMMIT} tool && git push -qf {self.remote} HEAD:main"
        )
        self.assert_ok(self.run_outside(publish, cwd=self.workspace / "tool"))
        needs = f'[dependencies]\ntool = {{git = "https://{API}/team.git"}}\n'
        self.write("Cargo.toml", manifest.format("app") + needs)
        flags = ["--profile", "rust"]
        self.assert_ok(
            self.run_inspected(["cargo", "fetch"], FETCH_ONLY, flags=flags, timeout=LONG)
        )
        self.assertIn(f"git+https://{API}", (self.workspace / "Cargo.lock").read_text())

    def test_ssh(self):
        key = self.workspace / "key"
        self.assert_ok(self.run_outside(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]))
        Path("/run/sshd").mkdir(exist_ok=True)
        settings = [f"HostKey={key}", f"AuthorizedKeysFile={key}.pub", "StrictModes=no"]
        settings += ["KexAlgorithms=curve25519-sha256", "LogLevel=QUIET"]
        sshd = ["/usr/sbin/sshd", "-i", "-f", "/dev/null", *(f"-o{each}" for each in settings)]
        self.serve_program(22, sshd, user=self.user.uid, group=self.user.uid)
        self.write("known", f"{API} {Path(f'{key}.pub').read_text()}")
        ssh = (
            f"export GIT_SSH_COMMAND='ssh -i {key} -o UserKnownHostsFile={self.workspace}/known'; "
        )
        self.assert_ok(
            self.run_passed(ssh + self.clone_and_push(f"{API}:{self.remote}"), f"{API}:22")
        )
        self.assertEqual(self.last_pushed(), "second\n")


@slow
class NpmTest(EgressTest):
    def make_project(self, registry, dependency, npmrc=""):
        self.web(answer=registry)
        manifest = {"name": "app", "version": "1.0.0", "dependencies": {dependency: "*"}}
        self.write("package.json", json.dumps(manifest))
        settings = [f"registry=https://{API}/", "audit=false", "update-notifier=false"]
        settings += ["fetch-retries=0", "cafile=/etc/ssl/certs/ca-certificates.crt", npmrc]
        self.write(".npmrc", "\n".join(settings))

    def test_install_of_real_packages(self):
        registry = Registry()
        registry.add(Path("/usr/share/nodejs/glob"))
        self.make_project(registry, "glob")
        use = "console.log(require('glob').sync('node_modules/minimatch/package.json').length)"
        script = f'rm -rf node_modules package-lock.json; npm install >&2 && node -e "{use}"'
        self.assertEqual(self.assert_ok(self.run_passed(script, timeout=LONG)).stdout, "1\n")
        inspected = self.run_inspected(script, ["GET /**"], timeout=LONG)
        self.assertEqual(self.assert_ok(inspected).stdout, "1\n")

    def test_a_private_registry_installs_and_refuses_to_publish(self):
        package = self.scratch / "tool"
        self.write(package / "package.json", '{"name": "@team/tool", "version": "1.0.0"}')
        self.write(package / "index.js", "console.log('private tool')")
        registry = Registry(TOKEN)
        registry.add(package)
        self.make_project(registry, "@team/tool", f"//{API}/:_authToken=${{API_KEY}}\n")

        script = "npm install >&2 && node node_modules/@team/tool && npm publish >&2"
        result = self.run_inspected(script, ["GET /**"], {"format": "Bearer {}"}, timeout=LONG)
        self.assertEqual((result.stdout, registry.published), ("private tool\n", []), result)
        self.assert_logged(result, verdict="deny", op="http", target=f"PUT {API}/app")
        env = {**self.trust, "API_KEY": TOKEN}
        self.assert_ok(self.run_outside(["npm", "publish"], env=env, timeout=LONG))
        self.assertEqual(registry.published, ["/app"])
