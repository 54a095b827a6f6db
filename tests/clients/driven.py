"""Lets one test serve all three clients, through the programs in drivers/."""

import json
import select
import sys
from types import SimpleNamespace

from enforcement import sandboxed_pids, wait_for
from harness import TIMEOUT, argv
from packages import node_app, python_app
from staying import StayingTest

DRIVERS = {
    "Python": lambda: [python_app() / "venv/bin/python", python_app() / "drive.py", "sync"],
    "Asyncio": lambda: [python_app() / "venv/bin/python", python_app() / "drive.py", "asyncio"],
    "Node": lambda: ["node", node_app() / "drive.js"],
}


class Refused(Exception):
    """The client raised SandboxError."""


class Client:
    """Each method is a call in the driver. A command may be a bash script."""

    def __init__(self, process, errors):
        self.process, self.errors = process, errors

    def __getattr__(self, name):
        def call(command=None, **options):
            if command is not None:
                options["command"] = argv(command)
            print(json.dumps([name, options], default=str), file=self.process.stdin, flush=True)
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], f"{name} hangs"
            line = self.process.stdout.readline()
            assert line, self.errors.read_text()
            reply = json.loads(line)
            if "error" in reply:
                raise Refused(reply["error"])
            return SimpleNamespace(**reply["value"]) if isinstance(reply["value"], dict) else reply["value"]

        return call


class DrivenTest(StayingTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(wait_for, lambda: not sandboxed_pids() and not self.rows())

    def client(self, **options):
        errors = self.scratch / "errors"
        with errors.open("a") as file:
            return Client(self.start_outside(self.driver(), stderr=file, **options), errors)

    def box(self, **options):
        client = self.client()
        client.name = client.start(**options)
        return client


def for_each_client(base=DrivenTest):
    """Makes three test cases of a class of tests."""

    def multiply(tests):
        for name, driver in DRIVERS.items():
            case = type(name + tests.__name__, (tests, base), {"driver": staticmethod(driver), "__module__": tests.__module__})
            setattr(sys.modules[tests.__module__], case.__name__, case)
        return tests

    return multiply


def pick(items, *keys):
    return [tuple(item.get(key) for key in keys) for item in items]
