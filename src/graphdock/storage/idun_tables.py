"""Idun's conversations, in its SQLite file or in a PostgreSQL database that graphdock shares. They are only read."""

from pathlib import Path

from graphdock.config.settings import Settings
from graphdock.errors import Unavailable
from graphdock.storage.database import Connection, Database
from graphdock.storage.snapshot import open_snapshot

# A sample, so that a large table does not delay the start.
_THEIR_THREADS = "SELECT DISTINCT thread_id FROM (SELECT thread_id FROM checkpoints LIMIT 10000) theirs"


async def awaiting_import(settings: Settings, database: Database) -> str | None:
    """The place, in words, if it has a thread that was never imported."""
    theirs = settings.idun_database
    if theirs and "://" not in theirs:
        place, ids = theirs, await _threads_in_file(Path(theirs))
    elif settings.is_idun and settings.database.url:
        place, ids = "The database", await database.read(_threads_beside_ours)
    else:
        return None
    query = "SELECT count(*) FROM gd.imported_threads WHERE thread_id = ANY($1)"
    return place if ids and await database.read(lambda ours: ours.value(query, ids)) < len(ids) else None


async def _threads_in_file(path: Path) -> list[str]:
    if not path.is_file():
        return []
    try:
        async with open_snapshot(path, "main") as source:
            return [str(row[0]) for row in await source.rows(_THEIR_THREADS)]
    except Unavailable:  # it has no such table, or is no database
        return []


async def _threads_beside_ours(connection: Connection) -> list[str]:
    if not await connection.value(
        "SELECT count(*) FROM pg_attribute WHERE attrelid = to_regclass('checkpoints') "
        "AND attname = 'parent_checkpoint_id' AND has_table_privilege(attrelid, 'SELECT')"
    ):
        return []
    return [str(row[0]) for row in await connection.rows(_THEIR_THREADS)]
