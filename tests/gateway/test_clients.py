"""Real clients on an inspected host, with nothing but the variables that a sandbox gets."""

import os
import select
import socket
import subprocess

from support import API, GatewayTest, inspected

URL = f"https://{API}/x"
FORWARDER = "127.0.0.2"


class ClientTest(GatewayTest):
    policy = inspected("GET /**")

    def setUp(self):
        super().setUp()
        self.server = self.web(answer=lambda _: (200, {}, self.body))
        self.body = b"answer"
        gateway = self.start(self.policy)
        self.place = gateway.route(gateway.look_up(API)[1], 443)
        self.serve(self.forward, address=FORWARDER)
        # After the start, so that only the client finds the name there.
        self.set_hosts(f"{FORWARDER} {API}\n")
        self.home = gateway.folder

    def forward(self, client):
        """Stands in for the kernel, which hands a sandbox's connection to the gateway."""
        with socket.create_connection(self.place) as gateway:
            other = {client: gateway, gateway: client}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def run_client(self, script, variables):
        env = {"PATH": os.environ["PATH"], "HOME": self.home, **variables}
        return subprocess.run(["sh", "-ec", script], env=env, cwd=self.home, text=True,
                              capture_output=True, timeout=120)

    def assert_fetches(self, script, shown="answer"):
        self.run_client(script, {})
        self.assertEqual(self.server.requests, [], "it works without the variables")
        done = self.run_client(script, self.gateway.variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn(shown, done.stdout)


class CommonClientsTest(ClientTest):
    def test_curl(self):
        self.assert_fetches(f"curl -sS {URL}")

    def test_wget(self):
        self.assert_fetches(f"wget -nv -O- {URL}")

    def test_wget_still_reads_the_users_wgetrc(self):
        (self.home / ".wgetrc").write_text("user_agent = mine\n")
        self.assert_fetches(f"wget -nv -O- {URL}")
        self.assertEqual(self.server.requests[0].headers["User-Agent"], "mine")

    def test_git(self):
        self.body = b"1" * 40 + b"\trefs/heads/main\n"
        self.assert_fetches(f"git ls-remote {URL} main", "refs/heads/main")

    def test_python(self):
        script = f"import urllib.request as r; print(r.urlopen('{URL}').read())"
        self.assert_fetches(f'/usr/bin/python3 -c "{script}"')

    def test_node(self):
        self.assert_fetches(f"node -e \"fetch('{URL}').then(r => r.text()).then(console.log)\"")
