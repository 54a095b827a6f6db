"""start and exec --in."""

import contextlib
import os
import resource
import signal
import socket
from pathlib import Path

from enforcement import is_running, sandboxed_pids, status_of, wait_for
from harness import BPFSBX, ENGINE, ROOT, SECRET, User, by_engine, guest_only, native, one_cpu, only_if, only_on, quick, sampled, slow
from setting import SETTING
from staying import StayingTest

QUIET = "</dev/null >/dev/null 2>&1"


def sleepers(seconds):
    """The living `sleep SECONDS` processes."""
    found = []
    for pid in sandboxed_pids():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/cmdline").read_text() == f"sleep\0{seconds}\0":
                found.append(pid)
    return found


def family_of(launcher):
    """The launcher, and its descendants."""
    parents = {int(pid): int(status_of(pid).get("PPid", 0)) for pid in os.listdir("/proc") if pid.isdigit()}
    found = [launcher]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found


@native
class CommandTest(StayingTest):
    @sampled
    def test_the_home_temporary_files_jobs_and_listeners_last(self):
        self.start()
        server = "import socket; s = socket.create_server(('127.0.0.1', 7411)); open('up', 'w'); s.accept()[0].send(b'served')"
        self.assert_ok(self.run_in(f'echo a >~/a; echo b >/tmp/stay-b; echo c >$TMPDIR/c; python3 -Sc "{server}" {QUIET} &'
                                   f"sleep 901 {QUIET} & echo $! >pid"))  # fmt: skip
        wait_for((self.workspace / "up").exists)
        result = self.run_in("cat ~/a /tmp/stay-b $TMPDIR/c - </dev/tcp/127.0.0.1/7411 && kill $(<pid)")
        self.assertEqual(self.assert_ok(result).stdout, "a\nb\nc\nserved")
        wait_for(lambda: not sleepers(901))
        self.assert_ok(self.bpfsbx("kill", "box"))
        self.assertFalse(Path("/tmp/stay-b").exists())

    def test_each_has_its_callers_directory_streams_mask_and_variables(self):
        self.start("--env", "SHARED=all", env={"TOKEN": "outside"})
        script = "pwd; umask; cat; echo $SHARED $ONE $PASSED $TOKEN; echo wrong >&2; exit 7"
        result = self.run_in(script, "--env", "ONE=1", "--env", "PASS*", input="typed\n", cwd=self.mkdir("sub"),
                             env={"PASSED": "p", "TOKEN": "outside"}, umask=0o027)  # fmt: skip
        self.assertEqual(result.stdout, f"{self.workspace}/sub\n0027\ntyped\nall 1 p\n")
        self.assertEqual((result.returncode, result.stderr), (7, "wrong\n"))
        self.assertEqual(self.run_in("echo $SHARED $ONE").stdout, "all\n")

    def test_the_usual_exit_codes(self):
        self.start()
        self.write("plain", "echo")
        for command, status, reason in ((["absent"], 127, "error"), (["./plain"], 126, "error"), ("kill -USR1 $$", 138, "signal")):
            result = self.run_in(command)
            self.assertEqual(result.returncode, status, result)
            self.assert_logged(result, event="exit", status=status, reason=reason)
        missing = self.run_in("true", name="other")
        self.assertEqual(missing.returncode, 125)
        self.assertIn("nothing of yours called other", missing.stderr)

    @quick
    @one_cpu
    def test_files_outside_the_grants_serve_as_streams_and_kept_descriptors(self):
        self.start()
        self.write(self.scratch / "in", "read\n")
        script = "cat /dev/stdin >>/dev/stdout; echo kept >&5; cat $0"
        self.assert_ok(self.run_outside(f"cd {self.scratch}; exec <in >>out 5>five; cd ~/project;"
                                        f"bpfsbx exec --in box --keep-fd 5 -- bash -c '{script}' <(echo piped)"))  # fmt: skip
        self.assertEqual((self.scratch / "out").read_text(), "read\npiped\n")
        self.assertEqual((self.scratch / "five").read_text(), "kept\n")
        self.assertIn("Permission denied", self.run_in(["cat", self.scratch / "in"]).stderr)
        self.assert_ok(self.run_outside(f"bpfsbx exec --in box -- bash -c 'echo a; echo b >/dev/stdout' >{self.scratch}/out"))
        self.assertEqual((self.scratch / "out").read_text(), by_engine(bpf="b\n", landlock="a\nb\n"))

    def test_commands_side_by_side_have_their_own_denials(self):
        self.start()
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        clean = self.enter("echo; read", "--fail-on-denial")
        clean.stdout.readline()
        # The reader is orphaned, and has a session of its own.
        guilty = self.run_in(f"(setsid cat {self.key} &) 2>&1 | cat", "--fail-on-denial")
        self.assertEqual(guilty.returncode, 123, guilty)
        self.assertNotIn(SECRET, guilty.stdout)
        self.assertIn(f"--read {self.key}", guilty.stderr)
        self.assert_logged(guilty, verdict="deny", target=self.key)
        result = self.assert_ok(self.finish(clean, "\n"))
        self.assertEqual((result.stderr, [event for event in result.denials if not event.get("probe")]), ("", []))

        self.assertIn(f"--read {self.key}", self.bpfsbx("kill", "box").stderr)
        self.assertEqual([(e["command_id"], e["command"][0]) for e in self.events("command")], [(1, "bash"), (2, "bash")])
        self.assertEqual([(e["command_id"], e["status"]) for e in self.events("command_exit")], [(2, 0), (1, 0)])
        self.assertEqual([e["command_id"] for e in self.events("decision") if e["target"] == str(self.key)], [2])

    def test_an_option_that_would_change_the_policy_points_to_reload(self):
        self.start()
        for flags in (["--read", self.key], ["--net", "example.test"], ["--audit"], ["--memory", "1G"]):
            result = self.run_in(["touch", "ran"], *flags)
            self.assertEqual(result.returncode, 125)
            self.assertIn("bpfsbx reload box", result.stderr)
        self.assertFalse((self.workspace / "ran").exists())

    def test_a_reload_holds_for_later_commands(self):
        server = self.collector(("127.0.0.1", 0))
        self.start()
        command = f"echo >/dev/tcp/127.0.0.1/{server.port}"
        self.assertNotEqual(self.run_in(command).returncode, 0)
        self.assertFalse(server.arrived())
        self.assert_ok(self.bpfsbx("reload", "box", "--net", f"127.0.0.1:{server.port}"))
        self.assert_ok(self.run_in(command))
        self.assertTrue(server.arrived(60))

    @quick
    @one_cpu
    def test_commands_keep_their_own_denials_after_a_reload(self):
        self.start()
        clean = self.enter("echo; read", "--fail-on-denial")
        clean.stdout.readline()
        self.assert_ok(self.bpfsbx("reload", "box", "--net", "127.0.0.1:9"))
        self.assertEqual(self.run_outside(["cat", self.key]).stdout, SECRET)
        self.assert_logged(self.run_in(["cat", self.key]), verdict="deny", target=self.key)
        self.assert_ok(self.finish(clean, "\n"))

    def test_descriptors_and_fail_on_denial_from_start_hold_for_each_command(self):
        with open(self.write(self.scratch / "all"), "a") as kept:
            number = kept.fileno()
            self.start("--keep-fd", str(number), "--fail-on-denial", pass_fds=[number])
        self.assert_ok(self.run_in(f"echo first >&{number}"))
        self.assert_ok(self.run_outside(f"bpfsbx exec --in box --keep-fd {number} -- bash -c 'echo own >&{number}' {number}>own"))
        self.assertEqual(self.run_in(f"echo second >&{number}; cat {self.key}; true").returncode, 123)
        self.assertEqual(((self.scratch / "all").read_text(), (self.workspace / "own").read_text()), ("first\nsecond\n", "own\n"))

    @slow
    def test_the_command_that_adds_a_repository_to_the_index_is_warned(self):
        self.assert_ok(self.run_outside("git init -q"))
        self.start()
        add = f"mkdir -p nested/.git; git update-index --add --cacheinfo 160000,{'1' * 40},nested"
        warned = ["mv -T" in self.assert_ok(self.run_in(script)).stderr for script in ("true", add, "true")]
        self.assertEqual(warned, [False, True, False])
        self.assertEqual(self.bpfsbx("kill", "box").stderr.count("mv -T"), 1)

    def test_a_warning_that_no_kill_printed_waits_for_the_next_start(self):
        self.assert_ok(self.run_outside("git init -q"))
        for script, is_kept in (("true", False), (f"mkdir -p nested/.git; git update-index --add --cacheinfo 160000,{'1' * 40},nested", True)):
            launcher = self.start()
            self.assert_ok(self.run_in(script))
            os.kill(launcher, signal.SIGTERM)
            self.await_end(launcher)
            again = self.bpfsbx("start", "--engine", ENGINE, "--name", "box", "--foreground")
            self.assertEqual(("an earlier sandbox" in again.stderr, "mv -T" in again.stderr), (is_kept, is_kept), again)

    def test_a_signal_reaches_the_command(self):
        self.start()
        process = self.enter("trap 'exit 9' TERM; echo; while :; do read -t 0.1; done")
        process.stdout.readline()
        process.terminate()
        self.assertEqual(process.wait(60), 9)


@native
class EndTest(StayingTest):
    def start_sleepers(self, *flags):
        self.start()
        self.assert_ok(self.run_in(f"sleep 901 {QUIET} &"))
        process = self.enter(f"trap '' TERM; (setsid sleep 902 {QUIET} &); sleep 902", *flags)
        wait_for(lambda: sleepers(901) and len(sleepers(902)) == 2)
        return process

    @slow
    def test_a_time_out_ends_descendants_that_ignore_the_request(self):
        result = self.finish(self.start_sleepers("--timeout", "5"))
        self.assertEqual(result.returncode, 124, result)
        self.assert_logged(result, event="exit", reason="timeout")
        self.assertEqual((len(sleepers(901)), sleepers(902)), (1, []))

    def test_a_time_out_leaves_the_sandbox_and_its_jobs(self):
        self.start()
        self.assert_ok(self.run_in(f"sleep 901 {QUIET} &"))
        self.assert_logged(self.run_in("(setsid sleep 902 &); sleep 902", "--timeout", "0.5"), status=124, reason="timeout")
        self.assertEqual((len(wait_for(lambda: sleepers(901))), sleepers(902)), (1, []))

    @quick
    @one_cpu
    def test_a_killed_client_takes_its_command_along(self):
        self.start_sleepers().kill()
        wait_for(lambda: not sleepers(902))
        self.assertEqual(len(sleepers(901)), 1)
        wait_for(lambda: [event["reason"] for event in self.events("command_exit")] == ["exited", "killed"])

    @slow
    def test_a_command_cannot_outlast_its_limit_through_its_reaper(self):
        self.start()
        for number, status in (("STOP", 124), ("KILL", 137)):
            result = self.run_in(f"setsid sleep 902 {QUIET} & kill -{number} $PPID; wait", "--timeout", "3")
            self.assertEqual(result.returncode, status, result)
            wait_for(lambda: not sleepers(902))
        self.assert_ok(self.run_in("true"))

    def test_it_ends_with_its_spawner(self):
        process = self.start_sleepers()
        (spawner,) = [pid for pid in family_of(self.rows()[0]["pid"]) if status_of(pid).get("Name") == "bpfsbx-spawner"]
        os.kill(spawner, signal.SIGKILL)
        self.assert_logged(self.finish(process), event="exit", status=137, reason="error")
        wait_for(lambda: self.events("exit") and not sandboxed_pids())

    def test_kill_ends_all_and_frees_the_name(self):
        process = self.start_sleepers()
        in_use = self.bpfsbx("start", "--engine", ENGINE, "--name", "box")
        self.assertEqual((in_use.returncode, in_use.stdout), (125, ""))
        self.assertIn("box is running", in_use.stderr)
        self.assert_ok(self.bpfsbx("kill", "box"))
        self.assertEqual(sandboxed_pids(), [])
        self.assert_logged(self.finish(process), event="exit", status=137, reason="killed")
        self.start()

    def test_a_launcher_that_dies_leaves_nothing(self):
        process = self.start_sleepers()
        run_directory = Path(self.run_in("dirname $TMPDIR").stdout.strip())
        self.assertTrue(run_directory.is_dir())
        os.kill(self.rows()[0]["pid"], signal.SIGKILL)
        result = self.finish(process)
        self.assertEqual(result.returncode, 137)
        self.assertIn("went away", result.stderr)
        wait_for(lambda: not sandboxed_pids() and not run_directory.exists())

    @slow
    def test_idle_counts_from_the_last_command(self):
        launcher = self.start("--idle", "5")
        self.assert_ok(self.run_in("sleep 6"))
        self.await_end(launcher)
        self.assertEqual([event["reason"] for event in self.events("exit")], ["timeout"])

    @slow
    def test_the_sandboxs_time_limit_ends_its_commands(self):
        launcher = self.start("--timeout", "5")
        self.assertEqual(self.run_in("sleep 900").returncode, 124)
        self.await_end(launcher)

    def test_in_the_foreground_it_ends_with_its_input(self):
        self.start(name="other")
        launcher = self.start_outside([BPFSBX, "start", "--engine", ENGINE, "--foreground"])
        name = launcher.stdout.readline().strip()
        self.assert_ok(self.run_in(f"sleep 901 {QUIET} &", name=name))
        wait_for(lambda: sleepers(901))
        self.finish(launcher)
        self.assertEqual(sleepers(901), [])

    def test_a_log_on_an_output_stream_needs_the_foreground(self):
        for path in ("/dev/stdout", "/dev/stderr", "/dev/fd/1", "/proc/self/fd/2"):
            result = self.bpfsbx("start", "--timeout", "1", "--log", path)
            self.assertEqual((result.returncode, result.stdout), (125, ""))
            self.assertIn("give --foreground", result.stderr)
        result = self.run_outside(f"{BPFSBX} start --engine {ENGINE} --foreground --log /dev/stdout | cat")
        self.assertIn('"event":"start"', result.stdout)

    def test_a_failure_to_start_is_reported(self):
        for flags, cause in ((["--profile", "absent"], "absent"), (["--idle", "soon"], "--idle"), (["true"], "takes no command")):
            result = self.bpfsbx("start", *flags)
            self.assertEqual((result.returncode, result.stdout), (125, ""))
            self.assertIn(cause, result.stderr)
        self.assertEqual(self.rows(), [])

    @slow
    def test_it_refuses_a_command_before_it_runs_out_of_descriptors(self):
        self.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (132, 132)))
        for _ in range(2):
            self.assert_ok(self.run_in(f"sleep 901 {QUIET} &"))
        refused = self.run_in("touch ran")
        self.assertEqual((refused.returncode, "limit on open files" in refused.stderr), (125, True), refused)
        self.assertFalse((self.workspace / "ran").exists())
        os.kill(wait_for(lambda: sleepers(901))[0], signal.SIGKILL)
        wait_for(lambda: self.run_in("true").returncode == 0)

    @guest_only
    @slow
    def test_a_command_that_the_memory_limit_kills_has_that_reason(self):
        self.allow_sudo()
        self.start("--memory", "16M")
        self.assert_logged(self.run_in("exec dd if=/dev/zero of=/dev/null bs=48M count=1"), event="exit", status=137, reason="memory")
        self.assert_logged(self.run_in("kill -KILL $$"), event="exit", status=137, reason="signal")

    def run_many(self, count):
        launcher = self.start()

        def usage(rounds):
            loop = f"for i in $(seq {rounds}); do bpfsbx exec --in box -- cat {self.key} >out 2>&1; [ $? = 1 ] || exit; done; true"
            self.assert_ok(self.run_outside(loop, timeout=1800))
            wait_for(lambda: all(status_of(pid).get("Name") != "bpfsbx-reaper" for pid in family_of(launcher)))
            family = [pid for pid in family_of(launcher) if is_running(pid)]
            descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in family)
            return len(family), descriptors, sum(int(status_of(pid)["RssAnon"].split()[0]) for pid in family)

        before, after = usage(20), usage(count)
        self.assertEqual(after[0], before[0])
        # The last client and its loan may not have been let go yet.
        self.assertLessEqual(after[1], before[1] + 6)
        self.assertLess(after[2], before[2] + 256)

    def test_commands_leak_nothing(self):
        self.run_many(40)

    @slow
    @only_on("landlock", "emulation would take an hour over them")
    def test_ten_thousand_commands_leak_nothing(self):
        self.run_many(10000)


@native
class AccessTest(StayingTest):
    @quick
    @one_cpu
    def test_nothing_inside_can_enter_reload_or_kill(self):
        self.start("--read", Path(BPFSBX).parent)
        self.assert_ok(self.bpfsbx("exec", "--in", "box", "--", "true"))
        for words in (["exec", "--in", "box", "--", "touch", "ran"], ["reload", "box", "--net", "example.test"], ["kill", "box"]):
            self.assertEqual(self.run_in([BPFSBX, *words]).returncode, 125)
        self.assertFalse((self.workspace / "ran").exists())
        self.assertEqual(self.events("reload"), [])

    def test_nor_can_it_in_audit_mode(self):
        self.start("--audit")
        self.assertEqual(self.run_in([BPFSBX, "exec", "--in", "box", "--", "touch", "ran"]).returncode, 125)
        self.assertFalse((self.workspace / "ran").exists())

    @only_if(SETTING != "container-root", "the owner is uid 0 there")
    def test_only_the_owner_and_root_can_enter(self):
        launcher = self.start()
        other = User.add("other", 4002)
        refused = self.bpfsbx("exec", "--in", "box", "--", "id", "-u", user=other, cwd="/")
        self.assertEqual((refused.returncode, refused.stdout), (125, ""))
        for env in ({}, {"SUDO_UID": other.uid}):
            by_name = self.bpfsbx("exec", "--in", "box", "--", "id", "-u", user=ROOT, env=env)
            self.assertEqual((by_name.returncode, by_name.stdout), (125, ""))
            self.assertIn(f"give its pid: --in {launcher}", by_name.stderr)
        for name, env in ((str(launcher), {}), ("box", {"SUDO_UID": self.user.uid})):
            by_root = self.bpfsbx("exec", "--in", name, "--", "id", "-u", user=ROOT, env=env)
            self.assertEqual(self.assert_ok(by_root).stdout, f"{self.user.uid}\n")

    def test_another_user_who_takes_the_address_gets_no_command(self):
        other = User.add("other", 4002)
        program = f"import socket; s = socket.socket(socket.AF_UNIX); s.bind('\\0bpfsbx/{self.user.uid}:box'); s.listen(9); print(flush=True)\n"
        program += "while True: print(s.accept()[0].recv(99), flush=True)"
        squatters = {"box": self.start_outside(["python3", "-Sc", program], user=other, cwd="/"),
                     "own": self.start_sandboxed([], ["python3", "-Sc", program.replace(":box", ":own")])}  # fmt: skip
        for name, squatter in squatters.items():
            self.assertEqual(squatter.stdout.readline(), "\n")
            self.start(name=name)
            self.assertEqual(self.run_in("echo ran", name=name).stdout, "ran\n")
            self.assertEqual([squatter.stdout.readline() for _ in range(2)], ["b''\n"] * 2)

    def test_a_plain_exec_cannot_be_entered(self):
        self.start_sandboxed(["--name", "box"], "echo; read").stdout.readline()
        self.assertIn("'bpfsbx start' makes one that stays", self.run_in("true").stderr)
        self.assertEqual(self.bpfsbx("start", "--name", "box").returncode, 125)

    def test_a_socket_from_outside_is_a_stream_and_no_more(self):
        self.start()
        near, far = socket.socketpair()
        with near, far:
            self.assert_ok(self.finish(self.enter("echo through", stdout=far)))
            self.assertEqual(near.recv(99), b"through\n")

    @guest_only
    @only_on("bpf", "only it needs a helper")
    def test_it_stays_through_sudo_and_as_root(self):
        for user, flags in ((self.user, []), (ROOT, ["--user", self.user.name])):
            self.assert_ok(self.bpfsbx("start", "--engine", "bpf", "--name", "own", *flags, user=user))
            result = self.bpfsbx("exec", "--in", "own", "--fail-on-denial", "--", "bash", "-c", f"! cat {self.key}", user=user)
            self.assert_ok(self.bpfsbx("kill", "own", user=user))
            self.assertEqual(result.returncode, 123, result)
