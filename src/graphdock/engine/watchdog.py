"""Names the line that blocks the event loop. While it does, the instance serves nobody."""

import asyncio
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable

import structlog

log = structlog.get_logger(__name__)

_TICK_S = 0.25
_BLOCKED_S = 1.5
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen ")


class Watchdog:
    def __init__(self, on_tick: Callable[[float], None]) -> None:
        """`on_tick` is told how many seconds late each tick is."""
        self._on_tick = on_tick
        self._ticked_at = time.monotonic()

    async def run(self) -> None:
        stopped = threading.Event()
        self._ticked_at = time.monotonic()
        threading.Thread(
            target=self._watch, args=(threading.get_ident(), stopped), name="graphdock-watchdog", daemon=True
        ).start()
        try:
            while True:
                await asyncio.sleep(_TICK_S)
                moment = time.monotonic()
                self._on_tick(max(0, moment - self._ticked_at - _TICK_S))
                self._ticked_at = moment
        finally:
            stopped.set()

    def _watch(self, loop_thread: int, stopped: threading.Event) -> None:
        reported, suspect = 0.0, None
        while not stopped.wait(_BLOCKED_S / 3):
            ticked_at = self._ticked_at
            frame = sys._current_frames().get(loop_thread)
            if frame is None or ticked_at == reported or time.monotonic() - ticked_at < _BLOCKED_S / 2:
                continue
            stack = traceback.extract_stack(frame)
            line = next((f for f in reversed(stack) if not f.filename.startswith(_LIBRARIES)), stack[-1])
            # A loop that is only busy is somewhere else each time.
            if suspect == (suspect := (ticked_at, line.filename, line.lineno)):
                reported = ticked_at
                log.warning(
                    "The event loop is blocked. Use an async call here, or make the node a plain `def`",
                    at=f"{line.filename}:{line.lineno}",
                    code=line.line,
                )
