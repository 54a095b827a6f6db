"""A kernel that has BPF-LSM and was booted without it."""

from pathlib import Path

from harness import BPFSBX, ROOT, SandboxTest, one_cpu, only_on, slow


@only_on("landlock", "it needs a kernel booted without BPF-LSM")
@one_cpu
class InactiveModuleTest(SandboxTest):
    def test_the_bpf_engine_says_why_it_cannot_run(self):
        self.allow_sudo()
        result = self.run_sandboxed(["--engine", "bpf"], ["echo", "ran"])
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn(f"lsm={Path('/sys/kernel/security/lsm').read_text()},bpf", result.stderr)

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
