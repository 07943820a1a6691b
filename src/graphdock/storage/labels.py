"""The index of thread metadata. A label is the hash of one scalar and its path; equal ones only suggest a match."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphdock import wire
from graphdock.auth.scope import AllOf, AnyOf, Equals, Filter, Has
from graphdock.storage.database import Connection

_RARE = 2000
_PROBES = 4


def labels(metadata: Mapping[str, Any]) -> set[int]:
    return set(_labels(metadata, ()))


def _labels(value: Any, path: tuple[str, ...]) -> Iterator[int]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _labels(item, (*path, key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _labels(item, path)
    else:
        number = int(value) if type(value) is float and value.is_integer() else value
        yield int.from_bytes(hashlib.blake2b(wire.dumps((path, number)), digest_size=8).digest(), signed=True)


async def relabel(
    connection: Connection, changes: Iterable[tuple[str, Mapping[str, Any], Mapping[str, Any]]]
) -> None:
    """Each change is a thread's id, its metadata before, and its metadata after."""
    added: list[tuple[int, str]] = []
    removed: list[tuple[int, str]] = []
    for thread_id, before, after in changes:
        if before is not after:
            old, new = labels(before), labels(after)
            added += ((label, thread_id) for label in new - old)
            removed += ((label, thread_id) for label in old - new)
    await connection.many("DELETE FROM gd.thread_labels WHERE label = $1 AND thread_id = $2", removed)
    await connection.many("INSERT INTO gd.thread_labels VALUES ($1, $2) ON CONFLICT DO NOTHING", added)


async def candidates(connection: Connection, condition: Filter) -> list[str] | None:
    """A short list that holds every matching thread, or None if matches are so common that a scan finds them."""
    match condition:
        case Has(fragment):
            query = f"SELECT thread_id FROM gd.thread_labels WHERE label = $1 LIMIT {_RARE + 1}"
            for label in sorted(labels(fragment))[:_PROBES]:
                if len(found := await connection.column(query, label)) <= _RARE:
                    return found
            return None
        case Equals(key, value):
            return await candidates(connection, Has({key: value}))
        case AllOf(parts):
            for part in parts:
                if (narrowed := await candidates(connection, part)) is not None:
                    return narrowed
            return None
        case AnyOf(parts):
            union: list[str] = []
            for part in parts:
                if (branch := await candidates(connection, part)) is None:
                    return None
                union += branch
            return union
