"""A made-up internet: a network namespace behind a veth pair, and servers that live in it."""

import ctypes
import http.server
import ipaddress
import json
import os
import socket
import ssl
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

if not (os.environ.get("BPFSBX_ISOLATED") or os.environ.get("BPFSBX_GUEST")):
    raise SystemExit("This changes the network. Use `make test-gateway`, or a guest.")

OWN, OWN6 = "203.0.113.1", "2001:db8::1"
FAR, FAR6, OTHER, RESOLVER = "203.0.113.10", "2001:db8::10", "203.0.113.11", "203.0.113.53"
A, TXT, AAAA = 1, 16, 28
CLONE_NEWNET = 0x40000000


class Internet:
    def __init__(self, extra_addresses=()):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read _"], **pipes)
        self.holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        near = ["link set lo up", f"link add near type veth peer name far netns {self.holder.pid}"]
        near += [f"addr add {OWN}/24 dev near", f"addr add {OWN6}/64 dev near nodad"]
        near += ["link set near up", *(f"route add {each} dev near" for each in extra_addresses)]
        far = [f"addr add {each}/24 dev far" for each in (FAR, OTHER, RESOLVER)]
        far += [f"addr add {each} dev far" for each in extra_addresses]
        far += [f"addr add {FAR6}/64 dev far nodad", "link set far up", "link set lo up"]
        for enter, lines in (([], near), (self.enter, far)):
            subprocess.run(
                [*enter, "ip", "-batch", "-"], input="\n".join(lines).encode(), check=True
            )
        self.inside = ThreadPoolExecutor(1)
        self.inside.submit(self.join).result()

    def join(self):
        with open(f"/proc/{self.holder.pid}/ns/net") as namespace:
            if ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError("cannot enter the mocks' namespace")

    def bind(self, address, port, kind=socket.SOCK_STREAM):
        """Loopback and this side's own addresses are bound on this side."""
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        if address in (OWN, OWN6) or ipaddress.ip_address(address).is_loopback:
            made = socket.socket(family, kind)
        else:
            made = self.inside.submit(socket.socket, family, kind).result()
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        return made

    def close(self):
        subprocess.run(["ip", "link", "del", "near"], check=True)
        self.inside.shutdown()
        self.holder.communicate()


class Certificates:
    """A CA, and one certificate from it for all the names."""

    def __init__(self, folder, names):
        self.ca, self.both = Path(folder, "mock-ca.crt"), Path(folder, "mock-server.pem")
        ca_key, key = Path(folder, "mock-ca.key"), Path(folder, "mock-server.key")
        new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        quietly = {"check": True, "capture_output": True}
        # Python 3.13 verifies strictly, and then refuses a CA that states no key usage.
        authority = ["-subj", "/CN=Mock CA", "-addext", "keyUsage=critical,keyCertSign"]
        subprocess.run([*new, *authority, "-keyout", ca_key, "-out", self.ca], **quietly)
        new += ["-subj", "/CN=mock", "-CA", self.ca, "-CAkey", ca_key, "-keyout", key]
        new += ["-addext", "basicConstraints=CA:FALSE"]
        new += ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
        certificate = subprocess.run(new, **quietly).stdout
        self.both.write_bytes(certificate + key.read_bytes())
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.both)


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Server:
    """Calls serve(connection) in a thread for each client."""

    def __init__(self, listener, serve, tls=None):
        self.listener, self.serve, self.tls, self.accepted = listener, serve, tls, 0
        listener.listen(1024)
        in_background(self.accept_all)

    def accept_all(self):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.accepted += 1
                in_background(self.serve_one, connection)

    def serve_one(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), connection:
            with self.tls.wrap_socket(connection, True) if self.tls else connection as ready:
                self.serve(ready)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.respond

    def log_message(self, *_):
        pass

    def read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while (line := self.rfile.readline()) != b"0\r\n":
            if not line:
                raise ConnectionError("the body was cut")
            chunks.append(self.rfile.read(int(line, 16) + 2)[:-2])
        self.trailers = http.client.parse_headers(self.rfile)
        return b"".join(chunks)

    def respond(self):
        request = Request(self.command, self.path, self.headers, self.read_body())
        self.server.requests.append(request)
        status, headers, body = self.server.answer(request)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


def describe(request):
    return 200, {}, json.dumps({"path": request.path, "size": len(request.body)}).encode()


class Web(Server):
    """Keeps each request. answer(request) gives the status, headers and body."""

    def __init__(self, listener, tls=None, answer=describe):
        self.requests, self.answer = [], answer
        super().__init__(listener, lambda connection: Handler(connection, ("", 0), self), tls)


def dns_query(name, kind=A):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack("!6H", 0x1234, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def dns_read(message):
    """Gives the name, the type and the offset after the question."""
    labels, at = [], 12
    while size := message[at]:
        labels.append(message[at + 1 : at + 1 + size].decode())
        at += size + 1
    return ".".join(labels).lower(), int.from_bytes(message[at + 1 : at + 3], "big"), at + 5


class Resolver:
    """`records` maps a name to its addresses. `asked` is every name that reached it."""

    def __init__(self, internet, records):
        self.records, self.asked = records, []
        self.socket = internet.bind(RESOLVER, 53, socket.SOCK_DGRAM)
        in_background(self.answer_all)

    def answer_all(self):
        with suppress(OSError):
            while True:
                query, client = self.socket.recvfrom(4096)
                self.socket.sendto(self.answer(query), client)

    def answer(self, query):
        name, kind, end = dns_read(query)
        self.asked.append(name)
        packed = [ipaddress.ip_address(each).packed for each in self.records.get(name, [])]
        packed = [each for each in packed if len(each) == {A: 4, AAAA: 16}.get(kind)]
        flags = 0x8180 if name in self.records else 0x8183
        # A lifetime of 0, since c-ares keeps answers from version 1.31 on.
        records = [struct.pack("!3HIH", 0xC00C, kind, 1, 0, len(each)) + each for each in packed]
        header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + query[12:end] + b"".join(records)
