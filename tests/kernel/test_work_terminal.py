"""Tools that make a terminal of their own, or trace their own child."""

from harness import sampled
from workload import WorkloadTest


class TerminalTest(WorkloadTest):
    @sampled
    def test_script_records_a_session(self):
        script = """
            script -qec 'test -t 0 && echo on a terminal >/dev/tty' session </dev/null
            grep -c '^on a terminal' session
        """
        self.assert_same([], script, "on a terminal\n1\n")

    def test_gdb_debugs_its_own_child(self):
        script = """
            gdb -batch -nx -readnever -ex starti -ex 'set $rbx = 42' -ex 'print $rbx' \\
                -ex continue --args /usr/bin/echo traced | sed 's/process [0-9]*/process/'
        """
        result = self.assert_same([], script, "$1 = 42\n")
        self.assertIn("traced\n[Inferior 1 (process) exited normally]", result.stdout)
