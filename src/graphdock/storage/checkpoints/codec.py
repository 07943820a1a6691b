"""One value to bytes and back. Equal values give equal bytes, which is how items are found again.

The first byte names the form. Nothing is ever unpickled.
"""

from typing import Any

import ormsgpack
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from pydantic import BaseModel

from graphdock import wire
from graphdock.errors import Unreadable

_MESSAGE, _JSON = b"M", b"J"
_TAGS = {"msgpack": b"P", "null": b"N", "bytes": b"B", "bytearray": b"A"}
_TYPES = {tag: name for name, tag in _TAGS.items()}
_CLASSES = (HumanMessage, AIMessage, ToolMessage, SystemMessage, AIMessageChunk)
_BY_TYPE = {kind.model_fields["type"].default: (kind, frozenset(kind.model_fields)) for kind in _CLASSES}
_ONLY_PLAIN = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
_set_fields, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)


def encode(value: Any, serde: SerializerProtocol) -> bytes:
    # Each step encodes the whole conversation. Plain messages skip pydantic, which is five times slower.
    if type(value) in _CLASSES and not value.__pydantic_extra__:
        try:
            return _MESSAGE + ormsgpack.packb(value.__dict__, option=_ONLY_PLAIN)
        except ormsgpack.MsgpackEncodeError:
            pass
    kind, data = serde.dumps_typed(value)
    return _TAGS[kind] + data


def encode_for_display(value: Any, serde: SerializerProtocol) -> bytes:
    """As `encode`, but a value that a checkpoint could not hold is kept as the JSON that a client sees."""
    try:
        return encode(value, serde)
    except Exception:
        return _JSON + wire.dumps(value)


def decode(data: bytes, serde: SerializerProtocol) -> Any:
    tag = data[:1]
    try:
        if tag == _MESSAGE:
            return _message(ormsgpack.unpackb(data[1:]))
        return wire.loads(data[1:]) if tag == _JSON else serde.loads_typed((_TYPES[tag], data[1:]))
    except Exception as error:
        raise Unreadable(f"A stored value cannot be loaded: {type(error).__name__}: {error}") from error


def _message(fields: dict[str, Any]) -> Any:
    kind, names = _BY_TYPE[fields["type"]]
    if fields.keys() != names:  # stored under another release of langchain-core
        return kind(**fields)
    message = object.__new__(kind)
    _set_fields(message, fields)
    _set_given(message, set(names))
    _set_extra(message, {})
    _set_private(message, None)
    return message
