"""The engine that a caller gets, and that doctor and check name the same one."""

import json
import os
import shutil
from pathlib import Path

from harness import (
    BPFSBX, BUILD, CAN_COPY_FDS, HAS_NAMESPACES, IN_CONTAINER, ROOT, SECRET,
    SandboxTest, native, one_cpu, only_if, only_on, read_log, sampled,
)  # fmt: skip
from probe import number_of

# Runs its arguments under a filter that allows everything, and holds that filter's listener.
WITH_LISTENER = f"""
import ctypes, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.syscall({number_of("seccomp")}, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) > 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


class ChoiceTest(SandboxTest):
    def json_of(self, *command, **options):
        return json.loads(self.assert_ok(self.run_outside([BPFSBX, *command, "--json"], **options)).stdout)

    def assert_gets(self, engine, **options):
        """Gives doctor's checks."""
        log = self.next_log(self.user)
        self.assert_ok(self.run_outside([BPFSBX, "exec", "--log", log, "--", "true"], **options))
        found = self.json_of("doctor", **options)
        named = read_log(log)[0]["engine"], found["engine"], self.json_of("check", **options)["engine"]
        self.assertEqual(named, (engine,) * 3, found)
        return found["checks"]


@native
@one_cpu
class UnprivilegedTest(ChoiceTest):
    """No daemon runs, so this holds even where BPF-LSM works."""

    @sampled
    def test_the_default_is_landlock(self):
        before = set(os.listdir("/tmp"))
        checks = self.assert_gets("landlock")
        self.assertEqual([checks[name]["ok"] for name in ("exec", "broker", "privilege")], [True, True, False])
        self.assertEqual(set(os.listdir("/tmp")), before)

    @only_on("landlock", "the settings are that engine's")
    def test_the_path_is_named(self):
        inside = self.assert_ok(self.run_sandboxed([], ["sh", "-c", "echo $$"])).stdout
        self.assertEqual(int(inside) < 10, HAS_NAMESPACES)
        checks, checked = self.json_of("doctor")["checks"], self.json_of("check")
        self.assertEqual((checks["namespaces"]["ok"], checked["namespaces"], checked["broker"]), (HAS_NAMESPACES, HAS_NAMESPACES, True))
        self.assertEqual(bool(checks["namespaces"]["fix"]), not HAS_NAMESPACES)
        self.assertEqual(checks["descriptors"]["ok"], CAN_COPY_FDS)
        self.assertFalse(checks["bpf-lsm"]["ok"])
        path = "with namespaces and the broker" if HAS_NAMESPACES else "with the broker and no namespaces"
        for command in ("doctor", "check"):
            self.assertIn(path, self.run_outside([BPFSBX, command]).stdout)

    @only_if(not IN_CONTAINER, "sudo is never tried under no_new_privs")
    def test_only_the_bpf_engine_calls_sudo(self):
        calls = self.write(self.scratch / "calls")
        self.mount_bind(self.write(self.scratch / "sudo", f"#!/bin/sh\necho $3 >>{calls}; exit 1\n", 0o755), "/usr/bin/sudo")
        self.assert_gets("landlock")
        self.assertEqual(calls.read_text(), "")
        result = self.run_outside([BPFSBX, "exec", "--engine", "bpf", "--", "echo", "ran"])
        self.assertEqual((result.returncode, result.stdout, calls.read_text()), (125, "", "keeper\n"), result)

    def test_a_plain_failure_is_silent_and_explain_names_a_refused_read(self):
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        result = self.run_outside([BPFSBX, "exec", "--", "grep", "word", "/dev/null"])
        self.assertEqual((result.returncode, result.stdout, result.stderr), (1, "", ""))
        notes = self.write(self.scratch / "notes", "text")
        for flags in (["--explain"], ["--log", self.next_log(self.user)], ["--audit"]):
            result = self.run_outside([BPFSBX, "exec", *flags, "--", "cat", notes])
            self.assertEqual(result.stdout, "text" if flags == ["--audit"] else "", result)
            self.assertIn(f"--read {notes}", result.stderr)
        result = self.run_outside([BPFSBX, "exec", "--", "touch", notes])
        self.assertIn(f"--write {notes}", result.stderr)

    def test_another_seccomp_listener(self):
        def run(*words):
            return self.run_outside(["/usr/bin/python3", "-c", WITH_LISTENER, BPFSBX, *words])

        cause = "another seccomp listener"
        refused, doctor, check = run("exec", "--", "echo", "ran"), run("doctor", "--json"), run("check")
        self.assertEqual((refused.returncode, refused.stdout, doctor.returncode, check.returncode), (125, "", 1, 125))
        found = json.loads(doctor.stdout)
        self.assertIsNone(found["engine"])
        for text in (refused.stderr, found["checks"]["broker"]["detail"], check.stdout + check.stderr):
            self.assertIn(cause, text)
        self.assertIn("--best-effort", found["checks"]["broker"]["fix"][0])
        self.assertEqual(run("exec", "--best-effort", "--", "sh", "-c", f"echo ran; cat {self.key}").stdout, "ran\n")

    def test_doctor_finds_a_broken_installation(self):
        alone = shutil.copy(BPFSBX, self.scratch)
        result = self.run_outside([alone, "doctor"])
        self.assertEqual(result.returncode, 1, result)
        self.assertRegex(result.stdout, "no +exec +.*bpfsbx-init")
        self.assertIn("cannot run here", result.stdout)
        shutil.copy(BUILD / "bpfsbx-init", self.scratch)
        self.assert_ok(self.run_outside([alone, "doctor"]))


@one_cpu
class PrivilegedTest(ChoiceTest):
    @only_on("bpf", "it needs BPF-LSM")
    def test_root_and_the_daemons_callers_get_bpf(self):
        self.assertEqual(self.assert_gets("bpf", user=ROOT)["bpf-lsm"]["state"], "ok")
        self.start_service()
        self.assertEqual(self.assert_gets("bpf")["privilege"]["detail"], "through the daemon")

    @only_on("landlock", "it needs a kernel booted without BPF-LSM")
    def test_where_the_module_is_inactive_they_get_landlock(self):
        boot_line = f"Boot with lsm={Path('/sys/kernel/security/lsm').read_text()},bpf"
        self.start_service()
        for user in (ROOT, self.user):
            check = self.assert_gets("landlock", user=user)["bpf-lsm"]
            self.assertEqual((check["state"], check["fix"][0]), ("inactive", boot_line))
