"""run and spawn."""

import hashlib
import signal
from pathlib import Path

from driven import Refused, for_each_client, pick
from enforcement import sandboxed_pids, wait_for
from harness import SECRET

MIB = 1 << 20


def sleepers():
    def is_sleeper(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text() == "sleep\n"
        except OSError:
            return False

    return sum(map(is_sleeper, sandboxed_pids()))


@for_each_client()
class Run:
    def test_streams_status_directory_and_variables(self):
        self.mkdir("sub")
        box = self.box(env={"SHARED": "all"})
        result = box.run("pwd; cat; echo $SHARED $ONE; echo wrong >&2; exit 7", cwd="sub", env={"ONE": "a=é"}, input="typed\n")
        self.assertEqual((result.stdout, result.stderr), (f"{self.workspace}/sub\ntyped\nall a=é\n", "wrong\n"))
        self.assertEqual((result.status, result.reason, result.denials, result.truncated), (7, "exited", [], False))
        self.assertEqual(box.run("pwd; cat; echo $ONE").stdout, f"{self.workspace}\n\n")
        odd = box.run(r"printf 'a\377'")
        self.assertEqual((odd.stdout, odd.stdout_bytes), ("a\ufffd", hashlib.sha256(b"a\xff").hexdigest()))

    def test_each_way_to_end(self):
        box = self.box()
        ends = [box.run("kill -USR1 $$"), box.run("sleep 900", timeout=0.2), box.run("exit 125"), box.run(["absent"])]
        expected = [(138, "signal"), (124, "timeout"), (125, "exited"), (127, "error")]
        self.assertEqual([(end.status, end.reason) for end in ends], expected)
        self.assertIn("absent", ends[-1].stderr)
        with self.assertRaisesRegex(Refused, "nowhere"):
            box.run("true", cwd="nowhere")
        with self.assertRaisesRegex(Refused, "--env"):
            box.run("true", env={"": "x"})

    def test_a_denial_has_a_remedy_that_works(self):
        file = self.write(self.scratch / "notes", SECRET)
        box = self.box()
        result = box.run(["cat", file, file, file])
        self.assertEqual((result.status, result.stdout), (1, ""))
        self.assertEqual(pick(result.denials, "op", "target", "rule", "comm", "count", "remedy"),
                         [("read", str(file), "default", "cat", 3, f"--read {file}")])  # fmt: skip
        self.assertNotIn("bpfsbx", result.stderr)
        self.assertEqual(box.run("true").denials, [])
        self.assertIn(f"--read {file}", box.close())
        box.start(options=result.denials[0]["remedy"].split())
        self.assertEqual(box.run(["cat", file]).stdout, SECRET)

    def test_large_input_and_output_on_both_streams(self):
        box = self.box()
        text = "0123456789abcde\n" * (MIB // 4)
        result = box.run(f"head -c {MIB} /dev/zero | tr '\\0' e >&2; cat", input=text)
        self.assertTrue((result.stdout, result.stderr, result.truncated) == (text, "e" * MIB, False))
        self.assertEqual(box.run("true", input=text).status, 0)
        cut = box.run(f"yes | head -c {100 * MIB}; echo end >&2", max_output=6)
        self.assertEqual((cut.status, cut.stdout, cut.stderr, cut.truncated), (0, "y\ny\ny\n", "end\n", True))

    def test_a_background_job_neither_holds_it_up_nor_is_held_up(self):
        box = self.box()
        job = f"read <go; head -c {4 * MIB} /dev/zero && echo survived >done"
        self.assertEqual(box.run(f"mkfifo go done; echo kept >$TMPDIR/a; ({job}) & echo started").stdout, "started\n")
        self.assertEqual(box.run("echo >go; cat done $TMPDIR/a").stdout, "survived\nkept\n")
        self.assertEqual(box.run("yes & exit 3", max_output=10).status, 3)

    def test_a_command_gets_none_of_the_clients_descriptors(self):
        tries = "; ".join(f"test -e /dev/fd/{number} && echo {number}" for number in range(2, 30))
        self.assertEqual(self.box().run(tries).stdout, "2\n")


@for_each_client()
class Spawn:
    def test_streams_and_wait(self):
        box = self.box()
        process = box.spawn(f"echo up; read word; echo $word >&2; cat {self.key} 2>&-; exit 3")
        self.assertEqual(box.read(process=process, stream="stdout", size=3), "up\n")
        self.assertEqual(box.run("echo beside").stdout, "beside\n")
        box.write(process=process, text="typed\n")
        end = box.wait(process=process)
        self.assertEqual((end.status, end.reason, pick(end.denials, "target")), (3, "exited", [(str(self.key),)]))
        self.assertEqual(box.wait(process=process), end)
        self.assertEqual([box.read(process=process, stream=name) for name in ("stdout", "stderr")], ["", "typed\n"])
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)

    def test_unread_output_holds_nothing_up_and_is_not_lost(self):
        box = self.box()
        process = box.spawn(f"yes | head -c {4 * MIB}; yes n | head -c {4 * MIB} >&2")
        self.assertEqual(box.wait(process=process).status, 0)
        self.assertTrue(box.read(process=process, stream="stderr") == "n\n" * 2 * MIB)
        self.assertTrue(box.read(process=process, stream="stdout") == "y\n" * 2 * MIB)

    def test_past_the_limit_a_command_waits_for_its_reader(self):
        box = self.box()
        script = f"yes | head -c {4 * MIB}"
        self.assertEqual(box.wait(process=box.spawn(script, max_output=1000, timeout=0.5)).reason, "timeout")
        self.assertTrue(box.read(process=box.spawn(script, max_output=1000), stream="stdout") == "y\n" * 2 * MIB)

    def test_kill_ends_its_descendants_and_no_others(self):
        box = self.box()
        other, process = box.spawn(["sleep", 900]), box.spawn("(setsid sleep 900 &); sleep 900")
        wait_for(lambda: sleepers() == 3)
        box.kill(process=process)
        end = box.wait(process=process)
        self.assertEqual((end.status, end.reason), (137, "killed"))
        self.assertEqual(box.read(process=process, stream="stdout"), "")
        wait_for(lambda: sleepers() == 1)
        box.kill(process=other, signal=signal.SIGTERM)
        end = box.wait(process=other)
        self.assertEqual((end.status, end.reason), (143, "signal"))
