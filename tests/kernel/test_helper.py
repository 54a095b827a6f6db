"""bpfsbx-helper: several commands in one sandbox, its life under the daemon, and other releases."""

import errno
import os
import signal
import socket
import struct
import threading
from pathlib import Path

from enforcement import EnforcementTest, is_running, wait_for
from harness import BPFSBX, BUILD, ROOT, SECRET, one_cpu, only_on
from scopes import PLAIN
from service import children_of

SOCKET = "/run/bpfsbx/daemon.sock"
# The first release's header is a 32-bit type and a length.
FIRST_OPEN, FIRST_REPLY = 1, 11


@one_cpu
@only_on("bpf", "on the landlock engine, the first command's streams are fixed in the ruleset")
class SeveralCommandsTest(EnforcementTest):
    def test_each_command_may_reopen_only_its_own_descriptors(self):
        one, two = (self.write(self.key.parent / name, f"{name}\n") for name in ("one", "two"))
        script = f"cat {one} {two}; echo end"
        self.assertEqual(self.run_outside(script).stdout, "one\ntwo\nend\n")
        self.start_service()
        line = [BUILD / "run-each", "--engine", "bpf", "--user", self.user.name, "--", script, one, two, "update", one]
        for caller in (self.user, ROOT):
            result = self.assert_ok(self.run_outside(line, user=caller))
            self.assertEqual(result.stdout.split(), ["one", "end", "two", "end", "one", "end"], result)

    def test_a_reload_keeps_the_commands_descriptors(self):
        with open(self.key) as key:
            inside = self.inside(["--name", "agent", "--keep-fd", key.fileno()], pass_fds=[key.fileno()])
            self.assert_ok(self.run_outside([BPFSBX, "reload", "agent", "--net", "192.0.2.1:80"]))
            self.assertEqual(inside.get(f"/dev/fd/{key.fileno()}"), SECRET)


@one_cpu
@only_on("bpf", "the landlock engine starts without the daemon")
class DaemonsHelperTest(EnforcementTest):
    def test_a_killed_helper_is_replaced_and_its_sandboxes_go_on(self):
        inside = self.inside()
        (helper,) = children_of(self.service.process.pid)
        self.assertEqual(os.readlink(f"/proc/{helper}/exe"), str((BUILD / "bpfsbx-helper").resolve()))
        self.assertEqual(Path(f"/proc/{helper}/environ").read_bytes(), b"")
        self.service.note_helpers()
        os.kill(helper, signal.SIGKILL)
        wait_for(lambda: not is_running(helper))
        self.assert_ok(self.run_sandboxed([], ["true"]))
        self.assertEqual((self.outside().get(self.key), inside.get(self.key)), (SECRET, -errno.EACCES))
        self.end(inside)

    def test_a_launcher_of_the_first_release_is_told_of_the_version(self):
        self.start_service()
        with socket.socket(socket.AF_UNIX) as launcher:
            launcher.connect(SOCKET)
            launcher.sendall(struct.pack("II", FIRST_OPEN, 164) + bytes(164))
            kind, length, code = struct.unpack("III", launcher.recv(12, socket.MSG_WAITALL))
            self.assertEqual((kind, code), (FIRST_REPLY, errno.EPROTONOSUPPORT))
            self.assertIn(b"another version", launcher.recv(length - 4))

    def test_a_daemon_of_the_first_release_is_named_or_passed_over_for_sudo(self):
        """That daemon answers a type that it does not know with EPROTO."""

        def serve():
            for _ in range(2):
                with listener.accept()[0] as launcher:
                    launcher.recv(4096)
                    launcher.sendall(struct.pack("III", FIRST_REPLY, 4, errno.EPROTO))

        Path(SOCKET).parent.mkdir(exist_ok=True)
        Path(SOCKET).unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(SOCKET)
            os.chmod(SOCKET, 0o666)
            listener.listen()
            threading.Thread(target=serve, daemon=True).start()
            refused = self.run_sandboxed([], ["echo", "ran"], user=PLAIN, sudo=True, cwd=self.scratch)
            self.assertEqual((refused.returncode, refused.stdout), (125, ""), refused)
            self.assertIn("the daemon is another version", refused.stderr)
            self.assertEqual(self.run_sandboxed([], ["echo", "ran"], sudo=True).stdout, "ran\n")
