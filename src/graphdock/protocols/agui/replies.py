"""Models' messages as text, reasoning and tool call events.

Whatever is opened is closed once, and nothing is sent for an id that is not open. A tool call is
sent at most once on a thread, because clients append to the arguments that they hold.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from graphdock.protocols.agui.messages import reasoning_id, tool_calls_of, tool_result_of
from graphdock.protocols.content import reasoning_of, text_of
from graphdock.wire import Json

_GENERATED_ID = "lc_run"
_USAGE = {"input_tokens": "inputTokens", "output_tokens": "outputTokens", "total_tokens": "totalTokens"}


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    waiting: str = ""
    """Arguments that came before the id and the name."""
    open: bool = False
    done: bool = False


@dataclass(slots=True)
class _Reply:
    id: str
    metadata: Json
    shows_text: bool
    shows_calls: bool
    span: str = ""
    """`text` or `reasoning`, whichever is open."""
    blank: bool = True
    signature: str = ""
    calls: dict[Any, _Call] = field(default_factory=dict)


class Replies:
    def __init__(self, out: list[Json], known_calls: Iterable[str]) -> None:
        self._out = out
        self._open: dict[str, _Reply] = {}
        self._sent_calls = set(known_calls)
        self._hidden_calls: set[str] = set()
        self._usage: dict[tuple[Any, Any], Counter[str]] = {}

    def add(self, message: Json, metadata: Json) -> None:
        """Take one part of LangGraph's `messages` stream."""
        kind = message.get("type")
        if kind == "AIMessageChunk":
            reply = self._open.get(message["id"]) or self._begin(message["id"], metadata)
            self._add_content(reply, message)
            for fragment in message.get("tool_call_chunks") or ():
                self._add_fragment(reply, fragment)
            if message.get("chunk_position") == "last":
                self._close(reply)
        elif kind == "ai":
            reply = self._open.get(message["id"]) or self._begin(message["id"], metadata)
            # A message that a node built often repeats what a model has streamed under another id.
            if "ls_model_type" in metadata:
                self._add_content(reply, message)
            for call_id, name, arguments in tool_calls_of(message):
                self._add_fragment(reply, {"id": call_id, "name": name, "args": arguments})
            self._close(reply)
        elif kind == "tool":
            self._add_result(message)

    def say(self, message_id: str, text: str) -> None:
        """Send a whole text message that is not in the graph's state."""
        reply = self._open.get(message_id) or self._begin(message_id, {})
        self._add_content(reply, {"content": text})
        self._close(reply)

    def call(self, call_id: str, name: str, arguments: str) -> None:
        """Send a whole tool call that no message carries."""
        if call_id not in self._sent_calls:
            self._sent_calls.add(call_id)
            self._out.append({"type": "TOOL_CALL_START", "toolCallId": call_id, "toolCallName": name})
            self._delta("TOOL_CALL_ARGS", "toolCallId", call_id, arguments)
            self._out.append({"type": "TOOL_CALL_END", "toolCallId": call_id})

    def close(self, task_id: str = "") -> None:
        """Close what one task left open, or everything."""
        for reply in list(self._open.values()):
            if task_id in _task_of(reply.metadata):
                self._close(reply)

    def usage(self) -> list[Json]:
        return [
            {**{key: name for key, name in (("provider", provider), ("model", model)) if name}, **counts}
            for (provider, model), counts in self._usage.items()
        ]

    def _begin(self, message_id: str, metadata: Json) -> _Reply:
        if message_id.startswith(_GENERATED_ID):
            # Some providers name a message in an empty first chunk only. LangChain makes up an id for
            # the other chunks, and stores the provider's.
            for key, reply in self._open.items():
                if reply.blank and not key.startswith(_GENERATED_ID) and reply.metadata == metadata:
                    self._open[message_id] = self._open.pop(key)
                    return reply
        reply = self._open[message_id] = _Reply(
            message_id,
            metadata,
            shows_text=_setting(metadata, "emit-messages") is not False,
            shows_calls=_setting(metadata, "emit-tool-calls") is not False,
        )
        return reply

    def _add_content(self, reply: _Reply, message: Json) -> None:
        if usage := message.get("usage_metadata"):
            model = (reply.metadata.get("ls_provider"), reply.metadata.get("ls_model_name"))
            counts = {name: usage.get(key) or 0 for key, name in _USAGE.items()}
            self._usage.setdefault(model, Counter()).update(counts)
        if not reply.shows_text:
            return
        text = message["content"]
        if type(text) is not str or message.get("additional_kwargs"):
            thought, signature = reasoning_of(message)
            if thought:
                self._enter(reply, "reasoning")
                self._delta("REASONING_MESSAGE_CONTENT", "messageId", reasoning_id(reply.id), thought)
            reply.signature += signature
            text = text_of(text)
        if text:
            if reply.span != "text":
                self._enter(reply, "text")
            self._delta("TEXT_MESSAGE_CONTENT", "messageId", reply.id, text)

    def _enter(self, reply: _Reply, span: str) -> None:
        if span == reply.span:
            return
        out, thought = self._out, {"messageId": reasoning_id(reply.id)}
        if reply.span == "text":
            out.append({"type": "TEXT_MESSAGE_END", "messageId": reply.id})
        elif reply.span == "reasoning":
            out.append({"type": "REASONING_MESSAGE_END", **thought})
            if reply.signature:
                signed = {
                    "subtype": "message",
                    "entityId": thought["messageId"],
                    "encryptedValue": reply.signature,
                }
                out.append({"type": "REASONING_ENCRYPTED_VALUE", **signed})
            out.append({"type": "REASONING_END", **thought})
        if span == "text":
            out.append({"type": "TEXT_MESSAGE_START", "messageId": reply.id, "role": "assistant"})
        elif span == "reasoning":
            out.append({"type": "REASONING_START", **thought})
            out.append({"type": "REASONING_MESSAGE_START", **thought, "role": "reasoning"})
        reply.span, reply.blank = span, False

    def _add_fragment(self, reply: _Reply, fragment: Json) -> None:
        call_id, index = fragment.get("id"), fragment.get("index")
        slot = index if index is not None else call_id or next(reversed(reply.calls), None)
        call = reply.calls.get(slot)
        if call is None or (call_id and call.id and call_id != call.id):  # some providers number every call 0
            if call is not None:
                self._end_call(call)
            call = reply.calls[slot] = _Call()
        call.id, call.name = call.id or call_id or "", call.name or fragment.get("name") or ""
        call.waiting += fragment.get("args") or ""
        if not call.open and not call.done and call.id and call.name:
            self._start_call(reply, call)
        if call.open:
            self._delta("TOOL_CALL_ARGS", "toolCallId", call.id, call.waiting)
            call.waiting = ""

    def _start_call(self, reply: _Reply, call: _Call) -> None:
        shown = _setting(reply.metadata, "emit-tool-calls")
        named = [shown] if isinstance(shown, str) else shown if isinstance(shown, list) else [call.name]
        if call.id in self._sent_calls:
            call.done = True
            return
        self._sent_calls.add(call.id)
        if not reply.shows_calls or call.name not in named:
            self._hidden_calls.add(call.id)
            call.done = True
            return
        self._enter(reply, "")
        predicted = reply.metadata.get("predict_state") or _setting(reply.metadata, "emit-intermediate-state")
        if isinstance(predicted, list) and any(
            isinstance(p, dict) and p.get("tool") == call.name for p in predicted
        ):
            self._out.append({"type": "CUSTOM", "name": "PredictState", "value": predicted})
        self._out.append(
            {
                "type": "TOOL_CALL_START",
                "toolCallId": call.id,
                "toolCallName": call.name,
                "parentMessageId": reply.id,
            }
        )
        call.open, reply.blank = True, False

    def _end_call(self, call: _Call) -> None:
        if call.open:
            self._out.append({"type": "TOOL_CALL_END", "toolCallId": call.id})
        call.open, call.done = False, True

    def _add_result(self, message: Json) -> None:
        call_id = message["tool_call_id"]
        if call_id in self._hidden_calls:
            return
        for reply in self._open.values():
            for call in reply.calls.values():
                if call.id == call_id:
                    self._end_call(call)
        self.call(call_id, message.get("name") or "tool", "{}")
        result = {"messageId": message["id"], "toolCallId": call_id, "content": tool_result_of(message)}
        self._out.append({"type": "TOOL_CALL_RESULT", **result, "role": "tool"})

    def _close(self, reply: _Reply) -> None:
        self._enter(reply, "")
        for call in reply.calls.values():
            self._end_call(call)
        for key in [key for key, other in self._open.items() if other is reply]:
            del self._open[key]

    def _delta(self, kind: str, key: str, name: str, text: str) -> None:
        """Pieces that are sent together become one event."""
        out = self._out
        if out and (last := out[-1])["type"] == kind and last[key] == name:
            last["delta"] += text
        elif text:
            out.append({"type": kind, key: name, "delta": text})


def _setting(metadata: Json, name: str) -> Any:
    return metadata.get(name, metadata.get(f"copilotkit:{name}"))


def _task_of(metadata: Json) -> str:
    return str(metadata.get("langgraph_checkpoint_ns", ""))
