"""The index of thread metadata. A label is the hash of one scalar and its path; equal ones only suggest a match.

A scalar that names the thread's owner has no label. Auth handlers filter on just that, and the index by owner
finds a page of such threads in order, however many the user has.
"""

import hashlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from graphdock import wire
from graphdock.auth.scope import AllOf, AnyOf, Equals, Filter, Has
from graphdock.records import Thread
from graphdock.storage.database import Connection

_RARE = 2000
_FEW_OWNED = 50
_PROBES = 4
_GLANCES = 16
_GLANCE_ROWS = 100

# PostgreSQL takes most labels for rare, and would gather all of a common one's rows before it applied the limit.
# An order, and a limit that it cannot read while planning, make it walk the index and stop.
_FIRST = "SELECT thread_id FROM gd.thread_labels WHERE label = ${} ORDER BY thread_id LIMIT (SELECT {})"
_LABELLED = _FIRST.format(1, _RARE + 1)
_OWNED = (
    "SELECT thread_id FROM gd.threads WHERE owner = $2 AND gone_at IS NULL "
    f"ORDER BY updated_at LIMIT {_FEW_OWNED + 1}"
)
_LABELLED_OR_OWNED = (
    f"SELECT thread_id, 1 FROM ({_LABELLED}) a UNION ALL SELECT thread_id, 2 FROM ({_OWNED}) b"
)


class Candidates(NamedTuple):
    """Every matching thread is among `ids`, or belongs to one of `owners`."""

    ids: list[str]
    owners: list[str]


def _labels(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[int, Any]]:
    """Each with its scalar. `value` is plain JSON, as it is stored; an auth handler's stamps need not be."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _labels(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _labels(item, path)
    else:
        number = int(value) if type(value) is float and value.is_integer() else value
        digest = hashlib.blake2b(wire.dumps((path, number)), digest_size=8).digest()
        yield int.from_bytes(digest, signed=True), value


async def relabel(
    connection: Connection, changes: Iterable[tuple[Thread, Mapping[str, Any], Mapping[str, Any]]]
) -> None:
    """Each change is a thread, its metadata before, and its metadata after."""
    added: list[tuple[int, str]] = []
    removed: list[tuple[int, str]] = []
    for thread, before, after in changes:
        if before is not after:
            old, new = (
                {label for label, scalar in _labels(wire.plain(metadata)) if scalar != thread.owner}
                for metadata in (before, after)
            )
            added += ((label, thread.thread_id) for label in new - old)
            removed += ((label, thread.thread_id) for label in old - new)
    await connection.many("DELETE FROM gd.thread_labels WHERE label = $1 AND thread_id = $2", removed)
    await connection.along(
        "INSERT INTO gd.thread_labels (label, thread_id) VALUES ($1, $2) ON CONFLICT DO NOTHING", added
    )


async def candidates(connection: Connection, condition: Filter) -> Candidates | None:
    """None if matches are so common that a scan finds them."""
    match condition:
        case Has(fragment):
            scalars = dict(_labels(wire.plain(fragment)))
            probes = (await _rarest_first(connection, sorted(scalars)[:_GLANCES]))[:_PROBES]
            return await _narrowest(lambda label: _with_label(connection, label, scalars[label]), probes)
        case Equals(key, value):
            return await candidates(connection, Has({key: value}))
        case AllOf(parts):
            return await _narrowest(lambda part: candidates(connection, part), parts)
        case AnyOf(parts):
            union = Candidates([], [])
            for part in parts:
                if (branch := await candidates(connection, part)) is None:
                    return None
                union = Candidates(union.ids + branch.ids, union.owners + branch.owners)
            return union


async def _rarest_first(connection: Connection, labels: list[int]) -> list[int]:
    """As far as the first few rows of each can tell."""
    if len(labels) < 2:
        return labels
    counts = (f"(SELECT count(*) FROM ({_FIRST.format(n + 1, _GLANCE_ROWS)}) f)" for n in range(len(labels)))
    [row] = await connection.rows(f"SELECT {', '.join(counts)}", *labels)
    return [label for _, label in sorted(zip(row, labels, strict=True))]


async def _narrowest(
    probe: Callable[[Any], Awaitable[Candidates | None]], parts: Iterable[Any]
) -> Candidates | None:
    by_owner = None
    for part in parts:
        if (found := await probe(part)) is not None:
            if not found.owners and (by_owner is None or len(found.ids) <= _FEW_OWNED):
                return found
            by_owner = by_owner or found
    return by_owner


async def _with_label(connection: Connection, label: int, scalar: Any) -> Candidates | None:
    if isinstance(scalar, str) and "\0" not in scalar:
        rows = await connection.rows(_LABELLED_OR_OWNED, label, scalar)
        ids, owned = ([row[0] for row in rows if row[1] == part] for part in (1, 2))
    else:
        ids, owned = await connection.column(_LABELLED, label), []
    if len(ids) > _RARE:
        return None
    return Candidates(ids, [scalar]) if len(owned) > _FEW_OWNED else Candidates(ids + owned, [])
