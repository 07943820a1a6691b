"""How a background loop takes on work that the database holds. A slow job holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from graphdock.errors import DatabaseUnavailable

Job = TypeVar("Job")

_CONTENDED_S = 0.02
_LAST_WAIT_S = 2


@dataclass(frozen=True)
class Worker(Generic[Job]):
    due_in: Callable[[], Awaitable[float | None]]
    """Seconds until a job can be claimed."""
    claim: Callable[[int], Awaitable[Sequence[Job]]]
    """Takes up to so many jobs. A claim runs out, so a job that is cut short is done again."""
    do: Callable[[Job], Coroutine[Any, Any, None]]
    at_once: int
    woken: asyncio.Event
    """Shortens a poll."""
    poll_s: float

    async def run(self) -> None:
        """Until cancelled."""
        busy: set[asyncio.Task[None]] = set()
        try:
            while True:
                self.woken.clear()
                wait_s = self.poll_s
                with suppress(DatabaseUnavailable):
                    wait_s = min(wait_s, await self._start_due(busy))
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait_s):
                        await self.woken.wait()
        finally:
            if busy:
                _, unfinished = await asyncio.wait(busy, timeout=_LAST_WAIT_S)
                for task in unfinished:
                    task.cancel()
                await asyncio.gather(*unfinished, return_exceptions=True)

    async def _start_due(self, busy: set[asyncio.Task[None]]) -> float:
        """The seconds until it is worth looking again."""

        def on_done(task: asyncio.Task[None]) -> None:
            busy.discard(task)
            self.woken.set()

        if len(busy) >= self.at_once or (due := await self.due_in()) is None:
            return self.poll_s
        if due > 0:
            return due
        jobs = await self.claim(self.at_once - len(busy))
        for job in jobs:
            busy.add(task := asyncio.create_task(self.do(job)))
            task.add_done_callback(on_done)
        # What is due and was not claimed is being claimed by another instance.
        return 0 if jobs else _CONTENDED_S
