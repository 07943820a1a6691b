"""The server as an app that someone else runs: a test client, another ASGI server, or an app that mounts it.

An instance starts once, so each further start gets a new one.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

from graphdock.errors import GraphdockError
from graphdock.web.asgi import Receive, Scope, Send


class Instance(Protocol):
    def running(self, hurry: asyncio.Event) -> AbstractAsyncContextManager[None]: ...

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...


class Embedded:
    def __init__(self, build: Callable[[], Instance]) -> None:
        self._build = build
        self._unused: Instance | None = build()  # now, so that a broken project fails where the app is made
        self._started: asyncio.Future[Instance] | None = None
        self._holder: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Starts and stops the server. An app that mounts this one can take it as its own `lifespan`."""
        if self._started is not None:
            raise GraphdockError("This app is running already.")
        async with self._running(self._expect_start()):
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._serve_lifespan(receive, send)
        if (started := self._started) is None:
            # Nobody runs the lifespan of a mounted app, nor does httpx. It then lives as long as the loop.
            started = self._expect_start()
            self._holder = asyncio.create_task(self._hold(started), context=contextvars.Context())
        instance = started.result() if started.done() else await asyncio.shield(started)
        await instance(scope, receive, send)

    def _expect_start(self) -> "asyncio.Future[Instance]":
        self._started = asyncio.get_running_loop().create_future()
        return self._started

    @asynccontextmanager
    async def _running(self, started: "asyncio.Future[Instance]") -> AsyncIterator[None]:
        try:
            instance, self._unused = self._unused or self._build(), None
            async with instance.running(asyncio.Event()):
                started.set_result(instance)
                yield
        finally:
            self._started = None

    async def _hold(self, started: "asyncio.Future[Instance]") -> None:
        try:
            async with self._running(started):
                await asyncio.Event().wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    async def _serve_lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        phase = "startup"
        try:
            async with self.lifespan():
                await send({"type": "lifespan.startup.complete"})
                phase = "shutdown"
                await receive()
        except Exception as error:
            await send({"type": f"lifespan.{phase}.failed", "message": str(error)})
            raise
        await send({"type": "lifespan.shutdown.complete"})
