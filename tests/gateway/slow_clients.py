"""Clients that are slow to start or large to install. `make test-gateway-slow` runs them."""

import os
import ssl
from pathlib import Path

from mocks import Certificates
from support import API
from test_clients import URL, ClientTest


class OtherClientsTest(ClientTest):
    def test_wget2(self):
        self.assert_fetches(f"wget2 --tries=1 -O- {URL}")

    def test_perl_lwp(self):
        self.assert_fetches(f"perl -MLWP::Simple -e 'getprint shift' {URL}")

    def test_perl_http_tiny(self):
        get = "print HTTP::Tiny->new(verify_SSL => 1)->get(shift)->{content}"
        self.assert_fetches(f"perl -MHTTP::Tiny -e '{get}' {URL}")

    def test_go(self):
        self.body = b'{"Version": "v1.2.3"}'
        self.assert_fetches(f"GOSUMDB=off GOPROXY={URL} go list -m example.test/m@v1.2.3", "v1.2.3")

    def test_cargo(self):
        self.body = b'{"dl": "", "api": "%s", "crates": [], "meta": {"total": 0}}' % URL.encode()
        rustup = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
        search = f"RUSTUP_HOME={rustup} CARGO_NET_RETRY=0 cargo search --index sparse+{URL}/ word"
        self.assert_fetches(f"{search}; echo done", "done")
        self.assertIn("q=word", self.server.requests[-1].path)

    def test_apt_with_the_manuals_option(self):
        option = 'Acquire::https::CAInfo="$SSL_CERT_FILE" -o APT::Sandbox::User=root'
        helper = f"/usr/lib/apt/apt-helper -o Acquire::Retries=0 -o {option}"
        self.assert_fetches(f"{helper} download-file {URL} $PWD/got; cat got")

    def test_java(self):
        get = f'new java.net.URL("{URL}").openStream().transferTo(System.out);'
        main = f"public static void main(String[] a) throws Exception {{ {get} }}"
        (self.home / "Get.java").write_text(f"class Get {{ {main} }}")
        self.assert_fetches("java Get.java")

    def test_java_keeps_what_the_jdk_trusts(self):
        cacerts = (jdk := self.home / "jdk") / "lib/security/cacerts"
        cacerts.parent.mkdir(parents=True)
        own = Certificates(self.home, [API]).ca
        der = ssl.PEM_cert_to_DER_cert(own.read_text())

        def store(**env):
            return Path(self.start(self.policy, **env).variables["JAVA_TOOL_OPTIONS"].split('"')[1]).read_bytes()

        self.assertNotIn(der, store())
        for kind in "jks", "pkcs12":
            cacerts.unlink(missing_ok=True)
            plain = "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE"
            words = f"-importcert -noprompt -file {own} -keystore {cacerts} -storetype {kind} -storepass changeit"
            self.assertEqual(self.run_client(f"keytool {plain} {words}", {}).returncode, 0)
            self.assertIn(der, store(JAVA_HOME=jdk))
        cacerts.write_bytes(cacerts.read_bytes().partition(der)[0] + der[:-1])
        self.assertNotIn(der[:-1], store(JAVA_HOME=jdk))
