"""The descriptors that a command starts with give it no more than they are open for."""

import os
import socket

from harness import CAN_COPY_FDS, IS_LOGGED, SECRET, SandboxTest, native, one_cpu, only_on


@only_on("landlock", "the bpf engine judges each use of a descriptor, and test_exec has its tests")
@native
@one_cpu
class StreamTest(SandboxTest):
    def test_an_input_file_gives_no_way_to_change_it(self):
        file = self.write(".envrc", "one\ntwo\n")
        with file.open("rb", buffering=0) as stream:
            result = self.run_sandboxed([], "read x; echo $x; echo >/dev/stdin; chmod 777 /dev/stdin", stdin=stream)
            self.assertEqual((result.stdout, stream.read()), ("one\n", b"two\n"), result)
            self.assertEqual((file.read_text(), file.stat().st_mode & 0o777), ("one\ntwo\n", 0o644))
            self.assert_ok(self.run_outside("echo >/dev/stdin && chmod 777 /dev/stdin", stdin=stream))

    def test_a_directory_opens_nothing_beneath_it(self):
        directory = os.open(self.key.parent, os.O_RDONLY)
        self.addCleanup(os.close, directory)
        script = f"cat /dev/stdin/{self.key.name}; touch /dev/stdin/new && echo ' made'; echo ran"
        result = self.run_sandboxed([], script, stdin=directory)
        # Where mounts hide something from the command, a directory from outside would lead round them.
        self.assertEqual((result.returncode, result.stdout), (0, "ran\n") if IS_LOGGED else (125, ""), result)
        self.assertEqual(self.run_outside(script, stdin=directory).stdout, f"{SECRET} made\nran\n")

    def test_a_socket_that_a_write_can_aim_is_refused_as_a_stream(self):
        for kind in ((socket.AF_NETLINK, socket.SOCK_DGRAM), (socket.AF_PACKET, socket.SOCK_DGRAM),
                     (socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)):  # fmt: skip
            with self.subTest(kind), socket.socket(*kind) as stream:
                result = self.run_sandboxed([], ["echo", "ran"], stdin=stream)
                self.assertEqual((result.returncode, result.stdout), (125, ""), result)
                self.assertIn("descriptor 0 is a netlink, packet or raw socket", result.stderr)
                self.assertEqual(self.run_outside("echo ran", stdin=stream).stdout, "ran\n")
        for kind, runs in (((socket.AF_UNIX, socket.SOCK_DGRAM), CAN_COPY_FDS), ((socket.AF_INET, socket.SOCK_STREAM), True)):
            with self.subTest(kind), socket.socket(*kind) as stream:
                result = self.run_sandboxed([], ["echo", "ran"], stdin=stream)
                self.assertEqual((result.returncode, result.stdout), (0, "ran\n") if runs else (125, ""), result)
