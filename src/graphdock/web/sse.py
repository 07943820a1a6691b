"""Server-sent events."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping

from graphdock.web.responses import Stream

HEARTBEAT = b": heartbeat\n\n"

# Some clients split lines on every Unicode line break. JSON escapes the others already.
_LINE_BREAKS = [(char.encode(), b"\\u%04x" % ord(char)) for char in "\x85\u2028\u2029"]


def frame(data: bytes, event: str | None = None, event_id: int | None = None) -> bytes:
    """`data` is JSON."""
    if not data.isascii():
        for char, escape in _LINE_BREAKS:
            data = data.replace(char, escape)
    if event is None:
        return b"data: %b\n\n" % data
    name = (event if event.isprintable() else " ".join(event.split())).encode(errors="replace")
    if event_id:
        return b"event: %b\ndata: %b\nid: %d\n\n" % (name, data, event_id)
    return b"event: %b\ndata: %b\n\n" % (name, data)


def response(
    frames: AsyncGenerator[bytes, None],
    headers: Mapping[str, str] | None = None,
    on_disconnect: Callable[[], Awaitable[None]] | None = None,
) -> Stream:
    return Stream(frames, headers, "text/event-stream", on_disconnect)
