"""The user's settings in a private home. tests/cli and tests/recipes have each tool's own."""

import os

from harness import BPFSBX, ROOT, SECRET, SandboxTest, guest_only, native, one_cpu, only_on, slow
from scopes import DaemonTest

GITCONFIG = """
[user]\nemail = dev@example.com\n[core]\nexcludesFile = ~/.ignored\n[alias]\nstage-all = add -A
[includeIf "gitdir:~/project/"]\npath = .gitconfig-work
"""


@native
@one_cpu
class Settings(SandboxTest):
    def git_works_as_outside(self, *all_flags):
        self.write(self.home / ".gitconfig", GITCONFIG)
        self.write(self.home / ".gitconfig-work", "[user]\nemail = work@example.com\n[init]\ndefaultBranch = trunk\n")
        self.write(self.home / ".ignored", ".env.local\n")
        self.write(self.home / ".config/git/attributes", "*.txt text\n")
        secret = self.write(".env.local", SECRET)
        self.write("a.txt", "a\r\n")
        self.assert_ok(self.run_outside(["git", "init", "-q"]))
        script = ("git clean -fdq -e a.txt; git stage-all; git ls-files --eol; "
                  "git config user.email; git config init.defaultBranch; rm .git/index")
        outside = self.assert_ok(self.run_outside(script)).stdout
        self.assertRegex(outside, r"\Ai/lf .*a.txt\nwork@example.com\ntrunk\n\Z")
        for flags in all_flags:
            self.assertEqual(self.assert_ok(self.run_sandboxed(flags, script)).stdout, outside, flags)
            self.assertTrue(secret.exists())

    def test_git_ignores_what_it_does_outside(self):
        self.git_works_as_outside("")

    @slow
    def test_git_with_every_kind_of_home(self):
        self.git_works_as_outside("--home kept", "--home real", "--read ~/.gitconfig", "--read ~/.config",
                                  "--home kept --read ~/.gitconfig", "--home kept")

    def test_a_kept_home_follows_the_user_and_leaves_the_tasks_files(self):
        def run(script, registry):
            self.write(self.home / ".npmrc", f"registry=https://{registry}/\n_auth={SECRET}\n")
            self.write(self.home / ".yarnrc", f"registry https://{registry}/\n")
            return self.assert_ok(self.run_sandboxed("--home kept", script))

        run(f"ln -sf {self.key} ~/.yarnrc", "one.example")
        second = run("cat ~/.npmrc; echo own > ~/.npmrc", "two.example")
        self.assertEqual(second.stdout, "registry=https://two.example/\n")
        self.assertIn(".yarnrc, since a task changed it", second.stderr)
        self.assertEqual(run("cat ~/.npmrc", "three.example").stdout, "own\n")
        self.assertEqual(self.key.read_text(), SECRET)

    @guest_only
    def test_root_reads_them_with_the_users_rights(self):
        roots = self.write(self.scratch / "npmrc", "registry=https://roots.example/\n", mode=0o640)
        (self.home / ".npmrc").symlink_to(roots)
        self.assertIn("roots.example", self.run_sandboxed([], "cat ~/.npmrc", by_root=True).stdout)
        os.chown(roots, ROOT.uid, ROOT.uid)
        refused = self.run_sandboxed([], "cat ~/.npmrc", by_root=True)
        self.assertEqual(refused.stdout, "")
        self.assertIn("it cannot be read", refused.stderr)


@one_cpu
@only_on("bpf", "host scopes need the bpf engine")
class InScope(DaemonTest):
    def test_a_profile_names_the_grant_for_its_cache(self):
        cache = self.home / ".cache/bpfsbx"
        command = [BPFSBX, "exec", "--profile", "node", "--", "echo", "ran"]
        self.start(self.scope("dev", {"user": self.user.name}))
        refused = self.run_as(self.user, command)
        self.assertEqual(refused.returncode, 125, refused)
        self.assertIn(f"make {cache} and add it to that policy's files.write", refused.stderr)
        self.mkdir(cache)
        self.reload(self.scope("dev", {"user": self.user.name}, {"files": {"write": [cache]}}))
        self.assertEqual(self.assert_ok(self.run_as(self.user, command)).stdout, "ran\n")
