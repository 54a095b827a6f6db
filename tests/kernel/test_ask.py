"""--ask, --ask-with and answer; and the task behind a decision of the gateway."""

import fcntl
import json
import os
import pty
import select
import shutil
import signal
import termios

from egress import API, FILES, EgressTest
from enforcement import is_running, sandboxed_pids, status_of, wait_for
from harness import BPFSBX, CHECKOUT, ENGINE, ROOT, User, native, only_if, quick, read_log, sampled, slow
from mocks import FAR, FAR6
from setting import IN_GUEST
from staying import StayingTest
from test_egress_names import gateways

OK = "HTTP/1.1 200\n"


def get(host, port=80):
    """Connects once. Prints the status line, or nothing."""
    ask = f"printf 'GET / HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n' >&3"
    return f"(exec 3<>/dev/tcp/{host}/{port} && {ask} && read -rn 12 -u 3 line && echo $line) 2>/dev/null"


def pick(events, *keys):
    return [tuple(event.get(key) for key in keys) for event in events]


class AskingTest(EgressTest, StayingTest):
    def ask(self, script, *flags, **options):
        """A plain `exec --ask`, called box."""
        self.log = self.next_log(self.user)
        return self.start_sandboxed(["--ask", "--name", "box", "--log", self.log, *flags], script, **options)

    def question(self, number=1):
        return wait_for(lambda: self.events("ask")[number - 1 :])[0]

    def answer(self, number, *words):
        self.assertEqual(self.question(number)["id"], number)
        return self.assert_ok(self.bpfsbx("answer", "box", str(number), *words))

    def answers(self):
        return [event for event in read_log(self.log) if "ask_id" in event]

    def program(self, script, name="answerer"):
        return self.write(self.scratch / name, f"#!/bin/sh\n{script}\n", mode=0o755)


@native
class AnswerTest(AskingTest):
    @quick
    @sampled
    def test_the_connection_waits_and_then_proceeds(self):
        for port in (80, 8123):
            web = self.web(port)
            self.assertEqual(self.run_outside(get(API, port)).stdout, OK)
            self.assertEqual(self.run_sandboxed([], get(API, port)).stdout, "")
            self.resolver.asked.clear()
            process = self.ask(f"echo $$ >pid; exec 3<>/dev/tcp/{API}/{port}; printf 'GET / HTTP/1.0\\n\\n' >&3; read -rn 12 -u 3 s; echo $s")
            pid = int(self.question() and (self.workspace / "pid").read_text())
            self.assertEqual(pick([self.question()], "op", "target", "comm", "pid"), [("connect", f"{API}:{port}", "bash", pid)])
            self.assertEqual((self.resolver.asked, web.accepted), ([], 1))
            self.answer(1, "allow")
            result = self.finish(process)
            self.assertEqual((result.stdout, result.denials), (OK, []), result)
            self.assertEqual(pick(self.answers(), "verdict", "rule", "ask_id"), [("allow", "answer", 1)])
            self.assertEqual(result.stderr.count("bpfsbx answer box"), 1)

    @slow
    def test_tls_and_an_ipv6_socket(self):
        self.web(), self.web(8124)
        mapped = f"import socket as s; c = s.socket(s.AF_INET6); c.connect(('::ffff:' + s.gethostbyname('{API}'), 8124))"
        mapped += "; c.send(b'GET / HTTP/1.0\\n\\n'); print(c.getpeername()[1], c.recv(12).decode())"
        script = f"curl -so /dev/null -w '%{{http_code}} ' --cacert {self.certificates.ca} https://{API}; python3 -Sc \"{mapped}\""
        result = self.finish(self.ask(script, "--ask-with", "true"))
        self.assertEqual(result.stdout, f"200 8124 {OK}", result)
        self.assertEqual(pick(self.events("ask"), "target"), [(f"{API}:443",), (f"{API}:8124",)])

    def test_answers_hold_unless_once_and_make_a_policy(self):
        self.web(80), self.web(81)
        script = "; ".join([get(API)] * 3 + [get(API, 81)] * 3)
        process = self.ask(script)
        for number, words in enumerate((["allow", "--once"], ["allow"], ["deny", "--once"], ["deny"]), 1):
            self.answer(number, *words)
        result = self.finish(process)
        self.assertEqual(result.stdout, OK * 3, result)
        self.assertEqual(pick(self.events("ask"), "target"), [(f"{API}:80",)] * 2 + [(f"{API}:81",)] * 2)
        self.assertEqual(pick(result.denials, "rule", "remedy"), [("answer", f"--net {API}:81")] * 3)
        policy = self.write_policy(result.stderr.partition("add this to a policy:\n")[2])
        again = self.finish(self.ask(script, "-p", policy))
        self.assertEqual((again.stdout, self.events("ask")), (OK * 3, []), again)

    def test_many_connections_make_one_question(self):
        self.web(80)
        opened = "".join(f"exec {fd}<>/dev/tcp/{API}/80; printf 'GET / HTTP/1.0\\n\\n' >&{fd}; " for fd in range(10, 30))
        process = self.ask(opened + f"exec 3<>/dev/tcp/{FILES}/80; for fd in {{10..29}}; do read -rn 12 -u $fd s; echo $s; done")
        self.assertEqual(self.question(2)["target"], f"{FILES}:80")
        self.answer(1, "allow", "--once")
        self.assertEqual(self.finish(process).stdout, OK * 20)
        expected = [(1, "allow", "this once"), (2, "deny", "the sandbox ended before an answer")]
        self.assertEqual(pick(self.answers(), "ask_id", "verdict", "reason"), expected)

    def test_open_questions_are_bounded(self):
        script = f"for n in {{1..20}}; do exec {{fd}}<>/dev/tcp/{API}/$((9000 + n)); done; read -u $fd; read; exec 3<>/dev/tcp/{FILES}/80; read -u 3"
        process = self.ask(script)
        full = wait_for(lambda: [e for e in self.events("decision") if e.get("reason") == "16 questions are open"][3:])
        self.assertEqual((len(self.events("ask")), full[0]["verdict"]), (16, "deny"))
        self.answer(1, "deny")
        print(file=process.stdin, flush=True)
        self.answer(17, "deny")
        self.finish(process)
        self.assertEqual(self.resolver.asked, [])

    def test_denied_and_inspected_names_and_addresses_are_not_asked_about(self):
        self.web(80)
        script = "; ".join([get(FILES), get(API), get(FAR)])
        self.assertEqual(self.finish(self.ask(script, "--ask-with", "true")).stdout, OK * 2)
        policy = self.write_policy({"network": {"allow": [{"host": API, "requests": ["GET /"]}], "deny": [FILES]}})
        for flags in (["-p", policy], ["--deny-net", "all"]):
            result = self.finish(self.ask(script, "--ask-with", "true", *flags))
            self.assertEqual((result.stdout, self.events("ask")), ("", []), result)

    @slow
    def test_names_of_the_hosts_file(self):
        self.replace("/etc/hosts", f"127.0.0.1 localhost\n{FAR} first.test second.test\n{FAR6} six.test\n")
        self.web(8125), self.web(8125, address=FAR6)
        own = "python3 -Sc \"import socket as s; l = s.create_server(('localhost', 7413)); s.create_connection(('localhost', 7413))\""
        result = self.finish(self.ask(f"{get('second.test', 8125)}; {get('six.test', 8125)}; {own}", "--ask-with", "true"))
        self.assertEqual(self.assert_ok(result).stdout, OK * 2, result)
        self.assertEqual(pick(self.events("ask"), "target"), [("second.test:8125",), ("six.test:8125",)])

    def test_only_the_owner_answers_and_not_from_inside(self):
        self.web(80)
        process = self.ask(f"{get(API)} & read; bpfsbx answer box 1 allow; echo $?; wait", "--read", os.path.dirname(BPFSBX))
        self.question()
        print(file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "125\n")
        self.assertEqual(self.bpfsbx("answer", "box", "1", "allow", user=User.add("other", 4002), cwd="/").returncode, 125)
        for words, message in ((["2", "allow"], "no question 2"), (["1", "maybe"], "allow or deny"), (["x", "deny"], "not a question's id"),
                               (["1"], "NAME ID"), ([], "not a terminal")):  # fmt: skip
            result = self.bpfsbx("answer", "box", *words)
            self.assertEqual((result.returncode, message in result.stderr), (125, True), result)
        self.assertEqual(self.answers(), [])
        self.answer(1, "allow")
        self.assertEqual(process.stdout.readline(), OK)

    def test_a_reload_starts_the_asking_and_settles_questions(self):
        self.web(80)
        self.start()
        self.assertEqual(self.run_in(get(API)).stdout, "")
        self.assert_ok(self.bpfsbx("reload", "box", "--ask"))
        for number, (name, flag, expected) in enumerate(((API, "--net", OK), (FILES, "--deny-net", "")), 1):
            process = self.enter(get(name))
            self.question(number)
            self.assert_ok(self.bpfsbx("reload", "box", flag, f"{name}:80"))
            self.assertEqual(self.finish(process).stdout, expected)
            self.assertIn("has been answered", self.bpfsbx("answer", "box", str(number), "allow").stderr)

    @slow
    def test_no_answer_in_two_minutes_is_a_denial(self):
        self.web(80)
        process = self.ask(f"{get(API)}; echo $((SECONDS >= 119)); {get(API)}")
        self.assertEqual(process.stdout.readline(), "1\n")
        self.answer(2, "allow")
        self.assertEqual(process.stdout.readline(), OK)
        self.finish(process)
        self.assertEqual(pick(self.answers(), "verdict", "reason"), [("deny", "no answer came in 2 minutes"), ("allow", None)])


@native
class TerminalTest(AskingTest):
    def terminal(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        return ours, theirs

    def expect(self, terminal, text):
        seen = b""
        while text not in seen:
            self.assertTrue(select.select([terminal], [], [], 60)[0], seen)
            seen += os.read(terminal, 1)
        return seen

    def test_each_question_is_put_as_it_comes(self):
        self.web(80), self.web(81)
        rename = r"printf '\033[2J) x' >/proc/self/comm; "
        process = self.ask(rename + "; ".join([get(API), get(API), get(API, 81), get(FILES)]))
        self.question()
        ours, theirs = self.terminal()
        os.write(ours, b"typed too early, y\n")
        answerer = self.start_outside([BPFSBX, "answer", "box"], stdin=theirs, stdout=theirs)
        for target, reply in ((f"{API}:80", b"what"), (f"{API}:80", b"o"), (f"{API}:80", b"y"), (f"{API}:81", b"n"), (f"{FILES}:80", None)):
            prompt = self.expect(ours, b"[n]o: ")
            self.assertIn(f"connect {target} (\\x1b".encode(), prompt)
            self.assertNotIn(b"\x1b", prompt)
            reply and os.write(ours, reply + b"\n")
        self.answer(4, "allow")
        self.expect(ours, b"allow: answered elsewhere")
        self.assertEqual(self.finish(process).stdout, OK * 3)
        self.assert_ok(self.finish(answerer))

    def test_never_on_the_commands_own(self):
        ours, theirs = self.terminal()
        self.ask(get(API), stdin=theirs)
        self.question()
        result = self.bpfsbx("answer", "box", stdin=theirs)
        self.assertEqual((result.returncode, "shares this terminal" in result.stderr), (125, True), result)
        ours, theirs = self.terminal()
        self.start_outside([BPFSBX, "answer", "box"], stdin=theirs, stdout=theirs)
        self.expect(ours, b"Allow?")

    def test_nor_on_that_of_a_command_in_a_sandbox_that_stays(self):
        ours, theirs = self.terminal()
        self.start("--ask")
        process = self.enter(get(API), stdout=theirs)
        self.question()
        result = self.bpfsbx("answer", "box", stdin=theirs)
        self.assertEqual((result.returncode, "shares this terminal" in result.stderr), (125, True), result)
        self.answer(1, "deny", "--once")
        self.finish(process)
        self.enter(get(API))
        self.start_outside([BPFSBX, "answer", "box"], stdin=theirs, stdout=theirs)
        self.expect(ours, b"Allow?")


@native
class ProgramTest(AskingTest):
    def test_it_runs_outside_with_the_event_and_its_status_decides(self):
        self.web(80)
        seen = self.scratch / "seen"
        program = self.program(f"echo noise; cat {self.key} >/dev/null && tee -a {seen} | grep -q {API} || {{ echo not that >&2; exit 3; }}")
        result = self.finish(self.ask("; ".join([get(API), get(FILES)] * 2), "--ask-with", program))
        self.assertEqual(result.stdout, OK * 2, result)
        self.assertNotIn("bpfsbx answer", result.stderr)
        fields = ("v", "sandbox", "event", "id", "op", "target", "pid", "comm")
        self.assertEqual(pick(map(json.loads, seen.read_text().splitlines()), *fields), pick(self.events("ask"), *fields))
        self.assertEqual(pick(self.answers(), "verdict", "reason")[1:], [("deny", f"{program} exited with 3: not that")])

    def test_it_has_no_terminal_and_takes_nothing_from_the_workspace(self):
        self.web(80)
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        report = self.scratch / "report"
        program = self.program(f"(true </dev/tty && echo terminal; planted; printenv PYTHONPATH; pwd) >{report} 2>/dev/null")
        self.write("bin/planted", "#!/bin/sh\necho planted", mode=0o755)
        options = {"env": {"PATH": f"{self.workspace}/bin:{self.user.login['PATH']}", "PYTHONPATH": self.workspace}, "stdin": theirs}
        options["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 1)
        self.run_outside([program], **options)
        self.assertEqual(report.read_text(), f"terminal\nplanted\n{self.workspace}\n{self.workspace}\n")
        self.assertEqual(self.finish(self.ask(get(API), "--ask-with", program, **options)).stdout, OK)
        self.assertEqual(report.read_text(), "/\n")

    def test_it_must_not_be_where_the_task_can_write(self):
        inside = self.write("answerer", "#!/bin/sh\n", mode=0o755)
        outside = self.program("")
        (self.workspace / "link").symlink_to(outside)
        (self.scratch / "link").symlink_to(inside)
        script = self.write(self.scratch / "script", f"#!{inside}\n", mode=0o755)
        for flags in ([inside], ["./link"], [self.scratch / "link"], [script], [outside, "--write", self.scratch]):
            result = self.run_sandboxed(["--ask-with", *flags], "touch ran")
            self.assertEqual((result.returncode, "the command could change" in result.stderr), (125, True), result)
        self.assertEqual([self.bpfsbx("check", "--ask-with", each).returncode for each in (inside, outside)], [125, 0])
        self.assertEqual(self.run_sandboxed(["--ask-with", "absent"], "touch ran").returncode, 125)
        self.assertFalse((self.workspace / "ran").exists())
        self.assert_ok(self.run_sandboxed(["--ask-with", outside], "touch ran"))

    @slow
    def test_one_that_crashes_denies_once_and_one_that_is_overtaken_is_ended(self):
        self.web(80)
        mark = self.scratch / "mark"
        program = self.program(f"[ -e {mark} ] || {{ : >{mark}; kill -9 $$; }}; sleep 900 & echo $! >{mark}; wait")
        process = self.ask(f"{get(API)}; {get(API)}; read", "--ask-with", program)
        self.question(2)
        sleeper = int(wait_for(mark.read_text))
        self.assertTrue(is_running(sleeper))
        self.answer(2, "allow")
        wait_for(lambda: not is_running(sleeper))
        self.assertEqual(self.finish(process, "\n").stdout, OK)
        self.assertEqual(pick(self.answers(), "verdict"), [("deny",), ("allow",)])

    @slow
    def test_the_desktop_example(self):
        self.web(80)
        example = shutil.copy(CHECKOUT / "packaging/examples/ask-desktop", self.scratch)
        shown = self.scratch / "shown"
        self.program(f'echo "$*" >>{shown}; case "$*" in *{API}*) echo allow ;; *) echo deny ;; esac', "bin/notify-send")
        env = {"PATH": f"{self.scratch}/bin:{self.user.login['PATH']}"}
        result = self.finish(self.ask(f"{get(API)}; {get(FILES)}", "--ask-with", example, env=env))
        self.assertEqual(result.stdout, OK, result)
        self.assertIn(f"Sandbox box wants to connect to {FILES}:80\n", shown.read_text())


@native
class StayingAskTest(AskingTest):
    def test_each_command_that_waits_gets_the_answer(self):
        self.start("--ask")
        first = self.enter(get(API))
        self.assertEqual(self.question()["command_id"], 1)
        second = self.enter(f"exec 4<>/dev/tcp/{API}/80 5<>/dev/tcp/{FILES}/80; read -u 4")
        self.assertEqual(self.question(2)["command_id"], 2)
        follower = self.start_outside([BPFSBX, "log", "-f", "--sandbox", "box"])
        self.assertIn(f"ask 1: connect {API}:80 (bash[", follower.stdout.readline())
        self.answer(1, "deny")
        for process, hosts in ((first, [API]), (second, [API, FILES])):
            self.assertEqual(pick(self.finish(process).denials, "target", "rule"), [(f"{host}:80", "answer") for host in hosts])
        self.assertIn(f"  deny:\n    - {API}:80\n", self.assert_ok(self.bpfsbx("kill", "box")).stderr)

    @only_if(not IN_GUEST, "the delay is too short for a guest")
    def test_a_socket_that_moves_during_the_search_is_found(self):
        launcher = self.start("--ask")
        shell = self.enter(f"echo; read; exec 3<>/dev/tcp/{API}/80; read; exec 5<&3 3<&-; read")
        shell.stdout.readline()
        (pid,) = [pid for pid in sandboxed_pids() if status_of(pid)["Name"] == "bash"]
        delay = f"-P /proc/{pid}/fd -e trace=getdents64 -e inject=getdents64:delay_exit=2000000:when=1"
        tracer = self.start_outside(f"exec strace {delay} -p {launcher} 2>&1", user=ROOT)
        self.assertIn("attached", tracer.stdout.readline())
        print(file=shell.stdin, flush=True)
        self.assertIn("DELAYED", next(line for line in tracer.stdout if "getdents" in line))
        print(file=shell.stdin, flush=True)
        self.assertEqual(pick([self.question()], "comm", "command_id"), [("bash", 1)])

    def test_a_command_that_ends_before_the_answer_has_a_denial(self):
        self.web(80)
        self.start("--ask")
        process = self.enter(f"exec 3<>/dev/tcp/{API}/80; read", "--fail-on-denial")
        self.question()
        self.assert_ok(self.run_in("true", "--fail-on-denial"))
        result = self.finish(process, "\n")
        self.assertEqual(result.returncode, 123, result)
        self.assertEqual(pick(result.denials, "reason", "remedy"), [("the command ended before an answer", f"--net {API}:80")])
        self.answer(1, "allow")
        self.assertEqual(self.assert_ok(self.run_in(get(API), "--fail-on-denial")).stdout, OK)

    def test_each_command_is_told_that_the_gateway_has_died(self):
        self.web(80)
        self.start("--net", f"{API}:80")
        before = self.run_in(get(API), "-q")
        self.assertEqual((before.stdout, before.stderr), (OK, ""))
        running = self.enter("echo; read", "-q")
        running.stdout.readline()
        (gateway,) = gateways()
        os.kill(gateway, signal.SIGKILL)
        self.assertEqual(pick(wait_for(lambda: self.events("warning")), "kind"), [("gateway-stopped",)])
        for result in (self.finish(running, "\n"), self.run_in("true", "-q"), self.run_in("true", "-q")):
            self.assertEqual(result.stderr, "bpfsbx: warning: the gateway has stopped, so no name can be reached: Killed\n")

    def test_a_burst_of_denials_leaves_room_for_questions_and_commands(self):
        self.start(name="other")
        # It waits until the harness has let the user open the pipe.
        launcher = self.start_outside(f"read; exec {BPFSBX} start --engine {ENGINE} --name box --foreground --ask-with false --log /dev/stderr -q")
        print(file=launcher.stdin, flush=True)
        self.assertEqual(launcher.stdout.readline(), "box\n")
        closed = self.mkdir(self.scratch / "closed")
        self.run_in(f"for n in {{1..1500}}; do : >{closed}/{'x' * 200}$n; done 2>/dev/null", "-q")
        self.run_in(get(API), "-q")
        events = [json.loads(line) for line in self.finish(launcher).stderr.splitlines() if line.startswith("{")]
        self.assertGreater(events[-1]["totals"]["lost"], 0)
        kept = [event["event"] for event in events if event["event"] not in ("decision", "lost") or "ask_id" in event]
        self.assertEqual(kept, ["start", "command", "command_exit", "command", "ask", "decision", "command_exit", "exit"])

    def test_what_it_reports_at_its_idle_limit_waits_for_the_user(self):
        launcher = self.start("--ask-with", "false", "--idle", "10m" if IN_GUEST else "5s")
        self.run_in(get(API))
        if IN_GUEST:  # A guest is too slow for a short limit.
            os.kill(launcher, signal.SIGTERM)
        self.await_end(launcher)
        told = [f"  deny:\n    - {API}:80\n" in self.bpfsbx("kill", "box").stderr for _ in range(2)]
        self.assertEqual(told, [True, False])

    def test_the_gateways_refusals_go_to_their_own_command(self):
        self.web(80)
        rules = [FILES, {"host": f"http://{API}", "requests": ["GET /listed"]}]
        self.start("-p", self.write_policy({"network": {"allow": rules}}))
        bystander = self.enter("echo up; read")
        bystander.stdout.readline()
        for script, op in ((get("other.test"), "dns"), (get(FILES, 443), "connect"), (get(API), "http")):
            denials = [each for each in self.run_in(script).denials if not each.get("probe")]
            self.assertEqual(set(pick(denials, "op", "comm")), {(op, "bash")})
        self.assertEqual(self.finish(bystander, "\n").denials, [])
