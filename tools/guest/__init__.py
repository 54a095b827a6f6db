"""The parts of tools/vm."""


class GuestError(Exception):
    """The guest could not be made, or did not finish its command."""
