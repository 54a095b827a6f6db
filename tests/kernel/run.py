"""Runs the tests of this folder, inside a guest. tools/test-kernel starts it."""

import argparse
import os
import sys
import time
import unittest

import landlock_differences
from harness import ENGINE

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


def is_marked(test, mark):
    return hasattr(test, mark) or hasattr(getattr(test, test._testMethodName), mark)


def suits_engine(test):
    marks = (getattr(holder, "only_on", None) for holder in (test, getattr(test, test._testMethodName)))
    return all(mark[0] == ENGINE for mark in marks if mark)


def is_chosen(test, options):
    if type(test).__module__ == "unittest.loader":
        return True  # It stands for a module that could not be imported.
    if not suits_engine(test):
        return False
    if options.names:
        return any(name in test.id() for name in options.names)
    if not landlock_differences.suits_engine(test, options.full):
        return False
    if options.part and is_marked(test, "one_cpu") != (options.part == "one-cpu"):
        return False
    return options.full or not is_marked(test, "slow")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="include the slow tests")
    parser.add_argument("--part", choices=["one-cpu", "rest"])
    parser.add_argument("names", nargs="*", help="parts of module.Class.method, slow or not")
    return parser.parse_args()


def main():
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    with open("/proc/sys/kernel/printk_devkmsg", "w") as limit:
        limit.write("on\n")
    options = parse_arguments()
    found = unittest.defaultTestLoader.discover(os.path.dirname(os.path.abspath(__file__)))
    chosen = [landlock_differences.adapt(t) for t in each_test(found) if is_chosen(t, options)]
    report = Report()
    unittest.TestSuite(chosen).run(report)
    unmatched = [name for name in options.names if not any(name in t.id() for t in chosen)]
    for name in unmatched:
        print(f"no test's name holds {name}")
    for name in sorted(report.failed):
        print(f"failed: {name}")
    print(f"{report.passed} passed, {len(report.failed)} failed")
    return 1 if report.failed or unmatched else 0


if __name__ == "__main__":
    sys.exit(main())
