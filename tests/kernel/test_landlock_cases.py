"""Everyday work on a project, from inside a sandbox and from outside while one runs."""

import os
import resource

from enforcement import EnforcementTest, snapshot
from harness import SECRET, native, one_cpu, only_on, sampled
from workload import WorkloadTest

BRANCH = '[branch "main"]\n\tremote = origin\n\tmerge = refs/heads/main\n'


class RepositoryTest(EnforcementTest, WorkloadTest):
    def setUp(self):
        super().setUp()
        self.write("README", "text\n")
        self.prepare("git init -qb main; git add -A; git commit -qm first")
        self.config = self.workspace / ".git/config"


@native
@one_cpu
class UsersWorkTest(RepositoryTest):
    def test_nothing_that_the_user_does_meanwhile_is_touched(self):
        self.prepare("""
            git clone -q . ../library
            git switch -qc editor; mkdir .idea; echo theirs >.idea/a; git add -A; git commit -qm editor; git switch -q main
            echo theirs >.mcp.json; git stash -qu
        """)  # fmt: skip
        for flags in ([], ["--profile", "strict"]):
            with self.subTest(flags):
                self.as_root(["cp", "-a", self.workspace, self.scratch / "saved"])
                self.work_beside(self.inside(flags))
                self.as_root(f"rm -r {self.workspace}; mv {self.scratch}/saved {self.workspace}")

    def work_beside(self, inside):
        self.prepare("""
            mkdir .vscode; echo theirs >.vscode/settings.json; echo theirs >.envrc
            git switch -q editor; git stash pop -q; git config made.up 1
            git -c protocol.file.allow=always submodule -q add ../library library
            cd ..; mv project elsewhere; mv elsewhere project
        """)  # fmt: skip
        before = snapshot(self.workspace)
        names = (".vscode/settings.json", ".envrc", ".idea/a", ".mcp.json")
        for name in names:
            self.assertEqual(inside.get(name), "theirs\n")
        for name in (*names, ".git/config"):
            self.assert_errno(inside.put(name), "EACCES", name)
        self.end(inside)
        self.assertEqual(snapshot(self.workspace), before)
        self.assert_allowed(self.outside(), {name: lambda p, name=name: p.put(name) for name in names})

    def test_the_summary_names_a_tracked_setting_and_its_flag(self):
        self.prepare("""
            mkdir .vscode; echo one >.vscode/settings.json; git add -A; git commit -qm one
            git switch -qc topic; echo two >.vscode/settings.json; git commit -qam two; git switch -q main
        """)  # fmt: skip
        settings = self.workspace / ".vscode/settings.json"
        for command in ("git switch -q topic", "git rebase -q topic"):
            with self.subTest(command):
                refused = self.run_sandboxed([], command)
                self.assertRegex(refused.stderr, r"(?s)bpfsbx:.*\.vscode/settings\.json.*--unprotect \.vscode")
                self.assertEqual(settings.read_text(), "one\n")
                self.prepare("git rebase --abort || true; git switch -qf main; git reset -q --hard topic~")
                self.assert_undisturbed(self.run_sandboxed(["--unprotect", ".vscode"], command))
                self.assertEqual(settings.read_text(), "two\n")
                self.prepare("git switch -qf main; git reset -q --hard topic~")

    def test_the_summary_names_what_huskys_prepare_needs(self):
        # What husky 9 does, which ignores git's failure.
        prepare = "git config core.hooksPath .husky/_ || exit 0; mkdir -p .husky/_; echo >.husky/_/pre-commit"
        refused = self.assert_ok(self.run_sandboxed([], prepare))
        self.assertRegex(refused.stderr, r"(?s)bpfsbx:.*\.git/config.*--unprotect \.git/config")
        self.assertNotIn("hooksPath", self.config.read_text())
        self.assert_undisturbed(self.run_sandboxed(["--unprotect", ".git/config"], prepare))
        self.assertIn("hooksPath", self.config.read_text())
        again = self.run_sandboxed(["--unprotect", ".git/config"], prepare)
        self.assertRegex(again.stderr, r"(?s)bpfsbx:.*\.husky/_.*--unprotect \.git/hooks")

    def test_a_failing_command_gets_no_notice(self):
        result = self.run_sandboxed([], ["grep", "absent", "README"])
        self.assertEqual((result.returncode, result.stderr), (1, ""))

    def test_1000_restrictions_need_no_descriptors(self):
        names = [f"secrets/{number}" for number in range(1000)]
        for name in names:
            self.write(name, SECRET)
        policy = self.write_policy({"files": {"deny": names}})
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        inside = self.inside(["-p", policy], preexec_fn=limit)
        self.assertEqual(inside.get("README"), "text\n")
        self.assert_refused(inside, {name: lambda p, name=name: p.get(name) for name in names[::333]})

    def test_strict_starts_without_reading_the_workspace(self):
        deep = self.write("a/b/.env", SECRET)
        os.utime(deep.parent, (1, 1))
        inside = self.inside(["--profile", "strict"])
        self.assertEqual(deep.parent.stat().st_atime, 1)
        self.assert_refused(inside, {"read": lambda p: p.get(deep)})
        self.assertNotEqual(deep.parent.stat().st_atime, 1, "a listing would have shown")


@native
@one_cpu
class LinkedWorktreeTest(RepositoryTest):
    def test_branches_and_tags_are_deleted_and_packed_from_one(self):
        self.prepare("git branch old; git tag v1; git pack-refs --all; git worktree add -q ../linked")
        script = "set -e; git branch -d old; git tag -d v1; git commit -qm more --allow-empty; git gc -q; git fsck"
        self.assert_ok(self.run_sandboxed([], script, cwd=self.home / "linked"))
        refs = self.prepare("git for-each-ref --format='%(refname:short) %(subject)'").stdout
        self.assertEqual(refs, "linked more\nmain first\n")

    def count_worktrees(self):
        return len(self.prepare("git worktree list").stdout.splitlines())

    def test_a_run_removes_one_that_it_made(self):
        self.assert_undisturbed(self.run_sandboxed([], "set -e; git worktree add -q one; git worktree remove one"))
        self.assertEqual(self.count_worktrees(), 1)

    def test_a_later_run_needs_the_flag_that_the_summary_names(self):
        """Nothing tells it from one of the user's, whose .git a task could otherwise replace in two runs."""
        self.assert_undisturbed(self.run_sandboxed([], "set -e; git worktree add -q one; git worktree add -q two"))
        self.assert_undisturbed(self.run_sandboxed(["--unprotect", ".git"], "git worktree remove one"))
        self.assertIn("--unprotect .git", self.run_sandboxed([], "git worktree remove two").stderr)
        self.assertEqual(self.count_worktrees(), 2)


@only_on("landlock", "the bpf engine cannot read a file, so it refuses every change to .git/config")
@native
@one_cpu
class BranchSettingsTest(RepositoryTest):
    def setUp(self):
        super().setUp()
        self.prepare("""
            git init -q --bare .git/origin; git remote add origin "$PWD/.git/origin"
            git push -q origin main main:topic; git branch -q --track old origin/main
        """)  # fmt: skip

    @sampled
    def test_tracking_is_set_renamed_and_deleted(self):
        self.assert_same([], """
            git checkout -q topic; git switch -qc new; git push -qu origin new
            git branch -m new renamed; git branch -d old 2>&1
            git config --get-regexp '^branch'; stat -c %a .git/config; ls .git
        """, "branch.renamed.remote origin")  # fmt: skip

    def test_tracking_is_set_from_a_linked_worktree(self):
        self.prepare("git worktree add -q ../linked")
        self.assert_undisturbed(self.run_sandboxed([], "git checkout -q topic", cwd=self.home / "linked"))
        self.assertEqual(self.prepare("git config branch.topic.remote").stdout, "origin\n")

    def test_every_other_setting_is_refused(self):
        before = self.config.read_text()
        for arguments in (
            "core.pager planted", "alias.st '!planted'", "include.path ../planted", "remote.origin.url planted",
            "remote.new.url planted", "--unset core.bare", "--remove-section remote.origin",
            "--rename-section branch.old core", "branch.old.remote absent", "branch.old.remote ./planted",
            "branch.old.pushRemote 'ext::planted'", "branch.old.mergeOptions '-s planted'",
        ):  # fmt: skip
            with self.subTest(arguments):
                refused = self.run_sandboxed([], f"git config {arguments}")
                self.assertNotEqual(refused.returncode, 0, refused)
                self.assertIn("--unprotect .git/config", refused.stderr)
                self.assertEqual(self.config.read_text(), before)
                self.assertFalse(self.config.with_suffix(".lock").exists())
                self.prepare(f"git config {arguments}")
                self.assertNotEqual(self.config.read_text(), before)
            self.config.write_text(before)

    def test_a_setting_cannot_hide_in_a_branchs_section(self):
        before = self.config.read_text()
        script = "import os; open(L := '.git/config.lock', 'xb', 0).write(open('draft', 'rb').read()); os.rename(L, '.git/config')"
        install = lambda: self.run_sandboxed([], ["python3", "-Sc", script])
        for text in (
            '[branch "main"][core]pager = planted\n',
            '[branch "main"]\n\tmerge = a\r\n[core]\r\npager = planted\n',
            '[branch "main"]\n\tmerge = a # \\\n[core]\npager = planted\n',
            '[branch "main"]\n\tmerge = a\\\\\n[core]\npager = planted\n',
            '[branch "main"]\n\tmerge = "a\\""\n[core]\npager = planted\n',
            '[branch "a\\"]"] [core] pager = planted\n',
            '[branch "main"]\n\tmerge = a\0\n[core]\npager = planted\n',
            '[branch "main"]\n' + "\n" * (2 << 20) + "[core]\npager = planted\n",
        ):
            with self.subTest(text[:60]):
                self.write("draft", before + text)
                self.assertEqual(self.prepare("git config -f draft core.pager").stdout, "planted\n")
                self.assertIn("PermissionError: [Errno 13] Permission denied: '.git/config.lock' ->", install().stderr)
                self.assertEqual(self.config.read_text(), before)
        self.write("draft", before + BRANCH)
        self.assert_ok(install())
        self.assertEqual(self.config.read_text(), before + BRANCH)

    def test_the_task_keeps_no_way_into_what_was_let_through(self):
        def change_afterwards(probe):
            fd = probe.open(".git/config.lock", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644)
            probe.write(fd, wanted, len(wanted))
            probe.link(".git/config.lock", "alias")
            self.assert_errno(probe.rename(".git/config.lock", self.config), "ok")
            probe.write(fd, "# descriptor\n", 13)
            probe.put(f"/proc/self/fd/{fd}", "# reopened\n", os.O_WRONLY | os.O_APPEND)
            probe.put("alias", "# link\n", os.O_WRONLY | os.O_APPEND)
            probe.unlink("alias")
            return self.config.read_text()

        wanted = self.config.read_text() + BRANCH
        self.assertEqual(change_afterwards(self.inside()), wanted)
        self.assertEqual(change_afterwards(self.outside()), wanted + "# descriptor\n# reopened\n# link\n")

    def test_only_a_rename_of_a_file_is_let_through(self):
        harmless = self.write("harmless", self.config.read_text() + BRANCH)
        lock = self.workspace / ".git/config.lock"
        lock.symlink_to(harmless)
        self.give(lock)
        self.assert_refused(self.inside(), {
            "in place": lambda p: p.put(self.config, BRANCH, os.O_WRONLY | os.O_APPEND),
            "exchange": lambda p: p.exchange(harmless, self.config),
            "a symlink": lambda p: p.rename(lock, self.config),
            "removal": lambda p: p.unlink(self.config),
        })  # fmt: skip

    def test_the_users_own_restriction_has_no_exception(self):
        self.run_sandboxed(["--deny-write", ".git/config"], "git checkout -q topic")
        self.assertNotIn("topic", self.config.read_text())
        self.prepare("git branch -qu origin/topic")
        self.assertIn("topic", self.config.read_text())
