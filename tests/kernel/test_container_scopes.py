"""Scopes that match containers, with crun and runc."""

import itertools
import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

from egress import API, FILES
from enforcement import REMOTE_NAMESPACE, is_running, status_of, wait_for
from harness import BPFSBX, BUILD, CHECKOUT, ROOT, SECRET, each_kernel, one_cpu, only_on, runs, slow
from oci import IMAGE_SECRET, NAMESPACE, VOLUME_SECRET, ContainerScopeTest
from scopes import SOCKET

sys.path.append(str(CHECKOUT / "tests/gateway"))
from mocks import FAR, OTHER, RESOLVER, Internet, Resolver, Web

NEEDS_BPF = only_on("bpf", "host scopes need the bpf engine")
MS_BIND, CLONE_NEWNS = 4096, 0x20000


def bpftool(*words):
    return json.loads(subprocess.check_output(["/usr/sbin/bpftool", "-j", *words]))


def dump(name):
    (pin,) = Path("/sys/fs/bpf/bpfsbx").glob(f"*/{name}")
    return bpftool("map", "dump", "pinned", pin)


def count_rings():
    """On 6.1, each look-up in the map that holds them would wait for a grace period."""
    return sum(each["type"] == "ringbuf" for each in bpftool("map", "list"))


@NEEDS_BPF
@one_cpu
class BindingTest(ContainerScopeTest):
    @each_kernel
    def test_a_container_and_what_enters_it_are_bound_by_its_own_paths(self):
        self.write(self.work / ".git/config")
        self.write(self.work / ".env", SECRET)
        # The base must not follow these.
        for link, target in (("nix/store", "/"), ("etc/localtime", VOLUME_SECRET)):
            (self.mkdir((self.image / link).parent) / Path(link).name).symlink_to(target)
        self.start(self.pods({"files": {"read": ["/opt/app"], "deny": [".env"]}}))
        first, other = self.container(capabilities=["SYS_ADMIN"]), self.container(namespace="web", capabilities=["SYS_ADMIN"])
        refused = {
            "the image": lambda p: p.get(IMAGE_SECRET),
            "a volume": lambda p: p.get(VOLUME_SECRET),
            "a denied name": lambda p: p.get("/workspace/.env"),
            "a protected file": lambda p: p.put("/workspace/.git/config"),
            "a program": lambda p: p.put("/bin/new"),
            "the resolver": lambda p: p.put("/etc/resolv.conf"),
            "a mount": lambda p: p.mount("/srv", "/opt/app-1", 0, MS_BIND, 0),
        }
        allowed = {
            "through a symlink": lambda p: p.get("/opt/app/data"),
            "the workspace": lambda p: p.put("/workspace/new"),
            "its own /tmp": lambda p: p.put("/tmp/new"),
            "why it ended": lambda p: p.put("/dev/termination-log"),
            "a device": lambda p: p.put("/dev/null"),
            "its own process": lambda p: p.get("/proc/1/cmdline"),
        }
        for inside in (first, self.enter(first)):
            for name, action in refused.items():
                self.assert_errno(action(inside), "EPERM" if name == "a mount" else "EACCES", name)
            self.assert_allowed(inside, allowed)
        self.assert_allowed(other, refused)
        self.wait_for_line(sandbox="pods", container=first.id, verdict="deny", op="read", target=VOLUME_SECRET)
        self.wait_for_line(sandbox="pods", container=first.id, event="start", workspace="/workspace")
        self.assertEqual({line.get("container") for line in self.denials()}, {first.id})
        self.assertEqual(self.listed(), [first.id])
        wait_for(lambda: self.has_metric('bpfsbx_containers{scope="pods"} 1'))

    def test_its_first_instruction_is_bound_and_ordinary_work_passes(self):
        self.start(self.pods())
        result = self.run_container(["cat", IMAGE_SECRET])
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertEqual(self.run_container(["cat", IMAGE_SECRET], namespace="web").stdout, SECRET)
        script = "cd /workspace && echo a >b && busybox mkdir c && busybox mv b c && cat c/b >/dev/stdout"
        self.assertEqual(self.assert_ok(self.run_container(["sh", "-c", script])).stdout, "a\n")
        wait_for(lambda: not self.listed())
        self.assertEqual([line["target"] for line in self.denials()], [IMAGE_SECRET])


class RuncBindingTest(BindingTest):
    runtime = "runc"

    def test_a_container_and_what_enters_it_are_bound_by_its_own_paths(self):
        super().test_a_container_and_what_enters_it_are_bound_by_its_own_paths()

    @slow
    def test_its_first_instruction_is_bound_and_ordinary_work_passes(self):
        super().test_its_first_instruction_is_bound_and_ordinary_work_passes()

    @slow
    def test_a_container_that_was_created_under_one_daemon_starts_bound_under_the_next(self):
        self.start(self.pods())
        bundle = self.bundle(["cat", IMAGE_SECRET])
        created = self.start_outside(["runc", "create", "--bundle", bundle, bundle.name], user=ROOT, cwd="/")
        self.assertEqual(created.wait(), 0)
        self.stop()
        self.start(self.pods())
        self.as_root(["runc", "start", bundle.name])
        self.assertIn("Permission denied", self.finish(created).stderr)


@NEEDS_BPF
@one_cpu
class TrustTest(ContainerScopeTest):
    def test_each_container_of_a_pod_is_its_own_trust_domain(self):
        self.start(self.pods())
        shared = self.mkdir(self.scratch / "tmp")
        shared.chmod(0o1777)
        first = self.container(volumes={"/tmp": shared})
        joins = {kind: f"/proc/{self.pid_of(first)}/ns/{name}" for kind, name in (("pid", "pid"), ("network", "net"))}
        second, control = (self.container(namespace=name, joins=joins, volumes={"/tmp": shared}) for name in ("agents-1", "web"))
        _, port = first.serve(("127.0.0.1", 0))
        _, abstract = first.serve("\0first")
        self.assert_errno(first.put("/tmp/first"), "ok")
        actions = {
            "signal": lambda p: p.kill(1, signal.SIGCONT),
            "port": lambda p: p.dial(port),
            "abstract socket": lambda p: p.dial(abstract),
            "environment": lambda p: p.get("/proc/1/environ"),
            "temporary file": lambda p: p.get("/tmp/first"),
        }
        for name, action in actions.items():
            self.assert_errno(action(second), "EPERM" if name in ("signal", "port") else "EACCES", name)
        self.assert_allowed(control, actions)
        self.assert_allowed(self.enter(first), actions)

    def test_nothing_that_should_be_bound_starts_without_the_daemon(self):
        self.start(self.pods())
        first = self.container()
        self.stop()
        self.assert_bound(first)
        self.assert_errno(first.put("/workspace/new"), "ok")
        self.assert_bound(self.enter(first))
        # The last good configuration still tells what matches.
        self.config.write_text("scopes: [")
        refused = self.run_container(["cat", IMAGE_SECRET])
        self.assertNotEqual(refused.returncode, 0)
        self.assertEqual(refused.stdout, "")
        self.assertEqual(self.run_container(["cat", IMAGE_SECRET], namespace="web").stdout, SECRET)

        # A task that has changed its root must not choose what the next daemon's rules mean.
        for step in (first.mkdir("/workspace/root", 0o755), first.symlink("/", "/workspace/root/workspace")):
            self.assert_errno(step, "ok")
        image = first.open("/srv", os.O_PATH)
        self.assert_errno(first.chroot("/workspace/root"), "ok")
        self.start(self.pods())
        self.assert_errno(first.openat(image, "secret", os.O_RDONLY), "EACCES")
        self.assert_errno(first.put("/new"), "ok")
        self.wait_for_line(container=first.id, verdict="deny", target=IMAGE_SECRET)

    def test_a_container_that_no_hook_reported_is_bound_with_a_warning(self):
        self.start()
        early, other = self.container(has_hook=False), self.container(has_hook=False, namespace="web")
        _, port = early.serve(("127.0.0.1", 0))
        # As systemd does in a container, the first process leaves the others behind.
        service, leaf = self.enter(early), Path("/sys/fs/cgroup", early.id, "init.scope")
        leaf.mkdir()
        (leaf / "cgroup.procs").write_text(str(self.pid_of(early)))
        self.assert_unbound(early)
        self.reload(self.pods())
        self.assert_bound(early)
        self.assert_bound(service)
        self.assert_errno(early.dial(port), "ok")
        late = self.container(has_hook=False)
        self.wait_for_line(event="warning", kind="bound-late", container=late.id)
        wait_for(lambda: self.has_metric("bpfsbx_containers_bound_late_total 2"))
        self.assert_bound(late)
        self.assert_bound(self.enter(late))
        self.assert_unbound(other)

    @slow
    def test_what_a_task_did_while_audited_does_not_free_a_later_exec(self):
        self.start(self.pods(mode="audit"))
        first = self.container(capabilities=["SYS_ADMIN"])
        moved, staying = self.enter(first), self.enter(first)
        self.assert_errno(first.unshare(CLONE_NEWNS), "ok")
        # One that leaves the cgroup must not be killed for having no rules.
        pids = Path("/sys/fs/cgroup", first.id, "cgroup.procs").read_text().split()
        Path("/sys/fs/cgroup/cgroup.procs").write_text(sorted(pids, key=int)[1])
        self.assert_unbound(moved)
        self.reload(self.pods())
        for probe in (first, staying, self.enter(first)):
            self.assert_bound(probe)

    @slow
    def test_a_user_namespace_a_read_only_root_and_a_terminal(self):
        ids = [{"containerID": 0, "hostID": self.user.uid, "size": 1000}]
        self.give(self.image)
        self.start(self.pods(workspace="/opt/app"))
        for self.runtime, namespace in itertools.product(("crun", "runc"), ("agents-1", "web")):
            script = f"cat /opt/app/data >/dev/tty; cat {IMAGE_SECRET} 2>/dev/stdout"
            bundle = self.bundle(["sh", "-c", script], namespace, uidMappings=ids, gidMappings=ids)
            config = json.loads((bundle / "config.json").read_text())
            config["linux"]["namespaces"] += [{"type": "user"}, {"type": "cgroup"}]
            config["root"]["readonly"] = config["process"]["terminal"] = True
            config["process"]["rlimits"] = []
            (bundle / "config.json").write_text(json.dumps(config))
            said = self.run_outside(["script", "-qec", f"{self.runtime} run --bundle {bundle} {bundle.name}", "/dev/null"], user=ROOT).stdout
            self.assertRegex(said, f"data{SECRET}" if namespace == "web" else "datacat: .*Permission denied")

    @slow
    def test_a_rule_reaches_a_sidecars_socket_in_a_volume(self):
        self.start(self.pods({"network": {"allow": ["unix:/shared/open"]}}))
        volumes = {"/shared": self.mkdir(self.scratch / "shared")}
        sidecar, inside = self.container(namespace="web", volumes=volumes), self.container(volumes=volumes)
        for name, expected in (("/shared/open", "ok"), ("/shared/closed", "EACCES")):
            sidecar.serve(name)
            self.assert_errno(sidecar.dial(name), "ok")
            self.assert_errno(inside.dial(name), expected)
        self.wait_for_line(container=inside.id, verdict="deny", target="unix:/shared/closed")

    @slow
    def test_one_that_claims_to_be_containerds_pause_container_is_still_noticed(self):
        self.start(self.pods())
        inside = self.container(has_hook=False, notes={"io.kubernetes.cri.container-type": "sandbox"})
        self.wait_for_line(event="warning", kind="bound-late", container=inside.id)
        self.assert_bound(inside)

    @slow
    def test_the_daemon_makes_no_sandbox_that_would_take_a_task_out(self):
        self.start(self.pods({"network": {"allow": [f"unix:{SOCKET}"]}}))
        for namespace, is_refused in (("agents-1", True), ("web", False)):
            inside = self.container(namespace=namespace, volumes={"/run/bpfsbx": "/run/bpfsbx"})
            fd = inside.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
            self.assert_errno(inside.at_address("connect", fd, SOCKET), "ok")
            inside.write(fd, bytes(8), 8)
            self.assertEqual("bound container" in str(inside.receive(fd)), is_refused)

    @slow
    def test_runc_without_the_hook_is_noticed(self):
        self.runtime = "runc"
        self.test_a_container_that_no_hook_reported_is_bound_with_a_warning()

    @slow
    def test_a_container_that_cannot_be_bound_does_not_start(self):
        both = self.pods(name="both", pattern="*-2")
        self.start(self.pods(mode="audit", name="watched", pattern="*"), self.pods(exempt=[{"container": {NAMESPACE: "*-3"}}]), both)
        self.assertEqual(self.run_container(["cat", IMAGE_SECRET], namespace="agents-3").stdout, SECRET)
        self.wait_for_line(sandbox="watched", verdict="would-deny", target=IMAGE_SECRET)
        self.assertEqual(self.run_container(["cat", IMAGE_SECRET]).returncode, 1)
        self.runtime = "runc"
        self.assertIn("the scope both would be enforced on it too", self.run_container(["true"], namespace="agents-2").stderr)
        for n in range(5):
            (self.mkdir(self.work / ".git/hooks") / str(n)).symlink_to(f"../../m{n}" + "/d" * 1900)
        self.assertIn("very deep submodules", self.run_container(["true"]).stderr)
        wait_for(lambda: self.has_metric("bpfsbx_container_failures_total 2"))
        self.assertEqual(self.listed(), [])


@NEEDS_BPF
@one_cpu
class LifeTest(ContainerScopeTest):
    def test_audit_learn_enforce_and_lift_while_it_runs(self):
        self.start(self.pods(mode="audit"))
        first = self.container()
        follower = self.start_outside([BPFSBX, "log", "-f", "--denied", "--sandbox", "pods"], user=ROOT, cwd="/")
        self.assertEqual(first.get("/opt/app/data"), "data")
        self.wait_for_line(container=first.id, verdict="would-deny", target="/opt/app-1/data")
        learned = self.as_root([BPFSBX, "learn", "--sandbox", "pods", self.log]).stdout
        wait_for(lambda: first.get(IMAGE_SECRET) == SECRET and select.select([follower.stdout], [], [], 0.2)[0])
        scope = self.pods()
        (self.scratch / scope["policy"]).write_text(learned)
        self.reload(scope)
        self.assertIn(f"pods/{first.id} would-deny read {IMAGE_SECRET}", self.finish(follower).stdout)
        self.assertEqual(first.get("/opt/app/data"), "data")
        self.assert_bound(first)

        # A container that starts later gets the rules in force, and not what the files now say.
        self.write_policy({"files": {"read": ["/srv"]}, "mistake": 1}, scope["policy"])
        self.assertIn("mistake", self.run_as(ROOT, [BPFSBX, "reload"]).stderr)
        second = self.container()
        self.assertEqual(second.get("/opt/app/data"), "data")
        self.assert_bound(second)
        scope = self.pods()
        self.as_root([BPFSBX, "reload", "pods", "--read", "/run/secrets"])
        self.assertEqual(second.get(VOLUME_SECRET), SECRET)
        self.assert_errno(second.get("/opt/app/data"), "EACCES")

        self.reload(self.pods(pattern="other"))
        self.assert_unbound(first)
        self.reload()
        entered = self.enter(first)
        self.assert_unbound(entered)
        self.reload(scope)
        self.assert_bound(first)
        self.assert_bound(entered)

    @slow
    def test_its_end_frees_all_that_it_held_and_no_other_is_rebuilt(self):
        self.start(self.pods({"network": {"allow": [API, "192.0.2.0/24"]}}))
        first = self.container()

        def held():
            children = Path(f"/proc/{self.daemon.pid}/task/{self.daemon.pid}/children").read_text().split()
            tables = [len(dump(name)) for name in ("plans", "nodes", "patterns", "prefixes", "net_rules", "owned")]
            return tables, self.daemons_descriptors(), children, os.listdir("/run/bpfsbx/containers")

        before, rules_before = wait_for(lambda: (now := held()) == held() and now, 300), dump("net_rules")
        rings = count_rings()  # This may include a ring that an earlier test left, and that is about to go.
        for _ in range(3):
            second = self.container()
            self.assert_errno(second.put("/dev/shm/new"), "ok")
            self.assertNotEqual(held(), before)
            self.end(second)
        wait_for(lambda: held() == before and count_rings() <= rings, 300)
        self.assertEqual(dump("net_rules"), rules_before)

        # The daemon stops while it still keeps an ended container's ring for the next one.
        self.end(last := self.container())
        self.wait_for_line(event="exit", container=last.id)
        self.stop(signal.SIGTERM)
        self.end(first)
        self.start(self.pods())
        self.assertEqual((dump("plans"), dump("nodes"), os.listdir("/run/bpfsbx/containers")), ([], [], []))
        wait_for(lambda: count_rings() < rings)

    @slow
    @runs("last")
    def test_an_upgrade_opens_nothing(self):
        """The same programs under another identity stand for a new build."""
        self.add_remote_machine()
        self.start(self.pods())
        (old,) = [path.name for path in Path("/sys/fs/bpf/bpfsbx").iterdir() if (path / "host").exists()]
        for program in BUILD.glob("bpfsbx*"):
            self.write(self.scratch / "bin" / program.name, program.read_bytes().replace(old.encode(), b"0123456789ab"), 0o755)
        first = self.container(joins={"network": f"/run/netns/{REMOTE_NAMESPACE}"})
        _, (_, port) = first.serve(("0.0.0.0", 0))
        _, own = first.serve("\0own")
        self.assert_errno(first.put("/dev/shm/own"), "ok")
        self.write(self.work / "file")
        loop = self.start_in(first, ["open_loop", IMAGE_SECRET, "/workspace/file"])
        self.wait_for_line(verdict="deny", target=IMAGE_SECRET)
        # Or the loop would take half of the processor from the loading of the programs.
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu")
        Path("/sys/fs/cgroup", first.id, "cpu.weight").write_text("5")
        self.stop(signal.SIGTERM)
        self.start(self.pods(), program=self.scratch / "bin/bpfsbx")
        self.assertEqual(os.listdir("/sys/fs/bpf/bpfsbx"), ["0123456789ab"])
        self.assertEqual(self.finish(loop, "").stdout.split()[1:], ["0", "0"])
        self.assert_bound(self.enter(first))
        self.assert_allowed(first, {"file": lambda p: p.get("/dev/shm/own"), "socket": lambda p: p.dial(own)})
        self.assertRaises(TimeoutError, socket.create_connection, ("192.0.2.2", port), 1)

        # After `unload --force`, the next load binds it again.
        self.as_root([BPFSBX, "unload", "--force"])
        self.assert_unbound(first)
        socket.create_connection(("192.0.2.2", port), 30).close()
        self.stop(signal.SIGTERM)
        self.start(self.pods())
        self.assert_bound(first)


@NEEDS_BPF
@one_cpu
class NetworkTest(ContainerScopeTest):
    def test_names_addresses_and_listeners_work_from_its_own_network(self):
        """Only the pod's namespace has a route to the servers, and only its resolv.conf names the resolver."""
        subprocess.run(["modprobe", "veth"], check=True)
        internet = Internet()
        self.addCleanup(internet.close)
        self.addCleanup(self.as_root, "ip netns del pod")
        self.as_root(f"""set -e
            ip -batch - <<< "addr flush dev near
                netns add pod
                link add eth0 netns pod type veth peer name pod netns {internet.holder.pid}"
            ip -n pod -batch - <<< "addr add 10.77.0.2/24 dev eth0
                link set eth0 up
                link set lo up
                route add default via 10.77.0.1"
            {" ".join(internet.enter)} ip -batch - <<< "addr add 10.77.0.1/24 dev pod
                link set pod up"
        """)
        service, short = "store.other.svc.cluster.test", "db.agents-1.svc.cluster.test"
        resolver = Resolver(internet, {API: [FAR], FILES: [FAR], service: ["10.77.0.1"], short: ["10.77.0.1"]})
        webs = {address: Web(internet.bind(address, 80)) for address in (FAR, OTHER, "10.77.0.1")}
        for web in webs.values():
            self.addCleanup(web.close)
        volumes = {
            "/etc/resolv.conf": self.write(self.scratch / "resolv.conf", f"search agents-1.svc.cluster.test cluster.test\nnameserver {RESOLVER}\noptions ndots:5\n"),
            "/etc/hosts": self.write(self.scratch / "hosts", f"127.0.0.1 localhost\n{FAR} alias.example.test\n"),
        }  # fmt: skip
        names = [f"http://{name}" for name in (API, service, "db", "alias.example.test")]
        self.start(self.pods({"network": {"allow": [*names, f"{OTHER}:80"], "listen": [8080]}}))
        first, control = (self.container(namespace=name, joins={"network": "/run/netns/pod"}, volumes=volumes) for name in ("agents-1", "web"))

        def fetch(probe, *hosts):
            script = "for host; do wget -qO /dev/null http://$host/ && echo $host; done"
            return self.finish(self.start_in(probe, ["sh", "-c", script, "-", *hosts])).stdout.split()

        allowed = [API, "db", service, "alias.example.test", OTHER]
        self.assertEqual(fetch(first, *allowed, FILES, "10.77.0.1"), allowed)
        self.assertFalse([name for name in resolver.asked if FILES in name])
        self.assertEqual(fetch(control, FILES, "10.77.0.1"), [FILES, "10.77.0.1"])
        self.wait_for_line(container=first.id, verdict="deny", op="dns", target=FILES)
        self.wait_for_line(container=first.id, verdict="deny", op="connect", target="10.77.0.1:80")

        def reach(port, seconds):
            internet.inside.submit(socket.create_connection, ("10.77.0.2", port), seconds).result().close()

        for probe, port in ((first, 8080), (first, 8081), (control, 8082)):
            probe.serve(("0.0.0.0", port))
        reach(8080, 30)
        reach(8082, 30)
        self.assertRaises(TimeoutError, reach, 8081, 0.5)
        self.wait_for_line(container=first.id, verdict="deny", op="listen")

        def gateways():
            children = Path(f"/proc/{self.daemon.pid}/task/{self.daemon.pid}/children").read_text().split()
            return [int(pid) for pid in children if status_of(pid).get("Name") == "bpfsbx-gateway" and is_running(pid)]

        (gateway,) = gateways()
        os.kill(gateway, signal.SIGKILL)
        wait_for(lambda: gateways() not in ([], [gateway]) and fetch(first, API))

        self.stop()
        self.assertEqual(fetch(first, API, OTHER), [OTHER])
        self.start(self.pods({"network": {"allow": names}}))
        self.assertEqual(fetch(first, API, OTHER), [API])
