"""tools/test-kernel and tools/tally never take a run that tested nothing for a success."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"


class ToolTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def ending(self, tool, *words):
        done = subprocess.run([TOOLS / tool, *words], capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()[-1]


class TestKernelTest(ToolTest):
    def with_guests(self, script, *flags):
        """The script stands in for tools/vm, in each guest. `make test` has six."""
        vm = self.folder / "vm"
        vm.write_text(f"#!/bin/sh\n{script}\n")
        vm.chmod(0o755)
        return self.ending("test-kernel", "--vm", vm, *flags)

    def test_the_guests_add_up(self):
        self.assertEqual(self.with_guests("echo 3 passed, 0 failed"), (0, "18 passed, 0 failed"))
        self.assertEqual(self.with_guests("echo 3 passed, 2 failed; exit 1"), (1, "18 passed, 12 failed"))

    def test_no_passed_test_is_a_failure(self):
        for script in ("echo 0 passed, 0 failed", "true"):
            self.assertEqual(self.with_guests(script), (1, "0 passed, 6 failed"))

    def test_one_such_guest_is_enough(self):
        script = 'case "$*" in *cpus=2*landlock*) n=0 ;; *) n=3 ;; esac; echo $n passed, 0 failed'
        self.assertEqual(self.with_guests(script), (1, "15 passed, 1 failed"))

    def test_so_is_a_guest_that_breaks_after_its_total(self):
        self.assertEqual(self.with_guests("echo 3 passed, 0 failed; exit 125"), (1, "18 passed, 6 failed"))

    def test_a_full_run_has_each_setting_and_only_the_bpf_engine_has_its_module(self):
        self.with_guests(f'echo "$*" >>{self.folder}/guests; echo 1 passed, 0 failed', "--full")
        guests = (self.folder / "guests").read_text().splitlines()
        found = {(re.search(r"SETTING=(\S+)", line)[1], "--lsm=landlock,yama" in line) for line in guests}
        without_module = ("userns", "unlogged", "no-userns", "container", "container-root")
        self.assertEqual(found, {("bpf", False), *((setting, True) for setting in without_module)})


class TallyTest(ToolTest):
    def test_each_kind_of_report(self):
        cases = {
            "Ran 5 tests in 0.1s\n\nOK\n": "5 passed, 0 failed",
            "Ran 5 tests in 0.1s\n\nOK (skipped=2)\n": "3 passed, 2 failed",
            "Ran 5 tests in 0.1s\n\nFAILED (failures=1, errors=1)\n": "3 passed, 2 failed",
            "Ran 0 tests in 0.0s\n\nOK\n": "0 passed, 1 failed",
            "[  PASSED  ] 4 test(s).\n[  FAILED  ] 2 test(s), listed below:\n": "4 passed, 2 failed",
            "Executed seeds/a in 1 ms\nExecuted seeds/b in 0 ms\n": "1 passed, 0 failed",
            "Done 2 runs in 0 second(s)\n": "0 passed, 1 failed",
            "7 passed, 0 failed\n": "7 passed, 0 failed",
        }
        for output, total in cases.items():
            with self.subTest(output):
                status = int(not total.endswith(" 0 failed"))
                self.assertEqual(self.ending("tally", "run", self.folder / "a", "printf", output)[0], status)
                self.assertEqual(self.ending("tally", "sum", self.folder / "a"), (status, total))

    def test_a_crash_a_suite_that_did_not_run_and_a_failed_make_all_count(self):
        good, crashed = self.folder / "good", self.folder / "crashed"
        self.ending("tally", "run", good, "echo", "2 passed, 0 failed")
        self.ending("tally", "run", crashed, "sh", "-c", "echo 2 passed, 0 failed; exit 1")
        for words in ([crashed], [good, self.folder / "absent"], ["--status=2", good]):
            self.assertEqual(self.ending("tally", "sum", *words), (1, "2 passed, 1 failed"))

    def test_the_total_names_each_failure_again(self):
        named = [
            "[bpf 6.1 x1] FAILED test_a.ATest.test_one",
            "[bpf 6.12 x2] vm: the guest stopped before its command ended. Its console:",
            "[bpf 6.12 x2] [  27.198487] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI",
            "ERROR: test_two (test_b.BTest.test_two)",
            "[  FAILED  ] test_three",
        ]
        output = "\n".join([*named, "[bpf 6.1 x1]  3.0s test_a.ATest.test_slow", named[-1], "2 passed, 4 failed"])
        self.ending("tally", "run", self.folder / "a", "echo", output)
        said = subprocess.run([TOOLS / "tally", "sum", self.folder / "a"], capture_output=True, text=True).stdout
        self.assertEqual(said.splitlines(), [*(f"  FAILED a: {line}" for line in named), "2 passed, 4 failed"])
