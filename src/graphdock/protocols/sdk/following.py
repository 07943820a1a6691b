"""The bodies of the replies that follow a run: its stream, or its output. A failure goes into the body."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from urllib.parse import parse_qs

from graphdock import wire
from graphdock.errors import Invalid, Unavailable
from graphdock.protocols.sdk import views
from graphdock.protocols.sdk.frames import Framer
from graphdock.records import SECOND, UNFINISHED, Event, Run, now
from graphdock.web import responses, sse
from graphdock.web.call import Call
from graphdock.wire import Json

NEVER = 2**53
"""A position after every event."""


def last_event_id(text: str | None) -> int | None:
    if not text:
        return None
    if text in ("-", "-1"):
        return -1
    if not (text.isascii() and text.isdecimal() and len(text) <= len(str(NEVER))):
        raise Invalid("Last-Event-ID must be the id of an event, or -1 for all of them.")
    return int(text)


def as_error(error: Exception) -> Json:
    if isinstance(error, Unavailable):
        raise error  # cuts the connection, and the client reconnects
    return {"error": type(error).__name__, "message": responses.explain(error)}


async def output_of(call: Call, run: Run) -> AsyncGenerator[bytes, None]:
    try:
        async with aclosing(call.ops.runs.result(run)) as waiting:
            async for result in waiting:
                yield responses.Last(wire.dumps(views.output(result))) if result else b"\n"
    except Exception as error:
        yield wire.dumps({"__error__": as_error(error)})


async def frames_of(call: Call, run: Run, modes: Collection[str], after: int) -> AsyncGenerator[bytes, None]:
    # The root's namespace is blank, which a query model would take for absent.
    asked = parse_qs(call.scope["query_string"].decode("latin-1"), keep_blank_values=True)
    framer, replayed = Framer(modes, after, asked.get("namespace", ())), after == NEVER
    try:
        async with aclosing(call.ops.runs.events(run, after if replayed else framer.reads_from)) as batches:
            async for events in batches:
                if events and events[-1].mode == "end" and after != NEVER:
                    yield responses.Last(
                        framer.frames(events[:-1])
                        + await _closing(call, run, events, replayed, after)
                        + framer.frames(events[-1:])
                    )
                elif frames := framer.frames(events) if events else sse.HEARTBEAT:
                    yield frames
                replayed = replayed or bool(events)
    except Exception as error:
        yield sse.frame(wire.dumps(as_error(error)), "error")


async def _closing(call: Call, run: Run, events: list[Event], replayed: bool, after: int) -> bytes:
    """What goes before `end`: the final values of a run that recorded none, or word that events have expired."""
    end = events[-1]
    if not run.spec.stream_mode and (after < end.position - 1 or not end.position):
        async for result in call.ops.runs.result(run):
            if result and not result.error:
                return sse.frame(wire.dumps(views.output(result)), "values", max(0, end.position - 1))
    elif (
        not (end.position or replayed)
        and now() - run.updated_at > call.settings.engine.event_retention_s * SECOND
    ):
        return sse.frame(b'{"reason":"expired"}', "gap") if run.status not in UNFINISHED else b""
    return b""
