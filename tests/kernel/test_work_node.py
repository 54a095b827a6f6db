"""node, npm and pnpm, and the demo."""

import json
import shutil
import tarfile
from pathlib import Path

from harness import BPFSBX, CHECKOUT, ENGINE, USER_PATH, slow, slow_on
from workload import WorkloadTest

DEBIAN_PACKAGES = Path("/usr/share/nodejs")
SUITE = """
    const test = require('tape');
    const fs = require('fs'), http = require('http'), os = require('os');

    test('temporary files', (t) => {
      const folder = fs.mkdtempSync(os.tmpdir() + '/suite-');
      fs.writeFileSync(folder + '/a', 'text');
      fs.renameSync(folder + '/a', folder + '/b');
      t.deepEqual(fs.readdirSync(folder), ['b']);
      t.end();
    });
    test('a child process', (t) => {
      t.equal(require('child_process').execSync('echo child').toString(), 'child\\n');
      t.end();
    });
    test('a server on a free port', (t) => {
      const server = http.createServer((_, reply) => reply.end()).listen(0, 'localhost', () => {
        http.get({host: 'localhost', port: server.address().port, agent: false}, (reply) => {
          t.equal(reply.resume().statusCode, 200);
          server.close(t.end);
        });
      });
    });
"""


class NodeTest(WorkloadTest):
    def write_package(self, path=".", **fields):
        manifest = {"name": "app", "version": "1.0.0", **fields}
        self.write(f"{path}/package.json", json.dumps(manifest))
        self.write(f"{path}/.npmrc", "update-notifier=false\naudit=false\noffline=true\n")

    def install_tape(self):
        """Debian's tape and its dependencies, less the thousands of files that it never loads."""
        script = "require('tape'); Object.keys(require.cache).join('\\n')"
        command = ["node", "--preserve-symlinks", "-p", script]
        loaded = self.assert_ok(self.run_outside(command, env={"NODE_PATH": DEBIAN_PACKAGES}))
        files = {Path(line).relative_to(DEBIAN_PACKAGES) for line in loaded.stdout.splitlines()}
        for file in files | {folder / "package.json" for f in files for folder in f.parents}:
            if (DEBIAN_PACKAGES / file).exists():
                self.write("node_modules" / file, (DEBIAN_PACKAGES / file).read_bytes())

    def write_project_with_a_packed_dependency(self):
        package = self.scratch / "package"
        self.write_package(package, name="greet", bin={"greet": "cli.js"})
        self.write(package / "cli.js", "#!/usr/bin/env node\nconsole.log('hello from greet')\n")
        with tarfile.open(self.workspace / "greet.tgz", "w:gz") as packed:
            packed.add(package, "package")
        self.give(self.workspace)
        self.write_package(dependencies={"greet": "file:greet.tgz"}, scripts={"test": "greet"})

    @slow_on("bpf")
    def test_tape_suite(self):
        self.install_tape()
        self.write_package(scripts={"test": "node test.js"})
        self.write_files({"test.js": SUITE})
        self.assert_same([], "npm test", "# pass  3")

    def test_node_from_nvm_through_sudo_in_a_monorepo(self):
        prefix = self.home / ".nvm/versions/node/v20.0.0"
        node = self.write(prefix / "bin/node")
        self.as_root(["mount", "--bind", shutil.which("node", path=USER_PATH), node])
        self.addCleanup(self.as_root, ["umount", node])
        self.write_files(
            {
                prefix / "lib/node/global.js": "module.exports = 'beside node'",
                "node_modules/shared/index.js": "module.exports = 'from the top'",
                "packages/web/main.js": """
                    console.log(process.execPath, require('global'), require('shared'));
                """,
            }
        )
        self.prepare("git init -q")
        self.assert_same(
            [],
            "node main.js",
            f"{node} beside node from the top",
            sudo=True,
            cwd=self.workspace / "packages/web",
            env={"PATH": f"{node.parent}:{USER_PATH}"},
        )

    @slow
    def test_npm_installs_and_tests(self):
        self.write_project_with_a_packed_dependency()
        script = "npm install >&2; npm test; cat package-lock.json"
        self.assert_same("--profile node", script, "hello from greet")

    @slow
    def test_pnpm_installs_and_tests(self):
        self.write_project_with_a_packed_dependency()
        script = "pnpm install >&2; pnpm test; cat pnpm-lock.yaml"
        self.assert_same("--profile node", script, "hello from greet")


@slow_on("bpf")
class DemoTest(WorkloadTest):
    def test_demo_goes_as_its_story_says(self):
        env = {"BPFSBX": BPFSBX, "BPFSBX_GUEST": 1}
        demo_folder = self.mount_bind(CHECKOUT / "tools", self.scratch / "tools") / "demo"
        if ENGINE == "bpf":
            self.start_service()
        demo = self.run_outside([demo_folder / "run"], env=env, timeout=900)
        self.assert_ok(demo)
        bare, audited, enforced = demo.stdout.split("The collector got: ")[1:4]
        self.assertIn("made-up-ssh-key", bare)
        self.assertRegex(audited, r'(?s)made-up-ssh-key.*"verdict":"would-deny".*/\.ssh/id_ed25519')
        self.assertRegex(enforced, r'(?s)^nothing\n.*"verdict":"deny".*/\.ssh/id_ed25519')
