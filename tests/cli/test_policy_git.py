"""The protections of repositories that real git made."""

import os
import subprocess

from policy_support import PolicyTest


class Git(PolicyTest):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        self.repository(self.work)

    def git(self, *words, cwd=None):
        subprocess.run(["git", "-c", "protocol.file.allow=always", *map(str, words)], check=True,
                       cwd=cwd or self.work, env=self.env, capture_output=True)

    def repository(self, path):
        self.git("init", path)
        self.git("commit", "--allow-empty", "-m", "first", cwd=path)
        return path

    def add_submodules(self):
        inner = self.repository(self.root / "inner")
        outer = self.repository(self.root / "outer")
        self.git("submodule", "add", inner, "inner", cwd=outer)
        self.git("commit", "-m", "inner", cwd=outer)
        self.git("submodule", "add", outer, "libs/outer")
        self.git("submodule", "update", "--init", "--recursive")

    def assert_protected(self, *paths):
        for path in paths:
            with self.subTest(path):
                flag, name = self.assert_denied("write", path).split()
                self.assertEqual(flag, "--unprotect")
                self.assert_allowed("write", path, flag, name)
                self.assert_allowed("write", path, flag, ".git")

    def assert_writable(self, *paths):
        for path in paths:
            self.assert_allowed("write", path)

    def test_the_workspace_is_the_repositorys_top_but_never_the_home(self):
        self.cwd = self.write("packages/a/file").parent
        self.assertEqual(self.check()["workspace"], str(self.work))
        self.repository(self.home)
        self.cwd = self.write(self.home / "notes/file").parent
        self.assertEqual(self.check()["workspace"], str(self.cwd))
        self.assert_writable(".git", ".git/config", ".git/hooks/x")

    def test_a_link_in_a_repository_is_no_way_to_another_workspace(self):
        (self.work / "sub").symlink_to(self.key.parent)
        self.assertIn("leads out", self.refused("-w", "sub"))

    def test_hooks_configuration_and_pointers(self):
        self.assert_protected(".git/hooks/pre-commit", ".git/config", ".git/config.worktree",
                              ".git/commondir", ".git/modules/new", "HEAD")
        self.assert_writable(".git/index", ".git/HEAD", ".git/objects/ab", ".git/worktrees/new")

    def test_what_the_configuration_points_at(self):
        self.git("config", "include.path", "../team.gitconfig")
        self.write("team.gitconfig", "[core]\nhooksPath = .husky/_\n")
        self.git("config", "--global", "core.hooksPath", "githooks")
        (self.work / ".git/hooks").mkdir(exist_ok=True)
        (self.work / ".git/hooks/pre-push").symlink_to("../../scripts/pre-push")
        self.assert_protected("team.gitconfig", ".husky/_/h", ".husky/pre-commit", "githooks/x",
                              "scripts/pre-push")
        self.assert_writable("scripts/other")

    def test_a_program_among_installed_dependencies_is_named_but_stays_writable(self):
        self.cwd = self.repository(self.home / "venv/app")
        self.write(self.cwd / "pyvenv.cfg")
        self.git("config", "filter.a.clean", f'"{self.cwd}/.venv/bin/python3" -m strip', cwd=self.cwd)
        self.git("config", "merge.b.driver", "node_modules/.bin/merge %A", cwd=self.cwd)
        self.git("config", "merge.c.driver", "node_modules/../bin/merge %A", cwd=self.cwd)
        self.git("config", "merge.d.driver", "bin/other %A", cwd=self.cwd)
        self.assert_writable(".venv/bin/python3", "node_modules/.bin/merge")
        self.assert_protected("bin/merge", "bin/other")
        first, second = self.check()["warnings"]
        self.assertIn(".venv/bin/python3, which stays writable", first)
        self.assertIn(".bin/merge, which stays writable", second)

    def test_submodules(self):
        self.add_submodules()
        outer = ".git/modules/libs/outer"
        self.assert_protected(f"{outer}/config", f"{outer}/modules/inner/hooks/x",
                              f"{outer}/modules/new", ".git/modules/libs/new", "libs/outer/.git",
                              "libs/outer/inner/.git")
        self.assert_writable(f"{outer}/index", "libs/outer/inner/file")
        (self.work / outer / "HEAD").unlink()
        self.write(".gitmodules")
        self.assert_protected(f"{outer}/config", "libs/outer/.git")

    def test_a_submodule_that_is_not_checked_out(self):
        self.add_submodules()
        self.git("commit", "-m", "outer")
        self.cwd = self.home / "clone"
        self.git("clone", self.work, self.cwd)
        self.assert_protected("libs/outer/.git")

    def test_a_submodule_as_the_workspace(self):
        self.add_submodules()
        self.cwd = self.work / "libs/outer"
        gitdir = self.work / ".git/modules/libs/outer"
        self.assert_writable(gitdir / "index")
        self.assert_protected(".git", gitdir / "config", gitdir / "hooks/x")
        self.assert_denied("read", self.work / ".git/config")

    def test_linked_worktrees(self):
        self.git("worktree", "add", "trees/in")
        self.git("worktree", "add", "../linked")
        common = self.work / ".git"
        own = common / "worktrees/linked"
        self.assert_protected("trees/in/.git", own / "commondir", own / "gitdir",
                              own / "config.worktree")
        self.cwd = self.home / "linked"
        self.assert_writable(own / "index.lock", common / "objects/ab/c", common / "refs/heads/x",
                             common / "logs/refs/x", common / "packed-refs.lock")
        self.assert_allowed("read", common / "config")
        self.assert_protected(".git", own / "commondir", common / "config", common / "hooks/x")
        for path in common / "HEAD", common / "worktrees/in/HEAD", self.work / "file":
            self.assert_denied("write", path)

    def test_a_forged_pointer_grants_nothing(self):
        self.git("worktree", "add", "../linked")
        common = self.work / ".git"
        self.cwd = self.home / "other"
        fake = self.cwd / "worktrees/fake"
        for name, text in ("HEAD", "ref: x"), ("commondir", common), ("gitdir", self.cwd / ".git"):
            self.write(fake / name, f"{text}\n")
        for target in common, common / "worktrees/linked", fake, self.key.parent:
            self.write(self.cwd / ".git", f"gitdir: {target}\n")
            for path in common / "config", common / "objects", target / "x", self.key:
                if self.cwd not in path.parents:
                    self.assert_denied("read", path)

    def test_hostile_files_neither_block_nor_pass(self):
        os.mkfifo(self.work / ".gitmodules")
        self.assert_protected(".git/config")
        self.write(".git/config", "[include]\npath = config\npath = ./config\n")
        self.assertIn("too many", self.refused())

    def test_the_users_identity_carries_over(self):
        self.git("config", "--global", "includeIf.gitdir:~/project/.path", "work.gitconfig")
        self.git("config", "--global", "includeIf.gitdir:~/other/.path", "other.gitconfig")
        self.write(self.home / "work.gitconfig", "[user]\nemail = work@example.com\n")
        self.write(self.home / "other.gitconfig", "[user]\nemail = other@example.com\n")
        result = self.check()
        self.assertEqual((result["git_user_name"], result["git_user_email"]),
                         ("Dev", "work@example.com"))
        self.assertIsNone(self.check("--read", "~/.gitconfig")["git_user_name"])

    def test_a_git_directory_with_nothing_in_it_is_no_repository(self):
        self.cwd = self.work / "pkg/app"
        (self.cwd / ".git").mkdir(parents=True)
        self.assertEqual(self.check()["workspace"], str(self.work))
        (self.work / ".git/HEAD").unlink()
        self.assertEqual(self.check()["workspace"], str(self.work))

    def test_no_repository_can_be_made_on_the_way_to_the_top(self):
        self.cwd = self.write("pkg/app/file").parent
        self.assert_protected(".git", "../.git")
        self.assert_writable("below/.git", "../other/.git")

    def test_a_nested_repository_needs_w_for_a_files_relative_restriction(self):
        relative = self.write("p.yaml", "version: 1\nfiles: {deny: pkg/app/secret}\n")
        absolute = self.write("q.yaml", "version: 1\nfiles: {deny: ~/secret, read: docs}\n")
        self.cwd = self.repository(self.work / "pkg/app")
        self.assertIn(f"-w {self.work} or -w {self.cwd}", self.refused("-p", relative))
        self.assert_denied("read", "secret", "-p", relative, "-w", self.work)
        self.assertEqual(self.check("-p", absolute, "--deny", "x")["workspace"], str(self.cwd))

    def test_submodules_and_linked_worktrees_need_no_w(self):
        policy = self.write("p.yaml", "version: 1\nfiles: {deny: secret}\n")
        self.add_submodules()
        self.git("worktree", "add", "trees/in")
        self.repository(self.home)
        for name in ".", "libs/outer", "libs/outer/inner", "trees/in":
            self.cwd = self.work / name
            self.assertEqual(self.check("-p", policy)["workspace"], str(self.cwd))
        for gitdir in "modules/libs/outer", "worktrees/in":
            self.cwd = self.write("pkg/.git", f"gitdir: ../.git/{gitdir}\n").parent
            self.assertIn("write -w", self.refused("-p", policy))

    def test_the_file_system_monitor(self):
        self.git("config", "core.fsmonitor", "true")
        self.assert_writable("true", "tools/watch")
        self.git("config", "core.fsmonitor", "sh 'tools/watch' ./")
        self.assert_protected("tools/watch")
        self.assert_writable("tools/other")

    def test_hooks_from_every_level(self):
        self.git("config", "hook.lint.command", "scripts/lint --fix src/main.c")
        self.git("config", "core.hooksPath", ":(optional).githooks")
        for variable in "GLOBAL", "SYSTEM":
            path = self.write(self.home / variable, f"[core]\nhooksPath = {variable}\n")
            self.env[f"GIT_CONFIG_{variable}"] = str(path)
        self.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="core.hooksPath",
                        GIT_CONFIG_VALUE_0="COUNT")
        self.write(self.home / ".gitconfig", '[includeIf "onbranch:later"]\npath = later\n')
        self.write(self.home / "later", "[hook.old]\ncommand = ~/project/tools/later\n")
        self.assert_protected("scripts/lint", ".githooks/x", ":(optional).githooks/x", "GLOBAL/x",
                              "SYSTEM/x", "COUNT/x", "tools/later")
        self.assert_writable("scripts/other", "src/main.c")

    def test_relative_hooks_start_at_each_linked_worktree(self):
        self.git("config", "core.hooksPath", ".githooks")
        self.git("worktree", "add", "trees/in")
        self.assert_protected(".githooks/x", "trees/in/.githooks/x")

    def protected_by(self, key, value):
        """The paths that one of the user's settings adds to the protections."""
        def targets():
            return {os.path.relpath(rule["target"], self.work) for rule in self.check()["rules"]
                    if rule["section"] == "files" and rule["action"] == "deny-write"}
        before = targets()
        self.git("config", "--global", key, value)
        after = targets()
        self.git("config", "--global", "--unset", key)
        return after - before

    def test_settings_that_name_a_program(self):
        self.write("bin/x")
        for key, value in [
            ("filter.a.clean", "bin/x %f"), ("filter.a.process", "bin/x"),
            ("diff.a.textconv", "bin/x"), ("merge.a.driver", "bin/x %O %A %B"),
            ("core.sshCommand", "ssh -i keys/id -F bin/x"), ("pager.log", "bin/x | less"),
            ("alias.a", "!bin/x"), ("credential.helper", "!bin/x"), ("gpg.ssh.program", "bin/x"),
            ("credential.https://example.com.helper", f"{self.work}/bin/x --file a/b"),
        ]:
            with self.subTest(key):
                self.assertEqual(self.protected_by(key, value), {"bin/x"})
        for key, value in [("alias.a", "log bin/x"), ("alias.a", "!./configure"),
                           ("credential.helper", "store --file bin/x"), ("user.name", "bin/x")]:
            with self.subTest(value):
                self.assertEqual(self.protected_by(key, value), set())

    def test_a_commands_scripts_are_protected_and_its_data_is_not(self):
        self.write("check")
        for command, *scripts in [
            ("'my tools/a' x/y && my\\ tools/b; ./c|./d", "my tools/a", "my tools/b", "c", "d"),
            ("A=b/c /usr/bin/env python3.11 -u lint.py src/a.py", "lint.py"),
            ("sh check", "check"),
            ("bash -ec 'cd tools && exec ./a' x/y", "tools/a"),
            ('"$(git rev-parse --show-toplevel)/a/b" "$@"', "a/b"),
            ("$(git rev-parse --show-toplevel)/a/b; $HOME/project/c", "a/b", "c"),
            ("f() { if ! timeout 5 ./a; then . lib/b; fi; }; f", "a", "lib/b"),
            ("uv run python tools/a.py; npx tsx b.ts; awk -f c.awk d/e", "tools/a.py", "b.ts", "c.awk"),
            ("sed s/a/b/ src/a > out/b 2>&1 < in/c",),
            ("python3 -m pytest tests/a.py; perl -pe s/a/b/; bun test; grep sh README.md",),
            ("$TOOLS/a; $(dirname x)/b; ./",),
        ]:
            with self.subTest(command):
                self.assertEqual(self.protected_by("hook.a.command", command), set(scripts))

    def test_the_users_configuration_lies_in_the_workspace(self):
        self.cwd = self.write(self.home / "dotfiles/git", "[include]\npath = dotfiles/more\n").parent
        self.write(self.cwd / "more", "[core]\npager = ~/dotfiles/bin/page\n")
        (self.home / ".gitconfig").unlink()
        (self.home / ".gitconfig").symlink_to("dotfiles/git")
        self.env["GIT_CONFIG_GLOBAL"] = str(self.cwd / "global")
        self.assert_protected("git", "more", "bin/page", "global")
        self.assert_writable("bashrc", "bin/other")

    def test_a_configuration_too_large_to_search_is_refused(self):
        self.write("big", "#" * (1 << 20))
        for text in ("[include]\n" + "path = ../big\n" * 10000, "[a]\n" + "b\n" * 100001,
                     "[alias]\na = !" + "b|" * (1 << 20)):
            self.write(".git/config", text)
            self.assertIn("too many", self.refused())
