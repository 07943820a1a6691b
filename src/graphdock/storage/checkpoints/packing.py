"""A value as a small tree whose bulk is in the thread's items.

A packed value is bytes (a small value, inline), a number (a large value, as one item), or a list that starts
with one of the tags below. Items are matched by their bytes, never by identity, because nodes edit in place.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Send

from graphdock.storage.checkpoints import codec
from graphdock.storage.checkpoints.items import Items
from graphdock.storage.checkpoints.private import DeltaSnapshot

Packed = Any

LIST = 0  # [LIST, ranges]; ranges are [start, count, start, count, ...]
DICT = 1  # [DICT, {key: packed}]
EACH = 2  # [EACH, [packed, ...]]: a list of `Send`s, each of which may carry the whole state
SEND = 3  # [SEND, packed argument, node]
SNAPSHOT = 4  # [SNAPSHOT, packed]: a delta channel's snapshot
TRANSCRIPT = 5  # [TRANSCRIPT, ranges, transcript id, head]; the saver packs these

_INLINE_BYTES = 512
_DICT_DEPTH = 3
_DICT_KEYS = 256
_SCALARS = (int, float, bool, type(None))


class Packer:
    def __init__(
        self,
        items: Items,
        serde: SerializerProtocol,
        encode: Callable[[Any, SerializerProtocol], bytes] = codec.encode,
    ) -> None:
        self._items = items
        self._serde = serde
        self._encode = encode
        self._decoded: dict[int, Any] | None = None

    def share_items(self) -> None:
        """From here on, lists that hold the same item hold the same object. For values that are only shown."""
        self._decoded = {}

    def pack(self, value: Any, lane: str, update: bool = False, depth: int = 0) -> Packed:
        """`update` marks a value on its way to a reducer, which may keep its items or drop them."""
        kind = type(value)
        if kind is list and value:
            if type(value[0]) is Send:
                return [EACH, [self.pack(item, lane, update, depth) for item in value]]
            if _worth_splitting(value, update):
                return [LIST, to_ranges(self.number(value, lane, update))]
        elif kind is dict and depth < _DICT_DEPTH and _worth_opening(value):
            return [DICT, {key: self.pack(item, key, update, depth + 1) for key, item in value.items()}]
        elif kind is Send and getattr(value, "timeout", None) is None:
            return [SEND, self.pack(value.arg, lane, True), value.node]
        elif kind is DeltaSnapshot:
            return [SNAPSHOT, self.pack(value.value, lane)]
        elif isinstance(value, BaseMessage):
            return self.number([value], lane, update)[0]
        data = self._encode(value, self._serde)
        return data if len(data) <= _INLINE_BYTES else self._items.add(data, lane, alone=True)

    def number(self, values: Iterable[Any], lane: str, update: bool = False) -> list[int]:
        encode, serde, known, add = self._encode, self._serde, self._items.numbers.get, self._items.add
        # What a reducer may drop goes in a side lane, where it leaves no hole in the channel's range.
        return [
            known(data := encode(value, serde))
            or add(data, f"{lane}~" if update and not _final(value) else lane)
            for value in values
        ]

    def unpack(self, packed: Packed) -> Any:
        """The items that `references` names must be loaded."""
        if type(packed) is not list:
            return codec.decode(packed if type(packed) is bytes else self._items.data[packed], self._serde)
        tag, body = packed[:2]
        if tag in (LIST, TRANSCRIPT):
            data, decode, serde = self._items.data, codec.decode, self._serde
            numbers = [number for span in spans(body) for number in span]
            if (decoded := self._decoded) is None:
                return [decode(data[number], serde) for number in numbers]
            decoded.update(
                {number: decode(data[number], serde) for number in numbers if number not in decoded}
            )
            return [decoded[number] for number in numbers]
        if tag == DICT:
            return {key: self.unpack(item) for key, item in body.items()}
        if tag == EACH:
            return [self.unpack(item) for item in body]
        return Send(packed[2], self.unpack(body)) if tag == SEND else DeltaSnapshot(self.unpack(body))


def references(values: Iterable[Packed]) -> Iterator[range]:
    for packed in values:
        if type(packed) is int:
            yield range(packed, packed + 1)
        elif type(packed) is list:
            tag, body = packed[:2]
            if tag in (LIST, TRANSCRIPT):
                yield from spans(body)
            else:
                yield from references(body.values() if tag == DICT else body if tag == EACH else [body])


def spans(ranges: list[int]) -> Iterator[range]:
    return (range(start, start + count) for start, count in zip(ranges[::2], ranges[1::2], strict=True))


def to_ranges(numbers: list[int]) -> list[int]:
    ranges: list[int] = []
    following = -1
    for number in numbers:
        if number == following:
            ranges[-1] += 1
        else:
            ranges += (number, 1)
        following = number + 1
    return ranges


def _final(value: Any) -> bool:
    """Whether a messages reducer will keep `value` as it is."""
    return isinstance(value, BaseMessage) and value.id is not None and type(value) is not RemoveMessage


def _worth_splitting(values: list[Any], update: bool) -> bool:
    first = values[0]
    if type(first) is str:
        return len(values) > 16 or (not update and len(values) * len(first) > _INLINE_BYTES)
    return type(first) not in _SCALARS


def _worth_opening(value: dict[Any, Any]) -> bool:
    if len(value) > _DICT_KEYS or not all(type(key) is str and key.isprintable() for key in value):
        return False
    return any(
        type(item) in (list, dict) or (type(item) is str and len(item) > _INLINE_BYTES)
        for item in value.values()
    )
