"""From a request and the thread's state to a graph's input.

A client resends all its messages and state on every run, and the checkpoint is the truth: only what
differs from it is input. A thread is rewound by message id, never by count.
"""

import re
from itertools import pairwise
from typing import Any

from graphdock import wire
from graphdock.protocols.agui.contract import CARRIED_APART, Contract
from graphdock.protocols.agui.interrupts import TurnRefused
from graphdock.protocols.agui.messages import reasoning_id, to_graph, tool_calls_of
from graphdock.protocols.agui.request import ChatRequest
from graphdock.protocols.content import as_object, text_of, to_blocks, to_parts
from graphdock.wire import Json

_OVERWRITE = "__overwrite__"
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def edited_messages(request: ChatRequest, stored: list[Json]) -> list[Json]:
    """The request's user messages that the thread has with other content."""
    by_id = {message["id"]: message for message in stored if message["role"] == "user"}
    return [
        message
        for message in request.messages
        if message["role"] == "user"
        and (kept := by_id.get(message["id"]))
        and not is_same_content(message["content"], kept.get("content"))
    ]


def rewind_point(request: ChatRequest, stored: list[Json]) -> str | None:
    """The id of the user message that the request edits, or asks to have answered again."""
    if edited := edited_messages(request, stored):
        return str(edited[0]["id"])
    last = request.messages[-1]["id"] if request.messages and request.messages[-1]["role"] == "user" else None
    return last if any(m["id"] == last and m["role"] == "user" for m in stored[:-1]) else None


def misses_the_answer(request: ChatRequest, stored: list[Json]) -> bool:
    """Whether the thread ends on an answer that the client has not seen."""
    return stored[-1]["role"] == "assistant" and all(m["id"] != stored[-1]["id"] for m in request.messages)


def unstored_messages(request: ChatRequest, stored: list[Json]) -> list[Json]:
    """The request's messages that the thread lacks, as the client wrote them."""
    known = {name for message in stored for name in (message["id"], reasoning_id(message["id"]))}
    # A client makes up its own id for a tool result that it saw streamed.
    answered = {message.get("tool_call_id") for message in stored if message["role"] == "tool"}
    return [
        message
        for index, message in enumerate(request.messages)
        if message["id"] not in known
        and message["role"] not in ("developer", "activity")
        and not (message["role"] == "system" and index == 0)
        and not (message["role"] == "tool" and message["toolCallId"] in answered)
    ]


def replayed_messages(
    request: ChatRequest, point: str, before: list[Json], after: list[Json], stored: list[Json]
) -> list[Json]:
    """What to run on a fork that holds `before`: the messages up to `point`, and new ones of the user.

    `after` is the thread as `point` came in. What the graph put before `point` later, such as a summary, is left out.
    """
    missing = unstored_messages(request, before)
    end = next(index for index, message in enumerate(missing) if message["id"] == point) + 1
    known = {message["id"] for message in stored}
    later = {m["id"] for m in unstored_messages(request, after)} - {
        m["id"] for m in unstored_messages(request, stored)
    }
    return [item for item in missing[:end] if item["id"] not in later] + [
        item for item in missing[end:] if item["role"] == "user" and item["id"] not in known
    ]


def without_unanswered(messages: list[Json]) -> list[Json]:
    """`messages` without each user message that another follows directly."""
    superseded = {one["id"] for one, after in pairwise(messages) if one["role"] == after["role"] == "user"}
    return [message for message in messages if message["id"] not in superseded]


def message_input(messages: list[Json], stored: list[Json]) -> list[Json]:
    """`messages` for the graph, with a result for each tool call that the conversation moves on from.

    Providers refuse a history with an unanswered call, so one stopped tool would end the thread for good.
    """
    added = to_graph(messages)
    answered = {message.get("tool_call_id") for message in (*stored, *added)}
    caller = next((message for message in reversed(stored) if message["role"] != "tool"), {})
    completed: list[Json] = []
    for message in added:
        if message["type"] != "tool":
            completed += [
                _abandoned(call_id) for call_id, _, _ in tool_calls_of(caller) if call_id not in answered
            ]
            caller = message
        completed.append(message)
    return completed


def state_input(request: ChatRequest, values: Json, contract: Contract) -> Json:
    """The keys that the client changed."""
    forwarded = {
        _WORD_START.sub("_", key).lower(): value
        for key, value in request.forwarded.items()
        if key != "command"
    }
    offered = {**forwarded, **request.state}
    if not contract.takes("messages"):
        offered |= _json_message(request)
    changed = {}
    for key, value in offered.items():
        if key in CARRIED_APART or not contract.takes(key) or (key in values and is_same(value, values[key])):
            continue
        kept = values.get(key)
        if key in contract.reduced and kept and isinstance(kept, list) and isinstance(value, list):
            if kept[: len(value)] == value:
                continue  # an echo from before the last steps
            if value[: len(kept)] == kept:
                value = {_OVERWRITE: value}  # the reducer would add the stored items a second time
        changed[key] = value
    return changed


def overwrites(given: Json) -> bool:
    return any(_OVERWRITE in as_object(value) for value in given.values())


def state_input_at(fork: Json) -> Json:
    """The keys that came with the message that is answered again. The state before that message lacks them."""
    given = next((task["result"] for task in fork["tasks"] if task["name"] == "__start__"), None)
    return {key: value for key, value in as_object(wire.plain(given)).items() if key not in CARRIED_APART}


def frontend_input(request: ChatRequest, values: Json, contract: Contract) -> Json:
    """The front end's tools and context, under each key that the graph declares for them."""
    tools, context = request.tools, request.context
    offered = {
        "tools": tools,
        "ag-ui": {"tools": tools, "context": context},
        "copilotkit": {"actions": tools, "context": context},
    }
    if not tools and not _are_frontend_tools(values.get("tools") or []):
        del offered["tools"]  # the graph uses the key for something else
    declared = contract.inputs or ()
    return {key: value for key, value in offered.items() if key in declared and value != values.get(key)}


def _are_frontend_tools(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(tool, dict) and "description" in tool for tool in value)


def is_same(sent: Any, kept: Any) -> bool:
    # JavaScript turns 1.0 into 1, so numbers compare loosely; Python would also take true for 1.
    return bool(sent == kept) and isinstance(sent, bool) == isinstance(kept, bool)


def is_same_content(sent: str | list[Json], kept: Any) -> bool:
    if sent == kept or to_blocks(sent) == kept:
        return True
    parts = to_parts(kept or "")
    if isinstance(sent, str):  # some clients flatten parts to their text
        return sent == text_of(parts)
    return to_blocks(sent) == to_blocks(parts)


def _abandoned(call_id: str) -> Json:
    return {
        "type": "tool",
        "id": f"{call_id}:abandoned",
        "tool_call_id": call_id,
        "content": "The call did not complete.",
        "status": "error",
    }


def _json_message(request: ChatRequest) -> Json:
    if not request.messages or request.messages[-1]["role"] != "user":
        return {}
    try:
        value = wire.loads(text_of(request.messages[-1]["content"]))
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise TurnRefused(
            "This graph takes structured input. Send it as `state`, or as a message that is a JSON object.",
            "VALIDATION_ERROR",
        )
    return value
