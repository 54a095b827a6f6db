"""The AppArmor profile. It is compiled and never loaded."""

import re
import shutil
import subprocess

from policy_support import SOURCE, PolicyTest

PROFILE = (SOURCE / "packaging/apparmor/bpfsbx").read_text()
PARSER = shutil.which("apparmor_parser", path="/usr/sbin:/sbin") or "apparmor_parser"


class AppArmor(PolicyTest):
    def parse(self, text):
        command = [PARSER, "--skip-kernel-load", "--skip-cache", self.write("profile", text)]
        return subprocess.run(command, capture_output=True, text=True)

    def test_it_compiles(self):
        """An older parser gets it without AppArmor 4's rules; `make test-debian13` has a newer one."""
        text = PROFILE
        if re.search(r"version [23]\.", subprocess.check_output([PARSER, "--version"], text=True)):
            text = re.sub(r"(?m)^  (deny )?(userns|mqueue|io_uring),\n", "", text).replace("abi/4.0", "abi/3.0")
        done = self.parse(text)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotEqual(self.parse(text.replace("ptrace,", "ptraze,")).returncode, 0)

    def test_only_the_launcher_has_user_namespaces(self):
        launcher, child = re.findall(r"(?ms)^profile .*?^}", PROFILE)
        self.assertIn("\n  userns,", launcher)
        self.assertIn("file px /** -> bpfsbx//&bpfsbx-child,", launcher)
        self.assertRegex(child, "^profile bpfsbx-child flags=")
        self.assertIn("\n  deny userns,\n  deny capability,", child)
        self.assertEqual(re.findall(r"(?m)^  file (\w+)", child), ["rwlkmix"])
        self.assertNotRegex(PROFILE, r"change_profile|flags=\(.*(unconfined|complain)")
