"""Responses, each a small ASGI app, and the one place where failures become HTTP statuses."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from http import HTTPStatus
from typing import Any

import structlog

from graphdock import errors, wire
from graphdock.web.asgi import Receive, Scope, Send

log = structlog.get_logger(__name__)

_STATUSES: dict[type[Exception], int] = {
    errors.BadRequest: 400,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Unreadable: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Unsupported: 501,
    errors.Unavailable: 503,
}
_JSON = "application/json"

ON_FAILURE = "graphdock.on_failure"
"""The scope's entry for a function that may render a failure in our place, as `http.app` asks."""


class Response:
    def __init__(
        self,
        body: bytes = b"",
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        media_type: str = _JSON,
    ) -> None:
        self.body = body
        self.status = status
        self.headers = (
            [(k.lower().encode(), v.encode("latin-1", "replace")) for k, v in headers.items()]
            if headers
            else []
        )
        if status not in (204, 304):
            self.headers.append((b"content-type", media_type.encode()))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":  # a refusal of the handshake, which the client sees as 403
            return await send({"type": "websocket.close", "code": 1008})
        length = [] if self.status in (204, 304) else [(b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers + length})
        await send({"type": "http.response.body", "body": self.body})


def json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(wire.dumps(value), status, headers)


def no_content() -> Response:
    return Response(status=204)


class Failure(Response):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None) -> None:
        # LangChain's clients read `detail`, and Aegra's read `error` and `message`.
        name = next((known.name.lower() for known in HTTPStatus if known == status), "error")
        body = {"detail": message, "error": name, "message": message, "details": None}
        super().__init__(wire.dumps(body), status, headers)
        self._facts = (status, message, headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        custom = scope["type"] == "http" and ON_FAILURE in scope and scope[ON_FAILURE](*self._facts)
        await (custom or super().__call__)(scope, receive, send)


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Failure(status, message, headers)


def status_of(error: Exception) -> int:
    if isinstance(error, errors.Refused):
        return error.status
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def explain(error: Exception) -> str:
    """What a client may be told. An unexpected failure is logged, and only named."""
    if status_of(error) == 500 and not isinstance(error, errors.Refused):
        log.error("A request failed", exc_info=error)
        return "The server failed. Its log says why."
    return str(error)


def from_error(error: Exception) -> Response:
    status = status_of(error)
    headers = (
        error.headers
        if isinstance(error, errors.Refused)
        else {"retry-after": "1"}
        if status == 503
        else None
    )
    return failure(status, explain(error), headers)


class Last(bytes):
    """A piece that is known to end its `Stream`, which saves a packet."""


class Stream(Response):
    """A body in pieces. If its source fails, the connection is cut, so that a client cannot take it for complete."""

    def __init__(
        self,
        pieces: AsyncGenerator[bytes, None],
        headers: Mapping[str, str] | None = None,
        media_type: str = _JSON,
        on_disconnect: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
        super().__init__(headers={**unbuffered, **(headers or {})}, media_type=media_type)
        self._pieces = pieces
        self._on_disconnect = on_disconnect

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sender: Any = asyncio.current_task()
        left, last = False, b""

        async def notice_disconnect() -> None:
            nonlocal left
            while (await receive())["type"] != "http.disconnect":
                pass
            left = True
            sender.cancel()

        watcher = asyncio.create_task(notice_disconnect())
        try:
            async with aclosing(self._pieces):
                await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
                async for piece in self._pieces:
                    if type(piece) is Last:
                        last = piece
                        break
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
            watcher.cancel()
            await send({"type": "http.response.body", "body": last})
        except asyncio.CancelledError:
            if not left or sender.uncancel():
                raise
            if self._on_disconnect:
                await self._on_disconnect()
        except errors.Unavailable:
            pass
        finally:
            watcher.cancel()
