"""A run's events as the SDK's server-sent events. Most modes frame the stored bytes as they are."""

from collections.abc import Collection, Iterable

from langchain_core.messages import AIMessageChunk, message_chunk_to_message

from graphdock import wire
from graphdock.records import Event
from graphdock.web import sse

_ALWAYS = ("metadata", "error")


class Framer:
    """The frames of one stream. Their ids are positions, so they are the same on every replay."""

    def __init__(self, modes: Collection[str], after: int = -1) -> None:
        self._modes = modes
        self._after = after
        self._replies: dict[str, AIMessageChunk | None] = {}

    @property
    def reads_from(self) -> int:
        """A partial message holds all its tokens so far, so that mode must see the run from its start."""
        return -1 if "messages" in self._modes else self._after

    def frames(self, events: Iterable[Event]) -> bytes:
        frames: list[bytes] = []
        for position, _, mode, namespace, data in events:
            suffix = "|" + "|".join(namespace) if namespace else ""
            if mode == "messages":
                if "messages" in self._modes:
                    frames += self._partials(position, suffix, data)
                if "messages-tuple" in self._modes and position + 2 > self._after:
                    frames.append(sse.frame(data, mode + suffix, position + 2))
            elif mode == "end":
                frames.append(sse.frame(wire.dumps({"status": wire.loads(data)["status"]}), mode, position))
            elif (mode in self._modes or mode in _ALWAYS) and position > self._after:
                frames.append(sse.frame(data, mode + suffix, position))
        return b"".join(frames)

    def _partials(self, position: int, suffix: str, data: bytes) -> list[bytes]:
        message, metadata = wire.loads(data)
        frames, message_id = [], str(message.get("id"))
        if message_id not in self._replies and position > self._after:
            frames.append(
                sse.frame(
                    wire.dumps({message_id: {"metadata": metadata}}), f"messages/metadata{suffix}", position
                )
            )
        kind, so_far = "complete", self._replies.setdefault(message_id, None)
        if message.get("type") == "AIMessageChunk":
            chunk = AIMessageChunk(**message)
            kind, so_far = "partial", chunk if so_far is None else so_far + chunk
            self._replies[message_id] = so_far
        if position + 1 > self._after:
            shown = message_chunk_to_message(so_far) if so_far and kind == "partial" else message
            frames.append(sse.frame(wire.dumps([shown]), f"messages/{kind}{suffix}", position + 1))
        return frames
