"""The texts in a JSON value, as a client or a graph would read them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_FIELD_NAME = re.compile(r"[a-z_][\w.:-]*")
_ENCODED = frozenset({"base64", "signature", "encrypted_content"})
_SPEAKERS = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("system", "developer", "tool", "remove"), ""),
}
_BOOKKEEPING = frozenset(
    {"id", "type", "role", "tool_call_id", "status", "response_metadata", "usage_metadata", "chunk_position"}
)


class Text(NamedTuple):
    value: str
    speaker: str
    """`user` or `assistant` for what a message says, and empty for all else."""


def texts_in(value: Any, speaker: str = "") -> Iterator[Text]:
    """`speaker` is who says the strings that are in no message."""
    if isinstance(value, str):
        if value and not (value.startswith("data:") and _is_data_url(value)):
            yield Text(value, speaker)
    elif isinstance(value, list):
        if len(value) == 2 and all(isinstance(item, str) for item in value) and value[0] in _SPEAKERS:
            yield from texts_in(value[1], _SPEAKERS[value[0]])
        else:
            for item in value:
                yield from texts_in(item, speaker)
    elif isinstance(value, dict):
        role = value.get("role") or value.get("type")
        if "content" in value and isinstance(role, str) and role in _SPEAKERS:
            yield from _texts_of_message(value, _SPEAKERS[role])
            return
        for key, item in value.items():
            if not _FIELD_NAME.fullmatch(key):
                yield Text(key, "")
            yield from texts_in(item, speaker)


def _is_data_url(text: str) -> bool:
    return re.fullmatch(r"data:[\w/.+-]+;base64,[\w+/=-]*", text) is not None


def _texts_of_message(message: dict[str, Any], speaker: str) -> Iterator[Text]:
    content = message["content"]
    said = ""
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            said += block
        elif isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str):
            said += block["text"]
            yield from _texts_of_fields(block, "text")
        else:
            yield from _texts_of_fields(block) if isinstance(block, dict) else texts_in(block)
    if said:
        yield Text(said, speaker)
    for name in ("tool_calls", "invalid_tool_calls", "tool_call_chunks"):
        for call in message[name] if isinstance(message.get(name), list) else ():
            yield from _texts_of_fields(call, "name") if isinstance(call, dict) else texts_in(call)
    yield from _texts_of_fields(
        message, "content", "name", "tool_calls", "invalid_tool_calls", "tool_call_chunks"
    )


def _texts_of_fields(fields: dict[str, Any], *read_already: str) -> Iterator[Text]:
    for key, item in fields.items():
        if item and key not in _BOOKKEEPING and key not in _ENCODED and key not in read_already:
            yield from texts_in(item)
