"""packaging/check-portable, which stops `make dist`, tells what a program needs."""

import subprocess
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "packaging/check-portable"


class CheckPortableTest(unittest.TestCase):
    def check(self, newest, call, *libraries):
        with tempfile.TemporaryDirectory() as folder:
            source = f"long {call}(void); int main(void) {{ return !{call}(); }}"
            subprocess.run(["cc", "-xc", "-", "-o", "program", *libraries], input=source.encode(), cwd=folder, check=True)
            done = subprocess.run([CHECK, newest, "program"], cwd=folder, capture_output=True, text=True)
        return done.returncode, done.stderr

    def test_a_newer_symbol_is_named(self):
        self.assertEqual(self.check("2.36", "arc4random"), (0, ""))
        self.assertEqual(self.check("2.35", "arc4random"), (1, "program needs glibc 2.36, which is newer than 2.35: arc4random\n"))

    def test_a_shared_library_is_named(self):
        self.assertEqual(self.check("2.35", "getpid"), (0, ""))
        self.assertEqual(self.check("2.35", "zlibVersion", "-lz"), (1, "program needs libz.so.1\n"))
