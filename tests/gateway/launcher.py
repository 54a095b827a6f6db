"""Runs a gateway through the driver, and does for a client what the kernel would."""

import ipaddress
import json
import os
import queue
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

from mocks import A, dns_query, dns_read, in_background

TIMEOUT_SECONDS = 30
LOCAL_NETWORK = ipaddress.ip_address("127.128.0.0")
ANY_PORT_ROUTE, PORT_SOURCE = LOCAL_NETWORK + 0x7F8000, ipaddress.ip_address("127.127.0.0")


class Refused(Exception):
    pass


def replace_in_etc(name, text):
    """Only in this mount namespace."""
    with tempfile.NamedTemporaryFile("w") as file:
        Path(file.name).write_text(text)
        subprocess.run(["umount", f"/etc/{name}"], stderr=subprocess.DEVNULL)
        subprocess.run(["mount", "--bind", file.name, f"/etc/{name}"], check=True)


class Gateway:
    def __init__(self, policy, env, flags=(), workspace=None):
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.policy = self.folder / "policy.yaml"
        self.write_policy(policy)
        driver = Path(os.environ["BPFSBX_BUILD"], "gateway-driver")
        self.driver = subprocess.Popen(
            [driver, "-w", workspace or self.folder, "-p", self.policy, *flags, self.folder],
            env={name: str(value) for name, value in env.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.replies, self.decisions = queue.Queue(), []
        in_background(self.read_lines)
        try:
            self.link = self.next_reply()
        except Refused:
            self.stop()
            raise

    @property
    def variables(self):
        return dict(each.split("=", 1) for each in self.link["variables"])

    def write_policy(self, policy):
        self.policy.write_text(json.dumps({"version": 1, **policy}, indent=1))

    def read_lines(self):
        with self.driver.stdout as lines:
            for line in map(json.loads, lines):
                (self.decisions.append if "op" in line else self.replies.put)(line)

    def next_reply(self):
        reply = self.replies.get(timeout=TIMEOUT_SECONDS)
        if "failure" in reply:
            raise Refused(reply["failure"])
        return reply

    def tell(self, line):
        print(line, file=self.driver.stdin, flush=True)
        return self.next_reply()

    def reload(self, policy):
        self.write_policy(policy)
        self.link = self.tell("reload")

    def log(self):
        self.tell("")
        return self.decisions

    def stop(self):
        self.driver.stdin.close()
        self.driver.wait(TIMEOUT_SECONDS)
        self.temporary.cleanup()

    @property
    def pid(self):
        for status in Path("/proc").glob("[0-9]*/status"):
            try:
                if f"\nPPid:\t{self.driver.pid}\n" in status.read_text():
                    return int(status.parent.name)
            except OSError:
                continue

    def status(self, field):
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return dict(line.split(":", 1) for line in lines)[field].split()[0]

    def ask(self, query, over="udp4"):
        family, address = (socket.AF_INET6, "::1") if "6" in over else (socket.AF_INET, "127.0.0.1")
        kind = socket.SOCK_DGRAM if "udp" in over else socket.SOCK_STREAM
        with socket.socket(family, kind) as client:
            client.settimeout(TIMEOUT_SECONDS)
            client.connect((address, self.link[over]))
            if kind == socket.SOCK_DGRAM:
                client.send(query)
                return client.recv(65536)
            for byte in len(query).to_bytes(2, "big") + query:
                client.send(bytes([byte]))
            with client.makefile("rb") as stream:
                return stream.read(int.from_bytes(stream.read(2), "big"))

    def look_up(self, name, kind=A, over="udp4"):
        """Gives the reply's code, and its first address or None."""
        reply = self.ask(dns_query(name, kind), over)
        record = reply[dns_read(reply)[2] :]
        return (
            reply[3] & 15,
            str(ipaddress.ip_address(record[12 : 12 + record[11]])) if record else None,
        )

    def route(self, address, port):
        address = ipaddress.ip_address(address if ":" in address else f"::ffff:{address}")
        for prefix, length, route_port, base, mask in sorted(self.link["routes"], key=lambda r: not r[2]):
            if route_port in (port, 0) and address in ipaddress.ip_network((prefix, length)):
                return str(LOCAL_NETWORK + base + (int(address) & mask)), self.link["relay"]
        raise Refused(f"no route to {address} port {port}")

    def connect(self, name, port, address=None):
        """With an address, as if /etc/hosts had given it."""
        place = self.route(address or self.look_up(name)[1], port)
        source = (str(PORT_SOURCE + port), 0) if ipaddress.ip_address(place[0]) >= ANY_PORT_ROUTE else None
        client = socket.create_connection(place, TIMEOUT_SECONDS, source)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client

    def client_context(self):
        """Trusts the sandbox's CA and the caller's SSL_CERT_FILE, as strictly as Python can."""
        context = ssl.create_default_context(cafile=self.variables["NODE_EXTRA_CA_CERTS"])
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context
