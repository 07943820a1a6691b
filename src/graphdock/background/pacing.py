"""How a background loop waits for work that the database holds."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from graphdock.errors import DatabaseUnavailable

_CONTENDED_S = 0.02


async def whenever_due(
    due_in: Callable[[], Awaitable[float | None]],
    work: Callable[[], Awaitable[bool]],
    woken: asyncio.Event,
    poll_s: float,
) -> None:
    """Call `work`, which says whether it found any, each time that `due_in` has run down. Until cancelled."""
    while True:
        woken.clear()
        wait_s = poll_s
        with suppress(DatabaseUnavailable):
            if (due := await due_in()) is not None:
                # What is due and was not found is being claimed by another instance.
                wait_s = min(due, poll_s) if due > 0 else 0 if await work() else _CONTENDED_S
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await woken.wait()
