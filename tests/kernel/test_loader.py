"""The daemon's unprivileged children, which read each scope's policy and workspace."""

import ctypes
import json
import os
import select
import signal
import struct
from pathlib import Path

from harness import BPFSBX, ROOT, one_cpu, only_on, slow
from scopes import AGENT, PLAIN, DaemonTest

FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_OPEN_PERM = 1, 4, 1, 0x10000
CAP_DAC_READ_SEARCH = 2
libc = ctypes.CDLL(None, use_errno=True)


@one_cpu
@only_on("bpf", "host scopes need the bpf engine")
class LoaderTest(DaemonTest):
    """The agent's workspace is in a private directory, and only root can read its policy."""

    def setUp(self):
        super().setUp()
        self.repository = self.scratch / "private/repository"
        self.git_config = self.write(self.repository / ".git/config", "[core]\nhooksPath = scripts\n[include]\npath = ~root/none\n")
        self.write(self.repository / ".git/HEAD", "ref: refs/heads/main\n")
        self.mkdir(self.repository / "scripts")
        self.as_root(["chown", "-R", "agent:", self.repository.parent])
        self.repository.parent.chmod(0o700)
        self.scopes = [self.scope("agents", {"user": "agent"}, workspace=self.repository), self.scope("plain", {"user": "plain"})]
        os.chown(self.scratch / "agents.yaml", 0, 0)
        os.chmod(self.scratch / "agents.yaml", 0o600)

    def states(self):
        return {row["name"]: row["state"] for row in json.loads(self.as_root([BPFSBX, "ps", "--json"]).stdout)}

    def catch_reader(self, words, inspect):
        """Runs bpfsbx, and calls `inspect` with the pid that first opens git's configuration, which waits meanwhile."""
        with open(libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT, os.O_RDONLY), "rb", 0) as events:
            marked = libc.fanotify_mark(events.fileno(), FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), -1, bytes(self.git_config))
            self.assertEqual(marked, 0, os.strerror(ctypes.get_errno()))
            command = self.start_outside([BPFSBX, *words], user=ROOT)
            self.assertTrue(select.select([events], [], [], 60)[0], "nothing opened it")
            fd, pid = struct.unpack("16xii", events.read(24))
            os.close(fd)
            found = inspect(pid, command)
        return found, self.assert_ok(self.finish(command))

    def rights_of_reader(self, *words):
        text, _ = self.catch_reader(words, lambda pid, _: Path(f"/proc/{pid}/status").read_text())
        return {key: value.split() for key, _, value in (line.partition(":") for line in text.splitlines())}

    def assert_whole(self):
        self.assertEqual(self.states()["agents"], "whole")
        agent = self.task(AGENT)
        self.assert_errno(agent.put(self.repository / "file"), "ok")
        self.assert_errno(agent.put(self.repository / "scripts/pre-commit"), "EACCES")

    def assert_closes_one_scope(self, fault, cause):
        self.start(*self.scopes)
        agent, plain = self.task(AGENT), self.task(PLAIN)
        self.assert_errno(agent.put(self.repository / "file"), "ok")
        _, result = self.catch_reader(["reload"], fault)
        self.assertRegex(result.stderr, f"scope agents is closed .* {cause}")
        self.assertEqual(self.states(), {"agents": "closed", "plain": "whole"})
        self.assert_errno(agent.put(self.repository / "file"), "EACCES")
        self.assert_errno(plain.put("file"), "ok")
        self.assert_confined(plain)
        self.reload(*self.scopes)
        self.assert_whole()

    def test_git_files_are_not_read_as_root(self):
        self.start(*self.scopes)
        self.assertEqual(self.rights_of_reader("check", "--portable", "--config", self.config)["Uid"], ["0"] * 4)
        rights = self.rights_of_reader("reload")
        self.assertNotIn("0", rights["Uid"] + rights["Gid"] + rights["Groups"])
        self.assertEqual([int(rights[name][0], 16) for name in ("CapPrm", "CapEff")], [1 << CAP_DAC_READ_SEARCH] * 2)
        self.assertEqual((rights["NoNewPrivs"], rights["Seccomp"]), (["1"], ["2"]))
        self.assert_whole()
        self.assert_errno(self.task(ROOT).put(self.repository / "scripts/pre-commit"), "ok")

    def test_a_loader_that_crashes_closes_its_scope_only(self):
        self.assert_closes_one_scope(lambda pid, _: os.kill(pid, signal.SIGKILL), "crashed")

    @slow
    def test_a_loader_that_hangs_closes_its_scope_only(self):
        self.assert_closes_one_scope(lambda _, reload: reload.wait(120), "took too long")

    @slow
    def test_the_last_daemons_scopes_do_not_bind_a_loader(self):
        everyone = self.scope("everyone", {"all": True}, exempt=[{"user": "root"}, {"user": "agent"}])
        self.start(self.scopes[0], everyone)
        self.stop()
        self.assert_confined(self.task(PLAIN))
        self.start(self.scopes[0], everyone)
        self.assert_whole()
        self.assertFalse(Path("/sys/fs/cgroup/bpfsbx.service").exists())

    def test_missing_restricted_paths_share_one_warning(self):
        self.configure(self.scope("plain", {"user": "plain"}, {"files": {"deny": ["/srv/none-1", "/srv/none-2"]}}))
        self.assertEqual(self.as_root([BPFSBX, "check", "--portable", "--config", self.config]).stderr.count("nothing is at"), 2)
        self.service.stop()
        daemon = self.start_outside([BPFSBX, "daemon", "--config", self.config], user=ROOT)
        self.assertIn("nothing is at 2 restricted paths", daemon.stderr.readline())
        self.assertIn("ready", daemon.stderr.readline())
        daemon.terminate()
        daemon.wait()
