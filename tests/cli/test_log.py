import os
import pty
import signal
import subprocess

from log_support import BPFSBX, LogTest, decision, event

RUN = [
    event("start", engine="bpf", mode="enforce", command=["sh", "-c", "a b"], gaps=["ioctl"]),
    decision("read", "/opt/a", verdict="deny", remedy="--read /opt/a"),
    decision("read", "/opt/a", verdict="deny", count=7),
    decision("send", "192.0.2.1:53", verdict="allow", protocol="udp", rule="p.yaml:3"),
    decision("ptrace", "pid 1", sandbox="other", remedy=None),
    event("lost", count=2),
    event("reload", added=["--net", "a.example"]),
    event("novelty"),
    event("exit", status=1, totals={"allow": 0, "deny": 8}),
]


class Reading(LogTest):
    def shown(self, lines, *flags):
        self.log.write_text("".join(lines))
        output = self.bpfsbx("log", *flags, self.log).stdout
        return [line.removeprefix("2026-01-02T03:04:05.678Z ") for line in output.splitlines()]

    def test_every_event_is_one_line(self):
        expected = [
            "tests start sh -c 'a b'; mode enforce, engine bpf; gaps: ioctl",
            "tests deny read /opt/a (node[42], rule default); to allow: --read /opt/a",
            "tests deny read /opt/a (node[42], rule default), 7 more times",
            "tests allow send 192.0.2.1:53 over udp (node[42], rule p.yaml:3)",
            "other would-deny ptrace pid 1 (node[42], rule default); no flag allows this",
            "tests lost 2 events",
            "tests reload --net a.example",
            "tests novelty",
            "tests exit 1; deny 8",
        ]
        self.assertEqual(self.shown(RUN), expected)
        self.assertEqual(self.shown(RUN, "--denied"), [expected[i] for i in (1, 2, 4, 5)])
        self.assertEqual(self.shown(RUN, "--sandbox", "other"), [expected[4]])

    def test_standard_input(self):
        for arguments in ([], ["-"], ["-f"]):
            self.assertIn("/opt/a", self.bpfsbx("log", *arguments, input=RUN[1]).stdout)

    def test_hostile_bytes_stay_text(self):
        evil = "\x1b[2J\n\u202e\x9b\\xff"
        fields = dict.fromkeys(["sandbox", "comm", "rule", "remedy", "reason", "other"], evil)
        lines = self.shown([decision("read", evil, **fields), event(evil, time=evil)])
        self.assertEqual(len(lines), 2)
        self.assertTrue(all(line.isascii() and line.isprintable() for line in lines), lines)
        self.assertIn(r"\x1b[2J\x0a\xe2\x80\xae\xc2\x9b\xff", lines[0])

    def test_bad_lines_are_reported_and_harm_no_others(self):
        bad = ["junk\n", "[]\n", "x" * (5 << 20) + "\n", decision("fly", "/a"), "\n"]
        self.log.write_text("".join([*bad, RUN[1][:30], RUN[3], RUN[5], RUN[1][:50]]))
        result = self.bpfsbx("log", self.log)
        self.assertEqual([line.split()[2] for line in result.stdout.splitlines()], ["allow", "lost"])
        for part in (":1: skipped", ":3: skipped a line: it is too long", ":6: ", "1 more line"):
            self.assertIn(part, result.stderr)

    def test_misuse_is_explained(self):
        self.log.write_text("not\na log\n")
        for arguments, message in [
            (["missing"], "cannot open missing"),
            ([self.log], "is not a decision log"),
            ([self.top], "Is a directory"),
            (["a", "b"], "one file"),
            (["--sandbox"], "needs a value"),
            (["--nope"], "no other option"),
        ]:
            self.assertIn(message, self.bpfsbx("log", *arguments, status=125).stderr)
        with open("/dev/full", "w") as full:
            self.assertIn("No space", self.bpfsbx("log", input=RUN[1], stdout=full, status=125).stderr)

    def test_colour_on_a_terminal_unless_refused(self):
        for refusal in ("", "1"):
            self.env["NO_COLOR"] = refusal
            master, terminal = pty.openpty()
            self.addCleanup(os.close, master)
            self.addCleanup(os.close, terminal)
            self.bpfsbx("log", input=RUN[1], stdout=terminal)
            self.assertEqual(b"\x1b[" in os.read(master, 4096), not refusal)


class Following(LogTest):
    def append(self, path, text):
        with open(path, "a") as log:
            log.write(text)

    def test_through_growth_rotation_and_truncation(self):
        signal.alarm(120)
        self.addCleanup(signal.alarm, 0)
        self.log.write_text(decision("read", "/first"))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        follower = self.enterContext(subprocess.Popen([BPFSBX, "log", "-f", self.log], **pipes))
        self.addCleanup(follower.kill)

        def expect(name):
            self.assertIn(f" {name} ", follower.stdout.readline())

        expect("/first")
        halved = decision("read", "/halved")
        self.append(self.log, decision("read", "/second") + halved[:40])
        expect("/second")
        self.append(self.log, halved[40:])
        expect("/halved")

        rotated = self.log.rename(self.top / "log.1")
        self.append(rotated, decision("read", "/moved"))
        self.append(self.log, decision("read", "/new"))
        expect("/moved")
        expect("/new")
        self.append(rotated, decision("read", "/late"))
        expect("/late")

        self.log.write_text(decision("read", "/longer-than-what-it-replaces", sandbox="again"))
        expect("/longer-than-what-it-replaces")
        self.assertIn("was truncated", follower.stderr.readline())
