"""CPython's own tests of files and sockets end the same way inside a sandbox and outside."""

import textwrap

from harness import IS_LOGGED, SandboxTest, native, one_cpu, only_on, slow
from setting import CAN_COPY_FDS

# Prints each test's name and how it ended. The suite is Debian's libpython3.11-testsuite.
RUNNER = """
    import os, sys, unittest
    report = open(os.dup(1), "w"); os.dup2(2, 1)
    class Result(unittest.TestResult):
        def note(self, test, outcome, detail=""):
            print(test.id().split()[0], outcome, file=report, flush=True)
            if detail: print(test.id(), detail, file=sys.stderr)
        def addSuccess(self, test): self.note(test, "passed")
        def addSkip(self, test, reason): self.note(test, "skipped")
        def addError(self, test, error): self.note(test, "failed", self._exc_info_to_string(error, test))
        def addSubTest(self, test, subtest, error): error and self.addError(test, error)
        addFailure = addError
    unittest.defaultTestLoader.loadTestsFromNames([f"test.{name}" for name in sys.argv[1:]]).run(Result())
"""


@only_on("landlock", "on the bpf engine the task makes its own calls")
@native
@slow
@one_cpu
class CPythonTest(SandboxTest):
    def outcomes(self, result):
        return dict(line.split() for line in self.assert_ok(result).stdout.splitlines())

    def check(self, *names, fewest, ignored=()):
        self.mount("tmpfs", self.workspace)
        command = ["/usr/bin/python3", "-Bc", textwrap.dedent(RUNNER), *names]
        outside = self.outcomes(self.run_outside(command, timeout=1800))
        self.assertGreaterEqual(list(outside.values()).count("passed"), fewest)
        result = self.run_sandboxed([], command, timeout=1800)
        inside = self.outcomes(result)
        changed = {name for name in inside.keys() | outside.keys() if inside.get(name) != outside.get(name)}
        self.assertEqual(changed - set(ignored), set(), result.stderr[-20000:])

    def test_os(self):
        # It lists /, which is a part of the gap unbrokered-reads.
        self.check("test_os", fewest=200, ignored=[] if IS_LOGGED else ["test.test_os.Pep383Tests.test_listdir"])

    def test_posix(self):
        self.check("test_posix", fewest=100)

    def test_shutil(self):
        self.check("test_shutil", fewest=100)

    def test_tempfile(self):
        self.check("test_tempfile", fewest=90)

    def test_pathlib(self):
        self.check("test_pathlib", fewest=250)

    def test_other_modules_for_files(self):
        self.check("test_glob", "test_fileio", "test_posixpath", "test_stat", "test_fcntl", "test_tarfile", fewest=600)

    def test_socket(self):
        classes = "BasicTCPTest BasicUDPTest NonBlockingTCPTests TestUnixDomain TestLinuxAbstractNamespace BasicSocketPairTest"
        classes += " SendmsgTCPTest SendmsgUDPTest SendmsgUnixStreamTest RecvmsgSCMRightsStreamTest SendfileUsingSendfileTest"
        # Its server may close before its client sends, and the port is then not the sandbox's own.
        racy = ["test.test_socket.BasicUDPTest.testRecvFromNegative"]
        # Without pidfd_getfd, UDP is only for DNS.
        names = [f"test_socket.{name}" for name in classes.split() if CAN_COPY_FDS or "UDP" not in name]
        self.check(*names, fewest=80 if CAN_COPY_FDS else 60, ignored=racy)
