"""Real git, through the gateway, against git http-backend."""

import base64
import gzip
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from http2 import Peer
from support import API, SECRET, allow, request
from test_clients import ClientTest

LOGIN = "Basic " + base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
RULE = {"fetch": ["team/**"], "push": ["team/app"], "refs": ["refs/heads/agent/**", "refs/tags/a-*"]}
URL = f"https://{API}/team/app"
AUTHOR = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def packet(text):
    return b"%04x%s" % (len(text) + 4, text.encode())


class GitTest(ClientTest):
    policy = {
        **allow({"host": API, "git": RULE, "credential": "forge"}),
        "credentials": {"forge": {"env": "API_KEY", "format": "basic"}},
    }

    def setUp(self):
        super().setUp()
        self.server.answer = self.backend
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.git(f"""
            git init -q -b main first; cd first
            for n in 1 2; do git commit -q --allow-empty -m $n; done
            git branch agent/old
            for name in team/app team/lib other/app; do git clone -q --bare . {self.root}/$name.git; done
            git -C {self.root}/team/app.git config receive.advertisePushOptions true
        """)

    def backend(self, seen):
        if seen.headers["Authorization"] != LOGIN:
            return 401, {}, b""
        path, _, query = seen.path.partition("?")
        env = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in seen.headers.items()}
        env |= {"GIT_PROJECT_ROOT": self.root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "a"}
        env |= {"REQUEST_METHOD": seen.method, "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"CONTENT_TYPE": seen.headers.get("Content-Type", ""), "PATH": os.environ["PATH"]}
        done = subprocess.run(["git", "http-backend"], input=seen.body, env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), headers, body

    def git(self, script, works=True):
        done = self.run_client(script, {**self.gateway.variables, **AUTHOR})
        self.assertEqual(done.returncode == 0, works, done.stderr)
        return done.stderr

    def refs(self):
        listing = ["git", "-C", self.root / "team/app.git", "for-each-ref", "--format=%(refname)"]
        return set(subprocess.check_output(listing, text=True).split())

    def test_fetch_in_each_version_with_no_setting(self):
        # git compresses a request that wants this many refs.
        self.git(f"seq -f 'create refs/heads/%g main' 30 | git -C {self.root}/team/app.git update-ref --stdin")
        for version in (0, 2):
            clone = f"git -c protocol.version={version} clone -q"
            self.git(f"{clone} {URL} a{version}; {clone} --depth=1 https://{API}/team/lib.git b{version}")
            said = self.git(f"{clone} https://{API}/other/app", works=False)
            self.assertIn("does not list this repository", said)
        self.assertFalse([each for each in self.server.requests if "other" in each.path])
        self.assertIn("gzip", [each.headers["Content-Encoding"] for each in self.server.requests])

    def test_a_push_changes_only_listed_refs(self):
        before = self.refs()
        for specs, reason in [
            ("main:refs/heads/new", "refs/heads/new: it is not among the rule's refs"),
            ("main:refs/heads/agent", "not among the rule's refs"),
            ("main:refs/heads/agent/a main:refs/heads/new", "not among the rule's refs"),
            ("main:refs/tags/v1", "refs/tags/v1: it is not among"),
            (":agent/old", "may not delete refs/heads/agent/old"),
        ]:
            said = self.git(f"git -C first push {URL} {specs}", works=False)
            self.assertRegex(said, f"remote rejected.*bpfsbx: refused by .*{reason}")
        self.assertEqual({each.method for each in self.server.requests}, {"GET"})
        said = self.git(f"git -C first push https://{API}/team/lib main:agent/a", works=False)
        self.assertIn("does not list this repository", said)
        self.git(f"git -C first push -o note {URL}.git main:refs/heads/agent/a/b main:refs/tags/a-1")
        self.assertEqual(self.refs() - before, {"refs/heads/agent/a/b", "refs/tags/a-1"})
        self.assert_logged(verdict="allow", reason="git push refs/heads/agent/a/b")

    def test_a_signed_push_is_told_why(self):
        signer = self.home / "signer"
        signer.write_text("#!/bin/sh\ncat >/dev/null; echo made-up; printf '\\n[GNUPG:] SIG_CREATED ' >&2\n")
        signer.chmod(0o755)
        self.git(f"git -C {self.root}/team/app.git config receive.certNonceSeed seed")
        push = f"git -C first -c gpg.program={signer} push {URL} main:agent/a"
        self.assertRegex(self.git(f"{push} --signed", works=False), "remote: bpfsbx: .*signed push")
        self.assertNotIn("refs/heads/agent/a", self.refs())
        self.git(push)

    def test_a_large_push_from_a_shallow_clone(self):
        self.git(f"git clone -q --depth=1 {URL} work")
        (self.home / "work/big").write_bytes(os.urandom(2 << 20))
        self.git("cd work; git add big; git -c core.compression=0 commit -qm big")
        push = "git -C work -c core.compression=0 push origin"
        self.assertIn("not among the rule's refs", self.git(f"{push} main", works=False))
        self.git(f"{push} main:agent/big")
        self.assertIn("refs/heads/agent/big", self.refs())
        self.assertEqual(self.server.requests[-1].headers["Transfer-Encoding"], "chunked")

    def test_a_client_with_both_versions_gets_http_1(self):
        self.assertEqual(self.connect_offering("h2", "http/1.1").selected_alpn_protocol(), "http/1.1")

    def test_a_large_push_by_a_client_with_only_http_2(self):
        self.server.answer = lambda _: (200, {}, b"")
        client = Peer(self.connect_offering("h2"), True)
        kind = ("content-type", "application/x-git-receive-pack-request")
        bad, good = (packet(f"{0:040} {1:040} refs/heads/{ref}") + b"0000" for ref in ("main", "agent/a"))
        self.assertEqual(client.ask("POST /team/app/git-receive-pack", kind, body=bad).headers[":status"], "403")
        body = good + os.urandom(2 << 20)
        self.assertEqual(client.ask("POST /team/app/git-receive-pack", kind, body=body).headers[":status"], "200")
        self.assertEqual([each.body for each in self.server.requests], [body])

    def test_bodies_that_git_does_not_send(self):
        def push(body, *headers, path="/team/app/git-receive-pack"):
            kind = "Content-Type: application/x-git-receive-pack-request"
            return self.send(request(f"POST {path}", kind, *headers, body=body)).status

        self.server.answer = lambda _: (200, {}, b"")
        good, bad = (packet(f"{0:040} {1:040} refs/heads/{ref}") for ref in ("agent/a", "main"))
        for body in (
            good,
            b"0000" + bad + b"0000",
            good + b"0001" + bad + b"0000",
            packet("push-cert\0") + bad + b"0000",
            packet(f"{0:040} {1:040} refs/heads/agent/../main") + b"0000",
        ):
            self.assertEqual(push(body), 403, body)
        self.assertEqual(push(gzip.compress(bad + b"0000"), "Content-Encoding: gzip"), 403)
        self.assertEqual(push(good + b"0000", "Content-Encoding: br"), 403)
        self.assertEqual(push(bad, path="/team/app/git-receive-pack?/git-upload-pack"), 403)
        self.assertEqual(push(good + b"0000", "Authorization: Basic dGhlaXJz"), 403)
        self.assertEqual(self.server.requests, [])
        self.assertEqual(push(gzip.compress(good + b"0000"), "Content-Encoding: gzip"), 200)

    def test_a_fetch_rule_opens_no_api_whose_path_ends_like_a_fetch(self):
        self.server.answer = lambda _: (200, {}, b"")
        line = "POST /team/app/contents/git-upload-pack"
        for headers in ([], ["Content-Type: application/json"]):
            self.assertIn(b"Content-Type is not", self.send(request(line, *headers, body=b"{}")).body)
        self.assertEqual(self.server.requests, [])
        kind = "Content-Type: application/x-git-upload-pack-request"
        self.assertEqual(self.send(request(line, kind, body=b"0000")).status, 200)

    def test_another_user_of_the_machine_does_not_get_the_secret(self):
        fetch = request("GET /team/app/info/refs?service=git-upload-pack")
        self.assertEqual(self.send(fetch).status, 200)
        plain = self.keep(socket.socket())
        try:
            os.fchown(plain.fileno(), 65534, -1)
        except OSError:  # A user namespace may have no second user.
            return print("no other user to test with", file=sys.stderr)
        plain.connect(self.place)
        client = self.keep(self.gateway.client_context().wrap_socket(plain, server_hostname=API))
        self.assertIn(b"sandbox's user", self.send(fetch, client).body)
        self.assertEqual(len(self.server.requests), 1)
