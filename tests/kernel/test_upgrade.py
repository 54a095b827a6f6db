"""An upgrade from the first release, with its real program."""

import json
import os
import signal
from pathlib import Path

from enforcement import wait_for
from harness import BPFSBX, ROOT, helper, one_cpu, only_on, slow
from probe import Probe
from scopes import AGENT, PLAIN, DaemonTest

OLD = helper("bpfsbx-6347e66")
OTHER_RELEASE = "another release of bpfsbx"


@slow
@one_cpu
@only_on("bpf", "host scopes need the bpf engine")
class FirstReleaseTest(DaemonTest):
    def setUp(self):
        self.assertTrue(Path(OLD).exists(), "run 'make build/tests/bpfsbx-6347e66' first")
        super().setUp()

    def sandbox(self, program, name, user):
        probe = Probe(self.start_outside([program, "exec", "--name", name, "--", helper("probe")], user=user, cwd=self.work))
        self.assert_confined(probe)
        return probe

    def assert_lists(self, program, *names):
        result = self.as_root([program, "ps", "--json"])
        self.assertCountEqual([row["name"] for row in json.loads(result.stdout)], names)
        return result

    def assert_names_the_release(self, program, *names):
        for name in names:
            for words in (["reload", name], ["log", "-f", "--sandbox", name]):
                result = self.run_as(ROOT, [program, *words])
                self.assertEqual(result.returncode, 125, result)
                self.assertIn(OTHER_RELEASE, result.stderr)

    def assert_kills(self, program, name, probe, user):
        result = self.assert_ok(self.run_as(user, [program, "kill", name]))
        self.assertEqual(self.finish(probe.process).returncode, 128 + signal.SIGKILL)
        return result

    def test_scopes_and_sandboxes_outlast_an_upgrade_from_the_first_release(self):
        scopes = [self.scope("ci", {"cgroup": "/ci.slice"}), self.scope("agents", {"user": "agent"})]
        self.start(*scopes, program=OLD)
        pins = Path("/sys/fs/bpf/bpfsbx")
        (old_build,) = [path for path in pins.iterdir() if (path / "host").exists()]
        self.assert_free(self.task(PLAIN))
        agent, own_file = self.task(AGENT), Path("/tmp/made-before-the-upgrade")
        self.assert_errno(agent.put(own_file), "ok")
        self.addCleanup(own_file.unlink)
        old_sandbox = self.sandbox(OLD, "old", PLAIN)
        # Once it has left the cgroup, only its mark holds it in the scope.
        loop = self.start_outside(f"echo $$ >{self.make_cgroup('ci.slice')}/cgroup.procs; exec open_loop {self.secret} {self.write(self.work / 'file')}", user=ROOT, cwd="/")
        self.wait_for_line(verdict="deny", target=self.secret)
        Path("/sys/fs/cgroup/cgroup.procs").write_text(str(loop.pid))

        said = self.assert_lists(BPFSBX, "ci", "agents", "old").stderr
        self.assertIn(f"the daemon runs {OTHER_RELEASE}", said)
        self.assertIn(f"old runs {OTHER_RELEASE}", said)
        self.assert_names_the_release(BPFSBX, "ci", "old")
        self.assertIn(OTHER_RELEASE, self.run_as(ROOT, [BPFSBX, "reload"]).stderr)

        self.stop(signal.SIGTERM)
        aside = (old_build / "marks").rename(old_build / "aside")
        refused = self.run_as(ROOT, [BPFSBX, "daemon", "--config", self.config])
        aside.rename(old_build / "marks")
        self.assertIn("Its scopes stay in force", refused.stderr)
        self.start(*scopes)
        self.assertFalse((old_build / "host").exists())
        self.log.write_text("")
        self.wait_for_line(verdict="deny", target=self.secret, sandbox="ci")
        self.assertEqual(self.finish(loop, "").stdout.split()[1:], ["0", "0"])
        self.assert_confined(agent)
        self.assert_errno(agent.put(own_file), "ok")
        self.assert_confined(old_sandbox)
        self.assert_errno(old_sandbox.put("from-old"), "ok")
        self.assert_free(self.task(PLAIN))

        new_sandbox = self.sandbox(BPFSBX, "new", PLAIN)
        self.assertEqual(self.assert_lists(BPFSBX, "ci", "agents", "old", "new").stderr.count(OTHER_RELEASE), 1)
        self.assert_lists(OLD, "ci", "agents", "old", "new")
        self.assert_names_the_release(OLD, "ci", "new")
        self.assertIn(OTHER_RELEASE, self.run_as(ROOT, [OLD, "reload"]).stderr)
        self.assertIn("it is a host scope", self.run_as(ROOT, [OLD, "kill", "ci"]).stderr)
        self.assert_kills(OLD, "new", new_sandbox, PLAIN)
        self.assertIn(OTHER_RELEASE, self.assert_kills(BPFSBX, "old", old_sandbox, PLAIN).stderr)

        wait_for(lambda: not any(path.is_dir() for path in Path(f"/sys/fs/cgroup/bpfsbx-{old_build.name}").iterdir()))
        self.stop(signal.SIGTERM)
        self.start(*scopes)
        self.assertNotIn(old_build.name, os.listdir(pins))
        self.assert_confined(agent)
