"""Changing a host's configuration safely."""

import json
import os
import signal

from enforcement import wait_for
from harness import BPFSBX, ROOT, one_cpu, only_on
from scopes import DaemonTest


@only_on("bpf", "host scopes need the bpf engine")
@one_cpu
class RolloutTest(DaemonTest):
    def test_a_bad_configuration_at_boot_falls_back_on_the_last_good_one(self):
        metrics, open_file = self.scratch / "metrics.prom", self.write(self.scratch / "open/file")
        scope = self.scope("agents", {"user": "agent"}, {"extends": "./more.yaml"})
        self.write_policy({"files": {"read": [open_file]}}, "more.yaml")
        self.start(scope, metrics=metrics)
        self.stop(signal.SIGTERM)
        # A daemon with another file and no scopes stands for the reboot. It must not be the one that is kept.
        kept = "/var/lib/bpfsbx/last-good"
        os.rename(kept, f"{kept}.aside")
        self.service.start()
        self.service.stop()
        self.write_policy("files: {raed: /}", "more.yaml")
        self.assertEqual(self.run_as(ROOT, [BPFSBX, "daemon", "--config", self.config]).returncode, 125)
        agent = self.task()
        self.assert_free(agent)
        os.rename(f"{kept}.aside", kept)

        self.assertRegex(self.start_as_configured(), "last good configuration is in force.*more.yaml:2.*raed")
        self.assert_confined(agent)
        self.assert_errno(agent.get(open_file), "ok")
        self.wait_for_line(event="warning", kind="last-good-config", sandbox="agents")
        self.assertEqual([row["state"] for row in json.loads(self.as_root([BPFSBX, "ps", "--json"]).stdout)], ["stale"])
        wait_for(lambda: "bpfsbx_last_good_config 1" in metrics.read_text())
        self.write_policy({}, "more.yaml")
        self.reload(scope, metrics=metrics)
        self.assert_errno(agent.get(open_file), "EACCES")
        wait_for(lambda: "bpfsbx_last_good_config 0" in metrics.read_text())

    def test_watch_follows_a_config_map(self):
        """The kubelet writes a new directory, and swaps the symlink that each file's name leads through."""
        volume = self.mkdir(self.scratch / "volume")

        def publish(version, policy):
            scope = {"name": "agents", "match": {"user": "agent"}, "mode": "enforce", "policy": "agents.yaml"}
            self.write(volume / version / "host.yaml", json.dumps({"version": 1, "log": str(self.log), "scopes": [scope]}))
            self.write(volume / version / "agents.yaml", json.dumps({"version": 1, **policy}))
            (volume / "..new").symlink_to(version)
            (volume / "..new").rename(volume / "..data")

        readable = [os.path.dirname(BPFSBX)]
        publish("..1", {"files": {"read": [*readable, str(self.secret)]}})
        for name in ("host.yaml", "agents.yaml"):
            (volume / name).symlink_to(f"..data/{name}")
        self.config = volume / "host.yaml"
        self.start_as_configured(flags=["--watch"])
        agent = self.task()
        self.assert_free(agent)
        publish("..2", {"files": {"read": readable}})
        self.wait_for_line(event="reload")
        self.assert_confined(agent)
        publish("..3", {"files": {"raed": "/"}})
        self.assertIn("reloaded", self.daemon.stderr.readline())
        self.assertRegex(self.daemon.stderr.readline(), "old configuration stays in force.*raed")
        self.assert_confined(agent)
