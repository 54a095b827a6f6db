"""Clients that are slow to start or large to install. `make test-gateway-slow` runs them."""

import os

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
