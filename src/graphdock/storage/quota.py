"""The cap on a user's unfinished runs. It is counted under a lock on that user, in the inserting transaction."""

import zlib
from collections.abc import Iterable

from graphdock.errors import Refused
from graphdock.records import UNFINISHED
from graphdock.storage.database import Connection

_LOCK_SPACE = zlib.crc32(b"graphdock active runs") >> 1

# One count for each status, because each has its own partial index. A run that was told to stop is as good as over.
_COUNT = "SELECT " + " + ".join(
    f"(SELECT count(*) FROM gd.runs WHERE status = '{status}' AND owner = $1 AND cancel IS NULL "
    "AND thread_id <> $2)"
    for status in UNFINISHED
)


async def lock_owners(connection: Connection, owners: Iterable[str]) -> None:
    """Before any thread is locked, and in one order, which rules out deadlocks. SQLite has only one writer."""
    if connection.dialect == "postgres":
        for key in sorted({zlib.crc32(owner.encode()) >> 1 for owner in owners}):
            await connection.run("SELECT pg_advisory_xact_lock($1, $2)", _LOCK_SPACE, key)


async def require_room(
    connection: Connection, owner: str, cap: int, wanted: int, except_thread_id: str = ""
) -> None:
    if await connection.value(_COUNT, owner, except_thread_id) + wanted > cap:
        raise Refused(
            f"A user may have {cap} unfinished runs at most. Wait for one to end, or cancel it. "
            "auth.limits.active_runs sets this limit.",
            429,
            {"Retry-After": "1"},
        )
