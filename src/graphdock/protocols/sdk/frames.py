"""A run's events as the SDK's server-sent events. Most modes frame the stored bytes as they are."""

from collections.abc import Collection, Iterable, Iterator

from langchain_core.messages import AIMessageChunk, message_chunk_to_message

from graphdock import wire
from graphdock.records import Event
from graphdock.web import sse
from graphdock.wire import Json

_ALWAYS = ("metadata", "error")
_TEXT_FIELDS = ("content", "type", "id", "response_metadata")


class Framer:
    """The frames of one stream. Their ids are positions, so they are the same on every replay."""

    def __init__(self, modes: Collection[str], after: int = -1, namespaces: Collection[str] = ()) -> None:
        self._modes = modes
        self._namespaces = [tuple(path.split("|")) if path else () for path in namespaces]
        self._after = after
        self._replies: dict[str, _Reply] = {}

    @property
    def reads_from(self) -> int:
        """A partial message holds all its tokens so far, so that mode must see the run from its start."""
        return -1 if "messages" in self._modes else self._after

    def frames(self, events: Iterable[Event]) -> bytes:
        frames: list[bytes] = []
        for position, _, mode, namespace, data, _ in events:
            if self._namespaces and mode not in (*_ALWAYS, "end") and not self._is_wanted(mode, namespace):
                continue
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

    def _is_wanted(self, mode: str, namespace: tuple[str, ...]) -> bool:
        """A namespace takes in its subgraphs. Of the agents that its tools call, it takes only the lifecycle."""
        belows = [namespace[len(path) :] for path in self._namespaces if namespace[: len(path)] == path]
        if mode == "lifecycle":
            return any(belows)
        return any(not any(segment.startswith("tools:") for segment in below) for below in belows)

    def _partials(self, position: int, suffix: str, data: bytes) -> Iterator[bytes]:
        message, metadata = wire.loads(data)
        message_id = str(message.get("id"))
        if message_id not in self._replies:
            self._replies[message_id] = _Reply()
            if position > self._after:
                yield sse.frame(
                    wire.dumps({message_id: {"metadata": metadata}}), f"messages/metadata{suffix}", position
                )
        kind = "complete"
        if message.get("type") == "AIMessageChunk":
            kind, message = "partial", self._replies[message_id].add(message)
        if position + 1 > self._after:
            yield sse.frame(wire.dumps([message]), f"messages/{kind}{suffix}", position + 1)


class _Reply:
    """A streamed message, so far."""

    def __init__(self) -> None:
        self._sum: AIMessageChunk | None = None
        self._shown: Json = {}

    def add(self, chunk: Json) -> Json:
        if self._sum is not None and self._adds_only_text(chunk):
            # LangChain's own addition validates the whole message again, which costs more than the token did.
            self._sum.content = self._shown["content"] = self._shown["content"] + chunk["content"]
        else:
            part = AIMessageChunk(**chunk)
            self._sum = part if self._sum is None else self._sum + part
            self._shown = wire.plain(message_chunk_to_message(self._sum))
        return self._shown

    def _adds_only_text(self, chunk: Json) -> bool:
        provider = {"model_provider": self._shown["response_metadata"].get("model_provider")}
        return (
            type(chunk["content"]) is type(self._shown["content"]) is str
            and chunk["response_metadata"] in ({}, provider)
            and not any(value for name, value in chunk.items() if name not in _TEXT_FIELDS)
        )
