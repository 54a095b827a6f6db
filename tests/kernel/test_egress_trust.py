"""Another distribution's roots, and the files that give a client the sandbox's CA."""

import shutil
from pathlib import Path

from egress import API, FILES, EgressTest
from harness import guest_only

FEDORA_ROOTS = Path("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem")


class TrustTest(EgressTest):
    def test_wget_reaches_inspected_and_passed_names_with_fedoras_roots(self):
        web = self.web(answer=lambda request: (200, {}, b"answer\n"))
        self.replace("/etc/ssl/certs/ca-certificates.crt", "")
        FEDORA_ROOTS.parent.mkdir(parents=True, exist_ok=True)
        FEDORA_ROOTS.write_text(self.certificates.ca.read_text())
        self.addCleanup(FEDORA_ROOTS.unlink)
        policy = self.write_policy({"network": {"allow": [{"host": API, "requests": "GET /"}, FILES]}})
        wget = ["wget", "-qO-", "--header=Connection: X-Hop", "--header=X-Hop: 1"]

        result = self.run_sandboxed(["-p", policy], [*wget, f"https://{API}/", f"https://{FILES}/"])
        self.assertEqual((self.assert_ok(result).stdout, result.stderr), ("answer\n" * 2, ""))
        self.assertEqual([each.headers["X-Hop"] for each in web.requests], [None, "1"])

    def test_each_of_a_commands_first_readers_gets_a_whole_bundle(self):
        roots = self.certificates.ca.read_text()
        self.replace("/etc/ssl/certs/ca-certificates.crt", roots * 3)
        policy = self.write_policy({"network": {"allow": [{"host": API, "requests": "GET /"}]}})
        script = 'for f in $SSL_CERT_FILE $PIP_CERT; do grep -c "END CERT" $f & done; wait'

        result = self.assert_ok(self.run_sandboxed(["-p", policy], ["sh", "-c", script]))
        self.assertEqual((result.stdout, result.stderr), ("4\n4\n", ""))

    @guest_only
    def test_opensuses_roots_can_be_read_behind_their_link(self):
        roots, link = Path("/var/lib/ca-certificates/ca-bundle.pem"), Path("/etc/ssl/ca-bundle.pem")
        roots.parent.mkdir()
        self.addCleanup(shutil.rmtree, roots.parent)
        roots.write_text("roots")
        link.symlink_to(roots)
        self.addCleanup(link.unlink)
        self.assertEqual(self.assert_ok(self.run_sandboxed([], ["cat", link])).stdout, "roots")
