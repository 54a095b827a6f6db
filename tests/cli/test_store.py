"""A store of format 1 keeps opening. store-1/ was written by that release: never make it again."""

import json
import os
import shutil
from pathlib import Path

from policy_support import PolicyTest

AFTER = {
    "added": "new\n",
    "both": "shared\ntask\nuser\n",
    "modified": "one\ntwo\n",
    "moved/.env": "made-up secret\n",
    "outside": "mine\nuser\n",
    "package.json": '{"scripts":{"postinstall":"x"}}\n',
}
CHANGES = [
    ("added", "added", "task", "new executable"),
    ("both", "modified", "both", None),
    ("dir/.env", "removed", "task", None),
    ("dir/removed", "removed", "task", None),
    ("empty", "removed", "task", None),
    ("link", "removed", "task", None),
    ("modified", "modified", "task", None),
    ("moved/.env", "added", "task", None),
    ("outside", "modified", "outside", None),
    ("package.json", "modified", "task", "npm script postinstall"),
]


class FormatOne(PolicyTest):
    """The store is moved to this test's workspace, which is as the recorded run left its own."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.work.chmod(0o755)
        for name, text in AFTER.items():
            self.write(name, text)
        (self.work / "added").chmod(0o755)
        store = self.home / ".local/state/bpfsbx/snapshots"
        shutil.copytree(Path(__file__).with_name("store-1"), store)
        (self.description,) = store.glob("*/*/snapshot.json")
        self.folder = self.description.parents[1]
        self.folder.chmod(0o700)
        self.describe("/home/u/p", str(self.work))

    def describe(self, old, new):
        text = self.description.read_text()
        self.assertIn(old, text)
        self.description.write_text(text.replace(old, new))

    def changes(self, *words):
        done = self.bpfsbx("diff", "--json", *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [tuple(row.values()) for row in json.loads(done.stdout)]

    def test_it_is_listed_and_compared(self):
        (row,) = json.loads(self.bpfsbx("snapshots", "--json").stdout)
        self.assertEqual((row["name"], row["workspace"], row["state"]), ("fixture", str(self.work), "ended"))
        self.assertEqual(self.changes(), CHANGES)
        self.assertIn("@@ -1 +1,2 @@\n one\n+two\n", self.bpfsbx("diff").stdout)

    def test_it_is_undone(self):
        done = self.bpfsbx("undo", "--json")
        self.assertEqual({left["path"] for left in json.loads(done.stdout)["left"]}, {"both", "dir/.env", "moved/.env"})
        texts = {name: (self.work / name).read_text() for name in ("modified", "link", "dir/removed", "outside")}
        self.assertEqual(texts, {"modified": "one\n", "link": "one\n", "dir/removed": "gone\n", "outside": AFTER["outside"]})
        self.assertEqual(((self.work / "empty").is_dir(), (self.work / "added").exists()), (True, False))
        self.assertEqual([pack for pack in self.folder.glob("*.pack") if b"secret" in pack.read_bytes()], [])

    def test_its_journal_and_listings_serve_a_run_with_no_end(self):
        self.describe('"ended"', '"open"')
        os.utime(self.description.with_name("journal"), (2**32, 2**32))
        authors = {path: by if by == "task" else "unknown" for path, _, by, _ in CHANGES}
        self.assertEqual({path: by for path, _, by, _ in self.changes()}, authors)

    def test_a_later_format_is_refused_and_never_pruned(self):
        self.describe('"format":1', '"format":2')
        self.assertIn("later release", self.refused(command="undo"))
        self.assertIn("later release", self.refused("--prune", command="snapshots"))
        self.assertTrue(self.description.exists())

    def test_an_earlier_run_does_not_stand_in_for_a_damaged_one(self):
        self.write(self.folder / ("9" * 16) / "snapshot.json", "{")
        self.assertIn("is damaged", self.refused(command="undo"))
        self.assertEqual(self.changes("fixture"), CHANGES)

    def test_mistakes_are_refused(self):
        self.assertIn("no snapshot called absent", self.refused("absent", command="diff"))
        self.assertIn("put -- before paths", self.refused("src/a.c", command="undo"))
        self.assertIn("not both", self.refused("--stat", "--json", command="diff"))
        self.assertIn("--force", self.refused("--froce", command="undo"))
        self.cwd = self.root
        self.assertIn("has no snapshot", self.refused(command="undo"))


class Key(PolicyTest):
    def test_the_key_and_the_flag_ask_for_one(self):
        self.assertFalse(self.check()["snapshot"])
        self.assertTrue(self.check("--snapshot")["snapshot"])
        self.assertTrue(self.check(*self.policy("snapshot: true"))["snapshot"])
        self.assertIn("true or false", self.refused(*self.policy("snapshot: always")))
