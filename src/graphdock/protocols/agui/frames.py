"""AG-UI events as server-sent events."""

from graphdock import wire
from graphdock.wire import Json

KEEP_ALIVE = b": keep-alive\n\n"


def frames(events: list[Json]) -> bytes:
    data = b"".join([b"data: %b\n\n" % wire.dumps(event) for event in events])
    if data.isascii():
        return data
    # Some clients split on every Unicode line break.
    for character in "\u0085\u2028\u2029":
        data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return data
