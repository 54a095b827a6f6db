"""Each gap of the landlock engine that concerns files, and what closes it."""

import os
import re
import shutil
from pathlib import Path

from enforcement import EnforcementTest
from harness import CHECKOUT, IS_LOGGED, SECRET, helper, native, one_cpu, only_if, only_on

NO_GAPS = "the bpf engine has no gaps"


@only_on("landlock", NO_GAPS)
@native
@one_cpu
class GapTest(EnforcementTest):
    def test_the_start_event_names_the_gaps_and_the_manual_explains_them(self):
        start = self.assert_ok(self.run_sandboxed(["--log", self.next_log(self.user)], ["true"])).log[0]
        named = {text.partition(":")[0] for text in start["gaps"]}
        self.assertLessEqual({"32-bit", "interrupted-calls", "replaced-grants", "unbrokered-reads"}, named)
        explained = set(re.findall(r"Gap `([\w-]+)`", (CHECKOUT / "docs/engines.md").read_text()))
        self.assertLessEqual(named, explained)
        self.assertLess(len(explained), 10)

    def test_32_bit_calls_are_refused(self):
        self.assertGreater(int(self.run_outside([helper("other_abi")]).stdout), 0)
        self.assertEqual(self.run_sandboxed([], [helper("other_abi")]).stdout, "-38\n")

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

    def test_the_root_cannot_be_listed(self):
        self.assert_refused(self.inside(), {"list": lambda p: p.open("/", os.O_RDONLY)}, control=self.inside(["--explain"]))

    def test_the_users_own_rights_decide_in_etc(self):
        file = self.write("/etc/made-up", "private", mode=0o600)
        self.addCleanup(file.unlink)
        self.assertEqual(self.inside().get(file), "private")
        self.assert_errno(self.inside(["--explain"]).get(file), "EACCES")
