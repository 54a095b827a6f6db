"""A credential's command that never ends. `make test-gateway-slow` runs it."""

from launcher import Refused
from test_secret_commands import CommandTest


class HangingCommandTest(CommandTest):
    def test_it_is_ended_with_a_clear_error(self):
        with self.assertRaisesRegex(Refused, "did not end within 20 seconds"):
            self.start(self.policy("echo token; exec sleep 600"))
