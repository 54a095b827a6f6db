"""The programs that bpfsbx itself runs outside: a credential's command, and a tool that --registries asks."""

from harness import BPFSBX, ROOT, SandboxTest, native, one_cpu, only_if, slow_on
from setting import SETTING


@native
@one_cpu
@slow_on("bpf")
class OutsideProgramTest(SandboxTest):
    def program(self, name, script):
        return self.write(self.scratch / "bin" / name, f"#!/bin/sh\n{script}\n", mode=0o755)

    def credential(self, script):
        rule = {"host": "api.example.test", "requests": "GET /", "credential": "api"}
        credentials = {"api": {"command": [self.program("token", script)]}}
        return "-p", self.write_policy({"network": {"allow": [rule]}, "credentials": credentials})

    @only_if(not SETTING.startswith("container"), "root cannot change its user there")
    def test_under_sudo_they_run_as_the_user_in_that_users_home(self):
        note = f'echo "$(id -u) $HOME $USER $ROOTS" >>{self.scratch}/bin/notes; echo https://a.example.test'
        self.program("npm", note)
        env = {"SUDO_UID": self.user.uid, "HOME": "/root", "ROOTS": "passed", "PATH": f"{self.scratch}/bin:/usr/bin:/bin"}
        words = [BPFSBX, "exec", "--profile", "node", "--registries", *self.credential(note), "--", "true"]
        self.assert_ok(self.run_outside(words, user=ROOT, env=env))
        who = f"{self.user.uid} {self.user.home} {self.user.name}"
        self.assertEqual((self.scratch / "bin/notes").read_text().splitlines(), [f"{who} ", f"{who} passed"])

    def test_ctrl_c_ends_a_start_that_waits_for_a_secret(self):
        result = self.run_sandboxed(self.credential("kill -INT $PPID; exec sleep 600"), ["touch", "ran"])
        self.assertEqual(result.returncode, 125)
        self.assertIn("was interrupted", result.stderr)
        self.assertFalse((self.workspace / "ran").exists())
