"""Where rules for names and rules for addresses meet."""

import subprocess

from policy_support import BPFSBX, PolicyTest

HOSTS = """127.0.0.1 localhost local.example.com
192.0.2.1 evil.example.com
2001:db8::1 evil.example.com
192.0.2.2 twin.example.com good.example.com
"""


class DeniedNames(PolicyTest):
    def bpfsbx(self, *words, **more):
        """Runs with a made-up /etc/hosts, in a mount namespace of its own."""
        script = 'mount --bind "$0" /etc/hosts && exec "$@"'
        command = ["unshare", "-rm", "sh", "-c", script, self.write("hosts", HOSTS), BPFSBX, *words]
        return subprocess.run(command, cwd=self.cwd, env=self.env, text=True, capture_output=True,
                              timeout=60, **more)

    def warnings(self, *options):
        return "\n".join(self.check(*options)["warnings"])

    def test_its_addresses_in_hosts_are_denied_on_its_port(self):
        grants = "--net=0.0.0.0/0", "--net=::/0"
        for address in "192.0.2.1", "[2001:db8::1]":
            self.assert_allowed("connect", f"{address}:80", *grants)
            for denial in "evil.example.com", "*.example.com", "evil.example.com:80":
                remedy = self.assert_denied("connect", f"{address}:80", *grants, "--deny-net", denial)
                self.assertIn(denial, remedy)
            self.assert_allowed("connect", f"{address}:81", *grants, "--deny-net=evil.example.com:80")

    def test_a_name_on_this_host_overrides_localhost(self):
        options = "--net=localhost:8000", "--deny-net=local.example.com"
        self.assert_denied("connect", "127.0.0.1:8000", *options)
        self.assertIn("also overrides --net localhost:8000", self.warnings(*options))

    def test_an_address_shared_with_an_allowed_name_stays_open(self):
        options = "--net=192.0.2.0/24", "--net=good.example.com", "--deny-net=twin.example.com"
        self.assert_allowed("connect", "192.0.2.2", *options)
        self.assertIn("gives the allowed good.example.com", self.warnings(*options))

    def test_reach_by_number_is_named(self):
        denial = "--deny-net=other.example.com"
        self.assertIn("by number", self.warnings("--net=192.0.2.0/24", denial))
        self.assertEqual(self.warnings("--net=localhost:8000", denial), "")


class Proxies(PolicyTest):
    def test_address_denials_behind_a_proxy_get_a_warning(self):
        options = "--net=example.com", "--deny-net=192.0.2.0/24"
        self.assertEqual(self.check(*options)["warnings"], [])
        self.env["HTTPS_PROXY"] = "http://proxy.example.com:3128"
        self.assertIn("HTTPS_PROXY", self.check(*options)["warnings"][0])
        self.assertIn("HTTPS_PROXY", self.exec_warnings(*options)[0])
        for option in options:
            self.assertEqual(self.check(option)["warnings"], [])


class Ports(PolicyTest):
    def test_a_name_cannot_have_the_dns_port(self):
        self.assertIn("gateway's DNS", self.refused("--net=ns.example.com:53"))
        self.assert_allowed("connect", "192.0.2.53:53", "--net=192.0.2.53:53")
