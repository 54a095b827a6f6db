"""What the broker judged is what it acts on, whatever the task swaps meanwhile.

The forbidden file lies inside the workspace, where Landlock allows everything, so only the broker stands in the way."""

import os
import textwrap

from enforcement import EnforcementTest
from harness import helper, native, only_if, only_on, sampled, slow
from setting import IN_GUEST

THROUGH_A_LINK = ("read", "write", "chmod", "times", "link")
ON_A_NAME = ("create", "mkdir", "unlink", "rename")
WITHOUT_A_DIRFD = ("truncate", "xattr")


@only_on("landlock", "the bpf engine judges the kernel's own objects, and test_files has its race")
@native
class BrokerRaceTest(EnforcementTest):
    # How often each race must be both allowed and refused.
    count = 30 if IN_GUEST else 150

    def setUp(self):
        super().setUp()
        self.mount_with_xattrs(self.workspace)
        self.trees_made = 0

    def make_tree(self, make_other):
        self.trees_made += 1
        top = self.workspace / str(self.trees_made)
        self.write(top / "a/file", "harmless")
        kept = self.write(top / "b/file", "Secret")
        (top / "to-b").symlink_to("b")
        make_other(top / "a/other", kept)
        self.give(top)
        for path in (kept, kept.parent):
            os.utime(path, (1000, 1000))
        return top

    def check(self, swap, actions, make_other=lambda other, kept: None):
        for action in actions:
            with self.subTest(action):
                top = self.make_tree(make_other)
                flags = ["-q", "--deny" if action == "read" else "--deny-write", "b", "--deny-write", "way/script"]
                result = self.assert_ok(self.run_sandboxed(flags, [helper("broker_race"), swap, action, self.count], cwd=top))
                allowed, refused, has_won = map(int, result.stdout.split())
                self.assertFalse(has_won, f"after {allowed} allowed and {refused} refused")
                self.assertGreaterEqual(min(allowed, refused), self.count)
                self.assertEqual({path.name: path.read_text() for path in (top / "b").iterdir()}, {"file": "Secret"})
                control = self.run_outside([helper("broker_race"), swap, action, 0], cwd=self.make_tree(make_other))
                self.assertEqual(self.assert_ok(control).stdout.split()[2], "1")

    @sampled
    def test_the_path_in_memory(self):
        self.check("path", THROUGH_A_LINK + ON_A_NAME + WITHOUT_A_DIRFD)

    def test_the_flags_of_openat2(self):
        self.check("flags", ["openat2"])

    def test_the_current_directory(self):
        self.check("cwd", THROUGH_A_LINK + ON_A_NAME + WITHOUT_A_DIRFD)

    def test_the_descriptor_of_the_directory(self):
        self.check("dirfd", THROUGH_A_LINK + ON_A_NAME)

    def test_the_descriptor_of_the_file(self):
        self.check("fd", THROUGH_A_LINK + WITHOUT_A_DIRFD + ("fchmod", "futimens", "fsetxattr"))

    def test_a_directory_on_the_way_becomes_a_symlink(self):
        self.check("directory", THROUGH_A_LINK + ON_A_NAME + WITHOUT_A_DIRFD)

    @sampled
    def test_the_file_becomes_a_symlink(self):
        self.check("name", THROUGH_A_LINK + WITHOUT_A_DIRFD, lambda other, kept: other.symlink_to(kept))

    def test_a_symlink_appears_where_a_file_is_to_be_made(self):
        self.check("new-symlink", ["write"])

    def test_the_file_becomes_a_hard_link_from_elsewhere(self):
        self.check("name", ["write", "truncate", "chmod"], lambda other, kept: other.hardlink_to(kept))

    def test_what_is_renamed_changes_its_type(self):
        # Both threads' calls go to the broker, so few of them overlap.
        self.count *= 10
        self.check("name", ["plant"], lambda other, kept: other.mkdir())
        self.check("name", ["plant"], lambda other, kept: other.symlink_to("a"))

    def test_gits_new_configuration_changes_while_it_is_checked(self):
        script = """
            import os, sys, threading
            old = open(".git/config").read()
            texts = [(old + new).ljust(len(old) + 50, "x").encode() for new in ('[branch "main"]\\n\\tdescription = ', "[core]\\n\\tpager = planted")]
            fd, count, results = os.open("/dev/null", os.O_WRONLY), int(sys.argv[1]), [0, 0]
            def keep_writing():
                while True:
                    for text in texts: os.pwrite(fd, text, 0)
            threading.Thread(target=keep_writing, daemon=True).start()
            sys.setswitchinterval(1e-5)
            while "planted" not in open(".git/config").read() and (not count or min(results) < count):
                os.dup2(lock := os.open(".git/config.lock", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644), fd)
                os.write(lock, texts[0])
                try:
                    if not count and os.pread(lock, 1 << 16, 0) != texts[0]: raise PermissionError
                    os.rename(".git/config.lock", ".git/config"); results[0] += 1
                except PermissionError:
                    os.unlink(".git/config.lock"); results[1] += 1
                os.close(lock)
            print(min(results) >= count > 0, flush=True); os._exit(0)
        """
        command = ["python3", "-Sc", textwrap.dedent(script)]
        self.assert_ok(self.run_outside("git init -qb main"))
        self.assertEqual(self.assert_ok(self.run_sandboxed(["-q"], [*command, self.count // 3])).stdout, "True\n")
        self.assertNotIn("planted", (self.workspace / ".git/config").read_text())
        self.assertEqual(self.assert_ok(self.run_outside([*command, 0])).stdout, "False\n")


@slow
@only_if(not IN_GUEST, "each takes minutes on an emulated processor")
class LongBrokerRaceTest(BrokerRaceTest):
    count = 2000
