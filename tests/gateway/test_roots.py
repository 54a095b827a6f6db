"""Each distribution's place for its roots, in a made-up /etc."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import API, GatewayTest, certificates, inspected, request

PLACES = {
    "Debian, Arch, Gentoo, NixOS": "ssl/certs/ca-certificates.crt",
    "Fedora 44": "pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "RHEL, Amazon Linux": "pki/tls/certs/ca-bundle.crt",
    "openSUSE": "ssl/ca-bundle.pem",
    "Alpine": "ssl/cert.pem",
}


@contextmanager
def etc_with(files):
    with tempfile.TemporaryDirectory() as etc:
        for name in ("hosts", "resolv.conf", "passwd", "group"):
            shutil.copy(f"/etc/{name}", etc)
        for name, text in files.items():
            Path(etc, name).parent.mkdir(parents=True, exist_ok=True)
            Path(etc, name).write_text(text)
        subprocess.run(["mount", "--bind", etc, "/etc"], check=True)
        try:
            yield
        finally:
            subprocess.run(["umount", "--lazy", "/etc"], check=True)


class RootsTest(GatewayTest):
    def assert_trusted(self, files):
        """By the gateway, and by the command for the names that pass through."""
        with etc_with(files):
            gateway = self.start(inspected("GET /"), SSL_CERT_FILE="")
            self.assertEqual(self.send(request()).status, 200)
        bundle = Path(gateway.variables["SSL_CERT_FILE"]).read_text()
        self.assertIn(certificates.ca.read_text(), bundle)

    def test_the_roots_are_found_in_each_place(self):
        self.web()
        for system, place in PLACES.items():
            with self.subTest(system):
                self.assert_trusted({place: f"# Mock CA\n{certificates.ca.read_text()}"})

    def test_an_empty_bundle_is_passed_over(self):
        self.web()
        first, second, *_ = PLACES.values()
        self.assert_trusted({first: "", second: certificates.ca.read_text()})

    def test_a_machine_with_no_roots_is_told_what_to_install(self):
        web = self.web()
        with etc_with({}):
            self.start(inspected("GET /"), SSL_CERT_FILE="")
            response = self.send(request())
        self.assertEqual((response.status, web.requests), (502, []))
        self.assertIn(b"install ca-certificates", response.body)
        self.assert_logged(target=f"{API}:443", error="install ca-certificates")

    def test_roots_that_the_user_can_change_are_read_before_the_command_starts(self):
        place, *_ = PLACES.values()
        with etc_with({place: certificates.ca.read_text()}):
            gateway = self.start(inspected("GET /"), SSL_CERT_FILE="")
            Path("/etc", place).write_text("")
            bundle = Path(gateway.variables["SSL_CERT_FILE"]).read_text()
        self.assertIn(certificates.ca.read_text(), bundle)


class BundlesTest(GatewayTest):
    """The command starts before they are filled."""

    def test_the_first_reader_gets_all_that_stat_promised(self):
        for variable in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            bundle = Path(self.start(inspected("GET /")).variables[variable])
            size, text = bundle.stat().st_size, bundle.read_text()
            self.gateway.look_up(API)
            self.assertEqual((size, text), (len(text), bundle.read_text()))
            self.assertRegex(text, r"\A(-----BEGIN[^\0]+?END CERTIFICATE-----\n)+\n*\Z")

    def test_a_reader_gets_the_roots_even_if_the_gateway_dies_first(self):
        gateway = self.start(inspected("GET /"))
        os.kill(gateway.pid, signal.SIGKILL)
        bundle = Path(gateway.variables["SSL_CERT_FILE"]).read_text()
        self.assertIn(certificates.ca.read_text(), bundle)

    def test_a_reload_may_come_before_the_first_use(self):
        self.web()
        self.start(inspected("GET /a")).reload(inspected("GET /b"))
        self.assertEqual([self.send(request(f"GET /{p}")).status for p in "ab"], [403, 200])
