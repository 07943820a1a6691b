"""A thread's current values and a run's output. They share the checkpoints' items, and load without a graph."""

from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.base import SerializerProtocol

from graphdock import wire
from graphdock.records import Result
from graphdock.storage.blobs import Blobs
from graphdock.storage.checkpoints import codec
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.packing import DICT, LIST, Packed, Packer, spans, to_ranges
from graphdock.storage.matching import json_text
from graphdock.wire import Json

_LONGEST_SCALAR = 256


def pack(ledger: Ledger, serde: SerializerProtocol, result: Result, *, share: bool = True) -> bytes:
    """Without `share`, the blob needs no items, and so outlives them."""
    if share:
        packed = Packer(ledger.items, serde, codec.encode_for_display).pack(result.values, "")
    else:
        packed = codec.encode_for_display(result.values, serde)
    return _seal(ledger, packed, result)


async def unpack(
    ledger: Ledger,
    serde: SerializerProtocol,
    blob: bytes | None,
    keys: Collection[str] | None = None,
    first: int | None = None,
) -> Result:
    """With `keys`, other large values may be left out. With `first` too, their lists may end after that many items."""
    if blob is None:
        return Result()
    packed, rest = _open(ledger, blob)
    if keys is not None and type(packed) is list and packed[0] == DICT:
        packed = [DICT, {key: _start_of(item, first) for key, item in packed[1].items() if key in keys}]
    await ledger.load([packed])
    return Result(Packer(ledger.items, serde).unpack(packed), *wire.loads(rest))


async def unpack_each(ledger: Ledger, serde: SerializerProtocol, blobs: Iterable[bytes]) -> list[Result]:
    """Results of one thread, only to be shown. An item that several hold is read and decoded once."""
    opened = [_open(ledger, blob) for blob in blobs]
    await ledger.load(packed for packed, _ in opened)
    packer = Packer(ledger.items, serde)
    packer.share_items()
    return [Result(packer.unpack(packed), *wire.loads(rest)) for packed, rest in opened]


def _start_of(packed: Packed, count: int | None) -> Packed:
    if count is None or type(packed) is not list or packed[0] != LIST:
        return packed
    return [LIST, to_ranges(list(islice(chain.from_iterable(spans(packed[1])), count)))]


def error_of(blobs: Blobs, blob: bytes) -> Json | None:
    """The error alone, which needs no items."""
    error: Json | None = wire.loads(ormsgpack.unpackb(blobs.open(blob))[1])[1]
    return error


def with_error(ledger: Ledger, blob: bytes, error: Json | None) -> bytes:
    packed, rest = _open(ledger, blob)
    interrupts, _, ending = wire.loads(rest)
    return _seal(ledger, packed, Result(None, interrupts, error, ending))


async def learn(ledger: Ledger, blob: bytes | None) -> None:
    """Load the items of a thread's last values, so that its next values share them.

    No checkpoint names those of a delta channel.
    """
    if blob is not None:
        await ledger.load([_open(ledger, blob)[0]])


def is_scalar(key: Any, value: Any) -> bool:
    """Whether search finds this entry of a thread's values in SQL."""
    if type(key) is not str or "\0" in key:
        return False
    if type(value) is str:
        return len(value) <= _LONGEST_SCALAR and "\0" not in value
    return value is None or type(value) is bool or (type(value) in (int, float) and abs(value) < 2**53)


def scalars(ledger: Ledger, values: Any) -> str | None:
    if ledger.database.blobs.cipher:
        return None
    if not isinstance(values, dict):
        return "{}"
    shown = {
        key: value if isinstance(value, list | dict | str) else wire.plain(value)
        for key, value in values.items()
    }
    shown |= {key: str.__str__(value) for key, value in values.items() if isinstance(value, str)}
    return json_text({key: value for key, value in shown.items() if is_scalar(key, value)})


def _seal(ledger: Ledger, packed: Packed, result: Result) -> bytes:
    rest = wire.dumps((result.interrupts, result.error, result.ending))
    return ledger.database.blobs.seal(ormsgpack.packb((packed, rest)))


def _open(ledger: Ledger, blob: bytes) -> tuple[Packed, bytes]:
    packed, rest = ormsgpack.unpackb(ledger.database.blobs.open(blob))
    return packed, rest
