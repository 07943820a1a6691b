"""`/threads/{thread_id}/stream`: one stream across a thread's runs. Its ids are those of the runs' own streams."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from typing import Literal
from urllib.parse import quote

from graphdock import wire
from graphdock.protocols.sdk.following import as_error, last_event_id
from graphdock.protocols.sdk.frames import Framer
from graphdock.protocols.sdk.thread_log import answered_by, attempt_start, by_run
from graphdock.records import UNFINISHED, Event, Run, Thread
from graphdock.web import sse
from graphdock.web.call import Call, Query
from graphdock.web.responses import Response
from graphdock.web.routing import EVENT_STREAM, Routes

routes = Routes("threads")

Mode = Literal["run_modes", "lifecycle", "state_update"]


class ThreadStreamQuery(Query):
    stream_mode: list[Mode] = []
    stream_modes: list[Mode] = []
    last_event_id: str | None = None


@routes.get("/threads/{thread_id}/stream", returns=EVENT_STREAM)
async def join_thread_stream(call: Call, thread_id: str, query: ThreadStreamQuery) -> Response:
    """Follows the executing run from its start, and every later one. `Last-Event-ID` replays what follows that id."""
    after = last_event_id(call.header("last-event-id") or query.last_event_id)
    thread = await call.ops.threads.get(call.caller, thread_id)
    modes = sorted({*query.stream_mode, *query.stream_modes} or {"run_modes"})
    location = f"/threads/{quote(thread_id, safe='')}/stream?stream_mode={','.join(modes)}"
    return sse.response(_frames(call, thread, modes, after), {"location": location})


async def _frames(
    call: Call, thread: Thread, modes: Collection[str], after: int | None
) -> AsyncGenerator[bytes, None]:
    if after is None:
        start = attempt_start(thread.logged) if thread.active else thread.logged
    else:
        start = attempt_start(after)
    may_have_expired = after is not None and 0 < after < thread.logged
    framer: _RunFramer | None = None
    try:
        async with aclosing(by_run(call, thread, start)) as batches:
            async for run, events in batches:
                if may_have_expired and not (events and events[0].position <= (after or 0)):
                    yield sse.frame(b'{"reason":"expired"}', "gap")
                may_have_expired = False
                if not events:
                    yield sse.HEARTBEAT
                    continue
                if framer is None or framer.run_id != events[0].run_id:
                    was_over = run is None or (
                        run.status not in UNFINISHED and run.updated_at <= thread.updated_at
                    )
                    seen = after if after is not None else thread.logged if was_over else -1
                    framer = _RunFramer(events[0].run_id, run, modes, seen)
                yield framer.frames(events)
    except Exception as error:
        yield sse.frame(wire.dumps(as_error(error)), "error")


class _RunFramer:
    def __init__(self, run_id: str, run: Run | None, modes: Collection[str], after: int) -> None:
        self.run_id = run_id
        self._answered = answered_by(run) if "lifecycle" in modes else []
        self._after = after
        self._edits = "state_update" in modes
        self._bounds = "lifecycle" in modes or "run_modes" in modes
        self._parts = Framer(run.spec.stream_mode, after) if run and "run_modes" in modes else None

    def frames(self, events: list[Event]) -> bytes:
        frames = []
        for event in events:
            if event.mode in ("metadata", "end", "state_update"):
                frames += [
                    sse.frame(data, name, position)
                    for position, (name, data) in enumerate(self._marks(event), event.position)
                    if position > self._after
                ]
            elif self._parts:
                frames.append(self._parts.frames([event]))
        return b"".join(frames)

    def _marks(self, event: Event) -> list[tuple[str, bytes]]:
        if event.mode == "state_update":
            return [(event.mode, event.data)] if self._edits else []
        if not self._bounds:
            return []
        if event.mode == "end":
            return [("metadata", wire.dumps({"status": "run_done", "run_id": self.run_id}))]
        answers = ("interrupts", wire.dumps({"run_id": self.run_id, "answered": self._answered}))
        return [(event.mode, event.data), *([answers] if self._answered else [])]
