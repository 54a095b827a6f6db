"""The boundary around files: grants, restrictions, and the ways round them that must fail."""

import os
import shutil
import stat
import struct
from pathlib import Path

from enforcement import EnforcementTest, snapshot
from harness import ENGINE, IN_GUEST, IS_LOGGED, SECRET, drop_caches, each_kernel, guest_only, helper, native, one_cpu, only_if, sampled, slow_on
from probe import AT_FDCWD

FS_IOC_SETFLAGS = 0x40086602
# ext4 refuses to drop its flag for extents, and tmpfs to take it.
NO_DUMP = 0x80040 if IN_GUEST else 0x40
AT_SYMLINK_FOLLOW = 0x400
TIMES = struct.pack("4q", 1, 0, 1, 0)
# Owner, user 7, group, mask and others.
ACL = struct.pack("I", 2) + b"".join(
    struct.pack("HHi", tag, 6, uid) for tag, uid in ((1, -1), (2, 7), (4, -1), (16, -1), (32, -1))
)


def by_descriptor(probe, path):
    return f"/proc/self/fd/{probe.open(path, os.O_PATH)}"


@native
@one_cpu
@each_kernel
class BoundaryTest(EnforcementTest):
    @sampled
    def test_no_path_leads_to_the_key(self):
        (self.workspace / "link").symlink_to(self.key)
        (self.workspace / "folder").symlink_to(self.key.parent)
        inside = self.inside()
        self.assert_refused(inside, {
            "access mode 3": lambda p: p.open(self.key, 3),
            "watching": lambda p: p.inotify_add_watch(p.inotify_init(), self.key.parent, 0xFFF),
            "plain": lambda p: p.get(self.key),
            "dot dot": lambda p: p.get("../.ssh/id_ed25519"),
            "symlink": lambda p: p.get("link"),
            "symlinked folder": lambda p: p.get("folder/id_ed25519"),
            "descriptor": lambda p: p.get(by_descriptor(p, self.key)),
            "own root": lambda p: p.get(f"/proc/self/root{self.key}"),
            "own cwd": lambda p: p.get("/proc/self/cwd/../.ssh/id_ed25519"),
            "listing": lambda p: p.open(self.key.parent, os.O_RDONLY),
            "moving": lambda p: p.rename(self.key, "moved"),
        })  # fmt: skip
        result = self.end(inside)
        self.assert_logged(result, verdict="deny", op="read", target=self.key, rule="default",
                           comm="probe", uid=self.user.uid)  # fmt: skip
        self.assertEqual(f"--read {self.key}" in result.stderr, IS_LOGGED, result)

    def test_programs_outside_the_grants_do_not_run(self):
        program = self.write(self.scratch / "true", open("/bin/true", "rb").read(), mode=0o755)
        self.assert_ok(self.run_outside([program]))
        result = self.run_sandboxed([], [program])
        self.assertEqual(result.returncode, 126, result)
        self.assert_logged(result, op="exec", target=program)
        self.assert_ok(self.run_sandboxed(["--read", program], [program]))

    @sampled
    def test_a_read_grant_allows_no_change(self):
        top = self.mount_with_xattrs()
        file = self.write(top / "file", "original")
        os.setxattr(file, "user.old", b"1")
        self.mkdir(top / "empty")
        inside = self.inside(["--read", top])
        self.assertEqual(inside.get(file), "original")
        self.assertEqual(inside.getxattr(file, "user.old", bytes(8), 8), 1)
        self.assert_refused(inside, {
            "write": lambda p: p.put(file, flags=os.O_WRONLY),
            "read-only truncation": lambda p: p.open(file, os.O_RDONLY | os.O_TRUNC),
            "truncate": lambda p: p.truncate(file, 1),
            "reopening": lambda p: p.put(f"/proc/self/fd/{p.open(file, os.O_RDONLY)}"),
            "chmod": lambda p: p.chmod(file, 0o666),
            "fchmod": lambda p: p.fchmod(p.open(file, os.O_RDONLY), 0o640),
            "chown": lambda p: p.chown(file, -1, self.user.uid),
            "times": lambda p: p.utimensat(AT_FDCWD, file, TIMES, 0),
            "touch": lambda p: p.utimensat(AT_FDCWD, file, 0, 0),
            "set xattr": lambda p: p.setxattr(file, "user.new", "1", 1, 0),
            "remove xattr": lambda p: p.removexattr(file, "user.old"),
            "set ACL": lambda p: p.setxattr(file, "system.posix_acl_access", ACL, len(ACL), 0),
            "remove ACL": lambda p: p.removexattr(file, "system.posix_acl_access"),
            "chattr": lambda p: p.ioctl(p.open(top / "empty", 0), FS_IOC_SETFLAGS, struct.pack("Q", NO_DUMP)),
            "create": lambda p: p.put(top / "new"),
            "create to read": lambda p: p.open(top / "new2", os.O_RDONLY | os.O_CREAT, 0o644),
            "unnamed file": lambda p: p.open(top, os.O_TMPFILE | os.O_WRONLY, 0o644),
            "mkdir": lambda p: p.mkdir(top / "folder", 0o755),
            "symlink": lambda p: p.symlink("x", top / "symlink"),
            "fifo": lambda p: p.mknod(top / "fifo", stat.S_IFIFO | 0o644, 0),
            "rmdir": lambda p: p.rmdir(top / "empty"),
            "rename": lambda p: p.rename(file, top / "renamed"),
        })  # fmt: skip
        self.assert_refused(inside, {"unlink": lambda p: p.unlink(top / "renamed")})
        result = self.end(inside)
        for op in ("write", "attr", "rename"):
            self.assert_logged(result, verdict="deny", op=op, target=file)
        self.assert_logged(result, op="create", target=top / "new")
        self.assert_logged(result, op="remove", target=top / "empty")

    def test_attributes_of_a_closed_file_are_closed(self):
        file = self.write(self.mount_with_xattrs() / "file")
        os.setxattr(file, "user.note", SECRET.encode())
        self.assert_refused(self.inside(), {"get": lambda p: p.getxattr(file, "user.note", bytes(64), 64)})

    def test_a_link_gains_nothing(self):
        readable = self.write(self.home / "notes/file", "original")
        inside = self.inside(["--read", readable.parent])
        self.assert_refused(inside, {
            "a closed file": lambda p: p.link(self.key, "copy"),
            "by name": lambda p: p.link(readable, "one"),
            "by descriptor": lambda p: p.linkat(AT_FDCWD, by_descriptor(p, readable), AT_FDCWD, "two", AT_SYMLINK_FOLLOW),
        }, "EXDEV")  # fmt: skip

    def test_devices_are_closed_but_for_the_harmless(self):
        planted, other = self.workspace / "zero", "/dev/made-up"
        for path in (planted, other):
            os.mknod(path, stat.S_IFCHR, os.makedev(1, 5))
            os.chmod(path, 0o666)
        self.addCleanup(os.unlink, other)
        inside = self.inside(["--read", "/"])
        self.assert_allowed(inside, {
            name: lambda p, name=name: p.open(f"/dev/{name}", os.O_RDWR)
            for name in ("null", "zero", "full", "random", "urandom", "ptmx")
        })  # fmt: skip
        self.assert_refused(inside, {
            "in the workspace": lambda p: p.get(planted),
            "under a wide grant": lambda p: p.open(other, os.O_WRONLY),
        })  # fmt: skip
        self.assertGreaterEqual(self.inside(["--write", other]).open(other, os.O_WRONLY), 0)

    def test_a_file_saved_by_rename_keeps_its_rules(self):
        granted = self.write(self.home / "settings", "old")
        denied = self.write("token", "old")
        flags = ["--read", granted, "--deny", denied]
        inside = self.inside(flags)
        for path in (granted, denied):
            self.write(f"{path}.new", "new").rename(path)
        self.assertEqual(inside.get(granted), "new")
        self.assert_refused(inside, {"denied": lambda p: p.get(denied)})
        for path, status in ((granted, 0), (denied, 1)):
            why = self.run_outside(["bpfsbx", "why", *flags, "read", path])
            self.assertEqual(why.returncode, status, why)

    def test_a_granted_directory_may_be_replaced_or_appear(self):
        self.write(self.scratch / "a/sdk/file", "old")
        inside = self.inside(["--read", self.scratch / "a/sdk", "--write", self.scratch / "out"])
        shutil.rmtree(self.scratch / "a")
        self.assertEqual(inside.get(self.write(self.scratch / "a/sdk/file", "new")), "new")
        self.assert_allowed(inside, {
            "mkdir": lambda p: p.mkdir(self.scratch / "out", 0o755),
            "write": lambda p: p.put(self.scratch / "out/file"),
        })  # fmt: skip
        beside = self.write(self.scratch / "a/beside")
        self.assert_refused(inside, {"beside it": lambda p: p.get(beside)})

    def test_a_granted_dotfile_may_be_a_symlink_into_a_store(self):
        (self.home / ".toolrc").symlink_to(self.write(self.home / "dotfiles/toolrc", "setting"))
        result = self.run_sandboxed(["--read", self.home / ".toolrc"], "cat ~/.toolrc")
        self.assertEqual((result.stdout, result.denials), ("setting", []), result)

    def test_a_planted_symlink_grants_nothing(self):
        (self.workspace / "out").symlink_to(self.key.parent)
        result = self.run_sandboxed(["--write", "./out"], ["cat", self.key])
        self.assertEqual((result.returncode, result.stdout), (125, ""), result)
        self.assertIn(str(self.key.parent), result.stderr)

    def test_nothing_appears_in_the_workspace_or_the_hosts_mounts(self):
        self.write(".git/HEAD", "ref: refs/heads/main\n")
        self.write("token", SECRET)
        self.as_root("mount --make-rshared /")
        self.addCleanup(self.as_root, "mount --make-rprivate /")
        before = snapshot(self.home), Path("/proc/self/mountinfo").read_text()
        inside = self.inside(["--deny-write", "token"])
        self.assertEqual((snapshot(self.home), Path("/proc/self/mountinfo").read_text()), before)
        self.assert_refused(inside, {"write": lambda p: p.put("token")})

    @only_if(IS_LOGGED, "gap unbrokered-reads")
    def test_only_what_anyone_may_read_is_open_in_etc(self):
        early, late = Path("/etc/made-up-early"), Path("/etc/made-up-late")
        self.addCleanup(self.write(early, SECRET, mode=0o600).unlink)
        inside = self.inside()
        self.addCleanup(self.write(late, SECRET, mode=0o600).unlink)
        self.assert_allowed(inside, {"public": lambda p: p.get("/etc/passwd")})
        self.assert_refused(inside, {path.name: lambda p, path=path: p.get(path) for path in (early, late)})

    def test_depth(self):
        inside = self.inside(["--deny", "**/.env"])
        script = "import os\nfor _ in range({}): os.mkdir('d'); os.chdir('d')\nopen('f', 'w'); open('.env', 'w')"
        self.assert_ok(self.run_outside(["python3", "-Sc", script.format(2300)]))
        self.addCleanup(self.as_root, ["rm", "-rf", self.workspace / "d"])
        control = self.outside()
        for probe in (inside, control):
            self.assertEqual([probe.chdir("d/" * 1023), probe.chdir("d/" * 1024)], [0, 0])
        self.assert_allowed(inside, {"2,048 levels down": lambda p: p.put("file")})
        self.assert_errno(inside.put(".env"), "EACCES")
        self.assert_errno(inside.get("d/" * 253 + ".env"), "EACCES")
        if ENGINE == "bpf":
            self.assert_errno(inside.get("d/" * 253 + "f"), "EACCES", "too deep to judge")
        self.assertEqual([control.put(".env"), control.get("d/" * 253 + "f")], [7, ""])


@native
@slow_on("landlock")
class BoundaryRaceTest(EnforcementTest):
    def test_no_race_reaches_a_secret(self):
        self.write("vault/.env", SECRET)
        self.write("open/.env.sample", "harmless")
        # An emulated processor is slow to switch to the broker and back.
        wanted = 5000 if IN_GUEST and ENGINE == "landlock" else 100000
        command = [helper("race"), self.key, SECRET]
        result = self.assert_ok(self.run_sandboxed(["--deny", "**/.env", "-q", "--log", "/dev/null"], [*command, wanted], timeout=600))
        tries, harmless, secrets = map(int, result.stdout.split())
        self.assertEqual((tries, secrets), (wanted, 0))
        self.assertGreater(harmless, 0)
        self.assertGreater(int(self.run_outside([*command, "2000"]).stdout.split()[2]), 0)


@guest_only
class RootsBoundaryTest(BoundaryTest):
    """Root's launcher needs no helper."""

    by_root = True
    each_kernel = False


@native
@one_cpu
@each_kernel
class RestrictionTest(EnforcementTest):
    @sampled
    def test_a_pattern_holds_for_what_appears_later(self):
        policy = self.write_policy({"files": {"deny": ["**/.env", "**/*.key", "./id_*"]}})
        inside = self.inside(["-p", policy])
        long_name = "n" * 200 + ".key"
        names = ["sub/.env", "a/b/c/.env/inner", "x/server.key", f"x/{long_name}", "id_rsa", ".key"]
        for name in [*names, "sub/.env.sample", "sub/id_rsa", "x/key"]:
            self.write(name, SECRET)
        self.assert_refused(inside, {name: lambda p, name=name: p.get(name) for name in names})
        for name in ("sub/.env.sample", "sub/id_rsa", "x/key"):
            self.assertEqual(inside.get(name), SECRET)
        self.assert_refused(inside, {"making one": lambda p: p.put(".env")})
        result = self.end(inside)
        self.assertRegex(result.denials[0]["rule"], f"^{policy}:[0-9]+$")

    def test_a_path_holds_when_its_parts_are_made_or_replaced(self):
        inside = self.inside(["--deny", "config/prod/key"])
        for _ in range(2):
            self.write("staging/key", SECRET)
            self.write("staging/other", "fine")
            shutil.rmtree(self.workspace / "config", ignore_errors=True)
            (self.workspace / "staging").rename(self.mkdir("config") / "prod")
            self.assert_refused(inside, {"key": lambda p: p.get("config/prod/key")})
            self.assertEqual(inside.get("config/prod/other"), "fine")

    def test_nothing_is_planted_on_the_way_to_a_restriction(self):
        self.write("mine/prod/script")
        inside = self.inside(["--deny-write", "one/prod/script", "--deny-write", "two/prod/script"])
        self.assert_refused(inside, {"symlink": lambda p: p.symlink("mine", "one")})
        self.assert_refused(inside, {"move": lambda p: p.rename("mine", "two")}, "EXDEV")

    def test_moving_sheds_no_restriction(self):
        for name in ("a/b/secret", "c/d/secret", "e/secret", "loose/.env", "f/secret", "spare/x"):
            self.write(name, SECRET)
        out = self.mkdir(self.home / "out")
        denied = [f"--deny={name}/secret" for name in ("a/b", "c/d", "e", "f")]
        inside = self.inside([*denied, "--deny", "**/.env", "--write", out])
        self.assert_allowed(inside, {"within the pattern's reach": lambda p: p.rename("loose", "kept")})
        self.assert_refused(inside, {
            "after the move": lambda p: p.get("kept/.env"),
            "link": lambda p: p.link("e/secret", "linked"),
            "the file": lambda p: p.rename("e/secret", "plain"),
        })  # fmt: skip
        self.assert_refused(inside, {
            "its directory": lambda p: p.rename("a/b", "b"),
            "further up": lambda p: p.rename("c", "z"),
            "exchange": lambda p: p.exchange("spare", "f"),
            "out of the pattern's reach": lambda p: p.rename("kept", out / "kept"),
        }, "EXDEV")  # fmt: skip

    def test_except_lifts_one_rule_and_grants_nothing(self):
        rules = [{"path": "**/*.pem", "except": ["**/node_modules", str(self.scratch)]}, "**/.env"]
        for name in ("own.pem", "node_modules/a/test.pem", "node_modules/a/.env", "keys/x.pem"):
            self.write(name, SECRET)
        elsewhere = self.write(self.scratch / "x.pem")
        inside = self.inside(["-p", self.write_policy({"files": {"deny": rules}})])
        self.assertEqual(inside.get("node_modules/a/test.pem"), SECRET)
        self.assert_allowed(inside, {"moving within": lambda p: p.rename("node_modules/a", "node_modules/b")})
        self.assert_refused(inside, {
            "the rule": lambda p: p.get("own.pem"),
            "another rule": lambda p: p.get("node_modules/b/.env"),
            "no grant": lambda p: p.get(elsewhere),
        })  # fmt: skip
        self.assert_refused(inside, {"moving in": lambda p: p.rename("keys", "node_modules/keys")}, "EXDEV")

    def test_a_restriction_beats_a_deeper_grant(self):
        file = self.write(self.scratch / "a/b/c/file", "text")
        for flag, action in (("--deny", lambda p: p.get(file)), ("--deny-write", lambda p: p.put(file))):
            inside = self.inside([flag, self.scratch / "a", "--write", file.parent])
            self.assert_refused(inside, {flag: action})

    def test_a_denied_object_is_denied_under_its_other_names(self):
        secret = self.write(self.scratch / "vault/secret", SECRET)
        self.mount_bind(secret.parent, "mounted")
        os.link(self.key, self.workspace / "alias")
        inside = self.inside(["--deny", secret.parent, "--deny", self.key])
        self.assert_refused(inside, {"bind": lambda p: p.get("mounted/secret"), "link": lambda p: p.get("alias")})

    def test_so_is_one_below_a_directory_that_is_mounted_twice(self):
        secret = self.write(self.scratch / "top/vault/secret", SECRET)
        self.write(self.scratch / "top/beside", "fine")
        self.mount_bind(self.scratch / "top", "a/mounted")
        inside = self.inside(["--deny", secret.parent])
        self.assertEqual(inside.get("a/mounted/beside"), "fine")
        self.assert_refused(inside, {"read": lambda p: p.get("a/mounted/vault/secret")})
        self.assert_errno(inside.rename("a", "b"), "EXDEV")


@native
@one_cpu
@each_kernel
class FileSystemTest(EnforcementTest):
    def check(self, workspace, neighbour):
        """The neighbour is on the same file system, or looks like it to stat."""
        for top in (workspace, neighbour):
            for name in ("src/file", "src/.env", "fixed/file"):
                if not (top / name).exists():
                    self.write(top / name, "text")
        inside = self.inside(["-w", workspace, "--deny", "**/.env", "--deny-write", "fixed"], cwd=workspace)
        outside = self.outside(cwd=workspace)
        for turn in ("warm", "cold"):
            if turn == "cold":
                drop_caches()
            self.assert_allowed(inside, {
                "read": lambda p: p.get("fixed/file"),
                "list": lambda p: p.with_open("src", os.O_RDONLY, lambda fd: 0),
                "times": lambda p: p.utimensat(AT_FDCWD, "src/file", TIMES, 0),
                "write": lambda p: p.put("src/file"),
                "chmod": lambda p: p.chmod("src/file", 0o600),
                "mkdir": lambda p: p.mkdir(turn, 0o755),
                "link": lambda p: p.link("src/file", f"{turn}/link"),
                "write linked": lambda p: p.put(f"{turn}/link"),
                "rename": lambda p: p.rename(turn, f"src/{turn}"),
                "remove": lambda p: p.unlink(f"src/{turn}/link"),
            })  # fmt: skip
            self.assert_refused(inside, {
                "pattern": lambda p: p.get("src/.env"),
                "neighbour": lambda p: p.get(neighbour / "src/file"),
                "neighbour's times": lambda p: p.utimensat(AT_FDCWD, neighbour / "src/file", TIMES, 0),
                "deny-write": lambda p: p.put("fixed/file"),
                "deny-write's times": lambda p: p.utimensat(AT_FDCWD, "fixed/file", TIMES, 0),
            }, control=outside)  # fmt: skip
        targets = {event["target"] for event in self.end(inside).denials}
        self.assertEqual(targets, {f"{workspace}/src/.env", f"{neighbour}/src/file", f"{workspace}/fixed/file"})

    def check_kind(self, kind):
        top = self.mount(kind)
        self.check(top / "work", top / "neighbour")

    def test_tmpfs(self):
        self.check_kind("tmpfs")

    @guest_only
    def test_ext4(self):
        self.check_kind("ext4")

    @guest_only
    def test_xfs(self):
        self.check_kind("xfs")

    @guest_only
    def test_btrfs_subvolumes_whose_inode_numbers_are_the_same(self):
        top = self.mount("btrfs")
        self.as_root(f"btrfs subvolume create {top}/work; btrfs subvolume create {top}/neighbour")
        self.give(top)
        self.check(top / "work", top / "neighbour")
        snapshot = f"btrfs subvolume snapshot {top}/neighbour copy"
        self.assertNotEqual(self.run_sandboxed([], snapshot, cwd=top / "work").returncode, 0)
        self.assertFalse((top / "work/copy").exists())
        self.assert_ok(self.run_outside(snapshot, cwd=top / "work"))

    @guest_only
    def test_overlayfs_with_files_in_the_lower_layer(self):
        lower = self.mount("ext4")
        for top in ("work", "neighbour"):
            for name in ("src/file", "src/.env", "fixed/file"):
                self.write(lower / top / name, "text")
        top = self.mount_overlay(self.scratch / "merged", lower)
        self.check(top / "work", top / "neighbour")

    def test_workspace_under_tmp_and_behind_a_symlink(self):
        top = self.mkdir("/tmp/held")
        self.addCleanup(shutil.rmtree, top)
        self.check(top / "work", top / "neighbour")
        (self.scratch / "link").symlink_to(top / "work")
        self.assert_ok(self.run_sandboxed(["-w", self.scratch / "link"], "echo >new", cwd=self.scratch / "link"))

    def test_rules_cross_mount_points(self):
        # As under systemd. A mount namespace gets no later mounts below a private one.
        self.as_root(["mount", "--make-shared", self.mount("tmpfs", self.workspace / "early")])
        inside = self.inside(["--deny", "**/.env", "--deny-write", "early/late/fixed"])
        self.mount("tmpfs", self.workspace / "early/late")
        for name in ("early/.env", "early/late/.env", "early/late/fixed"):
            self.write(name, SECRET)
        self.assert_allowed(inside, {
            "write": lambda p: p.put("early/file"),
            "times": lambda p: p.utimensat(AT_FDCWD, "early/file", TIMES, 0),
            "write in a later mount": lambda p: p.put("early/late/file"),
            "times in a later mount": lambda p: p.utimensat(AT_FDCWD, "early/late/file", TIMES, 0),
        })  # fmt: skip
        self.assert_refused(inside, {
            "one down": lambda p: p.get("early/.env"),
            "two down": lambda p: p.get("early/late/.env"),
            "a path through both": lambda p: p.put("early/late/fixed"),
        })  # fmt: skip
