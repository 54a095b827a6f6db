"""on_ask, against a mock server."""

from driven import DrivenTest, for_each_client, pick
from egress import API, EgressTest


def get(port):
    return f"curl -so /dev/null -w '%{{http_code}} ' http://{API}:{port}; "


class OnlineTest(EgressTest, DrivenTest):
    pass


@for_each_client(OnlineTest)
class Questions:
    def test_only_true_allows_and_the_answer_holds(self):
        servers = [self.web(port) for port in (80, 81, 82)]
        script = get(80) + get(81) + get(82)
        box = self.box(answers={f"{API}:80": True, f"{API}:81": False, f"{API}:82": "yes"})
        for _ in range(2):
            result = box.run(script)
            self.assertEqual(result.stdout, "200 000 000 ")
            self.assertEqual(pick(result.denials, "rule", "remedy"), [("answer", f"--net {API}:{port}") for port in (81, 82)])
        self.assertEqual([server.accepted for server in servers], [2, 0, 0])
        self.assertEqual(pick(box.seen().questions, "id", "op", "target", "host", "port", "comm"),
                         [(n + 1, "connect", f"{API}:{80 + n}", API, 80 + n, "curl") for n in range(3)])  # fmt: skip
        self.assertIn(f"- {API}:80\n", box.close())
        self.assertEqual(self.run_outside(script).stdout, "200 " * 3)

    def test_a_callback_that_fails_denies_once(self):
        self.web(80)
        box = self.box(answers={})
        self.assertEqual(box.run(get(80) * 2).stdout, "000 000 ")
        self.assertEqual(len(box.seen().questions), 2)
        self.assertIn(f"{API}:80 is denied this once", box.errors.read_text())
        self.assertEqual(self.run_outside(get(80)).stdout, "200 ")
