"""The MCP project's client and server, graphql-http and grpc-js. `make test-gateway-slow` runs it."""

import json
import os
import subprocess
from pathlib import Path

from support import API, certificates, inspected, internet
from test_clients import ClientTest

SCRIPT = Path(__file__).with_name("protocols.cjs").resolve()
PACKAGES = {"NODE_PATH": f"{os.environ['BPFSBX_BUILD']}/gateway-npm/node_modules"}


class ProtocolTest(ClientTest):
    policy = inspected(
        "GET /mcp",
        {"request": "POST /mcp", "json": {"/method": ["initialize", "notifications/*", "tools/list"]}},
        {"request": "POST /mcp", "json": {"/method": "tools/call", "/params/name": "search"}},
        {"request": "POST /graphql", "graphql": "query"},
        "POST /pkg.Search/Query",
    )

    def web(self, **_):
        """Each test starts a real server instead."""

    def assert_only_searches(self, name, refusal):
        command = [*internet.enter, "node", SCRIPT, "serve", name, certificates.both]
        env = {"PATH": os.environ["PATH"], **PACKAGES}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                self.assertEqual(server.stdout.readline(), "ready\n")
                done = self.run_client(f"node {SCRIPT} call {name} {API}", self.gateway.variables | PACKAGES)
            finally:
                server.kill()
            self.assertEqual(server.stdout.read(), "search\n", done)
        refused, allowed = json.loads(done.stdout)
        self.assertRegex(refused, refusal)
        self.assertIn("search", allowed)

    def test_mcp(self):
        self.assert_only_searches("mcp", "bpfsbx: .*does not list this /params/name")

    def test_graphql(self):
        self.assert_only_searches("graphql", "bpfsbx: .*allows only query")

    def test_grpc(self):
        self.assert_only_searches("grpc", "PERMISSION_DENIED: bpfsbx: .*refused by .*policy.yaml:")
