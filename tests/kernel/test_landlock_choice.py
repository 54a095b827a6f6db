"""A kernel that has BPF-LSM and was booted without it."""

import json
from pathlib import Path

from harness import BPFSBX, ROOT, SECRET, SandboxTest, one_cpu, only_on, slow

FIX = f"lsm={Path('/sys/kernel/security/lsm').read_text()},bpf"


@only_on("landlock", "it needs a kernel booted without BPF-LSM")
@one_cpu
class InactiveModuleTest(SandboxTest):
    def test_the_bpf_engine_says_why_it_cannot_run(self):
        result = self.run_sandboxed(["--engine", "bpf"], ["echo", "ran"])
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn(FIX, result.stderr)

    def test_the_default_is_protection_at_once_and_a_line_about_the_rest(self):
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        result = self.run_outside([BPFSBX, "exec", "--", "cat", self.key])
        self.assertEqual((result.returncode, result.stdout), (1, ""), result)
        self.assertIn("bpfsbx doctor", result.stderr)

    def test_doctor_gives_the_boot_line(self):
        found = json.loads(self.assert_ok(self.run_outside([BPFSBX, "doctor", "--json"])).stdout)
        check = found["checks"]["bpf-lsm"]
        self.assertEqual((found["engine"], check["state"], check["fix"][0]), ("landlock", "inactive", f"Boot with {FIX}"))
        self.assertTrue(found["gaps"])

    def test_host_scopes_are_refused(self):
        config = self.write_policy({"scopes": [{"name": "a", "match": {"user": "dev"}, "mode": "enforce"}]})
        result = self.run_outside([BPFSBX, "daemon", "--config", config], user=ROOT)
        self.assertEqual(result.returncode, 125)
        self.assertIn("host scopes need the bpf engine", result.stderr)

    @slow
    def test_hooks_that_attach_and_do_nothing_are_found_out(self):
        hidden = f"umount /sys/kernel/security; exec {BPFSBX} exec -w . --engine bpf -- echo ran"
        result = self.run_outside(["unshare", "--mount", "sh", "-c", hidden], user=ROOT)
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn("refuse nothing", result.stderr)
