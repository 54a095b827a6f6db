"""A workspace on 9p, as /mnt/c is under WSL2."""

import time

from harness import BPFSBX, ROOT, SECRET, SandboxTest, drop_caches, one_cpu, only_on


@only_on("landlock", "it is Landlock's rules that stay with an inode")
@one_cpu
class NinePTest(SandboxTest):
    def mount_9p(self):
        """With no cache, each look-up of a name that no one holds open makes a new inode."""
        export, socket = self.mkdir(self.scratch / "export"), self.scratch / "9p.sock"
        server = self.start_outside(["diod", "--foreground", "--no-auth", "--listen", socket, "--export", export], user=ROOT)
        while server.poll() is None and not socket.exists():
            time.sleep(0.1)
        options = f"trans=unix,aname={export},version=9p2000.L,access=client,uname=root,cache=none"
        return self.mount_with(["-t", "9p", "-o", options, socket], self.scratch / "c")

    def test_grants_hold_on_directories_that_no_task_has_open(self):
        top = self.mount_9p()
        project, data = self.write(top / "project/src/file", "source\n").parents[1], self.write(top / "data/file", "data\n")
        secret = self.write(top / "secret", SECRET)
        self.assertEqual(self.run_outside(["cat", secret]).stdout, SECRET)
        script = f"""echo ready; read
            cat {project}/src/file {data} && cp /bin/echo {project}/echo && {project}/echo made; cat {secret}"""
        # Root has namespaces in any guest, so in its run Landlock alone judges reads.
        for caller in (self.user, ROOT):
            flags = ["--engine", "landlock", "--user", self.user.name, "-w", project, "--read", data.parent]
            process = self.start_outside([BPFSBX, "exec", *flags, "--", "bash", "-c", script], user=caller)
            self.assertEqual(process.stdout.readline(), "ready\n")
            drop_caches()
            result = self.finish(process, "\n")
            self.assertEqual((result.returncode, result.stdout), (1, "source\ndata\nmade\n"), result)
