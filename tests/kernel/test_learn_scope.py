"""An operator's way for a host scope: audit real work, learn a policy, and enforce it."""

import json

from harness import BPFSBX, DEV, SECRET, only_on, read_log, slow
from scopes import DaemonTest
from workload import TIMEOUT, WorkloadTest


@slow
@only_on("bpf", "host scopes need the bpf engine")
class LearnScopeTest(DaemonTest, WorkloadTest):
    def work_and_steal(self, script, expected):
        """Returns the work's denials and what the theft got."""
        before = len(read_log(self.log))
        result = self.run_outside(f"set -eo pipefail\n{script}", timeout=TIMEOUT)
        self.assertIn(expected, self.assert_ok(result).stdout, result)
        theft = self.start_outside(["cat", self.key])
        stolen = self.finish(theft).stdout
        # Events keep their order, so the work's are written by now.
        self.wait_for_line(target=self.key, pid=theft.pid)
        lines = [line for line in read_log(self.log)[before:] if line.get("pid") != theft.pid]
        self.assertNotIn("lost", [line["event"] for line in lines])
        return [line for line in lines if "verdict" in line and not line.get("probe")], stolen

    def assert_learned(self, script, expected):
        scope = {"name": "dev", "match": {"user": DEV.name}, "workspace": self.workspace}
        self.start({**scope, "mode": "audit"})
        denials, stolen = self.work_and_steal(script, expected)
        self.assertTrue(denials)
        self.assertEqual(stolen, SECRET)

        text = self.as_root([BPFSBX, "learn", self.log]).stdout
        self.assertLessEqual(len(text.splitlines()), 30, text)
        policy = self.write(self.scratch / "learned.yaml", text)
        with self.subTest(policy=text):
            self.reload({**scope, "mode": "enforce", "policy": policy})
            self.assertEqual(self.work_and_steal(script, expected), ([], ""))
            self.wait_for_line(verdict="deny", op="read", target=self.key)

    def test_make_and_git(self):
        for name in "abc":
            self.write(self.home / f"sdk/include/{name}.h", f"#define {name.upper()} 1\n")
        includes = "".join(f"#include <{name}.h>\n" for name in "abc")
        self.write("sum.c", includes + "int main(void) { return A + B + C - 3; }\n")
        self.write("Makefile", "CFLAGS = -I$(HOME)/sdk/include\nsum: sum.c\n")
        self.prepare("git init -q")
        out = self.mkdir(self.scratch / "out")
        script = f"""
            make -sB; ./sum; cp sum {out}/sum.$$; mv {out}/sum.$$ {out}/sum
            git add -A; git commit -q --allow-empty -m built; git log -1 --format='%an %s'
        """
        self.assert_learned(script, "Dev built")

    def test_npm(self):
        self.write(".npmrc", "update-notifier=false\naudit=false\noffline=true\n")
        package = {"name": "a", "version": "1.0.0", "scripts": {"test": "node -p 6*7"}}
        self.write("package.json", json.dumps(package))
        self.assert_learned("npm install; npm test", "\n42\n")
