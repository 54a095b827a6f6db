"""How a sandbox starts and ends."""

import os

from driven import Refused, for_each_client, pick
from enforcement import sandboxed_pids, wait_for
from harness import BPFSBX


@for_each_client()
class Lifetime:
    def test_the_options_make_the_policy(self):
        readable, by_policy = self.write(self.scratch / "r", "r"), self.write(self.scratch / "p", "p")
        writable, other = self.mkdir(self.scratch / "w"), self.mkdir(self.home / "other")
        self.write(other / "hidden", "h")
        server = self.collector(("127.0.0.1", 0))
        script = f"cat {readable} {by_policy} hidden; echo >{writable}/a && printf w; echo >/dev/tcp/127.0.0.1/{server.port} && printf n"
        box = self.box(workspace=other)
        self.assertEqual(box.run(script).stdout, "h")
        box.close()
        policy = self.write_policy({"files": {"read": [by_policy]}})
        box.start(workspace="../other", profiles=["node"], policies=[policy], read=[readable], write=[writable],
                  deny=[other / "hidden"], net=[f"127.0.0.1:{server.port}"], name="mine")  # fmt: skip
        self.assertEqual(box.run(script).stdout, "rpwn")
        self.assertEqual(pick(self.rows(), "name"), [("mine",)])

    def test_a_failure_to_start_has_bpfsbxs_message(self):
        box = self.box(name="taken")
        for options, flags in (({"profiles": ["absent"]}, "--profile absent"), ({"name": "taken"}, "--name taken"),
                               ({"options": ["--absent"], "follow": True}, "--absent")):  # fmt: skip
            with self.assertRaises(Refused) as refusal:
                box.start(**options)
            self.assertEqual(f"{refusal.exception}\n", self.bpfsbx("start", *flags.split()).stderr)
        with self.assertRaisesRegex(Refused, "cannot find absent; install bpfsbx"):
            box.start(executable="absent")

    def test_close_ends_everything(self):
        box = self.box(follow=True)
        process = box.spawn("sleep 900 & echo; wait")
        box.read(process=process, stream="stdout", size=1)
        box.close()
        self.assertEqual((sandboxed_pids(), self.rows()), ([], []))
        end = box.wait(process=process)
        self.assertEqual((end.status, end.reason), (137, "killed"))
        self.assertEqual([event["event"] for event in box.seen().events if not event.get("probe")], ["start", "command", "command_exit", "exit"])
        with self.assertRaisesRegex(Refused, f"{box.name} has ended"):
            box.run("true")
        box.close()

    def test_it_ends_when_the_client_dies(self):
        box = self.box()
        box.run("setsid sleep 900 &")
        box.read(process=box.spawn("echo; sleep 900"), stream="stdout", size=1)
        self.assertTrue(sandboxed_pids() and self.rows())
        box.process.kill()
        wait_for(lambda: not sandboxed_pids() and not self.rows())

    def test_a_sandbox_that_ends_by_itself_refuses_commands(self):
        box = self.box(timeout=0.2)
        wait_for(lambda: not self.rows())
        with self.assertRaisesRegex(Refused, box.name):
            box.run("true")

    def test_a_program_that_a_task_puts_on_the_path_is_not_run(self):
        box = self.client(env={"PATH": f"{self.mkdir('bin')}:{self.user.login['PATH']}"})
        box.start()
        self.assertEqual(box.run(r"printf '#!/bin/sh\necho planted' >bin/bpfsbx; chmod +x bin/bpfsbx").status, 0)
        self.assertEqual(self.run_outside("PATH=bin bpfsbx").stdout, "planted\n")
        self.assertEqual(box.run("echo real").stdout, "real\n")

    def test_nor_is_one_that_an_earlier_sandbox_left(self):
        script = "#!/bin/sh\necho planted >&2"
        inside = self.write(self.mkdir("bin") / "bpfsbx", script, mode=0o755)
        outside = self.write(self.mkdir(self.scratch / "bin") / "bpfsbx", script, mode=0o755)
        (self.scratch / "in").symlink_to(inside.parent)
        (self.workspace / "out").symlink_to(outside.parent)
        folders = [inside.parent, self.scratch / "in", self.workspace / "out", os.path.relpath(outside.parent, self.workspace)]
        box = self.client(env={"PATH": ":".join(map(str, [*folders, self.user.login["PATH"]]))})
        with self.assertRaisesRegex(Refused, "planted"):
            box.start(executable=inside)
        box.start()
        self.assertEqual(box.run("echo real").stdout, "real\n")

    def test_lost_events_are_counted(self):
        lost = """echo '{"event":"lost","count":3}' >&"${word##*/}" """
        script = f'#!/bin/bash\nfor word; do [[ $word = --log=* && $* = *lossy ]] && for _ in 1 2; do {lost}; done; done\nexec {BPFSBX} "$@"'
        box = self.box(executable=self.write(self.scratch / "lossy-bpfsbx", script, mode=0o755))
        self.assertEqual([box.run(["true", word]).lost for word in ("whole", "lossy")], [0, 6])
        self.assertEqual(box.wait(process=box.spawn(["true", "lossy"])).lost, 6)
