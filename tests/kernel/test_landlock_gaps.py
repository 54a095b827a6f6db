"""Each gap of the landlock engine that concerns files, and what closes it."""

import fcntl
import os
import re
import shutil
import struct
import textwrap
from pathlib import Path

from enforcement import EnforcementTest
from harness import CHECKOUT, IS_LOGGED, SECRET, helper, native, one_cpu, only_if, only_on
from probe import AT_FDCWD

NO_GAPS = "the bpf engine has no gaps"


@only_on("landlock", NO_GAPS)
@native
class GapTest(EnforcementTest):
    def test_the_start_event_names_the_gaps_and_the_manual_explains_them(self):
        start = self.assert_ok(self.run_sandboxed(["--log", self.next_log(self.user)], ["true"])).log[0]
        named = {text.partition(":")[0] for text in start["gaps"]}
        self.assertLessEqual({"32-bit", "file-calls", "racing-exec", "replaced-grants", "unbrokered-reads"}, named)
        explained = set(re.findall(r"Gap `([\w-]+)`", (CHECKOUT / "docs/engines.md").read_text()))
        self.assertLessEqual(named, explained)
        self.assertLess(len(explained), 10)

    def test_32_bit_calls_are_refused(self):
        self.assertGreater(int(self.run_outside([helper("other_abi")]).stdout), 0)
        self.assertEqual(self.run_sandboxed([], [helper("other_abi")]).stdout, "-38\n")

    def test_file_calls_that_init_cannot_make_as_the_kernel_would(self):
        """Gap file-calls. Programs are prepared for ENOSYS from both calls, which older kernels lack."""
        self.write("file")
        (self.workspace / "link").symlink_to("file")
        how = struct.pack("3Q", os.O_PATH | os.O_NOFOLLOW, 0, 0)
        flags_of = lambda p, fd: p.fcntl(fd, fcntl.F_GETFL) & (os.O_PATH | os.O_NOFOLLOW)
        inside, outside = self.inside(["--explain"]), self.outside()
        for probe, kept in ((inside, 0), (outside, os.O_PATH | os.O_NOFOLLOW)):
            self.assertEqual(flags_of(probe, probe.open("file", os.O_NOFOLLOW)), kept & os.O_NOFOLLOW)
            self.assertEqual(flags_of(probe, probe.openat2(AT_FDCWD, "file", how, 24)), kept)
        self.assert_refused(inside, {"O_PATH on a symlink": lambda p: p.openat2(AT_FDCWD, "link", how, 24)}, "ENOSYS")
        self.assert_errno(inside.removexattrat(AT_FDCWD, "file", 0, "user.a"), "ENOSYS")

    def test_opening_a_terminal_does_not_make_it_the_controlling_one(self):
        """Gap file-calls."""
        script = """
            import fcntl, os, termios
            def has_terminal(): print(open("/proc/self/stat").read().split()[6] != "0", flush=True)
            name = os.ttyname(os.openpty()[1])
            if os.fork(): os._exit(os.wait()[1] != 0)
            os.setsid(); fd = os.open(name, os.O_RDWR); has_terminal()
            fcntl.ioctl(fd, termios.TIOCSCTTY, 0); has_terminal()
        """
        command = ["python3", "-Sc", textwrap.dedent(script)]
        self.assertEqual(self.run_outside(command).stdout, "True\nTrue\n")
        self.assertEqual(self.assert_ok(self.run_sandboxed([], command)).stdout, "False\nTrue\n")

    def test_a_program_that_is_swapped_after_the_check_meets_only_landlock(self):
        """Gap racing-exec: a denied program inside a grant can be run, and one outside the grants cannot."""
        def race(run, program, tries):
            return int(self.assert_ok(run([helper("exec_race"), "/bin/true", program, tries])).stdout)

        denied, beyond = (self.write(top / "false", Path("/bin/false").read_bytes(), 0o755) for top in (self.workspace, self.scratch))
        sandboxed = lambda command: self.run_sandboxed(["-q", "--deny", denied], command)
        self.assertEqual(sandboxed([denied]).returncode, 126)
        self.assertEqual(race(sandboxed, denied, 0), 1)
        self.assertEqual(race(sandboxed, beyond, 300), 0)
        self.assertEqual(race(self.run_outside, beyond, 0), 1)

    def test_a_granted_directory_that_is_made_anew_is_closed_to_programs(self):
        """Gap replaced-grants. The broker can open a file for the task, but cannot run one for it."""
        program = self.scratch / "sdk/true"
        self.write(program, Path("/bin/true").read_bytes(), mode=0o755)
        script = f"{program}; echo $?; read; {program}; echo $?"
        process = self.start_sandboxed(["--read", program.parent], script)
        self.assertEqual(process.stdout.readline(), "0\n")
        shutil.copytree(program.parent.rename(self.scratch / "old"), program.parent)
        self.assertEqual(self.finish(process, "\n").stdout, "126\n")
        self.assert_ok(self.run_sandboxed(["--read", program.parent], [program]))

    def test_a_program_that_may_not_be_read_does_not_run(self):
        """Gap file-calls. The broker could not see its interpreter."""
        program = self.write("program", Path("/bin/true").read_bytes(), mode=0o111)
        self.assert_ok(self.run_outside([program]))
        result = self.run_sandboxed([], ["sh", "-c", program])
        self.assertEqual(result.returncode, 126)
        self.assertIn("a program must be readable", result.stderr)

    def test_a_removed_file_of_another_program_stays_closed(self):
        """Its directory's name is free, but a directory of the task's there does not make the file the task's."""
        theirs = self.write("/tmp/editor/file", SECRET)
        inside, outside = self.inside(["--explain"]), self.outside()
        held = [probe.open(theirs, os.O_PATH) for probe in (inside, outside)]
        shutil.rmtree(theirs.parent)
        self.assertEqual(inside.mkdir(theirs.parent, 0o700), 0)
        self.assertEqual(outside.get(f"/proc/self/fd/{held[1]}"), SECRET)
        self.assert_errno(inside.get(f"/proc/self/fd/{held[0]}"), "EACCES")

    def test_the_workspace_itself_cannot_be_removed(self):
        """Gap replaced-grants."""
        self.assert_refused(self.inside(), {"rmdir": lambda p: p.rmdir(self.workspace)})


@only_on("landlock", NO_GAPS)
@only_if(not IS_LOGGED, "reads go to the broker")
@native
@one_cpu
class UnbrokeredReadTest(EnforcementTest):
    """Gap unbrokered-reads. --explain closes it, which is each test's control."""

    def test_a_refused_read_is_not_reported(self):
        for flags, is_reported in (([], False), (["--explain"], True)):
            result = self.run_sandboxed(flags, ["cat", self.key])
            self.assertEqual((result.stdout, f"--read {self.key}" in result.stderr), ("", is_reported), result)

    def test_temporary_directories_are_private(self):
        inside, other, explained = self.inside(), self.inside(), self.inside(["--explain"])
        for directory in map(Path, ("/tmp", "/var/tmp", "/dev/shm")):
            theirs = self.write(directory / "theirs", SECRET, mode=0o666)
            self.addCleanup(theirs.unlink)
            self.assert_refused(inside, {"read": lambda p: p.get(theirs)}, "ENOENT")
            self.assert_errno(explained.get(theirs), "EACCES")
            self.assert_allowed(inside, {
                "the same name": lambda p: p.put(theirs),
                "link": lambda p: p.link(theirs, directory / "own"),
            })  # fmt: skip
            self.assertEqual(theirs.read_text(), SECRET)
            self.assert_errno(other.get(directory / "own"), "ENOENT")
            self.assertFalse((directory / "own").exists())

    def test_a_read_grant_that_is_replaced_from_outside_is_lost(self):
        file = self.write(self.home / "settings", "old")
        inside, explained = self.inside(["--read", file]), self.inside(["--read", file, "--explain"])
        self.assertEqual(inside.get(file), "old")
        self.write(f"{file}.new", "new").rename(file)
        self.assert_errno(inside.get(file), "EACCES")
        self.assertEqual(explained.get(file), "new")

    def test_a_write_grant_that_the_task_makes_anew_gets_a_warning(self):
        out = self.write(self.scratch / "out/old").parent
        script = ["sh", "-c", f"rm -r {out} && mkdir {out} && echo new >{out}/new && cat {out}/new"]
        result = self.run_sandboxed(["--write", out], script)
        self.assertEqual((result.stdout, f"{out} was made anew" in result.stderr), ("", True), result)
        self.assertEqual(self.run_sandboxed(["--write", out, "--explain"], script).stdout, "new\n")

    def test_the_root_cannot_be_listed(self):
        self.assert_refused(self.inside(), {"list": lambda p: p.open("/", os.O_RDONLY)}, control=self.inside(["--explain"]))

    def test_the_users_own_rights_decide_in_etc(self):
        file = self.write("/etc/made-up", "private", mode=0o600)
        self.addCleanup(file.unlink)
        self.assertEqual(self.inside().get(file), "private")
        self.assert_errno(self.inside(["--explain"]).get(file), "EACCES")
