"""All JSON encoding. `dumps` never raises: whatever a graph returns has a JSON form."""

import base64
import dataclasses
from collections import deque
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import orjson
from pydantic import BaseModel

from graphdock.errors import Invalid

Json = dict[str, Any]
Encoded = orjson.Fragment
"""JSON bytes that `dumps` embeds as they are."""

# Dataclasses pass through to `_plain`, because orjson would include private attributes of slotted ones.
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
_MAX_DEPTH = 240  # orjson stops at 255


def dumps(value: Any, convert: Callable[[Any], Any] | None = None) -> bytes:
    try:
        return orjson.dumps(value, convert or _plain, _OPTIONS)
    except orjson.JSONEncodeError:
        return orjson.dumps(_mended(value, ()))


def dumps_repetitive(value: Any) -> bytes:
    """As `dumps`, but an object that occurs many times, as a message does in a history, is encoded once."""
    met: dict[int, tuple[Encoded, Any]] = {}  # holding an object keeps its id from being used again

    def convert(item: Any) -> Encoded:
        if (known := met.get(id(item))) is None:
            known = met[id(item)] = (Encoded(memoryview(dumps(item)).tobytes()), item)
        return known[0]

    return dumps(value, convert)


loads = orjson.loads


def plain(value: Any) -> Any:
    """`value` as a client would see it."""
    return loads(dumps(value))


def parse(data: bytes | str, max_depth: int) -> Any:
    """A client's JSON."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None
    if len(data) > 2 * max_depth and _deeper_than(value, max_depth):
        raise Invalid(
            f"The JSON is nested more than {max_depth} levels deep. MAX_JSON_DEPTH sets this limit."
        )
    return value


def mend_text(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _deeper_than(value: Any, limit: int) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(limit):
        if not level:
            break
        children = (node.values() if type(node) is dict else node for node in level)
        level = [child for group in children for child in group if type(child) in (dict, list)]
    return bool(level)


def _plain(value: Any) -> Any:
    return _converter(type(value))(value)  # type: ignore[arg-type]


def _fields(model: BaseModel) -> Json:
    extra = model.__pydantic_extra__
    return {**model.__dict__, **extra} if extra else model.__dict__


def _interrupt(value: Any) -> Json:
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {name: item for name, item in fields.items() if item is not None or name == "value"}


@lru_cache(maxsize=1024)  # bounded, because a factory may make new classes for each run
def _converter(kind: type) -> Callable[[Any], Any]:
    name = f"{kind.__module__}.{kind.__qualname__}"
    if name == "graphdock.auth.caller.User":
        return lambda user: {"identity": user.identity}  # its other fields may be secrets
    if name == "langgraph.types.Send":
        return lambda send: {"node": send.node, "input": send.arg}
    if name == "langgraph.types.Interrupt":
        return _interrupt
    if issubclass(kind, BaseModel):
        # A message's fields are its dump, and reading them is ten times faster.
        return _fields if name.startswith("langchain_core.messages.") else lambda model: model.model_dump()
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return lambda value: {name: getattr(value, name) for name in names}
    if issubclass(kind, bytes | bytearray | memoryview):
        return lambda value: base64.b64encode(value).decode()
    if issubclass(kind, Mapping):
        return dict
    if issubclass(kind, set | frozenset | tuple | deque | range):
        return list
    if issubclass(kind, BaseException):
        return lambda error: {"error": type(error).__name__, "message": str(error)}
    if issubclass(kind, float | Decimal):
        return float
    if hasattr(kind, "tolist"):
        return lambda array: array.tolist()
    if kind.__str__ is not object.__str__ or issubclass(kind, type):
        return str
    return lambda value: f"<{kind.__name__}>"  # an object's repr may show credentials


def _mended(value: Any, above: tuple[int, ...]) -> Any:
    """`value` without what orjson refuses: lone surrogates, huge integers, odd keys, cycles, great depth."""
    if isinstance(value, str):
        return mend_text(str.__str__(value))
    if type(value) is int and not -(2**63) <= value < 2**64:
        return Encoded(str(Decimal(value)))
    if len(above) > _MAX_DEPTH or id(value) in above:
        return "..."
    above = (*above, id(value))
    if isinstance(value, dict):
        return {mend_text(str(key)): _mended(item, above) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mended(item, above) for item in value]
    try:
        return Encoded(orjson.dumps(value, option=_OPTIONS))
    except orjson.JSONEncodeError:
        try:
            return _mended(_plain(value), above)
        except Exception:
            return f"<{type(value).__name__}>"
