"""A message's content, between LangChain's blocks and AG-UI's parts, which A2A's pass through. All is plain JSON."""

from typing import Any, NamedTuple

from graphdock import wire
from graphdock.wire import Json

_PART_OF_BLOCK = {"image": "image", "audio": "audio", "video": "video", "file": "document"}
_BLOCK_OF_PART = {part: block for block, part in _PART_OF_BLOCK.items()}
_SOURCE_KEYS = {"data": "base64", "url": "url", "file": "file_id"}
_REASONING_BLOCKS = ("reasoning", "thinking", "reasoning_content", "redacted_thinking")


class Reasoning(NamedTuple):
    text: str
    signature: str


def as_object(value: Any) -> Json:
    """A graph's state can hold anything, and an odd message must not make its thread unreadable."""
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: Any) -> str:
    if type(content) is str:
        return content
    if not isinstance(content, list):
        return ""
    return "".join(text for text in map(_block_text, content) if text)


def reasoning_of(message: Json) -> Reasoning:
    """What a model thought aloud, in any provider's spelling."""
    text = _string(as_object(message.get("additional_kwargs")).get("reasoning_content"))
    signature = ""
    content = message.get("content")
    for block in content if isinstance(content, list) else ():
        if not isinstance(block, dict) or block.get("type") not in _REASONING_BLOCKS:
            continue
        inner = block.get(block["type"])
        details = {**block, **as_object(block.get("extras")), **as_object(inner)}
        text += _string(inner) or _string(details.get("text"))
        text += "".join(_string(part.get("text")) for part in objects_in(block.get("summary")))
        signature += _string(
            details.get("signature") or details.get("encrypted_content") or block.get("data")
        )
    return Reasoning(text, signature)


def to_blocks(content: str | list[Json]) -> str | list[Json]:
    return content if isinstance(content, str) else [_to_block(part) for part in content]


def to_parts(content: Any) -> str | list[Json]:
    """Blocks that AG-UI has no part for are left out."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return wire.dumps(content).decode()
    return [part for part in map(_to_part, content) if part]


def from_binary(part: Json) -> Json:
    """The media part of protocol 1.0 for the `binary` part that older clients send."""
    mime_type = part.get("mimeType", part.get("mime_type"))
    family = str(mime_type).partition("/")[0].lower()
    keys = (("data", "data"), ("url", "url"), ("file", "id"))
    kind, value = next(((kind, part[key]) for kind, key in keys if part.get(key)), ("data", None))
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": {"type": kind, "value": value, "mimeType": mime_type},
        **({"metadata": {"filename": part["filename"]}} if part.get("filename") else {}),
    }


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _block_text(block: Any) -> str | None:
    if isinstance(block, dict):
        return _string(block.get("text")) if block.get("type") == "text" else None
    return block if isinstance(block, str) else None


def _to_block(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    source = part["source"]
    kind, value, mime_type = source["type"], source["value"], source.get("mimeType")
    if part["type"] == "image" and kind != "file":
        url = f"data:{mime_type};base64,{value}" if kind == "data" else value
        return {"type": "image_url", "image_url": {"url": url}}
    block = {"type": _BLOCK_OF_PART[part["type"]], _SOURCE_KEYS[kind]: value}
    if mime_type:
        block["mime_type"] = mime_type
    metadata = part.get("metadata")
    if isinstance(metadata, dict) and metadata.get("filename"):
        block["extras"] = {"filename": metadata["filename"]}
    return block


def _to_part(block: Any) -> Json | None:
    if (text := _block_text(block)) is not None:
        return {"type": "text", "text": text}
    if not isinstance(block, dict):
        return None
    if block.get("type") == "image_url":
        target = block.get("image_url")
        return {
            "type": "image",
            "source": _url_source(_string(target.get("url") if isinstance(target, dict) else target)),
        }
    part_type = _PART_OF_BLOCK.get(_string(block.get("type")))
    fields = {"base64": block.get("data"), **block}  # `data` is LangChain's older name
    kind = next((kind for kind, key in _SOURCE_KEYS.items() if _string(fields.get(key))), None)
    if part_type is None or kind is None:
        return None
    source = {"type": kind, "value": fields[_SOURCE_KEYS[kind]]}
    if _string(block.get("mime_type")) or kind == "data":
        source["mimeType"] = _string(block.get("mime_type")) or "application/octet-stream"
    filename = as_object(block.get("extras")).get("filename")
    return {"type": part_type, "source": source, **({"metadata": {"filename": filename}} if filename else {})}


def _url_source(url: str) -> Json:
    head, found, data = url.partition(";base64,")
    if found and head.startswith("data:"):
        return {"type": "data", "value": data, "mimeType": head.removeprefix("data:")}
    return {"type": "url", "value": url}
