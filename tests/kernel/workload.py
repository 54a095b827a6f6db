"""Real work, done once outside a sandbox and once inside, must come out the same."""

import shutil
import textwrap

from harness import SandboxTest, native, one_cpu

TIMEOUT = 1800


@native
@one_cpu
class WorkloadTest(SandboxTest):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")

    def write_files(self, files):
        for path, text in files.items():
            self.write(path, textwrap.dedent(text).lstrip("\n"))

    def copy(self, source, path, **options):
        shutil.copytree(source, self.workspace / path, **options)
        self.give(self.workspace / path)

    def prepare(self, script, **options):
        return self.assert_ok(self.run_outside(f"set -e\n{script}", **options))

    def assert_undisturbed(self, result):
        """It succeeded, and bpfsbx had nothing to say."""
        self.assert_ok(result)
        self.assertNotIn("bpfsbx:", result.stderr, result)
        self.assert_logged(result, event="start")
        return result

    def assert_same(self, flags, script, expected, sudo=False, tree=None, **options):
        """Both runs start from the same `tree` (the workspace), and print `expected`."""
        tree = tree or self.workspace
        script = f"set -eo pipefail\n{textwrap.dedent(script)}"
        saved = self.scratch / "saved"
        self.as_root(["cp", "-a", tree, saved])
        outside = self.assert_ok(self.run_outside(script, timeout=TIMEOUT, **options))
        self.assertIn(expected, outside.stdout, outside)
        shutil.rmtree(tree)
        self.as_root(["mv", saved, tree])

        inside = self.run_sandboxed(flags, script, sudo=sudo, timeout=TIMEOUT, **options)
        self.assert_undisturbed(inside)
        self.assertEqual(inside.stdout, outside.stdout, inside)
        return inside
