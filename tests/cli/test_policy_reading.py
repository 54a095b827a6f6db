import ctypes
import json
import os
import shutil
import subprocess
import threading

from policy_support import BPFSBX, SOURCE, PolicyTest


class Reading(PolicyTest):
    def test_every_key(self):
        self.policy("limits: {pids: 9}\nfiles: {read: /opt/team}", "team.yaml")
        self.write("p.yaml", (SOURCE / "tests/fuzz/seeds/policy/every-key.yaml").read_text())
        result = self.check("--cpus", "3", "-p", "p.yaml")
        self.assertEqual(result["limits"], {"timeout_ms": 5400000, "memory_bytes": 2 << 30,
                                            "pids": 512, "millicpus": 3000})
        rules = {rule["target"]: rule for rule in result["rules"]}
        self.assertEqual(rules["/opt/team"]["origin"], "team.yaml:3")
        self.assertEqual(rules[f"{self.home}/notes"]["origin"], "p.yaml:5")
        self.assertEqual(rules[f"{self.work}/**/*.pem"]["except"], [f"{self.work}/**/node_modules"])
        self.assertEqual(rules["api.example.com:443"]["credential"], "api")
        self.assertEqual(rules["npm_config_update_notifier=false"]["origin"], "profile:node")
        self.assertEqual(rules[f"{self.home}/login"]["action"], "deny")
        self.assertNotIn(f"{self.work}/.vscode", rules)

    def test_errors_give_the_place_and_the_fix(self):
        host = "network: {allow: {host: a.example.com, %s}}"
        for text, expected in [
            ("file: {}", '2:1: unknown key "file" in the policy; did you mean "files"?'),
            ("files:\n  deny_write: x", '3:3: unknown key "deny_write" in files; did you mean'),
            ("files: [x]", "2:8: files must hold keys"),
            ("files: {deny: ~}", "2:15: a bare ~"),
            ("files: {deny: [$HOME/.ssh]}", '2:16: "$HOME" is not expanded'),
            ("files: {deny: [a/*/b]}", "2:16: only a path's last part"),
            ("files: {deny: ['']}", "2:16: an item of deny is empty"),
            ("files: {read: {path: a, except: b}}", "2:15: only deny and deny-write"),
            ("files: {unprotect: .github}", "2:20: there is no protection \".github\"; use one of"),
            ("home: kpet", '2:7: unknown kind of home "kpet"; did you mean "kept"?'),
            ("extends: pyhton", '2:10: there is no profile "pyhton"; did you mean "python"?'),
            ("extends: ./none.yaml", "2:10: cannot read the policy none.yaml"),
            ("extends: p.yaml", "2:10: p.yaml extends itself"),
            ("env: {pass: A=b}", "2:13: a variable's name has no"),
            ("limits: {memory: 2X}", '2:18: "2X" is not a size'),
            (host % "credential: k", "2:52: a credential needs requests"),
            (host % "requests: []", "2:50: requests is empty"),
            (host % "requests: GET /, credential: k", '2:69: there is no credential "k"'),
            ("network: {allow: {host: 192.0.2.1, requests: GET /}}", "2:25: only a name"),
            ("credentials: {k: {header: x}}", "2:15: the credential has no variable"),
            ("credentials: {k: {env: K, header: Host}}", "2:35: host cannot carry"),
            ('credentials: {k: {env: K, format: "{}\\r\\nX: y"}}', "2:35: a format is one line"),
        ]:
            with self.subTest(text):
                self.assertIn("p.yaml:" + expected, self.refused(*self.policy(text)))

    def test_a_version_and_a_file_are_needed(self):
        self.assertIn("no version", self.refused("-p", self.write("empty.yaml")))
        self.assertIn("version: 1", self.refused("-p", self.write("new.yaml", "version: 2")))
        self.assertIn("No such file", self.refused("-p", "mistyped.yaml"))
        self.assertIn("Is a directory", self.refused("-p", "."))

    def test_ways_of_saving(self):
        text = "version: 1\nfiles:\n  read: /opt/sdk/\n"
        as_json = json.dumps({"version": 1, "files": {"read": ["/opt/sdk"]}}, indent="\t")
        for data in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"), as_json):
            self.assertEqual(self.rules("files", "-p", self.write("p.yaml", data)),
                             [("read", "/opt/sdk")])

    def test_pasted_text_names_its_cause(self):
        for text, cause in [("version:\u00a01\nhome: kept", "no-break spaces"),
                            ("version: 1\nfiles:\n\u00a0\u00a0deny: a", "no-break spaces"),
                            ('{\n // why\n "version": 1}', "a comment starts with #"),
                            ('// why\n{\n "version": 1}', "a comment starts with #"),
                            ("\n```yaml\nversion: 1\n```", "this is Markdown")]:
            with self.subTest(text):
                self.assertIn(cause, self.refused("-p", self.write("p.yaml", text)))
        self.assertEqual(self.rules("network", *self.policy("network: {listen: 8080.0}")), [("listen", "8080")])

    def test_a_pipe_or_standard_input(self):
        self.policy("network: {listen: 81}", "team.yaml")
        text = "version: 1\nextends: ./team.yaml"
        self.assertEqual(self.rules("network", "-p", "/dev/stdin", input=text), [("listen", "81")])
        fifo = self.work / "fifo"
        os.mkfifo(fifo)
        threading.Thread(target=fifo.write_text, args=(text,), daemon=True).start()
        self.assertEqual(self.rules("network", "-p", fifo, "-p", fifo), [("listen", "81")])

    def test_where_relative_paths_start(self):
        self.policy("files: {read: shared}", "conf/base.yaml")
        self.policy("extends: ./base.yaml", "conf/p.yaml")
        self.cwd = self.work / "conf"
        self.assertEqual(
            self.rules("files", "-w", "..", "-pp.yaml", "--deny=x/**", "--deny", "**/y/"),
            [("read", f"{self.work}/shared"), ("deny", f"{self.cwd}/x"),
             ("deny", f"{self.work}/**/y")])

    def test_limits_hold_exactly(self):
        def chain(depth):
            for i in range(depth):
                self.policy(f"extends: [{i + 1}.yaml, {i + 1}.yaml]", f"{i}.yaml")
            self.policy("", f"{depth}.yaml")
            return "-p", "0.yaml"

        def listed(start, item):
            return lambda count: self.policy(start + "".join(f"  - {item % (i + 1)}\n"
                                                             for i in range(count)))

        for make, most, message in [
            (chain, 16, "more than 16 deep"),
            (listed("files:\n write:\n", "/srv/%d"), 10000, "more than 10000 rules"),
            (listed("files:\n deny:\n", "{path: d%d, except: e}"), 64, "more than 64 rules"),
            (listed("network:\n allow:\n", "example.com:1%03d"), 255, "255 different ports"),
            (lambda size: self.policy("#" * (size - 11)), 4 << 20, "larger than 4 MiB"),
        ]:
            with self.subTest(message):
                self.check(*make(most))
                self.assertIn(message, self.refused(*make(most + 1)))

    def test_bad_options(self):
        for options, expected in [
            (["--raed", "x"], "did you mean --read?"),
            (["--read"], "--read needs a value"),
            (["--deny", "--quiet"], "--deny needs a value"),
            (["--audit=no"], "takes no value"),
            (["--engine", "landlok"], 'did you mean "landlock"'),
            (["--name", "a/b"], "cannot name a sandbox"),
            (["--name", "a" * 64], "cannot name a sandbox"),
            (["--user", "no-such-user"], "there is no user"),
            (["--listen", "http"], "--listen http: \"http\" is not a port"),
            (["p.yaml"], "write -p p.yaml"),
        ]:
            with self.subTest(options):
                self.assertIn(expected, self.refused(*options))

    def test_only_root_names_another_user(self):
        self.root.chmod(0o755)
        program = shutil.copy(BPFSBX, self.root)
        uid = os.getuid() or 65534
        for user, status in (uid, 0), (0, 125):
            done = subprocess.run([program, "check", "-w", self.root, f"--user={user}"], user=uid,
                                  capture_output=True, text=True)
            self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn("only root", done.stderr)

    def test_names_stay_text_and_secrets_stay_out(self):
        options = "--read", os.fsdecode(b"/opt/\x1b[2J\xff"), "--env", "MY_TOKEN=hunter2"
        done = self.bpfsbx("check", *options)
        self.assertIn("/opt/\\x1b[2J\\xff", done.stdout)
        self.assertNotRegex(done.stdout + done.stderr, "\x1b|hunter2")
        self.assertEqual(self.rules("files", *options), [("read", "/opt/\x1b[2J\\xff")])

    def test_examples_load_without_warnings(self):
        examples = list((SOURCE / "policy/examples").glob("*.yaml"))
        self.assertEqual(len(examples), 6)
        for example in examples:
            result = self.check("-p", example)
            self.assertEqual(result["warnings"], [])
            self.assertTrue(any("requests" in rule for rule in result["rules"]))


def refuse_pidfd_getfd():
    """As Docker's default seccomp profile does."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    allow, eperm = 0x7FFF0000, 0x50001
    context = ctypes.c_void_p(seccomp.seccomp_init(allow))
    assert seccomp.seccomp_rule_add(context, eperm, seccomp.seccomp_syscall_resolve_name(b"pidfd_getfd"), 0) == 0
    assert seccomp.seccomp_load(context) == 0


class LandlockEngine(PolicyTest):
    def test_gaps_are_named(self):
        self.assertEqual(self.check()["gaps"], [])
        result = self.check("--engine=landlock")
        self.assertEqual(result["unenforceable"], [])
        self.assertIn(result["gaps"][0], self.bpfsbx("check", "--engine=landlock").stdout)

    def test_a_rule_beyond_it_needs_best_effort(self):
        options = "--engine=landlock", "--net", "udp://192.0.2.7:123"
        self.assertEqual(self.check(*options)["unenforceable"], [])
        done = self.bpfsbx("check", *options, preexec_fn=refuse_pidfd_getfd)
        self.assertEqual(done.returncode, 125)
        self.assertIn("--best-effort", done.stderr)
        (rule,) = self.check(*options, "--best-effort", preexec_fn=refuse_pidfd_getfd)["unenforceable"]
        self.assertIn(rule, done.stdout)


class Warnings(PolicyTest):
    def test_wide_grants_are_named(self):
        self.env.update(PATH=f"{self.home}/bin:/usr/bin", NODE_AUTH_TOKEN="made up")
        self.assertEqual(self.check("--net", "example.com", "--env", "DEBUG")["warnings"], [])
        for options, expected in [
            (["--read", "~"], ".ssh, which holds credentials"),
            (["--read", "~/.ssh/id_ed25519"], "holds credentials"),
            (["--write", "~/bin"], "on PATH"),
            (["--write", "~/.zshrc"], "start-up file"),
            (["--net", "unix:~/docker.sock"], "container engine"),
            (["--net", "unix:@/tmp/dbus-made-up"], "D-Bus"),
            (["--net", "unix:~/ssh-x/agent.1"], "agent's socket"),
            (["--net", "0.0.0.0/0"], "all addresses"),
            (["--net", "::/0"], "all addresses"),
            (["--env", "NODE_*"], "NODE_AUTH_TOKEN may hold a secret"),
            (["--unprotect", "./.vscode/"], "unprotecting .vscode"),
            (["--deny", "secrtes"], "nothing is at"),
            (["--read", "*.{pem,key}"], "only * is special"),
            (["--read", "~/.app.json*"], "home: real"),
        ]:
            with self.subTest(options):
                self.assertIn(expected, "\n".join(self.check(*options)["warnings"]))

    def test_a_denied_credential_needs_no_warning(self):
        self.assertEqual(self.check("--home=real", "--read=~", "--deny=~/.ssh")["warnings"], [])
