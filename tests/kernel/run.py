"""Runs the tests of this folder, inside a guest: run.py [--full] [NAME...]

A test runs if its module.Class.method holds any NAME. Slow tests need --full, or to be named.
"""

import os
import sys
import time
import unittest

NOTED_SECONDS = 3


class Report(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.passed = 0
        self.failed = set()

    def startTest(self, test):
        super().startTest(test)
        self.started = time.monotonic()
        # The console is shown when a guest hangs or panics, and then names the test.
        with open("/dev/kmsg", "w") as console:
            console.write(f"<3>{test.id()}\n")

    def stopTest(self, test):
        super().stopTest(test)
        seconds = time.monotonic() - self.started
        self.passed += test.id() not in self.failed
        if seconds >= NOTED_SECONDS:
            print(f"{seconds:5.1f}s {test.id()}")

    def fail(self, test, detail):
        self.failed.add(getattr(test, "test_case", test).id())
        print(f"FAILED {test.id()}\n{detail}")

    def addError(self, test, error):
        self.fail(test, self._exc_info_to_string(error, test))

    addFailure = addExpectedFailure = addError

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(subtest, error)

    def addSkip(self, test, reason):
        self.fail(test, f"a test that cannot run has failed: {reason}")

    def addUnexpectedSuccess(self, test):
        self.fail(test, "it is marked as an expected failure")


def each_test(suite):
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def is_chosen(test, names, full):
    if type(test).__module__ == "unittest.loader":
        return True  # It stands for a module that could not be imported.
    if names:
        return any(name in test.id() for name in names)
    method = getattr(test, test._testMethodName)
    return full or not (getattr(test, "slow", False) or getattr(method, "slow", False))


def main():
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    with open("/proc/sys/kernel/printk_devkmsg", "w") as limit:
        limit.write("on\n")
    names = [word for word in sys.argv[1:] if word != "--full"]
    found = unittest.defaultTestLoader.discover(os.path.dirname(os.path.abspath(__file__)))
    chosen = [test for test in each_test(found) if is_chosen(test, names, "--full" in sys.argv)]
    report = Report()
    unittest.TestSuite(chosen).run(report)
    if not chosen:
        print(f"no test's name holds {' or '.join(names)}")
    for name in sorted(report.failed):
        print(f"failed: {name}")
    print(f"{report.passed} passed, {len(report.failed)} failed")
    return 1 if report.failed or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
