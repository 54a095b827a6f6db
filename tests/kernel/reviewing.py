"""Tests of --snapshot, diff and undo."""

import json
import os
import stat

from enforcement import wait_for
from staying import StayingTest


def tree(top):
    """Content, mode, type and link target of all below a directory."""
    found = {}
    for entry in os.scandir(top):
        mode = entry.stat(follow_symlinks=False).st_mode
        content = None
        if stat.S_ISDIR(mode):
            found.update(tree(entry.path))
        elif stat.S_ISLNK(mode):
            content = os.readlink(entry)
        elif stat.S_ISREG(mode):
            with open(entry, "rb") as file:
                content = file.read()
        found[entry.path] = (stat.filemode(mode), content)
    return found


class ReviewTest(StayingTest):
    @property
    def store(self):
        return self.home / ".local/state/bpfsbx/snapshots"

    def record(self, script, *flags):
        return self.assert_ok(self.run_sandboxed(["--snapshot", *flags], script))

    def record_with(self, first, outside, then="true", *flags, pauses=False):
        """The user runs `outside` between the task's two scripts, with `pauses` at a person's pace."""
        task = self.start_sandboxed(["--snapshot", *flags], f"set -e; {first}; echo; read; {then}")
        self.assertEqual(task.stdout.readline(), "\n", task.poll() and task.stderr.read())
        if pauses:
            self.await_quiet()
        self.assert_ok(self.run_outside(outside))
        if pauses:
            self.await_quiet()
        return self.assert_ok(self.finish(task, "\n"))

    def await_quiet(self):
        """Until the launcher has settled the journal after a change that this makes."""
        journal = max(self.store.glob("*/*/journal"))
        start = journal.stat().st_size
        self.write("mark").unlink()
        wait_for(lambda: b"\0=\0" in b"".join(journal.read_bytes()[start:].partition(b"Rmark")[1:]))

    def changes(self, *words):
        return {row["path"]: row for row in json.loads(self.assert_ok(self.bpfsbx("diff", "--json", *words)).stdout)}

    def column(self, key, *words):
        return {path: row[key] for path, row in self.changes(*words).items()}

    def undo(self, *words, status=0):
        result = self.bpfsbx("undo", "--json", *words)
        self.assertEqual(result.returncode, status, result)
        return json.loads(result.stdout)

    def stored(self):
        return b"".join(path.read_bytes() for path in sorted(self.store.rglob("*")) if path.is_file())

    def assert_tree(self, expected):
        now = tree(self.workspace)
        wrong = {path: [side.get(path, [None])[0] for side in (expected, now)]
                 for path in expected.keys() | now.keys() if expected.get(path) != now.get(path)}  # fmt: skip
        self.assertEqual(wrong, {})
