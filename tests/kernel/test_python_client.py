"""The Python client on each engine. tests/clients has the rest of the clients' tests."""

import shutil

from harness import CHECKOUT, ENGINE, SECRET, SandboxTest, native, one_cpu

PROGRAM = """
import sys
from bpfsbx import Sandbox
with Sandbox(options=["--engine", sys.argv[1]]) as box:
    result = box.run(["cat", sys.argv[2]])
    print(result.status, result.stdout, *[denial.remedy for denial in result.denials])
"""


@native
@one_cpu
class PythonClientTest(SandboxTest):
    def test_a_command_has_its_denials(self):
        if ENGINE == "bpf":
            self.start_service()
        shutil.copytree(CHECKOUT / "sdk/python/bpfsbx", self.workspace / "bpfsbx")
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        result = self.run_outside(["python3", "-BSc", PROGRAM, ENGINE, self.key])
        self.assertEqual(result.stdout, f"1  --read {self.key}\n", result)
