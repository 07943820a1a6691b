"""A request's body arrives once. What an auth handler reads of it is kept for the route."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from graphdock.errors import TooLarge

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]

_RECEIVED = "graphdock.received"


def recording(scope: MutableMapping[str, Any], receive: Receive, max_bytes: int) -> Receive:
    """A `receive` that starts at the body's first byte, however many were made before it."""
    position = size = 0

    async def receive_and_keep() -> Message:
        nonlocal position, size
        if scope["type"] != "http":
            return {"type": "http.request", "body": b""}
        kept: list[Message] = scope.setdefault(_RECEIVED, [])
        if position == len(kept):
            kept.append(await receive())
        message = kept[position]
        position += 1
        size += len(message.get("body", b""))
        if size > max_bytes:
            raise TooLarge(f"The body is larger than {max_bytes} bytes. MAX_BODY_BYTES sets this limit.")
        return message

    return receive_and_keep


def replaying(scope: MutableMapping[str, Any], receive: Receive) -> Receive:
    """The `receive` for the route to use after authentication."""
    kept: list[Message] | None = scope.pop(_RECEIVED, None)
    if not kept:
        return receive

    async def receive_kept_first() -> Message:
        return kept.pop(0) if kept else await receive()

    return receive_kept_first
