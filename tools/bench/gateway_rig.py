"""Starts the gateway, its peers and the server behind them, in the benchmark's own namespaces."""

import ipaddress
import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

NAME = "api.example.test"
SERVER = "127.0.0.2"
HAPROXY_START = """
global
    nbthread 1
    maxconn 1500
defaults
    timeout connect 10s
    timeout client 5m
    timeout server 5m
listen only
"""
POLICY = f"""
version: 1
network:
  allow:
    - {SERVER}
    - {NAME}:9000
    - {{host: "{NAME}:8443", requests: [GET /v1/models/**], credential: api}}
    - {{host: "{NAME}:9001", git: {{push: app, refs: refs/heads/agent}}}}
    - {{host: {NAME}, requests: [POST /v1/messages, GET /v1/models/**], credential: api}}
credentials:
  api: {{env: API_KEY, header: x-api-key}}
"""


@dataclass(frozen=True)
class Proxy:
    place: tuple[str, int]
    pid: int | None = None

    def processor_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


class Rig(ExitStack):
    def __init__(self, build: Path) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.certificate = self.folder / "server.pem"
        make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        make += ["-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}"]
        make += ["-keyout", f"{self.certificate}.key", "-out", str(self.certificate)]
        subprocess.run(make, check=True, capture_output=True)
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        self.point_name_at(SERVER)
        subprocess.run(["mount", "--bind", self.folder / "hosts", "/etc/hosts"], check=True)
        reply = f"http-request return status 200 content-type text/plain string {'x' * 256}"
        self.start_haproxy((SERVER, 443), f"ssl crt {self.certificate} alpn http/1.1", "mode http", reply)
        self.start_haproxy((SERVER, 8443), f"ssl crt {self.certificate} alpn h2", "mode http", reply)
        self.start_gateway(build)

    def point_name_at(self, address: str) -> None:
        """wrk takes both its address and its TLS name from the URL."""
        (self.folder / "hosts").write_text(f"{address} {NAME}\n")

    def start_gateway(self, build: Path) -> None:
        (self.folder / "policy.yaml").write_text(POLICY)
        driver = subprocess.Popen(
            [build / "gateway-driver", "-w", ".", "-p", "policy.yaml", self.folder],
            cwd=self.folder,
            env={"API_KEY": "made-up-key", "SSL_CERT_FILE": str(self.certificate)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.callback(driver.communicate)
        self.link = json.loads(driver.stdout.readline() if driver.stdout else "")
        self.variables: dict[str, str] = dict(v.split("=", 1) for v in self.link["variables"])
        self.placeholder = self.variables["API_KEY"]
        self.gateway_pid = int(subprocess.check_output(["pgrep", "-P", str(driver.pid)]))

    def gateway_at(self, port: int) -> Proxy:
        """Where the kernel would send a connection to the name."""
        bases = {(route[0], route[2]): route[3] for route in self.link["routes"]}
        address = ipaddress.ip_address("127.128.0.0") + bases[f"::ffff:{SERVER}", port]
        return Proxy((str(address), self.link["relay"]), self.gateway_pid)

    def start_peer(self, command: list[str], place: tuple[str, int]) -> Proxy:
        process = self.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.callback(process.kill)
        while process.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(place) == 0:
                    return Proxy(place, process.pid)
            time.sleep(0.1)
        raise SystemExit(f"bench: {command[0]} did not start")

    def start_haproxy(self, place: tuple[str, int], binding: str, *lines: str) -> Proxy:
        file = self.folder / f"haproxy-{place[1]}.cfg"
        bind = f"bind {place[0]}:{place[1]} {binding}"
        file.write_text(HAPROXY_START + "".join(f"    {line}\n" for line in (bind, *lines)))
        return self.start_peer(["haproxy", "-db", "-f", str(file)], place)

    def start_tcp_haproxy(self, port: int) -> Proxy:
        lines = ["mode tcp", "option splice-response", f"server only {SERVER}:{port}"]
        return self.start_haproxy(("127.0.0.1", 7001), "", *lines)

    def start_tls_haproxy(self) -> Proxy:
        server = f"server only {SERVER}:443 ssl verify required ca-file {self.certificate}"
        lines = ["mode http", "http-request set-header x-api-key made-up-key", server]
        return self.start_haproxy(("127.0.0.1", 7002), f"ssl crt {self.certificate}", *lines)

    def start_http2_haproxy(self) -> Proxy:
        server = f"server only {SERVER}:8443 ssl verify required ca-file {self.certificate} alpn h2"
        lines = ["mode http", "http-request set-header x-api-key made-up-key", server]
        return self.start_haproxy(("127.0.0.1", 7004), f"ssl crt {self.certificate} alpn h2", *lines)

    def start_mitmproxy(self) -> Proxy:
        command = ["mitmdump", "--quiet", "--ssl-insecure", "--listen-port", "7003"]
        command += ["--mode", f"reverse:https://{SERVER}", "--set", f"confdir={self.folder}"]
        return self.start_peer(command, ("127.0.0.1", 7003))
