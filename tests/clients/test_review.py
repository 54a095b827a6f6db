"""snapshot, diff and undo."""

from driven import Refused, for_each_client, pick

DAMAGE = """rm .env; echo task >>shared; echo >'-odd name'; echo '{"scripts": {"postinstall": "true"}}' >package.json"""
BEFORE = {".env": "mine", "shared": "", "package.json": "{}"}


@for_each_client()
class Review:
    def files(self):
        return {path.name: path.read_text() for path in self.workspace.iterdir() if path.is_file()}

    def damaged(self):
        for name, text in {**BEFORE, "../elsewhere/a": ""}.items():
            self.write(name, text)
        box = self.client(cwd=self.home / "elsewhere")
        box.start(workspace=self.workspace, snapshot=True)
        self.assertEqual(box.run(DAMAGE).status, 0)
        return box

    def test_diff_while_it_runs_and_undo_afterwards(self):
        box = self.damaged()
        self.write("notes", "saved")
        changes = box.diff()
        self.assertCountEqual(pick(changes, "path", "change", "by"), [
            (".env", "removed", "task"), ("shared", "modified", "task"), ("-odd name", "added", "task"),
            ("package.json", "modified", "task"), ("notes", "added", "outside")])  # fmt: skip
        risks = {change["path"]: change["runs_outside"] for change in changes if change["runs_outside"] is not None}
        self.assertEqual(risks, {"package.json": "npm script postinstall"})
        with self.assertRaisesRegex(Refused, "^bpfsbx: .*runn?(s|ing)"):
            box.undo()
        box.close()
        self.assertEqual(box.diff(), changes)
        damaged = self.files()
        self.assertEqual((vars(box.undo(dry_run=True)), self.files()), ({"restored": 4, "left": [], "name": None}, damaged))
        undone = box.undo()
        self.assertEqual((undone.restored, undone.left, self.files()), (4, [], {**BEFORE, "notes": "saved"}))
        self.assert_ok(self.bpfsbx("undo", undone.name))
        self.assertEqual(self.files(), damaged)

    def test_paths_and_force(self):
        box = self.damaged()
        box.close()
        self.write("shared", "edited later")
        damaged = self.files()
        self.assertEqual((box.diff(paths=[]), box.undo(paths=[]).restored, self.files()), ([], 0, damaged))
        self.assertEqual(pick(box.diff(paths=["-odd name"]), "path"), [("-odd name",)])
        undone = box.undo(paths=[".env", "shared"])
        self.assertEqual((undone.restored, pick(undone.left, "path")), (1, [("shared",)]))
        self.assertTrue(undone.left[0]["why"])
        self.assertEqual(self.files(), {**damaged, ".env": "mine"})
        self.assertEqual((box.undo(force=True).left, self.files()), ([], BEFORE))
        with self.assertRaisesRegex(Refused, "not in the workspace"):
            box.diff(paths=["../elsewhere"])

    def test_without_a_snapshot_an_earlier_run_of_that_name_is_left_alone(self):
        box = self.box(name="same", snapshot=True)
        box.run("echo kept >work")
        box.close()
        box.start(name="same")
        box.close()
        for call in (box.diff, box.undo):
            with self.assertRaisesRegex(Refused, "`snapshot`"):
                call()
        self.assertEqual(self.files(), {"work": "kept\n"})
        self.assert_ok(self.bpfsbx("undo", "same"))
        self.assertEqual(self.files(), {})
