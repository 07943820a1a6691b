"""The protocol over a WebSocket. One task sends the events of all subscriptions, so that they arrive in order."""

import asyncio
from contextlib import aclosing, suppress
from itertools import count

from graphdock import wire
from graphdock.errors import Invalid, Unavailable
from graphdock.operations.requests import Request
from graphdock.protocols.sdk.v2 import commands
from graphdock.protocols.sdk.v2.commands import CommandError, Envelope, Outcome
from graphdock.protocols.sdk.v2.subscriptions import Subscription, feed
from graphdock.web import responses
from graphdock.web.asgi import Receive, Scope, Send
from graphdock.web.call import Call, validated
from graphdock.wire import Json

_MOST_SUBSCRIPTIONS = 256
# The JavaScript SDK subscribes several times in a row, and hands each event to all of them. If the first one's
# replay ran ahead, its closing event would end the others before their own had come.
_GATHER_S = 0.025
_RESTARTING = 1012


class Unsubscribe(Request):
    subscription_id: str


class Socket:
    def __init__(self, call: Call, thread_id: str) -> None:
        self._call = call
        self._thread_id = thread_id
        self._subscriptions: dict[str, Subscription] = {}
        self._ids = count(1)
        self._pump: asyncio.Task[None] | None = None
        self._closed = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        await receive()
        await send({"type": "websocket.accept"})
        try:
            with suppress(OSError):  # what sending raises once the client has left
                while (message := await receive())["type"] == "websocket.receive":
                    await self._say(
                        wire.dumps(await self._answer(message.get("text") or message.get("bytes")))
                    )
        finally:
            await self._stop_pump()

    async def _answer(self, text: str | bytes | None) -> Json:
        command_id = None
        try:
            given = wire.parse(text or "", self._call.settings.limits.json_depth)
            command = validated(Envelope.model_validate, given)
            command_id = command.id
            return commands.success(command.id, await self._execute(command))
        except Exception as error:
            return commands.failure(command_id, error)

    async def _execute(self, command: Envelope) -> Outcome:
        if command.method == "subscription.unsubscribe":
            name = validated(Unsubscribe.model_validate, command.params).subscription_id
            if not self._subscriptions.pop(name, None):
                raise CommandError("no_such_subscription", f"There is no subscription {name[:100]!r}.")
            return Outcome({})
        if command.method != "subscription.subscribe":
            return await commands.execute(self._call, self._thread_id, command)
        subscription = validated(Subscription.model_validate, command.params)
        if len(self._subscriptions) >= _MOST_SUBSCRIPTIONS:
            raise Invalid(f"A connection may hold {_MOST_SUBSCRIPTIONS} subscriptions.")
        await self._stop_pump()
        self._subscriptions[name := str(next(self._ids))] = subscription
        self._pump = asyncio.create_task(self._send_events())
        return Outcome({"subscription_id": name})

    async def _stop_pump(self) -> None:
        if self._pump:
            self._pump.cancel()
            await asyncio.wait([self._pump])

    async def _send_events(self) -> None:
        await asyncio.sleep(_GATHER_S)
        with suppress(OSError):
            try:
                await self._follow()
                code = 1000
            except Unavailable:
                code = _RESTARTING
            except Exception as error:
                await self._say(wire.dumps(commands.failure(None, error)))
                code = 4000 + responses.status_of(error)
            self._closed = True
            await self._send({"type": "websocket.close", "code": code})

    async def _follow(self) -> None:
        subscriptions = self._subscriptions.values()
        since = min((subscription.since for subscription in subscriptions), default=0)
        async with aclosing(feed(self._call, self._thread_id, since)) as batches:
            async for events in batches:
                for event in events or ():
                    if served := [each for each in subscriptions if each.wants(event)]:
                        await self._say(event.encode())
                        for subscription in served:
                            subscription.since = event.seq

    async def _say(self, data: bytes) -> None:
        if not self._closed:
            await self._send({"type": "websocket.send", "text": data.decode()})
