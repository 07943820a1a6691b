"""Wake-ups between instances. They only shorten a poll: a lost one costs time, never data."""

from collections.abc import Callable

QUEUE = ""
"""The topic for a change to the queue. Any other topic is the id of a thread whose log or runs have changed."""


class Wakeups:
    """Without a broker nothing is sent, and instances find each other's work by polling."""

    connected = False

    async def run(self, on_wake: Callable[[str], None]) -> None:
        """Deliver other instances' wake-ups until cancelled."""

    def send(self, topic: str) -> None:
        """Call it after the commit that it announces."""
