"""What the tests under systemd start from. prepare.sh has set the machine up."""

import json
from pathlib import Path

from harness import ROOT, SandboxTest, read_log

CONFIG = Path("/etc/bpfsbx/host.yaml")
LOG = Path("/var/log/bpfsbx/decisions.jsonl")
VAULT = "/srv/vault/secret"
VAULT_TEXT = "made-up-secret"


class BootedTest(SandboxTest):
    def systemctl(self, *words):
        result = self.run_outside(["systemctl", *words], user=ROOT, cwd="/")
        if result.returncode:
            told = self.as_root("journalctl -n 40 -o cat; systemctl --failed").stdout
            self.fail(f"systemctl {words}: {result}{told}")
        return result.stdout.strip()

    def show(self, unit, name):
        return self.systemctl("show", "--value", "-p", name, unit)

    def configure(self, *scopes):
        """Until the test ends."""
        self.addCleanup(self.systemctl, "reload-or-restart", "bpfsbx")
        self.addCleanup(CONFIG.write_text, CONFIG.read_text())
        CONFIG.write_text(json.dumps({"version": 1, "log": LOG, "scopes": scopes}, default=str))

    def last_reading(self, unit):
        started, reading, *setting = Path("/srv/work", unit).read_text().splitlines()
        self.assertEqual(started, self.show(unit, "InvocationID"))
        # systemd goes on without a private /tmp if it is refused one.
        self.assertEqual(setting, ["nobody", "1"] if unit.startswith("private") else ["root", "0"])
        return reading

    def assert_confined(self, unit):
        self.assertEqual(self.last_reading(unit), f"cat: {VAULT}: Permission denied")

    def assert_free(self, unit):
        self.assertEqual(self.last_reading(unit), VAULT_TEXT)

    def logged(self, **fields):
        return [line for line in read_log(LOG) if fields.items() <= line.items()]
