"""The same features in a real sandbox, with no stand-in for the launcher or the kernel."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from slow_registries import BASE, tar_of, write_all
from support import API, FILES, SECRET, GatewayTest, allow, certificates, inspected


class SandboxTest(GatewayTest):
    def setUp(self):
        super().setUp()
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "work").mkdir()

    def bpfsbx(self, *words):
        env = {"HOME": self.home, "PATH": "/usr/local/bin:/usr/bin:/bin", "SSL_CERT_FILE": certificates.ca}
        env |= {"API_KEY": SECRET, "JAVA_HOME": Path("/usr/bin/java").resolve().parents[1]}
        program = Path(os.environ["BPFSBX_BUILD"], "bpfsbx")
        return subprocess.run([program, *words], cwd=self.home / "work", env=env, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=120)

    def policy(self, policy):
        (self.home / "policy.yaml").write_text(json.dumps({"version": 1, **policy}))
        return "--engine=landlock", "-p", self.home / "policy.yaml"

    def test_npm_ci_needs_one_flag(self):
        package = tar_of({"package/package.json": '{"name": "demo", "version": "1.0.0"}'})
        self.web(answer=lambda seen: (200 if seen.headers["Authorization"] == f"Bearer {SECRET}" else 401, {}, package))
        project = {"dependencies": {"demo": "1.0.0"}}
        locked = {"": project, "node_modules/demo": {"version": "1.0.0", "resolved": f"{BASE}/demo.tgz"}}
        write_all(self.home, {
            ".npmrc": f"registry={BASE}/\n//{API}/private/:_authToken={SECRET}\n",
            "work/package.json": json.dumps(project),
            "work/package-lock.json": json.dumps({"lockfileVersion": 3, "packages": locked}),
        })
        options = "exec", "--engine=landlock", "--profile", "node"
        command = "--", "sh", "-c", "npm ci --fetch-retries=0 && cat ~/.npmrc && env"
        self.assertNotEqual(self.bpfsbx(*options, *command).returncode, 0)
        done = self.bpfsbx(*options, "--registries", *command)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertTrue((self.home / "work/node_modules/demo/package.json").exists())
        self.assertNotIn(SECRET, done.stdout + done.stderr)

    def test_a_secret_is_renewed_and_the_summary_names_each_operation(self):
        server = self.web(answer=lambda _: (401, {}, b""))
        rule = {"host": API, "requests": {"request": "POST /", "json": {"/a": 1}}, "credential": "api"}
        options = self.policy({**allow(rule), "credentials": {"api": {"command": ["sh", "-c", "echo $$"]}}})
        script = f'for n in 1 1 2 3; do curl -s --json "{{\\"a\\": $n}}" https://{API}/; done'
        done = self.bpfsbx("exec", *options, "--", "sh", "-c", script)
        self.assertEqual(len({each.headers["Authorization"] for each in server.requests}), 2, done)
        for number in (2, 3):
            self.assertIn(f'JSON {{"/a":{number}}}', done.stderr)

    def test_a_sandbox_that_stays_gains_its_first_inspected_rule(self):
        self.web()
        for first in ({}, allow(FILES)):
            started = self.bpfsbx("start", *self.policy(first), "--idle", "1m")
            self.assertEqual(started.returncode, 0, started.stderr)
            name = started.stdout.strip()
            self.addCleanup(self.bpfsbx, "kill", name)
            fetch = "exec", "--in", name, "--", "curl", "-sw", "%{http_code} %{http_version},", "-o", "/dev/null"
            self.assertNotEqual(self.bpfsbx(*fetch, f"https://{API}/a").returncode, 0)
            self.policy(inspected("GET /a"))
            reloaded = self.bpfsbx("reload", name)
            self.assertEqual(reloaded.returncode, 0, reloaded.stderr)
            self.assertEqual([self.bpfsbx(*fetch, f"https://{API}/{path}").stdout for path in "ab"], ["200 2,", "403 2,"])
            bundle = re.search(r"warning: new commands.* (/\S+)$", reloaded.stderr)[1]
            without = [*fetch[:4], "env", "-i", *fetch[4:], f"https://{API}/a"]
            self.assertNotEqual(self.bpfsbx(*without).returncode, 0)
            self.assertEqual(self.bpfsbx(*without, "--cacert", bundle).stdout, "200 2,")
            self.assertEqual(self.bpfsbx("reload", name).stderr, "")

    def test_java_trusts_the_ca_unless_it_is_given_a_store(self):
        self.web()
        get = f'new java.net.URL("https://{API}/").openStream();'
        (self.home / "work/Get.java").write_text("class Get { public static void main(String[] a) throws Exception { %s } }" % get)
        options = "exec", *self.policy(inspected("GET /"))
        done = self.bpfsbx(*options, "--profile", "java", "--", "java", "Get.java")
        self.assertEqual(done.returncode, 0, done.stderr)
        own = "--env", "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=mine"
        done = self.bpfsbx(*options, *own, "--", "java", "-XshowSettings:properties", "-version")
        self.assertIn("trustStore = mine", done.stderr)
