"""What the gateway's tests start from. Every name in NAMES leads to FAR."""

import atexit
import http.client
import socket
import ssl
import tempfile
import unittest
from contextlib import suppress

from launcher import Gateway, replace_in_etc
from mocks import FAR, RESOLVER, Certificates, Internet, Resolver, Server, Web, describe

API, FILES = "api.example.test", "files.example.test"
NAMES = [API, FILES, "a.cdn.example.test", "deep.b.cdn.example.test", "up.cdn.example.test"]
SECRET = "made-up/secret+5f1c9e"

folder = tempfile.TemporaryDirectory()
atexit.register(folder.cleanup)
internet = Internet()
atexit.register(internet.close)
certificates = Certificates(folder.name, NAMES)
resolver = Resolver(internet, {})
RESOLV_CONF = f"nameserver {RESOLVER}\nsearch corp.test\n"
replace_in_etc("resolv.conf", RESOLV_CONF)
replace_in_etc("hosts", "127.0.0.1 localhost\n")


def allow(*rules, **more):
    return {"network": {"allow": list(rules), **more}}


def inspected(*requests, host=API, **credential):
    """With a header or format, the rule has a credential, whose variable is API_KEY."""
    if not credential:
        return allow({"host": host, "requests": list(requests)})
    rule = {"host": host, "requests": list(requests), "credential": "api"}
    return {**allow(rule), "credentials": {"api": {"env": "API_KEY", **credential}}}


def request(line="GET /", *headers, host=API, body=b""):
    lines = [f"{line} HTTP/1.1", f"Host: {host}", *headers]
    lines += [f"Content-Length: {len(body)}"] if body else []
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def read_response(client, method="GET"):
    with http.client.HTTPResponse(client, method=method) as response:
        response.begin()
        response.body = response.read()
        return response


def read_until(client, mark):
    data = b""
    while not data.endswith(mark):
        if not (byte := client.recv(1)):
            raise ConnectionError(f"closed after {data!r}")
        data += byte
    return data


def read_all(client):
    """Up to the close or reset."""
    data = bytearray()
    with suppress(ConnectionError):
        while more := client.recv(65536):
            data += more
    return bytes(data)


def half_close(client):
    """SSLSocket.shutdown would stop decrypting."""
    socket.socket.shutdown(client, socket.SHUT_WR)


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


class GatewayTest(unittest.TestCase):
    def setUp(self):
        resolver.records = {name: [FAR] for name in NAMES}
        resolver.asked.clear()

    def keep(self, thing):
        self.addCleanup(thing.close)
        return thing

    def start(self, policy, flags=("--log-allowed",), **env):
        env = {"SSL_CERT_FILE": certificates.ca, "API_KEY": SECRET, **env}
        self.gateway = Gateway(policy, env, flags)
        self.addCleanup(self.gateway.stop)
        self.placeholder = self.gateway.variables.get("API_KEY")
        return self.gateway

    def set_hosts(self, text):
        replace_in_etc("hosts", text)
        self.addCleanup(replace_in_etc, "hosts", "127.0.0.1 localhost\n")

    def set_search(self, domains):
        replace_in_etc("resolv.conf", f"nameserver {RESOLVER}\nsearch {domains}\n")
        self.addCleanup(replace_in_etc, "resolv.conf", RESOLV_CONF)

    def serve(self, function, port=443, tls=False, address=FAR):
        context = certificates.context if tls else None
        return self.keep(Server(internet.bind(address, port), function, context))

    def web(self, port=443, tls=True, answer=describe, address=FAR):
        context = certificates.context if tls else None
        return self.keep(Web(internet.bind(address, port), context, answer))

    def connect(self, name=API, port=443, address=None):
        return self.keep(self.gateway.connect(name, port, address))

    def connect_tls(self, name=API, port=443, address=None, tls_name=None, pinned=False):
        """Pinned, it takes the mock's certificate alone; otherwise the gateway's alone."""
        mock_only = ssl.create_default_context(cafile=certificates.ca)
        context = mock_only if pinned else self.gateway.client_context()
        plain = self.connect(name, port, address)
        client = self.keep(context.wrap_socket(plain, server_hostname=tls_name or name))
        self.assertEqual("bpfsbx" in str(client.getpeercert()["issuer"]), not pinned)
        return client

    def connect_offering(self, *versions):
        context = self.gateway.client_context()
        context.set_alpn_protocols(versions)
        return self.keep(context.wrap_socket(self.connect(), server_hostname=API))

    def send(self, data, client=None):
        client = client or self.connect_tls()
        client.sendall(data)
        return read_response(client, "HEAD" if data.startswith(b"HEAD") else "GET")

    def assert_logged(self, **fields):
        """Some decision has these fields; of a reason or error, a part is enough."""

        def fits(decision, key, value):
            return (
                value in decision.get(key, "")
                if key in ("reason", "error")
                else decision.get(key) == value
            )

        log = self.gateway.log()
        found = [each for each in log if all(fits(each, *field) for field in fields.items())]
        self.assertTrue(found, f"no decision has {fields}:\n" + "\n".join(map(str, log[-20:])))
        return found[-1]
