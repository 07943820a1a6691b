"""Messages, between a graph's state and an AG-UI client. Ids are kept both ways."""

from collections.abc import Iterator
from typing import Any

from graphdock import wire
from graphdock.protocols.content import as_object, objects_in, reasoning_of, text_of, to_blocks, to_parts
from graphdock.wire import Json

_ROLES = {
    **dict.fromkeys(("human", "user", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "ToolMessageChunk"), "tool"),
}


def reasoning_id(message_id: str) -> str:
    return f"{message_id}:reasoning"


def stored_messages(values: Any) -> list[Json]:
    """The messages in a graph's state, each with an `id` and with its AG-UI `role`.

    A state without `add_messages` may also hold role dictionaries, pairs and bare strings.
    """
    items = values.get("messages") if isinstance(values, dict) else None
    found = []
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if isinstance(item, str):
            item = {"role": "user", "content": item}
        elif isinstance(item, list) and len(item) == 2:
            item = {"role": item[0], "content": item[1]}
        if isinstance(item, dict) and (role := _ROLES.get(str(item.get("role") or item.get("type")))):
            found.append({**item, "role": role, "id": str(item.get("id") or f"message-{index}")})
    return found


def tool_calls_of(message: Json) -> Iterator[tuple[str, str, str]]:
    """The id, name and JSON arguments of each call, the malformed ones too."""
    for call in objects_in(message.get("tool_calls")) + objects_in(message.get("invalid_tool_calls")):
        function = as_object(call.get("function")) or {
            "name": call.get("name"),
            "arguments": call.get("args"),
        }
        arguments = function.get("arguments")
        if call.get("id"):
            encoded = arguments if isinstance(arguments, str) else wire.dumps(arguments or {}).decode()
            yield str(call["id"]), str(function.get("name") or ""), encoded


def tool_result_of(message: Json) -> str:
    """Text, because clients before protocol 1.0 take nothing else."""
    content = message.get("content", "")
    parts = to_parts(content)
    if isinstance(parts, str):
        return parts
    is_text = len(parts) == len(content) and all(part["type"] == "text" for part in parts)
    return text_of(content) if is_text else wire.dumps(content).decode()


def to_client(stored: list[Json]) -> list[Json]:
    converted = []
    for message in stored:
        role, content = message["role"], message.get("content") or ""
        shown: Json = {"id": message["id"], "role": role}
        if role == "tool":
            shown |= {
                "content": tool_result_of(message),
                "toolCallId": str(message.get("tool_call_id") or ""),
            }
            if message.get("status") == "error":
                shown["error"] = shown["content"]
        else:
            shown["content"] = to_parts(content) if role == "user" else text_of(content)
            if message.get("name"):
                shown["name"] = str(message["name"])
        if role == "assistant":
            converted += _reasoning_message(message)
            if calls := list(tool_calls_of(message)):
                shown["toolCalls"] = [
                    {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
                    for call_id, name, arguments in calls
                ]
        converted.append(shown)
    return converted


def to_graph(messages: list[Json]) -> list[Json]:
    """A client's messages as LangChain's message dictionaries. Reasoning joins the answer that follows it."""
    converted = []
    thoughts: list[Json] = []
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "reasoning":
            signature = message.get("encryptedValue")
            extras = {"extras": {"signature": signature}} if signature else {}
            thoughts.append({"type": "reasoning", "reasoning": content, **extras})
            continue
        made: Json = {"id": message["id"], **({"name": message["name"]} if message.get("name") else {})}
        if role == "assistant":
            blocks = [*thoughts, *([{"type": "text", "text": content}] if content else ())]
            made |= {"type": "ai", "content": blocks if thoughts else content, "tool_calls": _calls(message)}
        elif role == "tool":
            error = message.get("error")
            made |= {
                "type": "tool",
                "content": to_blocks(content or error or ""),
                "tool_call_id": message["toolCallId"],
                "status": "error" if error else "success",
            }
        else:
            made |= {"type": "human" if role == "user" else "system", "content": to_blocks(content)}
        converted.append(made)
        thoughts = []
    return converted


def _reasoning_message(message: Json) -> list[Json]:
    text, signature = reasoning_of(message)
    if not text:
        return []
    encrypted = {"encryptedValue": signature} if signature else {}
    return [{"id": reasoning_id(message["id"]), "role": "reasoning", "content": text, **encrypted}]


def _calls(message: Json) -> list[Json]:
    calls = []
    for call in message.get("toolCalls") or ():
        try:
            arguments = wire.loads(call["function"]["arguments"] or "{}")
        except ValueError:
            continue  # the stop button cut it short, so it was never made
        if isinstance(arguments, dict):
            calls.append(
                {"id": call["id"], "name": call["function"]["name"], "args": arguments, "type": "tool_call"}
            )
    return calls
