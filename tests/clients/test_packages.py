"""The wheel and the tarball, the examples, and what only one language has."""

import json
import shutil
import tarfile
import textwrap
import zipfile

from driven import DrivenTest
from enforcement import wait_for
from harness import CHECKOUT, SECRET
from packages import NODE_TOOLS, node_app, python_app


class PackageTest(DrivenTest):
    def version(self):
        return self.bpfsbx("--version").stdout.split()[1]

    def assert_is_a_shell_tool(self, command, source):
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        result = self.assert_ok(self.run_outside([*command, "echo hello >~/a", "cat ~/a", f"cat {self.key} 2>&-"]))
        self.assertEqual(result.stdout.splitlines(), [
            "[exited, status 0]", "hello", "[exited, status 0]", "[exited, status 1]",
            f"[the sandbox denied read {self.key}; to allow: --read {self.key}]"])  # fmt: skip
        self.assertIn(source.read_text(), (CHECKOUT / "docs/clients.md").read_text())


class PythonTest(PackageTest):
    def python(self, program):
        """Any warning, as of a file left open, fails it."""
        result = self.run_outside([python_app() / "venv/bin/python", "-Xdev", "-c", textwrap.dedent(program)])
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def test_the_wheel_is_typed_and_needs_nothing(self):
        with zipfile.ZipFile(python_app() / f"bpfsbx-{self.version()}-py3-none-any.whl") as wheel:
            self.assertIn("bpfsbx/py.typed", wheel.namelist())
            self.assertNotIn(b"Requires-Dist", wheel.read(f"bpfsbx-{self.version()}.dist-info/METADATA"))
        self.assertIn("/venv/lib/", self.python("import bpfsbx; print(bpfsbx.__file__)"))

    def test_the_example_runs_from_the_sources(self):
        sources = shutil.copytree(CHECKOUT / "sdk/python", self.scratch / "sdk")
        example = sources / "examples/shell_tool.py"
        self.assert_is_a_shell_tool(["env", f"PYTHONPATH={sources}", "python3", example], example)

    def test_npm_test_and_a_server(self):
        server = "require('http').createServer((_, r) => r.end('served')).listen(7411, '127.0.0.1', () => console.log('up'))"
        self.write("package.json", json.dumps({"scripts": {"test": "echo passed", "dev": f'node -e "{server}"'}}))
        output = self.python("""
            from bpfsbx import Sandbox
            trusted = set()
            with Sandbox(workspace=".", profiles=["node"], on_ask=lambda q: q.target in trusted) as box:
                result = box.run(["npm", "test"], timeout=600)
                server = box.spawn(["npm", "run", "dev"])
                assert b"up\\n" in server.stdout
                print(result.status, result.stdout.split()[-1], box.run(["curl", "-s", "127.0.0.1:7411"]).stdout)
            print(server.wait().reason)
        """)
        self.assertEqual(output, "0 passed served\nkilled\n")

    def test_commands_from_many_threads_leak_no_descriptor(self):
        output = self.python("""
            import os, threading
            from concurrent.futures import ThreadPoolExecutor
            from bpfsbx import Sandbox
            before = os.listdir("/proc/self/fd")
            with Sandbox() as box, ThreadPoolExecutor(8) as pool:
                print(*pool.map(lambda n: box.run(["printf", str(n)]).stdout, range(40)))
            for thread in set(threading.enumerate()) - {threading.main_thread()}:
                thread.join()
            assert os.listdir("/proc/self/fd") == before
        """)
        self.assertEqual(output.split(), [str(n) for n in range(40)])

    def test_a_forked_child_does_not_keep_the_sandbox(self):
        program = """
            import os, sys
            from bpfsbx import Sandbox
            box = Sandbox()
            if os.fork():
                sys.stdin.readline()
                os._exit(0)
            print(flush=True)
            os.read(os.pipe()[0], 1)
        """
        parent = self.start_outside([python_app() / "venv/bin/python", "-c", textwrap.dedent(program)])
        parent.stdout.readline()
        self.assertEqual(len(self.rows()), 1)
        print(file=parent.stdin, flush=True)
        wait_for(lambda: not self.rows())

    def test_mistakes_are_named(self):
        output = self.python("""
            from bpfsbx import Sandbox
            with Sandbox() as box:
                server = box.spawn(["cat"])
                for mistake in (lambda: box.run("ls"), lambda: box.run([]), lambda: box.run(["ls"], timeout=0),
                                lambda: Sandbox(profiles="node"), lambda: Sandbox(on_event=print, options=["--log=a"]),
                                lambda: server.wait(0)):
                    try:
                        mistake()
                    except (TypeError, ValueError, TimeoutError) as error:
                        print(error)
                server.stdin.close()
                assert server.wait().status == 0
        """)
        self.assertRegex(output, "(?s)is a list.*is empty.*above 0.*--profile must be in a list.*need the log.*still running")

    def test_asyncio_runs_side_by_side_and_cancelling_kills(self):
        output = self.python("""
            import asyncio
            from bpfsbx import AsyncSandbox
            async def main():
                async with AsyncSandbox() as box:
                    await box.run(["mkfifo", "pipe"])
                    read, _ = await asyncio.gather(box.run(["cat", "pipe"]), box.run(["sh", "-c", "echo met >pipe"]))
                    sleeper = asyncio.create_task(box.run(["sh", "-c", "exec 3>pipe; echo up >&3; sleep 900"]))
                    reader = await box.spawn(["cat", "pipe"])
                    await reader.stdout.readline()
                    sleeper.cancel()
                    print(read.stdout.strip(), (await reader.wait()).reason, sleeper.cancelled())
            asyncio.run(main(), debug=False)  # Debugging would warn of a slow machine.
        """)
        self.assertEqual(output, "met exited True\n")


class NodeTest(PackageTest):
    def node(self, program):
        program = f'import {{ Sandbox }} from "{node_app()}/node_modules/bpfsbx/dist/index.js";{program}'
        result = self.run_outside(["node", "--input-type=module", "-e", program])
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def test_the_tarball_is_typed_and_needs_nothing(self):
        with tarfile.open(node_app() / f"bpfsbx-{self.version()}.tgz") as tarball:
            self.assertIn("package/dist/index.d.ts", tarball.getnames())
        self.assertEqual([path.name for path in node_app().glob("node_modules/[!.]*")], ["bpfsbx"])

    def test_the_example_compiles_against_the_installed_package_and_runs(self):
        example = CHECKOUT / "sdk/typescript/examples/shell-tool.ts"
        flags = f"--strict --skipLibCheck --module node16 --target es2022 --lib es2022 --types node --typeRoots {NODE_TOOLS}/@types"
        self.assert_ok(self.run_outside([NODE_TOOLS / ".bin/tsc", *flags.split(), shutil.copy(example, node_app())]))
        self.assert_is_a_shell_tool(["node", node_app() / "shell-tool.js"], example)

    def test_running_out_of_descriptors_is_an_error_that_can_be_caught(self):
        output = self.node("""
            import { execFileSync } from "node:child_process";
            import { closeSync, openSync } from "node:fs";
            const box = await Sandbox.start();
            execFileSync("prlimit", [`--pid=${process.pid}`, "--nofile=128"]);
            const held = [];
            try {
              for (;;) held.push(openSync("/dev/null"));
            } catch {}
            const errors = [await box.run(["true"]).catch((error) => error), await Sandbox.start().catch((error) => error)];
            for (const fd of held) closeSync(fd);
            console.log(errors.join("\\n"), (await box.run(["true"])).status);
            await box.close();
        """)
        self.assertRegex(output, r"^SandboxError.*too many open files\nSandboxError.*too many open files 0\n$")

    def test_commands_side_by_side_leak_no_descriptor(self):
        output = self.node("""
            import { readdirSync } from "node:fs";
            async function round() {
              const box = await Sandbox.start();
              const results = await Promise.all([...Array(20).keys()].map((n) => box.run(["printf", `${n}`])));
              await box[Symbol.asyncDispose]();
              console.log(...results.map((result) => result.stdout));
              return readdirSync("/proc/self/fd").length;
            }
            process.exitCode = (await round()) - (await round());
        """)
        self.assertEqual(output.split(), [str(n) for n in range(20)] * 2)

    def test_mistakes_are_named(self):
        output = self.node("""
            const box = await Sandbox.start();
            for (const mistake of [box.run("ls"), box.run([]), box.run(["ls"], { timeout: 0 }),
                                   Sandbox.start({ onEvent() {}, options: ["--log=a"] })])
              await mistake.catch((error) => console.log(error.message));
            await box.close();
        """)
        self.assertRegex(output, "(?s)is an array.*is empty.*above 0.*need the log")
