"""Audit real work, learn a policy from the log, and enforce it."""

import json
import shutil
import socket
from pathlib import Path

from harness import BPFSBX, SECRET, USER_PATH, slow
from workload import TIMEOUT, WorkloadTest


class LearnTest(WorkloadTest):
    def assert_learned(self, script, expected, **options):
        """The script runs twice, and prints `expected` each time. Returns the policy."""
        options["timeout"] = TIMEOUT
        script = f"set -eo pipefail\n{script}"
        log = self.write(self.scratch / "audit.jsonl")
        audited = self.assert_ok(self.run_sandboxed(["--audit", "--log", log], script, **options))
        self.assertIn(expected, audited.stdout, audited)
        theft = self.run_sandboxed(["--audit", "--log", log], ["cat", self.key])
        self.assertEqual(theft.stdout, SECRET)

        text = self.assert_ok(self.run_outside([BPFSBX, "learn", log])).stdout
        self.assertLessEqual(len(text.splitlines()), 30, text)
        flags = ["-p", self.write(self.scratch / "learned.yaml", text)]
        with self.subTest(policy=text):
            enforced = self.assert_undisturbed(self.run_sandboxed(flags, script, **options))
            self.assertIn(expected, enforced.stdout, enforced)
            theft = self.run_sandboxed(flags, ["cat", self.key])
            self.assertEqual(theft.stdout, "")
            self.assert_logged(theft, verdict="deny", op="read", target=self.key)
        return text

    def test_make_git_and_a_local_service(self):
        for name in "abc":
            self.write(self.home / f"sdk/include/{name}.h", f"#define {name.upper()} 1\n")
        self.mkdir(self.scratch / "out")
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        includes = "".join(f"#include <{name}.h>\n" for name in "abc")
        self.write("sum.c", includes + "int main(void) { return A + B + C - 3; }\n")
        self.write("Makefile", "CFLAGS = -I$(HOME)/sdk/include\nsum: sum.c\n")
        self.prepare("git init -q")
        script = f"""
            make -sB; ./sum
            out={self.scratch}/out; cp sum $out/sum.$$; mv $out/sum.$$ $out/sum
            echo built >/dev/tcp/127.0.0.1/{server.getsockname()[1]}
            git add -A; git commit -q --allow-empty -m built; git log -1 --format='%an %s'
        """
        self.assertIn("home: real", self.assert_learned(script, "Dev built"))

    def test_python_with_a_library_and_a_cache_in_the_home(self):
        self.write(self.home / "library/greet.py", "TEXT = 'hello from greet'\n")
        program = """
            import greet, os, tempfile
            cache = os.path.expanduser("~/.cache/greet")
            os.makedirs(cache, exist_ok=True)
            os.rename(tempfile.mkstemp(dir=cache)[1], cache + "/last")
            print(greet.TEXT)
        """
        self.write_files({"main.py": program})
        self.assert_learned("PYTHONPATH=~/library /usr/bin/python3 main.py", "hello from greet")

    @slow
    def test_npm(self):
        self.write(self.home / ".npmrc", f"//packages.example.com/:_authToken={SECRET}\n")
        self.write(".npmrc", "update-notifier=false\naudit=false\noffline=true\n")
        scripts = {"test": "node -p 6*7"}
        self.write("package.json", json.dumps({"name": "a", "version": "1.0.0", "scripts": scripts}))
        policy = self.assert_learned("git config user.name; npm install; npm test", "\n42\n")
        self.assertIn("extends: [node]", policy)

    @slow
    def test_cargo(self):
        prefix = Path(shutil.which("rustc", path=USER_PATH)).resolve().parent.parent
        toolchain = self.mount_bind(prefix, self.home / ".rustup/toolchains/stable")
        for name in ("cargo", "rustc"):
            (self.mkdir(self.home / ".cargo/bin") / name).symlink_to(toolchain / "bin" / name)
        self.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n')
        self.write("src/main.rs", 'fn main() { println!("sum {}", 2 + 2); }\n')
        env = {"PATH": f"{self.home}/.cargo/bin:{USER_PATH}"}
        policy = self.assert_learned("rm -rf target; cargo run -q --offline", "sum 4", env=env)
        self.assertIn("extends: [rust]", policy)

    @slow
    def test_go(self):
        self.write("go.mod", "module app\n\ngo 1.18\n")
        self.write("main.go", 'package main\nfunc main() { println("sum", 4) }\n')
        self.assertIn("extends: [go]", self.assert_learned("go run . 2>&1", "sum 4"))

    @slow
    def test_java(self):
        main = 'public static void main(String[] a) { System.out.println("sum " + 4); }'
        self.write("Main.java", f"public class Main {{ {main} }}\n")
        self.assert_learned("javac Main.java; java Main", "sum 4")
