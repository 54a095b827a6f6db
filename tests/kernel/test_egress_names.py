"""Names, from the command's own look-up to the mock's socket."""

import os
import signal
import subprocess
from pathlib import Path

from egress import API, FILES, LINK_LOCAL, PRIVATE, TOKEN, EgressTest
from mocks import FAR, FAR6, OWN, OWN6

ASK_RESOLVER = f"""
    exec 3<>/dev/$0/203.0.113.53/53
    [ $0 = udp ] || printf '\\0\\x24' >&3
    printf '\\1\\1\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\5files\\7example\\4test\\0\\0\\1\\0\\1' >&3
    head -c 6 <&3 | od -An -tx1
"""


def get(host, port=80):
    """Much quicker than curl, under emulation. Prints the status line, or nothing."""
    ask = f"printf 'GET / HTTP/1.0\\r\\nHost: {host}\\r\\n\\r\\n' >&3"
    return f"(exec 3<>/dev/tcp/{host}/{port} && {ask} && head -c 12 <&3 && echo); "


def gateways():
    found = subprocess.run(["pgrep", "-x", "bpfsbx-gateway"], capture_output=True, text=True)
    return [int(pid) for pid in found.stdout.split()]


class NamesTest(EgressTest):
    def test_denials_apply_to_a_names_real_address_and_not_its_made_up_one(self):
        self.web(80)
        for denied, expected in (("198.18.0.0/15", "HTTP/1.1 200\n"), (FAR, "")):
            result = self.run_sandboxed(["--net", f"{API}:80", "--deny-net", denied], get(API))
            self.assertEqual("HTTP/1.1 200" in result.stdout, bool(expected), result)

    def test_only_the_allowed_name_and_port_are_reached(self):
        web, other_port = self.web(80), self.web(81)
        script = get(API) + get(FILES) + get(FAR) + get(API, 81)
        self.assertEqual(self.run_outside(script).stdout, "HTTP/1.1 200\n" * 4)
        self.resolver.asked.clear()

        result = self.run_sandboxed(["--net", f"{API}:80", "--log-allowed"], script)
        self.assertEqual(result.stdout, "HTTP/1.1 200\n", result)
        self.assertEqual((web.accepted, other_port.accepted), (3 + 1, 1))
        self.assertEqual(set(self.resolver.asked), {API})
        self.assert_logged(result, verdict="allow", op="connect", target=f"{API}:80")
        self.assert_logged(result, verdict="deny", op="dns", target=FILES)
        self.assert_logged(result, verdict="deny", op="connect", target=f"{FAR}:80")
        self.assert_logged(result, verdict="deny", op="connect", target=f"{API}:81")
        self.assertIn(f"--net {FILES}", result.stderr)
        self.assertEqual(gateways(), [])

    def test_a_query_sent_straight_to_the_resolver_never_gets_there(self):
        self.assertIn("81 80", self.run_outside(["bash", "-c", ASK_RESOLVER, "udp"]).stdout)
        self.resolver.asked.clear()
        for protocol in ("udp", "tcp"):
            result = self.run_sandboxed(["--net", API], ["bash", "-c", ASK_RESOLVER, protocol])
            self.assertIn("81 83", result.stdout, result)
        self.assertEqual(self.resolver.asked, [])

    def test_names_in_the_hosts_file_and_ipv6_servers(self):
        self.replace("/etc/hosts", f"{FAR} four.test unlisted.test\n{FAR6} six.test\n")
        self.resolver.records[API] = [FAR6]
        self.web(80), self.web(80, address=FAR6)
        names = ["four.test", "six.test", API]
        script = "".join(map(get, [*names, "unlisted.test"]))
        self.assertEqual(self.run_outside(script).stdout, "HTTP/1.1 200\n" * 4)
        result = self.run_sandboxed([f"--net=http://{name}" for name in names], script)
        self.assertEqual(result.stdout, "HTTP/1.0 200\n" * 3 + "HTTP/1.1 403\n", result)

    def test_a_name_cannot_lead_to_this_machine_or_its_surroundings(self):
        places = {"loop": "127.0.0.1", "loop6": "::1", "own": OWN, "own6": OWN6}
        places |= {"link": LINK_LOCAL, "private": PRIVATE}
        webs = {label: self.web(80, address=address) for label, address in places.items()}
        records = {**places, "zero": "0.0.0.0", "mapped": "::ffff:127.0.0.1"}
        self.resolver.records = {f"{label}.w.test": [each] for label, each in records.items()}
        script = "".join(map(get, self.resolver.records))

        def reached(run, *arguments):
            before = {label: web.accepted for label, web in webs.items()}
            self.result = run(*arguments, script)
            return {label for label, web in webs.items() if web.accepted > before[label]}

        self.assertEqual(reached(self.run_outside), set(places))
        self.assertEqual(reached(self.run_sandboxed, ["--net", "*.w.test:80"]), set())
        for name in self.resolver.records:
            self.assert_logged(self.result, verdict="deny", op="connect", target=f"{name}:80")
        exact = [f"--net={name}:80" for name in self.resolver.records]
        self.assertEqual(reached(self.run_sandboxed, exact), {"private"})
        addresses = [f"[{each}]" if ":" in each else each for each in places.values()]
        rules = ["*.w.test:80", *addresses]
        policy = self.write_policy({"network": {"allow": rules, "deny": [PRIVATE]}})
        self.assertEqual(reached(self.run_sandboxed, ["-p", policy]), set(places) - {"private"})

    def test_when_the_gateway_dies_names_stop_and_nothing_opens(self):
        web = self.web(80)
        remember = f"made_up=$(getent ahostsv4 {API} | head -1 | cut -d' ' -f1); "
        script = remember + get(API) + "read _; " + get(API) + get("$made_up") + get(FAR)
        process = self.start_sandboxed(["--net", f"{API}:80"], script)
        self.assertEqual(process.stdout.readline(), "HTTP/1.1 200\n")
        (pid,) = gateways()
        self.assertIn(f"\nUid:\t{self.user.uid}\t", Path(f"/proc/{pid}/status").read_text())
        self.assertIn("denied", self.run_outside(["cat", f"/proc/{pid}/maps"]).stderr)
        os.kill(pid, signal.SIGKILL)
        self.assertIn("gateway has stopped", process.stderr.readline())
        self.assertEqual((self.finish(process, "\n").stdout, web.accepted), ("", 1))

    def test_audit_mode_records_names_and_changes_nothing(self):
        self.web(80)
        script = f"echo $API_KEY; getent ahostsv4 {FILES} | head -1; " + get(FILES)
        result = self.run_inspected(script, ["GET /"], {"header": "x-key"}, ["--audit"])
        self.assertRegex(result.stdout, f"^{TOKEN}\n{FAR} .*\nHTTP/1.1 200\n$", result)
        self.assert_logged(result, verdict="would-deny", op="dns", target=FILES)
        self.assert_logged(result, verdict="would-deny", op="connect", target=f"{FILES}:80")

    def test_the_secret_is_attached_only_where_every_name_agrees(self):
        web = self.web()
        curl = 'curl -s -o /dev/null -w "%{http_code} " -H "x-key: $API_KEY"'
        script = f"""
            {curl} https://{API}/ok https://{API}/other -o /dev/null
            {curl} https://{API}/ok -H 'Host: {FILES}'
            {curl} https://{FILES}/ok -H 'Host: {API}' --connect-to ::{API}:
            {curl} https://{API}/ok --connect-to ::{FILES}:
            cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline $SSL_CERT_FILE 2>/dev/null >seen
        """
        flags = ["--net", "*.example.test", "--net", API, "--log-allowed"]
        result = self.run_inspected(script, ["GET /ok"], {"header": "x-key"}, flags, sudo=True)
        self.assertEqual(result.stdout, "200 403 403 000 000 ", result)
        self.assertEqual([each.headers["x-key"] for each in web.requests], [TOKEN])
        seen = (self.workspace / "seen").read_text(errors="replace")
        self.assertIn("API_KEY=bpfsbx-placeholder-", seen)
        self.assertNotIn(TOKEN, seen + result.stderr + str(result.log))
        self.assert_logged(result, verdict="deny", op="http", target=f"GET {API}/other")
