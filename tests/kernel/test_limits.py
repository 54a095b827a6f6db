"""What docs/security.md says is no boundary."""

import os

from enforcement import EnforcementTest
from harness import SECRET, native, one_cpu


@native
@one_cpu
class StatedLimitTest(EnforcementTest):
    def test_hard_links_made_earlier_escape_a_directory_rule(self):
        os.link(self.key, self.workspace / "alias")
        self.assertEqual(self.inside(["--deny", self.key.parent]).get("alias"), SECRET)

    def test_stat_is_not_confined(self):
        self.assertEqual(self.run_sandboxed([], ["stat", "-c%s", self.key]).stdout, f"{len(SECRET)}\n")

    def test_an_allowed_destination_can_be_sent_the_workspace(self):
        server = self.collector(("127.0.0.1", 0))
        self.write("source", "private code")
        self.assert_ok(self.run_sandboxed(["--net", f"localhost:{server.port}"], f"cat source >/dev/tcp/127.0.0.1/{server.port}"))
        with server.socket.accept()[0] as connection:
            self.assertEqual(connection.recv(99), b"private code")

    def test_what_the_task_writes_is_not_made_safe(self):
        self.assert_ok(self.run_sandboxed([], f"echo 'cat {self.key}' >build.sh"))
        self.assertEqual(self.run_outside(["sh", "build.sh"]).stdout, SECRET)

    def test_git_outside_obeys_a_nested_repository(self):
        ran = self.scratch / "ran"
        self.assert_ok(self.run_outside("git init -q"))
        self.assert_ok(self.run_sandboxed([], f"""
            git init -q n && git -C n -c user.name=a -c user.email=a@example.com commit -qm x --allow-empty
            git add n && git -C n config core.fsmonitor 'touch {ran}; false'"""))  # fmt: skip
        self.run_sandboxed([], ["git", "diff"])
        self.assertFalse(ran.exists())
        self.run_outside(["git", "diff"])
        self.assertTrue(ran.exists())

    def test_a_pattern_does_not_follow_a_symlink(self):
        (self.workspace / ".env").symlink_to(self.write("settings", SECRET))
        self.assertEqual(self.inside(["--deny", "**/.env"]).get(".env"), SECRET)
