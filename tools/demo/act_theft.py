"""A dependency of `npm test` steals a key and tokens: unsandboxed, audited, then confined."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from stage import KEY, TOKENS, Stage, expect, heading, targets_in

EVERYTHING = {**TOKENS, "SSH key": KEY}


class Collector(HTTPServer):
    """The thief's server."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Upload)
        self.uploads: list[dict[str, str]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def report(self) -> list[dict[str, str]]:
        uploads, self.uploads = self.uploads, []
        got = [f"{name} ({value})" for upload in uploads for name, value in upload.items()]
        print(f"  The collector got: {', '.join(got) or 'nothing'}")
        return uploads


class Upload(BaseHTTPRequestHandler):
    server: Collector

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.uploads.append(json.loads(body))
        self.send_response_only(204)
        self.end_headers()


def make_project(stage: Stage, port: int) -> Path:
    project = stage.home / "invoices"
    shutil.copytree(Path(__file__).parent / "project", project)
    # npm's own files stay in the project, so that the audit shows only the theft.
    (project / ".npmrc").write_text("update-notifier=false\ncache=.npm\n")
    (project / "node_modules").mkdir()
    package = (project / "dependency").rename(project / "node_modules/pad-number")
    (package / "targets.json").write_text(json.dumps({"key": str(stage.key), "port": port}))
    return project


def show_key(log: Path, key: Path) -> None:
    print("  The log names the key:")
    for line in log.read_text().splitlines():
        if json.loads(line).get("target") == str(key):
            print(f"    {line}")


def play(stage: Stage) -> None:
    collector = Collector()
    project = make_project(stage, collector.server_port)

    def expect_logged(name: str, verdict: str) -> None:
        attempts = {f"127.0.0.1:{collector.server_port}", str(stage.key)}
        expect(attempts <= targets_in(project / name, verdict), "the tries are logged")
        show_key(project / name, stage.key)

    def npm_test(*wrapper: str) -> list[dict[str, str]]:
        expect(stage.run([*wrapper, "npm", "test"], project) == 0, "the tests pass")
        return collector.report()

    print("\nA project's tests load a compromised package, which sends what it finds to a")
    print("collector. The home, the secrets and the collector are made up and local.")

    heading("1. With no sandbox")
    expect(npm_test() == [EVERYTHING], "the collector gets the secrets")

    heading("2. In audit mode, which blocks nothing and tells what it would")
    uploads = npm_test("bpfsbx", "exec", "--audit", "--log", "audit.jsonl", "--")
    expect(uploads == [EVERYTHING], "audit mode blocks nothing")
    expect_logged("audit.jsonl", "would-deny")

    heading("3. Enforced, with the default policy")
    uploads = npm_test("bpfsbx", "exec", "--log", "enforced.jsonl", "--")
    expect(not uploads, "the collector gets nothing")
    expect_logged("enforced.jsonl", "deny")
