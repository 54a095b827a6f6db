"""The address that carries over is the one that git itself gives outside."""

import subprocess

from policy_support import PolicyTest

USUAL = "usual@example.com"
OTHER = "other@example.com"


def email(address):
    return f"[user]\n\temail = {address}\n"


class UserConfiguration(PolicyTest):
    def setUp(self):
        super().setUp()
        self.env["GIT_CONFIG_NOSYSTEM"] = "1"
        self.other = self.write(self.home / "other", email(OTHER))
        self.git("init", "-b", "team/a/topic")

    def git(self, *words, check=True):
        return subprocess.run(["git", *map(str, words)], check=check, cwd=self.cwd, env=self.env,
                              capture_output=True, text=True).stdout

    def assert_email(self, expected):
        outside = self.git("config", "user.email", check=False)
        self.assertEqual(outside, "" if expected is None else expected + "\n")
        self.assertEqual(self.check()["git_user_email"], expected)

    def include_if(self, condition):
        self.write(self.home / ".gitconfig",
                   f'{email(USUAL)}[includeIf "{condition}"]\n\tpath = other\n')

    def assert_conditions(self, prefix, true, false):
        for pattern in true + false:
            with self.subTest(prefix + pattern):
                self.include_if(prefix + pattern)
                self.assert_email(OTHER if pattern in true else USUAL)

    def test_gitdir(self):
        self.assert_conditions(
            "gitdir:",
            ["~/project/", "~/", "./project/", "./", "project/", "project/.git", "~/pro*/", "",
             "~/**/project/**", "~/[n-p]roj?ct/.git", "~/[!a][[:alpha:]]oject/", "/", "home/*/",
             f"{self.work}/.git", "~/***/.git", r"~/\\project/"],
            ["~/project", "~/project/.git/", "~/Project/", "roject/", "~/*", "~/pro**", "/*/.git",
             "./other/", "~/project?.git", "~/**ject", "~nobody-at-all/", "~/project/.git/**"])
        self.assert_conditions("gitdir/i:", ["~/PROJECT/", "Pro*/"], ["~/OTHER/"])
        self.assert_conditions("", [], ["", "GITDIR:~/", "unknown:x"])

    def test_gitdir_of_a_linked_worktree_is_in_the_main_one(self):
        self.git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "a")
        self.git("remote", "add", "origin", "https://example.com/corp/app")
        self.git("worktree", "add", "../linked")
        self.cwd = self.home / "linked"
        self.assert_conditions("gitdir:", ["~/project/", "worktrees/linked"], ["~/linked/"])
        self.assert_conditions("onbranch:", ["linked"], ["team/"])
        self.assert_conditions("hasconfig:remote.*.url:", ["https://*/corp/*"], ["*"])

    def test_gitdir_by_a_symlink_and_from_below(self):
        self.cwd = self.home / "short"
        self.cwd.symlink_to("project")
        self.env["PWD"] = str(self.cwd)
        self.assert_conditions("gitdir:", ["~/short/", "~/project/"], [])
        self.cwd = self.write("a/file").parent
        self.env["PWD"] = str(self.home / "short/a")
        self.assert_conditions("gitdir:", ["~/project/"], ["~/short/"])

    def test_a_repository_that_is_yet_to_be_made(self):
        self.cwd = self.write(self.home / "new/file").parent
        self.include_if("gitdir:~/new/")
        self.assertEqual(self.check()["git_user_email"], OTHER)
        self.git("init")
        self.assert_email(OTHER)

    def test_worktree(self):
        """Debian 12's git does not know this condition."""
        for pattern, expected in ("~/project", OTHER), ("~/", OTHER), ("~/project/", USUAL):
            self.include_if("worktree:" + pattern)
            self.assertEqual(self.check()["git_user_email"], expected)

    def test_onbranch(self):
        self.assert_conditions("onbranch:", ["team/", "team/a/topic", "**/topic", "*/*/t*", "**"],
                               ["team", "team/*", "topic", "*", "Team/", "team/a/topic/", ""])

    def test_hasconfig(self):
        self.git("remote", "add", "origin", "git@example.com:corp/app.git")
        self.git("config", "include.path", "more")
        self.write(".git/more", '[remote "up"]\nurl = https://example.com/up/app\n')
        self.assert_conditions(
            "hasconfig:remote.*.url:",
            ["git@example.com:corp/**", "git@example.com:*/**", "https://**", "**/up/**"],
            ["git@example.com:**", "git@example.com:corp/", "https://*", "*corp*", "GIT@*/*"])

    def test_the_files_and_their_order(self):
        self.assert_email(None)
        del self.env["GIT_CONFIG_NOSYSTEM"]
        self.env["GIT_CONFIG_SYSTEM"] = str(self.other)
        for value, expected in ("0", OTHER), ("Yes", None), ("", OTHER):
            self.env["GIT_CONFIG_NOSYSTEM"] = value
            self.assert_email(expected)
        for name, variable, value in [(".config/git/config", None, None),
                                      ("xdg/git/config", "XDG_CONFIG_HOME", "xdg"),
                                      (".gitconfig", None, None),
                                      ("global", "GIT_CONFIG_GLOBAL", "global")]:
            self.write(self.home / name, email(name))
            if variable:
                self.env[variable] = str(self.home / value)
            self.assert_email(name)
        for value in "/dev/null", "":
            self.env["GIT_CONFIG_GLOBAL"] = value
            self.assert_email(OTHER)
        self.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="User.Email", GIT_CONFIG_VALUE_0="e",
                        GIT_CONFIG_KEY_1="include.path", GIT_CONFIG_VALUE_1="~/global")
        self.assert_email("e")
        self.env["GIT_CONFIG_COUNT"] = "2"
        self.assert_email("global")

    def test_the_repository_includes_a_file_of_the_home(self):
        self.write(self.home / ".gitconfig", email(USUAL))
        for path in "~/other", self.other, "../../other":
            self.git("config", "include.path", path)
            self.assert_email(OTHER)

    def test_an_include_that_git_reads_differently_inside_gets_a_warning(self):
        include = "[include]\npath = ~/other\n"
        for text in include, include + email(USUAL), email(USUAL) + include + email(USUAL):
            self.write(".git/config", text)
            self.assertEqual(self.exec_warnings(), [])
        for text, expected in [(email(USUAL) + include, "repository's own user.email"),
                               (f"[include]\npath = {self.other}\n", "includes a closed file")]:
            self.write(".git/config", text)
            self.assertRegex(*self.exec_warnings(), f"{expected}.*add --read {self.other}")
            self.assertEqual(self.exec_warnings("--read", self.other), [])

    def test_files_as_people_save_them(self):
        for text, expected in [
            ("\ufeff[user]\r\n\temail = a@b\r\n", "a@b"),
            ("[USER] EMAIL=a@b ; note", "a@b"),
            ('[user]\nemail = \\\r\n   "a #"@b  # note\n', "a #@b"),
            ("[user]\nemail = a@b\nemail =\n", ""),
            ('[user]\nemail = a@b\n[user.x]\nemail = c\n[user ""]\nemail = d\n', "a@b"),
            ("[include]\r\npath = other\r\npath = missing\r\n", OTHER),
            ("[include]\npath = other\n[user]\nemail = a@b\n", "a@b"),
            ('[include "x"]\npath = other\n[includeIf]\npath = other\n', None),
            ("[include]\npath = :(optional)other\n", None),
        ]:
            with self.subTest(text):
                self.write(self.home / ".gitconfig", text)
                self.assert_email(expected)
