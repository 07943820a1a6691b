"""A thread's items: encoded values, each stored once under a number.

Numbers are given out in lanes, one for each channel, so that a list which only grows stays one range however
other lists grow beside it. Only the holder of a thread's current epoch gives out numbers.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import ormsgpack

from graphdock import wire
from graphdock.errors import Unreadable
from graphdock.storage.database import Connection

BLOCK = 64
"""Items are read by blocks of this many numbers."""
_LANE = 1 << 36
_SLACK_BYTES = 16 << 20


def capacity(block: int) -> int:
    """How many items a block can hold."""
    return 1 if block * BLOCK < _LANE else BLOCK


class Items:
    """The items that one reader or writer has met."""

    def __init__(self, thread_id: str, counters: str | None) -> None:
        self.data: dict[int, bytes] = {}
        self.unsaved: list[int] = []
        self._thread_id = thread_id
        self._counters: dict[str, int] = wire.loads(counters) if counters else {}
        self._added_bytes = 0
        self._trim_at = _SLACK_BYTES

    @cached_property
    def numbers(self) -> dict[bytes, int]:
        """Made when it is first needed, because hashing every item is wasted on a reader."""
        return dict(zip(self.data.values(), self.data, strict=True))

    def add(self, data: bytes, lane: str, *, alone: bool = False) -> int:
        """Number an item. One that stands `alone` gets a block to itself, as it is read without its neighbours."""
        if number := self.numbers.get(data):
            return number
        key = "0" if alone else str(1 + zlib.crc32(lane.encode(errors="replace")) % 4093)
        count = self._counters.get(key, BLOCK)
        self._counters[key] = count + (BLOCK if alone else 1)
        number = int(key) * _LANE + count
        self.data[number] = data
        self.numbers[data] = number
        self.unsaved.append(number)
        self._added_bytes += len(data)
        return number

    def counters(self) -> str:
        return wire.dumps(self._counters).decode()

    def missing(self, wanted: Iterable[range]) -> set[int]:
        numbers: set[int] = set()
        for span in set(wanted):
            numbers.update(span)
        return numbers - self.data.keys()

    async def read(self, connection: Connection, numbers: Collection[int]) -> dict[int, bytes]:
        query = "SELECT first, data FROM gd.items WHERE thread_id = $1 AND block = ANY($2)"
        found: dict[int, bytes] = {}
        for first, blob in await connection.rows(query, self._thread_id, list({n // BLOCK for n in numbers})):
            found.update(enumerate(ormsgpack.unpackb(connection.blobs.open(blob)), first))
        if not all(map(found.get, numbers)):
            raise Unreadable(f"Thread {self._thread_id!r} refers to stored values that are missing.")
        return {number: found[number] for number in numbers}

    def learn(self, found: dict[int, bytes]) -> None:
        self.data.update(found)
        if "numbers" in vars(self):
            self.numbers.update(zip(found.values(), found, strict=True))

    def overgrown(self) -> bool:
        return self._added_bytes > self._trim_at

    def keep_only(self, wanted: Iterable[range]) -> None:
        """Forget other items, so that a run which rewrites a large value at each step stays small."""
        kept = {number for span in wanted for number in span}.union(self.unsaved)
        self.data = {number: data for number, data in self.data.items() if number in kept}
        vars(self).pop("numbers", None)
        self._added_bytes, self._trim_at = 0, _SLACK_BYTES + sum(map(len, self.data.values()))

    def chunks(self, numbers: Sequence[int]) -> list[tuple[int, list[bytes]]]:
        """The rows for `numbers`: a first number, and the items that follow it within its block."""
        chunks: list[tuple[int, list[bytes]]] = []
        previous = -2
        for number in sorted(numbers):
            if number != previous + 1 or number % BLOCK == 0:
                chunks.append((number, []))
            chunks[-1][1].append(self.data[number])
            previous = number
        return chunks
