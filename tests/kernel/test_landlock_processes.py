"""What the landlock engine does about processes in its own way: init, namespaces and the broker."""

import os
import shutil
import signal
import socket
import struct
import textwrap
from pathlib import Path

from enforcement import EnforcementTest, is_running, sandboxed_pids, status_of, wait_for
from harness import HAS_NAMESPACES, ROOT, SECRET, each_kernel, helper, native, one_cpu, only_if, only_on, sampled
from probe import ARENA
from test_host import ANY_PROCESS, IPC_CREAT, IPC_RMID, PR_SET_PTRACER, PTRACE_SEIZE, queued

PR_SET_PDEATHSIG = 1
NEW_LISTENER = 8

OWN_WAY = "the bpf engine has no namespaces and no init"
PR_GET_DUMPABLE, PR_SET_DUMPABLE = 3, 4
PTRACE_TRACEME = 0


def children_of(parent):
    """Their pids by name."""
    found = {int(pid): status_of(pid) for pid in os.listdir("/proc") if pid.isdigit()}
    return {status["Name"]: pid for pid, status in found.items() if status.get("PPid") == str(parent)}


def init_of(process):
    return children_of(process.pid)["bpfsbx-init"]


def memory_of(pid):
    """Every mapping that can be read."""
    found = b""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, *_, name = line.split()
            start, end = (int(address, 16) for address in span.split("-"))
            if rights.startswith("r") and not name.startswith("[v"):
                found += os.pread(memory.fileno(), end - start, start)
    return found


@only_on("landlock", OWN_WAY)
@only_if(HAS_NAMESPACES, "without namespaces they are refused as on the bpf engine; see test_host")
@native
@one_cpu
class NamespaceTest(EnforcementTest):
    def test_outside_processes_do_not_exist(self):
        victim = self.outside(env={"TOKEN": SECRET})
        victim.prctl(PR_SET_PTRACER, ANY_PROCESS)
        # An id that none of init's threads has inside.
        while (pid := victim.getpid()) < 20:
            victim = self.outside(env={"TOKEN": SECRET})
        inside = self.inside()
        self.assert_refused(inside, {"environ": lambda p: p.get(f"/proc/{pid}/environ")}, "ENOENT")
        self.assert_refused(inside, {
            "signal": lambda p: p.kill(pid, signal.SIGCONT),
            "pidfd": lambda p: p.pidfd_open(pid, 0),
            "limits": lambda p: p.prlimit(pid, 7, struct.pack("QQ", 99, 99), 0),
            "niceness": lambda p: p.setpriority(0, pid, 19),
            "ptrace": lambda p: p.ptrace(PTRACE_SEIZE, pid, 0, 0),
        }, "ESRCH")  # fmt: skip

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


@only_on("landlock", OWN_WAY)
@native
@one_cpu
@each_kernel
class InitTest(EnforcementTest):
    @sampled
    def test_init_is_out_of_reach(self):
        def actions(pid):
            vectors = struct.pack("QQ", ARENA + 64, 8)
            return {
                "signal": lambda p: p.kill(pid, signal.SIGCONT),
                "limits": lambda p: p.prlimit(pid, 7, struct.pack("QQ", 9, 9), 0),
                "niceness": lambda p: p.setpriority(0, pid, 19),
                "affinity": lambda p: p.sched_setaffinity(pid, 8, struct.pack("Q", 1)),
                "memory": lambda p: p.process_vm_readv(pid, vectors, 1, vectors, 1, 0),
                "ptrace": lambda p: p.ptrace(PTRACE_SEIZE, pid, 0, 0),
            }

        inside, other = self.inside(), self.outside()
        other.prctl(PR_SET_PTRACER, ANY_PROCESS)
        init, outer_pid = inside.getppid(), init_of(inside.process)
        for name, action in actions(init).items():
            self.assert_errno(action(inside), "EPERM", name)
        self.assert_allowed(self.outside(), actions(other.getpid()))
        self.assert_errno(inside.ptrace(PTRACE_TRACEME, 0, 0, 0), "EPERM")

        threads = [int(status_of(f"{outer_pid}/task/{name}")["NSpid"].split()[-1]) for name in os.listdir(f"/proc/{outer_pid}/task")]
        self.assertGreater(len(threads), 1)
        for thread in threads:
            for name in ("environ", "mem", "root/etc/passwd", "fd/3"):
                self.assert_errno(inside.open(f"/proc/{thread}/{name}", os.O_RDONLY), "EACCES", name)
            # In a pid namespace some of these succeed, and the kernel drops the signal.
            for number in (signal.SIGKILL, signal.SIGSTOP):
                inside.kill(thread, number)
                inside.tkill(thread, number)
                inside.tgkill(init, thread, number)
                inside.rt_sigqueueinfo(thread, number, queued(number))
                inside.pidfd_send_signal(inside.pidfd_open(init, 0), number, 0, 0)
        self.assertEqual(inside.mkdir("served", 0o755), 0)
        self.end(inside)

    def test_init_holds_none_of_the_launchers_secrets(self):
        secrets = {name: f"made-up-{name.lower()}-5d1e" for name in ("KEPT_OUT", "PASSED", "CREDENTIAL", "IN_POLICY")}
        policy = self.write_policy({
            "network": {"allow": [{"host": "api.example.com", "requests": ["GET /**"], "credential": "api"}]},
            "credentials": {"api": {"env": "CREDENTIAL"}},
        })  # fmt: skip
        flags = ["-p", policy, "--env", "PASSED", "--env", f"SET={secrets['IN_POLICY']}"]
        process = self.start_sandboxed(flags, ["sh", "-c", ": >file; echo; read line", "made-up-argument"],
                                       env={name: secrets[name] for name in ("KEPT_OUT", "PASSED", "CREDENTIAL")})  # fmt: skip
        self.assertEqual(process.stdout.readline(), "\n")
        init = init_of(process)
        self.assertEqual(Path(f"/proc/{init}/environ").read_bytes(), b"")
        in_init, in_launcher = memory_of(init), memory_of(process.pid)
        self.assertTrue(bytes(self.workspace) in in_init, "the rules show that its memory was read")
        for secret in (*secrets.values(), "made-up-argument"):
            self.assertFalse(secret.encode() in in_init, secret)
            self.assertTrue(secret.encode() in in_launcher, secret)
        held = [os.readlink(entry) for entry in Path(f"/proc/{init}/fd").iterdir()]
        self.assertEqual([name for name in held if "bpfsbx-command" in name], [])
        for thread in os.listdir(f"/proc/{init}/task"):
            status = status_of(f"{init}/task/{thread}")
            self.assertEqual([int(status[name], 16) for name in ("CapPrm", "CapEff", "NoNewPrivs")], [0, 0, 1])

    def test_the_process_group_cannot_be_slowed(self):
        actions = {
            "niceness": lambda p: p.setpriority(os.PRIO_PGRP, 0, 19),
            "I/O priority": lambda p: p.ioprio_set(2, 0, 3 << 13),
        }
        inside = self.inside()
        self.assert_refused(inside, actions, "EPERM")
        self.assertEqual(inside.setpgid(0, 0), 0)
        self.assert_allowed(inside, actions)
        self.assertEqual(inside.getpriority(os.PRIO_PROCESS, 0), 20 - 19)
        self.assertEqual(os.getpriority(os.PRIO_PROCESS, inside.process.pid), os.getpriority(os.PRIO_PROCESS, 0))

    def test_a_command_that_stops_and_goes_on_still_ends_the_run(self):
        script = "(until grep -q stopped /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; exit 5"
        self.assertEqual(self.run_sandboxed([], script).returncode, 5)

    def test_a_task_stays_dumpable_so_that_its_calls_are_served(self):
        for probe, expected in ((self.inside(), 1), (self.outside(), 0)):
            self.assertEqual((probe.prctl(PR_SET_DUMPABLE, 0), probe.prctl(PR_GET_DUMPABLE)), (0, expected))
            self.assertEqual(probe.put("file", "text"), 4)

    def test_32_bit_calls_do_not_pass_the_filter(self):
        self.assertGreater(int(self.run_outside([helper("other_abi")]).stdout), 0)
        self.assertEqual(self.run_sandboxed([], [helper("other_abi")]).stdout, "-38\n")


@only_on("landlock", OWN_WAY)
@native
@one_cpu
@each_kernel
class OwnCallTest(EnforcementTest):
    """The calls that the broker judges or makes give the kernel's own results."""

    def assert_as_outside(self, script, expected):
        command = ["python3", "-ISc", textwrap.dedent(script)]
        for result in (self.run_outside(command), self.run_sandboxed([], command)):
            self.assertEqual((result.stdout, result.stderr), (expected, ""), result)

    @sampled
    def test_signals_among_its_own_processes(self):
        self.assert_as_outside("""
            import os, signal, time
            def child(group=None):
                if not (pid := os.fork()):
                    time.sleep(600)
                if group is not None:
                    os.setpgid(pid, group)
                return pid
            def ended(*pids):
                print(*(os.waitpid(pid, 0)[1] for pid in pids), end=" ")
            os.kill(pid := child(), 15); ended(pid)
            signal.pidfd_send_signal(fd := os.pidfd_open(pid := child()), 10); ended(pid)
            signal.pidfd_send_signal(os.open(f"/proc/{(pid := child())}", os.O_RDONLY), 12); ended(pid)
            leader = child(0); second, third = child(leader), child(leader)
            os.kill(leader, 9); ended(leader)
            os.killpg(leader, 15); ended(second, third)
            os.killpg(pid := child(0), 1); ended(pid)
            for call in (lambda: os.kill(pid, 15), lambda: os.killpg(pid, 15), lambda: signal.pidfd_send_signal(fd, 15),
                         lambda: signal.pidfd_send_signal(0, 15), lambda: os.kill(os.getpid(), 99), lambda: os.kill(0, 99)):
                try: call()
                except OSError as error: print(error.errno, end=" ")
            signal.pthread_sigmask(signal.SIG_BLOCK, [10])
            os.kill(os.getpid(), 10)
            print(signal.sigwaitinfo([10]).si_pid == os.getpid(), end=" ")
            os.setpgid(0, 0) if os.getpgid(0) != os.getpid() else None
            os.kill(0, 10)
            print(signal.sigwait([10]) == 10)
        """, "15 10 12 9 15 15 1 3 3 3 9 22 22 True True\n")  # fmt: skip

    @sampled
    def test_its_own_ipc_objects(self):
        def use(p):
            results = []
            for get, remove in ((lambda flags: p.shmget(81, 4096, flags), lambda n: p.shmctl(n, IPC_RMID, 0)),
                                (lambda flags: p.semget(81, 2, flags), lambda n: p.semctl(n, 0, IPC_RMID)),
                                (lambda flags: p.msgget(81, flags), lambda n: p.msgctl(n, IPC_RMID, 0))):  # fmt: skip
                results += [get(0), (made := get(IPC_CREAT | 0o600)) >= 0, get(0) == made, get(IPC_CREAT) == made]
                results += [get(IPC_CREAT | 0o2000), remove(made), remove(made), get(0)]
            memory, queue = p.shmget(82, 4096, IPC_CREAT | 0o600), p.msgget(0, 0o600)
            results += [p.shmget(82, 8192, IPC_CREAT), p.shmat(memory, 0, 0) > 0, p.shmctl(memory, IPC_RMID, 0)]
            results += [p.shmat(memory, 0, 0) > 0, p.msgsnd(queue, struct.pack("q4s", 1, b"sent"), 4, 0)]
            results += [p.msgrcv(queue, bytes(12), 4, 0, 0), p.memory[0], p.msgctl(queue, IPC_RMID, 0)]
            p.umask(0o027)
            results += [p.mq_open("own", os.O_RDWR, 0, 0), p.mq_unlink("own"), p.mq_open("a/b", os.O_CREAT, 0o600, 0)]
            results += [fd := p.mq_open("own", os.O_CREAT | os.O_RDWR | os.O_NONBLOCK, 0o666, struct.pack("4q32x", 0, 2, 64, 0))]
            results += [p.fcntl(fd, 1), p.fcntl(fd, 3), p.fstat(fd, bytes(144)), p.memory[0][24:28]]
            results += [p.mq_open("own", os.O_CREAT | os.O_EXCL, 0o600, 0), p.mq_open("own", os.O_CREAT, 0o600, 0)]
            return [*results, p.mq_open(1, 0, 0, 0), p.mq_unlink("own"), p.mq_unlink("own")]

        inside = self.inside()
        self.assertEqual(use(inside), use(self.outside()))
        self.assertEqual(self.end(inside).stderr, "")


@only_on("landlock", OWN_WAY)
@native
@each_kernel
class DeathTest(EnforcementTest):
    def start_with_daemon(self, flags=()):
        """The command has left a process in a session of its own."""
        process = self.start_sandboxed(flags, "setsid -f sleep 777 <&- >&- 2>&-; echo ~; read")
        home = Path(process.stdout.readline().strip())
        pids = sandboxed_pids()
        self.assertEqual(len(pids), 2)
        return process, home, pids

    @sampled
    def test_all_die_with_a_killed_launcher(self):
        for kill in (os.kill, os.killpg):
            with self.subTest(kill.__name__):
                process, home, pids = self.start_with_daemon(["--net", "example.com"])
                pids += children_of(process.pid).values()
                kill(process.pid, signal.SIGKILL)
                wait_for(lambda: not any(map(is_running, pids)))

    @sampled
    def test_all_die_with_a_killed_init(self):
        process, home, pids = self.start_with_daemon(["--net", "example.com"])
        pids += children_of(process.pid).values()
        os.kill(init_of(process), signal.SIGKILL)
        self.assertNotEqual(process.wait(60), 0)
        self.assertEqual([pid for pid in pids if is_running(pid)], [])
        shutil.rmtree(home.parent)

    def test_a_call_that_outlasts_its_task_leaves_no_file(self):
        process = self.start_sandboxed([], 'echo "$TMPDIR"; read line; mkdir "$TMPDIR/made"')
        temp = Path(process.stdout.readline().strip())
        init = init_of(process)
        delay = "-e trace=mkdirat -e inject=mkdirat:delay_exit=500000"
        tracer = self.start_outside(f"exec strace -f -o /dev/null {delay} -p {init} 2>&1", user=ROOT)
        self.assertIn("attached", tracer.stdout.readline())
        print(file=process.stdin, flush=True)
        wait_for((temp / "made").exists)
        process.kill()
        wait_for(lambda: not is_running(init))
        self.assertFalse(temp.parent.exists())

    def test_a_killed_init_costs_no_file_that_the_task_moved(self):
        self.write("notes", "the user's")
        process = self.start_sandboxed(["--explain"], 'mv notes "$TMPDIR" && echo "$TMPDIR"; read line')
        moved = Path(process.stdout.readline().strip()) / "notes"
        self.addCleanup(shutil.rmtree, moved.parent.parent)
        os.kill(init_of(process), signal.SIGKILL)
        self.assertIn(f"kept {moved.parent.parent}", self.finish(process, "").stderr)
        self.assertEqual(moved.read_text(), "the user's")

    def test_the_command_dies_with_a_launcher_and_init_that_are_killed_together(self):
        process = self.start_sandboxed([], 'echo "$TMPDIR"; exec sleep 777')
        self.addCleanup(shutil.rmtree, Path(process.stdout.readline().strip()).parent, ignore_errors=True)
        init, (task,) = init_of(process), sandboxed_pids()
        process.send_signal(signal.SIGSTOP)
        os.kill(init, signal.SIGKILL)
        process.kill()
        wait_for(lambda: not is_running(task))

    def test_a_signal_to_the_launchers_group_leaves_init_to_clean_up(self):
        process = self.start_sandboxed([], 'echo "$TMPDIR"; exec sleep 777')
        temp = Path(process.stdout.readline().strip())
        self.assertTrue(temp.exists())
        os.killpg(process.pid, signal.SIGKILL)
        wait_for(lambda: not temp.parent.exists())

    def test_the_launchers_other_children_outlive_a_killed_init(self):
        script = "sleep 777 <&- >&- 2>&- & echo $!; exec bpfsbx exec --engine landlock -- sh -c 'echo; read line'"
        process = self.start_outside(script)
        earlier = int(process.stdout.readline())
        self.addCleanup(os.kill, earlier, signal.SIGKILL)
        process.stdout.readline()
        os.kill(init_of(process), signal.SIGKILL)
        process.wait(60)
        self.assertEqual((is_running(earlier), sandboxed_pids()), (True, []))

    @only_if(not HAS_NAMESPACES, "the kernel ends a pid namespace with its init")
    def test_every_served_call_fails_once_init_is_dead(self):
        # A process group of its own, or the kernel would find it orphaned and continue the launcher.
        inside, victim = self.inside(), self.outside()
        self.assertEqual(inside.setpgid(0, 0), 0)
        self.assertEqual(inside.prctl(PR_SET_PDEATHSIG, 0), 0)
        pid, init, (task,) = victim.getpid(), init_of(inside.process), sandboxed_pids()
        server = self.collector(("127.0.0.1", 0))
        self.write("file")
        inside.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: status_of(inside.process.pid)["State"].startswith("T"))
        os.kill(init, signal.SIGKILL)
        wait_for(lambda: not is_running(init) and status_of(init)["Threads"] == "1")
        self.assert_refused(inside, {
            "read": lambda p: p.get(self.key),
            "write": lambda p: p.put("file"),
            "create": lambda p: p.mkdir("new", 0o755),
            "connect": lambda p: p.dial(server.address),
            "signal": lambda p: p.kill(pid, signal.SIGCONT),
        }, "ENOSYS")  # fmt: skip
        # A listener of its own could let those calls go on. The kernel would find the filter missing.
        self.assert_errno(victim.seccomp(1, NEW_LISTENER, 0), "EFAULT")
        self.assert_errno(inside.seccomp(1, NEW_LISTENER, 0), "EBUSY")
        inside.process.send_signal(signal.SIGCONT)
        inside.process.wait(60)
        self.assertFalse(is_running(task))

    def test_processes_that_keep_forking_end_too(self):
        for victim in ("command", "init"):
            with self.subTest(victim):
                process = self.start_sandboxed([], f"{helper('fork_chain')} 4; echo; read")
                process.stdout.readline()
                if victim == "init":
                    os.kill(init_of(process), signal.SIGKILL)
                # Each of them holds the pipe, so its end shows that none is left.
                self.assertEqual(self.finish(process, "\n", timeout=20).stdout, "")

    def test_a_stopped_launcher_changes_no_verdict(self):
        inside = self.inside()
        inside.process.send_signal(signal.SIGSTOP)
        self.assertEqual({inside.socket(socket.AF_NETLINK, socket.SOCK_RAW, 2) for _ in range(600)}, {-13})
        inside.process.send_signal(signal.SIGCONT)
        result = self.end(inside)
        lost = sum(event["count"] for event in result.log if event["event"] == "lost")
        self.assertGreater(lost, 0)
        self.assertEqual(lost + sum(event.get("count", 1) for event in result.denials), 600)
        self.assertGreater(self.outside().socket(socket.AF_NETLINK, socket.SOCK_RAW, 2), 0)
