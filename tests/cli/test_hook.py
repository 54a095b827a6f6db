"""`bpfsbx hook`, as far as it goes without a daemon."""

import json
import os
import subprocess

from policy_support import PolicyTest

# It must reach neither this machine's daemon nor its last good configuration.
ALONE = 'mount -t tmpfs none /run && mount -t tmpfs none /var/lib && exec "$@"'


class HookTest(PolicyTest):
    def hook(self, state, *options):
        words = ["unshare", "--map-root-user", "--mount", "sh", "-c", ALONE, "-", os.environ["BPFSBX"], "hook", *options]
        return subprocess.run(words, input=state if isinstance(state, str) else json.dumps(state), text=True, capture_output=True)

    def state(self, annotations, **more):
        config = {"root": {"path": "."}, "process": {"rlimits": [{"hard": 2**64 - 1}]}, "annotations": annotations}
        bundle = self.write(self.root / "bundle/config.json", json.dumps(config)).parent
        return {"ociVersion": "1.0.2", "id": "one", "pid": 1, "status": "creating", "bundle": str(bundle), **more}

    def assert_refused(self, done, words):
        self.assertEqual(done.returncode, 125)
        self.assertIn(words, done.stderr)

    def test_only_a_matching_container_needs_the_daemon(self):
        scope = '{name: pods, mode: audit, match: {container: {a: "x-*", b: y}}, exempt: {container: {c: "*"}}}'
        config = "--config", self.write(self.root / "host.yaml", f"version: 1\nscopes: [{scope}]")
        for annotations in ({"a": "x-1", "b": "y"}, {"a": "x-\0", "b": "y", "d": ""}):
            self.assert_refused(self.hook(self.state(annotations), *config), "one may not start: it is in the scope pods")
        for annotations in ({}, {"a": "x-1"}, {"a": "x", "b": "y"}, {"a": "x-1", "b": "y\0"}, {"a": "x-1", "b": "y", "c": ""}):
            self.assertEqual(self.hook(self.state(annotations), *config).returncode, 0, annotations)

    def test_with_no_configuration_nothing_starts(self):
        self.assert_refused(self.hook(self.state({}), "--config", self.root / "gone"), "tells whether a scope matches")

    def test_wrong_use(self):
        for state in ("", "[]", "{", self.state({}, pid=0), self.state({}, id="")):
            self.assert_refused(self.hook(state), "takes an OCI state")
        self.assert_refused(self.hook(self.state({}, bundle="/made-up")), "root.path")
        self.assert_refused(self.hook("", "more"), "nothing else")
        self.assert_refused(self.hook("", "--ping"), "does not answer")
