"""The help, and the man pages and completions that must agree with it."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

from policy_support import BPFSBX, SOURCE, PolicyTest

COMPLETIONS = SOURCE / "packaging/completions"
MAN = SOURCE / "packaging/man"


class HelpTest(PolicyTest):
    def help(self, *words):
        done = self.bpfsbx(*words)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def commands(self):
        found = re.findall(r"^  ([a-z]+)  ", self.help("--help"), re.M)
        self.assertIn("exec", found)
        return found

    def options(self, command):
        return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", self.help(command, "--help"), re.M))


class Help(HelpTest):
    def test_every_command_has_an_example(self):
        for command in self.commands():
            with self.subTest(command):
                text = self.help("help", command)
                self.assertEqual(text, self.help(command, "--help"))
                self.assertRegex(text, rf"(?m)^  (sudo )?bpfsbx {command}\b")
                self.assertLessEqual(text.count("Example"), 1)

    def test_version_and_profiles(self):
        self.assertRegex(self.help("--version"), r"^bpfsbx \d+\.\d+\.\d+\n$")
        self.assertCountEqual(self.help("help", "profiles").split(),
                              [path.stem for path in SOURCE.glob("policy/*.yaml")])

    def test_a_mistyped_command_gets_advice(self):
        for word, advice in [("chekc", '"check"'), ("run", '"exec"'), ("version", '"--version"'),
                             ("--net", "comes first"), ("keepr", "lists them")]:
            self.assertIn(advice, self.refused(command=word))

    def test_the_options_of_a_sandbox_that_stays_go_with_no_other_command(self):
        self.check()
        for words in ["--in", "box"], ["--idle", "1h"], ["--foreground"]:
            for command, operands in ("check", []), ("why", ["read", "/usr"]), ("reload", ["box"]):
                self.assertIn(f"{command} has no {words[0]}", self.refused(*words, *operands, command=command))
        self.assertIn("exec has no --idle", self.refused("--idle", "1h", "true", command="exec"))
        self.assertIn("start has no --in", self.refused("--in", "box", command="start"))

    def test_colour_needs_a_terminal_and_no_refusal(self):
        log = self.write("log", '{"v":1,"time":"2026-01-02T03:04:05.678Z","sandbox":"s",'
                         '"event":"decision","verdict":"deny","op":"read","target":"/x"}\n')

        def on_terminal(**variables):
            ours, theirs = pty.openpty()
            with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
                subprocess.run([BPFSBX, "log", log], stdout=terminal, check=True,
                               env={"TERM": "xterm", **variables})
                return screen.read(4096)

        self.assertIn(b"\x1b[", on_terminal())
        self.assertNotIn(b"\x1b", on_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b", self.help("log", log))


class ManPages(HelpTest):
    def test_they_format_without_warnings(self):
        for page in MAN.iterdir():
            done = subprocess.run(["groff", "-man", "-ww", "-z", page], capture_output=True, text=True)
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_commands_and_options_are_the_real_ones(self):
        def described(text):
            tags = re.findall(r"^\.TP\n(.*)", text.replace("\\-", "-"), re.M)
            return set(re.findall("--[a-z-]+", " ".join(tags)))

        parts = re.split(r"(?m)^\.S[SH] (.*)\n", (MAN / "bpfsbx.1").read_text())
        sections = dict(zip(parts[1::2], parts[2::2]))
        self.assertCountEqual([name for name in sections if name.islower()], self.commands())
        shared = described(sections["POLICY OPTIONS"])
        self.assertEqual(shared, self.options("exec") - {"--help", "--in"})
        for command in self.commands():
            with self.subTest(command):
                real, own = self.options(command) - {"--help"}, described(sections[command])
                self.assertLessEqual(own, real)
                self.assertLessEqual(real - own, shared if "policy options" in sections[command] else set())

    def test_the_examples_load(self):
        for page, option in ("bpfsbx-policy.5", "-p"), ("bpfsbx-host.5", "--config"):
            example = re.search(r"(?s)\.EX\n(.*)\.EE", (MAN / page).read_text())[1]
            self.check(option, self.write("example.yaml", example.replace("\\-", "-")))


class Completions:
    """Each shell's `offers` gives what it proposes at the end of a line."""

    def setUp(self):
        super().setUp()
        self.env |= {"PATH": f"{Path(BPFSBX).parent}:/usr/bin:/bin", "TERM": "dumb"}
        self.write("sample.yaml")
        self.write("samples/file")

    def shell(self, *words):
        done = subprocess.run(words, env=self.env, cwd=self.cwd, capture_output=True, text=True)
        self.assertEqual(done.stderr, "")
        return {line.split("\t")[0].rstrip("/") for line in done.stdout.splitlines() if line}

    def test_commands(self):
        self.assertEqual(self.offers("bpfsbx ") - {"--help", "--version"}, set(self.commands()))

    def test_options(self):
        for command in self.commands():
            if self.options(command):
                with self.subTest(command):
                    self.assertEqual(self.offers(f"bpfsbx {command} --"), self.options(command))

    def test_values(self):
        for line, expected in [
            ("exec --profile ", self.help("help", "profiles")),
            ("exec --net a.example:80 --engine l", "landlock"),
            ("exec -p sam", "sample.yaml samples"),
            ("check -w sam", "samples"),
            ("why --audit co", "connect"),
            ("answer dev 3 al", "allow"),
            ("undo dev -- sample.", "sample.yaml"),
            ("why read sample.", "sample.yaml"),
            ("exec --pids 3 -- sha256su", "sha256sum"),
        ]:
            with self.subTest(line):
                self.assertEqual(self.offers("bpfsbx " + line), set(expected.split()))


class Bash(Completions, HelpTest):
    def offers(self, line):
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _bpfsbx; printf "%s\\n" "${COMPREPLY[@]}"'
        return self.shell("bash", "-c", script, COMPLETIONS / "bpfsbx.bash", *line.replace(":", " : ").split(" "))


class Fish(Completions, HelpTest):
    def offers(self, line):
        return self.shell("fish", "-c", "source $argv[1]; complete -C $argv[2]", COMPLETIONS / "bpfsbx.fish", line)


class Zsh(Completions, HelpTest):
    # Zsh completes only in its line editor, which needs a terminal.
    START = """
        fpath=($HOME $fpath); autoload compinit; compinit -u
        compadd() {
            local -a found
            [[ ${@[1,(i)(-|--)]} == *-[OAD]\\ * ]] || builtin compadd -O found "$@"
            print -rl -- $found >>~/offers
            builtin compadd "$@"
        }
        offer() { _main_complete; compstate[list]=; print -n "done$((6 * 7))" }
        zle -C offer complete-word offer; bindkey '^I' offer
        PS1=ready
    """

    def offers(self, line):
        self.write(self.home / "_bpfsbx", (COMPLETIONS / "bpfsbx.zsh").read_text())
        self.write(self.home / ".zshrc", self.START)
        offers = self.write(self.home / "offers")
        ours, theirs = pty.openpty()
        with subprocess.Popen(["zsh", "-di"], stdin=theirs, stdout=theirs, stderr=theirs, env=self.env,
                              cwd=self.cwd, start_new_session=True) as shell:
            try:
                self.wait_for(ours, b"ready")
                os.write(ours, line.encode() + b"\t")
                self.wait_for(ours, b"done42")
            finally:
                shell.kill()
                os.close(ours)
                os.close(theirs)
        return set(offers.read_text().split())

    def wait_for(self, terminal, text):
        seen = b""
        while text not in seen:
            self.assertTrue(select.select([terminal], [], [], 60)[0], seen)
            seen += os.read(terminal, 4096)
