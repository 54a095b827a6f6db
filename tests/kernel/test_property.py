"""The engine's verdict on random operations is always the evaluator's."""

import re

from harness import BPFSBX, ENGINE, IS_LOGGED, ROOT, SandboxTest, each_kernel, helper, native, one_cpu, sampled, slow


@one_cpu
@native
class PropertyTest(SandboxTest):
    def check(self, seed, rounds, operations):
        command = [helper("file_verdicts"), BPFSBX, self.scratch, seed, rounds, operations]
        command += [ENGINE, "--explain" if IS_LOGGED else "-q"]
        result = self.run_outside(command, user=ROOT if ENGINE == "bpf" else self.user, timeout=1500)
        self.assertEqual(result.returncode, 0, f"{result}{(self.scratch / 'policy.yaml').read_text()}")
        counts = [int(count) for count in re.findall(r"\d+", result.stdout)]
        self.assertEqual(sum(counts), rounds * operations)
        self.assertNotIn(0, counts)
        return result.stdout

    @sampled
    @each_kernel
    def test_a_short_run(self):
        self.check(seed=1, rounds=15, operations=200)

    @slow
    @sampled
    def test_100000_operations(self):
        print(self.check(seed=1000, rounds=250, operations=400), end="")
