"""The files that make a client trust the sandbox's CA can be read from inside."""

from egress import API, EgressTest


class TrustTest(EgressTest):
    def test_wget(self):
        self.web(answer=lambda request: (200, {}, b"answer"))
        result = self.run_inspected(["wget", "-qO-", f"https://{API}/x"], ["GET /x"])
        self.assertEqual((self.assert_ok(result).stdout, result.stderr), ("answer", ""))
