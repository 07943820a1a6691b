"""Output guards on one attempt of a run.

All that a client can read of a run comes from its events, its checkpoints or its error. The screen stands
before each of them, so a rejected text is never stored, and no reader needs to know about guards.
Events wait for the end of their step: only then is a text that came in pieces whole.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks

from graphdock import wire
from graphdock.errors import GraphdockError
from graphdock.project.guards.checks import Check, enforce
from graphdock.project.guards.texts import Text, texts_in
from graphdock.wire import Json

Emit = Callable[[str, tuple[str, ...], bytes], None]

_SOURCE_CHARACTERS = 100_000
_GRAPH_MADE = ("input", "result", "error", "interrupts", "values", "tasks", "payload")


class Screen:
    def __init__(self, checks: Sequence[Check], emit: Emit) -> None:
        self.failure: GraphdockError | None = None
        """The first rejection. After it, no new text passes."""
        self._checks = checks
        self._emit = emit
        self._held: list[tuple[str, tuple[str, ...], bytes]] = []
        self._passed: dict[tuple[str, bool], None] = {}
        self._answer_keys: Collection[str] = ()
        self._one_at_a_time = asyncio.Lock()

    def begin(self, answer_keys: Collection[str], known: Any) -> None:
        """`answer_keys` hold the answer of a graph without messages. `known` is not the run's own output."""
        self._answer_keys = answer_keys
        for text in texts_in(wire.plain(known)):
            self._passed[_key(text)] = None
            if answer_keys:
                self._passed[text.value, True] = None

    def hold(self, mode: str, namespace: tuple[str, ...], data: bytes) -> None:
        self._held.append((mode, namespace, data))

    async def release(self, values: Iterable[tuple[str, Any]]) -> None:
        """Check the held events and the state that they led to, then let the events go."""
        held, self._held = self._held, []
        await self._check([*_texts_of_events(held), *self._texts_of_state(values)])
        if self.failure:
            raise self.failure
        for event in held:
            self._emit(*event)

    async def check_state(self, values: Iterable[tuple[str, Any]]) -> None:
        """Raise unless these channels' values or writes may be stored."""
        await self._check(self._texts_of_state(values))

    async def check_error(self, message: str) -> None:
        """An error may quote an answer that was never stored, so it counts as one."""
        await self._check([Text(message, "assistant")])

    def _texts_of_state(self, values: Iterable[tuple[str, Any]]) -> Iterator[Text]:
        for key, value in values:
            is_answer = key in self._answer_keys or key == "__error__"
            yield from texts_in(wire.plain(value), "assistant" if is_answer else "")

    async def _check(self, texts: Iterable[Text]) -> None:
        new = [text for text in texts if _key(text) not in self._passed]
        if not new:
            return
        # A text arrives as tokens, as a write and in a checkpoint. Taking turns has it judged once.
        async with self._one_at_a_time:
            if not (new := [text for text in new if _key(text) not in self._passed]):
                return
            if self.failure is None:
                try:
                    await enforce(self._checks, new, "assistant", self._sources(new))
                except GraphdockError as error:
                    self.failure = error
            if self.failure:
                raise self.failure
            self._passed |= dict.fromkeys(map(_key, new))

    def _sources(self, new: list[Text]) -> Iterator[str]:
        """What the agent was told, newest first."""
        room = _SOURCE_CHARACTERS
        for value, is_answer in reversed([*self._passed, *map(_key, new)]):
            if room > 0 and not is_answer:
                yield value[:room]
                room -= len(value)


def _key(text: Text) -> tuple[str, bool]:
    return text.value, text.speaker == "assistant"


def _texts_of_events(events: list[tuple[str, tuple[str, ...], bytes]]) -> Iterator[Text]:
    chunks: defaultdict[Any, list[Json]] = defaultdict(list)
    pieces: defaultdict[Any, list[str]] = defaultdict(list)
    for mode, namespace, data in events:
        payload, stream = _graph_made(mode, wire.loads(data))
        if (
            isinstance(payload, dict)
            and payload.get("type") == "AIMessageChunk"
            and mode in ("messages", "events", "blocks")
        ):
            chunks[mode, stream or payload["id"]].append(payload)
            continue
        texts = list(texts_in(payload))
        yield from texts
        if mode in ("custom", "dispatch") or stream:
            for place, text in enumerate(texts):
                pieces[mode, namespace, stream, place].append(text.value)
    for parts in chunks.values():
        first, *rest = (AIMessageChunk(**part) for part in parts)
        yield from texts_in(wire.plain(add_ai_message_chunks(first, *rest)))
    for joined in pieces.values():
        yield Text("".join(joined), "")


def _graph_made(mode: str, payload: Any) -> tuple[Any, str | None]:
    """An event without its envelope, and the name of the stream if it is one piece of several."""
    if mode == "messages":
        return payload[0], None
    if mode == "blocks":
        return _as_message(payload[0], payload[1]), None
    if mode == "events":
        data = payload.get("data")
        is_piece = isinstance(data, dict) and "chunk" in data
        return (data["chunk"], payload["run_id"]) if is_piece else (data, None)
    if mode == "dispatch":
        data = payload["data"]
        if payload["name"].endswith("manually_emit_message") and isinstance(data, dict):
            return [data, {"role": "assistant", "content": data.get("message")}], None
        return data, payload["name"]
    if mode == "tools":
        return {**payload, "event": None, "tool_name": None}, payload.get(
            "tool_call_id"
        ) if "delta" in payload else None
    if mode in ("tasks", "checkpoints", "checkpoint_ids", "debug", "lifecycle"):
        return _without_bookkeeping(payload), None
    return payload, None


def _as_message(event: Json, message_id: str) -> Any:
    """A content block as a message, or a delta as a chunk that adds up with the others of its block."""
    if "delta" not in event:
        return {"type": "ai", "content": [event.get("content") or event.get("message")]}
    kind = event["delta"]["type"].removesuffix("-delta")
    if not all(isinstance(piece, str) for piece in event["delta"].values()):
        return event["delta"]
    block = event["delta"] | {"type": kind, "index": f"lc_{kind}_{event['index']}"}
    return {"type": "AIMessageChunk", "id": message_id, "content": [block]}


def _without_bookkeeping(record: Json) -> Json:
    """Of a task or a checkpoint, what is neither an id, a node's name nor the client's own config."""
    kept = {key: record[key] for key in _GRAPH_MADE if key in record}
    if "payload" in kept:
        return _without_bookkeeping(kept["payload"])
    return kept | {"tasks": [_without_bookkeeping(task) for task in kept.get("tasks", ())]}
