"""A thread's log as the protocol's events.

An event's `seq` is the position of the entry that it came from, plus its place among that entry's events. Fed from
the start of an attempt, every connection therefore numbers alike, whatever it subscribes to.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from graphdock import wire
from graphdock.engine.parts import INTERRUPT
from graphdock.engine.snapshots import checkpoint_ids
from graphdock.events.positions import room
from graphdock.protocols.sdk.thread_log import answered_by
from graphdock.protocols.sdk.v2.blocks import Reply
from graphdock.records import Event, Run
from graphdock.wire import Json

Namespace = tuple[str, ...]

MODES = (
    "values",
    "updates",
    "messages-tuple",
    "blocks",
    "tools",
    "custom",
    "dispatch",
    "tasks",
    "checkpoint_ids",
    "lifecycle",
)
"""What a run records in order to fill every channel. `blocks` has the graph's stream transformers run."""

_QUOTED_INTERRUPT = f'"{INTERRUPT}"'.encode()


class Item(NamedTuple):
    method: str
    namespace: Namespace
    data: Any
    node: str | None = None

    @property
    def channel(self) -> str:
        if self.method == "custom" and "name" in self.data:
            return f"custom:{self.data['name']}"
        return self.method.partition(".")[0]


class Numbered(NamedTuple):
    seq: int
    source: Event
    item: Item

    def encode(self) -> bytes:
        method, namespace, data, node = self.item
        params = {"namespace": namespace, "timestamp": self.source.at, "data": data}
        if node:
            params["node"] = node
        # The JavaScript SDK reads the run of a lifecycle event from an id of this form.
        event_id = f"synth:{self.source.run_id}:{self.seq}" if method == "lifecycle" else str(self.seq)
        return wire.dumps(
            {"type": "event", "event_id": event_id, "seq": self.seq, "method": method, "params": params}
        )


class Translator:
    def __init__(self) -> None:
        self._attempt = _Attempt(None)
        self._waiting: list[Item] = []

    def feed(self, run: Run | None, events: list[Event]) -> Iterator[Numbered]:
        for event in events:
            if event.mode == "metadata":
                self._attempt, self._waiting = _Attempt(run), []
            items = [*self._waiting, *self._attempt.items(event)]
            # What finds no room goes with the next entry. Nothing follows an `end` closely.
            fits = len(items) if event.mode == "end" else room(event.data)
            self._waiting = items[fits:]
            for seq, item in enumerate(items[:fits], event.position):
                yield Numbered(seq, event, item)
            if event.mode == "end":
                self._attempt = _Attempt(None)


class _Attempt:
    def __init__(self, run: Run | None) -> None:
        self._run = run
        self._name = {"graph_name": run.graph_id} if run else {}
        self._replies: dict[tuple[Namespace, str], Reply] = {}
        self._subgraphs: dict[Namespace, Json] = {}
        self._checkpointed: set[Namespace] = set()
        self._held: dict[Namespace, Item] = {}
        self._error: str | None = None

    def items(self, event: Event) -> Iterator[Item]:
        mode, namespace, data = event.mode, event.namespace, event.data
        if mode in ("checkpoint_ids", "checkpoints"):
            self._checkpointed.add(namespace)
            ids = checkpoint_ids(wire.loads(data)) if mode == "checkpoints" else wire.Encoded(data)
            yield Item("checkpoints", namespace, ids)
        if self._held:
            for path in [path for path in self._held if path[: len(namespace)] == namespace]:
                yield self._held.pop(path)
        match mode:
            case "messages":
                yield from self._message(namespace, *wire.loads(data))
            case "blocks":
                yield self._block(namespace, *wire.loads(data))
            case "values":
                yield from self._values(namespace, data)
            case "updates":
                yield from _updates(namespace, wire.loads(data))
            case "tools" | "tasks":
                yield Item(mode, namespace, wire.Encoded(data))
            case "custom":
                yield Item(mode, namespace, _custom(wire.loads(data)))
            case "dispatch":
                sent = wire.loads(data)
                yield Item("custom", namespace, {"name": sent["name"], "payload": sent["data"]})
            case "lifecycle":
                yield self._subgraph(namespace, wire.loads(data))
            case "metadata":
                yield Item("lifecycle", (), {"event": "running", **self._name})
                if answered := answered_by(self._run):
                    yield Item("input.answered", (), {"interrupt_ids": answered})
            case "error":
                self._error = _describe(wire.loads(data))
            case "end":
                yield from self._end(wire.loads(data))
            case "state_update":
                state = wire.loads(data)["state"]
                yield Item("checkpoints", (), checkpoint_ids(state))
                yield Item("values", (), state["values"])

    def _message(self, namespace: Namespace, message: Any, metadata: Json) -> Iterator[Item]:
        kind = message.get("type") if isinstance(message, dict) else None
        if kind not in ("AIMessageChunk", "ai"):
            return
        key, events = (namespace, str(message["id"])), []
        if (reply := self._replies.get(key)) is None:
            reply = self._replies[key] = Reply(key[1], metadata.get("langgraph_node"))
            events.append(reply.start(message))
        events += reply.add(message)
        if kind == "ai" or message.get("chunk_position") == "last":
            events += self._replies.pop(key).finish()
        for data in events:
            yield Item("messages", namespace, data, reply.node)

    def _block(self, namespace: Namespace, event: Json, message_id: str, node: str | None) -> Item:
        """A piece of a reply that came through stream transformers, and so has the protocol's form already."""
        reply = self._replies.setdefault((namespace, message_id), Reply(message_id, node))
        if event["event"] in ("message-finish", "error"):
            del self._replies[namespace, message_id]
        return Item("messages", namespace, event | reply.keys, node)

    def _finish_replies(self, namespace: Namespace, error: str | None = None) -> Iterator[Item]:
        for key in [key for key in self._replies if key[0][: len(namespace)] == namespace]:
            reply = self._replies.pop(key)
            for data in [reply.fail(error)] if error else reply.finish():
                yield Item("messages", key[0], data, reply.node)

    def _values(self, namespace: Namespace, data: bytes) -> Iterator[Item]:
        if _QUOTED_INTERRUPT in data and isinstance(values := wire.loads(data), dict) and INTERRUPT in values:
            del values[INTERRUPT]
            if values:
                yield Item("values", namespace, values)
            return
        yield from self._finish_replies(namespace)
        item = Item("values", namespace, wire.Encoded(data))
        # LangGraph reports a step's values and then its checkpoint. Clients pair them the other way round.
        if namespace in self._checkpointed:
            self._held[namespace] = item
        else:
            yield item

    def _subgraph(self, namespace: Namespace, change: Json) -> Item:
        data = {"event": change["event"], "graph_name": change["graph_name"]}
        if change["event"] != "started":
            self._subgraphs.pop(namespace, None)
        else:
            self._subgraphs[namespace] = data
            if "tool_call_id" in change:
                data = data | {"cause": {"type": "toolCall", "tool_call_id": change["tool_call_id"]}}
        if "error" in change:
            data["error"] = _describe(change["error"])
        return Item("lifecycle", namespace, data)

    def _end(self, end: Json) -> Iterator[Item]:
        yield from self._finish_replies((), self._error)
        if end["status"] in ("error", "timeout"):
            phase = {"event": "failed", "error": self._error or end["status"]}
        else:
            phase = {"event": "interrupted" if end["paused"] or end["status"] != "success" else "completed"}
        for namespace, started in reversed(self._subgraphs.items()):
            yield Item("lifecycle", namespace, started | phase)
        for interrupt in end["interrupts"]:
            # The JavaScript SDK reads `payload`, and the Python SDK `value`.
            value = interrupt["value"]
            yield Item(
                "input.requested", (), {"interrupt_id": interrupt["id"], "payload": value, "value": value}
            )
        yield Item("lifecycle", (), phase | self._name)


def _updates(namespace: Namespace, updates: Any) -> Iterator[Item]:
    for node, values in updates.items() if isinstance(updates, dict) else ():
        if node not in (INTERRUPT, "__metadata__"):
            yield Item("updates", namespace, {"node": node, "values": {} if values is None else values}, node)


def _custom(written: Any) -> Json:
    is_named = isinstance(written, dict) and written.keys() == {"name", "payload"}
    return written if is_named and isinstance(written["name"], str) else {"payload": written}


def _describe(error: Json) -> str:
    return f"{error['error']}: {error['message']}"
