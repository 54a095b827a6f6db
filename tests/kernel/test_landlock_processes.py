"""What the landlock engine does about processes and sockets in its own way."""

import os
import signal
import socket
import struct
import textwrap
from pathlib import Path

from enforcement import EnforcementTest, is_running, sandboxed_pids, wait_for
from harness import ROOT, SECRET, each_kernel, helper, one_cpu, only_on
from test_host import IPC_CREAT, IPC_RMID, PTRACE_SEIZE, SettingTest

OWN_WAY = "the bpf engine has no namespaces and no warden"


@only_on("landlock", OWN_WAY)
@one_cpu
@each_kernel
class NamespaceTest(SettingTest):
    def test_outside_processes_do_not_exist(self):
        self.set_kernel("kernel/yama/ptrace_scope", "0")
        pid = self.outside(env={"TOKEN": SECRET}).getpid()
        inside = self.inside()
        self.assert_refused(inside, {"environ": lambda p: p.get(f"/proc/{pid}/environ")}, "ENOENT")
        self.assert_refused(inside, {
            "signal": lambda p: p.kill(pid, signal.SIGCONT),
            "pidfd": lambda p: p.pidfd_open(pid, 0),
            "limits": lambda p: p.prlimit(pid, 7, struct.pack("QQ", 99, 99), 0),
            "niceness": lambda p: p.setpriority(0, pid, 5),
            "ptrace": lambda p: p.ptrace(PTRACE_SEIZE, pid, 0, 0),
        }, "ESRCH")  # fmt: skip

    def test_the_warden_is_out_of_reach(self):
        self.set_kernel("kernel/yama/ptrace_scope", "0")
        for options in ({}, {"by_root": True}, {"user": ROOT}):
            inside = self.inside(["-w", self.workspace], env={"TOKEN": SECRET}, **options)
            for name in ("environ", "mem", "root/etc/passwd", "fd/3"):
                self.assert_errno(inside.open(f"/proc/1/{name}", os.O_RDONLY), "EACCES", name)
            self.assert_errno(inside.ptrace(PTRACE_SEIZE, 1, 0, 0), "EPERM")
            inside.kill(1, signal.SIGKILL)
            self.assert_allowed(inside, {"its own": lambda p: p.open("/proc/self/mem", os.O_RDONLY)})
            self.end(inside)

    def test_a_signal_to_the_process_group_stays_inside(self):
        script = "(echo; exec sleep 600) >ready & read <ready; trap '' USR1; kill -USR1 0; wait $!; echo $?"
        around = ["bash", "-c", "rm -f ready; mkfifo ready; trap 'echo reached' USR1; \"$@\"; :", "-"]
        sandboxed = ["bpfsbx", "exec", "--engine", "landlock", "--"]
        for prefix, expected in ((sandboxed, "138\n"), ([], "138\nreached\n")):
            result = self.run_outside([*around, *prefix, "bash", "-c", script])
            self.assertEqual(result.stdout, expected, result)

    def test_the_process_group_cannot_be_slowed(self):
        self.assert_refused(self.inside(), {
            "niceness": lambda p: p.setpriority(os.PRIO_PGRP, 0, 5),
            "I/O priority": lambda p: p.ioprio_set(2, 0, 3 << 13),
        }, "EPERM")  # fmt: skip

    def test_a_command_that_stops_and_goes_on_still_ends_the_run(self):
        script = "(until grep -q stopped /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; exit 5"
        self.assertEqual(self.run_sandboxed([], script).returncode, 5)

    def test_all_die_with_a_killed_launcher(self):
        process = self.start_sandboxed([], "setsid -f sleep 777; echo; read", by_root=True)
        process.stdout.readline()
        pids = sandboxed_pids()
        self.assertGreaterEqual(len(pids), 3)
        process.kill()
        wait_for(lambda: not any(map(is_running, pids)))
        self.assert_ok(self.run_sandboxed([], ["true"]))

    def test_a_user_needs_no_right_to_make_user_namespaces(self):
        self.set_kernel("kernel/unprivileged_userns_clone", "0")
        self.assertNotEqual(self.run_outside(["unshare", "-U", "true"]).returncode, 0)
        self.write("token", SECRET)
        inside = self.inside(["--deny", "token"], sudo=True)
        self.assertEqual(inside.get("/proc/self/uid_map").split(), [str(self.user.uid)] * 2 + ["1"])
        self.assert_refused(inside, {"key": lambda p: p.get(self.key), "mask": lambda p: p.get("token")})
        inside.serve("own")
        self.assertEqual(inside.dial("own"), 4)

    def test_ipc_objects_are_the_sandboxs_own(self):
        inside, outside = self.inside(), self.outside()
        memory = outside.shmget(71, 4096, IPC_CREAT | 0o600)
        outside.mq_open("theirs", os.O_CREAT | os.O_RDWR, 0o600, 0)
        self.assert_errno(inside.shmctl(memory, IPC_RMID, 0), "EINVAL")
        self.assert_refused(inside, {
            "memory": lambda p: p.shmget(71, 4096, 0),
            "queue": lambda p: p.mq_unlink("theirs"),
        }, "ENOENT")  # fmt: skip
        self.assert_allowed(inside, {
            "own memory": lambda p: p.shmget(72, 4096, IPC_CREAT | 0o600),
            "own queue": lambda p: p.mq_open("own", os.O_CREAT | os.O_RDWR, 0o600, 0),
        })  # fmt: skip
        self.assert_errno(outside.shmget(72, 4096, 0), "ENOENT")
        self.assertEqual((outside.shmctl(memory, IPC_RMID, 0), os.listdir("/dev/mqueue")), (0, []))

    def test_a_stopped_launcher_changes_no_verdict(self):
        inside = self.inside()
        inside.process.send_signal(signal.SIGSTOP)
        self.assertEqual({inside.socket(socket.AF_NETLINK, socket.SOCK_RAW, 2) for _ in range(200)}, {-13})
        inside.process.send_signal(signal.SIGCONT)
        result = self.end(inside)
        lost = sum(event["count"] for event in result.log if event["event"] == "lost")
        self.assertGreater(lost, 0)
        self.assertEqual(lost + sum(event.get("count", 1) for event in result.denials), 200)
        self.assertGreater(self.outside().socket(socket.AF_NETLINK, socket.SOCK_RAW, 2), 0)

    def test_32_bit_calls_do_not_pass_the_filter(self):
        self.assertGreater(int(self.run_outside([helper("other_abi")]).stdout), 0)
        self.assertEqual(self.run_sandboxed([], [helper("other_abi")]).stdout, "-38\n")


@only_on("landlock", OWN_WAY)
@one_cpu
@each_kernel
class SocketCallTest(EnforcementTest):
    def test_they_behave_as_outside(self):
        script = textwrap.dedent("""
            import _socket as s, _signal as signal, os
            def pair(kind=s.SOCK_STREAM): return s.socketpair(s.AF_UNIX, kind)
            a, b = pair()
            b.setsockopt(s.SOL_SOCKET, s.SO_PASSCRED, 1)
            a.sendmsg([b"a", b"", b"b"], [(s.SOL_SOCKET, s.SCM_RIGHTS, bytes([1, 0, 0, 0]))])
            data, control, *_ = b.recvmsg(9, 99)
            control = {kind: int.from_bytes(value[:4], "little") for _, kind, value in control}
            os.write(control[s.SCM_RIGHTS], b"%s %d " % (data, control[s.SCM_CREDENTIALS] == os.getpid()))

            big = os.urandom(700) * 1000
            if not os.fork():
                os._exit(a.sendmsg([big[:5], big[5:]]) != len(big))
            print(b.recv(len(big), s.MSG_WAITALL) == big, os.wait()[1], end=" ")

            def leave(*_): raise TimeoutError
            signal.signal(signal.SIGALRM, leave)
            signal.setitimer(signal.ITIMER_REAL, 1)
            a, b = pair(s.SOCK_DGRAM)
            try:
                while True: a.sendmsg([big[:9000]])
            except TimeoutError: print("interrupted", end=" ")

            os.umask(0o027); os.mkdir(name := str(os.getpid())); os.chdir(name)
            (named := s.socket(s.AF_UNIX)).bind("socket")
            print(named.getsockname(), oct(os.stat("socket").st_mode), flush=True)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            a, b = pair(); b.close(); a.sendmsg([b"x"])
        """)
        command = ["python3", "-ISc", script]
        expected = "ab 1 True 0 interrupted socket 0o140750\n"
        inside, outside = self.run_sandboxed([], command), self.run_outside(command)
        self.assertEqual((inside.stdout, inside.returncode), (expected, 128 + signal.SIGPIPE), inside)
        self.assertEqual((outside.stdout, outside.returncode), (expected, -signal.SIGPIPE), outside)

    def test_a_name_that_changes_hands_closes(self):
        inside = self.inside()
        for address in ("\0shared", self.workspace / "shared"):
            fd, _ = inside.serve(address)
            self.assertEqual([inside.dial(address), inside.close(fd)], [4, 0])
            inside.unlink("shared")
            self.assert_unreachable(inside, self.collector(address), lambda p: p.dial(address), "EACCES")

    def test_a_rule_reaches_a_later_socket_in_the_hosts_tmp(self):
        path = Path("/tmp/service.socket")
        self.addCleanup(path.unlink)
        closed, opened = self.inside(), self.inside([f"--net=unix:{path}"])
        server = self.collector(path)
        self.assert_reachable(opened, server, lambda p: p.dial(path))
        self.assert_unreachable(closed, server, lambda p: p.dial(path), "EACCES")

    def test_a_passed_socket_cannot_be_aimed(self):
        def aim(probe):
            fd, address = probe.serve(f"\0{probe.process.pid}", socket.SOCK_DGRAM)
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, socket.socket(type=socket.SOCK_DGRAM) as loose:
                sender.connect(address)
                socket.send_fds(sender, [b"here"], [loose.fileno()])
            probe.message("recvmsg", fd, bytes(24))
            return probe.send_to(struct.unpack("i", probe.memory[0][96:100])[0], server.address)

        server = self.collector(("127.0.0.1", 0), socket.SOCK_DGRAM)
        self.assert_unreachable(self.inside(), server, aim, "EACCES")


@only_on("landlock", OWN_WAY)
class SocketRaceTest(EnforcementTest):
    def test_no_race_reaches_an_outside_socket(self):
        server = self.collector(self.workspace / "b", socket.SOCK_DGRAM)
        result = self.assert_ok(self.run_sandboxed(["-q"], [helper("address_race"), "500"]))
        self.assertIn(int(result.stdout), range(1, 500))
        self.assertFalse(server.arrived())
        self.assert_ok(self.run_outside([helper("address_race"), "5000"]))
        self.assertTrue(server.arrived())
