"""`/threads/{thread_id}/commands` and `/stream/events`."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from graphdock import wire
from graphdock.errors import BadRequest, Invalid, Unavailable
from graphdock.protocols.sdk.v2 import commands
from graphdock.protocols.sdk.v2.socket import Socket
from graphdock.protocols.sdk.v2.subscriptions import Subscription, feed, visible
from graphdock.web import sse
from graphdock.web.call import Call, validated
from graphdock.web.responses import Response
from graphdock.web.routing import EVENT_STREAM, Routes
from graphdock.wire import Json

routes = Routes("runs")

# The JavaScript SDK opens a stream of these channels as a run starts, and replaces it with a wider one when its user
# asks for messages. If a quick run's end came on the first, the messages would be taken for over before they came.
_OPENING_CHANNELS = {"lifecycle", "input", "values"}
_WIDENING_S = 0.1


@routes.post("/threads/{thread_id}/commands")
async def send_command(call: Call, thread_id: str, body: commands.Envelope) -> Json:
    """The reply is `{type: "success", id, result}` or `{type: "error", id, error, message}`."""
    try:
        return commands.success(body.id, await commands.execute(call, thread_id, body))
    except Unavailable:
        raise
    except Exception as error:
        return commands.failure(body.id, error)


@routes.post("/threads/{thread_id}/stream/events", returns=EVENT_STREAM)
async def stream_events(call: Call, thread_id: str) -> Response:
    """Takes `{channels, namespaces, depth, since}`. Replays the thread's events after `since`, then stays open."""
    try:
        subscription = validated(Subscription.model_validate, await call.json())
    except Invalid as error:
        raise BadRequest(str(error)) from None
    await visible(call, thread_id)  # so that a handler's refusal is the reply's status
    return sse.response(_frames(call, thread_id, subscription))


@routes.add("WEBSOCKET", "/threads/{thread_id}/stream/events")
async def open_socket(call: Call, thread_id: str) -> Socket:
    await visible(call, thread_id)
    return Socket(call, thread_id)


async def _frames(call: Call, thread_id: str, subscription: Subscription) -> AsyncGenerator[bytes, None]:
    if set(subscription.channels) == _OPENING_CHANNELS:
        await asyncio.sleep(_WIDENING_S)
    try:
        async with aclosing(feed(call, thread_id, subscription.since)) as batches:
            async for events in batches:
                if events is None:
                    yield sse.HEARTBEAT
                else:
                    wanted = filter(subscription.wants, events)
                    yield b"".join(sse.frame(e.encode(), e.item.method, e.seq) for e in wanted)
    except Unavailable:
        raise
    except Exception as error:
        yield sse.frame(wire.dumps(commands.failure(None, error)), "error")
