"""The newest events of an attempt on this instance, which its listeners read from memory.

Everything up to `floor` is in the table and may be gone from here, so a slow reader holds no memory.
"""

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from operator import itemgetter

from graphdock.events.positions import room
from graphdock.records import EPOCH, GAP, Event, Result, Run, now

_POSITION = itemgetter(0)
_MOST_AT_ONCE = 512
_OVERHEAD_BYTES = 160


class LiveLog:
    def __init__(self, run: Run, epoch: int, on_change: Callable[[], None]) -> None:
        self.run_id = run.run_id
        self.floor = epoch * EPOCH
        self.closed = False
        self.result: Result | None = None
        """The run's output, once that is stored."""
        self.unsaved_bytes = 0
        self._has_whole_run = run.attempt == 1
        self._on_change = on_change
        self._events: list[Event] = []
        self._pauses: set[asyncio.Future[None]] = set()
        self._saved = 0
        self._next = self.floor + GAP

    def make(self, mode: str, namespace: tuple[str, ...], data: bytes) -> Event:
        event = Event(self._next, self.run_id, mode, namespace, data, now() // 1000)
        self._next += room(data)
        return event

    def append(self, mode: str, namespace: tuple[str, ...], data: bytes) -> None:
        # orjson leaves at least 4 kB allocated behind each result. A copy takes only its own length.
        self._events.append(self.make(mode, namespace, memoryview(data).tobytes()))
        self.unsaved_bytes += len(data) + _OVERHEAD_BYTES
        self._on_change()

    def unsaved(self) -> list[Event]:
        return self._events[self._saved :]

    def saved(self, events: list[Event]) -> None:
        """Drop the batch before `events`. They stay, for the listeners that are only a moment behind."""
        if events and self._saved:
            self.floor = self._events[self._saved - 1].position
            self._has_whole_run = False
            del self._events[: self._saved]
            self._saved = 0
        self._saved += len(events)
        self.unsaved_bytes -= sum(len(event.data) + _OVERHEAD_BYTES for event in events)

    def close(self, closing: list[Event], result: Result | None) -> None:
        self._events += closing
        self.closed, self.result = True, result
        for pause in list(self._pauses):
            _end(pause)

    async def gather(self, after: int, seconds: float) -> None:
        """Let events pile up for a listener that is not far behind, unless the attempt ends first."""
        if self.closed or len(self.since(after)) == _MOST_AT_ONCE:
            return await asyncio.sleep(0)
        loop = asyncio.get_running_loop()
        self._pauses.add(pause := loop.create_future())
        loop.call_later(seconds, _end, pause)
        try:
            await pause
        finally:
            self._pauses.remove(pause)

    def covers(self, after: int, run_id: str | None) -> bool:
        """Whether all that follows `after`, in the run or in the whole thread, is here."""
        return after >= self.floor or (run_id is not None and self._has_whole_run)

    def since(self, after: int) -> list[Event]:
        start = bisect_right(self._events, after, key=_POSITION)
        return self._events[start : start + _MOST_AT_ONCE]


def _end(pause: asyncio.Future[None]) -> None:
    if not pause.done():
        pause.set_result(None)
