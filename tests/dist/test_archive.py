"""The archive of `make dist` works where an ordinary user unpacks it. Run by `make test-dist`."""

import os
import re
from unittest import mock

from egress import API, TOKEN, EgressTest
from harness import BUILD, ENGINE, SECRET


class ArchiveTest(EgressTest):
    def setUp(self):
        super().setUp()
        self.assertEqual(list(BUILD.glob("bpfsbx*")), [])
        self.top = self.mkdir(self.scratch / "else where")
        with open(os.environ["BPFSBX_ARCHIVE"], "rb") as archive:
            self.assert_ok(self.run_outside(["tar", "-xz", "--strip-components=1"], cwd=self.top, stdin=archive))
        self.program = self.service.program = str(self.top / "bin/bpfsbx")
        self.enterContext(mock.patch("harness.BPFSBX", self.program))

    def test_a_key_is_denied_and_the_workspace_is_not(self):
        script = f"echo made > file; cat file {self.key}"
        self.assertEqual(self.run_outside(script).stdout, f"made\n{SECRET}")
        # On the bpf engine: through the archive's daemon, and then through its helper alone.
        for sudo in (False, True) if ENGINE == "bpf" else (False,):
            result = self.run_sandboxed([], script, sudo=sudo)
            self.assertEqual((result.returncode, result.stdout), (1, "made\n"), result)
            self.assert_logged(result, verdict="deny", op="read", target=self.key)

    def test_an_inspected_rule_passes_one_request_with_its_credential(self):
        web = self.web()
        curl = 'curl -s -o /dev/null -w "%{http_code} " -H "x-key: $API_KEY"'
        script = f"{curl} https://{API}/ok; {curl} https://{API}/other"
        result = self.run_inspected(script, ["GET /ok"], {"header": "x-key"})
        self.assertEqual(result.stdout, "200 403 ", result)
        self.assertEqual([(each.path, each.headers["x-key"]) for each in web.requests], [("/ok", TOKEN)])
        self.assert_logged(result, verdict="deny", op="http", target=f"GET {API}/other")
        self.assertEqual(self.run_outside(script, env={"CURL_CA_BUNDLE": self.certificates.ca}).stdout, "200 200 ")

    def test_it_loads_no_library_but_the_c_library_and_has_the_others_licences(self):
        programs = [self.program, *(self.top / "libexec/bpfsbx").iterdir()]
        loaded = re.findall(r"(\S+) =>", self.assert_ok(self.run_outside(["ldd", *programs])).stdout)
        self.assertEqual(set(loaded), {"libc.so.6"})
        licences = self.top / "share/doc/bpfsbx/licenses"
        self.assertIn("Apache-2.0", (licences / "libssl-dev.copyright").read_text())
        self.assertIn("Apache License", (licences / "common-licenses/Apache-2.0").read_text())
        self.assertRegex((licences / "versions").read_text(), r"libssl-dev .* openssl 3\.")
