"""A model's reply, from LangChain's chunks to the protocol's content blocks. Every block that starts is finished."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_usage

from graphdock import wire
from graphdock.wire import Json

_GROWING = {
    "text": ("text", "text-delta"),
    "reasoning": ("reasoning", "reasoning-delta"),
    "tool_call_chunk": ("args", "tool-call-delta"),
    "server_tool_call_chunk": ("args", "tool-call-delta"),
}
"""For each kind of block that comes in pieces: the field that grows, and the name of its delta."""


@dataclass(slots=True)
class _Block:
    index: int
    fields: Json
    pieces: list[str] = field(default_factory=list)

    def whole(self) -> Json:
        kind = self.fields["type"]
        if kind not in _GROWING:
            return self.fields
        name, text = _GROWING[kind][0], "".join(self.pieces)
        if name != "args":
            return self.fields | {name: text}
        if (arguments := _parsed(text or "{}")) is None:
            return self.fields | {
                "type": "invalid_tool_call",
                "args": text,
                "error": "The arguments are not a JSON object.",
            }
        return self.fields | {"type": kind.removesuffix("_chunk"), "args": arguments}

    def awaits_arguments(self) -> bool:
        return self.fields["type"].endswith("call_chunk") and _parsed("".join(self.pieces)) is None


class Reply:
    def __init__(self, message_id: str, node: str | None) -> None:
        self.node = node
        # Each SDK tells parallel replies apart by a key of its own.
        self.keys = {"message_id": message_id, "run_id": message_id.removeprefix("lc_run--")}
        self._open: dict[Any, _Block] = {}
        self._count = 0
        self._usage: Any = None
        self._metadata: Json = {}

    def start(self, message: Json) -> Json:
        said = message.get("response_metadata") or {}
        known = {
            "provider": said.get("model_provider"),
            "model": said.get("model_name"),
            "langgraph_node": self.node,
        }
        metadata = {name: value for name, value in known.items() if value}
        return self._event("message-start", role="ai", id=self.keys["message_id"], metadata=metadata)

    def add(self, message: Json) -> Iterator[Json]:
        """`message` is a chunk, or the whole reply."""
        if usage := message.get("usage_metadata"):
            self._usage = add_usage(self._usage, usage)
        self._metadata |= message.get("response_metadata") or {}
        for given in _blocks_of(message):
            kind, place = given["type"], given.pop("index", None)
            grows, delta = _GROWING.get(kind, ("", ""))
            piece = given.pop(grows, None)
            # Without an index, only text goes on from one chunk to the next.
            key = (kind, place) if place is not None or grows in ("text", "reasoning") else self._count
            if block := self._open.get(key):
                _merge(block.fields, given)
            else:
                # A model may send the arguments of two calls in turn, so a call stays open until they parse.
                yield from self._close([key for key, old in self._open.items() if not old.awaits_arguments()])
                block = self._open[key] = _Block(self._count, given)
                self._count += 1
                content = given | ({grows: ""} if grows else {})
                yield self._event("content-block-start", index=block.index, content=content)
            if piece:
                block.pieces.append(piece)
                yield self._event(
                    "content-block-delta", index=block.index, delta={"type": delta, grows: piece}
                )

    def finish(self) -> Iterator[Json]:
        yield from self._close(list(self._open))
        reason = self._metadata.get("finish_reason") or self._metadata.get("stop_reason")
        known = {"usage": self._usage, "metadata": self._metadata, "reason": reason}
        yield self._event("message-finish", **{name: value for name, value in known.items() if value})

    def fail(self, message: str) -> Json:
        return self._event("error", message=message)

    def _close(self, keys: list[Any]) -> Iterator[Json]:
        for block in map(self._open.pop, keys):
            yield self._event("content-block-finish", index=block.index, content=block.whole())

    def _event(self, event: str, **fields: Any) -> Json:
        return {"event": event, **fields, **self.keys}


def _blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    extras = ("tool_call_chunks", "tool_calls", "additional_kwargs")
    if isinstance(content, str) and not any(map(message.get, extras)):
        return [{"type": "text", "text": content}] if content else []
    if message["type"] == "AIMessageChunk":
        # On a last chunk LangChain would give the calls that it can parse, in place of their pieces.
        return [dict(block) for block in AIMessageChunk(**message | {"chunk_position": None}).content_blocks]
    blocks = [*AIMessage(**message).content_blocks, *(message.get("invalid_tool_calls") or ())]
    return [{**block, "index": place} for place, block in enumerate(blocks)]


def _merge(fields: Json, more: Json) -> None:
    for name, value in more.items():
        if isinstance(value, list) and isinstance(fields.get(name), list):
            fields[name] = [*fields[name], *value]
        elif isinstance(value, dict) and isinstance(fields.get(name), dict):
            fields[name] = fields[name] | value
        elif value:
            fields[name] = value


def _parsed(arguments: str) -> Json | None:
    try:
        value = wire.loads(arguments)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
