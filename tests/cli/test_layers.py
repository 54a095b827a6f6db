"""Includes lead one way, and each program links only what its rights call for."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BPFSBX"]).parent

# The start of the name of a function that nothing can use the subject without.
SUBJECTS = {
    "YAML": "yaml_parser_parse",
    "git's layout": "git_add_protections",
    "the environment": "environment_build",
    "credentials": "gateway_start",
    "libbpf": "bpf_object__open",
    "OpenSSL": "SSL_new",
    "libseccomp": "seccomp_init",
    "the evaluator": "file_check",
    "the landlock engine": "landlock_operations",
    "the broker": "broker_start",
}


class LayersTest(unittest.TestCase):
    def check_include(self, folder, header):
        with tempfile.TemporaryDirectory() as tree:
            source = Path(tree, "user", folder, "a.c")
            source.parent.mkdir(parents=True)
            source.write_text(f'#include "{header}"\n')
            return subprocess.run([TOP / "tools/check-includes", source], capture_output=True, text=True)

    def test_an_include_may_lead_down(self):
        for folder, header in (("cli", "sandbox/sandbox.h"), ("policy", "log/decision.h"), ("ipc", "base/error.h")):
            self.assertEqual(self.check_include(folder, header).returncode, 0, (folder, header))

    def test_none_may_lead_up_or_to_another_program(self):
        for folder, header in (("policy", "workspace/load.h"), ("cli", "init/caller.h"), ("base", "../cli/help.h"),
                               ("sandbox", "spawner/reaper.h"),
                               ("engine/landlock", "init/files/lookup.h"), ("init/network", "gateway/dns.h")):
            result = self.check_include(folder, header)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"{folder.partition('/')[0]}/ may not include {header}", result.stderr)

    def test_each_program_links_only_its_subjects(self):
        expected = {
            "bpfsbx": {"YAML", "git's layout", "the environment", "credentials", "the evaluator", "the landlock engine"},
            "bpfsbx-helper": {"libbpf"},
            "bpfsbx-init": {"the evaluator", "the broker"},
            "bpfsbx-gateway": {"OpenSSL"},
            "bpfsbx-spawner": set(),
        }
        for program, subjects in expected.items():
            listing = subprocess.check_output(["nm", "--format=just-symbols", BUILD / program], text=True)
            linked = {name for name, start in SUBJECTS.items() if f"\n{start}" in f"\n{listing}"}
            self.assertEqual(linked, subjects, program)
