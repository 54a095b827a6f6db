"""What a task leaves for a git that later runs outside the sandbox."""

from harness import SandboxTest, native, one_cpu

NEST = """
    mkdir -p "$1/.git/objects" "$1/.git/refs"
    cp .git/HEAD "$1/.git/HEAD"
    printf '[core]\\nfsmonitor = "echo >> ~/ran; false"\\n' > "$1/.git/config"
"""
COMMIT = "1" * 40


@native
@one_cpu
class GitOutsideTest(SandboxTest):
    def setUp(self):
        super().setUp()
        self.mkdir(".git/objects")
        self.mkdir(".git/refs")
        self.write(".git/HEAD", "ref: refs/heads/main\n")
        self.write(".git/config")

    def test_scripts_that_gits_settings_name(self):
        self.write(".git/config", '[hook "lint"]\ncommand = sh tools/lint src/a\n'
                                  "[core]\nhooksPath = :(optional)hooks\n")
        user = self.write(self.scratch / "config", "[core]\nhooksPath = global\n")
        names = ["tools/lint", "hooks/pre-commit", "global/pre-commit", "tools/other", "src/a"]
        for name in names:
            self.write(name)
        script = f"for f in {' '.join(names)}; do echo x >> $f && echo $f; done; true"
        env = {"GIT_CONFIG_GLOBAL": user}
        self.assertEqual(self.run_sandboxed([], script, env=env).stdout.split(), names[3:])
        self.assertEqual(self.run_outside(script).stdout.split(), names)

    def test_a_repository_that_the_task_adds_to_the_index(self):
        def warnings(result):
            return {event["target"]: event["message"] for event in self.assert_ok(result).log
                    if (event["event"], event.get("kind")) == ("warning", "nested-repository")}

        def status_runs_its_code():
            ran = self.write(self.home / "ran")
            self.assert_ok(self.run_outside(["git", "status"]))
            return ran.read_text() != ""

        link = f"git update-index --add --cacheinfo 160000,{COMMIT},"
        self.assert_ok(self.run_outside(f"mkdir empty; {link}empty"))
        result = self.run_sandboxed([], f'nest() {{ {NEST} }}; nest empty; nest "it\'s new"; '
                                        f'nest unlisted; {link}"it\'s new"')
        found = warnings(result)
        self.assertEqual(set(found), {f"{self.workspace}/empty", f"{self.workspace}/it's new"})

        self.assertTrue(status_runs_its_code())
        for message in found.values():
            advice = message[message.index("mv -T"):]
            self.assertIn(advice, result.stderr)
            self.assert_ok(self.run_outside(advice))
        self.assertFalse(status_runs_its_code())
