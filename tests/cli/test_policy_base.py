import os
import shlex
from pathlib import Path

from policy_support import PolicyTest


class Base(PolicyTest):
    def test_what_is_open(self):
        for question in [("write", "new/file"), ("exec", "/bin/sh"), ("read", "/etc/passwd"),
                         ("write", "/dev/null"), ("read", "/proc/self/environ"), ("write", "/tmp"),
                         ("write", f"/tmp/{self.root.name}-new/x"), ("read", "/")]:
            self.assert_allowed(*question)

    def test_each_remedy_works(self):
        os.link(self.write(self.root / "store"), self.work / "linked")
        for question in [("read", self.key), ("read", "~/.ssh"), ("write", "/usr/lib/a b"),
                         ("read", "/etc/shadow"), ("write", self.root / "theirs"),
                         ("write", ".mcp.json"), ("write", ".claude/settings.json"),
                         ("write", "linked"), ("connect", "Example.com"),
                         ("connect", "http://example.com/a?b"), ("connect", "localhost:5432"),
                         ("connect", "udp://[2001:db8::1]:53"), ("connect", "unix:@a"),
                         ("connect", "unix:db.sock")]:
            with self.subTest(question):
                self.assert_allowed(*question, *shlex.split(self.assert_denied(*question)))

    def test_no_flag_opens_these(self):
        self.policy("", "team.yaml")
        options = [*self.policy("extends: team.yaml\ncredentials: {k: {env: K, file: token}}"),
                   "--log", "run.jsonl", "--write", "/"]
        self.assert_allowed("write", "other", *options)
        for path in "p.yaml", "team.yaml", "run.jsonl", "/proc/sys/kernel/hostname", "/sys/fs":
            self.assertIsNone(self.assert_denied("write", path, *options))
        self.assertIsNone(self.assert_denied("read", "token", *options))

    def test_why_in_words(self):
        options = self.policy("network:\n  allow: '*.example.com'\n  deny: up.example.com")
        done = self.bpfsbx("why", *options, "connect", "up.example.com")
        self.assertEqual((done.returncode, done.stdout), (1, (
            "denied: connect up.example.com:443\n  rule: p.yaml:4 (network.deny)\n"
            "  to allow it: remove the rule at p.yaml:4\n")))
        self.assertIn('did you mean "read"', self.refused("raed", "x", command="why"))
        self.assertIn("options come first", self.refused("read", "x", "--json", command="why"))
        self.assertIn("many", self.refused("connect", "192.0.2.0/24", command="why"))

    def test_a_wide_workspace_must_be_asked_for(self):
        for self.cwd in self.home, self.root, "/tmp", "/":
            self.assertIn("-w DIR", self.refused())
            self.assertEqual(self.check("-w", ".")["workspace"], str(self.cwd))
        self.assertIn("cannot be found", self.refused("-w", self.root / "none"))

    def test_programs_on_the_search_path(self):
        tool = self.home / ".nvm/versions/node/v1"
        for path in "bin/node", "lib/x.js", "etc/npmrc":
            self.write(tool / path)
        (self.work / "bin").symlink_to(self.key.parent)
        self.env["PATH"] = f"{tool}/bin:{self.home}:{self.root}:/:/etc:../.ssh:{self.work}/bin"
        self.assert_allowed("exec", tool / "bin/node")
        self.assert_allowed("read", tool / "lib/x.js")
        for path in tool / "etc/npmrc", self.key, "/etc/shadow":
            self.assert_denied("read", path)

    def test_a_log_may_be_a_stream(self):
        self.assertEqual(self.check("--log", "/dev/stderr")["log"], "/dev/stderr")
        os.mkfifo(self.work / "fifo")
        self.assert_allowed("write", "fifo", "--log", "fifo")


class Symlinks(PolicyTest):
    def test_a_planted_link_grants_nothing(self):
        (self.work / "out").symlink_to(self.key.parent)
        for option in "--read", "--write":
            self.assertIn(f"write {self.key.parent}", self.refused(option, "./out"))
        self.assertIn("leads out", self.refused("--log", "out/log"))
        self.assertIn("leads out", self.refused("--net", "unix:out/socket"))
        self.assertIn("leads out", self.refused(*self.policy("credentials: {k: {env: K, file: out/x}}")))
        self.assert_denied("read", "out/id_ed25519")

    def test_in_a_granted_or_temporary_directory_too(self):
        (self.home / "out").mkdir()
        (self.home / "out/link").symlink_to(self.key)
        self.check("--read", "~/out/link")
        self.assertIn("leads out", self.refused("--read", "~/out/link", "--write", "~/out"))
        (self.root / "link").symlink_to("/usr")
        self.assertIn("leads out", self.refused("--read", self.root / "link"))

    def test_a_write_grants_root_is_anchored(self):
        targets = [rule["target"] for rule in self.check("--write=~/out", "--write=in")["rules"]]
        self.assertEqual([target for target in targets if "anchor" in target],
                         [f"{self.home}/out/.bpfsbx-anchor"])

    def test_a_dotfile_in_a_store(self):
        real = self.write(self.home / "store/vimrc")
        (self.home / ".vimrc").symlink_to("store/vimrc")
        options = [f"--read=~/{path}" for path in (".vimrc", "a/b", "a-b", "a", "a")]
        self.assertEqual(self.check(*options)["home_links"],
                         {".vimrc": str(real), "a": f"{self.home}/a", "a-b": f"{self.home}/a-b"})
        self.assert_allowed("read", "~/.vimrc", *options)
        self.assert_denied("read", "~/store", *options)

    def test_a_restriction_holds_at_the_real_object_and_fixes_the_way(self):
        (self.work / "current").symlink_to("v2")
        self.assertEqual(self.rules("files", "--deny", "current/key"),
                         [("fixed", f"{self.work}/current"), ("deny", f"{self.work}/v2/key")])

    def test_a_link_cannot_widen_an_exception(self):
        options = self.policy("files: {deny: {path: '**/*.pem', except: public}}")
        self.assert_allowed("read", "public/a.pem", *options)
        (self.work / "public").symlink_to(".")
        self.assert_denied("read", "public/a.pem", *options)

    def test_loops(self):
        (self.work / ".envrc").symlink_to(".envrc")
        self.check()
        self.assertIn("loop", self.refused("--read", ".envrc"))

    def test_a_workspace_behind_a_link(self):
        (self.root / "link").symlink_to(self.work)
        self.assertEqual(self.check("-w", self.root / "link")["workspace"], str(self.work))


class Profiles(PolicyTest):
    def test_toolchains_open_and_credentials_stay_closed(self):
        for profile, tool, secret in [
            ("node", ".nvm/versions/node/v1/bin/node", ".npmrc"),
            ("python", ".pyenv/versions/3/bin/python", ".config/pip/pip.conf"),
            ("rust", ".rustup/toolchains/stable/bin/rustc", ".cargo/credentials.toml"),
            ("go", "sdk/go1/bin/go", ".netrc"),
            ("java", ".sdkman/candidates/java/21/bin/java", ".m2/settings.xml"),
        ]:
            with self.subTest(profile):
                tool, secret = self.write(self.home / tool), self.write(self.home / secret)
                self.assert_denied("exec", tool)
                self.assert_allowed("exec", tool, "--profile", profile)
                self.assert_denied("write", tool, "--profile", profile)
                self.assert_denied("read", secret, "--profile", profile)
                self.assertEqual(self.check("--profile", profile)["warnings"], [])

    def test_a_toolchains_variable_is_followed_but_never_to_the_home(self):
        tool = self.write(self.root / "jdk/bin/java")
        self.env["JAVA_HOME"] = str(self.root / "jdk")
        self.assert_allowed("exec", tool, "--profile=java")
        self.env["JAVA_HOME"] = str(self.home)
        self.assert_denied("read", self.key, "--profile=java")

    def test_strict(self):
        for path in "a/.env", ".env.local", "tls/server.key":
            self.assert_allowed("read", path)
            self.assert_denied("read", path, "--profile=strict")
        for path in ".env.example", ".venv/lib/site-packages/cacert.pem", ".github/workflows/a":
            self.assert_allowed("read", path, "--profile=strict")
        self.assert_denied("write", ".github/workflows/a", "--profile=strict")

    def test_kept_directories_belong_to_one_workspace(self):
        def kept(*options):
            cache = dict(target.split("=", 1) for action, target in self.rules("env", *options)
                         if action == "set")["GOCACHE"]
            return self.check(*options)["home_path"], cache

        options = "--home=kept", "--profile=go", "--write=~"
        namesake = self.root / "project"
        namesake.mkdir()
        for own, theirs in zip(kept(*options), kept(*options, "-w", namesake)):
            self.assertFalse(Path(own).exists())
            self.assert_allowed("write", own + "/x", *options)
            self.assertIsNone(self.assert_denied("read", theirs + "/x", *options))
            self.assertIsNone(self.assert_denied("read", own + "/x", "--read=~"))
