"""--snapshot, diff, undo and snapshots."""

import itertools
import json
import os
import pty
import random
import re
import shutil
import signal
import stat
from pathlib import Path

from enforcement import sandboxed_pids, wait_for
from harness import BPFSBX, ENGINE, SECRET, by_engine, each_kernel, guest_only, native, one_cpu, only_on, sampled, slow, slow_on
from reviewing import ReviewTest, tree

GIT = "git -c user.name=Dev -c user.email=dev@example.test"
CHANGING_CALLS = ["renameat,renameat2", "unlinkat", "mkdirat", "?chmod,fchmodat", "fchownat", "copy_file_range", "pwrite64"]


@native
@one_cpu
class AuthorTest(ReviewTest):
    @sampled
    @each_kernel
    @slow_on()  # Unlike the others, it checks the BPF programs in every run.
    def test_the_users_changes_are_kept(self):
        for name in ("task", "user", "before", "after", "saved", "later", "mode", "moved"):
            self.write(name, "0")
        self.record_with("echo t >task; echo t >after; echo t >saved; echo t >later; mkdir made; echo t >made/task",
                         "echo u >user; echo u >before; echo u >>after; echo u >new; mv new saved; echo u >made/user",
                         "echo t >>before; chmod 600 mode; mv moved away")  # fmt: skip
        both = dict.fromkeys(("before", "after", "saved"), "both")
        tasks = dict.fromkeys(("task", "later", "made/task", "mode", "moved", "away"), "task")
        self.assertEqual(self.column("by"), {"user": "outside", "made/user": "outside", **both, **tasks})
        self.write("later", "u")
        self.assertEqual({left["path"] for left in self.undo(status=1)["left"]}, {*both, "later"})
        self.assertEqual(self.run_outside("cat task user before later made/*").stdout, "0u\nu\nt\nuu\n")
        self.undo("--force")
        self.assertEqual(self.run_outside("cat before after saved later user made/*").stdout, "0000u\nu\n")

    def test_the_users_edit_is_seen_in_new_and_moved_directories(self):
        for name in ("old/deep/early", "old/deep/plain", "other/deep/late"):
            self.write(name, "0")
        self.record_with("mkdir -p a/b; echo t >a/b/edited; exec 3>a/b/log 4>old/deep/held; mv other moved",
                         "for name in a/b/edited old/deep/early moved/deep/late; do echo u >>$name; done",
                         "mv old new; echo t >&3; exec 3>&- 4>&-", pauses=True)  # fmt: skip
        both = dict.fromkeys(("a/b/edited", "old/deep/early", "new/deep/early", "moved/deep/late"), "both")
        tasks = dict.fromkeys(("a/b/log", "old/deep/plain", "new/deep/plain", "new/deep/held", "other/deep/late"), "task")
        self.assertEqual(self.column("by"), {**both, **tasks})
        self.undo(status=1)
        self.assertEqual(self.run_outside("cat a/b/* new/deep/* moved/deep/*").stdout, "t\nu\n0u\n0u\n")

    def test_what_the_user_moved_stays_when_the_task_moves_it_again(self):
        self.write("src/f", "one")
        stuff = self.write(self.home / "stuff/deep/f", "two").parents[1]
        self.record_with("true", f"mv src lib; mv {stuff} in", "mv lib/f g; mv in out; mv out/deep last")
        self.assertEqual(self.column("by"), {**dict.fromkeys(("src/f", "g", "last/f"), "both"), "out": "both", "lib": "outside"})
        self.undo(status=1)
        self.assertEqual(self.run_outside("cat g last/f").stdout, "onetwo")

    def test_the_tasks_work_is_followed_through_the_users_moves(self):
        for name in ("a", "sub/plain"):
            self.write(name, "0")
        self.record_with("echo t >sub/Makefile; echo t >saved", "mv sub lib; mv a b; for f in saved own; do echo u >new; mv new $f; done",
                         "rm b")  # fmt: skip
        outside = dict.fromkeys(("sub/plain", "lib/plain", "own"), "outside")
        self.assertEqual(self.column("by"), {**dict.fromkeys(("lib/Makefile", "a", "saved"), "both"), **outside})
        self.undo("--force")
        self.assertEqual(self.run_outside("find . -type f | sort").stdout, "./a\n./lib/plain\n./own\n")

    def test_an_exchange_is_the_tasks_and_carries_the_users_edit(self):
        for name in ("a", "b"):
            self.write(name, name)
        exchange = """python3 -Sc 'import ctypes; assert not ctypes.CDLL(None).renameat2(-100, b"a", -100, b"b", 2)'"""
        self.record(exchange)
        self.assertEqual(self.column("by"), {"a": "task", "b": "task"})
        self.record_with("true", "echo u >>b", exchange)
        self.assertEqual(self.column("by"), {"a": "both", "b": "both"})

    @slow
    def test_a_directory_that_the_user_copied_in_stays(self):
        for number in range(90):
            self.write(self.scratch / f"src/{number % 9}/{number}", "0")
        self.record_with("true", f"cp -r {self.scratch}/src in", "for f in in/*/*; do echo t >>$f; done", pauses=True)
        self.assertEqual(list(self.column("by").values()), ["both"] * 90)
        self.assertEqual(len(self.undo(status=1)["left"]), 90)

    @slow
    def test_a_file_that_the_user_holds_open_is_theirs_too(self):
        self.write("f", "0")
        task = self.start_sandboxed(["--snapshot"], "echo t >>f; echo; read")
        task.stdout.readline()
        self.assert_ok(self.run_outside("exec 3>>f; sleep 1.5; echo mine >&3"))
        self.assert_ok(self.finish(task, "\n"))
        self.assertEqual(self.column("by"), {"f": "both"})

    @slow
    def test_a_file_that_the_task_holds_mapped_or_renamed_is_the_tasks(self):
        self.write("mapped", "0")
        program = """import ctypes, os, time
fd = os.open("mapped", os.O_RDWR)
mmap = ctypes.CDLL(None).mmap
mmap.restype = ctypes.c_void_p
address = mmap(None, ctypes.c_size_t(1), 3, 1, fd, ctypes.c_long(0))
os.close(fd)
ctypes.memset(address, 49, 1)
time.sleep(1.5)"""
        self.record(f"exec 3>held; mv held renamed; python3 -Sc '{program}'")
        self.assertEqual(self.column("by"), {"mapped": "task", "renamed": "task"})

    def test_a_write_through_one_hard_link_is_the_tasks_under_each_name(self):
        os.link(self.write("one", "mine"), self.workspace / "two")
        self.record("echo t >one", "--unprotect", "hard-links")
        self.assertEqual(self.column("by"), {"one": "task", "two": "task"})

    @slow
    def test_lost_events_make_it_unknown(self):
        """The daemon would keep the events for a stopped launcher, so root starts it on that engine."""
        self.write("file", "mine")
        task = self.start_sandboxed(["--snapshot"], "echo; read; for n in {1..3000}; do : >many; done; rm file; : >done",
                                    by_root=ENGINE == "bpf")  # fmt: skip
        task.stdout.readline()
        task.send_signal(signal.SIGSTOP)
        print(file=task.stdin, flush=True)
        wait_for((self.workspace / "done").exists)
        task.send_signal(signal.SIGCONT)
        self.assert_ok(self.finish(task))
        self.assertEqual(self.column("by")["file"], "unknown")
        self.undo(status=1)
        self.undo("--force")
        self.assertEqual(self.run_outside("cat *").stdout, "mine")

    def test_the_log_has_allowed_changes_only_when_asked(self):
        for flags, expected in ([], False), (["--log-allowed"], True):
            result = self.record("echo t >file; rm file; echo t >>kept", *flags)
            self.assert_logged(result, expected, verdict="allow", op="remove")
            self.assertEqual(list(self.column("by").values()), ["task"])


@native
@one_cpu
class UndoTest(ReviewTest):
    def make_repository(self):
        self.write(".gitignore", ".env\nnode_modules\n")
        self.write("tracked", "one\n")
        self.assert_ok(self.run_outside(f"git init -q && git add . && {GIT} commit -qm one && echo two >tracked && {GIT} stash -q"))

    def test_what_git_status_does_not_show_comes_back(self):
        self.make_repository()
        for name in (".env", "untracked", "node_modules/left/index.js", "src/a"):
            self.write(name, name)
        self.mkdir("empty")
        original = tree(self.workspace)
        result = self.record("rm .env untracked; rmdir empty; git stash clear; mv src lib; echo bad >>node_modules/left/index.js")
        self.assertIn("changed  node_modules/ (1 modified): installed dependency", result.stderr)
        changed = tree(self.workspace)
        expected = {".env": "removed", "empty": "removed", "lib/a": "added", "src/a": "removed", ".git/refs/stash": "removed"}
        self.assertLessEqual(expected.items(), self.column("change").items())
        self.assertEqual(set(self.column("by").values()), {"task"})
        self.assertIn("would restore .env", self.assert_ok(self.bpfsbx("undo", "--dry-run")).stdout)
        self.assert_tree(changed)

        name = self.undo()["name"]
        self.assert_tree(original)
        self.assertEqual(self.undo(), {"restored": 0, "left": []})
        self.undo(name)
        self.assert_tree(changed)

    @slow
    def test_it_works_on_an_overlay_as_in_a_container(self):
        for name in ("folder/file", "changed", "removed"):
            self.write(self.scratch / "lower" / name, name)
        self.mount_overlay(self.workspace, self.scratch / "lower")
        original = tree(self.workspace)
        self.record("mv folder moved; echo t >>changed; rm removed")
        self.assertEqual(self.column("by"), dict.fromkeys(("folder/file", "moved/file", "changed", "removed"), "task"))
        self.undo()
        self.assert_tree(original)

    def test_paths_narrow_it(self):
        for name in ("a/b/one", "a/b/two", "three"):
            self.write(name, name)
        self.record("rm -r a three")
        self.assertEqual(set(self.changes("--", "a")), {"a/b/one", "a/b/two"})
        self.undo("--", "./a/b/one")
        self.assertEqual(self.run_outside("find . -type f").stdout, "./a/b/one\n")
        self.assertIn("not in the workspace", self.bpfsbx("undo", "--", "../x").stderr)

    def test_the_users_file_in_place_of_a_directory_stays(self):
        self.mkdir("d")
        self.record_with("rmdir d", "echo mine >d")
        self.assertEqual([left["path"] for left in self.undo(status=1)["left"]], ["d"])
        self.assertEqual((self.workspace / "d").read_text(), "mine\n")

    def test_a_moved_file_stays_until_it_can_go_back(self):
        for name in ("d/f", "d/over", "old"):
            self.write(name, name)
        (self.workspace / "d").chmod(0o750)
        original = tree(self.workspace)
        self.record("mv d/f g; mv old older; mv d/over old")
        (self.workspace / "d").rmdir()
        changed = tree(self.workspace)
        self.assertEqual({left["path"] for left in self.undo(status=1)["left"]}, {"d/f", "d/over", "g", "old", "older"})
        self.assert_tree(changed)
        self.undo("--force")
        self.assert_tree(original)

    def test_a_change_in_a_denied_directory_is_listed(self):
        self.write("a/s/k", SECRET)
        for script in ("echo t >>a/s/k", "rm a/s/k; echo t >a/s/Makefile"):
            self.assertIn("the task changed 1 file", self.record(script, "--audit", "--deny", "./a/s").stderr)
            self.assertEqual((self.column("change"), self.column("by")), ({"a/s": "modified"}, {"a/s": "task"}))
            self.assertEqual([left["path"] for left in self.undo(status=1)["left"]], ["a/s"])
        self.record("! rm a/s/Makefile", "--deny", "./a/s")
        self.assertEqual(self.changes(), {})

    def test_a_step_that_fails_is_not_counted(self):
        self.write("f", "0")
        self.record("rm f; mkdir f; echo t >f/task")
        self.write("f/mine", "u")
        result = self.undo(status=1)
        self.assertEqual((result["restored"], [left["path"] for left in result["left"]]), (1, ["f"]))

    def test_nested_workspaces_count_as_one(self):
        sub = self.write("sub/file", "0").parent
        self.assert_ok(self.run_sandboxed(["--snapshot", "--name", "inner"], "touch older", cwd=sub))
        self.record("touch newer", "--name", "outer")
        self.assertEqual([row["path"] for row in json.loads(self.bpfsbx("diff", "--json", cwd=sub).stdout)], ["newer"])
        for name, directory in ("inner", self.workspace), ("outer", sub):
            task = self.start_sandboxed(["--snapshot"], "echo; read", cwd=directory)
            task.stdout.readline()
            self.assertIn("is still running", self.bpfsbx("undo", name).stderr)
            self.assert_ok(self.finish(task, "\n"))

    def test_a_later_commit_keeps_the_objects_that_it_needs(self):
        self.make_repository()
        self.record(f"echo t >added; git add added; {GIT} commit -qm task")
        self.assert_ok(self.run_outside(f"{GIT} commit -qm mine --allow-empty"))
        self.undo(status=1)
        self.assert_ok(self.run_outside("git fsck --no-dangling && git log --stat"))

    @only_on("landlock", "only there may git change the settings of branches")
    def test_what_the_broker_writes_for_git_is_the_tasks(self):
        self.make_repository()
        self.record("! git config core.pager bad && git config branch.topic.merge refs/heads/topic")
        self.assertEqual(self.column("by"), {".git/config": "task"})

    def test_a_planted_symlink_is_not_followed(self):
        self.write("folder/file", "mine")
        self.write("file", "mine")
        outside = self.write(self.scratch / "target/file", "outside")
        original = tree(self.workspace)
        self.record(f"rm -r folder file; ln -s {outside.parent} folder; ln -s {outside} file")
        self.undo()
        self.assert_tree(original)
        self.record("echo t >folder/file")
        self.assert_ok(self.run_outside(f"rm -r folder; ln -s {outside.parent} folder"))
        self.assertEqual([left["path"] for left in self.undo("--force", status=1)["left"]], ["folder/file"])
        self.assertEqual(outside.read_text(), "outside")

    def test_what_is_too_large_to_record_is_left_and_the_rest_comes_back(self):
        self.write("small", "mine")
        self.record("truncate -s 100G large; rm small")
        self.assertEqual([left["path"] for left in self.undo("--force", status=1)["left"]], ["large"])
        self.assertEqual((self.workspace / "small").read_text(), "mine")

    def test_a_run_that_is_refused_does_not_become_the_latest(self):
        self.record("echo t >made")
        self.assertEqual(self.run_sandboxed(["--snapshot", "--ask-with", "/absent"], "true").returncode, 125)
        self.assertEqual(list(self.changes()), ["made"])

    def test_it_is_refused_while_the_sandbox_runs(self):
        self.start("--snapshot")
        self.assertEqual(self.run_in("true", "--snapshot").returncode, 125)
        self.assert_ok(self.run_in("echo t >made"))
        self.assertEqual(self.column("by", "box"), {"made": "task"})
        refused = self.bpfsbx("undo")
        self.assertEqual(refused.returncode, 125)
        self.assertIn("bpfsbx kill box", refused.stderr)
        self.assertIn("the task changed 1 file", self.bpfsbx("kill", "box").stderr)
        self.undo("box")
        self.assert_tree({})

    def test_after_a_killed_launcher_what_was_not_seen_is_unknown(self):
        self.write("file", "mine")
        launcher = self.start("--snapshot")
        self.assert_ok(self.run_in("rm file"))
        self.await_quiet()
        os.kill(launcher, signal.SIGKILL)
        self.await_end(launcher)
        wait_for(lambda: not sandboxed_pids())
        self.write("other", "mine")
        self.assertEqual(self.column("by"), {"file": "task", "other": "unknown"})
        self.undo(status=1)
        self.assertEqual(self.run_outside("cat file other").stdout, "minemine")


@native
@one_cpu
class DiffTest(ReviewTest):
    def test_what_would_run_outside_comes_first(self):
        self.write("package.json", '{"scripts": {"test": "tape"}}')
        self.write("README", "one\ntwo\n")
        self.assert_ok(self.run_outside("git init -q"))
        result = self.record(f"""
            echo '{{"scripts": {{"test": "tape", "postinstall": "bad"}}}}' >package.json
            printf 'one\\n\\033[2Jthree\\n' >README
            mkdir -p .github/workflows; touch .github/workflows/ci.yml Makefile vite.config.ts tool; chmod +x tool
            ln -s ../out leaves; ln -s README stays
            git init -q sub; git update-index --add --cacheinfo 160000,{"1" * 40},sub""")
        reasons = self.column("runs_outside")
        expected = {
            "package.json": "npm script postinstall",
            ".github/workflows/ci.yml": "CI configuration",
            "Makefile": "build file",
            "vite.config.ts": "tool configuration that is code",
            "tool": "new executable",
            "leaves": "symlink that leaves the workspace, to ../out",
            "sub/.git/config": "nested repository",
            ".git/index": "new gitlink sub",
            "stays": None,
            "README": None,
        }
        self.assertEqual({path: reasons[path] for path in expected}, expected)
        self.assertIn("package.json: npm script postinstall", result.stderr)
        text = self.assert_ok(self.bpfsbx("diff")).stdout
        self.assertLess(text.index("npm script postinstall"), text.index("README"))
        self.assertIn("--- a/README\n+++ b/README\n@@ -1,2 +1,2 @@\n one\n-two\n+\\x1b[2Jthree\n", text)
        self.assertEqual((text.count("sub/.git/"), text.count("\x1b")), (1, 0))
        self.assertNotIn("+++", self.bpfsbx("diff", "--stat").stdout)

    def test_it_shows_the_runs_end_and_runs_nothing_from_the_workspace(self):
        self.record("echo task >file; for name in diff git less; do echo 'touch ran' >$name; chmod +x $name; done")
        self.write("file", "later\n")
        result = self.bpfsbx("diff", "--", "file", env={"PATH": f"{self.workspace}:/usr/bin"})
        self.assertIn("+task\n", result.stdout)
        self.assertFalse((self.workspace / "ran").exists())

    def test_a_whole_file_has_the_hunk_that_diff_gives(self):
        self.write("gone", "one\n")
        self.record("rm gone; printf 'one\\ntwo' >made; printf 'a\\0b' >binary")
        text = self.assert_ok(self.bpfsbx("diff")).stdout
        self.assertIn("--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", text)
        self.assertIn("+++ b/made\n" + self.run_outside("diff -u /dev/null made | tail -n +3").stdout, text)
        self.assertIn("binary\n(binary)\n", text)

    def test_on_a_terminal_it_is_paged_and_coloured(self):
        self.record("echo task >file; printf '#!/bin/sh\\necho planted' >sed; chmod +x sed")
        ours, theirs = pty.openpty()
        with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
            variables = {"TERM": "xterm", "PAGER": "sed -n s/+task/paged/p", "PATH": f"{self.workspace}:/usr/bin"}
            self.assert_ok(self.bpfsbx("diff", env=variables, stdout=terminal))
            self.assertRegex(screen.read(4096), rb"^\x1b\[\d+mpaged")
            self.assertEqual(self.bpfsbx("diff", env={"PAGER": "absent"}, stdout=terminal).returncode, 125)


@native
@one_cpu
class StoreTest(ReviewTest):
    def test_no_task_reaches_it(self):
        self.record("true")
        policy = self.write_policy({"snapshot": True, "files": {"write": ["~/.local"]}})
        for script in (f"ls {self.store}", f"mkdir {self.store}/x", f"mv -T {self.store.parent} {self.home}/.local/moved"):
            self.assertIn("Permission denied", self.run_sandboxed(["-p", policy], script).stderr)
            self.assertEqual({stat.S_IMODE(path.stat().st_mode) & 0o077 for path in self.store.rglob("*[!x]")}, {0})
            self.assert_ok(self.run_outside(script))

    def test_it_holds_no_denied_secret_under_any_name(self):
        self.write("app/.env", SECRET)
        self.write("app/plain", "copied-text")
        os.link(self.key, self.workspace / "linked")
        self.start("--snapshot", "--deny", "./**/.env", "--deny", self.key)
        self.assert_ok(self.run_in("mv app moved"))
        self.assertNotIn(SECRET, self.assert_ok(self.bpfsbx("diff")).stdout)
        self.assert_ok(self.bpfsbx("kill", "box"))
        self.assertEqual({left["path"] for left in self.undo("--force", status=1)["left"]}, {"app/.env", "moved/.env"})
        self.assertEqual(self.run_outside("cat app/plain moved/.env").stdout, "copied-text" + SECRET)
        self.assertEqual((b"copied-text" in self.stored(), SECRET.encode() in self.stored()), (True, False))

    def test_what_a_killed_scan_leaves_is_swept(self):
        self.write("file", os.urandom(100000))
        self.run_outside(["strace", "-qqo", "/dev/null", "-e", "inject=renameat,renameat2:signal=KILL",
                          BPFSBX, "exec", "--engine", "landlock", "--snapshot", "--", "true"])  # fmt: skip
        self.assertGreater(len(self.stored()), 100000)
        self.assert_ok(self.bpfsbx("snapshots", "--prune"))
        self.assertEqual(self.stored(), b"")

    @slow
    def test_a_long_scan_shows_progress_on_a_terminal(self):
        self.write("file", os.urandom(100000))
        ours, theirs = pty.openpty()
        with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
            self.assert_ok(self.run_outside(["strace", "-qqo", "/dev/null", "-e", "inject=copy_file_range:delay_exit=1100000",
                                             BPFSBX, "exec", "--engine", "landlock", "--snapshot", "--", "true"], stderr=terminal))  # fmt: skip
            self.assertIn(b"reading the workspace: 2 files", screen.read(4096))

    @slow
    @guest_only
    @only_on("bpf", "the store is the same on both")
    def test_large_files_are_reflinked(self):
        disk = self.mount("xfs")
        content = os.urandom((16 << 20) + 5)
        large = self.write(disk / "project/large", content)
        self.write(disk / "project/small", "mine")
        options = {"cwd": large.parent, "env": {"XDG_STATE_HOME": disk / "state"}}
        free = shutil.disk_usage(disk).free
        self.assert_ok(self.run_sandboxed(["--snapshot"], "echo t 1<>large", **options))
        self.assertLess(free - shutil.disk_usage(disk).free, 8 << 20)
        self.assert_ok(self.bpfsbx("undo", **options))
        self.assertTrue(large.read_bytes() == content)

    @guest_only
    @only_on("bpf", "the store is the same on both")
    def test_root_keeps_it_as_the_user(self):
        self.write("file", "mine")
        self.assert_ok(self.run_sandboxed(["--snapshot"], "rm file", by_root=True))
        self.assertEqual({path.stat().st_uid for path in self.store.rglob("*")}, {self.user.uid})
        self.assert_ok(self.run_outside(["sudo", BPFSBX, "undo"]))
        self.assertEqual((self.workspace / "file").stat().st_uid, self.user.uid)

    def test_a_later_snapshot_adds_only_what_changed(self):
        for number in range(200):
            self.write(f"{number % 10}/{number}", os.urandom(20000))
        self.record("sleep 0.1")
        before = len(self.stored())
        self.record("echo more >>0/0")
        self.assertLess(len(self.stored()) - before, 30000)
        self.record("touch 1/added; rm 2/2; echo more >>3/3")
        self.assertEqual(self.column("change"), {"1/added": "added", "2/2": "removed", "3/3": "modified"})

    def test_a_full_disk_stops_the_run(self):
        self.mount_with(["-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs"], self.home / ".local/state")
        self.assert_ok(self.run_sandboxed(["--snapshot"], "true"))
        stored = self.stored()
        self.write("large", os.urandom(2 << 20))
        result = self.run_sandboxed(["--snapshot"], "touch ran")
        self.assertEqual(result.returncode, 125)
        self.assertIn("No space left", result.stderr)
        self.assertEqual((os.listdir(self.workspace), self.stored()), (["large"], stored))

    @slow
    def test_old_snapshots_are_pruned(self):
        for number in range(22):
            self.record(f"head -c 100000 /dev/urandom >file; echo {number} >number", "--name", f"run{number}")
        names = [row["name"] for row in json.loads(self.bpfsbx("snapshots", "--json").stdout)]
        self.assertEqual(names, [f"run{number}" for number in range(21, 1, -1)])
        self.assertEqual(len(json.loads(self.bpfsbx("snapshots", "--json", "--prune").stdout)), 1)
        self.assertLess(len(self.stored()), 250000)
        self.undo()
        self.assertEqual((self.workspace / "number").read_text(), "20\n")

    def test_the_oldest_go_when_the_store_is_too_large(self):
        for number in range(3):
            self.record("true", "--name", f"run{number}")
            path = max(self.store.glob("*/*/snapshot.json"))
            description = json.loads(path.read_text())
            description["packs"].append([number + 1, 4 << 30])
            path.write_text(json.dumps(description))
            os.truncate(self.write(path.parents[1] / f"{number + 1}.pack", ""), 4 << 30)
        self.record("true", "--name", "run3")
        self.assertEqual([row["name"] for row in json.loads(self.bpfsbx("snapshots", "--json").stdout)], ["run3", "run2", "run1"])
        self.assertEqual({path.name for path in self.store.glob("*/?.pack")}, {"2.pack", "3.pack"})

    def test_a_run_that_is_partly_undone_survives_pruning(self):
        for name in ("a", "b"):
            self.write(name, name)
        self.record("rm a b")
        self.undo("--", "a")
        self.assert_ok(self.bpfsbx("snapshots", "--prune"))
        self.undo()
        self.assertEqual(self.run_outside("cat a b").stdout, "ab")

    def test_a_damaged_snapshot_is_refused_and_not_built_on(self):
        self.write("file", "mine")
        self.record("echo t >other")
        for pack in self.store.rglob("*.pack"):
            os.truncate(pack, 2)
        self.assertIn("is damaged", self.bpfsbx("undo").stderr)
        self.record("rm file")
        self.undo()
        self.assertEqual((self.workspace / "file").read_text(), "mine")


@native
@one_cpu
class PropertyTest(ReviewTest):
    def changer(self, seed, count, top):
        program = self.scratch / "random_changes.py"
        shutil.copy(Path(__file__).with_name(program.name), program)
        return f"python3 -S {program} {seed} {count} {top}"

    def kill_undo(self, call, count):
        """SIGKILL at one of the calls that change the workspace or the store. Gives whether it came."""
        result = self.run_outside(["strace", "-qqo", "/dev/null", "-e", f"inject={call}:signal=KILL:when={count}", BPFSBX, "undo"])
        self.assertIn(result.returncode, (0, -signal.SIGKILL), result)
        return result.returncode != 0

    def empty_workspace(self):
        shutil.rmtree(self.workspace)
        self.mkdir(self.workspace)

    def check(self, seed):
        self.empty_workspace()
        for top in ("task", "user"):
            self.mkdir(self.workspace / top)
            self.assert_ok(self.run_outside(self.changer(f"{top}{seed}", 80, top)))
        original = tree(self.workspace / "task")
        self.record_with(self.changer(seed, 40, "task"), self.changer(f"u{seed}", 40, "user"), self.changer(-seed, 40, "task"),
                         "--read", self.scratch, "--unprotect", "hard-links")  # fmt: skip
        changed = tree(self.workspace)
        self.assertNotEqual(tree(self.workspace / "task"), original)
        self.assertEqual({(path.split("/")[0], by) for path, by in self.column("by").items()}, {("task", "task"), ("user", "outside")})
        chance = random.Random(seed)
        for call in chance.sample(CHANGING_CALLS, 4) if seed % 2 else ():
            self.kill_undo(call, chance.randint(1, 6))
        name = self.undo().get("name")
        self.assert_tree({**{path: state for path, state in changed.items() if f"{self.workspace}/task/" not in path}, **original})
        if not seed % 2:
            self.undo(name)
            self.assert_tree(changed)

    def check_shared_tree(self, seed):
        """The user edits the very files and directories that the task goes on to change."""
        self.empty_workspace()
        self.mkdir("both")
        self.assert_ok(self.run_outside(self.changer(f"both{seed}", 80, "both")))
        original = tree(self.workspace)
        self.record_with(self.changer(seed, 30, "both"), self.changer(seed, 15, "both") + " edit", self.changer(-seed, 30, "both"),
                         "--read", self.scratch, "--unprotect", "hard-links", pauses=True)  # fmt: skip
        edits = self.edits()
        self.assertIn(self.bpfsbx("undo").returncode, (0, 1))
        self.assertEqual(self.edits(), edits)
        self.undo("--force")
        # Root reads the tree, whatever its modes. Only what the user alone edited or moved may differ.
        now = tree(self.workspace)
        differing = [path for path in original.keys() | now.keys() if original.get(path) != now.get(path)]
        vacated = [original[path] for path in differing if path in original]
        for path in differing:
            if path in now and not now[path][0].startswith("d") and now[path] not in vacated:
                self.assertIn(b"<edit ", now[path][1], path)
        contents = [content for _, content in now.values() if isinstance(content, bytes)]
        for path, (_, content) in original.items():
            if isinstance(content, bytes):
                self.assertTrue(any(other.startswith(content) for other in contents), path)
        return len(edits)

    def edits(self):
        contents = (content for _, content in tree(self.workspace).values() if isinstance(content, bytes))
        return {edit for content in contents for edit in re.findall(rb"<edit \d+>", content)}

    def test_undo_gives_the_original_tree(self):
        for seed in (1, 2):
            with self.subTest(seed):
                self.check(seed)

    @slow
    def test_the_same_with_more_seeds(self):
        for seed in range(3, by_engine(bpf=7, landlock=40)):
            with self.subTest(seed):
                self.check(seed)

    @slow
    def test_no_edit_of_the_users_is_lost(self):
        self.assertGreater(sum(self.check_shared_tree(seed) for seed in range(1, by_engine(bpf=3, landlock=12))), 0)

    @slow
    @only_on("landlock", "undo is the same on both")
    def test_a_kill_at_every_call(self):
        for call in CHANGING_CALLS:
            for count in itertools.count(1):
                self.empty_workspace()
                for name in ("closed/file", "folder/file", "file", "unreadable"):
                    self.write(name, name)
                self.assert_ok(self.run_outside("chmod 500 closed"))
                original = tree(self.workspace)
                self.record("""chmod 700 closed; echo t >closed/file; chmod 0 closed; echo t >unreadable; chmod 0 unreadable
                               rm -r folder file; ln -s / folder; mkdir file; echo t >file/new; chmod 500 file""")
                was_killed = self.kill_undo(call, count)
                self.undo()
                self.assert_tree(original)
                if not was_killed:
                    self.assertGreater(count, 1, call)
                    break
