"""Turns a graph's stream into events. A part holds live objects, so it is encoded the moment it arrives."""

import asyncio
import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.config import get_stream_writer

from graphdock import wire
from graphdock.engine.lifecycle import Lifecycle
from graphdock.engine.pacing import is_part
from graphdock.engine.snapshots import checkpoint_event, checkpoint_ids
from graphdock.records import RunSpec

Emit = Callable[[str, tuple[str, ...], bytes], None]

INTERRUPT = "__interrupt__"
NOTHING: Any = object()
_ROOT: Any = ((),)
_OURS = ("events", "dispatch", "lifecycle", "checkpoint_ids", "blocks")
_NO_WRITER = (RuntimeError, KeyError)


class Dispatched(NamedTuple):
    namespace: tuple[str, ...]
    data: bytes


class Parts:
    """Records the modes that a run asked for, and notes what settling it needs."""

    def __init__(self, spec: RunSpec, emit: Emit, hide: Callable[[str], str]) -> None:
        """`hide` takes the run's secrets out of the text of an error."""
        self._hide = hide
        self.recorded = {"messages" if mode == "messages-tuple" else mode for mode in spec.stream_mode}
        self._lifecycle = Lifecycle() if "lifecycle" in self.recorded else None
        needed = {"values", "updates", "tasks"} if self._lifecycle else {"values", "updates"}
        if "dispatch" in self.recorded:
            needed.add("custom")
        if "checkpoint_ids" in self.recorded:
            needed.add("checkpoints")
        self.modes = [mode for mode in self.recorded | needed if mode not in _OURS]
        """What to ask LangGraph for."""
        self.subgraphs = spec.subgraphs or self._lifecycle is not None
        self.values: Any = NOTHING
        """The root graph's latest output."""
        self.paused = False
        self._records_subgraphs = spec.subgraphs
        self._emit = emit
        self._metadata: tuple[Any, Any] = (None, None)

    def take(self, part: Any) -> str:
        """Return its mode."""
        namespace, mode, payload = part if self.subgraphs else _ROOT + part
        if type(payload) is Dispatched:
            self._emit("dispatch", *payload)
            return "dispatch"
        if self._lifecycle:
            for path, change in self._lifecycle.changes(namespace, payload) if mode == "tasks" else ():
                self._emit("lifecycle", path, wire.dumps(self._discreet(change)))
            if namespace and not self._records_subgraphs:
                return str(mode)
        if mode == "messages":
            # Every token of a reply comes with the same metadata, which is several times its size.
            message, metadata = payload
            if metadata is not self._metadata[0]:
                self._metadata = (metadata, wire.Encoded(wire.dumps(metadata)))
            payload = (message, self._metadata[1])
        elif mode == "values" and not namespace:
            self.values = payload
        elif mode == "updates":
            self.paused |= isinstance(payload, dict) and INTERRUPT in payload
        elif mode == "checkpoints":
            payload = checkpoint_event(payload)
            if "checkpoint_ids" in self.recorded:
                self._emit("checkpoint_ids", namespace, wire.dumps(checkpoint_ids(payload)))
        elif mode == "debug" and payload["type"] == "checkpoint":
            payload = payload | {"payload": checkpoint_event(payload["payload"])}
        elif mode == "debug":
            payload = payload | {"payload": self._discreet(payload["payload"])}
        elif mode == "tasks":
            payload = self._discreet(payload)
        elif mode == "tools" and payload.get("event") == "tool-error":
            payload = payload | {"message": self._hide(payload["message"])}
        if mode in self.recorded:
            self._emit(mode, namespace, wire.dumps(payload))
        return str(mode)

    def hand_over(self) -> "Parts":
        """Stop recording LangGraph's own modes. The result records them, and notes nothing that is used."""
        other = copy.copy(self)
        other.recorded, other._lifecycle = self.recorded.difference(_OURS), None
        self.recorded = self.recorded.intersection(_OURS)
        return other

    def take_event(self, event: dict[str, Any]) -> str:
        """An item of `astream_events`."""
        if is_part(event):
            return self.take(event["data"]["chunk"])
        if event["event"].endswith("_error"):
            event = event | {"data": self._discreet(event["data"])}
        self._emit("events", (), wire.dumps(event))
        return "events"

    def _discreet(self, payload: dict[str, Any]) -> dict[str, Any]:
        if payload.get("error") is None:
            return payload
        error = wire.plain(payload["error"])
        if isinstance(error, dict):
            return payload | {"error": error | {"message": self._hide(error["message"])}}
        return payload | {"error": self._hide(error)}


class Dispatches(BaseCallbackHandler):
    """Hands on `dispatch_custom_event`, which is in no stream mode.

    It goes through the root graph's stream writer, the only way to keep its place among a node's other parts. A
    subgraph's writer would show it to the node that reads that subgraph's stream.
    """

    run_inline = True
    ignore_llm = ignore_agent = ignore_retriever = ignore_chat_model = ignore_retry = True

    def __init__(self, loop: asyncio.AbstractEventLoop, emit: Emit) -> None:
        self._loop = loop
        self._emit = emit
        self._write: Callable[[Any], None] | None = None

    @property
    def ignore_chain(self) -> bool:
        return self._write is not None

    def on_chain_start(self, *_: Any, **__: Any) -> None:
        # A subgraph starts inside a node of the root graph, so the first writer that is met is the root's.
        with suppress(*_NO_WRITER):
            self._write = self._write or get_stream_writer()

    def on_custom_event(
        self, name: str, data: Any, *, metadata: dict[str, Any] | None = None, **_: Any
    ) -> None:
        path = (metadata or {}).get("langgraph_checkpoint_ns", "")
        event = Dispatched(tuple(path.split("|")[:-1]), wire.dumps({"name": name, "data": data}))
        try:
            (self._write or get_stream_writer())(event)
        except _NO_WRITER:  # a thread that a node started by itself has a config to pass, but no writer
            self._loop.call_soon_threadsafe(self._emit, "dispatch", *event)
