"""Runs the tests of this folder, in a guest or under tools/native. tools/test-kernel starts it."""

import argparse
import os
import sys
import time
import unittest

from harness import NeedsLog
from marks import ORDER, SCOPES_FIRST, Share, is_slow, mark_of, why_not_on
from setting import ENGINE, IN_GUEST, ONLY_NATIVE_TESTS, prepare_guest

NOTED_SECONDS = float(os.environ.get("NOTED_SECONDS", 3))


class Report(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.passed = 0
        self.failed = set()
        self.unfinished = set()

    def startTest(self, test):
        super().startTest(test)
        self.started = time.monotonic()
        # The console is shown when a guest hangs or panics, and then names the test.
        if IN_GUEST:
            with open("/dev/kmsg", "w") as console:
                console.write(f"<3>{test.id()}\n")

    def stopTest(self, test):
        super().stopTest(test)
        seconds = time.monotonic() - self.started
        self.passed += test.id() not in self.failed | self.unfinished
        if seconds >= NOTED_SECONDS:
            print(f"{seconds:5.1f}s {test.id()}")

    def fail(self, test, detail):
        self.failed.add(getattr(test, "test_case", test).id())
        print(f"FAILED {test.id()}\n{detail}")

    def addError(self, test, error):
        if error[0] is NeedsLog:
            self.unfinished.add(getattr(test, "test_case", test).id())
        else:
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


def is_import_error(test):
    return type(test).__module__ == "unittest.loader"


def why_not_here(test):
    if ONLY_NATIVE_TESTS and not is_import_error(test) and not mark_of(test, "native"):
        return why_not_on(ENGINE, test) or "it is not marked @native, so it needs root in a guest"
    return why_not_on(ENGINE, test)


def is_chosen(test, options):
    if options.brief and not is_import_error(test):
        wanted = mark_of(test, "sampled") or any(name in test.id() for name in options.names)
        return wanted and not is_slow(ENGINE, test)
    if options.names and not options.brief:
        module = test.id().rpartition(".")[2] if is_import_error(test) else None
        return any(name in test.id() or name.partition(".")[0] == module for name in options.names)
    if is_import_error(test):
        return True
    if ONLY_NATIVE_TESTS and not mark_of(test, "native"):
        return False
    return Share(ENGINE, options.cpus, not options.second, options.full, options.sample, IN_GUEST).has(test)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, meaning in {
        "--full": "include the slow tests",
        "--sample": "of the native tests, run only those marked @sampled",
        "--brief": "run only the @sampled tests and the named ones, and none that is slow",
        "--second": "run only what is repeated on a second kernel",
    }.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    parser.add_argument("--cpus", type=int, choices=(1, 2), help="run only the @one_cpu tests, or only the others")
    parser.add_argument("names", nargs="*", help="parts of module.Class.method, slow or not")
    return parser.parse_args()


def main():
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    if IN_GUEST:
        prepare_guest()
    options = parse_arguments()
    found = unittest.defaultTestLoader.discover(os.path.dirname(os.path.abspath(__file__)))
    chosen = [test for test in each_test(found) if is_chosen(test, options)]
    order = SCOPES_FIRST if options.full and options.second else ORDER
    chosen.sort(key=lambda test: order.index(mark_of(test, "runs")))
    for test in chosen:
        if reason := why_not_here(test):
            print(f"does not apply: {test.id()} ({reason})")
    report = Report()
    unittest.TestSuite(test for test in chosen if not why_not_here(test)).run(report)
    unmatched = [name for name in options.names if not any(name in t.id() for t in chosen)]
    for name in unmatched:
        print(f"no test's name holds {name}")
    for name in sorted(report.unfinished - report.failed):
        print(f"does not apply: {name} (it reads the log)")
    for name in sorted(report.failed):
        print(f"failed: {name}")
    print(f"{report.passed} passed, {len(report.failed)} failed")
    return 1 if report.failed or unmatched else 0


if __name__ == "__main__":
    sys.exit(main())
