"""Assistants as tools, and their runs as tool results."""

import hashlib
import re
from collections.abc import Sequence

from graphdock import wire
from graphdock.project.inputs import GraphInput
from graphdock.protocols.answers import answer_of
from graphdock.records import Assistant, Result
from graphdock.wire import Json

_LONGEST = 64
_TAIL = 8
_NAMELESS = "assistant"
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]+")
_WORD = re.compile(r"[A-Za-z0-9]+")


def named(assistants: Sequence[Assistant]) -> dict[str, Assistant]:
    """By tool name, in the order given. Of those that share a name, the first keeps it."""
    plain = [_UNSAFE.sub("_", each.name).strip("_")[:_LONGEST] or _NAMELESS for each in assistants]
    keepers = dict(zip(reversed(plain), reversed(assistants), strict=True))
    tools: dict[str, Assistant] = {}
    for name, assistant in zip(plain, assistants, strict=True):
        if keepers[name] is not assistant:
            stem, own = name[: _LONGEST - _TAIL - 1], assistant.assistant_id
            name = f"{stem}_{''.join(_WORD.findall(own))[-_TAIL:]}"
            if name in keepers or name in tools:
                name = f"{stem}_{hashlib.sha256(own.encode()).hexdigest()[:_TAIL]}"
        tools[name] = assistant
    return tools


def clues(name: str) -> list[list[str]]:
    """Words that an assistant's name holds, in this order, if `name` is its own tool name, or that with a tail.

    Naming only the assistants that have them gives `name` to the same one as naming all does.
    """
    stems = [name, name.rpartition("_")[0]] if "_" in name else [name]
    return [[] if stem == _NAMELESS else _WORD.findall(stem) for stem in stems]


def describe(name: str, assistant: Assistant, takes: GraphInput) -> Json:
    return {
        "name": name,
        "title": assistant.name,
        "description": assistant.description or f"Runs the agent {assistant.name}.",
        "inputSchema": takes.encoded,
    }


def to_result(result: Result) -> Json:
    if result.error:
        return failed(f"{result.error['error']}: {result.error['message']}")
    if interrupts := result.pending_interrupts():
        asked = "\n".join(wire.dumps(interrupt["value"]).decode() for interrupt in interrupts)
        return failed(f"The agent stopped to ask for input, which a tool call cannot give:\n{asked}")
    if result.ending == "paused":
        return failed("The agent stopped at a breakpoint, which a tool call cannot pass.")
    if result.ending == "cancelled":
        return failed("The run was cancelled.")
    if isinstance(answer := answer_of(result.values), str):
        return _text(answer)
    return _text(wire.dumps(answer).decode()) | {"structuredContent": answer}


def failed(reason: str) -> Json:
    return _text(reason) | {"isError": True}


def _text(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": False}
