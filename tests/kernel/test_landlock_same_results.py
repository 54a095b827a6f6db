"""A call that the broker allows, and makes for the task, gives the kernel's own result."""

import collections
import errno
import fcntl
import os
import re
import stat
import struct
import textwrap
from pathlib import Path

from enforcement import EnforcementTest, outcome
from harness import guest_only, native, one_cpu, only_on, sampled, slow
from probe import ARENA, AT_FDCWD, MODE_OFFSET, number_of
from random_calls import TOP, RandomCalls

BROKER = "on the bpf engine the task makes its own calls"
# A restriction on reading inside a grant sends reads to the broker in every setting.
POLICIES = ([], ["--deny", "**/.env"])
AT_EMPTY_PATH = 0x1000
OTHER_GROUP = 4001
BAD_XATTR = {"E2BIG", "EFAULT", "EINVAL", "ERANGE"}
BAD_FILE = {"EACCES", "EBADF", "ELOOP", "ENAMETOOLONG", "ENOENT", "ENOTDIR", "EFAULT"}
MOST_FDS = 8
OPENS = ("open", "openat", "openat2", "creat")
# Levels above each twin, so that ".." leads to places that are alike too.
MARGIN = "up/" * 8


def describe_tree(root):
    """Each entry by its relative path. Times count only if a call set them, to early in 1970."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            status = os.lstat(path)
            content = None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path).replace(str(root), "")
            elif stat.S_ISREG(status.st_mode):
                with open(os.open(path, os.O_NOATIME), "rb") as file:
                    content = file.read()
            xattrs = {name: os.getxattr(path, name, follow_symlinks=False) for name in os.listxattr(path, follow_symlinks=False)}
            mtime = status.st_mtime_ns if status.st_mtime < 10**6 else None
            found[os.path.relpath(path, root)] = (oct(status.st_mode), status.st_uid, status.st_gid, status.st_nlink, mtime, content, xattrs)
    return found


def is_newer_than_the_kernel(name, arguments):
    """The broker serves these on any kernel, by way of /proc/self/fd as the task itself could."""
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return version < (6, 6) if name == "fchmodat2" else name == "linkat" and arguments[4] & AT_EMPTY_PATH and version < (6, 10)


class Twin:
    def __init__(self, root, probe):
        self.root, self.top, self.probe = root, root / MARGIN / "top", probe

    def call(self, name, *arguments):
        return self.probe.call(name, *(a.replace(TOP, str(self.top)) if isinstance(a, str) else a for a in arguments))

    def is_fifo(self, directory, path):
        found = self.call("newfstatat", directory, path, bytes(144), 0) == 0
        return found and stat.S_ISFIFO(struct.unpack_from("I", self.probe.memory[-1], MODE_OFFSET)[0])

    def describe_fd(self, fd):
        """Its path, its flags and its mode. F_GETFL lacks O_NOFOLLOW, which is a part of the gap file-calls."""
        length = self.probe.readlink(f"/proc/self/fd/{fd}", bytes(1024), 1024)
        path = os.fsdecode(self.probe.memory[1][:length]).replace(str(self.root), "").replace(MARGIN, "")
        self.probe.fstat(fd, bytes(144))
        mode = struct.unpack_from("I", self.probe.memory[0], MODE_OFFSET)[0]
        flags = [oct(self.probe.fcntl(fd, command) & ~os.O_NOFOLLOW) for command in (fcntl.F_GETFL, fcntl.F_GETFD)]
        return re.sub(r"\d+", "N", path), *flags, oct(mode)

    def observe(self, name, arguments):
        # With RESOLVE_BENEATH and "..", a rename anywhere on the machine makes the kernel ask for another try.
        while (result := self.call(name, *arguments)) == -errno.EAGAIN and name == "openat2":
            continue
        if result < 0:
            return (outcome(result),)
        memory = self.probe.memory[-1] if name.endswith("getxattr") and isinstance(arguments[2], bytes) else None
        return "ok", result, (*self.describe_fd(result), self.probe.write(result, "text", 4)) if name in OPENS else memory


@only_on("landlock", BROKER)
@native
@one_cpu
class SameResultsTest(EnforcementTest):
    def setUp(self):
        super().setUp()
        self.mount_with_xattrs(self.workspace)

    def plant(self, root):
        top = root / MARGIN / "top"
        for name in ("file", "dir/file", "dir/dir/a", "shared/file"):
            os.setxattr(self.write(top / name, name), "user.a", b"old")
        self.mkdir(top / "c")
        links = {"link": "file", "dir/link": "../shared", "dir/b": "absent", "dir/c": "c", "shared/link": top / "dir", "shared/b": "../a/"}
        for name, target in links.items():
            (top / name).symlink_to(target)
        os.mkfifo(top / "dir/a")
        self.give(root)
        os.chown(top / "shared", -1, OTHER_GROUP)
        (top / "shared").chmod(0o2775)
        return top

    def twins(self, label, flags):
        roots = [self.workspace / f"{label}-{side}" for side in "io"]
        inside = self.inside(["-w", self.workspace, *flags], cwd=self.plant(roots[0]))
        return Twin(roots[0], inside), Twin(roots[1], self.outside(cwd=self.plant(roots[1])))

    def assert_same(self, twins, name, *arguments):
        inside, outside = (twin.observe(name, arguments) for twin in twins)
        # Kernels differ in which of two faults they report for an extended attribute.
        has_two_faults = "xattr" in name and {inside[0], outside[0]} & BAD_XATTR and {inside[0], outside[0]} & BAD_FILE
        if inside != outside and not has_two_faults:
            fds = {a: twins[1].describe_fd(a)[:2] for a in range(3, 3 + MOST_FDS + 1) if twins[1].probe.fcntl(a, fcntl.F_GETFD) >= 0}
            self.fail(f"{name}{arguments!r:.600}\n inside: {inside}\noutside: {outside}\n{fds!r:.900}")
        return outside

    def assert_same_trees(self, twins):
        inside, outside = (describe_tree(twin.root) for twin in twins)
        differing = {name for name in inside.keys() | outside.keys() if inside.get(name) != outside.get(name)}
        self.assertEqual(*({name: tree.get(name) for name in differing} for tree in (inside, outside)))
        return outside

    def play(self, seed, count, seen):
        twins = self.twins(seed, POLICIES[seed % 2])
        calls = RandomCalls(seed, self.user.uid, twins[1].is_fifo)
        for turn in range(count):
            if turn % 20 == 0:
                names = self.assert_same_trees(twins)
                calls.entries = sorted(name.partition("/top/")[2] for name in names if "/top/" in name) or ["a"]
            name, arguments = calls.next_call()
            if is_newer_than_the_kernel(name, arguments):
                continue
            result = self.assert_same(twins, name, *arguments)
            seen[name].add(result[0])
            if name in OPENS and result[0] == "ok":
                calls.fds.append(result[1])
                # A descriptor above the top would let later calls climb out of the margin.
                if "/top" not in result[2][0]:
                    self.assert_same(twins, "close", calls.fds.pop())
                elif len(calls.fds) > MOST_FDS:
                    self.assert_same(twins, "close", calls.fds.pop(calls.randrange(MOST_FDS)))
        self.assert_same_trees(twins)
        self.assert_logged(self.end(twins[0].probe), False, verdict="deny")
        self.end(twins[1].probe)

    def check(self, seeds, count):
        seen = collections.defaultdict(set)
        for seed in seeds:
            with self.subTest(seed=seed):
                self.play(seed, count, seen)
        self.assertEqual([name for name, results in seen.items() if not results & {"ok", "ENOSYS"}], [], "never succeeded")
        errors = "EACCES EBADF EBUSY EEXIST EFAULT EINVAL EISDIR ELOOP ENAMETOOLONG ENODATA ENOENT ENOTDIR ENOTEMPTY EPERM EXDEV"
        self.assertEqual(set(errors.split()) - set().union(*seen.values()), set(), "never seen")

    def test_random_calls(self):
        self.check(range(16), 250)

    @sampled
    def test_two_seeds_of_random_calls(self):
        for seed in (16, 1375):
            self.play(seed, 250, collections.defaultdict(set))

    @slow
    def test_100000_random_calls(self):
        self.check(range(1000, 1400), 250)

    def test_cases_that_chance_seldom_finds(self):
        create, unnamed = os.O_WRONLY | os.O_CREAT, os.O_RDWR | os.O_TMPFILE
        # The last path ends on the last mapped byte, or runs past it.
        at_the_edge = lambda text: (ARENA + (1 << 16) - len(text), 0o755, bytes((1 << 16) - len(text)) + text)
        chain = [("symlink", f"l{n - 1}" if n else "file", f"l{n}") for n in range(41)]
        for number, flags in enumerate(POLICIES):
            twins = self.twins(number, flags)
            for expected, *call in (
                ("ok", "open", "dir", unnamed, 0o666),
                ("ok", "linkat", AT_FDCWD, "/proc/self/fd/3", AT_FDCWD, "named", 0x400),
                ("ok", "open", "named", os.O_WRONLY),
                ("ok", "unlink", "named"),
                ("ok", "open", "/dev/fd/3", os.O_RDWR | os.O_TRUNC),
                ("ok", "fchmod", 3, 0o600),
                ("EEXIST", "open", "dir/b", create | os.O_EXCL, 0o666),
                ("ELOOP", "open", "dir/b", create | os.O_NOFOLLOW, 0o666),
                ("ok", "open", "dir/b", create, 0o666),
                ("ok", "umask", 0o027),
                ("ok", "mkdir", "shared/new/", 0o777),
                ("ok", "open", "shared/new/file", create, 0o2777),
                ("ok", "open", "unwritable", create, 0),
                ("ENXIO", "open", "dir/a", os.O_WRONLY | os.O_NONBLOCK),
                *(("ok", "mkdir", "./" * 120 + "n" * length, 0o777) for length in (15, 16, 17)),
                ("ok", "mkdir", *at_the_edge(b"edge\0")),
                ("EFAULT", "mkdir", *at_the_edge(b"edge")),
                *(("ok", *call) for call in chain),
                ("ok", "truncate", "l39", 2),
                ("ELOOP", "truncate", "l40", 1),
                ("ok", "chdir", "dir/dir"),
                ("ok", "chmod", "..", 0),
                ("ok", "open", "below-a-closed-directory", create, 0o666),
                ("ok", "chdir", f"{TOP}/c"),
                ("ok", "rmdir", "../c"),
                ("ENOENT", "mkdir", "in-a-removed-directory", 0o777),
                ("ok", "open", ".", os.O_RDONLY),
                ("ok", "mkdir", "../beside-it", 0o777),
            ):
                with self.subTest(flags=flags, call=f"{call!r:.100}"):
                    self.assertEqual(self.assert_same(twins, *call)[0], expected)
            self.assert_same_trees(twins)

    def test_what_is_the_tasks_own_is_not_the_brokers(self):
        script = """
            import ctypes, os, resource, signal, threading
            def attempt(action):
                try: print(action())
                except OSError as error: print(error.strerror)
            def in_a_thread():
                ctypes.CDLL(None).prctl(15, b"worker")
                print(open("/proc/thread-self/comm").read(), open("/proc/self/comm").read())
                open("from-a-thread", "w")
            (thread := threading.Thread(target=in_a_thread)).start(); thread.join()
            print(open("/proc/self/stat").read().split()[0] == str(os.getpid()))
            reader, writer = os.pipe()
            open(f"/dev/fd/{writer}", "w").write("pipe"); print(os.read(os.open(f"/dev/fd/{reader}", 0), 9))
            memory = os.memfd_create("m"); os.fchmod(memory, 0o600); open(f"/proc/self/fd/{memory}", "w")
            attempt(lambda: open("/dev/tty"))
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
            attempt(lambda: os.truncate("from-a-thread", 11))
            os.write(os.open("from-a-thread", os.O_WRONLY), b"kept")
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
            attempt(lambda: open("from-a-thread", "w"))
            attempt(lambda: open("never-made", "x"))
            print(os.stat("from-a-thread").st_size, os.path.exists("never-made"))
        """
        command = ["python3", "-Sc", textwrap.dedent(script)]
        outside = self.assert_ok(self.run_outside(command)).stdout
        self.assertIn("File too large\nToo many open files\nToo many open files\n4 False", outside)
        for flags in POLICIES:
            self.assertEqual(self.assert_ok(self.run_sandboxed(flags, command)).stdout, outside)

    # Each call of make() has a umask and a directory of its own, always under the same descriptor.
    MAKER = textwrap.dedent("""
        import ctypes, os, sys, threading
        def make(mask):
            os.umask(mask); os.mkdir(f"{mask}"); os.dup2(os.open(f"{mask}", os.O_RDONLY), 9)
            for name in "abcd": os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o666, dir_fd=9))
    """)

    def assert_made(self, top, masks):
        modes = {str(file.relative_to(top)): stat.S_IMODE(file.stat().st_mode) for file in top.glob("*/*")}
        self.assertEqual(modes, {f"{mask}/{name}": 0o666 & ~mask for mask in masks for name in "abcd"})

    def test_each_thread_has_its_own_umask_and_descriptors(self):
        script = """
            def apart(action):
                (thread := threading.Thread(target=lambda: (ctypes.CDLL(None).unshare(0x600), action()))).start(); thread.join()
            for mask in range(0, 20, 2):
                make(mask); apart(lambda: make(mask + 1))
            # The thread that runs a program takes the main thread's id.
            apart(lambda: os.execv(sys.executable, ["python3", "-Sc", sys.argv[1] + "make(20)"]))
        """
        command = ["python3", "-Sc", self.MAKER + textwrap.dedent(script), self.MAKER]
        for name, run in (("outside", self.run_outside), ("inside", lambda *words, **options: self.run_sandboxed([], *words, **options))):
            (top := self.workspace / name).mkdir()
            self.give(top)
            self.assert_ok(run(command, cwd=top))
            self.assert_made(top, range(21))

    @guest_only
    def test_a_process_may_get_the_id_of_one_that_has_ended(self):
        script = """
            for mask in sys.stdin:
                if not (child := os.fork()):
                    make(int(mask)); os._exit(0)
                print(child, os.wait()[1], flush=True)
        """
        # An audit has no namespaces, so its ids are the guest's.
        process = self.start_sandboxed(["--audit"], ["python3", "-Sc", self.MAKER + textwrap.dedent(script)])
        children = []
        while len(children) == len(set(children)):
            if children:
                Path("/proc/sys/kernel/ns_last_pid").write_text(str(children[-1] - 1))
            print(len(children), file=process.stdin, flush=True)
            child, status = map(int, process.stdout.readline().split())
            self.assertEqual(status, 0)
            children.append(child)
        self.assert_ok(self.finish(process))
        self.assert_made(self.workspace, range(len(children)))

    def test_a_lock_ends_with_close(self):
        script = """
            import fcntl, os
            for flags in [os.O_RDWR | os.O_CREAT, os.O_RDONLY] * 300:
                fd = os.open("lock", flags)
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.close(fd)
        """
        for flags in POLICIES:
            self.assert_ok(self.run_sandboxed(flags, ["python3", "-Sc", textwrap.dedent(script)]))


@only_on("landlock", BROKER)
@native
@one_cpu
class BlockedCallTest(EnforcementTest):
    """An open of a FIFO waits for the other end. It is for writing, so it goes to the broker in every setting."""

    PRELUDE = """
        import ctypes, os, signal, sys, threading, time
        libc = ctypes.CDLL(None, use_errno=True)
        def wait_until_opening(thread):
            while open(f"/proc/{thread}/syscall").read().split()[0] != OPENAT or open(f"/proc/{thread}/stat").read().split()[2] == "R":
                time.sleep(0.01)
        def in_a_child(action):
            if not (child := os.fork()):
                action(); os._exit(0)
            wait_until_opening(child)
            return child
        os.mkfifo("fifo")
    """.replace("OPENAT", repr(str(number_of("openat"))))

    def assert_prints(self, script, expected):
        command = ["python3", "-uSc", textwrap.dedent(self.PRELUDE) + textwrap.dedent(script)]
        for run in (self.run_outside, *(lambda command, flags=flags: self.run_sandboxed(flags, command) for flags in POLICIES)):
            result = self.assert_ok(run(command))
            self.assertEqual(result.stdout, expected, result)
            (self.workspace / "fifo").unlink()

    def test_it_holds_up_no_other(self):
        self.assert_prints("""
            children = [in_a_child(lambda: os.write(os.open("fifo", os.O_WRONLY), b"x")) for _ in range(40)]
            os.mkdir("made"); open("made/file", "w"); os.rename("made/file", "moved"); os.rmdir("made")
            reader = os.open("fifo", os.O_RDONLY)
            print({os.waitpid(child, 0)[1] for child in children}, len(os.read(reader, 99)))
        """, "{0} 40\n")  # fmt: skip

    def test_a_handler_interrupts_it(self):
        self.assert_prints("""
            signal.signal(signal.SIGUSR1, lambda *_: None)
            child = in_a_child(lambda: print(libc.open(b"fifo", os.O_WRONLY), os.strerror(ctypes.get_errno())))
            os.kill(child, signal.SIGUSR1); os.wait()
        """, "-1 Interrupted system call\n")  # fmt: skip

    @sampled
    def test_it_restarts_after_a_handler_that_asks_for_that(self):
        self.assert_prints("""
            handled, wakeup = os.pipe2(0); os.set_blocking(wakeup, False)
            signal.signal(signal.SIGUSR1, lambda *_: None); signal.siginterrupt(signal.SIGUSR1, False)
            def write():
                signal.set_wakeup_fd(wakeup); libc.write(libc.open(b"fifo", os.O_WRONLY), b"sent", 4)
            os.kill(child := in_a_child(write), signal.SIGUSR1)
            os.read(handled, 1); wait_until_opening(child)
            print(open("fifo").read())
        """, "sent\n")  # fmt: skip

    def test_it_can_be_stopped_and_continued(self):
        self.assert_prints("""
            child = in_a_child(lambda: libc.write(libc.open(b"fifo", os.O_WRONLY), b"sent", 4))
            os.kill(child, signal.SIGSTOP); print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
            os.kill(child, signal.SIGCONT); print(open("fifo").read())
        """, "True\nsent\n")  # fmt: skip

    @sampled
    def test_a_process_stops_while_another_thread_waits_in_it(self):
        self.assert_prints("""
            ready, tell = os.pipe()
            if not (child := os.fork()):
                thread = threading.Thread(target=lambda: libc.write(libc.open(b"fifo", os.O_WRONLY), b"sent", 4))
                thread.start(); wait_until_opening(f"self/task/{thread.native_id}"); os.write(tell, b"x")
                thread.join(); os._exit(0)
            os.read(ready, 1)
            os.kill(child, signal.SIGSTOP); print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
            os.kill(child, signal.SIGCONT); print(open("fifo").read())
        """, "True\nsent\n")  # fmt: skip

    @guest_only
    def test_at_a_limit_on_processes_it_gives_way_to_other_calls(self):
        """Native runs share a user, and so this limit."""
        script = """
            def wait(): print(libc.open(b"fifo", os.O_WRONLY), os.strerror(ctypes.get_errno()))
            threading.stack_size(1 << 18)
            gate = threading.Event()
            waiters = [threading.Thread(target=lambda: (gate.wait(), wait()), daemon=True) for _ in range(20)]
            for thread in waiters: thread.start()
            try:
                while True: threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
            except RuntimeError:
                gate.set()
            while all(thread.is_alive() for thread in waiters): time.sleep(0.01)
            os.mkdir("made"); os._exit(0)
        """
        command = ["python3", "-uSc", textwrap.dedent(self.PRELUDE) + textwrap.dedent(script)]
        result = self.run_outside(["prlimit", "--nproc=60", "bpfsbx", "exec", "--engine", "landlock", "--", *command])
        self.assertIn("Cannot allocate memory", self.assert_ok(result).stdout)
        self.assertIn("leaves it no thread", result.stderr)

    def test_a_signal_ends_it_and_leaves_no_writer(self):
        self.assert_prints("""
            for number in (signal.SIGTERM, signal.SIGKILL):
                os.kill(in_a_child(lambda: os.open("fifo", os.O_WRONLY)), number)
                print(os.wait()[1])
            in_a_child(lambda: os.write(os.open("fifo", os.O_WRONLY), b"sent"))
            print(open("fifo").read())
        """, "15\n9\nsent\n")  # fmt: skip

    def test_the_sandbox_ends_while_one_waits(self):
        script = textwrap.dedent(self.PRELUDE) + 'in_a_child(lambda: os.open("fifo", os.O_WRONLY)); sys.exit(7)'
        self.assertEqual(self.run_sandboxed([], ["python3", "-Sc", script]).returncode, 7)
