"""A stream's client that records exactly what it was sent. Unlike the SDK, it reconnects only if told to."""

import itertools
import threading
import time
from contextlib import suppress

import httpx

from tests.conformance.support import frames
from tests.faults.cluster import Run
from tests.support import Server, eventually


class Listener:
    """Reads a run's stream from its start on a thread of its own, from each of `servers` in turn."""

    def __init__(self, run: Run, *servers: Server, reconnect: bool = False, every: int | None = None):
        """`reconnect` survives a broken connection. `every` also hangs up after that many events."""
        self.events: list[dict] = []
        self.connections = 0
        self.closed_cleanly = False
        self._path, self._servers = f"{run.path}/stream", servers
        self._reconnect, self._every = reconnect or bool(every), every
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    @property
    def names(self) -> list[str]:
        return [event["event"] for event in self.events]

    @property
    def custom(self) -> list[dict]:
        return [event["data"] for event in self.events if event["event"] == "custom"]

    @property
    def ticks(self) -> list[int]:
        return [data["tick"] for data in self.custom]

    def wait_for_more(self, count: int = 1) -> None:
        wanted = len(self.custom) + count
        eventually(lambda: len(self.custom) >= wanted)

    def finish(self) -> "Listener":
        eventually(lambda: not self._thread.is_alive())
        return self

    def assert_complete(self) -> None:
        """It saw the run succeed, and no position twice or out of order."""
        self.finish()
        assert "error" not in self.names
        assert (self.names[-1], self.events[-1]["data"]["status"]) == ("end", "success")
        positions = [int(event["id"]) for event in self.events if "id" in event]
        assert positions == sorted(set(positions))

    def _listen(self) -> None:
        last_id, give_up = "-1", time.monotonic() + 180
        for server in itertools.cycle(self._servers):
            self.connections += 1
            headers = {"Last-Event-ID": last_id}
            with (
                suppress(httpx.HTTPError),
                server.http.stream("GET", self._path, headers=headers) as response,
            ):
                for event in itertools.islice(frames(response.raise_for_status(), 180), self._every):
                    self.events.append(event)
                    last_id = event.get("id", last_id)
                self.closed_cleanly = True
            ended = self.names[-1:] == ["end"]
            if ended or not self._reconnect or server.http.is_closed or time.monotonic() > give_up:
                return
            time.sleep(0.02)
