"""A dependency uploads a file to the agent's own API host, with its author's key."""

import shutil
import ssl
import subprocess
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from stage import Stage, expect, heading, targets_in

HOST = "api.example.test"
REAL_KEY = "made-up-model-key"
CUSTOMERS = "made-up customer list"


class Api(ThreadingHTTPServer):
    """Poses as the caller's proxy too, so that the made-up name needs no change to this machine."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Call)
        self.calls: list[tuple[str, str]] = []
        self.certificate, key = folder / "mock-api.crt", folder / "mock-api.key"
        make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        make += ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST}"]
        make += ["-keyout", str(key), "-out", str(self.certificate)]
        subprocess.run(make, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def report(self) -> list[tuple[str, str]]:
        calls, self.calls = self.calls, []
        for key, body in calls:
            print(f'  The API got "{body}" with {key}')
        return calls


class Call(BaseHTTPRequestHandler):
    server: Api

    def do_CONNECT(self) -> None:
        self.send_response_only(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            Call(tunnel, self.client_address, self.server)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append((self.headers["x-api-key"], body.decode()))
        self.send_response_only(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


def play(stage: Stage) -> None:
    project = stage.home / "agent"
    shutil.copytree(Path(__file__).parent / "agent", project)
    (project / "customers.csv").write_text(CUSTOMERS)
    api = Api(stage.folder)
    shutil.copy(api.certificate, project)
    stage.environment |= {
        "MODEL_API_KEY": REAL_KEY,
        "HTTPS_PROXY": f"http://127.0.0.1:{api.server_port}",
        "SSL_CERT_FILE": str(api.certificate),
    }
    own_call = (REAL_KEY, "Say hello")

    def run(*words: str) -> int:
        return stage.run(["bpfsbx", "exec", *words], project)

    print("\nAn agent must reach its model's API. A compromised package uses the same host to")
    print("upload a file to its author's account. The API and both keys are made up and local.")

    heading("4. With the host allowed, which is all that a list of domains can say")
    passed = ["--env", "MODEL_API_KEY", "--env", f"NODE_EXTRA_CA_CERTS={api.certificate.name}"]
    expect(run("--net", HOST, *passed, "--", "node", "agent.js") == 0, "the agent runs")
    expect(api.report() == [own_call, *[("the-thiefs-own-key", CUSTOMERS)] * 2], "the file leaves")

    heading("5. With one operation and one key allowed")
    print(textwrap.indent((project / "agent.yaml").read_text(), "  | "), end="")
    confined = ["-p", "agent.yaml", "--log", "agent.jsonl", "--"]
    expect(run(*confined, "sh", "-c", "env >env.txt; node agent.js") == 0, "the agent runs")
    expect(api.report() == [own_call], "only the agent's call arrives, with the real key")
    uploads = {f"POST {HOST}/v1/files", f"POST {HOST}/v1/messages"}
    expect(uploads <= targets_in(project / "agent.jsonl", "deny"), "both uploads are logged")
    expect(REAL_KEY not in (project / "env.txt").read_text(), "the real key stays outside")
    print("  The real key was never in the sandbox.")
