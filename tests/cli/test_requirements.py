"""The build on other systems, each simulated by its os-release or its tools' answers."""

import os
import subprocess

from policy_support import SOURCE, PolicyTest


class Requirements(PolicyTest):
    def run_with(self, tools, *command):
        for name, script in tools.items():
            self.write(self.root / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        env = {"PATH": f"{self.root}/bin:{os.environ['PATH']}"}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def make(self, libbpf, *words):
        """With that version of libbpf, or none. Gives the errors, and the files that were made."""
        if libbpf:
            self.write(self.root / "pc/libbpf.pc", f"Name: libbpf\nDescription: x\nVersion: {libbpf}\n")
        build = self.root / "build"
        done = self.run_with({}, "env", f"PKG_CONFIG_LIBDIR={self.root}/pc",
                             "make", "-j4", "-C", SOURCE, f"BUILD={build}", *words)
        self.assertEqual(done.returncode, 2)
        return done.stderr, [path for path in build.rglob("*") if path.is_file()]

    def test_an_old_libbpf_is_named_before_anything_compiles(self):
        errors, made = self.make("0.5.0")
        self.assertRegex(errors, r"needs libbpf 1\.1 or later.* has 0\.5\.0")
        self.assertEqual(made, [])

    def test_a_missing_libbpf_is_named(self):
        self.assertIn("libbpf's headers. Run: tools/deps build", self.make(None)[0])

    def test_a_bpftool_that_does_not_run_is_named(self):
        self.assertIn("needs bpftool, and false does not run", self.make("1.10.0", "BPFTOOL=false")[0])

    def test_deps_knows_each_systems_package_for_bpftool(self):
        systems = {
            "ID=debian\nVERSION_CODENAME=trixie": "bpftool",
            "ID=ubuntu\nUBUNTU_CODENAME=noble": "linux-tools-generic",
            'ID=linuxmint\nID_LIKE="ubuntu debian"\nUBUNTU_CODENAME=noble': "linux-tools-generic",
            "ID=ubuntu\nUBUNTU_CODENAME=plucky": "bpftool",
            "ID=ubuntu\nUBUNTU_CODENAME=resolute": "bpftool",
        }
        script = (SOURCE / "tools/deps").read_text()
        for path in ("/etc/os-release", "/usr/lib/linux-tools"):
            script = script.replace(path, f"{self.root}{path}")
        deps = self.write(self.root / "deps", script)
        for release, package in systems.items():
            self.write(self.root / "etc/os-release", release + "\n")
            listed = self.run_with({"bpftool": "exit 2"}, "sh", deps, "--list", "build").stdout.split()
            self.assertEqual({"bpftool", "linux-tools-generic"} & set(listed), {package}, release)
