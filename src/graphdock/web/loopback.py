"""httpx transports that call the server's app in process, from any thread or event loop, and stream its reply.

A call is made as `current_caller`. Where there is none, it signs in with its own headers like any other request.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import structlog
from langchain_core.runnables.config import var_child_runnable_config

from graphdock.auth.authenticator import CALLER
from graphdock.auth.caller import current_caller
from graphdock.web.api import IN_PROCESS
from graphdock.web.asgi import App, Message, Scope

log = structlog.get_logger(__name__)

T = TypeVar("T")

CALLING_THREAD = "graphdock.calling_thread"
"""The scope's entry for the thread whose run makes the call."""


@dataclass(frozen=True, slots=True)
class Target:
    app: App
    loop: asyncio.AbstractEventLoop

    def is_here(self) -> bool:
        try:
            return asyncio.get_running_loop() is self.loop
        except RuntimeError:
            return False

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self.is_here():
            return await work
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop))

    def run_sync(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()


class Loopback(httpx.AsyncBaseTransport, httpx.BaseTransport):
    """It exists before the server does, because a project makes clients as it is imported."""

    def __init__(self) -> None:
        self.base_url = ""
        self._target: Target | None = None
        self._serving: set[asyncio.Task[None]] = set()

    @contextmanager
    def serving(self, app: App) -> Iterator[None]:
        """Enter it on the server's loop."""
        before, self._target = self._target, Target(app, asyncio.get_running_loop())
        try:
            yield
        finally:
            self._target = before

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange = _Exchange(self._running(), request, await request.aread(), self._serving)
        return await exchange.target.run(exchange.start())

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if (target := self._running()).is_here():
            raise RuntimeError(
                "get_sync_client() would block the server that it is waiting for. In async code, use get_client()."
            )
        return target.run_sync(_Exchange(target, request, request.read(), self._serving).start())

    def _running(self) -> Target:
        if self._target is None:
            raise httpx.ConnectError(
                "The server is not running. A client without a URL can be made at import, but not called."
            )
        return self._target


class _Exchange(httpx.AsyncByteStream, httpx.SyncByteStream):
    """One request, and the body of its reply. The app waits while a piece is unread."""

    def __init__(
        self, target: Target, request: httpx.Request, body: bytes, tasks: set[asyncio.Task[None]]
    ) -> None:
        self.target = target
        self._scope = _scope(request)
        self._body: bytes | None = body
        self._timeout = request.extensions.get("timeout", {}).get("read")
        self._tasks = tasks
        self._messages: asyncio.Queue[Message | None] = asyncio.Queue(1)
        self._left = asyncio.Event()
        self._complete = False

    async def start(self) -> httpx.Response:
        # A context of its own: LangGraph would take the calling node's config for that of a parent graph.
        task = asyncio.create_task(self._serve(), context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        head = await self._next_message()
        return httpx.Response(head["status"], headers=head.get("headers"), stream=self)

    async def _serve(self) -> None:
        try:
            await self.target.app(self._scope, self._receive, self._send)
        except Exception:
            log.exception("A request failed")
        await self._send(None)

    async def _receive(self) -> Message:
        if (body := self._body) is not None:
            self._body = None
            return {"type": "http.request", "body": body}
        await self._left.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message | None) -> None:
        if not self._left.is_set():
            await self._messages.put(message)

    async def _next_message(self) -> Message:
        message = None
        try:
            async with asyncio.timeout(self._timeout):
                message = await self._messages.get()
        except TimeoutError:
            raise httpx.ReadTimeout("The server did not answer in time.") from None
        finally:
            if message is None:
                self._leave()
        if message is None:
            raise httpx.RemoteProtocolError("The server did not complete its reply.")
        return message

    async def _next_piece(self) -> bytes:
        message = await self._next_message()
        self._complete = not message.get("more_body")
        return bytes(message.get("body", b""))

    def _leave(self) -> None:
        self._left.set()
        if self._messages.full():
            self._messages.get_nowait()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while not self._complete:
            yield await self.target.run(self._next_piece())

    def __iter__(self) -> Iterator[bytes]:
        while not self._complete:
            yield self.target.run_sync(self._next_piece())

    async def aclose(self) -> None:
        self.close()

    def close(self) -> None:
        if not self.target.loop.is_closed():
            self.target.loop.call_soon_threadsafe(self._leave)


def _scope(request: httpx.Request) -> Scope:
    url = request.url
    scope: Scope = {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": url.scheme,
        "path": url.path,
        "raw_path": url.raw_path.partition(b"?")[0],
        "root_path": "",
        "query_string": url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
        "server": (url.host, url.port),
        "client": None,
        IN_PROCESS: True,
    }
    if caller := current_caller.get():
        scope[CALLER] = caller
    if config := var_child_runnable_config.get():
        scope[CALLING_THREAD] = config.get("configurable", {}).get("thread_id")
    return scope
